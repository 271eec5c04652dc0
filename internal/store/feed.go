package store

import (
	"context"
	"maps"
	"slices"
	"unique"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// Revision is a point in the database's history. Runs rises with each stored or
// deleted run, Curation with each change to how runs are read, and Bugs with each write of a bug.
type Revision struct {
	Runs, Curation, Bugs int64
}

// Covers reports whether a snapshot as of r has all that one as of other has. Bugs are no part of one.
func (r Revision) Covers(other Revision) bool {
	return r.Runs >= other.Runs && r.Curation >= other.Curation
}

const selectRevision = `SELECT runs, curation, bugs FROM revisions`

// Revision returns the newest committed revision.
func (s *Store) Revision(ctx context.Context) (revision Revision, err error) {
	err = s.pool.QueryRow(ctx, selectRevision).Scan(&revision.Runs, &revision.Curation, &revision.Bugs)
	return revision, err
}

// Busy reports whether runs are on the queue, so that any snapshot will soon be out of date.
func (s *Store) Busy(ctx context.Context) (busy bool, err error) {
	err = s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM found_runs WHERE state = 'pending' AND queued)`).Scan(&busy)
	return busy, err
}

// Feed keeps a copy of the stored runs current by reading only what changed.
// It is not safe for concurrent use.
type Feed struct {
	store    *Store
	describe func(*ci.Run) ci.Job

	revision Revision
	snapshot *history.Snapshot
	records  map[history.RunID]*history.Record
	tests    history.Catalog
	curation history.Curation
	sets     map[contentID]*roaring.Bitmap
	classes  map[history.Class]*history.Class
}

// NewFeed returns an empty feed. describe supplies each run's job configuration.
func (s *Store) NewFeed(describe func(*ci.Run) ci.Job) *Feed {
	return &Feed{
		store: s, describe: describe,
		records: map[history.RunID]*history.Record{},
		sets:    map[contentID]*roaring.Bitmap{},
		classes: map[history.Class]*history.Class{},
	}
}

// Reach returns a snapshot that covers a revision: the last one, if that will do.
func (f *Feed) Reach(ctx context.Context, wanted Revision) (*history.Snapshot, Revision, error) {
	if f.snapshot != nil && f.revision.Covers(wanted) {
		return f.snapshot, f.revision, nil
	}
	return f.Advance(ctx)
}

// Advance catches up with the database and returns a snapshot of it.
func (f *Feed) Advance(ctx context.Context) (*history.Snapshot, Revision, error) {
	// The feed moves only if every read succeeds.
	next := *f
	var changed map[history.RunID]*history.Record
	err := f.store.read(ctx, func(tx pgx.Tx) (err error) {
		if err := tx.QueryRow(ctx, selectRevision).Scan(&next.revision.Runs, &next.revision.Curation, &next.revision.Bugs); err != nil {
			return err
		}
		tests, err := testsAfter(ctx, tx, f.tests.Len())
		if err != nil {
			return err
		}
		next.tests = f.tests.With(tests)
		if next.revision.Curation != f.revision.Curation {
			if next.curation, err = loadCuration(ctx, tx); err != nil {
				return err
			}
		}
		changed, err = f.changedRuns(ctx, tx)
		return err
	})
	if err != nil {
		return nil, Revision{}, err
	}
	*f = next
	f.apply(changed)
	f.snapshot = history.New(slices.Collect(maps.Values(f.records)), f.tests, f.curation)
	return f.snapshot, f.revision, nil
}

func (f *Feed) apply(changed map[history.RunID]*history.Record) {
	deleted := false
	for id, record := range changed {
		if f.records[id] = record; record == nil {
			delete(f.records, id)
			deleted = true
		}
	}
	if deleted {
		used := map[*roaring.Bitmap]bool{}
		for _, record := range f.records {
			used[record.Listed], used[record.Skipped] = true, true
		}
		maps.DeleteFunc(f.sets, func(_ contentID, set *roaring.Bitmap) bool { return !used[set] })
	}
}

// changedRuns returns the runs changed since the feed's revision, with nil for a deleted one.
func (f *Feed) changedRuns(ctx context.Context, tx pgx.Tx) (map[history.RunID]*history.Record, error) {
	changed := map[history.RunID]*history.Record{}
	revisions := map[history.RunID]int64{}
	var id history.RunID
	var revision int64
	rows, _ := tx.Query(ctx, `SELECT run_id, revision FROM run_changes WHERE revision > $1`, f.revision.Runs)
	if _, err := pgx.ForEachRow(rows, []any{&id, &revision}, func() error {
		changed[id], revisions[id] = nil, revision
		return nil
	}); err != nil || len(changed) == 0 {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(changed))

	setsOf := map[*history.Record][2]contentID{}
	rows, _ = tx.Query(ctx, `SELECT `+runColumns+`, id, cases, warnings, aggregated, listed_set, skipped_set FROM runs WHERE id = ANY($1)`, ids)
	records, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*history.Record, error) {
		record := &history.Record{}
		var sets [2]contentID
		err := row.Scan(append(runFields(&record.Run), &record.ID, &record.Cases, &record.Warnings, &record.Aggregated, &sets[0], &sets[1])...)
		setsOf[record] = sets
		return record, err
	})
	if err != nil {
		return nil, err
	}
	if err := f.loadSets(ctx, tx, setsOf); err != nil {
		return nil, err
	}
	for _, record := range records {
		// Shared strings take less room and compare by pointer.
		for _, text := range []*string{&record.Source, &record.Job, &record.Repo, &record.Branch} {
			*text = unique.Make(*text).Value()
		}
		record.Started, record.Finished = record.Started.UTC(), record.Finished.UTC()
		record.Revision, record.Info = revisions[record.ID], f.describe(&record.Run)
		changed[record.ID] = record
	}
	return changed, f.loadFailures(ctx, tx, ids, changed)
}

func (f *Feed) loadSets(ctx context.Context, tx pgx.Tx, setsOf map[*history.Record][2]contentID) error {
	missing := map[contentID]bool{}
	for _, ids := range setsOf {
		for _, id := range ids {
			if f.sets[id] == nil {
				missing[id] = true
			}
		}
	}
	var id contentID
	var bitmap []byte
	rows, _ := tx.Query(ctx, `SELECT id, bitmap FROM test_sets WHERE id = ANY($1)`, sortedIDs(missing))
	if _, err := pgx.ForEachRow(rows, []any{&id, &bitmap}, func() error {
		set := roaring.New()
		if err := set.UnmarshalBinary(bitmap); err != nil {
			return err
		}
		f.sets[id] = set
		return nil
	}); err != nil {
		return err
	}
	for record, ids := range setsOf {
		record.Listed, record.Skipped = f.sets[ids[0]], f.sets[ids[1]]
	}
	return nil
}

func (f *Feed) loadFailures(ctx context.Context, tx pgx.Tx, ids []history.RunID, records map[history.RunID]*history.Record) error {
	var run, position, test int32
	var stored history.StoredFailure
	var class history.Class
	rows, _ := tx.Query(ctx, `SELECT f.* FROM unnest($1::int[]) AS wanted (id), LATERAL (
		SELECT run_id, position, ordinal, wraps, test_id, group_id, kind, stage, rule, label, confidence, before_change, flaked, informing
		FROM failures WHERE run_id = wanted.id OFFSET 0) AS f`, ids)
	_, err := pgx.ForEachRow(rows, []any{
		&run, &position, &stored.Ordinal, &stored.Wraps, &test, (*int64)(&stored.Group),
		(*string)(&class.Kind), (*string)(&class.Stage), &class.Rule, (*string)(&class.RuleLabel), (*string)(&class.RuleConfidence),
		&class.BeforeChange, &class.Flaked, &class.Informing,
	}, func() error {
		if f.classes[class] == nil {
			f.classes[class] = new(class)
		}
		stored.Class, stored.Test = f.classes[class], history.TestID(test)
		record := records[history.RunID(run)]
		for len(record.Stored) <= int(position) {
			record.Stored = append(record.Stored, history.StoredFailure{})
		}
		record.Stored[position] = stored
		return nil
	})
	return err
}
