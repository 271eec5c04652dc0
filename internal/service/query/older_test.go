package query_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
)

const hoursInDay = 24

func (d *fixture) expire(olderThan time.Duration) {
	d.Helper()
	cited, err := d.CitedRuns(d.Context())
	d.check(err)
	old, err := d.db.RunsBefore(d.Context(), time.Now().Add(-olderThan))
	d.check(err)
	d.check(d.db.ExpireRuns(d.Context(), slices.DeleteFunc(old, func(id history.RunID) bool { return slices.Contains(cited, id) })))
	d.check(d.db.Prune(d.Context()))
}

func (d *fixture) restart() { d.Service = query.New(d.db, query.Options{}) }

func TestABugKeepsItsOldRateAcrossRetention(t *testing.T) {
	for name, match := range map[string]history.Match{"test": {Test: cause("apples", "").Name}, "pattern": {Pattern: "apples broke"}} {
		d := newFixture(t)
		for n := range 200 {
			d.save("e2e", 0, float64(60*hoursInDay-6*n), []ci.Failure{cause("apples", ci.CodeFailure)}[:n%40/39]...)
		}
		fields := bugOn("1", match)
		fields.FixedAt = new(time.Now().Add(-10 * time.Hour))
		id := d.addBug(fields).ID
		for hours := range 5 {
			d.save("e2e", 0, float64(1+hours))
		}
		d.expire(7 * hoursInDay * time.Hour)
		d.restart()
		if fix := d.bug(id).Progress; fix.State != history.Verifying || fix.CleanRuns != 5 || fix.NeededRuns != 119 {
			t.Errorf("by %s: %+v, want 5 of 119 clean runs", name, fix)
		}
	}
}

func TestUntilShowsAShiftAsItStood(t *testing.T) {
	d, ctx := newFixture(t), t.Context()
	const then = 60 * hoursInDay
	for hours := range 4 {
		d.save("e2e", 0, then+2+float64(hours), cause("apples", ci.CodeFailure))
	}
	for days := range 9 {
		d.save("e2e", 0, float64(then-hoursInDay*(1+days)))
	}
	got(d.curate.RelabelGroups(ctx, cop, []ci.GroupID{groupOf("apples")}, ci.InfraError))
	d.addBug(bugOn("1", history.Match{Group: groupOf("apples")}))

	moment := time.Now().Add(-then * time.Hour).Truncate(time.Second)
	shift := got(d.Shift(ctx, query.ShiftQuery{Filter: query.Filter{Until: moment.Format(time.RFC3339)}, Queue: query.QueueNew}))
	if shift.Runs != 4 || summaries(shift.Causes) != "apples" || shift.Chart.To.Before(moment) || shift.Chart.To.Sub(moment) > hoursInDay*time.Hour {
		t.Fatalf("then: %+v", shift)
	}
	if cause := shift.Causes.Items[0]; cause.Label != ci.CodeFailure || cause.Holding != 1 || len(cause.Bugs) != 0 {
		t.Errorf("then: %+v", cause)
	}
	d.save("e2e", 0, then+1, cause("apples", ci.CodeFailure))
	if late := got(d.Shift(ctx, query.ShiftQuery{Filter: query.Filter{Until: moment.Format(time.RFC3339)}, Queue: query.QueueNew})); late.Runs != 5 {
		t.Errorf("with a run that was read late: %d runs", late.Runs)
	}
	if now := got(d.Group(ctx, groupOf("apples"), query.Filter{})); now.Label != ci.InfraError || !now.Stopped || len(now.Bugs) != 1 {
		t.Errorf("now: %+v", now.Group)
	}
}

