package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// LabelCount counts the failures that the rules gave one label. Wrappers are left out.
type LabelCount struct {
	Failed, Flaked int
}

// Tally is what became of the runs that one search found.
type Tally struct {
	States map[FoundState]int
	// Damaged counts the stored runs that have warnings.
	Damaged int
	Labels  map[ci.Label]LabelCount
}

// Now returns the database's time, which the times of found runs follow.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	err = s.pool.QueryRow(ctx, `SELECT now()`).Scan(&now)
	return now, err
}

// PendingSince counts the pending runs of a source that were found at or after a time.
func (s *Store) PendingSince(ctx context.Context, source SourceID, since time.Time) (count int, err error) {
	err = s.pool.QueryRow(ctx, `SELECT count(*) FROM found_runs WHERE source_id = $1 AND state = 'pending' AND found_at >= $2`,
		source, since).Scan(&count)
	return count, err
}

// TallySince sums up the runs of a source that were found at or after a time.
func (s *Store) TallySince(ctx context.Context, source SourceID, since time.Time) (Tally, error) {
	const stored = `ARRAY(SELECT run_id FROM found_runs WHERE source_id = $1 AND found_at >= $2 AND state = 'stored')`
	tally := Tally{States: map[FoundState]int{}}
	err := s.read(ctx, func(tx pgx.Tx) error {
		var state FoundState
		var count int
		rows, _ := tx.Query(ctx, `SELECT state, count(*) FROM found_runs WHERE source_id = $1 AND found_at >= $2 GROUP BY 1`, source, since)
		_, err := pgx.ForEachRow(rows, []any{&state, &count}, func() error { tally.States[state] = count; return nil })
		if err != nil {
			return err
		}
		if tally.Labels, err = countLabels(ctx, tx, stored, source, since); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `SELECT count(*) FROM runs WHERE id IN (SELECT unnest(`+stored+`)) AND cardinality(warnings) > 0`,
			source, since).Scan(&tally.Damaged)
	})
	return tally, err
}

// LabelsSince counts the failures of the runs that finished after a time.
func (s *Store) LabelsSince(ctx context.Context, since time.Time) (map[ci.Label]LabelCount, error) {
	return countLabels(ctx, s.pool, `ARRAY(SELECT id FROM runs WHERE finished > $1)`, since)
}

// countLabels takes an expression for an array of run ids, and its arguments.
func countLabels(ctx context.Context, db querier, runs string, args ...any) (map[ci.Label]LabelCount, error) {
	labels := map[ci.Label]LabelCount{}
	var label ci.Label
	var count LabelCount
	rows, _ := db.Query(ctx, `SELECT label, count(*) FILTER (WHERE NOT flaked), count(*) FILTER (WHERE flaked)
		FROM unnest(`+runs+`) AS run (id), LATERAL (SELECT label, flaked, kind FROM failures WHERE run_id = run.id OFFSET 0) AS f
		WHERE kind <> 'wrapper' GROUP BY 1`, args...)
	_, err := pgx.ForEachRow(rows, []any{&label, &count.Failed, &count.Flaked}, func() error { labels[label] = count; return nil })
	return labels, err
}
