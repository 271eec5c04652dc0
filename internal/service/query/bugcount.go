package query

import (
	"context"
	"maps"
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
	if !v.quickToCount() && len(v.stale(known, list, list.bugs)) > 0 {
		// Another server may have counted them meanwhile.
		if known, err = v.storedPasts(ctx); err != nil {
			return err
		}
		v.keptPasts().Store(known)
	}
	for bugs := range slices.Chunk(v.stale(known, list, list.bugs), countedAtOnce) {
		if known, err = v.count(ctx, known, list, bugs); err != nil {
			return err
		}
		v.keptPasts().Store(known)
	}
	return nil
}

// countedAtOnce bounds the totals that are in memory while they are counted, each up to 60 KB.
const countedAtOnce = 500

// count returns the known totals of the list's bugs, with those of some brought up to date. Unless the
// older weeks are quick to count, it reads them a few at a time, oldest first, and stores the outcome.
func (v *view) count(ctx context.Context, known *pasts, list *bugList, bugs []*history.Bug) (*pasts, error) {
	quick := v.quickToCount()
	totals, weeks, err := v.leftToCount(ctx, known, list, bugs)
	if err != nil {
		return nil, err
	}
	for slices.Reverse(weeks); len(weeks) > 0; {
		from, to := weeks[0], weeks[0]
		for ; len(weeks) > 0 && (quick || weightOf(v.between(from, to)) <= v.service.wide/4); weeks = weeks[1:] {
			to = weeks[0] + segment.Week
		}
		giveWay := v.service.noteReaders()
		window, err := v.restore(ctx, from, to)
		if err != nil {
			return nil, err
		}
		if err := v.addToTotals(ctx, totals, window, list, bugs); err != nil {
			return nil, err
		}
		if !quick {
			giveWay(ctx)
		}
	}
	all, stampOf, keys := &pasts{ByID: make(map[int64]past, len(list.bugs))}, v.daysStamper(), make([]store.BugTotalsKey, len(bugs))
	maps.Copy(all.ByID, known.ByID)
	maps.DeleteFunc(all.ByID, func(id int64, _ past) bool { return list.stamps[id] == 0 })
	for i, filed := range bugs {
		counted := past{Matched: totals[i].Matched, Bug: list.stamps[filed.ID], Until: v.liveFrom}
		if counted.Days = stampOf(filed, counted); quick {
			counted.totals = totals[i]
		}
		all.ByID[filed.ID], keys[i] = counted, counted.key(filed.ID)
	}
	for id, counted := range all.ByID {
		all.Stamp += counted.Days.with(id, int64(counted.Bug))
	}
	if quick {
		return all, nil
	}
	if err := v.service.store.SaveBugTotals(ctx, v.public, keys, totals); err != nil {
		return nil, err
	}
	return all, store.SaveTotals(ctx, v.service.store, v.pastsKey(), totalsVersion, all)
}

// leftToCount returns the totals to start from and the weeks to add, newest first. Each Monday
// a week leaves the live window, and totals that still hold need only that one.
func (v *view) leftToCount(ctx context.Context, known *pasts, list *bugList, bugs []*history.Bug) ([]*bug.Totals, []segment.Day, error) {
	until, stampOf := known.ByID[bugs[0].ID].Until, v.daysStamper()
	if !v.quickToCount() && until < v.liveFrom && !slices.ContainsFunc(bugs, func(filed *history.Bug) bool {
		earlier := known.ByID[filed.ID]
		return earlier.Until != until || earlier.Days != stampOf(filed, earlier)
	}) {
		if totals, err := v.knownTotals(ctx, known, list, bugs); err != nil || !slices.Contains(totals, nil) {
			return totals, slicex.Filter(v.olderWeeks(), func(week segment.Day) bool { return week >= until }), err
		}
	}
	return slices.Repeat([]*bug.Totals{noPast}, len(bugs)), v.olderWeeks(), nil
}

// addToTotals moves each bug's totals on by a window's days.
func (v *view) addToTotals(ctx context.Context, totals []*bug.Totals, in *window, list *bugList, bugs []*history.Bug) error {
	week, err := v.gatherer(ctx, in, list, bugs...)
	if err != nil {
		return err
	}
	var counters errgroup.Group
	counters.SetLimit(runtime.GOMAXPROCS(0))
	for i, filed := range bugs {
		counters.Go(func() error {
			totals[i] = week.gather(filed, totals[i]).Totals()
			return ctx.Err()
		})
	}
	return counters.Wait()
}

// CitedRuns returns the runs that bugs cite, which retention keeps: each bug's first failure and its
// examples. It also stores every bug's matches, which must happen while the texts exist. It reads
// a week at a time and judges each by itself, so it needs neither a live window nor the job configuration.
func (s *Service) CitedRuns(ctx context.Context) ([]history.RunID, error) {
	v, err := s.view(ctx, 0)
	if err != nil {
		return nil, err
	}
	list, err := v.bugList(ctx)
	if err != nil {
		return nil, err
	}
	totals := slices.Repeat([]*bug.Totals{noPast}, len(list.bugs))
	for _, week := range slices.Compact(slicex.Map(v.days, func(day segment.Summary) segment.Day { return day.Day.Monday() })) {
		window, err := v.build(ctx, week, week+segment.Week, v.overlay.Judge)
		if err != nil {
			return nil, err
		}
		if err := v.addToTotals(ctx, totals, window, list, list.bugs); err != nil {
			return nil, err
		}
	}
	cited := map[history.RunID]bool{}
	for _, summary := range totals {
		for _, id := range slices.Concat(summary.Examples, summary.RecurrenceExamples, []history.FailureID{summary.Earliest}) {
			cited[id.Run()] = true
		}
	}
	delete(cited, 0)
	return slices.Sorted(maps.Keys(cited)), nil
}