func TestTimesAndJobsAsPeopleWriteThem(t *testing.T) {
	d := newFixture(t)
	noon := time.Since(time.Now().UTC().Truncate(hoursInDay*time.Hour).AddDate(0, 0, -40).Add(12 * time.Hour)).Hours()
	date := time.Now().UTC().AddDate(0, 0, -40).Format(time.DateOnly)
	d.save("e2e-aws", 0, noon, cause("apples", ci.CodeFailure))
	d.save("e2e-aws-serial-4.20", 0, noon+hoursInDay, cause("bread", ci.InfraError))
	d.save("e2e-aws-serial-4.20", 0, noon+20*hoursInDay)
	d.save("unit", 0, 1)
	for _, c := range []struct {
		query.Filter
		runs int
	}{
		{query.Filter{Since: date, Until: date}, 1},
		{query.Filter{Until: date}, 1},
		{query.Filter{Since: "30d", Until: date}, 2},
		{query.Filter{Since: date}, 2},
		{query.Filter{Since: "all", Job: "AWS"}, 3},
		{query.Filter{Since: "all", Job: "e2e-aws"}, 1},
		{query.Filter{Since: "all", Release: "4.20"}, 2},
		{query.Filter{Since: "all", Payload: "4.20.1"}, 0},
	} {
		if runs := got(d.Runs(t.Context(), query.RunsQuery{Filter: c.Filter})).Total; runs != c.runs {
			t.Errorf("%+v: %d runs, want %d", c.Filter, runs, c.runs)
		}
	}
	jobs := got(d.Jobs(t.Context(), query.JobsQuery{Filter: query.Filter{Since: "all", Label: ci.InfraError}})).Items
	if len(jobs) != 1 || jobs[0].Failed.Failures != 1 || jobs[0].Failed.Runs != 2 {
		t.Errorf("jobs with infra errors: %+v", jobs)
	}
}

func TestOldThingsKeepTheirPagesOnALargeDatabase(t *testing.T) {
	d, ctx := newFixture(t), t.Context()
	d.Narrow()
	apples := cause("apples", ci.CodeFailure)
	d.save("e2e", 0, 105*hoursInDay)
	d.save("e2e", 0, 100*hoursInDay, apples)
	for days := range 3 {
		d.save("e2e", 0, float64(1+days)*hoursInDay, apples)
	}
	d.save("unit", 7, 80*hoursInDay+1, cause("bread", ci.CodeFailure))
	old := d.save("unit", 7, 80*hoursInDay, cause("bread", ci.CodeFailure))

	failure := got(d.Failure(ctx, history.NewFailureID(old, 0)))
	pull := got(d.Pull(ctx, query.PullQuery{PullRef: ci.PullRef{Repo: "org/repo", Number: 7}}))
	stopped := got(d.Group(ctx, groupOf("bread"), query.Filter{}))
	grid := got(d.Grid(ctx, query.GridQuery{Filter: query.Filter{Job: "unit", Since: "all"}}))
	found := got(d.Search(ctx, query.SearchRequest{Pattern: "bread broke", Filter: query.Filter{Since: "all"}}))
	if failure.History == "" || pull.Yours != 1 || stopped.Failures != 2 || !stopped.Stopped || grid.Tests.Items[0].Failed != 2 || found.Total != 2 ||
		got(d.RunAt(ctx, "b", failure.Run+"/build-log.txt")) != old {
		t.Errorf("failure %+v\npull %+v\ngroup %+v\ngrid %+v\nsearch %+v", failure, pull, stopped.Group, grid, found)
	}

	group := got(d.Group(ctx, groupOf("apples"), query.Filter{}))
	broken := got(d.Test(ctx, group.Latest.TestID, query.Filter{}))
	if time.Since(group.FirstSeen) < 99*hoursInDay*time.Hour || group.Onset.Commits != "c1...c2" || len(broken.Changes) != 1 || broken.Changes[0].Commits != "c1...c2" {
		t.Errorf("first seen %v, onset %+v, changes %+v", group.FirstSeen, group.Onset, broken.Changes)
	}
}

func TestADamagedSegmentIsBuiltAgain(t *testing.T) {
	d := newFixture(t)
	d.save("e2e", 0, 1, cause("apples", ci.CodeFailure))
	d.save("e2e", 0, 50*hoursInDay, cause("apples", ci.CodeFailure))
	id := d.addBug(bugOn("1", history.Match{Pattern: "apples"})).ID
	got(d.db.Pool().Exec(t.Context(), `UPDATE segments SET body = 'x'; UPDATE matches SET body = 'x'; UPDATE totals SET body = 'x'`))
	d.restart()
	if group := got(d.Group(t.Context(), groupOf("apples"), query.Filter{Since: "all"})); group.Failures != 2 || d.bug(id).Failures != 2 {
		t.Errorf("the group has %d failures, and the bug %d", group.Failures, d.bug(id).Failures)
	}
}

