package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// HandoffMemory is how far back a handoff's list of known groups reaches: the shift's default window.
const HandoffMemory = 14 * 24 * time.Hour

// Handoff is the end of one shift and the start of the next.
type Handoff struct {
	ID     int64     `json:"id"`
	At     time.Time `json:"at"`
	Actor  string    `json:"actor"`
	OnDuty string    `json:"on_duty"`
	Note   string    `json:"note"`
	// Report is the Markdown that was handed over.
	Report string `json:"report"`
	// Groups is nil in a list of handoffs, and for one that is older than HandoffMemory.
	Groups *HandedGroups `json:"-"`
}

// HandedGroups is what a handoff's report knew of. Both lists are sorted.
type HandedGroups struct {
	// Known has the stored groups that were first seen within HandoffMemory.
	Known []ci.GroupID
	// Open has those that it passed on, open or snoozed.
	Open []ci.GroupID
}

// IsNew reports whether a group is news to whoever took over. Its time alone
// cannot tell, since a run is read some time after it finished.
func (h *Handoff) IsNew(group ci.GroupID, firstSeen time.Time) bool {
	if h.Groups == nil || h.At.Sub(firstSeen) > HandoffMemory {
		return firstSeen.After(h.At)
	}
	_, known := slices.BinarySearch(h.Groups.Known, group)
	return !known
}

const handoffColumns = `id, at, actor, on_duty, note, report`

func (h *Handoff) fields() []any { return []any{&h.ID, &h.At, &h.Actor, &h.OnDuty, &h.Note, &h.Report} }

// LastHandoff returns the last handoff before a time, or with the zero time the last of all. It is nil if there is none.
func (s *Store) LastHandoff(ctx context.Context, before time.Time) (*Handoff, error) {
	handoff, err := lastHandoff(ctx, s.pool, before, s.handedGroups.Load())
	if handoff != nil && handoff.Groups != nil {
		s.handedGroups.Store(&Handoff{ID: handoff.ID, At: handoff.At, Groups: handoff.Groups})
	}
	return handoff, err
}

// LastHandoff returns the last handoff, or nil.
func (e *Edit) LastHandoff(ctx context.Context) (*Handoff, error) {
	return lastHandoff(ctx, e.tx, time.Time{}, nil)
}

// lastHandoff does not read the groups of one that was read before. They never change, and can be tens of thousands.
func lastHandoff(ctx context.Context, db rowSource, before time.Time, read *Handoff) (*Handoff, error) {
	read = cmp.Or(read, &Handoff{})
	rows, _ := db.Query(ctx, `SELECT `+handoffColumns+`, same, CASE WHEN NOT same THEN known_groups END, CASE WHEN NOT same THEN open_groups END
		FROM handoffs, LATERAL (SELECT id = $2 AND at = $3 AND known_groups IS NOT NULL) AS read (same)
		WHERE at <= coalesce($1::timestamptz, 'infinity') ORDER BY id DESC LIMIT 1`, nullTime(before), read.ID, read.At)
	handoff, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (*Handoff, error) {
		var h Handoff
		var groups HandedGroups
		var same bool
		err := row.Scan(append(h.fields(), &same, &groups.Known, &groups.Open)...)
		if same {
			h.Groups = read.Groups
		} else if groups.Known != nil {
			h.Groups = &groups
		}
		return &h, err
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return handoff, err
}

// AddHandoff stores a handoff, made now, and drops the lists of groups from those that are old.
func (e *Edit) AddHandoff(ctx context.Context, h Handoff) (Handoff, error) {
	if err := e.exec(ctx, `UPDATE handoffs SET known_groups = NULL, open_groups = NULL
		WHERE known_groups IS NOT NULL AND at < now() - $1::interval`, HandoffMemory); err != nil {
		return h, err
	}
	err := e.tx.QueryRow(ctx, `INSERT INTO handoffs (actor, on_duty, note, report, known_groups, open_groups) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id, at`,
		h.Actor, h.OnDuty, h.Note, h.Report, groupNumbers(h.Groups.Known), groupNumbers(h.Groups.Open)).Scan(&h.ID, &h.At)
	return h, err
}

// Handoffs returns the latest handoffs, newest first.
func (s *Store) Handoffs(ctx context.Context, limit int) ([]Handoff, error) {
	rows, _ := s.pool.Query(ctx, `SELECT `+handoffColumns+` FROM handoffs ORDER BY id DESC LIMIT $1`, limit)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (h Handoff, err error) {
		err = row.Scan(h.fields()...)
		return h, err
	})
}
