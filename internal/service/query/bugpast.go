package query

import (
	"cmp"
	"context"
	"maps"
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
	// Packed holds the totals, where there is much history: thousands of bugs' would not fit in memory otherwise.
	Packed []byte
	totals *bug.Totals
	// Matched repeats the totals' own.
	Matched []ci.GroupID
	// Bug and Days cover the bug's fields, and the days and corrections that were counted. Until is the first day that was not.
	Bug, Days stamp
	Until     segment.Day
}

func (p past) unpack() *bug.Totals {
	if p.totals != nil {
		return p.totals
	}
	totals := &bug.Totals{}
	if segment.Unpack(p.Packed, totals) != nil {
		return missingPast
	}
	return totals
}

var noPast, missingPast = &bug.Totals{}, &bug.Totals{Missing: true}

func (v *view) keptPasts() *atomic.Pointer[pasts] { return &v.bugs.pasts[v.audience()] }

// olderStamp covers the days before the live window, and the corrections that can touch any bug there.
func (v *view) olderStamp() stamp { return v.stampBefore(v.liveFrom) }

func (v *view) stampBefore(until segment.Day) stamp {
	s := v.countsStamp(math.MinInt32, until+daysAfter).with(int64(until), int64(len(v.curation.Respelled)), int64(len(v.curation.Successors)))
	for _, c := range v.overlay.Corrections() {
		if c.Alias != nil || c.Outage != nil && c.Outage.Start.Before((until+segment.Week).Start()) {
			s = s.with(c.ID)
		}
	}
	return s
}

// daysStamper returns a function that adds to stampBefore the corrections on a bug's own groups.
func (v *view) daysStamper() func(*history.Bug, past) stamp {
	before, touching := map[segment.Day]stamp{}, map[ci.GroupID]stamp{}
	for _, c := range v.overlay.Corrections() {
		for _, id := range v.overlay.Touched(&c) {
			touching[id] = touching[id].with(c.ID)
		}
	}
	return func(filed *history.Bug, known past) stamp {
		if before[known.Until] == 0 {
			before[known.Until] = v.stampBefore(known.Until)
		}
		sum := touching[filed.Match.Group]
		for _, ids := range [...][]ci.GroupID{filed.Groups, known.Matched} {
			for _, id := range ids {
				sum += touching[id]
			}
		}
		return before[known.Until].with(int64(sum))
	}
}

// pastOf returns a bug's totals. Those that are a little out of date will do until they are counted again.
func (v *view) pastOf(all *pasts, list *bugList, filed *history.Bug) *bug.Totals {
	switch known := all.ByID[filed.ID]; {
	case len(v.between(math.MinInt32, v.liveFrom)) == 0:
		return noPast
	case known.Bug != list.stamps[filed.ID]:
		return missingPast
	case known.Until != v.liveFrom:
		partial := *known.unpack()
		partial.Missing = true
		return &partial
	default:
		return known.unpack()
	}
}

// stale returns the bugs whose totals are missing or out of date.
func (v *view) stale(all *pasts, list *bugList, bugs []*history.Bug) []*history.Bug {
	if len(v.between(math.MinInt32, v.liveFrom)) == 0 {
		return nil
	}
	stampOf := v.daysStamper()
	return slicex.Filter(bugs, func(filed *history.Bug) bool {
		known := all.ByID[filed.ID]
		return known.Bug != list.stamps[filed.ID] || known.Until != v.liveFrom || known.Days != stampOf(filed, known)
	})
}

// quickToCount reports whether the days before the live window are so few that a request may count them.
func (v *view) quickToCount() bool {
	return weightOf(v.between(math.MinInt32, v.liveFrom)) <= v.service.wide
}

// pastsOf returns the bugs' totals as far as they are known or quick to count, and how many are still to be counted.
func (v *view) pastsOf(ctx context.Context, list *bugList, bugs []*history.Bug) (all *pasts, uncounted int, err error) {
	switch {
	case v.rewound && v.quickToCount() && len(bugs) > 0:
		all, err = v.count(ctx, &pasts{}, list, bugs)
	case v.rewound:
		all = &pasts{}
	case v.quickToCount():
		err = v.countBugs(ctx)
		all = v.keptPasts().Load()
	default:
		all, err = v.loadPasts(ctx)
	}
	if err != nil {
		return nil, 0, err
	}
	return all, len(v.stale(all, list, bugs)), nil
}

