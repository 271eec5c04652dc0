package store

import (
	"context"

	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/jackc/pgx/v5"
)

// BugKey names a bug, and by a hash the match and fix that something was counted for.
type BugKey struct {
	Bug   int64
	Stamp uint64
}

// BugTotals is what the days before a Monday held on a bug.
type BugTotals struct {
	BugKey
	Until segment.Day
	// Days is a hash of the days and corrections that were counted.
	Days uint64
	*bug.Totals
}

func splitKeys(keys []BugKey) (bugs, stamps []int64) {
	for _, key := range keys {
		bugs, stamps = append(bugs, key.Bug), append(stamps, int64(key.Stamp))
	}
	return bugs, stamps
}

// SaveBugTotals stores totals, and drops the same bugs' that end on none of the kept Mondays, if any are given.
// It passes over a bug that has been deleted.
func (s *Store) SaveBugTotals(ctx context.Context, public bool, totals []BugTotals, kept []segment.Day) (err error) {
	keys, untils, days, bodies := make([]BugKey, len(totals)), make([]segment.Day, len(totals)), make([]int64, len(totals)), make([][]byte, len(totals))
	for i, of := range totals {
		keys[i], untils[i], days[i] = of.BugKey, of.Until, int64(of.Days)
		if bodies[i], err = segment.Pack(of.Totals); err != nil {
			return err
		}
	}
	bugs, stamps := splitKeys(keys)
	return s.execUnhurried(ctx, `WITH dropped AS (DELETE FROM bug_totals WHERE bug_id = ANY($2) AND public = $1 AND until <> ALL($7::int[]))
		INSERT INTO bug_totals (bug_id, public, stamp, until, days, body)
		SELECT id, $1, stamp, until, days, body FROM unnest($2::bigint[], $3::bigint[], $4::int[], $5::bigint[], $6::bytea[]) AS given (id, stamp, until, days, body)
		JOIN bugs USING (id) ORDER BY id FOR KEY SHARE OF bugs
		ON CONFLICT (bug_id, public, until) DO UPDATE SET stamp = excluded.stamp, days = excluded.days, body = excluded.body`,
		public, bugs, stamps, untils, days, bodies, kept)
}

// NewestBugTotals returns, by the bugs' ids, the newest whole totals that end from one Monday to another and will do.
func (s *Store) NewestBugTotals(ctx context.Context, public bool, keys []BugKey, from, to segment.Day, willDo func(BugTotals) bool) (map[int64]BugTotals, error) {
	all := map[int64]BugTotals{}
	if len(keys) == 0 {
		return all, nil
	}
	bugs, stamps := splitKeys(keys)
	var found BugTotals
	var stamp, days int64
	var body []byte
	rows, _ := s.pool.Query(ctx, `SELECT bug_id, stamp, until, days, body FROM unnest($2::bigint[], $3::bigint[]) AS wanted (bug_id, stamp)
		JOIN bug_totals USING (bug_id, stamp) WHERE public = $1 AND until BETWEEN $4 AND $5 ORDER BY until DESC`, public, bugs, stamps, from, to)
	_, err := pgx.ForEachRow(rows, []any{&found.Bug, &stamp, &found.Until, &days, &body}, func() error {
		found.Stamp, found.Days, found.Totals = uint64(stamp), uint64(days), new(bug.Totals)
		if all[found.Bug].Totals == nil && segment.Unpack(body, found.Totals) == nil && willDo(found) {
			all[found.Bug] = found
		}
		return nil
	})
	return all, err
}

// SaveBugWeek stores the causes that each of some bugs had in a week.
func (s *Store) SaveBugWeek(ctx context.Context, week segment.Day, public bool, keys []BugKey, causes []bug.Showings) error {
	bugs, stamps := splitKeys(keys)
	return s.execUnhurried(ctx, `WITH given AS (SELECT * FROM unnest($3::bigint[], $4::bigint[], $5::bytea[]) AS given (id, stamp, body)),
		dropped AS (DELETE FROM bug_weeks WHERE week = $1 AND public = $2 AND bug_id = ANY(ARRAY(SELECT id FROM given WHERE body IS NULL)))
		INSERT INTO bug_weeks (week, public, bug_id, stamp, body)
		SELECT $1, $2, id, stamp, body FROM given JOIN bugs USING (id) WHERE body IS NOT NULL ORDER BY id FOR KEY SHARE OF bugs
		ON CONFLICT (week, public, bug_id) DO UPDATE SET stamp = excluded.stamp, body = excluded.body`, week, public, bugs, stamps, causes)
}

// BugWeeks returns the causes that bugs had in the weeks from one Monday up to another.
func (s *Store) BugWeeks(ctx context.Context, from, to segment.Day, public bool) (map[BugKey][]bug.Showings, error) {
	all := map[BugKey][]bug.Showings{}
	var id, stamp int64
	var body []byte
	rows, _ := s.pool.Query(ctx, `SELECT bug_id, stamp, body FROM bug_weeks WHERE week >= $1 AND week < $2 AND public = $3`, from, to, public)
	_, err := pgx.ForEachRow(rows, []any{&id, &stamp, &body}, func() error {
		key := BugKey{id, uint64(stamp)}
		all[key] = append(all[key], body)
		return nil
	})
	return all, err
}
