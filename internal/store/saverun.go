package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// SaveOptions adds to SaveRun.
type SaveOptions struct {
	// InTx runs inside the run's transaction, to queue follow-up jobs or record progress.
	InTx func(ctx context.Context, tx pgx.Tx, id history.RunID) error
}

// SaveRun stores a run in one transaction, replacing an earlier reading of it.
// Failures that both readings hold keep their ids.
func (s *Store) SaveRun(ctx context.Context, run *ci.Run, analysis *ci.Analysis, options SaveOptions) (history.RunID, error) {
	var id history.RunID
	packed, err := s.pack(ctx, analysis)
	if err == nil {
		err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
			if id, err = replaceRun(ctx, tx, run, analysis, packed, false); err != nil {
				return err
			}
			if err := queuePull(ctx, tx, run); err != nil {
				return err
			}
			if options.InTx != nil {
				if err := options.InTx(ctx, tx, id); err != nil {
					return err
				}
			}
			return publishRuns(ctx, tx, id)
		})
	}
	if err != nil {
		return 0, fmt.Errorf("storing %s: %w", run.Path, err)
	}
	return id, nil
}

// runColumns and runFields list a ci.Run's columns and fields in one order.
const runColumns = `source, path, private, job, build_id, type, result, started, finished, repo, branch, commit,
	pulls, payload, test_binary, optional, cluster, rerun_command, description, url`

func runFields(r *ci.Run) []any {
	return []any{
		&r.Source, &r.Path, &r.Private, &r.Job, &r.BuildID, &r.Type, &r.Result, &r.Started, &r.Finished, &r.Repo, &r.Branch, &r.Commit,
		&r.Pulls, &r.Payload, &r.TestBinary, &r.Optional, &r.Cluster, &r.RerunCommand, &r.Description, &r.URL,
	}
}

var upsertRun = func() string {
	columns := runColumns + `, cases, warnings, rules_version, aggregated, listed_set, skipped_set, failure_text, file_texts, files`
	var placeholders []string
	for i := range strings.Count(columns, ",") + 1 {
		placeholders = append(placeholders, fmt.Sprintf("$%d", i+1))
	}
	return fmt.Sprintf(`INSERT INTO runs (%[1]s) VALUES (%[2]s)
		ON CONFLICT (source, path) DO UPDATE SET (%[1]s) = (%[2]s) RETURNING id, next_ordinal`,
		columns, strings.Join(placeholders, ", "))
}()

// earlierFailure is what a failure keeps from an earlier reading.
type earlierFailure struct {
	ordinal int32
	group   ci.GroupID
}

// replaceRun writes a run and its failures. The run's row lock orders writers of
// one run. With keepGroups, failures stay in their groups whatever their new signatures.
func replaceRun(ctx context.Context, tx pgx.Tx, run *ci.Run, analysis *ci.Analysis, packed *packedRun, keepGroups bool) (history.RunID, error) {
	var id history.RunID
	var nextOrdinal int32
	earlier := map[int64]earlierFailure{}
	batch := &pgx.Batch{}
	batch.Queue(`SELECT pg_advisory_xact_lock_shared($1)`, lockTexts)
	batch.Queue(upsertRun, append(runFields(run), analysis.Cases, analysis.Warnings, analysis.RulesVersion,
		packed.aggregated, packed.listedSet, packed.skippedSet, packed.failureText, packed.fileTexts, packed.files)...,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&id, &nextOrdinal) })
	batch.Queue(`DELETE FROM failures WHERE run_id = (SELECT id FROM runs WHERE source = $1 AND path = $2)
		RETURNING slot, ordinal, group_id`, run.Source, run.Path,
	).Query(func(rows pgx.Rows) error {
		var slot int64
		var failure earlierFailure
		_, err := pgx.ForEachRow(rows, []any{&slot, &failure.ordinal, (*int64)(&failure.group)}, func() error {
			earlier[slot], nextOrdinal = failure, max(nextOrdinal, failure.ordinal+1)
			return nil
		})
		return err
	})
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return 0, err
	}

	for i := range packed.failures {
		failure := &packed.failures[i]
		before, known := earlier[failure.slot]
		if !known {
			before.ordinal = nextOrdinal
			nextOrdinal++
		}
		failure.ordinal = before.ordinal
		if known && keepGroups {
			failure.group = before.group
		}
	}
	if nextOrdinal > history.MaxOrdinal {
		return 0, fmt.Errorf("the run has more than %d failures", history.MaxOrdinal)
	}

	batch = &pgx.Batch{}
	if len(earlier) > 0 {
		batch.Queue(`UPDATE runs SET next_ordinal = $2 WHERE id = $1`, id, nextOrdinal)
	}
	queueSets(batch, packed.sets)
	packed.texts.queue(batch)
	if len(packed.failures) > 0 {
		queueGroups(batch, packed.failures)
		queueFailures(batch, id, packed.failures)
	}
	return id, tx.SendBatch(ctx, batch).Close()
}