func (v *view) pastsKey() store.TotalsKey { return store.TotalsKey{Kind: "bugs", Public: v.public} }

// loadPasts returns the totals that this server has, which start as those that any server stored last.
func (v *view) loadPasts(ctx context.Context) (*pasts, error) {
	if all := v.keptPasts().Load(); all != nil {
		return all, nil
	}
	all, err := store.LoadTotals[pasts](ctx, v.service.store, v.pastsKey(), totalsVersion)
	if err != nil {
		return nil, err
	}
	v.keptPasts().CompareAndSwap(nil, cmp.Or(all, &pasts{}))
	return v.keptPasts().Load(), nil
}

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
	for bugs := range slices.Chunk(v.stale(known, list, list.bugs), countedAtOnce) {
		if known, err = v.count(ctx, known, list, bugs); err != nil {
			return err
		}
		if v.keptPasts().Store(known); v.quickToCount() {
			continue
		}
		if err := store.SaveTotals(ctx, v.service.store, v.pastsKey(), totalsVersion, known); err != nil {
			return err
		}
	}
	return nil
}

// countedAtOnce bounds the totals that are held unpacked, each up to 60 KB.
const countedAtOnce = 500

// count returns the known totals of the list's bugs, with those of some brought up to date. It reads the
// older weeks once, oldest first, a few at a time unless all are quick to count.
func (v *view) count(ctx context.Context, known *pasts, list *bugList, bugs []*history.Bug) (*pasts, error) {
	totals, stampOf, quick := make([]*bug.Totals, len(bugs)), v.daysStamper(), v.quickToCount()
	weeks := v.olderWeeks()
	// Each Monday a week leaves the live window, and the totals that still hold need only that one.
	until := known.ByID[bugs[0].ID].Until
	if !quick && until < v.liveFrom && !slices.ContainsFunc(bugs, func(filed *history.Bug) bool {
		earlier := known.ByID[filed.ID]
		return earlier.Until != until || earlier.Bug != list.stamps[filed.ID] || earlier.Days != stampOf(filed, earlier)
	}) {
		weeks = slicex.Filter(weeks, func(week segment.Day) bool { return week >= until })
		totals = slicex.Map(bugs, func(filed *history.Bug) *bug.Totals { return known.ByID[filed.ID].unpack() })
	}
	for slices.Reverse(weeks); len(weeks) > 0; {
		from, to := weeks[0], weeks[0]
		for ; len(weeks) > 0 && (quick || weightOf(v.between(from, to)) <= v.service.wide/4); weeks = weeks[1:] {
			to = weeks[0] + segment.Week
		}
		window, err := v.restore(ctx, from, to)
		if err != nil {
			return nil, err
		}
		if err := v.addToTotals(ctx, totals, window, list, bugs); err != nil {
			return nil, err
		}
	}
	all := &pasts{ByID: make(map[int64]past, len(list.bugs))}
	maps.Copy(all.ByID, known.ByID)
	maps.DeleteFunc(all.ByID, func(id int64, _ past) bool { return list.stamps[id] == 0 })
	for i, filed := range bugs {
		counted := past{totals: cmp.Or(totals[i], noPast), Bug: list.stamps[filed.ID], Until: v.liveFrom}
		counted.Matched = counted.totals.Matched
		counted.Days = stampOf(filed, counted)
		all.ByID[filed.ID] = counted
	}
	for id, counted := range all.ByID {
		if !quick && counted.totals != nil {
			packed, err := segment.Pack(counted.totals)
			if err != nil {
				return nil, err
			}
			counted.Packed, counted.totals = slices.Clone(packed), nil
		}
		all.ByID[id], all.Stamp = counted, all.Stamp+counted.Days.with(id, int64(counted.Bug))
	}
	return all, nil
}

// addToTotals moves each bug's totals on by a window's days.
func (v *view) addToTotals(ctx context.Context, totals []*bug.Totals, in *window, list *bugList, bugs []*history.Bug) error {
	week, err := v.gatherer(ctx, in, list, bugs...)
	if err != nil {
		return err
	}
	for i, filed := range bugs {
		totals[i] = week.gather(filed, totals[i]).Totals()
	}
	return ctx.Err()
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
