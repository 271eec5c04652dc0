package query

import (
	"cmp"
	"context"
	"maps"
	"math"
	"runtime"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
	"golang.org/x/sync/errgroup"
)

// countBugs brings the totals of every bug up to date, and stores them.
func (v *view) countBugs(ctx context.Context) error {
	v.bugs.counting.Lock()
	defer v.bugs.counting.Unlock()
	list, err := v.bugList(ctx)
	if err != nil {
		return err
	}
	known, err := v.loadPasts(ctx)
	if err != nil {
		return err
	}
	stale, err := v.stale(ctx, known, list)
	if err == nil && len(stale) > 0 && !v.quickToCount() {
		// Another server may have counted them meanwhile.
		if known, err = v.storedPasts(ctx); err != nil {
			return err
		}
		v.keptPasts().Store(known)
		stale, err = v.stale(ctx, known, list)
	}
	if err != nil {
		return err
	}
	for bugs := range slices.Chunk(stale, countedAtOnce) {
		if known, err = v.count(ctx, known, list, bugs); err != nil {
			return err
		}
		v.keptPasts().Store(known)
	}
	return nil
}

// countedAtOnce bounds the totals that are in memory while they are counted, each up to 60 KB.
const countedAtOnce = 500

// count returns the known totals of the list's bugs, with those of some brought up to date.
func (v *view) count(ctx context.Context, known *pasts, list *bugList, bugs []*history.Bug) (*pasts, error) {
	stampOf, err := v.daysStamper(ctx)
	if err != nil {
		return nil, err
	}
	var totals []*bug.Totals
	quick := v.quickToCount()
	if quick {
		totals, err = v.countAtOnce(ctx, list, bugs)
	} else {
		totals, err = v.countByWeek(ctx, list, bugs, stampOf)
	}
	if err != nil {
		return nil, err
	}
	all := &pasts{ByID: make(map[int64]past, len(list.bugs))}
	maps.Copy(all.ByID, known.ByID)
	maps.DeleteFunc(all.ByID, func(id int64, _ past) bool { return list.stamps[id] == 0 })
	for i, filed := range bugs {
		counted := past{Matched: totals[i].Matched, Bug: list.stamps[filed.ID], Days: stampOf(filed, totals[i].Matched, v.liveFrom), Until: v.liveFrom}
		if quick {
			counted.totals = totals[i]
		}
		all.ByID[filed.ID] = counted
	}
	for id, counted := range all.ByID {
		all.Stamp += counted.Days.with(id, int64(counted.Bug))
	}
	if quick {
		return all, nil
	}
	return all, store.SaveTotals(ctx, v.service.store, v.pastsKey(), totalsVersion, all)
}

// countAtOnce reads all older weeks as one window.
func (v *view) countAtOnce(ctx context.Context, list *bugList, bugs []*history.Bug) ([]*bug.Totals, error) {
	totals, weeks := slices.Repeat([]*bug.Totals{noPast}, len(bugs)), v.olderWeeks()
	if len(weeks) == 0 {
		return totals, nil
	}
	window, err := v.restore(ctx, weeks[len(weeks)-1], weeks[0]+segment.Week)
	if err == nil {
		_, err = v.addToTotals(ctx, totals, window, list, bugs)
	}
	return totals, err
}

// countByWeek goes on from each bug's newest stored totals that still hold, and stores those that it passes.
func (v *view) countByWeek(ctx context.Context, list *bugList, bugs []*history.Bug, stampOf daysStamper) ([]*bug.Totals, error) {
	byID := map[int64]*history.Bug{}
	for _, filed := range bugs {
		byID[filed.ID] = filed
	}
	reached, err := v.service.store.NewestBugTotals(ctx, v.public, slicex.Map(bugs, list.keyOf), math.MinInt32, v.liveFrom, func(found store.BugTotals) bool {
		return stamp(found.Days) == stampOf(byID[found.Bug], found.Matched, found.Until)
	})
	if err != nil {
		return nil, err
	}
	for _, filed := range bugs {
		reached[filed.ID] = cmp.Or(reached[filed.ID], store.BugTotals{Until: math.MinInt32, Totals: noPast})
	}
	totalsOf := func(filed *history.Bug) *bug.Totals { return reached[filed.ID].Totals }
	weeks := v.olderWeeks()
	slices.Reverse(weeks)
	kept := keptMondays(weeks[0], v.liveFrom)
	for _, until := range kept {
		behind := slicex.Filter(bugs, func(filed *history.Bug) bool { return reached[filed.ID].Until < until })
		for ; len(weeks) > 0 && weeks[0] < until; weeks = weeks[1:] {
			some := slicex.Filter(behind, func(filed *history.Bug) bool { return reached[filed.ID].Until <= weeks[0] })
			totals := slicex.Map(some, totalsOf)
			if err := v.countWeek(ctx, weeks[0], totals, list, some); err != nil {
				return nil, err
			}
			for i, filed := range some {
				reached[filed.ID] = store.BugTotals{Until: weeks[0] + segment.Week, Totals: totals[i]}
			}
		}
		var thinTo []segment.Day
		if until == v.liveFrom {
			// Readers have last week's totals until now.
			thinTo = kept
		}
		if err := v.service.store.SaveBugTotals(ctx, v.public, slicex.Map(behind, func(filed *history.Bug) store.BugTotals {
			totals := totalsOf(filed)
			return store.BugTotals{BugKey: list.keyOf(filed), Until: until, Days: uint64(stampOf(filed, totals.Matched, until)), Totals: totals}
		}), thinTo); err != nil {
			return nil, err
		}
	}
	return slicex.Map(bugs, totalsOf), nil
}

// keptMondays returns those after one and up to the last whose totals stay stored, oldest first. They thin out with age, so that
// a year has six or so, and a change is counted from at most three times as far back as it reaches. One that is left out never returns.
func keptMondays(after, last segment.Day) (kept []segment.Day) {
	for monday := after + segment.Week; monday <= last; monday += segment.Week {
		if number := monday / segment.Week; (last-monday)/segment.Week <= 2*(number&-number) {
			kept = append(kept, monday)
		}
	}
	return kept
}

// countWeek moves some bugs' totals on by an older week, and stores their causes in it.
func (v *view) countWeek(ctx context.Context, week segment.Day, totals []*bug.Totals, list *bugList, bugs []*history.Bug) error {
	if len(bugs) == 0 {
		return nil
	}
	defer v.service.noteReaders()(ctx)
	window, err := v.restore(ctx, week, week+segment.Week)
	if err != nil {
		return err
	}
	causes, err := v.addToTotals(ctx, totals, window, list, bugs)
	if err != nil {
		return err
	}
	return v.service.store.SaveBugWeek(ctx, week, v.public, slicex.Map(bugs, list.keyOf), causes)
}

// addToTotals moves each bug's totals on by a window's days, and returns its causes there.
func (v *view) addToTotals(ctx context.Context, totals []*bug.Totals, in *window, list *bugList, bugs []*history.Bug) ([]bug.Showings, error) {
	week, err := v.gatherer(ctx, in, list, bugs...)
	if err != nil {
		return nil, err
	}
	causes := make([]bug.Showings, len(bugs))
	var counters errgroup.Group
	counters.SetLimit(runtime.GOMAXPROCS(0))
	for i, filed := range bugs {
		counters.Go(func() error {
			evidence := week.gather(filed, totals[i])
			totals[i], causes[i] = evidence.Totals(), evidence.NewShowings()
			return ctx.Err()
		})
	}
	return causes, counters.Wait()
}
