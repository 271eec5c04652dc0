package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// maxFilterCache holds the filters of about 2 GB of text. Those of older days are read for each search.
const maxFilterCache = 30 << 20

// runFilters holds, for each of a run's pages of one kind, its filter's length in four bytes and its filter.
type runFilters []byte

// all yields each page's number and filter.
func (f runFilters) all() iter.Seq2[int32, []byte] {
	return func(yield func(int32, []byte) bool) {
		for number := int32(0); len(f) > 0; number++ {
			end := 4 + binary.LittleEndian.Uint32(f)
			if !yield(number, f[4:end]) {
				return
			}
			f = f[end:]
		}
	}
}

// filtersOf returns the filters of each of the runs.
func (s *Store) filtersOf(ctx context.Context, restores int64, kind pageKind, runs []SearchedRun) ([]runFilters, error) {
	found, missing := s.filters.get(restores, kind, runs)
	if len(missing) == 0 {
		return found, nil
	}
	if err := scanners.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer scanners.Release(1)
	ids := make([]int32, len(missing))
	for n, i := range missing {
		ids[n] = int32(runs[i].ID)
	}
	var n int
	var filter pgtype.DriverBytes
	rows, _ := s.pool.Query(ctx, `SELECT n - 1, p.filter FROM unnest($1::int[]) WITH ORDINALITY AS wanted (id, n), LATERAL (
		SELECT filter FROM pages WHERE run_id = wanted.id AND kind = $2 ORDER BY number OFFSET 0) AS p`, ids, kind)
	if _, err := pgx.ForEachRow(rows, []any{&n, &filter}, func() error {
		found[missing[n]] = slices.Concat(found[missing[n]], binary.LittleEndian.AppendUint32(nil, uint32(len(filter))), []byte(filter))
		return nil
	}); err != nil {
		return nil, err
	}
	s.filters.keep(restores, kind, runs, found, missing)
	return found, nil
}

// filterCache keeps the filters of the newest days that were searched, since fetching
// them takes many times longer than testing them. Its zero value is empty.
type filterCache struct {
	mu sync.Mutex
	// restores is the count under which the entries were read.
	restores int64
	days     map[dayOfKind]*dayFilters
	size     int
}

type dayOfKind struct {
	day  segment.Day
	kind pageKind
}

type dayFilters struct {
	runs map[history.RunID]keptFilters
	size int
}

type keptFilters struct {
	revision int64
	filters  runFilters
}

// size includes an entry's share of its map.
func (k keptFilters) size() int { return 64 + cap(k.filters) }

// get returns what it has of each of the runs, and the indexes of those that it lacks.
func (c *filterCache) get(restores int64, kind pageKind, runs []SearchedRun) (found []runFilters, missing []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.days == nil || c.restores < restores {
		c.days, c.size, c.restores = map[dayOfKind]*dayFilters{}, 0, restores
	}
	found = make([]runFilters, len(runs))
	var ofDay map[history.RunID]keptFilters
	for i, run := range runs {
		if i == 0 || run.Day != runs[i-1].Day {
			ofDay = cmp.Or(c.days[dayOfKind{run.Day, kind}], &dayFilters{}).runs
		}
		if kept, ok := ofDay[run.ID]; ok && kept.revision == run.Revision {
			found[i] = kept.filters
		} else {
			missing = append(missing, i)
		}
	}
	return found, missing
}

// keep takes in the filters of the runs at some indexes.
func (c *filterCache) keep(restores int64, kind pageKind, runs []SearchedRun, filters []runFilters, indexes []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range indexes {
		run, key := runs[i], dayOfKind{runs[i].Day, kind}
		if run.Day == 0 || c.restores != restores {
			continue
		}
		if c.days[key] == nil {
			c.days[key] = &dayFilters{runs: map[history.RunID]keptFilters{}}
		}
		day, kept := c.days[key], keptFilters{run.Revision, filters[i]}
		growth := kept.size()
		if old, ok := day.runs[run.ID]; ok {
			growth -= old.size()
		}
		day.runs[run.ID], day.size, c.size = kept, day.size+growth, c.size+growth
	}
	c.trim(maxFilterCache)
}

// trim drops the oldest days, so that a search of a long range leaves the usual one as quick as it was.
func (c *filterCache) trim(size int) {
	for c.size > size {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(c.days)), func(a, b dayOfKind) int { return cmp.Compare(a.day, b.day) })
		c.size -= c.days[oldest].size
		delete(c.days, oldest)
	}
}