func TestAPullRequestIsFoundByTheStartOfItsCommit(t *testing.T) {
	d, ref := newFixture(t), ci.PullRef{Repo: "org/repo", Number: 7}
	for n, commit := range []string{"abcd1234", "abcd5678"} {
		at := time.Now().Add(time.Duration(n-3) * time.Hour)
		got(d.db.SaveRun(t.Context(), &ci.Run{
			Source: "gs://b", Path: commit, Job: "unit", Type: ci.Presubmit, Result: ci.RunFailure, Repo: ref.Repo, Pulls: []ci.Pull{{Number: 7, SHA: commit}}, Started: at, Finished: at,
		}, &ci.Analysis{Failures: []ci.Failure{cause("apples", ci.CodeFailure)}}, store.SaveOptions{}))
	}
	if pull := got(d.Pull(t.Context(), query.PullQuery{PullRef: ref, Commit: "ABCD12"})); pull.Commit != "abcd1234" || len(pull.Failures) != 1 {
		t.Errorf("pull = %+v", pull)
	}
	_, unknown := d.Pull(t.Context(), query.PullQuery{PullRef: ref, Commit: "ffff"})
	_, vague := d.Pull(t.Context(), query.PullQuery{PullRef: ref, Commit: "abcd"})
	if _, refused := errors.AsType[*query.InvalidError](vague); !refused || !errors.Is(unknown, query.ErrNotFound) {
		t.Errorf("an unknown commit gives %v, and one that could be two %v", unknown, vague)
	}
}

func TestACauseMergedIntoAVerifiedOneNeedsAPerson(t *testing.T) {
	d := newFixture(t)
	for hours := range 4 {
		d.save("e2e", 0, float64(20+hours), cause("apples", ci.CodeFailure))
		d.save("e2e", 0, float64(10+hours))
		d.save("other", 0, float64(1+hours), cause("dates", ci.CodeFailure))
	}
	fields := bugOn("1", history.Match{Test: cause("apples", "").Name})
	fields.FixedAt = new(time.Now().Add(-15 * time.Hour))
	if state := d.addBug(fields).Progress.State; state != history.Verified {
		t.Fatalf("the fix is %s", state)
	}
	got(d.curate.MergeGroups(t.Context(), cop, []ci.GroupID{groupOf("dates")}, groupOf("apples")))
	d.wantQueue(query.QueueOpen, "dates")
}

func TestEachFailureOfALogGetsItsOwnBugs(t *testing.T) {
	d := newFixture(t)
	d.addBug(bugOn("1", history.Match{Pattern: "bread broke"}))
	if bugs := got(d.BugsLikeEach(t.Context(), []ci.Failure{cause("apples", ci.CodeFailure), cause("bread", ci.CodeFailure)})); len(bugs[0]) != 0 || len(bugs[1]) != 1 {
		t.Errorf("bugs = %+v", bugs)
	}
}

// forEachTable runs a statement with each table's name for %1$I, and no triggers. Bugs have a generated column.
func (d *fixture) forEachTable(statement string) {
	got(d.db.Pool().Exec(d.Context(), `DO $$ DECLARE name text; BEGIN SET LOCAL session_replication_role = replica;
		FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename NOT LIKE 'river%' AND tablename <> 'bugs' LOOP
			EXECUTE format('`+statement+`', name);
		END LOOP; END $$`))
}

func TestNothingCachedOutlivesARestore(t *testing.T) {
	d := newFixture(t)
	d.save("e2e", 0, 3)
	got(d.db.Pool().Exec(t.Context(), `CREATE SCHEMA backup`))
	d.forEachTable(`CREATE TABLE backup.%1$I AS TABLE %1$I`)
	d.save("e2e", 0, 2, cause("dates", ci.CodeFailure))
	d.wantQueue(query.QueueOpen, "dates")

	// The next run gets the lost one's revision, and its test the lost test's id.
	d.forEachTable(`DELETE FROM %1$I; INSERT INTO %1$I OVERRIDING SYSTEM VALUE TABLE backup.%1$I`)
	d.save("e2e", 0, 2, cause("eggs", ci.CodeFailure))
	d.wantQueue(query.QueueOpen, "eggs")
	if name := got(d.Group(t.Context(), groupOf("eggs"), query.Filter{})).ByTest[0].Name; !strings.Contains(name, "eggs") {
		t.Errorf("its test is %q", name)
	}
}

