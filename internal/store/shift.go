package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Assignment says who looks after a group, and until when it is set aside.
type Assignment struct {
	Owner        string     `json:"owner,omitempty"`
	SnoozedUntil *time.Time `json:"snoozed_until,omitempty"`
}

// Assignments returns every group's assignment, under the id that it was made for.
func (s *Store) Assignments(ctx context.Context) (map[ci.GroupID]Assignment, error) {
	assignments := map[ci.GroupID]Assignment{}
	var group int64
	var assignment Assignment
	rows, _ := s.pool.Query(ctx, `SELECT group_id, owner, CASE WHEN snoozed_until > now() THEN snoozed_until END
		FROM assignments WHERE owner <> '' OR snoozed_until > now()`)
	_, err := pgx.ForEachRow(rows, []any{&group, &assignment.Owner, &assignment.SnoozedUntil}, func() error {
		assignments[ci.GroupID(group)] = assignment
		return nil
	})
	return assignments, err
}

// SetOwner gives groups an owner, or none.
func (s *Store) SetOwner(ctx context.Context, act Act, groups []ci.GroupID, owner string) error {
	return s.assign(ctx, act, groups, `INSERT INTO assignments (group_id, owner) SELECT DISTINCT unnest($1::bigint[]), $2
		ON CONFLICT (group_id) DO UPDATE SET owner = excluded.owner`, owner)
}

// Snooze sets groups aside until a time. A time in the past wakes them.
func (s *Store) Snooze(ctx context.Context, act Act, groups []ci.GroupID, until time.Time) error {
	return s.assign(ctx, act, groups, `INSERT INTO assignments (group_id, snoozed_until) SELECT DISTINCT unnest($1::bigint[]), $2::timestamptz
		ON CONFLICT (group_id) DO UPDATE SET snoozed_until = excluded.snoozed_until`, until)
}

func (s *Store) assign(ctx context.Context, act Act, groups []ci.GroupID, upsert string, value any) error {
	ids := make([]int64, len(groups))
	for i, group := range groups {
		ids[i] = int64(group)
	}
	return s.write(ctx, &act, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, upsert, ids, value)
		return err
	})
}

// Handoff is the end of one shift and the start of the next.
type Handoff struct {
	ID     int64     `json:"id"`
	At     time.Time `json:"at"`
	Actor  string    `json:"actor"`
	OnDuty string    `json:"on_duty"`
	Note   string    `json:"note"`
	// Report is the Markdown that was handed over.
	Report string `json:"report"`
}

const handoffColumns = `id, at, actor, on_duty, note, report`

// AddHandoff stores a handoff, made now.
func (s *Store) AddHandoff(ctx context.Context, handoff Handoff) (added Handoff, err error) {
	err = s.write(ctx, &Act{Actor: handoff.Actor, Action: "hand off", Subject: "to " + handoff.OnDuty}, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, `INSERT INTO handoffs (actor, on_duty, note, report) VALUES ($1, $2, $3, $4) RETURNING `+handoffColumns,
			handoff.Actor, handoff.OnDuty, handoff.Note, handoff.Report)
		added, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[Handoff])
		return err
	})
	return added, err
}

// Handoffs returns the latest handoffs, newest first.
func (s *Store) Handoffs(ctx context.Context, limit int) ([]Handoff, error) {
	rows, _ := s.pool.Query(ctx, `SELECT `+handoffColumns+` FROM handoffs ORDER BY id DESC LIMIT $1`, limit)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Handoff])
}
