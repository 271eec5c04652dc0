package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// TotalsKey names something that was worked out from segments.
type TotalsKey struct {
	Kind string
	// Day is the first that it covers, or 0.
	Day    segment.Day
	Public bool
}

// LoadTotals returns what SaveTotals stored under a key and a stamp, or nil if that is missing or damaged.
func LoadTotals[Totals any](ctx context.Context, s *Store, key TotalsKey, stamp uint64) (*Totals, error) {
	var body []byte
	err := s.pool.QueryRow(ctx, `SELECT body FROM totals WHERE kind = $1 AND day = $2 AND public = $3 AND stamp = $4`,
		key.Kind, key.Day, key.Public, int64(stamp)).Scan(&body)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, err
	}
	if totals := new(Totals); body != nil && segment.Unpack(body, totals) == nil {
		return totals, nil
	}
	return nil, nil
}

// TotalsStamp returns the stamp of what is stored under a key, or 0.
func (s *Store) TotalsStamp(ctx context.Context, key TotalsKey) (uint64, error) {
	var stamp int64
	err := s.pool.QueryRow(ctx, `SELECT coalesce(max(stamp), 0) FROM totals WHERE kind = $1 AND day = $2 AND public = $3`, key.Kind, key.Day, key.Public).Scan(&stamp)
	return uint64(stamp), err
}

// SaveTotals stores totals under a stamp: a hash of all that they were worked out from.
func SaveTotals[Totals any](ctx context.Context, s *Store, key TotalsKey, stamp uint64, totals *Totals) error {
	body, err := segment.Pack(totals)
	if err != nil {
		return err
	}
	return s.execUnhurried(ctx, `INSERT INTO totals (kind, day, public, stamp, body) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (kind, day, public) DO UPDATE SET stamp = $4, body = $5, built_at = now()`, key.Kind, key.Day, key.Public, int64(stamp), body)
}

// execUnhurried does not wait for the disk. It is for what can be worked out again, and any later ordinary commit makes it last.
func (s *Store) execUnhurried(ctx context.Context, sql string, args ...any) error {
	batch := &pgx.Batch{}
	batch.Queue(`SELECT set_config('synchronous_commit', 'off', true)`)
	batch.Queue(sql, args...)
	return s.pool.SendBatch(ctx, batch).Close()
}
