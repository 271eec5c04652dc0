package store

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// Revision is a point in the database's history. Runs rises with each stored or
// deleted run, Curation with each change to how runs are read, and Bugs with each write of a bug.
type Revision struct {
	Runs, Curation, Bugs int64
	// Epoch is as from Store.Epoch. Revisions of two epochs say nothing of each other.
	Epoch int64
}

// Covers reports whether history as of r has all that history as of other has. Bugs are no part of it.
func (r Revision) Covers(other Revision) bool {
	return r.Epoch > other.Epoch || r.Epoch == other.Epoch && r.Runs >= other.Runs && r.Curation >= other.Curation
}

// Revision returns the newest committed revision.
func (s *Store) Revision(ctx context.Context) (Revision, error) {
	g, err := look(ctx, s.pool, s.timeline.latest())
	if err != nil {
		return Revision{}, err
	}
	g.revision.Epoch = s.timeline.note(g).epoch
	return g.revision, nil
}

// Busy reports whether runs are on the queue, so that any snapshot will soon be out of date.
func (s *Store) Busy(ctx context.Context) (busy bool, err error) {
	err = s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM found_runs WHERE state = 'pending' AND queued)`).Scan(&busy)
	return busy, err
}

// CorrectionSteps counts the times that a correction was made or undone.
func (s *Store) CorrectionSteps(ctx context.Context) (steps int, err error) {
	err = s.pool.QueryRow(ctx, `SELECT count(*) + count(undone_at) FROM corrections`).Scan(&steps)
	return steps, err
}

// Curation returns every correction, undone ones too, and what newer rules did to groups.
func (s *Store) Curation(ctx context.Context) (curation history.Curation, err error) {
	if curation.Corrections, err = s.Corrections(ctx); err != nil {
		return curation, err
	}
	slices.Reverse(curation.Corrections)
	rows, _ := s.pool.Query(ctx, `SELECT id, alias_of FROM groups WHERE alias_of IS NOT NULL ORDER BY id`)
	if curation.Respelled, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (merge history.Merge, err error) {
		err = row.Scan((*int64)(&merge.Group), (*int64)(&merge.Into))
		return merge, err
	}); err != nil {
		return curation, err
	}
	successors, err := readSuccessors(ctx, s.pool)
	slices.SortStableFunc(successors, func(a, b Successor) int { return b.Failures - a.Failures })
	curation.Successors = map[ci.GroupID][]ci.GroupID{}
	for _, successor := range successors {
		curation.Successors[successor.Old] = append(curation.Successors[successor.Old], successor.New)
	}
	return curation, err
}

// recordChanges notes the days whose segments are out of date. It must be the
// transaction's last statement: it makes every other writer wait until the commit.
func (s *Store) recordChanges(ctx context.Context, tx pgx.Tx, changes []runChange) error {
	var days []segment.Day
	var ids []history.RunID
	var kept [][]byte
	for _, change := range changes {
		var expired []byte
		if change.Expired {
			var err error
			if expired, err = segment.Encode([]*history.Record{segment.Expire(newRecord(change.Before, map[Traits]*history.Class{}, &history.Speller{}))}); err != nil {
				return err
			}
		}
		for _, run := range []*StoredRun{change.Before, change.After} {
			if run != nil {
				days, ids, kept = append(days, segment.DayOf(run.Started)), append(ids, change.ID), append(kept, expired)
			}
		}
	}
	_, err := tx.Exec(ctx, `WITH raised AS (UPDATE revisions SET runs = runs + 1 RETURNING runs)
		INSERT INTO run_changes (day, run_id, expired, revision) SELECT * FROM unnest($1::int[], $2::int[], $3::bytea[]), raised`, days, ids, kept)
	unbuilt.Add(int64(len(changes)))
	return err
}

// maxUnbuilt is how many changes a process leaves to the next reader. Building a segment for each
// would slow ingest down, and leaving them all would keep a server's first page waiting.
const maxUnbuilt = 2048

// unbuilt counts this process's changes since it last built segments.
var unbuilt atomic.Int64

// keepSegmentsNear is for writers to call after they commit.
func (s *Store) keepSegmentsNear(ctx context.Context) {
	if n := unbuilt.Load(); n >= maxUnbuilt && unbuilt.CompareAndSwap(n, 0) {
		if err := s.buildSegments(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot bring history up to date; the next reader will", "error", err)
		}
	}
}

// newRecord shares equal classes through the map, and leaves the sets of tests to the caller.
func newRecord(run *StoredRun, classes map[Traits]*history.Class, speller *history.Speller) *history.Record {
	record := &history.Record{
		ID: run.ID, Run: run.Run, Cases: run.Cases, Warnings: run.Warnings, Aggregated: run.Aggregated, Children: run.Children,
		ListedSet: run.ListedSet, SkippedSet: run.SkippedSet, Stored: make([]history.Row, 0, len(run.Failures)),
	}
	var traits *Traits
	var class *history.Class
	for _, failure := range run.Failures {
		if t := failure.Traits; t != traits {
			if traits, class = t, classes[*t]; class == nil {
				class = &history.Class{
					Kind: t.Kind, Stage: t.Stage, Rule: t.Rule, RuleLabel: t.Label, RuleConfidence: t.Confidence, Subject: t.Subject,
					Flaked: t.Flaked, Informing: t.Informing, Consequence: t.Consequence,
					BeforeChange: t.BeforeChange, External: t.External, OfCluster: t.OfCluster, InSource: t.InSource,
				}
				classes[*t] = class
			}
		}
		speller.Add(record, history.StoredFailure{Class: class, Group: failure.Group, Test: failure.Test, Ordinal: failure.Ordinal, Wraps: failure.Inner})
	}
	return record
}
