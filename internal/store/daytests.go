package store

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// currentTests is a segment's packed tests, or null where an earlier release built it last.
const currentTests = `CASE WHEN tests_revision = revision THEN tests END`

// unpackTests returns nil for tests that are missing or damaged.
func unpackTests(packed []byte) *roaring.Bitmap {
	if tests := roaring.New(); segment.Unpack(packed, tests) == nil {
		return tests
	}
	return nil
}

// testsAfter returns the tests that a day's stored runs use after some changes, given those of before, or nil.
// Where runs only arrived, it reads no others.
func testsAfter(ctx context.Context, tx pgx.Tx, known *roaring.Bitmap, before, after []*history.Record, changes map[history.RunID]dayChange) (*roaring.Bitmap, error) {
	changed := func(record *history.Record) bool {
		_, has := changes[record.ID]
		return has
	}
	afresh := known == nil || slices.ContainsFunc(before, changed)
	var ids []history.RunID
	for _, record := range after {
		if !record.Expired && (afresh || changed(record)) {
			ids = append(ids, record.ID)
		}
	}
	tests, err := testsOfRuns(ctx, tx, `runs WHERE id = ANY($1)`, ids)
	if err != nil {
		return nil, err
	}
	if !afresh {
		tests.Or(known)
	}
	tests.RunOptimize()
	return tests, nil
}

// testsOfRuns returns the tests that are listed or fail in the runs of an SQL FROM clause.
func testsOfRuns(ctx context.Context, db querier, from string, args ...any) (*roaring.Bitmap, error) {
	tests, listed := roaring.New(), map[SetID]bool{}
	var set SetID
	var others []uint32
	rows, _ := db.Query(ctx, `SELECT listed_set, other_tests FROM `+from, args...)
	if _, err := pgx.ForEachRow(rows, []any{&set, &others}, func() error {
		listed[set] = true
		tests.AddMany(others)
		return nil
	}); err != nil {
		return nil, err
	}
	const setsAtOnce = 1000
	for ids := range slices.Chunk(slices.Collect(maps.Keys(listed)), setsAtOnce) {
		sets, err := readSets(ctx, db, ids)
		if err != nil {
			return nil, err
		}
		tests.Or(roaring.FastOr(slices.Collect(maps.Values(sets))...))
	}
	return tests, nil
}
