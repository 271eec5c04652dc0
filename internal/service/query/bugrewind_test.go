package query_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/service/query"
)

func TestAPastMomentHasTheLinksThatItShowedWhateverPeopleChangedSince(t *testing.T) {
	for _, large := range []bool{false, true} {
		d, ctx, random := newFixture(t), t.Context(), rand.New(rand.NewPCG(14, 2))
		if large {
			d.Narrow()
		}
		names := []string{"apples", "bread", "cheese", "dates"}
		for days := 0; days < 50; days++ {
			var failures []ci.Failure
			for i, name := range names {
				if failure := cause(name, ci.CodeFailure); days >= 4*i && random.IntN(2) == 0 {
					// Each test has a second cause.
					failure.Signature.Group += ci.GroupID(100 * random.IntN(2))
					failures = append(failures, failure)
				}
			}
			d.save("e2e", 0, float64(1+days*hoursInDay), failures...)
		}
		group := func() ci.GroupID { return groupOf(names[random.IntN(len(names))]) + ci.GroupID(100*random.IntN(2)) }
		daysAgo := func() time.Time { return time.Now().AddDate(0, 0, -1-random.IntN(20)) }
		matches := []history.Match{{Group: groupOf("apples")}, {Pattern: "cheese"}, {Test: cause("bread", "").Name}, {Test: cause("dates", "").Name}}
		for i, match := range matches {
			d.addBug(bugOn(fmt.Sprint(i), match))
		}
		edit := func(change func(fields, drawn *history.BugFields)) {
			drawn := history.BugFields{Match: matches[random.IntN(len(matches))], Groups: []ci.GroupID{group()}, Fix: history.Fix{FixedAt: new(daysAgo())}}
			got(d.EditBug(ctx, cop.Actor, int64(1+random.IntN(len(matches))), func(fields *history.BugFields) { change(fields, &drawn) }))
		}
		links := func(until string) string {
			rows := slicex.Map(got(d.Groups(ctx, query.GroupsQuery{Filter: query.Filter{Since: query.AllTime, Until: until}})).Items, func(group query.Group) string {
				return fmt.Sprint(group.ID, slicex.Map(group.Bugs, func(bug query.BugLink) string { return fmt.Sprint(bug.ID, bug.Fixed, bug.Recurred, bug.Verified) }))
			})
			slices.Sort(rows)
			return strings.Join(rows, "\n")
		}
		var moments, shown []string
		// A correction that changes nothing is refused.
		for _, change := range slices.Repeat([]func(){
			func() { _, _ = d.curate.RelabelGroups(ctx, cop, []ci.GroupID{group()}, ci.InfraError) },
			func() { edit(func(fields, drawn *history.BugFields) { fields.Fix = drawn.Fix }) },
			func() { edit(func(fields, drawn *history.BugFields) { fields.Groups = drawn.Groups }) },
			func() { _, _ = d.curate.MergeGroups(ctx, cop, []ci.GroupID{group()}, group()) },
			func() {
				start := daysAgo()
				got(d.curate.MarkOutage(ctx, cop, history.MarkedOutage{Start: start, End: start.AddDate(0, 0, 10)}))
			},
			func() { edit(func(fields, drawn *history.BugFields) { fields.Match = drawn.Match }) },
			func() { _, _ = d.curate.RelabelGroups(ctx, cop, []ci.GroupID{group()}, ci.TestAccountingBug) },
			func() { _, _ = d.curate.AliasTest(ctx, cop, d.testOf(names[random.IntN(2)]), d.testOf("dates")) },
			func() {
				made := got(d.db.Corrections(ctx))
				_, _ = d.curate.Undo(ctx, cop, made[random.IntN(len(made))].ID)
			},
		}, 4) {
			d.sumUp()
			shown, moments = append(shown, links("")), append(moments, time.Now().Format(time.RFC3339Nano))
			change()
		}
		d.sumUp()
		for i, moment := range moments {
			if then := links(moment); then != shown[i] {
				t.Errorf("large %v, before change %d:\n%s\nbut it showed\n%s", large, i, then, shown[i])
			}
		}
		if changes := len(slices.Compact(shown)); changes < 12 {
			t.Errorf("the links changed only %d times", changes)
		}
	}
}
