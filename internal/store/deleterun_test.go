package store

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// runOfDay is runNumbered(n), that many days later.
func runOfDay(n, days int) *ci.Run {
	run := runNumbered(n)
	run.Started, run.Finished = run.Started.AddDate(0, 0, days), run.Finished.AddDate(0, 0, days)
	return run
}

// wantNames compares the stored tests, but for the four that every run lists, and the signatures.
func wantNames(t *testing.T, db *Store, want ...string) {
	t.Helper()
	tests := ask[[]string](t, db, `SELECT ARRAY(SELECT name FROM tests WHERE length(name) > 1 ORDER BY 1)`)
	signatures := ask[[]string](t, db, `SELECT ARRAY(SELECT signature FROM groups ORDER BY 1)`)
	if !slices.Equal(tests, want) || !slices.Equal(signatures, want) {
		t.Errorf("the tests are %q and the signatures %q, want %q", tests, signatures, want)
	}
}

func TestANameGoesWithTheLastRunThatHasIt(t *testing.T) {
	for state, spoil := range map[string]string{
		"built":                       `SELECT`,
		"migrated":                    `UPDATE segments SET tests = DEFAULT, tests_revision = DEFAULT`,
		"built by an earlier release": `UPDATE segments SET tests = (SELECT tests FROM segments ORDER BY day DESC LIMIT 1), tests_revision = revision - 1`,
		"damaged":                     `UPDATE segments SET tests = 'x'`,
	} {
		t.Run(state, func(t *testing.T) {
			db := emptyStore(t)
			save := func(n, day int, failed ...string) history.RunID {
				id := mustSave(t, db, runOfDay(n, day), analysisFailing(failed...))
				must(t, db.buildSegments(t.Context()))
				return id
			}
			first := save(1, 0, "expired", "far", "near", "own", "replaced")
			near, far := save(2, 0, "near"), save(3, 30, "far")
			save(4, 30, "replaced")
			save(4, 30)
			save(5, 30)
			must(t, db.ExpireRuns(t.Context(), []history.RunID{save(6, 30, "expired")}))
			save(7, 60)
			execute(t, db, spoil)

			must(t, db.DeleteRun(t.Context(), "admin", first))
			wantNames(t, db, "far", "near")
			must(t, db.DeleteRun(t.Context(), "admin", far))
			wantNames(t, db, "near")
			must(t, db.DeleteRun(t.Context(), "admin", near))
			wantNames(t, db)
			if ask[int](t, db, `SELECT count(*) FROM tests`) != 4 || ask[bool](t, db, `SELECT bool_or(tests_revision <> revision) FROM segments`) {
				t.Error("the listed tests are gone, or a day's tests were not built")
			}
		})
	}
}

func TestDeletingARunSparesTheNameThatACorrectionHas(t *testing.T) {
	db := emptyStore(t)
	id := mustSave(t, db, runNumbered(1), analysisFailing("renamed", "own"))
	execute(t, db, `INSERT INTO corrections (actor, note, change) VALUES ('', '', $1)`,
		history.Change{Alias: &history.Alias{Old: allRuns(t, db)[0].Failures[0].Test, New: 99}})
	must(t, db.DeleteRun(t.Context(), "admin", id))
	if names := ask[[]string](t, db, `SELECT array_agg(name) FROM tests`); !slices.Equal(names, []string{"renamed"}) {
		t.Errorf("the tests are %q", names)
	}
}

func TestDeletingARunTakesNoNameFromOneThatIsBeingStored(t *testing.T) {
	db := emptyStore(t)
	for n := range 20 {
		name := fmt.Sprintf("%c shared", 'e'+n)
		doomed := []history.RunID{mustSave(t, db, runOfDay(3*n, 0), analysisFailing(name)), mustSave(t, db, runOfDay(3*n+1, 10), analysisFailing(name))}
		errs := make([]error, 3)
		var kept history.RunID
		var all sync.WaitGroup
		all.Go(func() { errs[0] = db.DeleteRun(t.Context(), "admin", doomed[0]) })
		all.Go(func() { errs[1] = db.DeleteRun(t.Context(), "admin", doomed[1]) })
		all.Go(func() {
			kept, errs[2] = db.SaveRun(t.Context(), runOfDay(3*n+2, 20), analysisFailing(name), SaveOptions{})
		})
		all.Wait()
		must(t, errors.Join(errs...))
		if failure, err := db.Failure(t.Context(), history.NewFailureID(kept, 0)); err != nil || failure.Test.Name != name || failure.Signature.Text != name {
			t.Fatalf("%s came back as %+v, %v", name, failure, err)
		}
		must(t, db.DeleteRun(t.Context(), "admin", kept))
		wantNames(t, db)
	}
}

// runsRead returns how many rows of runs the store's connections have read.
func runsRead(t *testing.T, db *Store) int {
	t.Helper()
	for _, conn := range db.pool.AcquireAllIdle(t.Context()) {
		_, err := conn.Exec(t.Context(), `SELECT pg_stat_force_next_flush()`)
		conn.Release()
		must(t, err)
	}
	return ask[int](t, db, `SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'runs'`)
}

func TestDeletingAndPruningReadNoMoreRunsWhereMoreDaysAreStored(t *testing.T) {
	const runsInDay = 100
	read := func(days int) int {
		db := emptyStore(t)
		mustSave(t, db, runNumbered(1), analysisFailing("a"))
		execute(t, db, `WITH added AS (
				INSERT INTO runs SELECT copy.* FROM runs, generate_series(1, $1::int * $2) AS n, jsonb_populate_record(runs,
					jsonb_build_object('id', 1000 + n, 'build_id', 1000 + n, 'started', started + n % $1 * interval '24 hours')) AS copy
				RETURNING id, started)
			INSERT INTO run_changes SELECT extract(epoch FROM started)::bigint / 86400, id, 1 FROM added`, days, runsInDay)
		id := mustSave(t, db, runNumbered(2), withRandomNames(2))
		must(t, db.buildSegments(t.Context()))

		before := runsRead(t, db)
		must(t, db.DeleteRun(t.Context(), "admin", id))
		if tests := ask[int](t, db, `SELECT count(*) FROM tests`); tests != 4 {
			t.Errorf("%d tests remain", tests)
		}
		must(t, db.Prune(t.Context()))
		return runsRead(t, db) - before
	}
	if few, many := read(10), read(100); many > few || few < runsInDay {
		t.Errorf("%d rows were read with 10 days stored, and %d with 100", few, many)
	}
}
