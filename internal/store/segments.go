package store

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"sync"
	"weak"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// Days brings the segments up to date, and returns a summary of each, oldest first.
func (s *Store) Days(ctx context.Context) ([]segment.Summary, error) {
	if err := s.buildSegments(ctx); err != nil {
		return nil, err
	}
	rows, _ := s.pool.Query(ctx, `SELECT day, revision, counts_revision, weight, private, first_started, last_finished, stored, stored_public, last_test FROM segments ORDER BY day`)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (day segment.Summary, err error) {
		var all, public [4]int64
		err = row.Scan(&day.Day, &day.Revision, &day.CountsRevision, &day.Weight, &day.Private, &day.FirstStarted, &day.LastFinished, &all, &public, &day.LastTest)
		day.FirstStarted, day.LastFinished, day.Stored, day.StoredPublic = day.FirstStarted.UTC(), day.LastFinished.UTC(), arrayCounts(all), arrayCounts(public)
		return day, err
	})
}

// Segments loads days. It holds on to nothing, but while anyone holds a day or a set of
// tests, others get the same one. It is safe for concurrent use, within one epoch.
type Segments struct {
	store    *Store
	describe func(*ci.Run) ci.Job
	days     shared[segment.Day, segment.Segment]
	sets     shared[SetID, roaring.Bitmap]
}

// NewSegments returns a loader. describe supplies each run's job configuration.
func (s *Store) NewSegments(describe func(*ci.Run) ci.Job) *Segments {
	return &Segments{store: s, describe: describe}
}

// Load returns each of the days, at least as new as its summary.
func (l *Segments) Load(ctx context.Context, days []segment.Summary) ([]*segment.Segment, error) {
	loaded := make([]*segment.Segment, len(days))
	var loaders errgroup.Group
	loaders.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, day := range days {
		if loaded[i] = l.days.get(day.Day); loaded[i] == nil || loaded[i].Revision < day.Revision {
			loaders.Go(func() (err error) {
				loaded[i], err = l.load(ctx, day.Day)
				return err
			})
		}
	}
	return loaded, loaders.Wait()
}

func (l *Segments) load(ctx context.Context, day segment.Day) (*segment.Segment, error) {
	loaded, err := l.store.readSegment(ctx, day)
	if errors.Is(err, errDamaged) {
		if err = l.store.buildSegment(ctx, day); err == nil {
			loaded, err = l.store.readSegment(ctx, day)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := l.Complete(ctx, loaded.Records); err != nil {
		return nil, err
	}
	return l.days.put(day, loaded, true), nil
}

// Complete gives runs that were decoded their sets of tests and their jobs' configuration.
func (l *Segments) Complete(ctx context.Context, records []*history.Record) error {
	sets, err := l.Sets(ctx, setsOf(records))
	if err != nil {
		return err
	}
	// A job's description follows from these, and is slow to work out for each run.
	type kind struct {
		job, branch string
		runType     ci.RunType
		optional    bool
	}
	jobs := map[kind]ci.Job{}
	for _, record := range records {
		key := kind{record.Job, record.Branch, record.Type, record.Optional}
		if _, known := jobs[key]; !known {
			jobs[key] = l.describe(&record.Run)
		}
		record.Info = jobs[key]
		record.SetTests(sets[record.ListedSet], sets[record.SkippedSet])
	}
	return nil
}

// Sets returns sets of tests that segments name.
func (l *Segments) Sets(ctx context.Context, ids []SetID) (map[SetID]*roaring.Bitmap, error) {
	sets, missing := make(map[SetID]*roaring.Bitmap, len(ids)), []SetID(nil)
	for _, id := range ids {
		if sets[id] = l.sets.get(id); sets[id] == nil {
			missing = append(missing, id)
		}
	}
	if len(missing) == 0 {
		return sets, nil
	}
	read, err := readSets(ctx, l.store.pool, missing)
	for id, set := range read {
		sets[id] = l.sets.put(id, set, false)
	}
	return sets, err
}

// readSegment returns an empty segment for a day that has none.
func (s *Store) readSegment(ctx context.Context, day segment.Day) (*segment.Segment, error) {
	loaded := &segment.Segment{Day: day}
	var body []byte
	err := s.pool.QueryRow(ctx, `SELECT revision, body FROM segments WHERE day = $1`, day).Scan(&loaded.Revision, &body)
	if errors.Is(err, pgx.ErrNoRows) {
		return loaded, nil
	} else if err != nil {
		return nil, err
	}
	if loaded.Records, err = segment.Decode(body); err != nil {
		return nil, errors.Join(errDamaged, err)
	}
	return loaded, nil
}

// shared maps keys to values that something else keeps alive.
type shared[Key comparable, Value any] struct {
	mu     sync.Mutex
	values map[Key]weak.Pointer[Value]
	// sweepAt is the size at which the keys of dead values are next dropped.
	sweepAt int
}

func (s *shared[Key, Value]) get(key Key) *Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[key].Value()
}

// put returns the value that the key then has.
func (s *shared[Key, Value]) put(key Key, value *Value, replace bool) *Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.values[key].Value(); earlier != nil && !replace {
		return earlier
	}
	if s.values == nil {
		s.values = map[Key]weak.Pointer[Value]{}
	}
	if len(s.values) >= s.sweepAt {
		maps.DeleteFunc(s.values, func(_ Key, value weak.Pointer[Value]) bool { return value.Value() == nil })
		s.sweepAt = 2*len(s.values) + 64
	}
	s.values[key] = weak.Make(value)
	return value
}

// Tests returns those of the tests that exist.
func (s *Store) Tests(ctx context.Context, ids *roaring.Bitmap) ([]history.Test, error) {
	if ids.IsEmpty() {
		return nil, nil
	}
	// Ids come in stretches, and a range of the index is far quicker than a look-up for each.
	var firsts, lasts []int64
	for id := range roaring.Values(ids) {
		if n := len(lasts) - 1; n >= 0 && lasts[n]+1 == int64(id) {
			lasts[n]++
		} else {
			firsts, lasts = append(firsts, int64(id)), append(lasts, int64(id))
		}
	}
	return s.testsFrom(ctx, `unnest($1::bigint[], $2::bigint[]) AS wanted (first, last),
		LATERAL (SELECT * FROM tests WHERE id BETWEEN first AND last OFFSET 0) AS found`, firsts, lasts)
}

// TestsNamed returns the tests that have one of the undecorated names.
func (s *Store) TestsNamed(ctx context.Context, names []string) ([]history.Test, error) {
	return s.testsFrom(ctx, `tests WHERE name = ANY($1)`, names)
}

func (s *Store) testsFrom(ctx context.Context, from string, args ...any) ([]history.Test, error) {
	rows, _ := s.pool.Query(ctx, `SELECT id, scope, name FROM `+from, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (test history.Test, err error) {
		err = row.Scan(&test.ID, &test.Scope, &test.Name)
		return test, err
	})
}
