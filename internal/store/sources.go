package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// SourceID identifies a source.
type SourceID int32

// Progress says how far ingestion has come.
type Progress struct {
	Pending     int              `json:"pending" doc:"Runs found and not yet read, plus one for each source whose first search is under way."`
	SetAside    int              `json:"set_aside" doc:"Runs that keep failing to be read."`
	LagSeconds  float64          `json:"lag_seconds" doc:"The greatest lag of a source."`
	Backfilling bool             `json:"backfilling" doc:"Whether older runs are still being found or read."`
	Sources     []SourceProgress `json:"sources"`
}

// SourceProgress says how far ingestion has come with one source.
type SourceProgress struct {
	Source      string     `json:"source"`
	PollSeconds float64    `json:"poll_seconds" doc:"Zero for a source that was read once and is not followed."`
	LastPoll    *time.Time `json:"last_poll,omitempty" doc:"When the last successful poll began."`
	Error       string     `json:"error,omitempty" doc:"Why the last poll failed."`
	LagSeconds  float64    `json:"lag_seconds" doc:"How long a poll is overdue, or a fresh run has waited, whichever is longer."`
	Searching   bool       `json:"searching" doc:"Whether the first search for runs is under way."`
	Pending     int        `json:"pending" doc:"Runs found and not yet read."`
	Backfill    int        `json:"backfill" doc:"How many of the pending runs belong to a backfill."`
	Open        int        `json:"open" doc:"Runs that have started and not finished."`
	SetAside    int        `json:"set_aside"`
}

// stallAfter is the lag that no healthy source reaches.
const stallAfter = 5 * time.Minute

// Stalled reports whether new runs of some source have stopped arriving in time.
func (p Progress) Stalled() bool { return p.LagSeconds > stallAfter.Seconds() }

// Progress returns the state of every source.
func (s *Store) Progress(ctx context.Context) (Progress, error) {
	rows, _ := s.pool.Query(ctx, `SELECT name, extract(epoch FROM poll)::float8, polled_at, error,
			CASE WHEN poll = '0' THEN 0 ELSE round(extract(epoch FROM
				greatest('0', now() - coalesce(polled_at, added_at) - poll, now() - waiting_since)), 1) END::float8,
			searching_until > now(), pending, backfill, open, set_aside
		FROM sources, LATERAL (SELECT
				count(*) FILTER (WHERE state = 'pending') AS pending,
				count(*) FILTER (WHERE state = 'pending' AND NOT fresh) AS backfill,
				min(found_at) FILTER (WHERE state = 'pending' AND fresh) AS waiting_since,
				count(*) FILTER (WHERE state = 'open') AS open,
				count(*) FILTER (WHERE state = 'set_aside') AS set_aside
			FROM found_runs WHERE source_id = sources.id AND state IN ('pending', 'open', 'set_aside')) AS runs
		ORDER BY name`)
	sources, err := pgx.CollectRows(rows, pgx.RowToStructByPos[SourceProgress])
	progress := Progress{Sources: sources}
	for _, source := range sources {
		progress.Pending += source.Pending
		if source.Searching {
			progress.Pending++
		}
		progress.SetAside += source.SetAside
		progress.LagSeconds = max(progress.LagSeconds, source.LagSeconds)
		progress.Backfilling = progress.Backfilling || source.Searching || source.Backfill > 0
	}
	return progress, err
}

// searchLease outlasts the heartbeats that renew it, and ends the search of a process that died.
const searchLease = `now() + interval '1 minute'`

// AddSource registers a source whose search is about to begin, and returns when
// it was last followed, if ever. A poll interval of zero leaves the source's as it is.
func (s *Store) AddSource(ctx context.Context, name string, poll time.Duration) (id SourceID, followed *time.Time, err error) {
	err = s.pool.QueryRow(ctx, `WITH before AS (SELECT polled_at FROM sources WHERE name = $1 AND poll > '0')
		INSERT INTO sources (name, poll, searching_until) VALUES ($1, $2, `+searchLease+`)
		ON CONFLICT (name) DO UPDATE SET searching_until = excluded.searching_until,
			poll = CASE WHEN excluded.poll = '0' THEN sources.poll ELSE excluded.poll END
		RETURNING id, (SELECT polled_at FROM before)`, name, poll).Scan(&id, &followed)
	return id, followed, err
}

// SetSearching says whether the search for a source's runs is still under way.
// A search lapses unless this is called again within a minute.
func (s *Store) SetSearching(ctx context.Context, id SourceID, searching bool) error {
	_, err := s.pool.Exec(ctx, `UPDATE sources SET searching_until = CASE WHEN $2 THEN `+searchLease+` ELSE '-infinity' END
		WHERE id = $1 AND ($2 OR searching_until > now())`, id, searching)
	return err
}

// RecordPoll notes a successful poll. If the one before failed, the runs that
// were set aside meanwhile get another try.
func (s *Store) RecordPoll(ctx context.Context, id SourceID, took time.Duration) error {
	batch := &pgx.Batch{}
	batch.Queue(`UPDATE found_runs SET due_at = now() WHERE source_id = $1 AND state = 'set_aside' AND NOT queued
		AND EXISTS (SELECT FROM sources WHERE id = $1 AND error <> '')`, id)
	batch.Queue(`UPDATE sources SET polled_at = now() - $2::interval, error = '', searching_until = '-infinity' WHERE id = $1`, id, took)
	return s.pool.SendBatch(ctx, batch).Close()
}

// RecordPollError notes why a poll failed.
func (s *Store) RecordPollError(ctx context.Context, id SourceID, problem string) error {
	_, err := s.pool.Exec(ctx, `UPDATE sources SET error = $2 WHERE id = $1`, id, problem)
	return err
}

// ForgetSource drops a source's status and its unread runs. Its stored runs stay.
func (s *Store) ForgetSource(ctx context.Context, actor, name string) error {
	return s.write(ctx, &Act{Actor: actor, Action: "forget source", Subject: name}, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `DELETE FROM sources WHERE name = $1 RETURNING name`, name).Scan(&name)
	})
}
