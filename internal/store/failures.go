package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// Headline is the little of a failure's text that a list shows.
type Headline struct {
	// Name is the test as the report spelled it.
	Name    string
	Summary string
}

func splitIDs(ids []history.FailureID) (runs []history.RunID, ordinals []int32) {
	for _, id := range ids {
		runs, ordinals = append(runs, id.Run()), append(ordinals, id.Ordinal())
	}
	return runs, ordinals
}

// failuresByID joins the ids in $1 and $2 to their rows. OFFSET 0 holds the
// planner to one index look-up each, even before the table has been analysed.
const failuresByID = `unnest($1::int[], $2::int[]) AS wanted (run_id, ordinal), LATERAL (
	SELECT * FROM failures WHERE run_id = wanted.run_id AND ordinal = wanted.ordinal OFFSET 0) AS f`

// Headlines returns the headline of each failure that exists.
func (s *Store) Headlines(ctx context.Context, ids []history.FailureID) (map[history.FailureID]Headline, error) {
	headlines := make(map[history.FailureID]Headline, len(ids))
	runs, ordinals := splitIDs(ids)
	var run history.RunID
	var ordinal int32
	var headline Headline
	rows, _ := s.pool.Query(ctx, `SELECT f.run_id, f.ordinal, f.name, f.summary FROM `+failuresByID, runs, ordinals)
	_, err := pgx.ForEachRow(rows, []any{&run, &ordinal, &headline.Name, &headline.Summary}, func() error {
		headlines[history.NewFailureID(run, ordinal)] = headline
		return nil
	})
	return headlines, err
}

// Verdicts returns the first-stage verdict of each failure that exists, without its texts.
func (s *Store) Verdicts(ctx context.Context, ids []history.FailureID) (map[history.FailureID]ci.Verdict, error) {
	verdicts := make(map[history.FailureID]ci.Verdict, len(ids))
	runs, ordinals := splitIDs(ids)
	var run history.RunID
	var ordinal int32
	var packed []byte
	rows, _ := s.pool.Query(ctx, `SELECT f.run_id, f.ordinal, f.detail FROM `+failuresByID, runs, ordinals)
	_, err := pgx.ForEachRow(rows, []any{&run, &ordinal, &packed}, func() error {
		detail, err := unpackDetail(packed)
		verdicts[history.NewFailureID(run, ordinal)] = detail.Verdict
		return err
	})
	return verdicts, err
}

func unpackDetail(packed []byte) (detail failureDetail, err error) {
	plain, err := decompress(packed)
	if err == nil {
		err = json.Unmarshal(plain, &detail)
	}
	return detail, err
}

// Failure returns one failure whole, with its message and output.
func (s *Store) Failure(ctx context.Context, id history.FailureID) (failure *ci.Failure, err error) {
	err = s.read(ctx, func(tx pgx.Tx) error {
		failures, _, err := loadFailures(ctx, tx, id.Run(), new(id.Ordinal()))
		if err != nil {
			return err
		}
		if len(failures) == 0 {
			return ErrNotFound
		}
		failure = &failures[0]
		return nil
	})
	return failure, err
}

// Files returns what is kept of a run's build log, and its lists.
func (s *Store) Files(ctx context.Context, id history.RunID) (buildLog ci.Text, lists []ci.Text, err error) {
	err = s.read(ctx, func(tx pgx.Tx) (err error) {
		buildLog, lists, err = loadFiles(ctx, tx, id)
		return err
	})
	return buildLog, lists, notFound(err)
}

// RulesVersion returns the version of the rules behind a run's verdicts.
func (s *Store) RulesVersion(ctx context.Context, id history.RunID) (version string, err error) {
	err = s.pool.QueryRow(ctx, `SELECT rules_version FROM runs WHERE id = $1`, id).Scan(&version)
	return version, notFound(err)
}

// loadFailures returns a run's failures in order, or only the one with the given ordinal, and the ids of their tests.
func loadFailures(ctx context.Context, tx pgx.Tx, run history.RunID, ordinal *int32) ([]ci.Failure, map[ci.TestKey]history.TestID, error) {
	type textRefs struct {
		all, output *contentID
		start, size int
	}
	var refs []textRefs
	tests := map[ci.TestKey]history.TestID{}
	var wanted []contentID
	rows, _ := tx.Query(ctx, `SELECT f.name, f.kind, f.wraps, f.stage, f.flaked, f.informing, f.group_id,
			(SELECT signature FROM groups WHERE id = f.group_id), f.test_id, t.key, t.scope, t.name,
			(SELECT failure_text FROM runs WHERE id = $1), f.text_start, f.output_text, f.detail
		FROM failures f, LATERAL (SELECT * FROM tests WHERE id = f.test_id OFFSET 0) t
		WHERE f.run_id = $1 AND f.ordinal BETWEEN coalesce($2::int, 0) AND coalesce($2::int, $3::int)
		ORDER BY f.position`, run, ordinal, history.MaxOrdinal)
	failures, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (ci.Failure, error) {
		f := ci.Failure{Test: &ci.Test{}}
		var ref textRefs
		var test history.TestID
		var key int64
		var packed []byte
		if err := row.Scan(&f.Name, &f.Kind, &f.Inner, &f.Stage, &f.Flaked, &f.Informing, (*int64)(&f.Signature.Group),
			&f.Signature.Text, &test, &key, &f.Test.Scope, &f.Test.Name, &ref.all, &ref.start, &ref.output, &packed); err != nil {
			return f, err
		}
		detail, err := unpackDetail(packed)
		f.Test.Key, ref.size = ci.TestKey(key), detail.MessageSize
		f.Step, f.Suite, f.Message, f.Output, f.Verdict = detail.Step, detail.Suite, detail.Message, detail.Output, detail.Verdict
		refs, tests[f.Test.Key] = append(refs, ref), test
		if ref.output != nil {
			wanted = append(wanted, *ref.output)
		}
		return f, err
	})
	if err != nil || len(failures) == 0 {
		return nil, nil, err
	}

	texts, err := loadTexts(ctx, tx, append(wanted, *refs[0].all))
	if err != nil {
		return nil, nil, err
	}
	for i, ref := range refs {
		all := texts[*ref.all]
		if ref.start+ref.size > len(all) {
			return nil, nil, fmt.Errorf("run %d: its failure text is missing", run)
		}
		failures[i].Message.Body = all[ref.start : ref.start+ref.size]
		if ref.output != nil {
			failures[i].Output.Body = texts[*ref.output]
		}
	}
	return failures, tests, nil
}

func loadFiles(ctx context.Context, tx pgx.Tx, run history.RunID) (buildLog ci.Text, lists []ci.Text, err error) {
	var ids []contentID
	var files []ci.Text
	if err := tx.QueryRow(ctx, `SELECT file_texts, files FROM runs WHERE id = $1`, run).Scan(&ids, &files); err != nil {
		return buildLog, nil, err
	}
	texts, err := loadTexts(ctx, tx, ids)
	for i, file := range files {
		if file.Body = texts[ids[i]]; file.Part == ci.PartBuildLog {
			buildLog = file
		} else {
			lists = append(lists, file)
		}
	}
	return buildLog, lists, err
}
