package store

import (
	"context"
	"errors"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/jackc/pgx/v5"
)

// DeleteRun removes a run for good: its texts, the test names and signatures that no other
// run has, and its summaries from handoffs. SaveRun refuses it from then on, from any source.
func (s *Store) DeleteRun(ctx context.Context, actor string, id history.RunID) error {
	return s.withoutWriters(ctx, func(tx pgx.Tx) error {
		run, err := lockRun(ctx, tx, id)
		if err != nil {
			return err
		}
		failures, err := loadFailures(ctx, tx, id, run.Failures)
		if err != nil && !errors.Is(err, errDamaged) {
			return err
		}
		own := named{groups: groupsOf(run.Failures)}
		if own.tests, err = testsOfRuns(ctx, tx, `runs WHERE id = $1`, id); err != nil {
			return err
		}

		batch := &pgx.Batch{}
		batch.Queue(`INSERT INTO deleted_runs SELECT $2, $3, $4, source, path, scope FROM run_places WHERE run_id = $1`, id, run.Started, run.Job, run.BuildID)
		batch.Queue(`DELETE FROM runs WHERE id = $1`, id)
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		if own, err = own.unused(ctx, tx, segment.DayOf(run.Started)); err != nil {
			return err
		}
		if err := unquote(ctx, tx, own.groups, failures); err != nil {
			return err
		}
		if err := own.remove(ctx, tx); err != nil {
			return err
		}
		if err := Audit(ctx, tx, Act{Actor: actor, Action: "delete run", Subject: run.Source + "/" + run.Path}); err != nil {
			return err
		}
		return s.recordChanges(ctx, tx, []runChange{{ID: id, Before: run}})
	})
}

// unquote takes the words of some groups out of what stays: the groups that people's work names, and handoffs.
func unquote(ctx context.Context, tx pgx.Tx, groups []int64, failures []ci.Failure) error {
	if len(groups) == 0 {
		return nil
	}
	if _, err := tx.Exec(ctx, `UPDATE groups SET signature = '' WHERE id = ANY($1)`, groups); err != nil {
		return err
	}
	gone := map[ci.GroupID]bool{}
	for _, id := range groups {
		gone[ci.GroupID(id)] = true
	}
	var summaries []string
	for i := range failures {
		if gone[failures[i].Signature.Group] {
			summaries = append(summaries, failures[i].Verdict.Summary)
		}
	}
	return rewriteColumn(ctx, tx, "handoffs", "report", replacerOf(summaries, "(deleted)").Replace)
}
