package store

import (
	"context"
	"fmt"
	"slices"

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

// Headlines returns the headline of each failure that exists.
func (s *Store) Headlines(ctx context.Context, ids []history.FailureID) (map[history.FailureID]Headline, error) {
	headlines := make(map[history.FailureID]Headline, len(ids))
	return headlines, s.eachFailure(ctx, ids, func(id history.FailureID, failure *ci.Failure) {
		headlines[id] = Headline{failure.Name, failure.Verdict.Summary}
	})
}

// Verdicts returns the first-stage verdict of each failure that exists.
func (s *Store) Verdicts(ctx context.Context, ids []history.FailureID) (map[history.FailureID]ci.Verdict, error) {
	verdicts := make(map[history.FailureID]ci.Verdict, len(ids))
	return verdicts, s.eachFailure(ctx, ids, func(id history.FailureID, failure *ci.Failure) { verdicts[id] = failure.Verdict })
}

// eachFailure visits what its page holds of each failure that exists. It reads a page once.
func (s *Store) eachFailure(ctx context.Context, ids []history.FailureID, visit func(history.FailureID, *ci.Failure)) error {
	if len(ids) == 0 {
		return nil
	}
	wanted := make(map[history.FailureID]bool, len(ids))
	var runs, ordinals []int32
	for _, id := range ids {
		wanted[id], runs, ordinals = true, append(runs, int32(id.Run())), append(ordinals, id.Ordinal())
	}
	// OFFSET 0 holds the planner to index look-ups, even before the table has been analysed.
	rows, _ := s.pool.Query(ctx, `SELECT DISTINCT ON (1, 3) p.* FROM unnest($1::int[], $2::int[]) AS wanted (run_id, ordinal), LATERAL (
		SELECT run_id, kind, number, body FROM pages WHERE run_id = wanted.run_id AND kind = $3 AND wanted.ordinal BETWEEN low AND high OFFSET 0) AS p`,
		runs, ordinals, failurePage)
	return eachPage(rows, func(key pageKey, p *page) error {
		for i, block := range p.blocks() {
			if id := history.NewFailureID(key.run, block.ordinal); wanted[id] {
				failure, err := p.failure(i)
				if err != nil {
					return err
				}
				visit(id, &failure)
			}
		}
		return nil
	})
}

// Failure returns one failure whole, with its message and output.
func (s *Store) Failure(ctx context.Context, id history.FailureID) (failure *ci.Failure, err error) {
	err = s.read(ctx, func(tx pgx.Tx) error {
		run, err := readRun(ctx, tx, id.Run())
		if err != nil {
			return err
		}
		at := slices.IndexFunc(run.Failures, func(entry FailureEntry) bool { return entry.Ordinal == id.Ordinal() })
		if at < 0 {
			return ErrNotFound
		}
		failures, err := loadFailures(ctx, tx, run.ID, run.Failures[at:at+1])
		if err == nil {
			failure = &failures[0]
		}
		return err
	})
	return failure, err
}

// Files returns what is kept of a run's build log, and its lists.
func (s *Store) Files(ctx context.Context, id history.RunID) (buildLog ci.Text, lists []ci.Text, err error) {
	return loadFiles(ctx, s.pool, id)
}

// HasLog reports whether any of a run's build log is kept.
func (s *Store) HasLog(ctx context.Context, id history.RunID) (has bool, err error) {
	err = s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pages WHERE run_id = $1 AND kind = $2)`, id, logPage).Scan(&has)
	return has, err
}

// RulesVersion returns the version of the rules behind a run's verdicts.
func (s *Store) RulesVersion(ctx context.Context, id history.RunID) (version string, err error) {
	err = s.pool.QueryRow(ctx, `SELECT rules_version FROM runs WHERE id = $1`, id).Scan(&version)
	return version, notFound(err)
}

// loadPages returns, in order, a run's pages of a kind that hold an ordinal from low to high.
func loadPages(ctx context.Context, db querier, run history.RunID, kind pageKind, low, high int32) ([]*page, error) {
	rows, _ := db.Query(ctx, `SELECT body FROM pages WHERE run_id = $1 AND kind = $2 AND high >= $3 AND low <= $4 ORDER BY number`, run, kind, low, high)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*page, error) {
		var body []byte
		if err := row.Scan(&body); err != nil {
			return nil, err
		}
		p := &page{}
		return p, p.open(body)
	})
}

func loadTexts(ctx context.Context, db querier, run history.RunID, kind pageKind, low, high int32) (all []ownedText, err error) {
	pages, err := loadPages(ctx, db, run, kind, low, high)
	for _, page := range pages {
		for i := range page.textCount() {
			text, err := page.ownedText(i)
			if err != nil {
				return nil, err
			}
			all = append(all, text)
		}
	}
	return all, err
}

// loadFailures returns the whole failure of each of a run's entries.
func loadFailures(ctx context.Context, db querier, run history.RunID, entries []FailureEntry) ([]ci.Failure, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	failures, missing := make([]ci.Failure, len(entries)), len(entries)
	byOrdinal := make(map[int32]*ci.Failure, len(entries))
	low, high := entries[0].Ordinal, entries[0].Ordinal
	for i, entry := range entries {
		byOrdinal[entry.Ordinal], low, high = &failures[i], min(low, entry.Ordinal), max(high, entry.Ordinal)
	}
	pages, err := loadPages(ctx, db, run, failurePage, low, high)
	if err != nil {
		return nil, err
	}
	for _, page := range pages {
		for i, block := range page.blocks() {
			if failure := byOrdinal[block.ordinal]; failure != nil {
				if *failure, err = page.failure(i); err != nil {
					return nil, err
				}
				missing--
			}
		}
	}
	if missing != 0 {
		return nil, fmt.Errorf("%w: run %d lacks the texts of %d failures", errDamaged, run, missing)
	}
	outputs, err := loadTexts(ctx, db, run, outputPage, low, high)
	if err != nil {
		return nil, err
	}
	for _, output := range outputs {
		if failure := byOrdinal[output.ordinal]; failure != nil {
			failure.Output = output.Text
		}
	}
	return failures, fillFailures(ctx, db, failures, entries)
}

// fillFailures completes failures from their entries, with their tests and signatures.
func fillFailures(ctx context.Context, db querier, failures []ci.Failure, entries []FailureEntry) error {
	tests, groups := make([]int32, len(entries)), make([]int64, len(entries))
	for i, entry := range entries {
		entry.fill(&failures[i])
		tests[i], groups[i] = int32(entry.Test), int64(entry.Group)
	}
	var test ci.Test
	var n, key int64
	var signature string
	rows, _ := db.Query(ctx, `SELECT n, coalesce(t.key, -wanted.test), coalesce(t.scope, ''), coalesce(t.name, ''),
			coalesce((SELECT signature FROM groups WHERE id = wanted.group_id), '')
		FROM unnest($1::int[], $2::bigint[]) WITH ORDINALITY AS wanted (test, group_id, n)
		LEFT JOIN LATERAL (SELECT * FROM tests WHERE id = wanted.test OFFSET 0) AS t ON true`, tests, groups)
	_, err := pgx.ForEachRow(rows, []any{&n, &key, &test.Scope, &test.Name, &signature}, func() error {
		test.Key = ci.TestKey(key)
		failures[n-1].Test, failures[n-1].Signature.Text = new(test), signature
		return nil
	})
	return err
}

func loadFiles(ctx context.Context, db querier, run history.RunID) (buildLog ci.Text, lists []ci.Text, err error) {
	logs, err := loadTexts(ctx, db, run, logPage, 0, 0)
	if err != nil {
		return buildLog, nil, err
	}
	if len(logs) > 0 {
		buildLog = logs[0].Text
	}
	texts, err := loadTexts(ctx, db, run, listPage, 0, 0)
	for _, list := range texts {
		lists = append(lists, list.Text)
	}
	return buildLog, lists, err
}

// loadAnalysis returns all that is stored of a run's files, which leaves out Results.
func loadAnalysis(ctx context.Context, db querier, run *StoredRun) (analysis *ci.Analysis, err error) {
	if run.damaged {
		return nil, errDamaged
	}
	analysis = &ci.Analysis{Cases: run.Cases, Warnings: slices.Clone(run.Warnings), Children: run.Children, RulesVersion: run.rulesVersion}
	if analysis.Failures, err = loadFailures(ctx, db, run.ID, run.Failures); err != nil {
		return nil, err
	}
	analysis.BuildLog, analysis.Lists, err = loadFiles(ctx, db, run.ID)
	return analysis, err
}