func TestARateThatMovedInAnOlderWeekIsFoundFromStoredTotals(t *testing.T) {
	d := newFixture(t)
	monday := time.Since(segment.DayOf(time.Now().AddDate(0, 0, -60)).Monday().Start()).Hours()
	for n := range 40 {
		d.save("e2e", 0, monday-float64(1+n), []ci.Failure{cause("apples", ci.CodeFailure)}[:n/20]...)
	}
	d.save("e2e", 0, 1)
	d.Narrow()
	d.check(d.StoreOlder(t.Context()))
	id := got(d.TestNamed(t.Context(), "test", cause("apples", "").Name))
	if test := got(d.Test(t.Context(), id, query.Filter{Since: "all"})); len(test.Changes) != 1 || test.Changes[0].Commits != "c20...c21" || test.ByJob[0].Rate.Runs != 41 {
		t.Errorf("changes %+v, by job %+v", test.Changes, test.ByJob)
	}
}

func TestALongRangeReadsNoOlderRunsOnceTheirTotalsAreStored(t *testing.T) {
	d, ctx, all := newFixture(t), t.Context(), query.Filter{Since: "all"}
	for days := range 70 {
		d.save("e2e-aws", 0, float64(1+days*hoursInDay), cause("apples", ci.CodeFailure), cause("bread", ci.InfraError))
	}
	d.Narrow()
	d.check(d.StoreOlder(ctx))
	// Whoever reads these days now finds no run.
	got(d.db.Pool().Exec(ctx, `UPDATE segments SET body = $1 WHERE day < $2`, got(segment.Encode(nil)), segment.DayOf(time.Now()).Monday()-21))
	d.restart()
	d.Narrow()
	test := got(d.Tests(ctx, query.TestsQuery{Filter: all})).Items[0]
	for name, count := range map[string]int{
		"shift":    got(d.Shift(ctx, query.ShiftQuery{Filter: query.Filter{Since: "all", Platform: "aws"}})).FailedRuns,
		"label":    got(d.Failures(ctx, query.FailuresQuery{Filter: query.Filter{Since: "all", Label: ci.InfraError}, Page: query.Page{Limit: 1}})).Total,
		"red runs": got(d.Runs(ctx, query.RunsQuery{Filter: all, Result: ci.RunFailure, Page: query.Page{Limit: 1}})).Total,
		"groups":   got(d.Groups(ctx, query.GroupsQuery{Filter: all})).Items[0].Failures,
		"jobs":     got(d.Jobs(ctx, query.JobsQuery{Filter: all})).Items[0].Failed.Failures,
		"tests":    test.Failed,
		"test run": got(d.TestRuns(ctx, test.ID, query.TestRunsQuery{Filter: all, Page: query.Page{Limit: 1}})).Total,
	} {
		if count != 70 {
			t.Errorf("%s: %d, want 70", name, count)
		}
	}
}

func TestAnIncidentsRatesCoverTheWeeksOfItsFailures(t *testing.T) {
	d := newFixture(t)
	for days := range 60 {
		d.save("e2e", 0, float64(1+days*hoursInDay), cause("apples", ci.CodeFailure))
	}
	d.Narrow()
	found := got(d.Incident(t.Context(), incident.ID(groupOf("apples").String()), query.Filter{Since: "all"}))
	if days := int(time.Since(found.Window.From).Hours() / hoursInDay); !found.Narrowed || found.ByJob[0].Rate.Rate != 1 || found.Failures < days || found.Failures > days+1 || found.Groups[0].Failures != found.Failures {
		t.Errorf("since %v: %d failures, by job %+v, in its group %d", found.Window.From, found.Failures, found.ByJob, found.Groups[0].Failures)
	}
}

