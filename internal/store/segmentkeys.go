package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// KeyDay is a day on which a key shows.
type KeyDay struct {
	Key segment.Key
	Day segment.Day
	segment.Sighting
}

// DaysOf returns the days on which the keys show, oldest first. With public it knows only the public runs.
func (s *Store) DaysOf(ctx context.Context, keys []segment.Key, public bool) ([]KeyDay, error) {
	return s.keyDays(ctx, keys, public, 0, nil)
}

// FirstDaysOf is DaysOf for no more than the first two days of each key. A run can end on the day after its own.
func (s *Store) FirstDaysOf(ctx context.Context, keys []segment.Key, public bool) ([]KeyDay, error) {
	return s.keyDays(ctx, keys, public, 0, new(2))
}

// FirstMergedDaysOf is DaysOf for the first day on which each key shows in merged code.
func (s *Store) FirstMergedDaysOf(ctx context.Context, keys []segment.Key, public bool) ([]KeyDay, error) {
	return s.keyDays(ctx, keys, public, segment.Merged.Among(public), new(1))
}

func (s *Store) keyDays(ctx context.Context, keys []segment.Key, public bool, marks segment.Marks, limit *int) ([]KeyDay, error) {
	rows, _ := s.pool.Query(ctx, `SELECT found.* FROM unnest($1::bigint[]) AS wanted (id), LATERAL (
		SELECT key, day, first, first_public, marks FROM segment_keys WHERE key = id AND (first_public > 0 OR NOT $2) AND marks & $4 = $4
		ORDER BY day LIMIT $3) AS found ORDER BY day`, keys, public, limit, marks)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (found KeyDay, err error) {
		if err = row.Scan(&found.Key, &found.Day, &found.First, &found.FirstPublic, &found.Marks); public {
			found.Sighting = found.Public()
		}
		return found, err
	})
}

// RunKeys picks the stored runs that meet any of its fields.
type RunKeys struct {
	ID      history.RunID
	Paths   []string
	BuildID string
}

// RunDay is a stored run, and the day whose segment holds it.
type RunDay struct {
	ID  history.RunID
	Day segment.Day
	// Source is where the run was read, at one of the paths if any were given.
	Source string
}

// FindRuns returns runs, newest first. With public it returns no private one.
func (s *Store) FindRuns(ctx context.Context, keys RunKeys, public bool) ([]RunDay, error) {
	rows, _ := s.pool.Query(ctx, `SELECT runs.id, started, coalesce(found.source, runs.source) FROM (
			SELECT $1::int, NULL UNION ALL SELECT run_id, source FROM run_places WHERE path = ANY($2)
			UNION ALL SELECT id, NULL FROM runs WHERE build_id = $3 AND $3 <> ''
		) AS found (id, source), LATERAL (SELECT * FROM runs WHERE id = found.id OFFSET 0) AS runs
		WHERE NOT (private AND $4) ORDER BY started DESC, runs.id DESC`, keys.ID, keys.Paths, keys.BuildID, public)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (run RunDay, err error) {
		var started time.Time
		err = row.Scan(&run.ID, &started, &run.Source)
		run.Day = segment.DayOf(started)
		return run, err
	})
}

// HasGroup reports whether a run has been stored with a failure of the group.
func (s *Store) HasGroup(ctx context.Context, id ci.GroupID) (has bool, err error) {
	err = s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM groups WHERE id = $1)`, int64(id)).Scan(&has)
	return has, err
}
