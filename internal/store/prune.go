package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// Prune deletes the oldest days, and whatever no run, day or person's work refers to any more.
// It reads the id of every test, set of tests and group, so call it seldom.
func (s *Store) Prune(ctx context.Context) error {
	for _, step := range []func(context.Context) error{s.buildSegments, s.pruneDays, s.pruneNamed, s.pruneIndexes} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("pruning unused tests and groups: %w", err)
		}
	}
	return nil
}

// pruneDays drops the days that retention emptied over a year ago, unless a stored run follows
// within four weeks: that can be a bug's, whose rate comes from the runs before it.
func (s *Store) pruneDays(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `WITH dropped AS (
			DELETE FROM segments AS old WHERE built_at < now() - interval '400 days'
			AND NOT EXISTS (SELECT FROM segments WHERE day BETWEEN old.day AND old.day + 28 AND stored[1] > 0) RETURNING day
		), keys AS (DELETE FROM segment_keys WHERE day IN (SELECT day FROM dropped))
		UPDATE revisions SET runs = runs + 1 WHERE EXISTS (SELECT FROM dropped)`)
	return err
}

// pruneNamed asks about all tests and groups while runs are written, and then again about those that seemed unused.
func (s *Store) pruneNamed(ctx context.Context) error {
	var tests []uint32
	var groups []int64
	if err := s.pool.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM tests), ARRAY(SELECT id FROM groups UNION SELECT new_id FROM group_successors)`).Scan(&tests, &groups); err != nil {
		return err
	}
	likely, err := named{setOf(tests), groups}.unused(ctx, s.pool)
	if err != nil {
		return err
	}
	return s.withoutWriters(ctx, func(tx pgx.Tx) error {
		gone, err := likely.unused(ctx, tx)
		if err != nil {
			return err
		}
		batch := &pgx.Batch{}
		// An expired run keeps its sets in its day's segment. Until that is built, nothing else names them.
		batch.Queue(`DELETE FROM test_sets WHERE NOT EXISTS (SELECT FROM run_changes WHERE expired IS NOT NULL) AND id = ANY(ARRAY(
			SELECT id FROM test_sets EXCEPT SELECT unnest(sets) FROM segments
			EXCEPT SELECT unnest(ARRAY[listed_set, skipped_set]) FROM runs WHERE id = ANY(ARRAY(SELECT run_id FROM run_changes))))`)
		// Rules that are added and removed again make circles, so it takes a way to a group that stays.
		batch.Queue(curatedGroups+`, reached (id) AS (
				(SELECT new_id FROM group_successors EXCEPT SELECT unnest($1::bigint[]) UNION SELECT id FROM curated)
				UNION SELECT old_id FROM reached JOIN group_successors ON new_id = id)
			DELETE FROM group_successors WHERE new_id = ANY(ARRAY(SELECT new_id FROM group_successors EXCEPT SELECT id FROM reached))`, gone.groups)
		batch.Queue(`DELETE FROM merged_runs WHERE NOT EXISTS (SELECT FROM runs WHERE id = into_id)
			AND into_id NOT IN (SELECT id FROM merged_runs)`)
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		return gone.remove(ctx, tx)
	})
}

// pruneIndexes drops what finds groups that no longer exist, and the totals of weeks that have no day.
func (s *Store) pruneIndexes(ctx context.Context) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM segment_keys WHERE marks & $1 = 0 AND NOT EXISTS (SELECT FROM groups WHERE id = key)`, int16(segment.Stored))
	batch.Queue(`DELETE FROM week_totals WHERE week = ANY(ARRAY(
		SELECT week FROM week_totals WHERE kind = 0 AND NOT EXISTS (SELECT FROM segments WHERE day BETWEEN week AND week + 6)))`)
	batch.Queue(`DELETE FROM bug_weeks WHERE NOT EXISTS (SELECT FROM segments WHERE day BETWEEN week AND week + 6)`)
	batch.Queue(`DELETE FROM totals WHERE day <> 0 AND NOT EXISTS (SELECT FROM segments WHERE day BETWEEN totals.day AND totals.day + 6)`)
	return s.pool.SendBatch(ctx, batch).Close()
}
