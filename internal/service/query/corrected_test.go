package query_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/service/query"
)

func (d *fixture) sumUp() {
	d.Helper()
	d.check(d.StoreOlder(d.Context()))
	d.check(d.CountBugs(d.Context()))
}

func (d *fixture) testOf(name string) history.TestID {
	return got(d.TestNamed(d.Context(), "test", cause(name, "").Name))
}

func TestAChangeReadsNoWeekFromLongBeforeWhatItChanges(t *testing.T) {
	d, ctx, all := newFixture(t), t.Context(), query.Filter{Since: "all"}
	for days := 0; days < 300; days += 3 {
		failures := []ci.Failure{cause("apples", ci.CodeFailure)}
		if days < 45 {
			failures = append(failures, cause("bread", ci.CodeFailure))
		}
		d.save("e2e", 0, float64(1+days*hoursInDay), failures...)
	}
	id := d.addBug(bugOn("1", history.Match{Group: groupOf("apples")})).ID
	d.restart()
	d.Narrow()
	d.sumUp()
	// Whoever reads these days now finds no run.
	got(d.db.Pool().Exec(ctx, `UPDATE segments SET body = $1 WHERE day < $2`, got(segment.Encode(nil)), segment.DayOf(time.Now())-150))
	check := func(after string, failures, infra int) {
		d.restart()
		d.Narrow()
		d.sumUp()
		group, job := got(d.Group(ctx, groupOf("apples"), all)), got(d.Jobs(ctx, query.JobsQuery{Filter: all})).Items[0]
		if bug := d.bug(id); bug.Counting || bug.Failures != failures || group.Failures != failures || job.Infra != infra {
			t.Errorf("after %s: the bug has %d failures and the group %d, want %d; %d infra runs, want %d", after, bug.Failures, group.Failures, failures, job.Infra, infra)
		}
	}
	late := d.save("e2e", 0, 40*hoursInDay, cause("apples", ci.CodeFailure))
	check("a late run", 101, 0)
	got(d.curate.RelabelFailure(ctx, cop, history.NewFailureID(late, 0), ci.InfraError, true))
	check("one failure's label", 101, 1)
	got(d.curate.RelabelGroups(ctx, cop, []ci.GroupID{groupOf("bread")}, ci.TestAccountingBug))
	merged := got(d.curate.MergeGroups(ctx, cop, []ci.GroupID{groupOf("bread")}, groupOf("apples")))
	check("a merge of a younger cause", 116, 1)
	got(d.curate.Undo(ctx, cop, merged[0].ID))
	check("its undoing", 101, 1)
	d.save("e2e", 0, 2, cause("dates", ci.CodeFailure))
	got(d.curate.AliasTest(ctx, cop, d.testOf("dates"), d.testOf("apples")))
	check("renaming a young test", 101, 1)
}

