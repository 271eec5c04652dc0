package query

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// pasts holds each bug's totals over the days before the live window. It never changes.
type pasts struct {
	ByID map[int64]past
	// Stamp covers them all.
	Stamp stamp
}

type past struct {
	// totals is nil where there is much history. They then stay in the store, since thousands of bugs' would not fit in memory.
	totals *bug.Totals
	// Matched repeats the totals' own.
	Matched []ci.GroupID
	// Bug and Days cover the bug's fields, and the days and corrections that were counted. Until is the first day that was not.
	Bug, Days stamp
	Until     segment.Day
}

// keyOf names what is stored of a bug as it stands in the list.
func (l *bugList) keyOf(filed *history.Bug) store.BugKey {
	return store.BugKey{Bug: filed.ID, Stamp: uint64(l.stamps[filed.ID].with(totalsVersion))}
}

// knownTotals returns the bugs' totals as they were last counted, or nil for one whose match or fix has changed since.
func (v *view) knownTotals(ctx context.Context, all *pasts, list *bugList, bugs []*history.Bug) ([]*bug.Totals, error) {
	var keys []store.BugKey
	from, to := noEnd, segment.Day(0)
	for _, filed := range bugs {
		if known := all.ByID[filed.ID]; known.totals == nil && known.Bug == list.stamps[filed.ID] {
			keys, from, to = append(keys, list.keyOf(filed)), min(from, known.Until), max(to, known.Until)
		}
	}
	stored, err := v.service.store.NewestBugTotals(ctx, v.public, keys, from, to, func(found store.BugTotals) bool { return found.Until == all.ByID[found.Bug].Until })
	return slicex.Map(bugs, func(filed *history.Bug) *bug.Totals {
		if known := all.ByID[filed.ID]; known.Bug == list.stamps[filed.ID] {
			return cmp.Or(known.totals, stored[filed.ID].Totals)
		}
		return nil
	}), err
}

var noPast, missingPast = &bug.Totals{}, &bug.Totals{Missing: true}

func (v *view) keptPasts() *atomic.Pointer[pasts] { return &v.bugs.pasts[v.audience()] }

// olderStamp covers the days before the live window, and the corrections that can touch any bug there.
func (v *view) olderStamp() stamp { return v.stampBefore(v.liveFrom) }

func (v *view) stampBefore(until segment.Day) stamp {
	s := v.countsStamp(math.MinInt32, until+daysAfter).with(int64(until), int64(len(v.curation.Respelled)), int64(len(v.curation.Successors)))
	for _, c := range v.overlay.Corrections() {
		if v.renames(c.Alias, math.MinInt32, until+daysAfter) || c.Outage != nil && c.Outage.Start.Before((until+segment.Week).Start()) {
			s = s.with(c.ID)
		}
	}
	return s
}

// daysStamper adds to stampBefore the corrections on the groups that a bug names or has matched. It is not safe for concurrent use.
type daysStamper func(filed *history.Bug, matched []ci.GroupID, until segment.Day) stamp

func (v *view) daysStamper(ctx context.Context) (daysStamper, error) {
	before := map[segment.Day]stamp{}
	corrected, err := v.correctedGroups(ctx)
	return func(filed *history.Bug, matched []ci.GroupID, until segment.Day) stamp {
		if before[until] == 0 {
			before[until] = v.stampBefore(until)
		}
		var sum stamp
		for _, ids := range [...][]ci.GroupID{{filed.Match.Group}, filed.Groups, matched} {
			for i := 0; len(corrected) > 0 && i < len(ids); i++ {
				for _, change := range corrected[ids[i]] {
					if change.first < until {
						sum += change.stamp
					}
				}
			}
		}
		return before[until].with(int64(sum))
	}, err
}

// totalsOf returns each bug's totals. Those that are a little out of date will do until they are counted again.
func (v *view) totalsOf(ctx context.Context, all *pasts, list *bugList, bugs ...*history.Bug) ([]*bug.Totals, error) {
	if len(v.between(math.MinInt32, v.liveFrom)) == 0 {
		return slices.Repeat([]*bug.Totals{noPast}, len(bugs)), nil
	}
	totals, err := v.knownTotals(ctx, all, list, bugs)
	for i, known := range totals {
		if known == nil {
			totals[i] = missingPast
		} else if all.ByID[bugs[i].ID].Until != v.liveFrom {
			totals[i] = new(*known)
			totals[i].Missing = true
		}
	}
	return totals, err
}

// stale returns the bugs whose totals are missing or out of date.
func (v *view) stale(ctx context.Context, all *pasts, list *bugList) ([]*history.Bug, error) {
	if len(list.bugs) == 0 || len(v.between(math.MinInt32, v.liveFrom)) == 0 {
		return nil, nil
	}
	stampOf, err := v.daysStamper(ctx)
	return slicex.Filter(list.bugs, func(filed *history.Bug) bool {
		known := all.ByID[filed.ID]
		return known.Bug != list.stamps[filed.ID] || known.Until != v.liveFrom || known.Days != stampOf(filed, known.Matched, known.Until)
	}), err
}

// quickToCount reports whether the days before the live window are so few that a request may count them.
func (v *view) quickToCount() bool {
	return weightOf(v.between(math.MinInt32, v.liveFrom)) <= v.service.wide
}

// pastsOf returns the bugs' totals as far as they are known or quick to count, and how many are still to be counted.
func (v *view) pastsOf(ctx context.Context, list *bugList) (all *pasts, uncounted int, err error) {
	if v.quickToCount() {
		err = v.countBugs(ctx)
		all = v.keptPasts().Load()
	} else {
		all, err = v.loadPasts(ctx)
	}
	if err != nil {
		return nil, 0, err
	}
	stale, err := v.stale(ctx, all, list)
	return all, len(stale), err
}

func (v *view) pastsKey() store.TotalsKey { return store.TotalsKey{Kind: "bugs", Public: v.public} }

// loadPasts returns the totals that this server has, which start as those that any server stored last.
func (v *view) loadPasts(ctx context.Context) (*pasts, error) {
	if all := v.keptPasts().Load(); all != nil {
		return all, nil
	}
	all, err := v.storedPasts(ctx)
	if err != nil {
		return nil, err
	}
	v.keptPasts().CompareAndSwap(nil, all)
	return v.keptPasts().Load(), nil
}

func (v *view) storedPasts(ctx context.Context) (*pasts, error) {
	all, err := store.LoadTotals[pasts](ctx, v.service.store, v.pastsKey(), totalsVersion)
	return cmp.Or(all, &pasts{}), err
}
