package health_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
	"github.com/flotsam-ci/flotsam/internal/history/health"
	"github.com/flotsam-ci/flotsam/internal/history/historytest"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

func healthOf(w *historytest.World) *health.Table { return tableOf(w.Snapshot(), history.Filter{}) }

func tableOf(s *history.Snapshot, f history.Filter) *health.Table {
	return health.NewTable(s.Catalog, health.In(s, f), nil)
}

func TestEachRunCountsOnce(t *testing.T) {
	var w historytest.World
	w.Play("a", 0, "..FfIs")
	w.Periodic("a", 10, historytest.Flaked(historytest.Assertion(1)), historytest.Assertion(2), historytest.Assertion(1))
	w.Play("a", 0, ".")[0].Result = ci.RunAborted
	w.Play("aggregated-a", 0, ".")[0].Aggregated = true
	w.Play("aggregated-a", 0, "F")[0].Aggregated = true
	w.Play("a", 0, "F")[0].Listed.Remove(1) // found in the build log alone

	got := healthOf(&w).Tally(1)
	got.Hours = 0
	if want := (health.Tally{Passed: 2, Failed: 3, Flaked: 1, Skipped: 1, InfraFailures: 1}); got != want {
		t.Errorf("tally = %+v, want %+v", got, want)
	}
	if own, all := got.Rate(), got.RateWithInfra(); own.Failures != 3 || own.Runs != 5 || all.Failures != 4 || all.Runs != 6 {
		t.Errorf("rates are %+v and, with infra, %+v", own, all)
	}
}

func TestStatesFromRuns(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*historytest.World)
		want flake.State
	}{
		"infra is no flake":                 {func(w *historytest.World) { w.Play("a", 0, "..I..I.I...III") }, flake.Healthy},
		"only skipped":                      {func(w *historytest.World) { w.Play("a", 0, "ssssssss") }, flake.Unknown},
		"infra does not mend a broken test": {func(w *historytest.World) { w.Play("a", 0, historytest.Dots(20)+"FFIIIF") }, flake.Broken},
		"broken in one job of many": {func(w *historytest.World) {
			w.Play("aws", 0, historytest.Dots(20)+"FFFF")
			w.Play("gcp", 0, historytest.Dots(200))
		}, flake.Broken},
		"a bad pull request": {func(w *historytest.World) {
			w.PlayPulls("unit", historytest.Dots(20))
			w.Play("unit", 7, "FFFFFF")
			w.Play("e2e", 7, "FFFF")
		}, flake.Healthy},
		"a bad pull request that a push mends": {func(w *historytest.World) {
			w.PlayPulls("unit", historytest.Dots(20))
			w.Play("unit", 7, "FFFF.")[4].Pulls[0].SHA = "mended"
		}, flake.Healthy},
		"several bad pull requests": {func(w *historytest.World) { w.PlayPulls("lint", "..F...F.....FF...") }, flake.Healthy},
		"many that each mend it with a push": {func(w *historytest.World) {
			for pull := range 8 {
				w.Play("lint", 1+pull, "F.")[1].Pulls[0].SHA = "mended"
			}
		}, flake.Healthy},
		"one cause on many that nobody retests": {func(w *historytest.World) { w.PlayPulls("unit", "..F...F.F....FF..F.") }, flake.Flaky},
		"a bad pull request with a flake's words": {func(w *historytest.World) {
			w.Play("nightly", 0, "..F....F...F..F.")
			w.Play("unit", 7, "FFFFFF")
			w.Play("e2e", 7, "FFFF")
		}, flake.Flaky},
		"a broken base seen only by pull requests": {func(w *historytest.World) { w.PlayPulls("unit", historytest.Dots(20)+"FFFF") }, flake.Broken},
		"passes on retest": {func(w *historytest.World) {
			for pull := range 3 {
				w.PlayPulls("unit", historytest.Dots(8))
				w.Play("unit", 1+pull, "F.")
			}
		}, flake.Flaky},
	} {
		var w historytest.World
		c.play(&w)
		if got := healthOf(&w).State(1); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestARetestOnAMendedBaseIsNoFlake(t *testing.T) {
	var w historytest.World
	w.Play("unit", 1, "F.")[1].Commit = "moved on"
	for _, letter := range "F." {
		for pull := range 3 {
			w.Play("unit", 2+pull, string(letter))[0].Commit = string(letter)
		}
	}
	if got := healthOf(&w).Tally(1); got.Failed != 4 || got.RetestFlakes != 1 || got.PullFailures != 0 {
		t.Errorf("tally = %+v, want 4 failures, of which the first is a flake", got)
	}
}

func TestFlakesRankByWhatTheyCost(t *testing.T) {
	var w historytest.World
	on := func(test history.TestID, failure history.StoredFailure) history.StoredFailure {
		failure.Test = test
		return failure
	}
	for hour := range 30 {
		w.Periodic("nightly", float64(hour), []history.StoredFailure{on(2, historytest.Flaked(historytest.Assertion(2))), on(3, historytest.Assertion(3))}[:hour/26+1]...)
		if pull := 1 + hour; hour%10 == 0 {
			w.Presubmit("unit", pull, float64(hour), on(4, historytest.Assertion(4)), on(5, historytest.Assertion(5))).Pulls[0].SHA = fmt.Sprint(pull)
			w.Presubmit("unit", pull, float64(hour)+0.5, on(5, historytest.Assertion(5))).Pulls[0].SHA = fmt.Sprint(pull)
		}
	}
	// Test 3 is broken, and test 5 fails on the retests too.
	table := healthOf(&w)
	if got := table.Flakes(); !slices.Equal(got, []history.TestID{4, 2}) {
		t.Errorf("flakes = %v, want 4 and 2", got)
	}
	if got := table.Tally(4); got.Retests != 3 || fmt.Sprintf("%.2f", got.Hours) != "0.25" {
		t.Errorf("cost = %+v, want 3 retests and half of 30 minutes", got)
	}
}

func TestARenamedTestKeepsItsHistory(t *testing.T) {
	var w historytest.World
	for _, run := range w.Play("a", 0, ".F.F") {
		run.Listed.Remove(2)
	}
	w.Play("a", 0, ".s") // Both names are listed, and in the second run the new one ran.
	w.Correct(history.Change{Alias: &history.Alias{Old: 1, New: 2}})
	table := healthOf(&w)
	if got := table.Tally(2); got.Passed != 4 || got.Failed != 2 || got.Skipped != 0 || table.Lists(1) {
		t.Errorf("tally = %+v; the old name is listed: %v", got, table.Lists(1))
	}
}

func TestATurnKeepsToItsBranch(t *testing.T) {
	var w historytest.World
	var main []*history.Record
	for _, letter := range historytest.Dots(40) + "IFFFFF" {
		main = append(main, w.Play("main", 0, string(letter))...)
		w.Play("release", 0, ".")[0].Branch = "release-1"
	}
	w.Play("release", 0, "F")[0].Branch = "release-1"
	turns := turnsOf(&w)
	if len(turns) != 1 || !turns[0].Worse() || turns[0].Last.Record != main[39] || turns[0].First.Record != main[41] {
		t.Errorf("turns = %+v, want one from the 40th run of main to the 42nd", turns)
	}
}

// The list's shortcuts must give what the plain walk over a test's runs gives.
func TestTheListAgreesWithTheRuns(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var w historytest.World
		for range rapid.IntRange(1, 12).Draw(t, "stretches") {
			w.Play(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "job"), rapid.IntRange(0, 4).Draw(t, "pull"),
				rapid.StringMatching(`\.{0,12}[.FGfIs]{0,6}F{0,4}`).Draw(t, "runs"))
		}
		table := tableOf(w.Snapshot(), history.Filter{Since: historytest.HoursIn(3)})
		results := table.Results(1)
		if got, want := table.Tally(1), results.Tally(); got != want {
			t.Fatalf("tally = %+v, want %+v", got, want)
		}
		for _, state := range flake.States {
			if got := table.Is(1, state); got != (results.State() == state) {
				t.Fatalf("Is(%s) = %v, but the runs say %s", state, got, results.State())
			}
		}
	})
}

