// Package bug works out which failures are a known bug's, and whether its fix holds.
// It reads one snapshot at a time, on top of the totals of the days before.
package bug

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// Evidence is what a snapshot holds on one bug.
type Evidence struct {
	Bug *history.Bug
	// Past is what the days before the snapshot held.
	Past *Totals
	// Failures are the bug's.
	Failures history.Failures
	// Others meet the match in runs that have the fix, but have another cause.
	Others history.Failures
	// Recurrences are the failures that show the fix not to work.
	Recurrences history.Failures
	// Hits sums up Failures by run, on first use.
	Hits func() []Hit

	snapshot *history.Snapshot
	// named are the tests that the match names.
	named []history.TestID
	cause *cause
	// own are the Failures that have the bug's cause, and sinceFix those of them in runs with the fix, proven or not.
	own, sinceFix history.Failures
	counted       func() countedGroups
	runs          func() *runCounts
}

// Hit is how many of a bug's failures one run has.
type Hit struct {
	Run *history.Run
	// Finished repeats the run's, which is slow to reach for thousands of hits.
	Finished time.Time
	Failures int
}

func (e *Evidence) hits() []Hit {
	hits := make([]Hit, 0, min(e.Failures.Len(), len(e.snapshot.Runs)/2))
	for failure := range e.Failures.All() {
		if len(hits) == 0 || hits[len(hits)-1].Run != failure.Run {
			hits = append(hits, Hit{Run: failure.Run, Finished: failure.Run.Finished})
		}
		hits[len(hits)-1].Failures++
	}
	return hits
}

// Found is what a bug's match needs from outside a snapshot.
type Found struct {
	// Tests are those that the match names.
	Tests []history.TestID
	// Lines are the failures with a line that its pattern matches.
	Lines []history.FailureID
}

// matches returns the failures that meet every field of a match.
func matches(s *history.Snapshot, match history.Match, found Found) (failures history.Failures) {
	inJob, _ := history.MatchJobs(match.Job)
	groups := s.GroupsOf(match.Group)
	switch {
	case match.Pattern != "":
		var run *history.Run
		if match.Test == "" {
			failures.Grow(len(found.Lines))
		}
		for _, id := range found.Lines {
			if run == nil || run.ID != id.Run() {
				if run = s.Run(id.Run()); run == nil {
					continue
				}
			}
			if failure := run.Failure(id.Ordinal()); failure.Exists() && (match.Test == "" && failure.Counted() || slices.Contains(found.Tests, failure.Test)) {
				failures.Add(failure)
			}
		}
	case match.Test != "":
		for _, test := range found.Tests {
			failures.AddAll(s.FailuresOfTest(test))
		}
	case match.Group != 0:
		for _, group := range groups {
			failures.AddAll(group.Failures)
		}
	case match.Job != "":
		for _, runs := range s.Jobs {
			if inJob(runs[0].Job) {
				addCounted(&failures, runs)
			}
		}
	}
	if match.Job == "" && match.Group == 0 {
		return failures
	}
	return failures.Only(func(f history.Failure) bool {
		return inJob(f.Run.Job) && (match.Group == 0 || slices.Contains(groups, f.Group))
	})
}

func addCounted(failures *history.Failures, runs []*history.Run) {
	for _, run := range runs {
		for failure := range run.Failures() {
			if failure.Counted() {
				failures.Add(failure)
			}
		}
	}
}

// Gather sorts out the failures that meet a bug's match, and those of its linked groups. past may be nil.
func Gather(s *history.Snapshot, bug *history.Bug, found Found, past *Totals) *Evidence {
	matched, linked := matches(s, bug.Match, found), map[*history.Group]bool{}
	for _, id := range bug.Groups {
		for _, group := range s.GroupsOf(id) {
			linked[group] = true
			matched.AddAll(group.Failures)
		}
	}
	matched.Sort()

	e := &Evidence{Bug: bug, Past: cmp.Or(past, &Totals{}), snapshot: s, named: found.Tests}
	e.counted, e.runs, e.Hits = sync.OnceValue(e.countGroups), sync.OnceValue(e.countRuns), sync.OnceValue(e.hits)
	sideOf := sides(&bug.Fix)
	// An aggregator repeats other runs, so its word counts only where none of those has the bug.
	onlyAggregated := !e.Past.InPlainRuns && !matched.Any(func(f history.Failure) bool { return f.Run.JudgesTests() })
	counts := func(run *history.Run) bool { return run.JudgesTests() || onlyAggregated && run.Conclusive() }
	before := matched.Only(func(f history.Failure) bool { return counts(f.Run) && sideOf(f.Run) != fixed })
	e.cause = newCause(e.Past.Before, before, bug, linked)
	e.cause.followSuccessors(s)
	e.Failures.Grow(matched.Len())
	e.own.Grow(before.Len())
	for failure := range matched.All() {
		same, isFixed := e.cause.explains(failure), sideOf(failure.Run) == fixed
		if isFixed && !same {
			e.Others.Add(failure)
			continue
		}
		e.Failures.Add(failure)
		switch {
		case !same || !counts(failure.Run):
		case isFixed:
			e.sinceFix.Add(failure)
		default:
			e.own.Add(failure)
		}
	}
	if e.recurs(e.sinceFix) {
		e.Recurrences = e.sinceFix
		e.own.AddAll(e.sinceFix)
	}
	return e
}

// recurs reports whether the failures since the fix are more than one pull request's doing.
func (e *Evidence) recurs(sinceFix history.Failures) bool {
	switch {
	case sinceFix.Len() == 0:
		return false
	// A pull request that met the cause once, and passed at the same commit, is no bad one.
	case e.Past.Recurrences > 0, sinceFix.Len() == 1 && e.snapshot.NeedsNoChange(sinceFix.At(0)):
		return true
	}
	return len(commonPulls(e.Past.SuspectPulls, sinceFix)) == 0
}

// commonPulls returns the pull requests that all of the failures' runs hold, out of some if any are given.
func commonPulls(some []ci.PullRef, failures history.Failures) []ci.PullRef {
	common := slices.Clone(some)
	if first := failures.At(0).Run; len(some) == 0 {
		for _, pull := range first.Pulls {
			common = append(common, first.PullRef(pull))
		}
	}
	for i := 0; i < failures.Len() && len(common) > 0; i++ {
		common = slices.DeleteFunc(common, func(pull ci.PullRef) bool { return !failures.At(i).Run.Holds(pull) })
	}
	return common
}
