// Package health counts how tests fared, and gives each a state.
package health

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// Health is how the tests fared in the runs that pass a filter. A test's state
// is worked out when it is first asked for.
type Health struct {
	results *results
	// jobOf holds each run's job, or outside.
	jobOf []int32
	// inRoster holds each roster's runs within the filter.
	inRoster [][]int32
	tallies  []Tally
	// states holds one more than the place of each in flake.States.
	states []atomic.Int32
}

// testsAtOnce is how many tests a core takes at a time.
const testsAtOnce = 256

// outside marks a run that does not pass the filter, or says nothing about its tests.
const outside = -1

// In returns the health of the tests in the runs that pass the filter.
func In(s *history.Snapshot, f history.Filter) *Health {
	type healthKey history.Filter
	f.SIG, f.Label = "", ""
	return history.MemoLarge(s, healthKey(s.Plainest(f)), func() *Health { return Count(s, f) })
}

// Count is In for a filter that is asked about once, whose answer is not worth keeping.
func Count(s *history.Snapshot, f history.Filter) *Health {
	r := resultsOf(s)
	h := &Health{
		results: r, jobOf: make([]int32, len(s.Runs)), inRoster: make([][]int32, len(r.Rosters)),
		tallies: make([]Tally, len(r.marks)), states: make([]atomic.Int32, len(r.marks)),
	}
	for i, run := range s.Runs {
		h.jobOf[i] = outside
		if e := &r.entries[i]; e.roster != noRoster && f.HasRun(run) {
			h.jobOf[i], h.inRoster[e.roster] = e.job, append(h.inRoster[e.roster], int32(i))
		}
	}
	h.countPasses()
	h.countMarks()
	return h
}

// countPasses takes every test that ran for a pass. countMarks corrects that.
func (h *Health) countPasses() {
	r := h.results
	listedIn, skippedIn := map[*roaring.Bitmap]int32{}, map[*roaring.Bitmap]int32{}
	for i, runs := range h.inRoster {
		if len(runs) > 0 {
			listedIn[r.Rosters[i].Listed] += int32(len(runs))
			skippedIn[r.Rosters[i].Skipped] += int32(len(runs))
		}
	}
	listed, skips := h.sum(listedIn), h.sum(skippedIn)
	for number := range h.tallies {
		h.tallies[number] = Tally{Passed: int(listed[number] - skips[number]), Skipped: int(skips[number])}
	}
	// A run can list a test under two of its names, and still counts once.
	for test, formerly := range r.Renamed() {
		for _, former := range formerly {
			h.tallies[r.Number(former)] = Tally{}
		}
		var runs [ran + 1]int
		for i := range h.inRoster {
			runs[r.presenceIn(int32(i), test)] += len(h.inRoster[i])
		}
		h.tallies[r.Number(test)] = Tally{Passed: runs[ran], Skipped: runs[skipped]}
	}
	h.tallies[0] = Tally{}
}

// sum adds up, for each test, the weights of the sets that hold it.
func (h *Health) sum(weights map[*roaring.Bitmap]int32) []int32 {
	sums := make([]int32, len(h.tallies))
	batch := make([]uint32, 1024)
	for set, weight := range weights {
		tests := set.ManyIterator()
		for n := tests.NextMany(batch); n > 0; n = tests.NextMany(batch) {
			for _, test := range batch[:n] {
				sums[h.results.Number(history.TestID(test))] += weight
			}
		}
	}
	return sums
}

func (h *Health) countMarks() {
	history.Each(len(h.tallies), testsAtOnce, func(number int) {
		tally, marks := &h.tallies[number], h.results.marks[number]
		for i := range marks {
			if m := &marks[i]; h.jobOf[m.run] != outside {
				tally.Passed--
				tally.Count(h.results.result(m))
			}
		}
	})
}

// Pick returns the wanted tests, in order. It asks on every core, since judging
// thousands of tests is the slowest thing that a page does.
func Pick(tests []history.TestID, wanted func(history.TestID) bool) []history.TestID {
	picked := slices.Clone(tests)
	history.Each(len(tests), testsAtOnce, func(i int) {
		if !wanted(tests[i]) {
			picked[i] = 0
		}
	})
	return slices.DeleteFunc(picked, func(test history.TestID) bool { return test == 0 })
}

// Tally returns a test's counts.
func (h *Health) Tally(test history.TestID) Tally { return h.tallies[h.results.Number(test)] }

// Wrapper reports whether a test only ever failed because something inside it did.
func (h *Health) Wrapper(test history.TestID) bool {
	return h.results.wrappers[h.results.Number(test)]
}

// OwnFailures yields the failures and flakes that go into a test's rate.
func (h *Health) OwnFailures(test history.TestID) iter.Seq[history.Failure] {
	return func(yield func(history.Failure) bool) {
		marks := h.results.marksOf(test)
		for i := range marks {
			if m := &marks[i]; h.jobOf[m.run] != outside && m.standing < history.Excused && !yield(h.results.failureOf(m)) {
				return
			}
		}
	}
}

// State returns a test's state.
func (h *Health) State(test history.TestID) flake.State {
	if state := h.states[h.results.Number(test)].Load(); state > 0 {
		return flake.States[state-1]
	}
	sampler := h.borrowSampler()
	defer sampler.giveBack()
	samples := sampler.sample(test)
	state := sampler.judge.Judge(samples, h.Tally(test).InRate()-len(samples))
	h.states[h.results.Number(test)].Store(int32(slices.Index(flake.States[:], state) + 1))
	return state
}

// Results returns a test's result in each run that lists it.
func (h *Health) Results(test history.TestID) Results {
	r, marks := h.results, h.results.marksOf(test)
	results := make(Results, 0, h.Tally(test).Listed())
	present := make([]presence, len(r.Rosters))
	for i, job := range h.jobOf {
		if job == outside {
			continue
		}
		e := &r.entries[i]
		if present[e.roster] == unasked {
			present[e.roster] = r.presenceIn(e.roster, test)
		}
		for len(marks) > 0 && int(marks[0].run) < i {
			marks = marks[1:]
		}
		result := TestResult{Run: r.Runs[i]}
		switch {
		case present[e.roster] == absent:
			continue
		case len(marks) > 0 && int(marks[0].run) == i:
			result.Verdict, result.Failure = r.result(&marks[0]), r.failureOf(&marks[0])
		case present[e.roster] == ran:
			result.Outcome = ci.Passed
		}
		results = append(results, result)
	}
	return results
}

// Failures returns those of a test's Results that are failures or flakes.
func (h *Health) Failures(test history.TestID) (results Results) {
	r, marks := h.results, h.results.marksOf(test)
	for i := range marks {
		if m := &marks[i]; h.jobOf[m.run] != outside {
			results = append(results, TestResult{r.Runs[m.run], r.failureOf(m), r.result(m)})
		}
	}
	return results
}
