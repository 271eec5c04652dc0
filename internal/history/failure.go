package history

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Failure is a stored failure within a snapshot.
type Failure struct {
	*Class
	Run   *Run
	Group *Group
	// Test is the current id, after renames.
	Test    TestID
	Ordinal int32

	// Indexes into ci.Labels and confidences keep half a million of these small.
	label, confidence uint8
	// Basis says what, beyond the run's own text, settled the label and confidence.
	Basis Basis
	wraps int32
}

// Indexes into confidences.
const (
	low = iota
	medium
	high
)

var confidences = [...]ci.Confidence{low: ci.Low, medium: ci.Medium, high: ci.High}

func newFailure(run *Run, stored StoredFailure) Failure {
	return Failure{
		Class: stored.Class, Run: run, Ordinal: stored.Ordinal, wraps: stored.Wraps,
		label:      labelIndex(stored.RuleLabel),
		confidence: uint8(max(low, slices.Index(confidences[:], stored.RuleConfidence))),
	}
}

// labelIndex takes a label that it doesn't know for the last, unclassified.
func labelIndex(label ci.Label) uint8 {
	if i := slices.Index(ci.Labels[:], label); i >= 0 {
		return uint8(i)
	}
	return uint8(len(ci.Labels) - 1)
}

// ID returns the failure's lasting id.
func (f *Failure) ID() FailureID { return NewFailureID(f.Run.ID, f.Ordinal) }

// Label returns the label in force, a person's correction included.
func (f *Failure) Label() ci.Label { return ci.Labels[f.label] }

// Confidence returns the confidence in force, after history and corrections.
func (f *Failure) Confidence() ci.Confidence { return confidences[f.confidence] }

// Infra reports whether the failure is excused as infrastructure.
func (f *Failure) Infra() bool { return f.confidence > low && f.Label().Infra() }

// Counted reports whether the failure stands for itself, which a wrapper does not.
func (f *Failure) Counted() bool { return f.Kind != ci.KindWrapper }

// Blocks reports whether the failure helped to turn its run red.
func (f *Failure) Blocks() bool {
	return f.Counted() && !f.Flaked && !f.Informing && f.Run.Result.Failed()
}

// Inner returns the failure that a wrapper stands for, and any other failure itself.
func (f *Failure) Inner() *Failure {
	inner := f
	for range f.Run.Failures {
		if inner.Counted() || int(inner.wraps) >= len(f.Run.Failures) {
			break
		}
		inner = &f.Run.Failures[inner.wraps]
	}
	return inner
}
