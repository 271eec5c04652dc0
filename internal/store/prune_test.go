package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store/postgres/pgtest"
)

// withRandomNames lists tests, and fails one in a group, that no other run has.
func withRandomNames(n int) *ci.Analysis {
	analysis := analysisFailing("a", fmt.Sprint("only in ", n))
	analysis.Failures[1].Signature.Group = ci.GroupID(1000 + n)
	for i := range 50 {
		analysis.Results = append(analysis.Results, ci.Result{Test: new(signature.Identify("", "", fmt.Sprintf("case%cof%c", 'a'+n, 'A'+i))), Outcome: ci.Passed})
	}
	return analysis
}

func TestRetentionLeavesOnlyWhatIsStillNamed(t *testing.T) {
	address := pgtest.URL(t)
	db, writer := openAt(t, address), openAt(t, address)
	count := func(table string) int { return ask[int](t, db, `SELECT count(*) FROM `+table) }
	newest := mustSave(t, writer, runNumbered(20), withRandomNames(20))
	tests, groups, pages := count("tests"), count("groups"), count("pages")
	var ids []history.RunID
	for n := range 10 {
		ids = append(ids, mustSave(t, writer, runNumbered(n), withRandomNames(n)))
	}
	renamed := allRuns(t, db)[1].Failures[1].Test
	execute(t, db, `INSERT INTO corrections (actor, note, change) VALUES ('', '', $1)`, history.Change{Alias: &history.Alias{Old: renamed, New: 1}})
	execute(t, db, `INSERT INTO owners (group_id, owner) VALUES (1003, 'someone')`)

	old, err := db.RunsBefore(t.Context(), runNumbered(15).Finished)
	must(t, err)
	if want := slices.Delete(slices.Clone(ids), 3, 4); !slices.Equal(old, want) {
		t.Fatalf("retention would take %v, want %v: all but the last run of the owned group", old, want)
	}
	must(t, db.ExpireRuns(t.Context(), ids))
	must(t, db.Prune(t.Context()))
	if count("tests") != tests+1 || count("groups") != groups+1 || count("pages") != pages || count("run_places") != 1 {
		t.Errorf("%d tests, %d groups and %d pages remain; one run has %d, %d and %d", count("tests"), count("groups"), count("pages"), tests, groups, pages)
	}

	// The writer still remembers the ids of the pruned tests.
	run := runNumbered(5)
	run.Started, run.Finished = time.Now(), time.Now()
	for id, name := range map[history.RunID]string{mustSave(t, writer, run, withRandomNames(5)): "only in 5", newest: "only in 20"} {
		if failure, err := db.Failure(t.Context(), history.NewFailureID(id, 1)); err != nil || failure.Test.Name != failure.Name || failure.Name != name {
			t.Errorf("%s came back as %+v, %v", name, failure, err)
		}
	}
}

func TestADayThatIsDroppedTakesAllThatWasKeptForIt(t *testing.T) {
	db, ctx := emptyStore(t), t.Context()
	// The first run stays, as one that a bug cites does.
	var weeks []segment.Day
	var ids []history.RunID
	for n, day := range []int{0, 70, 140} {
		run := runOfDay(n, day)
		ids, weeks = append(ids, mustSave(t, db, run, withRandomNames(n))), append(weeks, segment.DayOf(run.Started).Monday())
	}
	for _, week := range weeks {
		must(t, db.SaveWeekTotals(ctx, week, false, WeekTotals{Totals: []WeekTotal{{Kind: 1, Subject: 1, Body: []byte{1}}}}))
	}
	for _, day := range append([]segment.Day{0}, weeks...) {
		must(t, SaveTotals(ctx, db, TotalsKey{Kind: "sum", Day: day}, 1, new(1)))
	}
	must(t, db.ExpireRuns(ctx, ids[1:2]))
	kept := func() string {
		must(t, db.Prune(ctx))
		return ask[string](t, db, `SELECT format('%s days, %s sets, %s weekly totals, %s sums', (SELECT count(*) FROM segments),
			(SELECT count(*) FROM test_sets), (SELECT count(*) FROM week_totals), (SELECT count(*) FROM totals))`)
	}
	if got, want := kept(), "3 days, 4 sets, 6 weekly totals, 4 sums"; got != want {
		t.Errorf("after retention: %s, want %s", got, want)
	}
	execute(t, db, `UPDATE segments SET built_at = now() - interval '401 days'; UPDATE totals SET built_at = now() - interval '401 days'`)
	if got, want := kept(), "2 days, 3 sets, 4 weekly totals, 3 sums"; got != want {
		t.Errorf("401 days later: %s, want %s", got, want)
	}
}

func TestSuccessorsLastWhileTheyLeadToAGroupThatStays(t *testing.T) {
	db := emptyStore(t)
	mustSave(t, db, runNumbered(1), analysisFailing("a"))
	execute(t, db, `INSERT INTO group_successors VALUES (1, 2, 1), (2, $1, 1), (3, 4, 1), (4, 3, 1), (5, 6, 1), (6, 7, 1), (8, 9, 1)`, 'a')
	execute(t, db, `INSERT INTO owners (group_id, owner) VALUES (8, 'someone')`)
	must(t, db.Prune(t.Context()))
	successors, err := readSuccessors(t.Context(), db.pool)
	if want := []Successor{{1, 2, 1}, {2, 'a', 1}, {8, 9, 1}}; err != nil || !slices.Equal(successors, want) {
		t.Errorf("the successors are %v, %v; want %v", successors, err, want)
	}
}