func turnsOf(w *historytest.World) []health.Turn {
	s := w.Snapshot()
	return health.Turns(s, health.In(s, history.Filter{}).Results(1))
}

func TestEveryBrokenTestHasTheTightestRange(t *testing.T) {
	// at plays one run at a commit. A pull request's is its base.
	at := func(w *historytest.World, job string, pull int, commit int, letter string) {
		run := w.Play(job, pull, letter)[0]
		run.Repo, run.Commit = "org/repo", fmt.Sprint("c", commit)
	}
	each := func(w *historytest.World, job string, from int, letters string) {
		for i, letter := range letters {
			at(w, job, 0, from+i, string(letter))
		}
	}
	for name, c := range map[string]struct {
		play func(*historytest.World)
		want string
	}{
		"a nightly test": {func(w *historytest.World) { each(w, "nightly", 1, "........FFFFF") }, "c8...c9"},
		"a pull request that was merged red": {func(w *historytest.World) {
			each(w, "main", 1, historytest.Dots(30))
			at(w, "unit", 7, 30, "F")
			each(w, "main", 31, "FFFFFF")
		}, "c30...c31"},
		"a job that lags": {func(w *historytest.World) {
			each(w, "main", 1, historytest.Dots(30)+"FFF")
			at(w, "slow", 0, 25, ".")
			each(w, "main", 34, "FFF")
			at(w, "slow", 0, 35, "F")
		}, "c30...c31"},
		"a job that passed nearer": {func(w *historytest.World) {
			each(w, "main", 1, historytest.Dots(20))
			at(w, "slow", 0, 24, ".")
			each(w, "main", 26, "FFFFF")
		}, "c24...c26"},
		"broken from the start": {func(w *historytest.World) { each(w, "main", 1, "FFFFF") }, "...c1"},
	} {
		var w historytest.World
		c.play(&w)
		got := ""
		for _, turn := range turnsOf(&w) {
			if turn.Last != nil {
				got += turn.Last.Commit
			}
			got += "..." + turn.First.Commit
		}
		if got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestPastTurnsAreTheTurnsOfATestThatIsNotBroken(t *testing.T) {
	moved := 0
	seeded.Check(t, func(t *rapid.T) {
		var w historytest.World
		for range rapid.IntRange(1, 6).Draw(t, "stretches") {
			letters := strings.Repeat(rapid.StringMatching(`[.FfIs]{1,3}`).Draw(t, "runs"), rapid.IntRange(1, 15).Draw(t, "times"))
			branch := rapid.SampledFrom([]string{"main", "release"}).Draw(t, "branch")
			for _, run := range w.Play(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "job"), rapid.IntRange(0, 1).Draw(t, "pull"), letters) {
				run.Branch = branch
			}
		}
		s := w.Snapshot()
		counted := health.In(s, history.Filter{})
		want, got := health.Turns(s, counted.Results(1)), counted.PastTurns(1)
		if slices.ContainsFunc(want, func(turn health.Turn) bool { return turn.Current }) {
			return
		}
		if moved += len(want); !slices.Equal(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
	if moved == 0 {
		t.Error("no history had a turn")
	}
}
