package query

import (
	"cmp"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// spread is where and when a group's failures fell within a scope.
type spread struct {
	// example is the newest failure with the commonest label, as long as retention has left one.
	example        *history.Failure
	runsByJob      map[string]int
	failuresByTest map[history.TestID]int
	trend          []int

	labels [len(ci.Labels)]int
	newest [len(ci.Labels)]*history.Failure
}

func (in *scope) spreadOf(group *history.Group) spread {
	type spreadKey ci.GroupID
	return recall(in, spreadKey(group.ID), len(group.Failures), func() spread { return in.findSpread(group) })
}

func (in *scope) findSpread(group *history.Group) spread {
	found := spread{runsByJob: map[string]int{}, failuresByTest: map[history.TestID]int{}, trend: make([]int, trendSteps)}
	var run *history.Run
	var step int
	for _, failure := range group.Failures {
		if !in.has(failure) {
			continue
		}
		if failure.Run != run {
			run, step = failure.Run, in.step(failure.Run.Finished)
			found.runsByJob[run.Job]++
		}
		found.trend[step]++
		found.failuresByTest[failure.Test]++
		label := failure.LabelIndex()
		// The part of a merged group that needs a person speaks for it.
		if !group.PartlyReal() || !failure.Infra() {
			found.labels[label]++
		}
		if !run.Expired && (found.newest[label] == nil || found.newest[label].Run != run) {
			found.newest[label] = failure
		}
	}
	if found.pickExample(); found.example == nil && len(group.Failures) > 0 {
		found.example = cmp.Or(newestKept(group.Failures), group.Failures[len(group.Failures)-1])
	}
	return found
}

// pickExample relies on the labels' order, real bugs first, so that a tie excuses nothing.
func (s *spread) pickExample() {
	most := -1
	for label, count := range s.labels {
		if count > most && s.newest[label] != nil {
			most, s.example = count, s.newest[label]
		}
	}
}

// olderSpread is a group's spread in older weeks. Its examples are detached.
type olderSpread struct {
	spread
	byDay   map[segment.Day]int
	private bool
}

func (s *spread) add(older *spread) {
	s.runsByJob, s.failuresByTest = addCounts(s.runsByJob, older.runsByJob), addCounts(s.failuresByTest, older.failuresByTest)
	for label := range s.labels {
		s.labels[label], s.newest[label] = s.labels[label]+older.labels[label], cmp.Or(s.newest[label], older.newest[label])
	}
}

func (s *olderSpread) addWeek(week *scope, group *history.Group) {
	found := week.findSpread(group)
	for label, failure := range found.newest {
		if failure != nil {
			found.newest[label] = failure.Detached()
		}
	}
	s.add(&found)
	for _, failure := range group.Failures {
		if s.private = s.private || failure.Run.Private; week.has(failure) {
			s.byDay[segment.DayOf(failure.Run.Finished)]++
		}
	}
}

// olderSpreads returns each group's spreads in the stretches of older weeks. It reads only the weeks that have one of the groups, and each once.
func (in *scope) olderSpreads(ids []ci.GroupID) (map[ci.GroupID][]*olderSpread, error) {
	type spreadKey ci.GroupID
	all := map[ci.GroupID][]*olderSpread{}
	for i, of := range in.older {
		missing := map[ci.GroupID]*olderSpread{}
		var keys []segment.Key
		for _, id := range ids {
			if known, found := in.view.sums.Peek(keyOfSum(in, of, spreadKey(id)), uint64(of.stamp)); found {
				all[id] = append(all[id], known.(*olderSpread))
			} else if in.overviews[i].Harms[id].Runs > 0 {
				missing[id], keys = &olderSpread{byDay: map[segment.Day]int{}}, append(keys, in.view.keysOf(id)...)
			}
		}
		if len(missing) == 0 {
			continue
		}
		if err := in.fillSpreads(of, keys, missing); err != nil {
			return nil, err
		}
		for id, spread := range missing {
			all[id] = append(all[id], spread)
			_, _ = in.view.sums.Get(keyOfSum(in, of, spreadKey(id)), uint64(of.stamp), func() (any, int, error) {
				return spread, 20 + (len(spread.runsByJob)+len(spread.failuresByTest)+len(spread.byDay))/3, nil
			})
		}
	}
	return all, nil
}

func (in *scope) fillSpreads(of stretch, keys []segment.Key, spreads map[ci.GroupID]*olderSpread) error {
	days, err := in.view.service.store.DaysOf(in.ctx, keys, in.view.public)
	if err != nil {
		return err
	}
	for _, week := range of.weeks {
		if !slices.ContainsFunc(days, func(day store.KeyDay) bool { return day.Day.Monday() == week }) {
			continue
		}
		part, err := in.week(of, week)
		if err != nil {
			return err
		}
		for id, spread := range spreads {
			if group := part.Group(id); group != nil && group.ID == id {
				spread.addWeek(part, group)
			}
		}
	}
	return nil
}

// withOlder returns a spread of the snapshot together with those of older weeks.
func (in *scope) withOlder(recent spread, older []*olderSpread) spread {
	if len(older) == 0 {
		return recent
	}
	all := spread{example: recent.example, trend: slices.Clone(recent.trend)}
	all.add(&recent)
	for _, more := range older {
		all.add(&more.spread)
		for day, failures := range more.byDay {
			all.trend[in.stepOfDay(day)] += failures
		}
	}
	all.pickExample()
	return all
}
