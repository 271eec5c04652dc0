package store

import (
	"context"
	"log/slog"
	"sync"

	"github.com/jackc/pgx/v5"
)

// sighting is the newest state of the database that this process has seen.
type sighting struct {
	// serial and stamp are those of a row of stamps. They are zero before the first look.
	serial int64
	stamp  [16]byte
	prunes int64
	// restores counts how often the database was found to have gone back, and epoch prunings too.
	restores, epoch int64
}

// timeline notices that the database went back, as after a restore or a failover.
type timeline struct {
	mu   sync.Mutex
	last sighting
}

func (t *timeline) latest() sighting {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last
}

// glance is what one look at the database found.
type glance struct {
	// from is what the process had seen before, and kept whether the database still has it.
	from, now sighting
	kept      bool
	// revision lacks its epoch.
	revision Revision
}

// look needs a view of the database that is younger than from.
func look(ctx context.Context, db querier, from sighting) (g glance, err error) {
	g.from = from
	err = db.QueryRow(ctx, `SELECT newest.serial, newest.stamp, prunes, runs, curation, bugs,
			$1::bigint = 0 OR (SELECT stamp FROM stamps WHERE serial = $1) IS NOT DISTINCT FROM $2
		FROM (SELECT * FROM stamps ORDER BY serial DESC LIMIT 1) AS newest, revisions`, from.serial, from.stamp,
	).Scan(&g.now.serial, &g.now.stamp, &g.now.prunes, &g.revision.Runs, &g.revision.Curation, &g.revision.Bugs, &g.kept)
	return g, err
}

// note takes in a glance at committed data. It returns the state as of that glance.
func (t *timeline) note(g glance) sighting {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch last := t.last; {
	case last.restores != g.from.restores:
		// Another goroutine noticed first, and this glance may be from either side of that.
		if g.kept {
			return g.from
		}
	case !g.kept:
		slog.Warn("the database went back to an earlier state, so every cache is dropped")
		g.now.restores, g.now.epoch = last.restores+1, last.epoch+1
		t.last = g.now
	case g.now.serial > last.serial:
		g.now.restores, g.now.epoch = last.restores, last.epoch
		if last.serial != 0 && g.now.prunes != last.prunes {
			g.now.epoch++
		}
		t.last = g.now
	case g.now.prunes != last.prunes:
		// The view is older than a pruning that this process knows of.
		return g.from
	}
	return t.last
}

// view is a read transaction, and what the process had seen when it began.
type view struct {
	pgx.Tx
	from sighting
}

func (s *Store) observe(ctx context.Context, db querier) (sighting, error) {
	from := s.timeline.latest()
	if v, ok := db.(view); ok {
		from = v.from
	}
	g, err := look(ctx, db, from)
	if err != nil {
		return sighting{}, err
	}
	return s.timeline.note(g), nil
}

// Restores returns a number that rises whenever the database turns out to have gone
// back. What was stored before may then be missing, and its ids may name other things.
func (s *Store) Restores(ctx context.Context) (int64, error) {
	seen, err := s.observe(ctx, s.pool)
	return seen.restores, err
}

// Epoch returns a number that rises with Restores, and also whenever tests are
// deleted or renamed. Nothing that was cached under another epoch may be used.
func (s *Store) Epoch(ctx context.Context) (int64, error) { return s.epochIn(ctx, s.pool) }

// epochIn is Epoch for a transaction of Store.read, or one that has written nothing yet.
func (s *Store) epochIn(ctx context.Context, db querier) (int64, error) {
	seen, err := s.observe(ctx, db)
	return seen.epoch, err
}
