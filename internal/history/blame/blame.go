package blame

import (
	"math"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// Ground is the reason for a blame.
type Ground int

// The grounds.
const (
	// BeforeChange and FailsWithout are the only grounds for NotYours.
	BeforeChange Ground = iota
	FailsWithout
	// InSource and OnlyHere are the grounds for Yours.
	InSource
	OnlyHere
	NotSeenElsewhere
	TooLittleProof
	StoppedElsewhere
	TooOften
	TooWide
	// Outside is a fault of the world around the job, which a change seldom brings about however often it repeats.
	Outside
)

// Cause is one cause that fails a pull request's checks, and whose it is.
type Cause struct {
	Failures []history.Failure
	Blame    history.Blame
	Ground   Ground
	// InARow is the most runs of one job in a row, up to its latest, that have the cause.
	InARow int
	// Without is the cause's rate in runs without the change.
	Without flake.Rate
}

// change is the pull request that is judged, with its checks.
type change struct {
	*history.Snapshot
	pull ci.PullRef
	runs []*history.Run
}

// unlikely is the chance below which a run of failures is not put down to a known flake.
const unlikely = 0.05

func (c change) judge(cause *Cause) {
	// The job that has failed most often is the hardest to excuse, so it stands for all.
	example, passedHere := cause.Failures[0], false
	for i, failure := range cause.Failures {
		if i > 0 && failure.Run == cause.Failures[i-1].Run {
			continue
		}
		if inARow, passed := c.record(failure); inARow > cause.InARow {
			example, cause.InARow, passedHere = failure, inARow, passed
		}
	}
	if !slices.ContainsFunc(cause.Failures, func(f history.Failure) bool { return !f.BeforeChange || !f.Infra() }) {
		cause.Blame, cause.Ground = history.NotYours, BeforeChange
		return
	}

	width := 0
	for _, failure := range cause.Failures {
		if failure.Run == example.Run {
			width++
		}
	}
	// A pass at this very commit shows that the change does not make the job fail every time.
	inARow := cause.InARow
	if passedHere {
		inARow = 1
	}

	inMerged, widespread := 0, false
	for i, reach := range reaches {
		found := c.baselineOf(example, width, reach)
		ground := found.weigh(example, inARow)
		if !reach.anyBase {
			inMerged, _ = found.sources(sound)
			widespread = widespread || found.widespread
		} else if ground != FailsWithout {
			break
		}
		// Other jobs cannot excuse what fails more often than this job's own history allows.
		final := ground == FailsWithout || ground == TooOften
		if final || i == 0 || cause.Ground == NotSeenElsewhere && ground != NotSeenElsewhere {
			cause.Ground, cause.Without = ground, found.rate()
		}
		if final {
			break
		}
	}
	switch cause.Blame = history.Unclear; {
	case cause.Ground == FailsWithout:
		cause.Blame = history.NotYours
	case passedHere, example.Run.Outage != nil && example.Label().Infra():
	case readsSource(example) && example.Confidence().Sure() && inMerged == 0 && !widespread:
		cause.Blame, cause.Ground = history.Yours, InSource
	case cause.Ground == NotSeenElsewhere && c.seenElsewhere(example):
		cause.Ground = TooLittleProof
	case cause.Ground == NotSeenElsewhere && isOutside(example):
		cause.Ground = Outside
	case cause.Ground == NotSeenElsewhere && inARow > 1:
		cause.Blame, cause.Ground = history.Yours, OnlyHere
	}
}

// record returns how many of the job's runs on the pull request in a row have the
// failure's cause, and whether the job has passed at the failure's commit.
func (c change) record(failure history.Failure) (inARow int, passed bool) {
	unbroken := true
	for _, run := range slices.Backward(c.runs) {
		if run.Job != failure.Run.Job || run.Result == ci.RunAborted || history.CompareRuns(run, failure.Run) > 0 {
			continue
		}
		switch {
		case run.Result == ci.RunSuccess:
			unbroken, passed = false, passed || run.Pulls[0].SHA == failure.Run.Pulls[0].SHA
		case failure.Group.Has(run):
			if unbroken {
				inARow++
			}
		case couldShow(run, failure):
			unbroken = false
		}
	}
	return inARow, passed
}

// seenElsewhere reports whether a run that is no proof has the cause: a suspect, or one that may hold the change.
func (c change) seenElsewhere(failure history.Failure) bool {
	since := failure.Run.Started.Add(-LookBack)
	return failure.Group.Failures.Any(func(other history.Failure) bool {
		return !other.Run.Holds(c.pull) && other.Run.Finished.After(since)
	})
}

// isOutside reports whether a failure's own text, or a person, is sure of a fault that is not the cluster's under test.
func isOutside(failure history.Failure) bool {
	if failure.Basis() == history.Corrected {
		return failure.Infra()
	}
	return failure.External || failure.RuleLabel.Infra() && failure.RuleConfidence.Sure() && !failure.OfCluster
}

// readsSource reports whether a failure follows from the source text alone, as a compile error does.
func readsSource(failure history.Failure) bool {
	return failure.Label() == ci.CodeFailure && failure.InSource
}

// weigh returns FailsWithout if the baseline excuses a cause that failed a job
// inARow times, and otherwise why it does not.
func (b *baseline) weigh(example history.Failure, inARow int) Ground {
	switch {
	case len(b.sightings) == 0 && b.narrower > 0:
		return TooWide
	case len(b.sightings) == 0:
		return NotSeenElsewhere
	case !b.proves(example):
		return TooLittleProof
	case b.stopped():
		return StoppedElsewhere
	case math.Pow(max(b.rate().Rate, b.recentRate()), float64(inARow-1)) < unlikely:
		return TooOften
	}
	return FailsWithout
}
