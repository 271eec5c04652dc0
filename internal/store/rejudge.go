package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// RunsNotJudgedBy returns the runs whose verdicts come from another version of the rules, newest first.
func (s *Store) RunsNotJudgedBy(ctx context.Context, rulesVersion string) ([]history.RunID, error) {
	rows, _ := s.pool.Query(ctx, `SELECT id FROM runs WHERE rules_version <> $1 ORDER BY finished DESC`, rulesVersion)
	return pgx.CollectRows(rows, pgx.RowTo[history.RunID])
}

// Rejudge loads a run's failures and texts, lets judge give them new verdicts and
// a new RulesVersion, and stores those. Failures keep their ids and groups. The
// analysis that judge gets has no Results. A run that is gone is passed over.
func (s *Store) Rejudge(ctx context.Context, id history.RunID, judge func(*ci.Run, *ci.Analysis)) error {
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock_shared($1)`, lockTexts); err != nil {
			return err
		}
		packed := &packedRun{texts: textBatch{}}
		run, analysis := &ci.Run{}, &ci.Analysis{}
		err := tx.QueryRow(ctx, `SELECT `+runColumns+`, cases, warnings, rules_version, aggregated, listed_set, skipped_set, file_texts, files
			FROM runs WHERE id = $1 FOR UPDATE`, id,
		).Scan(append(runFields(run), &analysis.Cases, &analysis.Warnings, &analysis.RulesVersion,
			&packed.aggregated, &packed.listedSet, &packed.skippedSet, &packed.fileTexts, &packed.files)...)
		if err != nil {
			return err
		}
		var tests map[ci.TestKey]history.TestID
		if analysis.Failures, tests, err = loadFailures(ctx, tx, id, nil); err != nil {
			return err
		}
		if analysis.BuildLog, analysis.Lists, err = loadFiles(ctx, tx, id); err != nil {
			return err
		}

		judge(run, analysis)
		// Judging may have put the failures in a new order.
		ids := make([]history.TestID, len(analysis.Failures))
		for i := range analysis.Failures {
			ids[i] = tests[analysis.Failures[i].Test.Key]
		}
		if err := packed.addFailures(analysis.Failures, ids); err != nil {
			return err
		}
		if _, err := replaceRun(ctx, tx, run, analysis, packed, true); err != nil {
			return err
		}
		for _, failure := range packed.failures {
			if failure.group != failure.Signature.Group {
				return errors.Join(publishCuration(ctx, tx), publishRuns(ctx, tx, id))
			}
		}
		return publishRuns(ctx, tx, id)
	})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("reclassifying run %d: %w", id, err)
	}
	return nil
}
