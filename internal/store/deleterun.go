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
	var run *StoredRun
	own := newInUse()
	err := s.changeRuns(ctx, func(w *runWriter) (err error) {
		// The lock that SaveRun takes first, so that no copy slips in meanwhile.
		if _, err := w.tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended(job || '/' || build_id, 0)) FROM runs WHERE id = $1`, id); err != nil {
			return err
		}
		if run, err = lockRun(ctx, w.tx, id); err != nil {
			return err
		}
		if err := own.addRuns(ctx, w.tx, `id = $1`, id); err != nil {
			return err
		}
		failures, err := loadFailures(ctx, w.tx, id, run.Failures)
		if err != nil && !errors.Is(err, errDamaged) {
			return err
		}
		if _, err := w.tx.Exec(ctx, `INSERT INTO deleted_runs SELECT $2, $3, $4, source, path, scope FROM run_places WHERE run_id = $1`,
			id, run.Started, run.Job, run.BuildID); err != nil {
			return err
		}
		return errors.Join(
			w.remove(ctx, []history.RunID{id}, false),
			w.forgetGroups(ctx, run, failures),
			Audit(ctx, w.tx, Act{Actor: actor, Action: "delete run", Subject: run.Source + "/" + run.Path}),
		)
	})
	if err != nil {
		return err
	}
	// Pruning reads every run, and the job's runs of the same days nearly always show that it would find no name to delete.
	beside := newInUse()
	if err := beside.addRuns(ctx, s.pool, `started BETWEEN $1 AND $2 AND job = $3`, run.Started.AddDate(0, 0, -3), run.Started.AddDate(0, 0, 3), run.Job); err != nil {
		return err
	}
	if own.tests.AndNot(&beside.tests); own.tests.IsEmpty() {
		return nil
	}
	return s.Prune(ctx)
}

// forgetGroups takes out what is quoted elsewhere of the causes that only a deleted run had.
// It reads the runs of that day and of those whose segments are out of date, and the keys of all others.
func (w *runWriter) forgetGroups(ctx context.Context, run *StoredRun, failures []ci.Failure) error {
	rows, _ := w.tx.Query(ctx, `WITH unsure (day) AS (SELECT day FROM run_changes UNION SELECT $2::int)
		UPDATE groups SET signature = '' WHERE id = ANY(ARRAY(
			SELECT id FROM unnest($1::bigint[]) AS own (id)
			WHERE NOT EXISTS (SELECT FROM segment_keys WHERE key = id AND marks & $3 <> 0 AND day NOT IN (SELECT day FROM unsure) OFFSET 0)
			EXCEPT SELECT unnest(group_ids) FROM unsure, LATERAL (
				SELECT group_ids FROM runs WHERE started >= to_timestamp(day * 86400::bigint) AND started < to_timestamp((day + 1) * 86400::bigint) AND group_ids && $1 OFFSET 0
			) AS others
		)) RETURNING id`, groupsOf(run.Failures), segment.DayOf(run.Started), int16(segment.Stored))
	alone, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return err
	}
	// A later run with the same cause then stores its signature anew.
	if _, err := w.tx.Exec(ctx, curatedGroups+` DELETE FROM groups WHERE id = ANY($1) AND alias_of IS NULL AND id NOT IN (SELECT id FROM curated)`, alone); err != nil {
		return err
	}
	gone := map[ci.GroupID]bool{}
	for _, id := range alone {
		gone[ci.GroupID(id)] = true
	}
	var summaries []string
	for i := range failures {
		if gone[failures[i].Signature.Group] {
			summaries = append(summaries, failures[i].Verdict.Summary)
		}
	}
	return rewriteColumn(ctx, w.tx, "handoffs", "report", replacerOf(summaries, "(deleted)").Replace)
}
