package query

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/cespare/xxhash/v2"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/cache"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// The stretches of time that runs are judged by, in days.
const (
	// liveDays whole weeks and the present one are judged together. That leaves at least a week behind the default range.
	liveDays = 3 * segment.Week
	// An older week is judged by the days just before and after it, and then sealed.
	daysBefore, daysAfter = 2 * segment.Week, 2

	noEnd segment.Day = 1<<31 - 1
)

// The limits on what is held beside the live windows. Weights are as in segment.Summary, about 100 bytes each.
const (
	// wideWeight is how far a longer range extends one snapshot, in which every answer has its full detail.
	wideWeight = 120_000
	// largeWeight bounds a window that is being built and those of older days, together.
	largeWeight = 1_000_000
	// These bound older weeks' sums of all jobs, groups or tests, their other sums, and the matches of bugs' patterns.
	listsWeight, sumsWeight, matchesWeight = 320_000, 100_000, 150_000
)

// caches is what editions share for as long as the store's epoch lasts.
type caches struct {
	segments           *store.Segments
	large, lists, sums *cache.Cache[any, any]
	// matches is for the days of the live window.
	matches, olderMatches *cache.Cache[segment.Day, dayMatches]
	// liveTests is the catalog of the last live window, which most others need little more than.
	liveTests atomic.Pointer[askedTests]
	bugs      bugIndex
	// summed goes by a view's audience.
	summed [2]atomic.Pointer[summedWeeks]
}

func (s *Service) newCaches() *caches {
	c := &caches{
		segments: s.store.NewSegments(s.jobs.Describe), large: cache.New[any, any](largeWeight),
		lists: cache.New[any, any](listsWeight), sums: cache.New[any, any](sumsWeight),
		matches: cache.New[segment.Day, dayMatches](matchesWeight), olderMatches: cache.New[segment.Day, dayMatches](matchesWeight / 8),
	}
	c.summed[0].Store(&summedWeeks{})
	c.summed[1].Store(&summedWeeks{})
	c.liveTests.Store(&askedTests{ids: roaring.New()})
	return c
}

// view is an edition as one audience sees it, at one moment.
type view struct {
	*edition
	service *Service
	public  bool
	// now is the moment shown. rewound says that it is not the present.
	now     time.Time
	rewound bool
	// overlay holds the corrections in force at that moment.
	overlay  *history.Overlay
	liveFrom segment.Day
}

func (s *Service) present(e *edition, public bool) *view {
	v := &view{edition: e, service: s, now: s.Now(), overlay: e.overlay}
	v.liveFrom = segment.DayOf(v.now).Monday() - liveDays
	// Without a private run, both audiences can share every answer.
	if v.public = public && slices.ContainsFunc(e.days, func(day segment.Summary) bool { return day.Private }); v.public {
		s.publicAsked.Store(true)
	}
	return v
}

// today undoes at.
func (v *view) today() *view { return v.service.present(v.edition, v.public) }

// withoutLive returns a view for long work on older weeks, which must not keep a live window from being freed.
func (v *view) withoutLive() *view {
	older, edition := *v, *v.edition
	older.edition, edition.lives = &edition, cache.New[bool, *window](0)
	return &older
}

// audience is 1 for a view without the private runs, and else 0.
func (v *view) audience() int {
	if v.public {
		return 1
	}
	return 0
}

// at returns the view as it stood at a moment. A zero or later one changes nothing.
func (v *view) at(moment time.Time) *view {
	if moment.IsZero() || !moment.Before(v.now) {
		return v
	}
	then := *v
	then.now, then.rewound, then.liveFrom = moment, true, segment.DayOf(moment).Monday()-liveDays
	then.overlay = history.NewOverlay(v.curation.At(moment))
	return &then
}

// between returns the days from one up to another that have a run.
func (v *view) between(from, to segment.Day) []segment.Summary {
	if v.rewound {
		to = min(to, segment.DayOf(v.now)+1)
	}
	index := func(day segment.Day) int {
		return sort.Search(len(v.days), func(i int) bool { return v.days[i].Day >= day })
	}
	return v.days[index(from):max(index(from), index(to))]
}

func weightOf(days []segment.Summary) (weight int) {
	for _, day := range days {
		weight += day.Weight
	}
	return weight
}

// olderWeeks returns the Mondays of the weeks before the live window that have a run, newest first.
func (v *view) olderWeeks() (weeks []segment.Day) {
	for _, day := range slices.Backward(v.between(math.MinInt32, v.liveFrom)) {
		weeks = append(weeks, day.Day.Monday())
	}
	return slices.Compact(weeks)
}

// stamp is a hash of what something is worked out from. Totals are stored under it, so it is the same in every process.
type stamp uint64

func (s stamp) with(values ...int64) stamp {
	bytes := binary.LittleEndian.AppendUint64(make([]byte, 0, 64), uint64(s))
	for _, value := range values {
		bytes = binary.LittleEndian.AppendUint64(bytes, uint64(value))
	}
	return stamp(xxhash.Sum64(bytes))
}

// The stamp of older weeks' totals has what it owes to their runs in these bits, and to corrections in the others.
const runsPart stamp = math.MaxUint64 >> 28

func weekStamp(runs, corrections stamp) stamp { return runs&runsPart | corrections&^runsPart }

func (s stamp) sameRuns(other stamp) bool { return s&runsPart == other&runsPart }

// totalsVersion must rise with every change to how seals, weekly totals or bugs' totals are worked out or packed.
const totalsVersion = 5

// daysStamp covers the runs of some days, and the configuration that they are read under.
func (v *view) daysStamp(from, to segment.Day) stamp {
	s := v.countsStamp(from, to)
	for _, day := range v.between(from, to) {
		s = s.with(day.Revision)
	}
	return s
}

// countsStamp is daysStamp for what retention does not change.
func (v *view) countsStamp(from, to segment.Day) stamp {
	s := stamp(xxhash.Sum64String(v.service.jobs.Text())).with(totalsVersion)
	for _, day := range v.between(from, to) {
		s = s.with(int64(day.Day), day.CountsRevision, int64(day.Weight))
	}
	return s
}

// windowStamp covers every correction too.
func (v *view) windowStamp(from, to segment.Day) uint64 {
	return uint64(v.daysStamp(from, to).with(v.revision.Curation))
}

func (v *view) liveStamp() uint64 { return v.windowStamp(v.liveFrom, noEnd) + uint64(v.liveFrom) }
