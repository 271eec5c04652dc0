package query

import (
	"context"
	"math"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// A correction puts only the totals of the weeks that it changes out of date, however many others are stored.

// reach is a correction on groups, and the weeks in which those show.
type reach struct {
	*history.Correction
	stamp stamp
	// from and to are the first and the last Monday that its own times allow.
	from, to segment.Day
	// sides holds the Mondays of each side of a history.Reach, oldest first.
	sides [][]segment.Day
}

type daysOfKeys func(ctx context.Context, keys []segment.Key, public bool) ([]store.KeyDay, error)

func (v *view) reaches(ctx context.Context, daysOf daysOfKeys) ([]reach, error) {
	corrections := v.overlay.Corrections()
	var keys []segment.Key
	for i := range corrections {
		keys = append(keys, slicex.Map(v.overlay.Touched(&corrections[i]), segment.GroupKey)...)
	}
	if slices.Sort(keys); keys == nil {
		return nil, nil
	}
	days, err := daysOf(ctx, slices.Compact(keys), false)
	weeks := map[segment.Key][]segment.Day{}
	for _, day := range days {
		weeks[day.Key] = append(weeks[day.Key], day.Day.Monday())
	}
	var all []reach
	for i := range corrections {
		of := v.overlay.ReachOf(&corrections[i])
		one := reach{Correction: &corrections[i], stamp: stamp(corrections[i].ID).with(int64(of.Into)), from: segment.DayOf(of.First).Monday(), to: noEnd}
		if !of.Last.IsZero() {
			one.to = segment.DayOf(of.Last).Monday()
		}
		for _, side := range of.Sides {
			shown := slices.Concat(slicex.Map(side, func(id ci.GroupID) []segment.Day { return weeks[segment.GroupKey(id)] })...)
			slices.Sort(shown)
			one.sides = append(one.sides, slices.Compact(shown))
		}
		if one.sides != nil {
			all = append(all, one)
		}
	}
	return all, err
}

func (r reach) weeks() []segment.Day {
	return slicex.Filter(r.sides[0], func(week segment.Day) bool {
		return r.from <= week && week <= r.to && !slices.ContainsFunc(r.sides, func(side []segment.Day) bool { return !slices.Contains(side, week) })
	})
}

// first returns a Monday before which it changes nothing. That takes only the first week of each group.
func (r reach) first() segment.Day {
	first := r.from
	for _, side := range r.sides {
		if len(side) == 0 {
			return noEnd
		}
		first = max(first, side[0])
	}
	return first
}

// renames reports whether an alias, which may be nil, can be of a test that ran on some days. Tests get their ids as they first arrive.
func (v *view) renames(alias *history.Alias, from, to segment.Day) bool {
	if alias == nil {
		return false
	}
	former := v.overlay.FormerTests(v.overlay.CurrentTest(alias.Old))
	return len(former) > 0 && slices.ContainsFunc(v.between(from, to), func(day segment.Summary) bool { return day.LastTest >= former[0] })
}

// correctionsStamp covers the corrections in force and the days before the live window.
func (v *view) correctionsStamp() stamp {
	current := stamp(v.windowStamp(math.MinInt32, v.liveFrom))
	for _, c := range v.overlay.Corrections() {
		current = current.with(c.ID)
	}
	return current
}

// correctedWeeks returns a stamp of the corrections that change each older week.
func (v *view) correctedWeeks(ctx context.Context) (map[segment.Day]stamp, error) {
	type key struct{ rewound bool }
	return remembered(v.sums, key{v.rewound}, v.correctionsStamp(), func() (map[segment.Day]stamp, int, error) {
		all, err := v.reaches(ctx, v.service.store.DaysOf)
		weeks := map[segment.Day]stamp{}
		for _, one := range all {
			for _, week := range one.weeks() {
				weeks[week] = weeks[week].with(int64(one.stamp))
			}
		}
		return weeks, 1 + len(weeks), err
	})
}

// groupChange is a correction on a group, and a Monday before which it changes nothing.
type groupChange struct {
	stamp stamp
	first segment.Day
}

// correctedGroups returns the corrections on each stored group that can change a week before the live window.
func (v *view) correctedGroups(ctx context.Context) (map[ci.GroupID][]groupChange, error) {
	type key struct{ rewound bool }
	return remembered(v.sums, key{v.rewound}, v.correctionsStamp().with(int64(v.liveFrom)), func() (map[ci.GroupID][]groupChange, int, error) {
		all, err := v.reaches(ctx, v.service.store.FirstDaysOf)
		groups := map[ci.GroupID][]groupChange{}
		for _, one := range slicex.Filter(all, func(one reach) bool { return one.first() < v.liveFrom }) {
			for _, id := range v.overlay.Touched(one.Correction) {
				groups[id] = append(groups[id], groupChange{one.stamp, one.first()})
			}
		}
		return groups, 1 + len(groups), err
	})
}
