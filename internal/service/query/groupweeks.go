package query

import (
	"maps"
	"slices"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// olderSpread is what a group did in one older week, or in several.
type olderSpread struct {
	history.Harm
	labels
	// jobs counts runs, and tests and days count failures.
	jobs    []tally[string]
	tests   []tally[history.TestID]
	days    []tally[segment.Day]
	private bool
	// listed is how many the list of its failures has in one week, and stored the same for each of several.
	listed int
	stored counts
	// trails is as in the stretch that it sums up.
	trails bool
}

func (s *olderSpread) Code(c *segment.Coder) {
	segment.Int(c, &s.FirstSeen, &s.LastSeen)
	segment.Int(c, &s.Failures, &s.Excused, &s.Runs, &s.FailedRuns, &s.BlockingRuns, &s.Pulls, &s.FirstPull)
	segment.Flags(c, &s.OnePull, &s.Stored, &s.private)
	segment.Int(c, &s.listed)
	for i := range s.labels {
		segment.Int(c, &s.labels[i].failures)
		newest := &s.labels[i].newest
		if segment.Int(c, &newest.id); newest.id != 0 {
			segment.Name(c, (*string)(&newest.label), (*string)(&newest.confidence), (*string)(&newest.stage), &newest.pull.Repo)
			segment.Int(c, &newest.pull.Number)
			segment.Flags(c, &newest.corrected)
			segment.Time(c, &newest.finished)
		}
	}
	segment.List(c, &s.jobs, func(job *tally[string]) {
		segment.Name(c, &job.of)
		segment.Int(c, &job.n)
	})
	segment.List(c, &s.tests, func(test *tally[history.TestID]) {
		segment.Int(c, &test.of)
		segment.Int(c, &test.n)
	})
	segment.List(c, &s.days, func(day *tally[segment.Day]) { segment.Int(c, (*int32)(&day.of), &day.n) })
}

var groupWeeks = weekly[olderSpread, *olderSpread]{
	kind: ofGroups,
	subjects: func(week *scope) []int64 {
		return slicex.Map(slices.Collect(maps.Keys(week.listedByGroup())), func(id ci.GroupID) int64 { return int64(id) })
	},
	ask: func(week *scope, id int64) *olderSpread {
		group := week.groupOrID(ci.GroupID(id))
		listed, shows := week.listedByGroup()[group.ID]
		if !shows {
			return nil
		}
		found := week.findSpread(group, group.Failures)
		return &olderSpread{
			Harm: week.ImpactOf(group, week.filter).Harm, labels: found.labels,
			jobs: found.jobs, tests: found.tests, days: talliesByDay(week.Within(&week.filter, group.Failures)), listed: listed,
			private: week.AnyPrivate(group.Failures),
		}
	},
}

// listedByGroup counts each group's part in the list of failures, which has wrappers too.
func (in *scope) listedByGroup() map[ci.GroupID]int {
	type listedKey history.Filter
	return history.Memo(in.Snapshot, listedKey(in.filter), func() map[ci.GroupID]int {
		listed := make(map[ci.GroupID]int, len(in.Groups))
		for _, group := range in.Groups {
			listed[group.ID] = 0
		}
		for run, position := range (FailuresQuery{}).listing(in, 0).each(cursor{}) {
			listed[run.FailureAt(position).Group.ID]++
		}
		return listed
	})
}

// olderSpreads returns each group's spreads in those stretches of older weeks that have it.
func (in *scope) olderSpreads(ids []ci.GroupID) (map[ci.GroupID][]*olderSpread, error) {
	type spreadKey ci.GroupID
	all := map[ci.GroupID][]*olderSpread{}
	for _, of := range in.older {
		spreads := map[ci.GroupID]*olderSpread{}
		var missing []ci.GroupID
		for _, id := range ids {
			if known, found := in.view.sums.Peek(keyOfSum(in, of, spreadKey(id)), uint64(of.answersStamp())); found {
				spreads[id] = known.(*olderSpread)
			} else {
				missing = append(missing, id)
			}
		}
		read, err := in.readSpreads(of, missing)
		if err != nil {
			return nil, err
		}
		for id, spread := range read {
			spreads[id], _ = remembered(in.view.sums, keyOfSum(in, of, spreadKey(id)), of.answersStamp(), func() (*olderSpread, int, error) {
				return spread, 10 + (3*len(spread.jobs)+len(spread.tests)+len(spread.days))/12, nil
			})
		}
		for id, spread := range spreads {
			if spread.Runs > 0 || len(spread.stored) > 0 {
				all[id] = append(all[id], spread)
			}
		}
	}
	return all, nil
}

// readSpreads reads the runs of no week that has none of the groups.
func (in *scope) readSpreads(of stretch, ids []ci.GroupID) (map[ci.GroupID]*olderSpread, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	daysOf := sync.OnceValues(func() ([]store.KeyDay, error) {
		return in.view.service.store.DaysOf(in.ctx, slices.Concat(slicex.Map(ids, in.view.keysOf)...), in.view.public)
	})
	hasOne := func(week segment.Day) (bool, error) {
		days, err := daysOf()
		return slices.ContainsFunc(days, func(day store.KeyDay) bool { return day.Day.Monday() == week }), err
	}
	spreads := map[ci.GroupID]*olderSpread{}
	// Totals from before a merge have its parts apart.
	sumOf := map[int64]*olderSpread{}
	for _, id := range ids {
		spreads[id] = &olderSpread{stored: counts{}, trails: of.trails}
		for _, part := range in.view.overlay.Parts(id) {
			sumOf[int64(part)] = spreads[id]
		}
	}
	err := groupWeeks.read(in, of, slices.Collect(maps.Keys(sumOf)), hasOne, func(week segment.Day, subject int64, older *olderSpread) error {
		sum := sumOf[subject]
		if older.Runs > 0 {
			sum.Add(older.Harm)
		}
		sum.addLabels(&older.labels)
		sum.days, sum.private, sum.stored[week] = append(sum.days, older.days...), sum.private || older.private, sum.stored[week]+older.listed
		sum.jobs, sum.tests = addTallies(sum.jobs, older.jobs), addTallies(sum.tests, older.tests)
		return nil
	})
	return spreads, err
}
