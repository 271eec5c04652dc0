package health

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// Turn is a point at which a test's failure rate moved on one branch.
type Turn struct {
	flake.Change
	// Last is the last run that surely had the old rate, and First the first that surely had the new one.
	// Last is nil for a test that has been broken since its first run.
	Last, First *history.Run
	// Current marks the turn at which a test that is still broken broke.
	Current bool
}

// Turns returns the points at which the rate of a snapshot's results moved, oldest first.
// Each branch is searched apart, in the jobs where the test has failed on it.
func Turns(s *history.Snapshot, results Results) []Turn {
	return onEachBranch(results, func(onBranch Results) []Turn { return turnsOnBranch(s, telling(onBranch), onBranch) })
}

func onEachBranch(results Results, search func(Results) []Turn) (turns []Turn) {
	type branch struct{ repo, name, release string }
	results, _ = results.samples()
	for _, onBranch := range Split(results, func(run *history.Run) branch { return branch{run.Repo, run.Branch, run.Info.Release} }) {
		turns = append(turns, search(onBranch)...)
	}
	slices.SortFunc(turns, func(a, b Turn) int { return history.CompareRuns(a.First, b.First) })
	return turns
}

// PastTurns is Turns of a test's Results for days that are over, in which none is Current. It is far quicker.
func (h *Health) PastTurns(test history.TestID) []Turn {
	if !flake.MayBe(flake.Recovered, h.Tally(test).Own(), 0) {
		return nil
	}
	sampler := h.borrowSampler()
	defer sampler.giveBack()
	return onEachBranch(sampler.resultsOf(test), func(onBranch Results) []Turn { return moves(telling(onBranch)) })
}

// telling returns the results that place a change best. An unmerged run's commit is only its base, so it does only where no other run can.
func telling(onBranch Results) Results {
	if merged := Results(slicex.Filter(onBranch, func(r TestResult) bool { return r.Run.Merged() })); merged.Tally().Own() > 0 {
		return merged
	}
	return onBranch
}

// moves searches the jobs in which the test failed.
func moves(results Results) (turns []Turn) {
	var failing roaring.Bitmap
	for _, result := range results {
		if result.Failure.Exists() {
			failing.Add(uint32(result.Run.JobIndex))
		}
	}
	kept, samples := Results(slicex.Filter(results, func(r TestResult) bool { return failing.Contains(uint32(r.Run.JobIndex)) })).samples()
	for _, change := range flake.Changes(samples) {
		last, first := change.Bounds()
		turns = append(turns, Turn{Change: change, Last: kept[last].Run, First: kept[first].Run})
	}
	return turns
}

// turnsOnBranch searches results, and asks all whether the test is broken now.
func turnsOnBranch(s *history.Snapshot, results, all Results) []Turn {
	turns := moves(results)
	if all.State() != flake.Broken {
		return turns
	}
	current, found := breakage(s, results)
	if !found && len(results) < len(all) {
		current, found = breakage(s, all)
	}
	if !found {
		return turns
	}
	// The search above may have found the same turn, less exactly.
	if n := len(turns) - 1; n >= 0 && turns[n].Worse() && (turns[n].After.Rate >= flake.BrokenRate || turns[n].First.Index >= current.First.Index) {
		turns = turns[:n]
	}
	return append(turns, current)
}

// breakage finds where the failures began that a broken test's results end in.
func breakage(s *history.Snapshot, results Results) (turn Turn, found bool) {
	var good, bad []*history.Run
	var others []Results
	var before, after Tally
	for _, job := range Split(results, func(run *history.Run) int32 { return run.JobIndex }) {
		_, samples := job.samples()
		change, failing := flake.Breakage(samples)
		if !failing {
			others = append(others, job)
			continue
		}
		before, after, bad = before.Plus(job[:change.At].Tally()), after.Plus(job[change.At:].Tally()), append(bad, job[change.At].Run)
		if last, _ := change.Bounds(); change.At > 0 {
			good = append(good, job[last].Run)
		}
	}
	_, firstBad := s.Tightest(nil, bad)
	if firstBad == nil {
		return turn, false
	}
	// A job that has not reached the bad code yet narrows the range too, unless its platform may spare it.
	for _, job := range others {
		newest := slices.MaxFunc(job, func(a, b TestResult) int { return s.CompareCode(a.Run, b.Run) })
		if run := newest.Run; newest.Outcome == ci.Passed && run.Info.Platform == firstBad.Info.Platform && cmp.Or(run.Commit, run.Payload) != "" &&
			cmp.Or(run.Commit, run.Payload) != cmp.Or(firstBad.Commit, firstBad.Payload) {
			good = append(good, run)
		}
	}
	turn = Turn{Change: flake.Change{Before: before.Rate(), After: after.Rate()}, Current: true}
	turn.Last, turn.First = s.Tightest(good, bad)
	return turn, true
}
