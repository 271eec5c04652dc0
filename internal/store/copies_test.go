package store

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

func runFrom(source string, change ...func(*ci.Run)) *ci.Run {
	run := runNumbered(1)
	run.Source = source
	for _, apply := range change {
		apply(run)
	}
	return run
}

func markPrivate(run *ci.Run) { run.Private = true }

func TestWhichReadingsAreOfOneRun(t *testing.T) {
	later := func(run *ci.Run) { run.Started = run.Started.Add(time.Second) }
	otherRepo := func(run *ci.Run) { run.Repo = "org/other" }
	otherPull := func(run *ci.Run) { run.Pulls = []ci.Pull{{Number: 8}} }
	bare := func(run *ci.Run) { run.Repo, run.Pulls, run.Path = "", nil, "elsewhere" }
	for name, c := range map[string]struct {
		first, second *ci.Run
		runs          int
	}{
		"a mirror":                 {runFrom("gs://a"), runFrom("s3://b"), 1},
		"a moved directory":        {runFrom("/old"), runFrom("/new"), 1},
		"an upload of it":          {runFrom("gs://a"), runFrom(ci.SourceUpload, bare), 1},
		"an upload before it":      {runFrom(ci.SourceUpload, bare), runFrom("gs://a"), 1},
		"an upload sent again":     {runFrom(ci.SourceUpload), runFrom(ci.SourceUpload, later), 1},
		"another installation":     {runFrom("gs://a"), runFrom("gs://b", later), 2},
		"uploads of two repos":     {runFrom(ci.SourceUpload), runFrom(ci.SourceUpload, otherRepo), 2},
		"uploads of two pulls":     {runFrom(ci.SourceUpload), runFrom(ci.SourceUpload, otherPull), 2},
		"an upload of other pulls": {runFrom("gs://a"), runFrom(ci.SourceUpload, otherPull), 2},
	} {
		t.Run(name, func(t *testing.T) {
			db := emptyStore(t)
			for range 2 {
				mustSave(t, db, c.first, analysisFailing("a"))
				mustSave(t, db, c.second, analysisFailing("a"))
			}
			if runs := allRuns(t, db); len(runs) != c.runs || runs[0].Repo != "org/repo" {
				t.Errorf("%d runs, the first %+v", len(runs), runs[0].Run)
			}
		})
	}
}

func TestARunIsPrivateWhileAnyOfItsSourcesSaysSo(t *testing.T) {
	db := emptyStore(t)
	for i, step := range []struct {
		run     *ci.Run
		private bool
	}{
		{runFrom("gs://a"), false},
		{runFrom(ci.SourceUpload, markPrivate), true},
		{runFrom("gs://a"), true},
		{runFrom(ci.SourceUpload), false},
		{runFrom("gs://b", markPrivate), true},
		{runFrom("gs://a"), true},
	} {
		mustSave(t, db, step.run, analysisFailing("a"))
		if runs := allRuns(t, db); len(runs) != 1 || runs[0].Private != step.private {
			t.Errorf("after reading %d: %d runs, private %v", i, len(runs), runs[0].Private)
		}
	}
}

func TestAPrunedRunKeepsItsEvidence(t *testing.T) {
	for name, prune := range map[string]func(*ci.Run, *ci.Analysis){
		"reports":      func(_ *ci.Run, a *ci.Analysis) { a.Cases, a.Results, a.Failures = ci.Cases{}, nil, nil },
		"the log":      func(_ *ci.Run, a *ci.Analysis) { a.BuildLog = ci.Text{} },
		"prowjob.json": func(r *ci.Run, _ *ci.Analysis) { r.Repo, r.Pulls, r.Started = "", nil, r.Finished },
	} {
		t.Run(name, func(t *testing.T) {
			db := emptyStore(t)
			id := mustSave(t, db, runFrom("gs://a", markPrivate), analysisFailing("a"))
			run, analysis := runFrom("gs://a"), analysisFailing("a")
			prune(run, analysis)
			mustSave(t, db, run, analysis)
			mustSave(t, db, run, analysis)
			log, _, err := db.Files(t.Context(), id)
			must(t, err)
			runs := allRuns(t, db)
			if got := runs[0]; len(runs) != 1 || len(got.Failures) != 1 || log.Body == "" || got.Repo == "" || !got.Private || !slices.Equal(got.Warnings, []string{prunedWarning}) {
				t.Errorf("%d runs, the first %+v, with the log %q", len(runs), got, log.Body)
			}
		})
	}
}

func TestTheFullerCopyWinsInEitherOrder(t *testing.T) {
	for _, order := range [][]string{{"full", "partial"}, {"partial", "full"}} {
		db := emptyStore(t)
		for _, source := range order {
			analysis := analysisFailing("a", "b")
			if source == "partial" {
				analysis = analysisFailing("b")
				analysis.Cases.Total = 2
			}
			mustSave(t, db, runFrom(source), analysis)
		}
		if run := allRuns(t, db)[0]; run.Source != "full" || len(run.Failures) != 2 || len(run.Warnings) != 0 {
			t.Errorf("%v gave %+v", order, run)
		}
	}
}

