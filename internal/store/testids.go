package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// maxCachedTests bounds the cache where tests put random words in their names.
const maxCachedTests = 500_000

// testIDs caches the ids of tests, which hold for one epoch.
type testIDs struct {
	// asking is held while the database is asked. Runs that are read together mostly lack the same tests.
	asking sync.Mutex

	mu    sync.RWMutex
	epoch int64
	byKey map[ci.TestKey]history.TestID
}

// fill sets the ids that are zero and that it has for an epoch, and returns the other tests.
func (c *testIDs) fill(ids []history.TestID, tests []*ci.Test, epoch int64) (unknown []*ci.Test) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	// The tests lie all over memory. In a loop of its own, the processor fetches many at once.
	keys := keysOf(tests)
	for i, key := range keys {
		if ids[i] == 0 && c.epoch == epoch {
			ids[i] = c.byKey[ci.TestKey(key)]
		}
		if ids[i] == 0 {
			unknown = append(unknown, tests[i])
		}
	}
	return unknown
}

func keysOf(tests []*ci.Test) []int64 {
	return slicex.Map(tests, func(test *ci.Test) int64 { return int64(test.Key) })
}

// resolveTests returns the id of each test, storing the tests that are new.
// The ids are right only if the database is still in the epoch that it returns.
func (s *Store) resolveTests(ctx context.Context, tests []*ci.Test) ([]history.TestID, int64, error) {
	ids, epoch := make([]history.TestID, len(tests)), s.timeline.latest().epoch
	unknown := s.tests.fill(ids, tests, epoch)
	if len(unknown) > 0 {
		s.tests.asking.Lock()
		defer s.tests.asking.Unlock()
		unknown = s.tests.fill(ids, tests, epoch)
	}
	if len(unknown) == 0 {
		return ids, epoch, nil
	}

	found, foundIn, err := s.findOrAddTests(ctx, unknown)
	if err != nil {
		return nil, 0, fmt.Errorf("storing test names: %w", err)
	}
	for i, test := range tests {
		if ids[i] == 0 {
			ids[i] = found[test.Key]
		}
	}
	s.tests.mu.Lock()
	defer s.tests.mu.Unlock()
	if s.tests.byKey == nil || len(s.tests.byKey) > maxCachedTests || s.tests.epoch != foundIn {
		s.tests.byKey, s.tests.epoch = map[ci.TestKey]history.TestID{}, foundIn
	}
	maps.Copy(s.tests.byKey, found)
	return ids, epoch, nil
}

// findOrAddTests commits apart from the run, so that its lock is held only briefly.
func (s *Store) findOrAddTests(ctx context.Context, tests []*ci.Test) (found map[ci.TestKey]history.TestID, epoch int64, err error) {
	found = make(map[ci.TestKey]history.TestID, len(tests))
	var seen glance
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
		var last, id history.TestID
		var key int64
		batch := &pgx.Batch{}
		batch.Queue(`SELECT pg_advisory_xact_lock($1)`, lockTests)
		batch.Queue(`SELECT last_test FROM revisions`).QueryRow(func(row pgx.Row) error { return row.Scan(&last) })
		batch.Queue(`SELECT t.* FROM unnest($1::bigint[]) AS wanted (key), LATERAL (
			SELECT key, id FROM tests WHERE key = wanted.key OFFSET 0) AS t`, keysOf(tests)).Query(func(rows pgx.Rows) error {
			_, err := pgx.ForEachRow(rows, []any{&key, &id}, func() error {
				found[ci.TestKey(key)] = id
				return nil
			})
			return err
		})
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}

		var added [][]any
		for _, test := range tests {
			if found[test.Key] == 0 {
				last++
				found[test.Key] = last
				added = append(added, []any{int32(last), int64(test.Key), test.Scope, test.Name})
			}
		}
		if len(added) > 0 {
			if _, err := tx.CopyFrom(ctx, pgx.Identifier{"tests"}, []string{"id", "key", "scope", "name"}, pgx.CopyFromRows(added)); err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, `UPDATE revisions SET last_test = $1`, last); err != nil {
				return err
			}
		}
		seen, err = look(ctx, tx, s.timeline.latest())
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return found, s.timeline.note(seen).epoch, nil
}

// testsOf lists the test of each result, and then that of each failure.
func testsOf(analysis *ci.Analysis) []*ci.Test {
	tests := make([]*ci.Test, 0, len(analysis.Results)+len(analysis.Failures))
	for _, result := range analysis.Results {
		tests = append(tests, result.Test)
	}
	for i := range analysis.Failures {
		tests = append(tests, analysis.Failures[i].Test)
	}
	return tests
}

func hashSet(bitmap []byte) SetID {
	sum := sha256.Sum256(bitmap)
	return SetID(sum[:16])
}

// setResults notes which tests a run listed and skipped, given the ids of testsOf,
// and returns the stored form of the two sets.
func (r *StoredRun) setResults(results []ci.Result, ids []history.TestID) (listedBytes, skippedBytes []byte, err error) {
	listedIDs, skippedIDs := make([]uint32, 0, len(results)), make([]uint32, 0, len(results))
	for i, result := range results {
		listedIDs, r.Aggregated = append(listedIDs, uint32(ids[i])), r.Aggregated || result.Aggregated
		if result.Outcome == ci.Skipped {
			skippedIDs = append(skippedIDs, uint32(ids[i]))
		}
	}
	listed, skipped := setOf(listedIDs), setOf(skippedIDs)
	for _, id := range ids[len(results):] {
		if !listed.Contains(uint32(id)) {
			r.otherTests = append(r.otherTests, int32(id))
		}
	}
	if len(ids) > 0 {
		r.lastTest = new(int32(slices.Max(ids)))
	}
	if listedBytes, err = listed.ToBytes(); err == nil {
		skippedBytes, err = skipped.ToBytes()
	}
	r.ListedSet, r.SkippedSet = hashSet(listedBytes), hashSet(skippedBytes)
	return listedBytes, skippedBytes, err
}

func setOf(ids []uint32) *roaring.Bitmap {
	// Roaring is slow to take ids out of order. Plain bits beat sorting, unless the ids lie far apart.
	var set *roaring.Bitmap
	if len(ids) > 0 && int(slices.Max(ids)/64) < 4*len(ids) {
		bits := make([]uint64, slices.Max(ids)/64+1)
		for _, id := range ids {
			bits[id/64] |= 1 << (id % 64)
		}
		set = roaring.FromDense(bits, false)
	} else {
		set = roaring.BitmapOf(slices.Sorted(slices.Values(ids))...)
	}
	set.RunOptimize()
	return set
}
