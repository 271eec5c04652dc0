package history_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
	"github.com/flotsam-ci/flotsam/internal/history/health"
	"github.com/flotsam-ci/flotsam/internal/history/historytest"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

func TestGroupsRankByRunsAndPullRequestsBlocked(t *testing.T) {
	var w historytest.World
	w.Periodic("nightly", 1, slices.Repeat([]history.StoredFailure{historytest.Assertion(1)}, 500)...)
	w.Presubmit("unit", 7, 2, historytest.Assertion(2), historytest.Flaked(historytest.Assertion(3)))
	w.Presubmit("unit", 8, 3, historytest.Assertion(2))
	w.Presubmit("unit", 7, 4, historytest.Assertion(2), historytest.Assertion(4))
	var got []string
	for _, impact := range ranked(w.Snapshot(), history.Filter{}) {
		got = append(got, fmt.Sprint(int(impact.Group.ID), ":", impact.Score(), ":", impact.OnePull))
	}
	if want := []string{"2:13:false", "4:5:true", "1:1:false", "3:0.1:true"}; !slices.Equal(got, want) {
		t.Errorf("ranked = %v, want %v", got, want)
	}
}

func drawWorld(t *rapid.T) *historytest.World {
	var w historytest.World
	for range rapid.IntRange(1, 40).Draw(t, "runs") {
		var failures []history.StoredFailure
		for _, group := range rapid.SliceOfN(rapid.IntRange(1, 5), 0, 4).Draw(t, "groups") {
			failure := historytest.Fault(ci.GroupID(group), ci.Labels[group], []ci.Confidence{ci.Low, ci.High}[group%2])
			if rapid.IntRange(0, 4).Draw(t, "flake") == 0 {
				failure = historytest.Flaked(failure)
			}
			failures = append(failures, failure)
		}
		job, hour := fmt.Sprint("job-", rapid.IntRange(0, 4).Draw(t, "job")), float64(rapid.IntRange(0, 9).Draw(t, "hour"))
		if pull := rapid.IntRange(0, 4).Draw(t, "pull"); pull > 0 {
			w.Presubmit(job, pull, hour, failures...)
		} else {
			w.Periodic(job, hour, failures...)
		}
	}
	return &w
}

func TestImpactsAgreeWithCountingBySets(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := drawWorld(t).Snapshot()
		filter := history.Filter{Since: historytest.HoursIn(3)}
		for _, impact := range ranked(s, filter) {
			runs, red, pulls := map[*history.Run]bool{}, map[*history.Run]bool{}, map[ci.PullRef]bool{}
			for failure := range impact.Group.Failures.All() {
				if !filter.HasRun(failure.Run) {
					continue
				}
				if runs[failure.Run] = true; !failure.Flaked {
					red[failure.Run] = true
					if pull, ok := failure.Run.Pull(); ok {
						pulls[pull] = true
					}
				}
			}
			for _, got := range []*history.Impact{impact, s.ImpactOf(impact.Group, filter)} {
				if int(got.Runs) != len(runs) || int(got.FailedRuns) != len(red) || int(got.Pulls) != len(pulls) {
					t.Fatalf("%+v; want %d runs, %d red, %d pulls", got, len(runs), len(red), len(pulls))
				}
			}
		}
	})
}

func TestTheOrderOfArrivalChangesNothing(t *testing.T) {
	describe := func(s *history.Snapshot) (lines []string) {
		for failure := range s.CountedIn(history.Filter{}) {
			lines = append(lines, fmt.Sprint(failure.Run.Path, failure.Confidence(), s.Reason(failure)))
		}
		for _, impact := range ranked(s, history.Filter{}) {
			lines = append(lines, impact.Group.ID.String())
		}
		return lines
	}
	seeded.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		want := describe(w.Snapshot())
		w.Records = rapid.Permutation(w.Records).Draw(t, "order")
		for i, record := range w.Records {
			record.ID = history.RunID(i + 1)
		}
		if got := describe(w.Snapshot()); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestACauseStopsOnlyOnceItsJobHasGoneOnWithoutIt(t *testing.T) {
	var w historytest.World
	w.Periodic("a", 0, historytest.Assertion(1))
	w.Periodic("a", 10, historytest.Assertion(1))
	stopped := func() bool {
		s := w.Snapshot()
		return s.Stopped(s.ImpactOf(s.Group(1), history.Filter{}))
	}
	noCluster := historytest.Fault(2, ci.InfraError, ci.High)
	noCluster.Stage = ci.StageSetup
	w.Periodic("b", 200)
	w.Periodic("a", 39)
	w.Periodic("a", 50).Result = ci.RunAborted
	w.Periodic("a", 60, noCluster)
	if stopped() {
		t.Error("stopped before any run of its job, three gaps later, reached the tests")
	}
	if w.Periodic("a", 41); !stopped() {
		t.Error("not stopped")
	}
}

func TestOnsetPassesOverRunsThatCouldNotShowTheCause(t *testing.T) {
	var w historytest.World
	good := w.Periodic("a", 1)
	w.Periodic("a", 2).Skipped.Add(1)
	w.Periodic("a", 3, historytest.Assertion(2))
	w.Presubmit("unit", 7, 4, historytest.Assertion(1))
	bad := w.Periodic("a", 5, historytest.Assertion(1))
	s := w.Snapshot()
	if lastGood, firstBad := s.Onset(s.Group(1)); lastGood.ID != good.ID || firstBad.ID != bad.ID {
		t.Errorf("from %s to %s", lastGood.Path, firstBad.Path)
	}
}

func TestARunDatedAheadChangesNoState(t *testing.T) {
	var w historytest.World
	w.Play("a", 0, "....FFF")
	for hour := range 3 {
		w.Periodic("a", float64(100+hour)).Misdated = true
	}
	s := w.Snapshot()
	stopped := s.Stopped(s.ImpactOf(s.Group(1), history.Filter{}))
	if state := health.In(s, history.Filter{}).State(1); stopped || s.Holding()[s.Group(1)] != 1 || state != flake.Broken {
		t.Errorf("stopped: %v; holds %d jobs; the test is %s", stopped, s.Holding()[s.Group(1)], state)
	}
}

func ranked(s *history.Snapshot, f history.Filter) (worstFirst []*history.Impact) {
	for _, impact := range s.Impacts(f) {
		worstFirst = append(worstFirst, &impact)
	}
	slices.SortFunc(worstFirst, func(a, b *history.Impact) int {
		return cmp.Or(history.CompareHarms(&a.Harm, &b.Harm), cmp.Compare(b.Group.ID, a.Group.ID))
	})
	return worstFirst
}
