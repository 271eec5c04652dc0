package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// SaveFormerBugs stores, by their ids, how some bugs stood until a moment. It passes over one that has been deleted.
func (s *Store) SaveFormerBugs(ctx context.Context, public bool, until time.Time, bugs map[int64]bug.Former) error {
	var ids []int64
	var bodies [][]byte
	for id, former := range bugs {
		body, err := segment.Pack(&former)
		if err != nil {
			return err
		}
		ids, bodies = append(ids, id), append(bodies, body)
	}
	if ids == nil {
		return nil
	}
	return s.execUnhurried(ctx, `INSERT INTO former_bugs (bug_id, public, until, body)
		SELECT id, $1, $2, body FROM unnest($3::bigint[], $4::bytea[]) AS given (id, body) JOIN bugs USING (id) ORDER BY id FOR KEY SHARE OF bugs
		ON CONFLICT DO NOTHING`, public, until, ids, bodies)
}

// FormerBugs returns, by their ids, how the bugs stood at a moment that have changed since.
func (s *Store) FormerBugs(ctx context.Context, public bool, moment time.Time) (map[int64]*bug.Former, error) {
	all := map[int64]*bug.Former{}
	var id int64
	var body []byte
	rows, _ := s.pool.Query(ctx, `SELECT id, body FROM bugs, LATERAL (
			SELECT body FROM former_bugs WHERE bug_id = id AND public = $1 AND until > $2 ORDER BY until LIMIT 1
		) AS former WHERE created_at <= $2`, public, moment)
	_, err := pgx.ForEachRow(rows, []any{&id, &body}, func() error {
		all[id] = new(bug.Former)
		return segment.Unpack(body, all[id])
	})
	return all, err
}
