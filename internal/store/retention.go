package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// RunsBefore returns the runs that finished before a time, oldest first, less
// those with a failure that a person relabelled.
func (s *Store) RunsBefore(ctx context.Context, cutoff time.Time) ([]history.RunID, error) {
	rows, _ := s.pool.Query(ctx, `SELECT id FROM runs WHERE finished < $1 AND NOT EXISTS (
			SELECT FROM corrections WHERE (change->'relabel'->>'failure_id')::bigint / $2 = runs.id)
		ORDER BY finished`, cutoff, history.MaxOrdinal)
	return pgx.CollectRows(rows, pgx.RowTo[history.RunID])
}

// ForgetFound drops the found runs that were found before a time and are done with.
func (s *Store) ForgetFound(ctx context.Context, cutoff time.Time) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM found_runs WHERE found_at < $1 AND NOT queued
		AND (due_at IS NULL OR state = 'set_aside') AND NOT EXISTS (SELECT FROM runs WHERE id = run_id)`, cutoff)
	return err
}