func TestCopiesThatMeetLaterKeepTheirLinksAndCorrections(t *testing.T) {
	db := emptyStore(t)
	kept := mustSave(t, db, runFrom("gs://a"), analysisFailing("a", "b"))
	gone := mustSave(t, db, runFrom("gs://b", markPrivate, func(run *ci.Run) { run.Started = run.Finished }), analysisFailing("b", "a"))
	old := failuresOf(t, db, gone)["b"]
	execute(t, db, `INSERT INTO corrections (actor, note, change) VALUES ('', '', $1)`, history.Change{Relabel: &history.Relabel{Failure: old, Only: true}})
	mustSave(t, db, runFrom("gs://b", markPrivate), analysisFailing("b", "a"))

	want := failuresOf(t, db, kept)["b"]
	run, errRun := db.CurrentRun(t.Context(), gone)
	failure, errFailure := db.CurrentFailure(t.Context(), old)
	must(t, errors.Join(errRun, errFailure))
	corrected := ask[history.Change](t, db, `SELECT change FROM corrections`).Relabel.Failure
	if runs := allRuns(t, db); len(runs) != 1 || !runs[0].Private || run != kept || failure != want || corrected != want {
		t.Errorf("%d runs; the links lead to %d and %d, and the correction is of %d; want %d and %d", len(runs), run, failure, corrected, kept, want)
	}
}

func TestADeletedRunLeavesNothingAndStaysOut(t *testing.T) {
	db := emptyStore(t)
	analysis := analysisFailing("a", "zealous secret")
	analysis.BuildLog.Body = "a zealous log"
	id := mustSave(t, db, runFrom("gs://a"), analysis)
	other := mustSave(t, db, runNumbered(2), analysisFailing("a"))
	execute(t, db, `INSERT INTO owners (group_id, owner) VALUES ($1, 'someone')`, int64(analysis.Failures[1].Signature.Group))
	execute(t, db, `INSERT INTO handoffs (actor, on_duty, note, report) VALUES ('', '', '', '- zealous secret is wrong.')`)
	must(t, db.DeleteRun(t.Context(), "admin", id))

	if strings.Contains(everything(t, db), "zealous") {
		t.Error("some of its text is still stored")
	}
	for _, source := range []string{"gs://a", "gs://mirror", ci.SourceUpload} {
		if _, err := db.SaveRun(t.Context(), runFrom(source), analysisFailing("a"), SaveOptions{}); !errors.Is(err, ErrDeleted) {
			t.Errorf("from %s: %v", source, err)
		}
	}
	if err := db.DeleteRun(t.Context(), "admin", id); !errors.Is(err, ErrNotFound) {
		t.Errorf("deleting twice: %v", err)
	}
	if len(failuresOf(t, db, other)) != 1 || ask[int](t, db, `SELECT count(*) FROM audit_log WHERE action = 'delete run'`) != 1 {
		t.Error("the other run or the audit log is wrong")
	}
}

func TestDeletingARunWithNoNameOfItsOwnPrunesNothingButItsSignatures(t *testing.T) {
	db := emptyStore(t)
	earlier := runNumbered(1)
	earlier.Started, earlier.Finished = earlier.Started.AddDate(0, 0, -1), earlier.Finished.AddDate(0, 0, -1)
	mustSave(t, db, earlier, analysisFailing("a", "b"))
	must(t, db.DeleteRuns(t.Context(), []history.RunID{mustSave(t, db, runNumbered(2), analysisFailing("unused"))}))
	analysis := analysisFailing("a", "b")
	analysis.Failures[1].Signature = ci.Signature{Group: 77, Text: "zealous secret"}
	id := mustSave(t, db, runNumbered(3), analysis)
	must(t, db.buildSegments(t.Context()))
	must(t, db.DeleteRun(t.Context(), "admin", id))

	if strings.Contains(everything(t, db), "zealous") {
		t.Error("its own signature is still stored")
	}
	if ask[string](t, db, `SELECT signature FROM groups WHERE id = $1`, int64(analysis.Failures[0].Signature.Group)) == "" {
		t.Error("the signature that another day's run has is gone")
	}
	if ask[int](t, db, `SELECT count(*) FROM tests WHERE name = 'unused'`) != 1 {
		t.Error("it read every run, and pruned")
	}
	if mustSave(t, db, runNumbered(4), analysis); ask[string](t, db, `SELECT signature FROM groups WHERE id = 77`) != "zealous secret" {
		t.Error("a later run with that cause has no signature")
	}
}
