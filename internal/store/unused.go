package store

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// named is some tests and groups: what runs share, and what goes with the last of those.
type named struct {
	tests  *roaring.Bitmap
	groups []int64
}

// runsOfDays is a FROM clause for the runs that started on the days in $1. Day 0 has all earlier ones too.
const runsOfDays = `unnest($1::int[]) AS days (day), LATERAL (SELECT * FROM runs
	WHERE started >= coalesce(to_timestamp(nullif(day, 0) * 86400::bigint), '-infinity') AND started < to_timestamp((day + 1) * 86400::bigint) OFFSET 0) AS runs`

// unused returns those that no stored run has. It asks each day's segment, and reads runs only where that
// is out of date, as it also is on the unsure days. The answer is exact within withoutWriters.
func (n named) unused(ctx context.Context, db querier, unsure ...segment.Day) (named, error) {
	left := named{tests: n.tests.Clone()}
	var day segment.Day
	var packed []byte
	// One statement, since a builder takes a day's changes and writes its segment together.
	rows, _ := db.Query(ctx, `WITH changed (day) AS (SELECT day FROM run_changes UNION SELECT unnest($1::int[]))
		SELECT day, NULL FROM changed UNION ALL SELECT day, `+currentTests+` FROM segments WHERE day NOT IN (SELECT day FROM changed)`, unsure)
	toRead := []segment.Day{}
	if _, err := pgx.ForEachRow(rows, []any{&day, &packed}, func() error {
		if used := unpackTests(packed); used != nil {
			left.tests.AndNot(used)
		} else {
			toRead = append(toRead, day)
		}
		return nil
	}); err != nil {
		return named{}, err
	}
	used, err := testsOfRuns(ctx, db, runsOfDays, toRead)
	if err != nil {
		return named{}, err
	}
	left.tests.AndNot(used)

	rows, _ = db.Query(ctx, `SELECT id FROM unnest($2::bigint[]) AS asked (id)
		WHERE NOT EXISTS (SELECT FROM segment_keys WHERE key = id AND marks & $3 <> 0 AND day <> ALL($1::int[]) OFFSET 0)
		EXCEPT SELECT unnest(group_ids) FROM `+runsOfDays, toRead, n.groups, int16(segment.Stored))
	left.groups, err = pgx.CollectRows(rows, pgx.RowTo[int64])
	return left, err
}

// remove deletes them, but for what people's work names. A later run stores a name or a signature anew.
func (n named) remove(ctx context.Context, tx pgx.Tx) error {
	batch := &pgx.Batch{}
	batch.Queue(curatedGroups+` DELETE FROM groups WHERE alias_of IS NULL AND id = ANY(ARRAY(SELECT unnest($1::bigint[]) EXCEPT SELECT id FROM curated))`, n.groups)
	batch.Queue(`WITH deleted AS (DELETE FROM tests WHERE id = ANY(ARRAY(SELECT unnest($1::int[])
			EXCEPT SELECT value::int FROM corrections, jsonb_each(change) AS part (name, fields), jsonb_each_text(fields) WHERE key LIKE '%test_id'))
			RETURNING id)
		UPDATE revisions SET prunes = prunes + 1 WHERE EXISTS (SELECT FROM deleted)`, n.tests.ToArray())
	return tx.SendBatch(ctx, batch).Close()
}

// withoutWriters runs work in a transaction during which no other writes a run or a test.
// It first builds the segments, which leaves unused few runs to read while the writers wait.
func (s *Store) withoutWriters(ctx context.Context, work func(pgx.Tx) error) error {
	if err := s.buildSegments(ctx); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1), pg_advisory_xact_lock($2)`, lockPruning, lockTests); err != nil {
			return err
		}
		return work(tx)
	})
}
