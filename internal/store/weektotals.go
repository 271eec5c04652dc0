package store

import (
	"context"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/jackc/pgx/v5"
)

// SubjectKind says what the subjects of some weekly totals are. The numbers are stored, and start at 1.
type SubjectKind int16

// WeekTotal is what one week holds of one subject, as a segment.Coder wrote it.
type WeekTotal struct {
	Kind    SubjectKind
	Subject int64
	Body    []byte
}

// WeekTotals is some or all of one week's.
type WeekTotals struct {
	// Stamp is a hash of all that they were worked out from.
	Stamp uint64
	// Names are their coder's.
	Names  []string
	Totals []WeekTotal
}

// lockWeekTotals, with a week, orders the writers of that week's totals.
const lockWeekTotals = 0x666c6f77

// SaveWeekTotals replaces a week's totals.
func (s *Store) SaveWeekTotals(ctx context.Context, week segment.Day, public bool, all WeekTotals) error {
	names, err := segment.Pack(&all.Names)
	if err != nil {
		return err
	}
	rows := append(slices.Clip(all.Totals), WeekTotal{Subject: int64(all.Stamp), Body: names})
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		batch := &pgx.Batch{}
		batch.Queue(`SELECT set_config('synchronous_commit', 'off', true), pg_advisory_xact_lock($1, $2)`, lockWeekTotals, week)
		batch.Queue(`DELETE FROM week_totals WHERE week = $1 AND public = $2`, week, public)
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"week_totals"}, []string{"week", "public", "kind", "subject", "body"}, pgx.CopyFromSlice(len(rows), func(i int) ([]any, error) {
			return []any{int32(week), public, int16(rows[i].Kind), rows[i].Subject, rows[i].Body}, nil
		}))
		return err
	})
}

// WeekTotals returns the totals of some subjects, for each of the weeks that has any.
// A subject that such a week lacks did not show in it.
func (s *Store) WeekTotals(ctx context.Context, weeks []segment.Day, public bool, kind SubjectKind, subjects []int64) (map[segment.Day]*WeekTotals, error) {
	// One statement, so that each week's rows are of one writing.
	rows, _ := s.pool.Query(ctx, `SELECT wanted.week, found.* FROM unnest($1::int[]) AS wanted (week), LATERAL (
			SELECT kind, subject, body FROM week_totals WHERE week = wanted.week AND public = $2 AND kind = 0
			UNION ALL SELECT kind, subject, body FROM week_totals WHERE week = wanted.week AND public = $2 AND kind = $3 AND subject = ANY($4) OFFSET 0
		) AS found`, weeks, public, kind, subjects)
	whole, totals := map[segment.Day]*WeekTotals{}, map[segment.Day][]WeekTotal{}
	var week segment.Day
	var row WeekTotal
	_, err := pgx.ForEachRow(rows, []any{&week, &row.Kind, &row.Subject, &row.Body}, func() error {
		if head := (WeekTotals{Stamp: uint64(row.Subject)}); row.Kind != 0 {
			totals[week] = append(totals[week], row)
		} else if segment.Unpack(row.Body, &head.Names) == nil {
			whole[week] = &head
		}
		return nil
	})
	for week, head := range whole {
		head.Totals = totals[week]
	}
	return whole, err
}
