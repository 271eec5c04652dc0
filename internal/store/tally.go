package store

import (
	"context"
	"slices"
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
		if tally.Labels, err = countLabels(ctx, tx, `id IN (SELECT unnest(`+stored+`))`, source, since); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `SELECT count(*) FROM runs WHERE id IN (SELECT unnest(`+stored+`)) AND cardinality(warnings) > 0`,
			source, since).Scan(&tally.Damaged)
	})
	return tally, err
}

// LabelsSince counts the failures of the runs that finished after a time. Only their starts have an index, so it misses one that began a week before.
func (s *Store) LabelsSince(ctx context.Context, since time.Time) (map[ci.Label]LabelCount, error) {
	return countLabels(ctx, s.pool, `finished > $1 AND started > $1::timestamptz - interval '7 days'`, since)
}

// countLabels counts the failures of the runs that meet an SQL condition.
func countLabels(ctx context.Context, db querier, condition string, args ...any) (map[ci.Label]LabelCount, error) {
	const runsAtOnce = 1000
	ids, err := runIDs(ctx, db, `SELECT id FROM runs WHERE failures IS NOT NULL AND `+condition, args...)
	labels := map[ci.Label]LabelCount{}
	for batch := range slices.Chunk(ids, runsAtOnce) {
		runs, err := readRuns(ctx, db, `id = ANY($1)`, batch)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			for _, failure := range run.Failures {
				if failure.Kind != ci.KindWrapper {
					labels[failure.Label] = labels[failure.Label].with(failure.Flaked)
				}
			}
		}
	}
	return labels, err
}

func (c LabelCount) with(flaked bool) LabelCount {
	if flaked {
		c.Flaked++
	} else {
		c.Failed++
	}
	return c
}
