package history_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// dossier applies a bug on test 1, filed after the world's last run.
func (w *world) dossier(fields history.BugFields) *history.Dossier {
	return w.dossierFiled(float64(len(w.records)), fields)
}

func (w *world) dossierFiled(hour float64, fields history.BugFields) *history.Dossier {
	fields.Match.Test = "test 1"
	s, tests := w.snapshot(), []history.TestID{1}
	return s.Dossier(&history.Bug{BugFields: fields, CreatedAt: hoursIn(hour)}, tests, s.Candidates(fields.Match, tests))
}

// fivePercent is 100 runs of a 5% flake.
var fivePercent = strings.Repeat(dots(19)+"F", 5)

func fixedAt(hour float64) history.BugFields {
	return history.BugFields{Fix: history.Fix{FixedAt: new(hoursIn(hour))}}
}

func describeFix(d *history.Dossier) string {
	progress := d.Progress()
	return fmt.Sprintf("%s %d/%d", progress.State, progress.CleanRuns, progress.NeededRuns)
}

func TestFixOfAFivePercentFlake(t *testing.T) {
	for name, c := range map[string]struct {
		after func(*world)
		want  string
	}{
		"one run short":           {func(w *world) { w.play("a", 0, dots(58)) }, "verifying 58/59"},
		"enough":                  {func(w *world) { w.play("a", 0, dots(59)) }, "verified 59/59"},
		"skipped runs are no use": {func(w *world) { w.play("a", 0, dots(30)+strings.Repeat("s", 40)) }, "verifying 30/59"},
		"nor are aborted ones":    {func(w *world) { w.play("a", 0, "..")[1].Result = ci.RunAborted }, "verifying 1/59"},
		"the cause comes back":    {func(w *world) { w.play("a", 0, dots(70)+"F") }, "recurred 70/59"},
		"as a flake":              {func(w *world) { w.play("a", 0, "..f") }, "recurred 2/59"},
		"another cause":           {func(w *world) { w.play("a", 0, dots(59)+"GGG") }, "verified 59/59"},
		"infra":                   {func(w *world) { w.play("a", 0, dots(59)+"III") }, "verified 59/59"},
		"a marked outage": {func(w *world) {
			w.play("a", 0, dots(59)+"FF")
			w.correct(history.Change{Outage: &history.MarkedOutage{Start: hoursIn(159), End: hoursIn(161)}})
		}, "verified 59/59"},
		"one bad pull request, in a batch too": {func(w *world) {
			w.play("a", 0, dots(59))
			batch := w.play("unit", 7, "FFFF")[0]
			batch.Type, batch.Pulls = ci.Batch, append(batch.Pulls, ci.Pull{Number: 8})
		}, "verified 59/59"},
		"one pull request, and a pass on retest": {func(w *world) { w.play("unit", 7, "F.") }, "recurred 1/59"},
		"two pull requests":                      {func(w *world) { w.playPulls("unit", "FF") }, "recurred 0/59"},
	} {
		var w world
		w.play("a", 0, fivePercent)
		c.after(&w)
		if got := describeFix(w.dossier(fixedAt(100))); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestOtherFailuresBeforeTheFixLeaveTheRateAlone(t *testing.T) {
	var w world
	w.play("a", 0, fivePercent+"IIIIIIII")
	w.play("a", 7, "GGGGGGGGGG")
	w.play("spared", 0, dots(400))
	fix := fixedAt(float64(len(w.records)))
	w.play("spared", 0, dots(100))
	w.play("a", 0, "...I")
	if got := describeFix(w.dossier(fix)); got != "verifying 3/59" {
		t.Errorf("fix is %s", got)
	}
}

func TestAFixKeepsToItsScope(t *testing.T) {
	for _, scope := range []history.Fix{{FixBranches: []string{"main"}}, {FixJobs: "e2e"}, {FixJobs: "e2e$"}} {
		var w world
		for _, run := range w.play("e2e", 0, fivePercent+dots(59)) {
			run.Branch = "main"
		}
		w.play("e2e-release", 0, "..F.")
		scope.FixedAt = new(hoursIn(100))
		d := w.dossier(history.BugFields{Fix: scope})
		if got := describeFix(d); got != "verified 59/59" || len(d.Failures) != 6 || !d.StillFailing() {
			t.Errorf("%+v: %s with %d failures; still failing: %v", scope, got, len(d.Failures), d.StillFailing())
		}
	}
}

func TestAnOlderVersionDoesNotCountHoweverRecent(t *testing.T) {
	var w world
	play := func(payload, binary, letters string) {
		for _, run := range w.play("a", 0, letters) {
			run.Payload, run.TestBinary = payload, binary
		}
	}
	play("4.18.2", "", fivePercent[:80])
	play("4.18.10", "v1.31.0", dots(4))
	play("4.18.3", "4.18.2", fivePercent[:20])
	play("", "", "..F")
	if got := describeFix(w.dossier(history.BugFields{Fix: history.Fix{FixedIn: "4.18.3"}})); got != "verifying 4/59" {
		t.Errorf("fix is %s", got)
	}
}

func TestAPayloadBuiltBeforeTheFixLacksIt(t *testing.T) {
	var w world
	w.play("a", 0, fivePercent+"..")
	w.play("a", 0, "F")[0].Payload = "4.18.0-0.nightly-" + hoursIn(99).Format("2006-01-02-150405")
	if got := w.dossier(fixedAt(100)).State(); got != history.Verifying {
		t.Errorf("fix is %s", got)
	}
}

func TestAnOldBugHidesNoNewCause(t *testing.T) {
	var w world
	w.play("a", 0, fivePercent+"GGGGGG")
	for _, fields := range []history.BugFields{{}, fixedAt(100)} {
		d := w.dossierFiled(100, fields)
		if len(d.Causes) != 1 || d.Causes[0].ID != 1 {
			t.Errorf("%+v: the bug is about %d groups", fields, len(d.Causes))
		}
		if fields.Fixed() && (len(d.Failures) != 5 || len(d.Others) != 6) {
			t.Errorf("the bug has %d failures and %d others", len(d.Failures), len(d.Others))
		}
	}
}

func TestACauseThatNeverRepeatsItsWordsStillRecurs(t *testing.T) {
	var w world
	for n := range 6 {
		w.play("a", 0, dots(9))
		failure := assertion(1)
		failure.Group = ci.GroupID(10 + n)
		w.periodic("a", float64(len(w.records)), failure)
	}
	if got := w.dossier(fixedAt(50)).State(); got != history.Recurred {
		t.Errorf("fix is %s", got)
	}
}

func TestAPatternThatNeverMatchedIsNeverVerified(t *testing.T) {
	var w world
	w.play("a", 0, dots(100))
	bug := &history.Bug{BugFields: fixedAt(10)}
	bug.Match.Pattern = "mistyped"
	if got := describeFix(w.snapshot().Dossier(bug, nil, nil)); got != "verifying 0/59" {
		t.Errorf("fix is %s", got)
	}
}

func TestABugThatFailsNoTestNeedsGreenRuns(t *testing.T) {
	var w world
	for _, run := range w.play("a", 0, "F.F.F..G.") {
		run.Listed.Clear()
	}
	bug := &history.Bug{BugFields: fixedAt(6)}
	bug.Match.Group = 1
	s := w.snapshot()
	if got := describeFix(s.Dossier(bug, nil, s.Candidates(bug.Match, nil))); got != "verifying 2/5" {
		t.Errorf("fix is %s", got)
	}
}

func TestOnlyAnAggregatorsOwnRunsVerifyItsBug(t *testing.T) {
	var w world
	for _, run := range w.play("aggregated-a", 0, "F.F.F..G.") {
		run.Aggregated = true
	}
	w.play("b", 0, dots(100))
	if got := describeFix(w.dossier(fixedAt(6))); got != "verifying 2/5" {
		t.Errorf("fix is %s", got)
	}
	if state := w.dossier(fixedAt(3)).State(); state != history.Recurred {
		t.Errorf("a fix before its last failure is %s", state)
	}
}

func TestAnOpenBugStopsOnceItsSilenceIsUnlikely(t *testing.T) {
	for quiet, want := range map[int]bool{0: true, 58: true, 59: false} {
		var w world
		w.play("a", 0, fivePercent+dots(quiet))
		if d := w.dossier(history.BugFields{}); d.StillFailing() != want || d.State() != history.Open {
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