func TestTotalsThatFollowedCorrectionsAreThoseOfACountFromTheStart(t *testing.T) {
	d, ctx, all, random := newFixture(t), t.Context(), query.Filter{Since: "all"}, rand.New(rand.NewPCG(14, 1))
	// Each cause has its own stretch of days.
	names := []string{"apples", "bread", "cheese", "dates", "eggs"}
	var stored []history.FailureID
	for days := 0; days < 130; days += 2 {
		var failures []ci.Failure
		for i, name := range names {
			if days <= 130-25*i && days >= 30*(i%2) && random.IntN(3) > 0 {
				failures = append(failures, cause(name, ci.CodeFailure))
			}
		}
		if run := d.save("e2e", 0, float64(1+days*hoursInDay), failures...); failures != nil {
			stored = append(stored, history.NewFailureID(run, 0))
		}
	}
	for i, match := range []history.Match{{Group: groupOf("apples")}, {Group: groupOf("dates")}, {Pattern: "cheese"}, {Test: cause("bread", "").Name}} {
		fields := bugOn(fmt.Sprint(i), match)
		fields.FixedAt = new(time.Now().AddDate(0, 0, -20*i))
		d.addBug(fields)
	}
	now := time.Now().Add(time.Hour)
	answers := func() string {
		d.Service = query.New(d.db, query.Options{Now: func() time.Time { return now }}).Narrow()
		d.sumUp()
		return string(got(json.Marshal([]any{
			got(d.Groups(ctx, query.GroupsQuery{Filter: all})), got(d.Tests(ctx, query.TestsQuery{Filter: all})), got(d.Jobs(ctx, query.JobsQuery{Filter: all})),
			got(d.Shift(ctx, query.ShiftQuery{Filter: all})).Chart, d.bug(1), d.bug(2), d.bug(3), d.bug(4),
		})))
	}
	answers()
	group := func() ci.GroupID { return groupOf(names[random.IntN(len(names))]) }
	for step := range 15 {
		label, made := ci.Labels[random.IntN(len(ci.Labels))], got(d.db.Corrections(ctx))
		// One that changes nothing is refused.
		switch step % 5 {
		case 0:
			_, _ = d.curate.MergeGroups(ctx, cop, []ci.GroupID{group()}, group())
		case 1:
			_, _ = d.curate.RelabelGroups(ctx, cop, []ci.GroupID{group()}, label)
		case 2:
			_, _ = d.curate.RelabelFailure(ctx, cop, stored[random.IntN(len(stored))], label, random.IntN(2) == 0)
		case 3:
			_, _ = d.curate.AliasTest(ctx, cop, d.testOf(names[1+step/5]), d.testOf("apples"))
		case 4:
			_, _ = d.curate.Undo(ctx, cop, made[random.IntN(len(made))].ID)
		}
		followed := answers()
		got(d.db.Pool().Exec(ctx, `DELETE FROM bug_totals; DELETE FROM week_totals; DELETE FROM totals`))
		if afresh := answers(); followed != afresh {
			t.Fatalf("after step %d:\n%s\nand from the start:\n%s", step, followed, afresh)
		}
	}
	if made := got(d.db.Corrections(ctx)); len(made) < 6 {
		t.Errorf("only %d corrections were made", len(made))
	}
}

func TestAPastMomentLinksEachBugToTheCausesThatItHadThen(t *testing.T) {
	d, ctx := newFixture(t), t.Context()
	saying := func(name, message string) ci.Failure {
		failure := cause(name, ci.CodeFailure)
		failure.Message.Body = message
		return failure
	}
	for _, day := range []float64{62, 8} {
		d.save("e2e", 0, day*hoursInDay, saying("apples", "rot"), saying("bread", "mould"), cause("cheese", ci.CodeFailure), cause("dates", ci.CodeFailure))
	}
	d.save("e2e", 0, 3*hoursInDay, saying("bread", "rot"))
	// The pattern also gets more causes than its totals keep, each larger than the first.
	many := make([]ci.Failure, 600)
	for i := range many {
		many[i] = saying("eggs", "rot")
		many[i].Signature.Group = ci.GroupID(1000 + i/2)
	}
	d.save("e2e", 0, 45*hoursInDay, many...)
	d.addBug(bugOn("1", history.Match{Pattern: "rot"}))
	d.addBug(bugOn("2", history.Match{Group: groupOf("cheese")}))
	got(d.db.Pool().Exec(ctx, `UPDATE bugs SET created_at = now() - interval '70 days'`))
	got(d.curate.MergeGroups(ctx, cop, []ci.GroupID{groupOf("dates")}, groupOf("cheese")))
	for _, large := range []bool{false, true} {
		if d.restart(); large {
			d.check(d.Narrow().CountBugs(ctx))
		}
		for days, want := range map[int]string{60: "apples [1], bread [], cheese [2], dates []", 5: "apples [1], bread [], cheese [2], dates []", 1: "apples [1], bread [1], cheese [2], dates []"} {
			groups := got(d.Groups(ctx, query.GroupsQuery{Filter: query.Filter{Until: time.Now().AddDate(0, 0, -days).Format(time.RFC3339)}})).Items
			links := slicex.Map(groups, func(group query.Group) string {
				return fmt.Sprint(group.Summary, " ", slicex.Map(group.Bugs, func(bug query.BugLink) int64 { return bug.ID }))
			})
			if slices.Sort(links); strings.Join(links, ", ") != want {
				t.Errorf("large %v, %d days ago: %v, want %s", large, days, links, want)
			}
		}
	}
}
