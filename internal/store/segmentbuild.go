package store

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// lockSegments, with a day, orders the builders of that day's segment.
const lockSegments = 0x666c6f73

// buildSegments brings every segment up to date with the changes committed so far. Each
// day is a transaction of its own, so a long backlog resumes where it stopped.
func (s *Store) buildSegments(ctx context.Context) error {
	rows, _ := s.pool.Query(ctx, `SELECT day FROM run_changes UNION SELECT day FROM segments WHERE tests_revision <> revision ORDER BY day DESC`)
	days, err := pgx.CollectRows(rows, pgx.RowTo[segment.Day])
	if err != nil {
		return err
	}
	told := time.Now()
	for i, day := range days {
		if time.Since(told) > progressInterval {
			slog.Info("indexing stored runs", "days_left", len(days)-i)
			told = time.Now()
		}
		if err := s.buildSegment(ctx, day); err != nil {
			return fmt.Errorf("indexing the runs of %s: %w", day.Start().Format(time.DateOnly), err)
		}
	}
	return nil
}

// dayChange is the last change to one run of a day.
type dayChange struct {
	revision int64
	expired  []byte
}

func (s *Store) buildSegment(ctx context.Context, day segment.Day) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		changes := map[history.RunID]dayChange{}
		var revision, countsRevision int64
		var body, packedTests []byte
		batch := &pgx.Batch{}
		// A crash loses this commit as a whole, and the changes are then still there to build from.
		batch.Queue(`SELECT set_config('synchronous_commit', 'off', true), pg_advisory_xact_lock($1, $2)`, lockSegments, day)
		batch.Queue(`SELECT coalesce(revision, 0), coalesce(counts_revision, 0), body, `+currentTests+` FROM (SELECT) AS always LEFT JOIN segments ON day = $1`, day).
			QueryRow(func(row pgx.Row) error { return row.Scan(&revision, &countsRevision, &body, &packedTests) })
		batch.Queue(`WITH taken AS (DELETE FROM run_changes WHERE day = $1 RETURNING *) SELECT run_id, revision, expired FROM taken ORDER BY revision`, day).
			Query(func(rows pgx.Rows) error {
				var id history.RunID
				var change dayChange
				_, err := pgx.ForEachRow(rows, []any{&id, &change.revision, &change.expired}, func() error {
					if changes[id], revision = change, max(revision, change.revision); change.expired == nil {
						countsRevision = max(countsRevision, change.revision)
					}
					return nil
				})
				return err
			})
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		before, damaged, err := decodeOrReread(ctx, tx, day, body, revision, changes)
		tests := unpackTests(packedTests)
		if damaged {
			tests = nil
		}
		if err != nil || len(changes) == 0 && (body == nil || tests != nil) {
			return err
		}
		after, err := applyChanges(ctx, tx, day, before, changes)
		if err != nil {
			return err
		}
		if tests, err = testsAfter(ctx, tx, tests, before, after, changes); err != nil {
			return err
		}
		return writeSegment(ctx, tx, &segment.Segment{Day: day, Revision: revision, Records: after}, countsRevision, tests, before)
	})
}

// decodeOrReread returns a segment's runs. If it is damaged it returns none, and adds every stored run of the day to the changes.
func decodeOrReread(ctx context.Context, tx pgx.Tx, day segment.Day, body []byte, revision int64, changes map[history.RunID]dayChange) (records []*history.Record, damaged bool, err error) {
	if body == nil {
		return nil, false, nil
	}
	if records, err = segment.Decode(body); err == nil {
		return records, false, nil
	}
	slog.Warn("a day's index is damaged, and is built anew from its stored runs", "day", day.Start().Format(time.DateOnly), "error", err)
	ids, err := runIDs(ctx, tx, `WITH forgotten AS (DELETE FROM segment_keys WHERE day = $1)
		SELECT id FROM runs WHERE started >= $2 AND started < $3`, day, day.Start(), (day + 1).Start())
	for _, id := range ids {
		changes[id] = dayChange{revision: revision}
	}
	return nil, true, err
}

