package ci

import (
	"fmt"
	"strconv"
)

// FailureKind says what a failure stands for.
type FailureKind string

// The kinds of failure.
const (
	// KindTest is a test that failed or flaked.
	KindTest FailureKind = "test"
	// KindStep is a step or stage that failed with nothing failing inside it.
	KindStep FailureKind = "step"
	// KindWrapper is a step, phase or parent test that failed because something
	// inside it did. It takes that failure's verdict and group, and is not counted.
	KindWrapper FailureKind = "wrapper"
	// KindAggregated is an aggregator's verdict on other runs. It stays out of test rates.
	KindAggregated FailureKind = "aggregated"
	// KindRun stands for a failed run in which no case failed.
	KindRun FailureKind = "run"
)

// Stage is a phase of a run.
type Stage string

// The stages, in the order in which a run passes them.
const (
	StageSchedule Stage = "schedule"
	StageClone    Stage = "clone"
	StageBuild    Stage = "build"
	StageSetup    Stage = "setup"
	StageTest     Stage = "test"
	StageTeardown Stage = "teardown"
)

// Failure is one test failing or flaking in one suite of one step. Step, Suite
// and Test together tell it from the run's other failures.
type Failure struct {
	// Name is the test as the report spelled it.
	Name string
	// Test is never nil. For KindRun, and for a failure found only in a build
	// log, it has no entry in the run's results.
	Test  *Test
	Step  string
	Suite string
	Kind  FailureKind
	// Inner is, for KindWrapper, the index in the run's failures of the one it wraps.
	Inner  int
	Stage  Stage
	Flaked bool
	// Informing marks a case whose failure does not fail the job.
	Informing bool

	// Message is the reason that the report or the runner gave.
	Message Text
	// Output is what the test printed. Its body is empty where it adds nothing to Message.
	Output Text

	Verdict   Verdict
	Signature Signature
}

// Signature is a failure's cause with the particulars masked.
type Signature struct {
	Group GroupID
	Text  string
}

// GroupID is a hash of a signature. It is never negative, and zero means none.
type GroupID int64

func (g GroupID) String() string { return fmt.Sprintf("%016x", int64(g)) }

// MarshalText writes the id in hex, since JavaScript would round the number.
func (g GroupID) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (g *GroupID) UnmarshalText(text []byte) error {
	id, err := strconv.ParseUint(string(text), 16, 63)
	if err != nil {
		return fmt.Errorf("%q is not a group id", text)
	}
	*g = GroupID(id)
	return nil
}

// Analysis is everything that Flotsam reads out of one run's files.
type Analysis struct {
	Cases Cases
	// Results holds each test of the reports once.
	Results []Result
	// Failures starts with the one that best explains the run. Its stage and
	// verdict are the run's own.
	Failures []Failure
	// BuildLog is what is kept of a failed run's log.
	BuildLog Text
	// Lists are the node, pod and event lists that a verdict asked for.
	Lists []Text
	// Warnings name each damaged file and the cause.
	Warnings []string
	// RulesVersion identifies the rules behind the verdicts.
	RulesVersion string
}
