package ingest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/sample"
	"github.com/flotsam-ci/flotsam/internal/service/curate"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/storetest"
)

const teamRules = `
rules:
  - id: lab-power
    label: infra_error
    pattern: 'rack \d+ lost power'
    summary: A rack in the lab lost power.
`

func TestReclassifyingGoesOnWhereItStoppedAndNeedsNoBucket(t *testing.T) {
	t.Parallel()
	const affected = 20
	runs := []*sample.Run{failedRun("other", 0)}
	for i := range affected {
		run := sample.NewRun(ci.Run{Job: "lab", Result: ci.RunFailure, Started: ago(day + time.Duration(i)*time.Hour)})
		run.BuildLog = "rack 7 lost power\n"
		runs = append(runs, run)
	}
	dir, db := directoryOf(t, runs...), storetest.New(t)
	runOnce(t, db, dir, Flags{})
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	if err := errors.Join(os.RemoveAll(dir), os.WriteFile(rules, []byte(teamRules), 0o644)); err != nil {
		t.Fatal(err)
	}

	in := newIngester(db, Flags{}, rules)
	ctx, interrupt := context.WithCancel(t.Context())
	first, err := in.Reclassify(ctx, func(int, int) { interrupt() })
	if !errors.Is(err, context.Canceled) || first.Runs == 0 || first.Runs+first.Left != len(runs) {
		t.Fatalf("an interrupted call gives %+v, %v", first, err)
	}
	second := must(in.Reclassify(t.Context(), func(int, int) {}))
	if second.Runs != first.Left || second.Left != 0 || len(second.Changes) != 1 {
		t.Fatalf("after %+v, the second call gives %+v", first, second)
	}
	for change, changed := range second.Changes {
		if change.Was.Label != ci.Unclassified || change.Is.Label != ci.InfraError || changed.Failures+first.Changes[change].Failures != affected {
			t.Errorf("%+v: %+v and %+v", change, first.Changes[change], changed)
		}
	}
	if third := must(in.Reclassify(t.Context(), func(int, int) {})); third.Runs != 0 {
		t.Errorf("a third call gives %+v", third)
	}
	if wantRuns(t, db, runs...); snapshot(t, db).Runs[0].FailureAt(0).Label() != ci.InfraError {
		t.Errorf("stored is %s", contents(t, db))
	}
}

func TestRetentionSparesWhatPeopleCite(t *testing.T) {
	t.Parallel()
	relabelled, cited := failedRun("a", 12*day), failedRun("b", 11*day).Fail("cited", sample.NilPanic)
	plain, recent := failedRun("c", 10*day), failedRun("d", day)
	dir, db := directoryOf(t, relabelled, cited, plain, recent), storetest.New(t)
	runOnce(t, db, dir, Flags{})
	service := curate.New(db, query.New(db, query.Options{}))
	must(service.RelabelFailure(t.Context(), curate.By{Actor: "ada"}, snapshot(t, db).Runs[0].FailureAt(0).ID(), ci.InfraError, true))
	must(service.AddBug(t.Context(), curate.By{Actor: "ada"}, history.BugFields{URL: "https://bugs.example.com/1", Title: "Panic", Match: history.Match{Test: "cited"}}))

	ctx, stop := context.WithCancel(t.Context())
	watcher := must(newIngester(db, Flags{}).Watch(ctx, []string{dir}, WatchFlags{Retention: Retention{Span(5 * day)}}))
	stopped := make(chan error)
	go func() { stopped <- watcher.Run(ctx) }()
	awaitRuns(t, db, relabelled, cited, recent)
	awaitIdle(t, db)
	if stop(); <-stopped != nil {
		t.Error("the watcher failed")
	}
	wantRuns(t, db, relabelled, cited, recent)

	runOnce(t, db, dir, Flags{})
	wantRuns(t, db, relabelled, cited, plain, recent)
}

func count(t *testing.T, db *store.Store, table string) (rows int) {
	if err := db.Pool().QueryRow(t.Context(), `SELECT count(*) FROM `+table).Scan(&rows); err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestBookkeepingLastsOnlyAsLongAsTheWindow(t *testing.T) {
	t.Parallel()
	old, recent := failedRun("e2e", 30*day), failedRun("e2e", day)
	dir, db := directoryOf(t, old, recent), storetest.New(t)
	runOnce(t, db, dir, Flags{Since: Span(40 * day)})
	must(db.Pool().Exec(t.Context(), `UPDATE found_runs SET found_at = now() - interval '30 days' WHERE path = $1`, old.Path))
	runOnce(t, db, dir, Flags{})
	if found, jobs := count(t, db, "found_runs"), count(t, db, "river_job"); found != 1 || jobs != 0 {
		t.Errorf("%d found runs and %d jobs are left", found, jobs)
	}
	wantRuns(t, db, old, recent)
}

func TestARunThatAnAdminDeletedStaysAway(t *testing.T) {
	t.Parallel()
	run, db := failedRun("e2e", day), storetest.New(t)
	dir := directoryOf(t, run)
	runOnce(t, db, dir, Flags{})
	if err := db.DeleteRun(t.Context(), "ada", storedRuns(t, db)[run.Path].ID); err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{dir, bucketOf(t, run).URL()} {
		if summary := runOnce(t, db, source, Flags{}); summary.States[store.FoundSetAside] > 0 {
			t.Errorf("the summary has %v", summary.States)
		}
		wantRuns(t, db)
	}
}

func TestOneRunThroughSeveralSourcesCountsOnceAndKeepsItsEvidence(t *testing.T) {
	t.Parallel()
	run, db := failedRun("e2e", day), storetest.New(t)
	dir := directoryOf(t, run)
	runOnce(t, db, dir, Flags{})
	want := contents(t, db)
	runOnce(t, db, bucketOf(t, run).URL(), Flags{Private: true})
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, run.Path, "artifacts")), os.Remove(filepath.Join(dir, run.Path, "build-log.txt"))); err != nil {
		t.Fatal(err)
	}
	runOnce(t, db, dir, Flags{})
	wantContents(t, db, want)
	wantPrivate(t, db, map[*sample.Run]bool{run: true})
}

func TestADamagedRunHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	db := storetest.New(t)
	runOnce(t, db, directoryOf(t, failedRun("older", 2*day), failedRun("newer", day)), Flags{})
	must(db.Pool().Exec(t.Context(), `UPDATE runs SET rules_version = 'old', rules_revision = 0;
		UPDATE pages SET body = 'x' WHERE run_id = (SELECT id FROM runs WHERE job = 'newer')`))
	result, err := newIngester(db, Flags{}).Reclassify(t.Context(), func(int, int) {})
	if err == nil || result.Runs != 1 || result.Left != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
}