// applyChanges returns a day's runs as they are now.
func applyChanges(ctx context.Context, tx pgx.Tx, day segment.Day, before []*history.Record, changes map[history.RunID]dayChange) ([]*history.Record, error) {
	stored, err := readRuns(ctx, tx, `id = ANY($1)`, slices.Collect(maps.Keys(changes)))
	if err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(run *StoredRun) bool { return segment.DayOf(run.Started) != day })
	listed, err := readSets(ctx, tx, slicex.Map(stored, func(run *StoredRun) SetID { return run.ListedSet }))
	if err != nil {
		return nil, err
	}
	var fresh []*history.Record
	classes, speller := map[Traits]*history.Class{}, &history.Speller{}
	for _, run := range stored {
		record := newRecord(run, classes, speller)
		record.Results, fresh = int32(listed[run.ListedSet].GetCardinality()), append(fresh, record)
	}
	for _, change := range changes {
		// No body, or a damaged one, keeps nothing.
		if change.expired != nil {
			expired, _ := segment.Decode(change.expired)
			fresh = append(fresh, expired...)
		}
	}
	byStart := map[int64][]*history.Record{}
	for _, record := range fresh {
		record.Revision, byStart[record.Started.Unix()] = changes[record.ID].revision, append(byStart[record.Started.Unix()], record)
	}
	// An expired run that is read again comes under a new id, and must not count twice.
	readAgain := func(old *history.Record) bool {
		return old.Expired && slices.ContainsFunc(byStart[old.Started.Unix()], func(again *history.Record) bool {
			return again.ID > old.ID && (sameRun(&old.Run, &again.Run) || old.Source == again.Source && old.Path == again.Path && scopeOf(&old.Run) == scopeOf(&again.Run))
		})
	}
	after := slicex.Filter(before, func(record *history.Record) bool {
		_, changed := changes[record.ID]
		return !changed
	})
	after = slices.DeleteFunc(append(after, fresh...), readAgain)
	slices.SortFunc(after, history.CompareRecords)
	return after, nil
}

func writeSegment(ctx context.Context, tx pgx.Tx, day *segment.Segment, countsRevision int64, tests *roaring.Bitmap, before []*history.Record) error {
	batch := &pgx.Batch{}
	queueKeys(batch, day.Day, segment.Sightings(before), segment.Sightings(day.Records))
	if len(day.Records) == 0 {
		batch.Queue(`DELETE FROM segments WHERE day = $1`, day.Day)
		return tx.SendBatch(ctx, batch).Close()
	}
	body, err := segment.Encode(day.Records)
	if err != nil {
		return err
	}
	packedTests, err := segment.Pack(tests)
	if err != nil {
		return err
	}
	sum := segment.Summarise(day.Records)
	const columns = `revision, built_at, weight, private, first_started, last_finished, stored, stored_public, sets, body, counts_revision, tests, tests_revision`
	const values = `$2, now(), $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $2`
	batch.Queue(`INSERT INTO segments AS old (day, `+columns+`, last_test) VALUES ($1, `+values+`, (SELECT coalesce(max(id), 0) FROM tests))
		ON CONFLICT (day) DO UPDATE SET (`+columns+`) = (`+values+`),
		last_test = CASE WHEN old.counts_revision = $11 THEN old.last_test ELSE greatest(old.last_test, excluded.last_test) END`,
		day.Day, day.Revision, sum.Weight, sum.Private, sum.FirstStarted, sum.LastFinished, countsArray(sum.Stored), countsArray(sum.StoredPublic), setsOf(day.Records), body, countsRevision, packedTests)
	return tx.SendBatch(ctx, batch).Close()
}

func countsArray(c segment.Counts) [4]int64 { return [4]int64{c.Runs, c.Results, c.Failures, c.Newest} }

func arrayCounts(a [4]int64) segment.Counts {
	return segment.Counts{Runs: a[0], Results: a[1], Failures: a[2], Newest: a[3]}
}

func setsOf(records []*history.Record) []SetID {
	sets := map[SetID]bool{}
	for _, record := range records {
		sets[record.ListedSet], sets[record.SkippedSet] = true, true
	}
	return slices.Collect(maps.Keys(sets))
}

// queueKeys writes only the sightings that changed.
func queueKeys(batch *pgx.Batch, day segment.Day, before, after map[segment.Key]segment.Sighting) {
	var keys, firsts, firstPublics []int64
	var marks []int16
	for key, now := range after {
		if before[key] != now {
			keys, firsts, firstPublics, marks = append(keys, int64(key)), append(firsts, now.First), append(firstPublics, now.FirstPublic), append(marks, int16(now.Marks))
		}
		delete(before, key)
	}
	if len(before) > 0 {
		batch.Queue(`DELETE FROM segment_keys WHERE day = $1 AND key = ANY($2)`, day, slices.Collect(maps.Keys(before)))
	}
	batch.Queue(`INSERT INTO segment_keys (day, key, first, first_public, marks) SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::smallint[])
		ON CONFLICT (key, day) DO UPDATE SET first = excluded.first, first_public = excluded.first_public, marks = excluded.marks`,
		day, keys, firsts, firstPublics, marks)
}
