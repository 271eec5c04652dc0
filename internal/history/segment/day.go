// Package segment holds history by the day: the runs that started on it, as
// columns without pointers or texts, and what they can be looked up by.
package segment

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// Day counts days from 1970, in UTC.
type Day int32

const daySeconds = 24 * 60 * 60

// DayOf returns the day of a moment.
func DayOf(moment time.Time) Day { return Day(max(0, moment.Unix()) / daySeconds) }

// Start returns the day's first moment.
func (d Day) Start() time.Time { return time.Unix(int64(d)*daySeconds, 0).UTC() }

// Week is the number of days in one.
const Week = 7

// Monday returns the first day of the day's week.
func (d Day) Monday() Day {
	const sinceMonday = 3 // of the first day, a Thursday
	return d - (d+sinceMonday)%Week
}

// Segment is the runs that started on one day. It never changes.
type Segment struct {
	Day Day
	// Revision is that of the last change to one of its runs.
	Revision int64
	Records  []*history.Record

	tests [2]struct {
		sync.Once
		ids *roaring.Bitmap
	}
}

// Tests returns the tests that the runs list or fail, or only the public runs.
func (s *Segment) Tests(public bool) *roaring.Bitmap {
	tests := &s.tests[0]
	if public {
		tests = &s.tests[1]
	}
	tests.Do(func() {
		sets := map[*roaring.Bitmap]bool{}
		var failed []uint32
		for _, record := range s.Records {
			if public && record.Private {
				continue
			}
			sets[record.Listed] = true
			for _, position := range record.Unlisted {
				failed = append(failed, uint32(record.Stored[position].Test))
			}
		}
		tests.ids = roaring.FastOr(slices.Collect(maps.Keys(sets))...)
		tests.ids.AddMany(failed)
	})
	return tests.ids
}

// Summary is what is known of a segment without loading it.
type Summary struct {
	Day Day
	// CountsRevision is Revision, but for the runs that retention took, which count as before.
	Revision, CountsRevision int64
	// Weight follows the memory that the day takes in a snapshot. A failure weighs 1.
	Weight int
	// LastTest is an id that none of its tests is above.
	LastTest history.TestID
	// Private says that one of the runs is.
	Private                    bool
	FirstStarted, LastFinished time.Time
	Stored, StoredPublic       Counts
}

// HasExpired reports whether retention has taken one of the day's runs.
func (s Summary) HasExpired() bool {
	return int64(s.Weight) > runWeight*s.Stored.Runs+s.Stored.Failures
}

// runWeight is how many failures take the memory of one run.
const runWeight = 10

// Counts counts runs that retention has not taken.
type Counts struct {
	Runs, Results, Failures int64
	// Newest is when the last of them finished, in Unix microseconds.
	Newest int64
}

// Plus returns the counts of both.
func (c Counts) Plus(o Counts) Counts {
	return Counts{c.Runs + o.Runs, c.Results + o.Results, c.Failures + o.Failures, max(c.Newest, o.Newest)}
}

// Summarise sums up a day's runs.
func Summarise(records []*history.Record) (s Summary) {
	for i, record := range records {
		s.Weight, s.Private = s.Weight+runWeight+len(record.Stored), s.Private || record.Private
		if i == 0 || record.Started.Before(s.FirstStarted) {
			s.FirstStarted = record.Started
		}
		if record.Finished.After(s.LastFinished) {
			s.LastFinished = record.Finished
		}
		if record.Expired {
			continue
		}
		counts := Counts{1, int64(record.Results), int64(len(record.Stored)), record.Finished.UnixMicro()}
		if record.Misdated {
			counts.Newest = 0
		}
		if s.Stored = s.Stored.Plus(counts); !record.Private {
			s.StoredPublic = s.StoredPublic.Plus(counts)
		}
	}
	return s
}
