package query_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/service/query"
)

// follow runs Follow until the test ends or the returned function is called.
func (d *fixture) follow() (stop func()) {
	ctx, cancel := context.WithCancel(d.Context())
	var follower sync.WaitGroup
	follower.Go(func() { d.Follow(ctx, slog.Default()) })
	stop = func() {
		cancel()
		follower.Wait()
	}
	d.Cleanup(stop)
	return stop
}

func (d *fixture) settle() {
	for got(d.Status(d.Context())).Pending > 0 {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestABugsOlderWeeksAreCountedInTheBackground(t *testing.T) {
	d := newFixture(t)
	d.save("e2e", 0, 90*hoursInDay, cause("apples", ci.CodeFailure))
	d.save("e2e", 0, 9, cause("apples", ci.CodeFailure))
	for hours := range 4 {
		d.save("e2e", 0, float64(1+hours))
	}
	d.Narrow()
	fields := bugOn("1", history.Match{Pattern: "apples"})
	fields.FixedAt = new(time.Now().Add(-6 * time.Hour))
	filed := d.addBug(fields)
	if status := got(d.Status(t.Context())); !filed.Counting || filed.Failures != 1 || filed.Progress.State != history.Verifying || status.Pending != 1 {
		t.Errorf("at first: %+v, with %d pending", filed.Bug, status.Pending)
	}

	stop := d.follow()
	d.settle()
	stop()

	d.restart()
	d.Narrow()
	if counted := d.bug(filed.ID); counted.Counting || counted.Failures != 2 || len(counted.Examples) != 2 || counted.Progress.State != history.Verified {
		t.Errorf("after a restart: %+v", counted.Bug)
	}
}

func TestStatesThatAreSlowToWorkOutFollowRunsButNeverLagAnEdit(t *testing.T) {
	d := newFixture(t)
	d.Narrow()
	d.save("e2e", 0, 9, cause("apples", ci.CodeFailure), cause("bread", ci.CodeFailure))
	apples, bread := d.addBug(bugOn("1", history.Match{Pattern: "apples"})), d.addBug(bugOn("2", history.Match{Group: groupOf("bread")}))
	d.restart()
	d.Narrow().Following()
	if first := d.bug(apples.ID); !first.Counting || got(d.Status(t.Context())).Pending == 0 {
		t.Errorf("before any state is stored: %+v", first.Bug)
	}
	stop := d.follow()
	d.save("e2e", 0, 2, cause("apples", ci.CodeFailure))
	if d.settle(); d.bug(apples.ID).Failures != 2 || d.bug(bread.ID).Failures != 1 {
		t.Errorf("once nothing is pending: %+v and %+v", d.bug(apples.ID).Bug, d.bug(bread.ID).Bug)
	}
	stop()

	d.restart()
	d.Narrow().Following()
	if stored := d.bug(apples.ID); stored.Counting || stored.Failures != 2 {
		t.Errorf("after a restart: %+v", stored.Bug)
	}
	got(d.EditBug(t.Context(), "cop", apples.ID, func(fields *history.BugFields) { fields.FixedAt = new(time.Now().Add(-5 * time.Hour)) }))
	if edited := d.bug(apples.ID); edited.Progress.State != history.Recurred {
		t.Errorf("after an edit: %+v", edited.Bug)
	}
	got(d.curate.MergeGroups(t.Context(), cop, []ci.GroupID{groupOf("bread")}, groupOf("apples")))
	if bugs := got(d.Group(t.Context(), groupOf("apples"), query.Filter{})).Bugs; len(bugs) != 2 {
		t.Errorf("after a merge the group has the bugs %+v", bugs)
	}
}

func TestNeitherRetentionNorANewWeekCountsTheOlderWeeksAgain(t *testing.T) {
	d, now := newFixture(t), time.Now()
	for days := range 70 {
		d.save("e2e", 0, float64(1+days*hoursInDay), cause("apples", ci.CodeFailure))
	}
	id := d.addBug(bugOn("1", history.Match{Pattern: "apples"})).ID
	d.Service = query.New(d.db, query.Options{Now: func() time.Time { return now }}).Narrow()
	d.check(d.CountBugs(t.Context()))
	d.expire(40 * hoursInDay * time.Hour)
	if pending := got(d.Status(t.Context())).Pending; pending != 0 {
		t.Errorf("%d pending after retention", pending)
	}

	// Whoever reads these days now finds no run.
	got(d.db.Pool().Exec(t.Context(), `UPDATE segments SET body = $1 WHERE day < $2`, got(segment.Encode(nil)), segment.DayOf(now).Monday()-35))
	now = now.AddDate(0, 0, 7)
	d.Service = query.New(d.db, query.Options{Now: func() time.Time { return now }}).Narrow()
	if !d.bug(id).Counting {
		t.Error("a week on, the bug does not say that it is being counted")
	}
	d.check(d.CountBugs(t.Context()))
	if counted := d.bug(id); counted.Counting || counted.Failures != 70 {
		t.Errorf("a week on: %+v", counted.Bug)
	}
}