func TestEveryGroupIsOnOnePageInTheOrderOfItsScore(t *testing.T) {
	d := newFixture(t)
	const groups = 1300
	for run, hours := range []float64{1, 2, 50 * hoursInDay} {
		failures := make([]ci.Failure, groups>>run)
		for i := range failures {
			failures[i] = cause("apples", ci.CodeFailure)
			failures[i].Signature.Group = ci.GroupID(1 + (i*7)%groups)
		}
		d.save("e2e", 0, hours, failures...)
	}
	d.Narrow()
	listed, total := allPages(func(page query.Page) (query.List[query.Group], error) {
		page.Limit = 300
		return d.Groups(t.Context(), query.GroupsQuery{Filter: query.Filter{Since: "all"}, Page: page})
	})
	ids := slices.Compact(slices.Sorted(slices.Values(slicex.Map(listed, func(group query.Group) ci.GroupID { return group.ID }))))
	if total != groups || len(listed) != groups || len(ids) != groups || listed[groups/4-1].Runs != 3 || !slices.IsSortedFunc(listed, func(a, b query.Group) int { return b.Runs - a.Runs }) {
		t.Errorf("%d groups on the pages, %d different, of %d", len(listed), len(ids), total)
	}
}

func TestAPastShiftKnowsHowEachFixStoodOnALargeDatabase(t *testing.T) {
	d, ctx := newFixture(t), t.Context()
	for day := 120; day > 0; day-- {
		var failures []ci.Failure
		if day > 100 && day%2 == 0 || day == 40 {
			failures = append(failures, cause("apples", ci.CodeFailure))
		}
		d.save("e2e", 0, float64(day*hoursInDay), failures...)
	}
	fields := bugOn("1", history.Match{Test: cause("apples", "").Name})
	fields.FixedAt = new(time.Now().AddDate(0, 0, -101))
	d.addBug(fields)
	got(d.db.Pool().Exec(ctx, `UPDATE bugs SET created_at = now() - interval '110 days'`))
	for _, large := range []bool{false, true} {
		if d.restart(); large {
			d.check(d.Narrow().CountBugs(ctx))
		}
		for days, want := range map[int]query.BugLink{105: {}, 99: {Fixed: true}, 45: {Fixed: true, Verified: true}, 39: {Fixed: true, Recurred: true}} {
			until := time.Now().AddDate(0, 0, -days).Format(time.RFC3339)
			bugs := got(d.Group(ctx, groupOf("apples"), query.Filter{Since: "all", Until: until})).Bugs
			if len(bugs) != 1 || (query.BugLink{Fixed: bugs[0].Fixed, Verified: bugs[0].Verified, Recurred: bugs[0].Recurred}) != want {
				t.Errorf("large %v, %d days ago: %+v, want %+v", large, days, bugs, want)
			}
		}
	}
}

func TestACorrectionMakesNoRequestReadTheOlderWeeks(t *testing.T) {
	d, ctx, all := newFixture(t), t.Context(), query.Filter{Since: "all"}
	for days := range 90 {
		d.save("e2e", 0, float64(1+days*hoursInDay), cause("apples", ci.CodeFailure), cause("bread", ci.CodeFailure))
	}
	d.Narrow().Following()
	d.check(d.StoreOlder(ctx))
	got(d.curate.MergeGroups(ctx, cop, []ci.GroupID{groupOf("bread")}, groupOf("apples")))
	got(d.curate.RelabelGroups(ctx, cop, []ci.GroupID{groupOf("apples")}, ci.InfraError))
	check := func(when string, recounting bool, runs, infra int) {
		groups, jobs := got(d.Groups(ctx, query.GroupsQuery{Filter: all})), got(d.Jobs(ctx, query.JobsQuery{Filter: all})).Items
		if groups.Total != 1 || groups.Items[0].Failures != 180 || groups.Items[0].Label != ci.InfraError || groups.Items[0].Runs != runs ||
			jobs[0].Infra != infra || got(d.RecentStatus(ctx)).Recounting != recounting {
			t.Errorf("%s: %+v, jobs %+v", when, groups, jobs)
		}
	}
	live := len(got(d.Snapshot(ctx)).Runs)
	// The older weeks still count a run with both parts twice, and none as infra: their runs were not read.
	check("at once", true, 180-live, live)
	d.check(d.StoreOlder(ctx))
	check("once they are summed up again", false, 90, 90)
}
