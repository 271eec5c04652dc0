package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/jackc/pgx/v5"
)

// inUse is what stored runs refer to.
type inUse struct {
	sets   map[SetID]bool
	tests  roaring.Bitmap
	groups roaring64.Bitmap
}

func newInUse() *inUse { return &inUse{sets: map[SetID]bool{}} }

// Prune deletes the test names, sets of tests and groups that nothing refers to any more.
// It reads every run's row, so call it seldom. Writers of runs wait only for its last step.
func (s *Store) Prune(ctx context.Context) error {
	var written int64
	used := newInUse()
	for _, step := range []func(context.Context) error{
		s.pruneSegments,
		// With writers held off, every run up to written is committed.
		s.withoutWriters(func(tx pgx.Tx) error { return tx.QueryRow(ctx, `SELECT nextval('run_writes')`).Scan(&written) }),
		func(ctx context.Context) error { return used.addRuns(ctx, s.pool, `true`) },
		s.withoutWriters(func(tx pgx.Tx) error {
			if err := used.addRuns(ctx, tx, `written > $1`, written); err != nil {
				return err
			}
			return used.deleteOthers(ctx, tx)
		}),
		s.pruneSegments, // for the keys of the groups that went
	} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("pruning unused tests and groups: %w", err)
		}
	}
	return nil
}

// withoutWriters returns a step that runs work while no run or test is written.
func (s *Store) withoutWriters(work func(pgx.Tx) error) func(context.Context) error {
	return func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1), pg_advisory_xact_lock($2)`, lockPruning, lockTests); err != nil {
				return err
			}
			return work(tx)
		})
	}
}

// addRuns takes in the runs that meet an SQL condition.
func (u *inUse) addRuns(ctx context.Context, db querier, condition string, args ...any) error {
	var unread []SetID
	var listed, skipped SetID
	var tests []uint32
	var groups []uint64
	rows, _ := db.Query(ctx, `SELECT listed_set, skipped_set, other_tests, group_ids FROM runs WHERE `+condition, args...)
	if _, err := pgx.ForEachRow(rows, []any{&listed, &skipped, &tests, &groups}, func() error {
		for _, set := range []SetID{listed, skipped} {
			if !u.sets[set] {
				u.sets[set], unread = true, append(unread, set)
			}
		}
		u.tests.AddMany(tests)
		u.groups.AddMany(groups)
		return nil
	}); err != nil {
		return err
	}
	const setsAtOnce = 1000
	for ids := range slices.Chunk(unread, setsAtOnce) {
		sets, err := readSets(ctx, db, ids)
		if err != nil {
			return err
		}
		u.tests.Or(roaring.FastOr(slices.Collect(maps.Values(sets))...))
	}
	return nil
}

func (u *inUse) deleteOthers(ctx context.Context, tx pgx.Tx) error {
	batch := &pgx.Batch{}
	// An expired run keeps its sets in its day's segment. Until that is built, nothing else names them.
	batch.Queue(`DELETE FROM test_sets WHERE NOT EXISTS (SELECT FROM run_changes WHERE expired IS NOT NULL) AND id = ANY(ARRAY(
		SELECT id FROM test_sets EXCEPT SELECT unnest($1::uuid[]) EXCEPT SELECT unnest(sets) FROM segments))`, slices.Collect(maps.Keys(u.sets)))
	batch.Queue(curatedGroups+`, unused AS (
			SELECT id FROM groups WHERE alias_of IS NULL EXCEPT SELECT unnest($1::bigint[]) EXCEPT SELECT id FROM curated
		), ended AS (
			DELETE FROM group_successors WHERE new_id = ANY(ARRAY(
				SELECT new_id FROM group_successors EXCEPT SELECT old_id FROM group_successors
				EXCEPT SELECT unnest($1::bigint[]) EXCEPT SELECT id FROM curated))
		)
		DELETE FROM groups WHERE id = ANY(ARRAY(SELECT id FROM unused))`, u.groups.ToArray())
	batch.Queue(`DELETE FROM merged_runs WHERE NOT EXISTS (SELECT FROM runs WHERE id = into_id)
		AND into_id NOT IN (SELECT id FROM merged_runs)`)
	batch.Queue(`WITH deleted AS (DELETE FROM tests WHERE id = ANY(ARRAY(
			SELECT id FROM tests EXCEPT SELECT unnest($1::int[])
			EXCEPT SELECT value::int FROM corrections, jsonb_each(change) AS part (name, fields), jsonb_each_text(fields) WHERE key LIKE '%test_id'))
			RETURNING id)
		UPDATE revisions SET prunes = prunes + 1 WHERE EXISTS (SELECT FROM deleted)`, u.tests.ToArray())
	return tx.SendBatch(ctx, batch).Close()
}
