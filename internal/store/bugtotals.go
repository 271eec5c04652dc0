package store

import (
	"context"

	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/jackc/pgx/v5"
)

// BugTotalsKey names one bug's totals. The stamp is a hash of what they were counted for.
type BugTotalsKey struct {
	Bug   int64
	Stamp uint64
}

func splitKeys(keys []BugTotalsKey) (bugs, stamps []int64) {
	for _, key := range keys {
		bugs, stamps = append(bugs, key.Bug), append(stamps, int64(key.Stamp))
	}
	return bugs, stamps
}

// SaveBugTotals stores totals under each key. It passes over a bug that has been deleted.
func (s *Store) SaveBugTotals(ctx context.Context, public bool, keys []BugTotalsKey, totals []*bug.Totals) (err error) {
	bodies := make([][]byte, len(totals))
	for i := range totals {
		if bodies[i], err = segment.Pack(totals[i]); err != nil {
			return err
		}
	}
	bugs, stamps := splitKeys(keys)
	return s.execUnhurried(ctx, `INSERT INTO bug_totals (bug_id, public, stamp, body)
		SELECT id, $1, stamp, body FROM unnest($2::bigint[], $3::bigint[], $4::bytea[]) AS given (id, stamp, body) JOIN bugs USING (id) ORDER BY id FOR KEY SHARE OF bugs
		ON CONFLICT (bug_id, public) DO UPDATE SET stamp = excluded.stamp, body = excluded.body`, public, bugs, stamps, bodies)
}

// BugTotals returns, by the bugs' ids, the totals that are stored under the keys and are whole.
func (s *Store) BugTotals(ctx context.Context, public bool, keys []BugTotalsKey) (map[int64]*bug.Totals, error) {
	all := map[int64]*bug.Totals{}
	if len(keys) == 0 {
		return all, nil
	}
	bugs, stamps := splitKeys(keys)
	var id int64
	var body []byte
	rows, _ := s.pool.Query(ctx, `SELECT bug_id, body FROM unnest($2::bigint[], $3::bigint[]) AS wanted (bug_id, stamp) JOIN bug_totals USING (bug_id, stamp)
		WHERE public = $1`, public, bugs, stamps)
	_, err := pgx.ForEachRow(rows, []any{&id, &body}, func() error {
		if totals := new(bug.Totals); segment.Unpack(body, totals) == nil {
			all[id] = totals
		}
		return nil
	})
	return all, err
}
