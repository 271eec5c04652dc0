package query

import (
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/cache"
	"github.com/flotsam-ci/flotsam/internal/history/health"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// window is a snapshot of the days from one up to another.
type window struct {
	*history.Snapshot
	from, to segment.Day
	segments []*segment.Segment
	// answers holds what also depends on days outside the window, under their stamp.
	answers *cache.Cache[any, any]
	// beyond is set where the window has only some pieces of its week.
	beyond *beyondPieces
}

// maxAnswers bounds those of one window, which can be as large as its list of groups.
const maxAnswers = 8

type windowKey struct {
	from, to       segment.Day
	sealed, public bool
	// moment is that of a rewound view.
	moment time.Time
}

// live returns the window that the view's moment lies in.
func (v *view) live(ctx context.Context) (*window, error) {
	if v.rewound {
		return v.judged(ctx, v.liveFrom, noEnd)
	}
	return v.lives.Get(v.public, v.liveStamp(), func() (*window, int, error) {
		live, err := v.build(ctx, v.liveFrom, noEnd, v.judgeLive)
		return live, 1, err
	})
}

// judgeLive goes on from the readers' window where only corrections have changed since.
func (v *view) judgeLive(records []*history.Record, tests history.Catalog) *history.Snapshot {
	if have := v.service.current.Load(); have != nil && have.caches == v.caches {
		before := v.service.present(have.edition, v.public)
		last, built := have.lives.Peek(v.public, before.liveStamp())
		if built && last.from == v.liveFrom && before.daysStamp(last.from, noEnd) == v.daysStamp(last.from, noEnd) {
			if snapshot := v.overlay.Rejudge(last.Snapshot); snapshot != nil {
				return settled(snapshot)
			}
		}
	}
	return v.judge(records, tests)
}

func (v *view) judge(records []*history.Record, tests history.Catalog) *history.Snapshot {
	return settled(v.overlay.Judge(records, tests))
}

// settled runs the last stage of judging.
func settled(snapshot *history.Snapshot) *history.Snapshot {
	snapshot.Revise(incident.Settle)
	return snapshot
}

// judged returns a window in which each run is judged by all the others.
func (v *view) judged(ctx context.Context, from, to segment.Day) (*window, error) {
	return remembered(v.large, v.windowKey(from, to, false), stamp(v.windowStamp(from, to)), func() (*window, int, error) {
		built, err := v.build(ctx, from, to, v.judge)
		return built, v.weigh(built), err
	})
}

// sealed returns a window of whole weeks in which each run has the verdicts of its own week, or else of the live window.
func (v *view) sealed(ctx context.Context, from, to segment.Day) (*window, error) {
	of := v.windowStamp(from-daysBefore, min(to, noEnd-daysAfter)+daysAfter) + uint64(v.liveFrom)
	return remembered(v.large, v.windowKey(from, to, true), stamp(of), func() (*window, int, error) {
		built, err := v.restore(ctx, from, to)
		return built, v.weigh(built), err
	})
}

// weigh takes a nil window for one that could not be built.
func (v *view) weigh(w *window) int {
	if w == nil {
		return 0
	}
	// Each test takes a place in several indexes, whether it fails or not.
	return 1 + weightOf(v.between(w.from, w.to)) + 2*w.Len()
}

// restore is sealed for a window that is read once, which no cache should keep.
func (v *view) restore(ctx context.Context, from, to segment.Day) (*window, error) {
	var seals []*history.Seal
	for _, week := range slices.Backward(v.olderWeeks()) {
		if from <= week && week < to {
			seal, err := v.seal(ctx, week)
			if err != nil {
				return nil, err
			}
			seals = append(seals, seal)
		}
	}
	if to > v.liveFrom {
		live, err := v.live(ctx)
		if err != nil {
			return nil, err
		}
		seals = append(seals, live.Seal(func(*history.Run) bool { return true }, health.Standings(live.Snapshot)))
	}
	return v.build(ctx, from, to, func(records []*history.Record, tests history.Catalog) *history.Snapshot {
		return settled(v.overlay.Restore(records, tests, seals))
	})
}

func (v *view) windowKey(from, to segment.Day, sealed bool) windowKey {
	key := windowKey{from: from, to: to, sealed: sealed, public: v.public}
	if v.rewound {
		key.moment = v.now
	}
	return key
}

const sealKind = "seal"

// seal returns an older week's seal. People's labels and merges play no part in it, so none of them makes it stale.
func (v *view) seal(ctx context.Context, week segment.Day) (*history.Seal, error) {
	from, to := week-daysBefore, week+segment.Week+daysAfter
	return keptTotals(ctx, v, sealKind, week, v.sealStamp(week), func() (*history.Seal, error) {
		around, err := v.build(ctx, from, to, v.overlay.Unlabelled().Judge)
		if err != nil {
			return nil, err
		}
		return around.Seal(func(run *history.Run) bool { return segment.DayOf(run.Started).Monday() == week }, health.Standings(around.Snapshot)), nil
	})
}

func (v *view) sealStamp(week segment.Day) stamp {
	from, to := week-daysBefore, week+segment.Week+daysAfter
	stamp := v.countsStamp(from, to)
	for _, c := range v.overlay.Corrections() {
		// A run can end well after its day, so only the start of a marked outage rules a week out.
		if v.renames(c.Alias, from, to) || c.Outage != nil && c.Outage.End.After(from.Start()) && c.Outage.Start.Before((to+segment.Week).Start()) {
			stamp = stamp.with(c.ID)
		}
	}
	return stamp
}

// keptTotals returns what the store has under a stamp, or else works it out and leaves it there for every server.
func keptTotals[Totals any](ctx context.Context, v *view, kind string, day segment.Day, stamp stamp, compute func() (*Totals, error)) (*Totals, error) {
	key := store.TotalsKey{Kind: kind, Day: day, Public: v.public}
	totals, err := store.LoadTotals[Totals](ctx, v.service.store, key, uint64(stamp))
	if totals != nil || err != nil {
		return totals, err
	}
	// What was true at a past moment must not push out what is true now.
	if totals, err = compute(); err != nil || v.rewound && len(v.overlay.Corrections()) != len(v.edition.overlay.Corrections()) {
		return totals, err
	}
	return totals, store.SaveTotals(ctx, v.service.store, key, uint64(stamp), totals)
}

type indexer func([]*history.Record, history.Catalog) *history.Snapshot

func (v *view) build(ctx context.Context, from, to segment.Day, index indexer) (*window, error) {
	return v.inRoom(ctx, weightOf(v.between(from, to)), func() (*window, error) {
		segments, err := v.segments.Load(ctx, v.between(from, to))
		if err != nil {
			return nil, err
		}
		return v.windowFrom(ctx, from, to, segments, index)
	})
}

// inRoom builds one large window at a time, and first drops what there is no room for beside it.
func (v *view) inRoom(ctx context.Context, weight int, build func() (*window, error)) (built *window, err error) {
	if weight <= v.service.wide {
		return build()
	}
	err = inTurn(ctx, v.service.building, func() (err error) {
		if v.large.Shrink(largeWeight-weight) > largeWeight/2 {
			// A collection that is under way would keep what was dropped until the window is built.
			runtime.GC()
		}
		built, err = build()
		return err
	})
	return built, err
}

func (v *view) windowFrom(ctx context.Context, from, to segment.Day, segments []*segment.Segment, index indexer) (*window, error) {
	var records []*history.Record
	for _, day := range segments {
		for _, record := range day.Records {
			if (!v.public || !record.Private) && (!v.rewound || record.Finished.Before(v.now)) {
				records = append(records, record)
			}
		}
	}
	ids := roaring.FastOr(slicex.Map(segments, func(day *segment.Segment) *roaring.Bitmap { return day.Tests(v.public) })...)
	for current, former := range v.overlay.Renamed() {
		if slices.ContainsFunc(former, func(id history.TestID) bool { return ids.Contains(uint32(id)) }) {
			ids.Add(uint32(current))
		}
	}
	tests, err := v.catalogOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	if from == v.liveFrom && !v.rewound && !v.public {
		v.liveTests.Store(&askedTests{ids, tests})
	}
	return &window{Snapshot: index(records, tests), from: from, to: to, segments: segments, answers: cache.New[any, any](maxAnswers)}, nil
}

// askedTests is the catalog of those of some ids that exist.
type askedTests struct {
	ids *roaring.Bitmap
	history.Catalog
}

// catalogOf returns those of the tests that exist.
func (v *view) catalogOf(ctx context.Context, ids *roaring.Bitmap) (history.Catalog, error) {
	known := v.liveTests.Load()
	missing, err := v.service.store.Tests(ctx, roaring.AndNot(ids, known.ids))
	return known.Only(ids).With(missing), err
}

func idsOf(tests []tally[history.TestID]) *roaring.Bitmap {
	return roaring.BitmapOf(slicex.Map(tests, func(test tally[history.TestID]) uint32 { return uint32(test.of) })...)
}

// windowOf returns the window in which a day's runs are shown: the same as for a question over all time.
func (v *view) windowOf(ctx context.Context, day segment.Day) (*window, error) {
	from := v.widen()
	switch {
	case day >= v.liveFrom:
		return v.live(ctx)
	case day >= from:
		return v.sealed(ctx, from, noEnd)
	}
	return v.sealed(ctx, day.Monday(), day.Monday()+segment.Week)
}

// widen returns how far back the snapshot of a long range reaches: through all older weeks
// where they fit, and else only as far as it takes to have something to judge by.
func (v *view) widen() segment.Day {
	from, weeks := v.liveFrom, v.olderWeeks()
	fits := weightOf(v.between(math.MinInt32, noEnd)) <= v.service.wide
	for ; len(weeks) > 0 && (fits || weightOf(v.between(from, noEnd)) < v.service.wide/4); weeks = weeks[1:] {
		from = weeks[0]
	}
	return from
}