func queueSets(batch *pgx.Batch, sets map[contentID][]byte) {
	ids := sortedIDs(sets)
	var bitmaps [][]byte
	for _, id := range ids {
		bitmaps = append(bitmaps, sets[id])
	}
	batch.Queue(`INSERT INTO test_sets (id, bitmap) SELECT * FROM unnest($1::uuid[], $2::bytea[]) ON CONFLICT DO NOTHING`, ids, bitmaps)
}

// queueGroups records each signature. A new signature whose failure stays in
// another group becomes that group's alias, so that later failures join it.
func queueGroups(batch *pgx.Batch, failures []packedFailure) {
	byID := map[int64]*packedFailure{}
	for i := range slices.Backward(failures) {
		byID[int64(failures[i].Signature.Group)] = &failures[i]
	}
	ids := slices.Sorted(maps.Keys(byID))
	var signatures []string
	var keptIn []int64
	for _, id := range ids {
		signatures, keptIn = append(signatures, byID[id].Signature.Text), append(keptIn, int64(byID[id].group))
	}
	batch.Queue(`INSERT INTO groups (id, signature, alias_of)
		SELECT id, signature, nullif(kept_in, id) FROM unnest($1::bigint[], $2::text[], $3::bigint[]) AS new (id, signature, kept_in)
		ON CONFLICT DO NOTHING`, ids, signatures, keptIn)
}

// column picks one field from each failure, for unnest.
func column[T any](failures []packedFailure, field func(*packedFailure) T) []T {
	values := make([]T, len(failures))
	for i := range failures {
		values[i] = field(&failures[i])
	}
	return values
}

func queueFailures(batch *pgx.Batch, run history.RunID, failures []packedFailure) {
	type f = packedFailure
	batch.Queue(`INSERT INTO failures (run_id, slot, group_id, ordinal, wraps, test_id, text_start, text_end, output_text,
			flaked, informing, before_change, kind, stage, label, confidence, rule, name, summary, detail, position)
		SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::int[], $5::int[], $6::int[], $7::int[], $8::int[], $9::uuid[],
			$10::bool[], $11::bool[], $12::bool[], $13::text[], $14::text[], $15::text[], $16::text[], $17::text[],
			$18::text[], $19::text[], $20::bytea[], ARRAY(SELECT generate_series(0, cardinality($2::bigint[]) - 1)))`,
		run,
		column(failures, func(f *f) int64 { return f.slot }),
		column(failures, func(f *f) int64 { return int64(f.group) }),
		column(failures, func(f *f) int32 { return f.ordinal }),
		column(failures, func(f *f) int { return f.Inner }),
		column(failures, func(f *f) int32 { return int32(f.test) }),
		column(failures, func(f *f) int { return f.textStart }),
		column(failures, func(f *f) int { return f.textEnd }),
		column(failures, func(f *f) *contentID { return f.output }),
		column(failures, func(f *f) bool { return f.Flaked }),
		column(failures, func(f *f) bool { return f.Informing }),
		column(failures, func(f *f) bool { return f.Verdict.BeforeChange }),
		column(failures, func(f *f) string { return string(f.Kind) }),
		column(failures, func(f *f) string { return string(f.Stage) }),
		column(failures, func(f *f) string { return string(f.Verdict.Label) }),
		column(failures, func(f *f) string { return string(f.Verdict.Confidence) }),
		column(failures, func(f *f) string { return f.Verdict.Rule }),
		column(failures, func(f *f) string { return f.Name }),
		column(failures, func(f *f) string { return f.Verdict.Summary }),
		column(failures, func(f *f) []byte { return f.detail }),
	)
}

// publishRuns puts runs on the change feed. It must be the transaction's last
// statement: it makes every other writer wait until the commit.
func publishRuns(ctx context.Context, tx pgx.Tx, ids ...history.RunID) error {
	_, err := tx.Exec(ctx, `WITH raised AS (UPDATE revisions SET runs = runs + 1 RETURNING runs)
		INSERT INTO run_changes SELECT unnest($1::int[]), runs FROM raised
		ON CONFLICT (run_id) DO UPDATE SET revision = excluded.revision`, ids)
	return err
}

// DeleteRuns removes runs and their failures. DropUnusedTexts frees their texts.
func (s *Store) DeleteRuns(ctx context.Context, ids []history.RunID) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		batch := &pgx.Batch{}
		batch.Queue(`DELETE FROM runs WHERE id = ANY($1)`, ids)
		batch.Queue(`DELETE FROM failures WHERE run_id = ANY($1)`, ids)
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		return publishRuns(ctx, tx, ids...)
	})
}
