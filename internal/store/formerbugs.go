package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history/bug"
)

// SaveFormerBugs stores, by their ids, how some bugs stood until a moment. It passes over one that has been deleted.
func (s *Store) SaveFormerBugs(ctx context.Context, public bool, until time.Time, bugs map[int64]bug.Former) error {
	var ids []int64
	var fixes []bug.FormerFix
	var showings []bug.Showings
	for id, former := range bugs {
		ids, fixes, showings = append(ids, id), append(fixes, former.FormerFix), append(showings, former.Showings)
	}
	if ids == nil {
		return nil
	}
	_, err := s.pool.Exec(ctx, `INSERT INTO former_bugs (bug_id, public, until, fix, showings)
		SELECT id, $1, $2, fix, showings FROM unnest($3::bigint[], $4::jsonb[], $5::bytea[]) AS given (id, fix, showings)
		JOIN bugs USING (id) ORDER BY id FOR KEY SHARE OF bugs ON CONFLICT DO NOTHING`, public, until, ids, fixes, showings)
	return err
}

// FormerBugs returns, by their ids, how the bugs stood at a moment that have changed since.
func (s *Store) FormerBugs(ctx context.Context, public bool, moment time.Time) (map[int64]*bug.Former, error) {
	all := map[int64]*bug.Former{}
	var id int64
	var fix, showings []byte
	rows, _ := s.pool.Query(ctx, `SELECT id, fix, showings FROM bugs, LATERAL (
			SELECT fix, showings FROM former_bugs WHERE bug_id = id AND public = $1 AND until > $2 ORDER BY until LIMIT 1
		) AS former WHERE created_at <= $2`, public, moment)
	_, err := pgx.ForEachRow(rows, []any{&id, &fix, &showings}, func() error {
		all[id] = &bug.Former{Showings: showings}
		return json.Unmarshal(fix, &all[id].FormerFix)
	})
	return all, err
}

// DropFormerBugs forgets how bugs stood before a time.
func (s *Store) DropFormerBugs(ctx context.Context, cutoff time.Time) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM former_bugs WHERE until < $1`, cutoff)
	return err
}
