package store

import (
	"context"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// RunsBefore returns the runs that finished before a time, oldest first. It spares those with a
// failure that a person relabelled, and the newest of each group that people attached something
// to, by which later rules will find the group again.
func (s *Store) RunsBefore(ctx context.Context, cutoff time.Time) ([]history.RunID, error) {
	return runIDs(ctx, s.pool, curatedGroups+` SELECT id FROM runs WHERE finished < $1
		AND id NOT IN (SELECT coalesce((change->'relabel'->>'failure_id')::bigint / $2, 0) FROM corrections)
		AND id NOT IN (SELECT DISTINCT ON (group_id) runs.id FROM runs, unnest(group_ids) AS group_id
			WHERE group_id IN (SELECT id FROM curated) ORDER BY group_id, finished DESC)
		ORDER BY finished`, cutoff, history.MaxOrdinal)
}

// DropSetAside gives up on the runs that were found before a time and still cannot be read.
func (s *Store) DropSetAside(ctx context.Context, cutoff time.Time) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM found_runs WHERE state = 'set_aside' AND NOT queued AND found_at < $1`, cutoff)
	return err
}

// ExpireRuns removes runs with their texts. They go on counting in the totals of their days.
func (s *Store) ExpireRuns(ctx context.Context, ids []history.RunID) error {
	return s.changeRuns(ctx, func(w *runWriter) error { return w.remove(ctx, ids, true) })
}

// DeleteRuns removes runs as if they had never been stored. They can be stored again.
func (s *Store) DeleteRuns(ctx context.Context, ids []history.RunID) error {
	return s.changeRuns(ctx, func(w *runWriter) error { return w.remove(ctx, ids, false) })
}

func (w *runWriter) remove(ctx context.Context, ids []history.RunID, expired bool) error {
	runs, err := readRuns(ctx, w.tx, `id = ANY($1) ORDER BY id FOR UPDATE`, ids)
	if err != nil {
		return err
	}
	for _, run := range runs {
		w.changed(runChange{ID: run.ID, Before: run, Expired: expired})
	}
	_, err = w.tx.Exec(ctx, `DELETE FROM runs WHERE id = ANY($1)`, ids)
	return err
}
