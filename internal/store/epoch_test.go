package store

import (
	"errors"
	"net/url"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store/postgres/pgtest"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// backUp copies a database, and returns a function that puts the copy in its place while the stores stay open.
func backUp(t *testing.T, address string, stores ...*Store) (restore func()) {
	t.Helper()
	parsed, err := url.Parse(address)
	must(t, err)
	name := parsed.Path[1:]
	parsed.Path = "/postgres"
	run := func(statements ...string) {
		conn, err := pgx.Connect(t.Context(), parsed.String())
		must(t, err)
		defer conn.Close(t.Context())
		for _, db := range stores {
			db.pool.Reset()
		}
		for _, statement := range statements {
			_, err := conn.Exec(t.Context(), statement)
			must(t, err)
		}
	}
	run("CREATE DATABASE " + name + "_backup TEMPLATE " + name)
	return func() { run("DROP DATABASE "+name+" WITH (FORCE)", "ALTER DATABASE "+name+"_backup RENAME TO "+name) }
}

func TestAProcessNoticesARestoreHoweverFarOthersHaveComeSince(t *testing.T) {
	address := pgtest.URL(t)
	db, other := openAt(t, address), openAt(t, address)
	mustSave(t, db, runNumbered(1), analysisFailing("a"))
	restore := backUp(t, address, db, other)
	lost := mustSave(t, db, runNumbered(2), analysisFailing("lost"))
	pattern, err := search.Compile("message of taken")
	must(t, err)
	_, err = db.SearchRuns(t.Context(), []ci.Part{ci.PartMessage}, []SearchedRun{{lost, 1, 2}}, pattern)
	must(t, err)
	before, err := db.Restores(t.Context())
	must(t, err)

	restore()
	// These take the ids, and pass the revisions, that the first process remembers.
	taken := mustSave(t, other, runNumbered(3), analysisFailing("taken"))
	mustSave(t, other, runNumbered(4), analysisFailing("more"))
	again := mustSave(t, db, runNumbered(2), analysisFailing("lost"))

	failure, err := db.Failure(t.Context(), history.NewFailureID(again, 0))
	must(t, err)
	found, err := db.SearchRuns(t.Context(), []ci.Part{ci.PartMessage}, []SearchedRun{{taken, 1, 2}}, pattern)
	must(t, err)
	after, err := db.Restores(t.Context())
	must(t, err)
	if taken != lost || failure.Test.Name != "lost" || !slices.Equal(found, []history.RunID{taken}) || after != before+1 {
		t.Errorf("the failure is of %q, the search found %v, and %d restores were noticed", failure.Test.Name, found, after-before)
	}
}

func TestAnOldViewIsNoRestore(t *testing.T) {
	db := emptyStore(t)
	mustSave(t, db, runNumbered(1), analysisFailing("a"))
	must(t, db.read(t.Context(), func(tx pgx.Tx) error {
		_, errFirst := db.epochIn(t.Context(), tx)
		mustSave(t, db, runNumbered(2), analysisFailing("new"))
		_, errSecond := db.epochIn(t.Context(), tx)
		return errors.Join(errFirst, errSecond)
	}))
	if epoch, err := db.Epoch(t.Context()); err != nil || epoch != 0 {
		t.Errorf("the epoch is %d, %v", epoch, err)
	}
}

func TestARunCannotNameATestThatIsNotThere(t *testing.T) {
	db := emptyStore(t)
	mustSave(t, db, runNumbered(1), analysisFailing("a"))
	analysis := analysisFailing("a")
	db.tests.byKey[analysis.Failures[0].Test.Key] = 999
	_, err := db.SaveRun(t.Context(), runNumbered(2), analysis, SaveOptions{})
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.ConstraintName != "runs_last_test_fkey" {
		t.Errorf("got %v", err)
	}
}
