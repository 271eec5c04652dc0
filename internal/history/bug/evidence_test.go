package bug_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/historytest"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

// gather applies a bug on test 1, filed after the world's last run.
func gather(w *historytest.World, fields history.BugFields) *bug.Evidence {
	return gatherFiled(w, float64(len(w.Records)), fields)
}

func gatherFiled(w *historytest.World, hour float64, fields history.BugFields) *bug.Evidence {
	fields.Match.Test = "test 1"
	return bug.Gather(w.Snapshot(), &history.Bug{BugFields: fields, CreatedAt: historytest.HoursIn(hour)}, bug.Found{Tests: []history.TestID{1}}, nil)
}

// fivePercent is 100 runs of a 5% flake.
var fivePercent = strings.Repeat(historytest.Dots(19)+"F", 5)

func fixedAt(hour float64) history.BugFields {
	return history.BugFields{Fix: history.Fix{FixedAt: new(historytest.HoursIn(hour))}}
}

func describeFix(d *bug.Evidence) string {
	progress := d.Progress()
	return fmt.Sprintf("%s %d/%d", progress.State, progress.CleanRuns, progress.NeededRuns)
}

func TestFixOfAFivePercentFlake(t *testing.T) {
	for name, c := range map[string]struct {
		after func(*historytest.World)
		want  string
	}{
		"one run short":           {func(w *historytest.World) { w.Play("a", 0, historytest.Dots(58)) }, "verifying 58/59"},
		"enough":                  {func(w *historytest.World) { w.Play("a", 0, historytest.Dots(59)) }, "verified 59/59"},
		"skipped runs are no use": {func(w *historytest.World) { w.Play("a", 0, historytest.Dots(30)+strings.Repeat("s", 40)) }, "verifying 30/59"},
		"nor are aborted ones":    {func(w *historytest.World) { w.Play("a", 0, "..")[1].Result = ci.RunAborted }, "verifying 1/59"},
		"the cause comes back":    {func(w *historytest.World) { w.Play("a", 0, historytest.Dots(70)+"F") }, "recurred 70/59"},
		"as a flake":              {func(w *historytest.World) { w.Play("a", 0, "..f") }, "recurred 2/59"},
		"another cause":           {func(w *historytest.World) { w.Play("a", 0, historytest.Dots(59)+"GGG") }, "verified 59/59"},
		"infra":                   {func(w *historytest.World) { w.Play("a", 0, historytest.Dots(59)+"III") }, "verified 59/59"},
		"a marked outage": {func(w *historytest.World) {
			w.Play("a", 0, historytest.Dots(59)+"FF")
			w.Correct(history.Change{Outage: &history.MarkedOutage{Start: historytest.HoursIn(159), End: historytest.HoursIn(161)}})
		}, "verified 59/59"},
		"one bad pull request, in a batch too": {func(w *historytest.World) {
			w.Play("a", 0, historytest.Dots(59))
			batch := w.Play("unit", 7, "FFFF")[0]
			batch.Type, batch.Pulls = ci.Batch, append(batch.Pulls, ci.Pull{Number: 8})
		}, "verified 59/59"},
		"one pull request, and a pass on retest": {func(w *historytest.World) { w.Play("unit", 7, "F.") }, "recurred 1/59"},
		"two pull requests":                      {func(w *historytest.World) { w.PlayPulls("unit", "FF") }, "recurred 0/59"},
	} {
		var w historytest.World
		w.Play("a", 0, fivePercent)
		c.after(&w)
		if got := describeFix(gather(&w, fixedAt(100))); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestOtherFailuresBeforeTheFixLeaveTheRateAlone(t *testing.T) {
	var w historytest.World
	w.Play("a", 0, fivePercent+"IIIIIIII")
	w.Play("a", 7, "GGGGGGGGGG")
	w.Play("spared", 0, historytest.Dots(400))
	fix := fixedAt(float64(len(w.Records)))
	w.Play("spared", 0, historytest.Dots(100))
	w.Play("a", 0, "...I")
	if got := describeFix(gather(&w, fix)); got != "verifying 3/59" {
		t.Errorf("fix is %s", got)
	}
}

func TestAFixKeepsToItsScope(t *testing.T) {
	for _, scope := range []history.Fix{{FixBranches: []string{"main"}}, {FixJobs: "e2e"}, {FixJobs: "e2e$"}} {
		var w historytest.World
		for _, run := range w.Play("e2e", 0, fivePercent+historytest.Dots(59)) {
			run.Branch = "main"
		}
		w.Play("e2e-release", 0, "..F.")
		scope.FixedAt = new(historytest.HoursIn(100))
		d := gather(&w, history.BugFields{Fix: scope})
		if got := describeFix(d); got != "verified 59/59" || d.Failures.Len() != 6 || !d.StillFailing() {
			t.Errorf("%+v: %s with %d failures; still failing: %v", scope, got, d.Failures.Len(), d.StillFailing())
		}
	}
}

func TestAnOlderVersionDoesNotCountHoweverRecent(t *testing.T) {
	var w historytest.World
	play := func(payload, binary, letters string) {
		for _, run := range w.Play("a", 0, letters) {
			run.Payload, run.TestBinary = payload, binary
		}
	}
	play("4.18.2", "", fivePercent[:80])
	play("4.18.10", "v1.31.0", historytest.Dots(4))
	play("4.18.3", "4.18.2", fivePercent[:20])
	play("", "", "..F")
	if got := describeFix(gather(&w, history.BugFields{Fix: history.Fix{FixedIn: "4.18.3"}})); got != "verifying 4/59" {
		t.Errorf("fix is %s", got)
	}
}

func TestAPayloadBuiltBeforeTheFixLacksIt(t *testing.T) {
	var w historytest.World
	w.Play("a", 0, fivePercent+"..")
	w.Play("a", 0, "F")[0].Payload = "4.18.0-0.nightly-" + historytest.HoursIn(99).Format("2006-01-02-150405")
	if got := gather(&w, fixedAt(100)).Progress().State; got != history.Verifying {
		t.Errorf("fix is %s", got)
	}
}

func TestAnOldBugHidesNoNewCause(t *testing.T) {
	var w historytest.World
	w.Play("a", 0, fivePercent+"GGGGGG")
	for _, fields := range []history.BugFields{{}, fixedAt(100)} {
		d := gatherFiled(&w, 100, fields)
		if len(d.Causes()) != 1 || d.Causes()[0] != 1 {
			t.Errorf("%+v: the bug is about %d groups", fields, len(d.Causes()))
		}
		if fields.Fixed() && (d.Failures.Len() != 5 || d.Others.Len() != 6) {
			t.Errorf("the bug has %d failures and %d others", d.Failures.Len(), d.Others.Len())
		}
	}
}

func TestACauseThatNeverRepeatsItsWordsStillRecurs(t *testing.T) {
	var w historytest.World
	for n := range 6 {
		w.Play("a", 0, historytest.Dots(9))
		failure := historytest.Assertion(1)
		failure.Group = ci.GroupID(10 + n)
		w.Periodic("a", float64(len(w.Records)), failure)
	}
	if got := gather(&w, fixedAt(50)).Progress().State; got != history.Recurred {
		t.Errorf("fix is %s", got)
	}
}

func TestAPatternThatNeverMatchedIsNeverVerified(t *testing.T) {
	var w historytest.World
	w.Play("a", 0, historytest.Dots(100))
	filed := &history.Bug{BugFields: fixedAt(10)}
	filed.Match.Pattern = "mistyped"
	if got := describeFix(bug.Gather(w.Snapshot(), filed, bug.Found{}, nil)); got != "verifying 0/59" {
		t.Errorf("fix is %s", got)
	}
}

func TestABugThatFailsNoTestNeedsGreenRuns(t *testing.T) {
	var w historytest.World
	for _, run := range w.Play("a", 0, "F.F.F..G.") {
		run.Listed.Clear()
	}
	filed := &history.Bug{BugFields: fixedAt(6)}
	filed.Match.Group = 1
	if got := describeFix(bug.Gather(w.Snapshot(), filed, bug.Found{}, nil)); got != "verifying 2/5" {
		t.Errorf("fix is %s", got)
	}
}

func TestOnlyAnAggregatorsOwnRunsVerifyItsBug(t *testing.T) {
	var w historytest.World
	for _, run := range w.Play("aggregated-a", 0, "F.F.F..G.") {
		run.Aggregated = true
	}
	w.Play("b", 0, historytest.Dots(100))
	if got := describeFix(gather(&w, fixedAt(6))); got != "verifying 2/5" {
		t.Errorf("fix is %s", got)
	}
	if state := gather(&w, fixedAt(3)).Progress().State; state != history.Recurred {
		t.Errorf("a fix before its last failure is %s", state)
	}
}

func TestAnOpenBugStopsOnceItsSilenceIsUnlikely(t *testing.T) {
	for quiet, want := range map[int]bool{0: true, 58: true, 59: false} {
		var w historytest.World
		w.Play("a", 0, fivePercent+historytest.Dots(quiet))
		if d := gather(&w, history.BugFields{}); d.StillFailing() != want || d.Progress().State != history.Open {
			t.Errorf("after %d quiet runs: %+v", quiet, d.Progress())
		}
	}
}

func TestLinksToOnePageShareAnAddress(t *testing.T) {
	address := history.BugAddress
	if address("https://bz.example.com/show_bug.cgi?id=1#c4") != address("http://BZ.example.com/show_bug.cgi?id=1") ||
		address("https://jira.example.com/browse/A-1/") != address("https://jira.example.com/browse/A-1") {
		t.Error("one page has two addresses")
	}
	if address("https://t.example.com/#/bugs/1") == address("https://t.example.com/#/bugs/2") {
		t.Error("two pages share an address")
	}
}

func TestAFixByVersionSaysSoWhereRunsCarryNone(t *testing.T) {
	var w historytest.World
	w.Play("a", 0, fivePercent+"...")
	byVersion := history.BugFields{Fix: history.Fix{FixedIn: "4.18.3"}}
	if gather(&w, byVersion).Progress().Problem == "" {
		t.Error("no word that the fix cannot count")
	}
	if w.Play("a", 0, ".")[0].Payload = "4.18.2"; gather(&w, byVersion).Progress().Problem != "" {
		t.Error("a problem, although runs carry versions")
	}
}

func TestTotalsCarryABugFromOneSnapshotToTheNext(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var w historytest.World
		w.Play("a", 0, rapid.StringMatching(`(\.{3,9}[Ff][sI]?){2,6}\.{0,40}F?\.{0,9}`).Draw(t, "runs"))
		filed := &history.Bug{CreatedAt: historytest.HoursIn(999)}
		if filed.Match.Test = "test 1"; rapid.Bool().Draw(t, "fixed") {
			filed.FixedAt = new(historytest.HoursIn(float64(rapid.IntRange(11, 60).Draw(t, "fix"))))
		}
		found := bug.Found{Tests: []history.TestID{1}}
		describe := func(e *bug.Evidence) string {
			return fmt.Sprintf("%+v %+v %+v %v", e.Progress(), e.Milestones(), e.Summary(), e.StillFailing())
		}
		want := describe(bug.Gather(w.Snapshot(), filed, found, nil))
		var last *bug.Evidence
		var past *bug.Totals
		for part := range slices.Chunk(w.Records, rapid.IntRange(1, 30).Draw(t, "part")) {
			last = bug.Gather((&historytest.World{Records: part}).Snapshot(), filed, found, past)
			past = last.Totals()
		}
		if got := describe(last); got != want {
			t.Fatalf("in parts: %s\nwhole:    %s", got, want)
		}
	})
}

func TestMilestonesGiveTheStateThatAPastMomentHad(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var w historytest.World
		w.Play("a", 0, rapid.StringMatching(`(\.{1,4}[Ff][sI]?){2,6}`).Draw(t, "before"))
		fix := len(w.Records)
		w.Play("a", 0, rapid.StringMatching(`[.sG]{0,30}`).Draw(t, "after"))
		w.PlayPulls("a", rapid.StringMatching(`F?\.{0,5}F?\.{0,5}`).Draw(t, "pulls"))
		milestones := gatherFiled(&w, float64(fix), fixedAt(float64(fix))).Milestones()
		for hour := fix; hour <= len(w.Records); hour++ {
			then := gatherFiled(&historytest.World{Records: w.Records[:hour]}, float64(fix), fixedAt(float64(fix))).Progress().State
			if got := milestones.StateAt(historytest.HoursIn(float64(hour))); got != then {
				t.Fatalf("at hour %d it was %s, and %+v give %s", hour, then, milestones, got)
			}
		}
	})
}
