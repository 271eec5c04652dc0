package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/parse/redact"
)

var (
	// ErrDeleted refuses a run that DeleteRun removed.
	ErrDeleted = errors.New("an admin deleted this run for good")
	// ErrNewerVerdicts refuses to replace what a later release of the rules decided.
	ErrNewerVerdicts = errors.New("a newer version of Flotsam judged this run; upgrade this one")
)

// SaveOptions adds to SaveRun.
type SaveOptions struct {
	// InTx runs inside the run's transaction, to queue follow-up jobs or record progress.
	// What it gives to Exec is sent with the run's last statements, and reports no rows.
	InTx func(ctx context.Context, tx pgx.Tx, id history.RunID) error
}

// SaveRun stores a run in one transaction. It replaces an earlier reading, from this
// source or another, unless that one had more to go on. Failures that both readings
// hold keep their ids.
func (s *Store) SaveRun(ctx context.Context, run *ci.Run, analysis *ci.Analysis, options SaveOptions) (id history.RunID, err error) {
	tests := testsOf(analysis)
	ids, epoch, err := s.resolveTests(ctx, tests)
	if err == nil {
		err = s.changeRuns(ctx, func(w *runWriter) error {
			known := w.askForCopies(run)
			// Nothing is pruned from here on, so ids that are looked up anew will hold.
			now, err := s.epochIn(ctx, w.later)
			if err == nil && now != epoch {
				ids, _, err = s.resolveTests(ctx, tests)
			}
			if err != nil {
				return err
			}
			stored, err := w.save(ctx, run, analysis, ids, known)
			if err != nil {
				return err
			}
			if id = stored.ID; options.InTx != nil {
				if err := options.InTx(ctx, w.later, id); err != nil {
					return err
				}
			}
			return queuePull(ctx, w.later, &stored.Run)
		})
	}
	if err != nil {
		return 0, fmt.Errorf("storing %s: %w", run.Path, err)
	}
	return id, nil
}

// runWriter is a transaction that changes runs.
type runWriter struct {
	tx pgx.Tx
	// later is tx too. What it still holds at the end is sent before the commit.
	later   *pipeline
	changes []runChange
	// curated is set once the transaction has changed how groups or corrections are read.
	curated bool
}

// changeRuns runs change in a transaction during which nothing is pruned, and tells
// history. That comes last, since it makes every other writer wait for the commit.
func (s *Store) changeRuns(ctx context.Context, change func(*runWriter) error) error {
	// These statements go by keys, and planning one for its values takes longer than running it.
	begin := fmt.Sprintf(`BEGIN; SET LOCAL plan_cache_mode = force_generic_plan; SELECT pg_advisory_xact_lock_shared(%d)`, lockPruning)
	err := pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error {
		w := &runWriter{tx: tx, later: &pipeline{Tx: tx}}
		err := change(w)
		if err == nil && w.curated {
			err = publishCuration(ctx, w.later)
		}
		if err == nil && len(w.changes) > 0 {
			err = s.recordChanges(ctx, w.later, w.changes)
		}
		if err != nil {
			return err
		}
		return w.later.flush(ctx)
	})
	if err == nil {
		s.keepSegmentsNear(ctx)
	}
	return err
}

// changed notes a change, as one with any earlier change to the same run.
func (w *runWriter) changed(change runChange) {
	if i := slices.IndexFunc(w.changes, func(c runChange) bool { return c.ID == change.ID }); i >= 0 {
		w.changes[i].After = change.After
	} else {
		w.changes = append(w.changes, change)
	}
}

// save stores a reading, and returns the run as it then stands. tests holds the ids of testsOf.
func (w *runWriter) save(ctx context.Context, run *ci.Run, analysis *ci.Analysis, tests []history.TestID, known *copies) (*StoredRun, error) {
	before, keep, err := w.findEarlier(ctx, run, analysis, known)
	if err != nil || keep {
		return before, err
	}
	after := &StoredRun{Run: *run, redaction: redact.Version}
	listed, skipped, err := after.setResults(analysis.Results, tests)
	if err != nil {
		return nil, err
	}
	ids, bitmaps := []SetID{after.ListedSet, after.SkippedSet}, [][]byte{listed, skipped}
	if bytes.Compare(ids[0][:], ids[1][:]) > 0 { // in one order, so that writers cannot deadlock
		slices.Reverse(ids)
		slices.Reverse(bitmaps)
	}
	w.later.queue(`INSERT INTO test_sets (id, bitmap) VALUES ($1, $2), ($3, $4) ON CONFLICT DO NOTHING`, ids[0], bitmaps[0], ids[1], bitmaps[1])

	var earlier []ci.Failure
	if before != nil {
		if after.Private, err = w.addPlace(ctx, before.ID, run, false); err != nil {
			return nil, err
		}
		if earlier, err = loadFailures(ctx, w.tx, before.ID, before.Failures); err != nil && !errors.Is(err, errDamaged) {
			return nil, err
		}
	}
	if err := w.replace(ctx, before, earlier, after, analysis, tests[len(analysis.Results):]); err != nil {
		return nil, err
	}
	if before == nil {
		w.later.queue(notePlace, placeValues(after.ID, run, false)...)
	}
	return after, nil
}

// rulesRevision returns the number that starts a version of the rules. Later releases have higher ones.
func rulesRevision(version string) int32 {
	number, _, _ := strings.Cut(version, "-")
	revision, _ := strconv.ParseInt(number, 10, 32)
	return int32(revision)
}

// replace writes an analysis, whose failures have these tests, as the run after. That takes
// the place of before, if there is one. earlier holds before's failures, where they can be read.
func (w *runWriter) replace(ctx context.Context, before *StoredRun, earlier []ci.Failure, after *StoredRun, analysis *ci.Analysis, tests []history.TestID) error {
	after.Cases, after.Warnings, after.Children = analysis.Cases, analysis.Warnings, analysis.Children
	after.rulesVersion, after.rulesRevision = analysis.RulesVersion, rulesRevision(analysis.RulesVersion)
	after.Failures, after.nextOrdinal = entriesOf(analysis.Failures, tests), int32(len(tests))
	if before != nil {
		if before.rulesRevision > after.rulesRevision {
			return ErrNewerVerdicts
		}
		same := pairFailures(before.Failures, earlier, after.Failures, analysis.Failures)
		after.ID, after.nextOrdinal = before.ID, before.nextOrdinal
		for i := range after.Failures {
			if same[i] >= 0 {
				after.Failures[i].Ordinal = before.Failures[same[i]].Ordinal
			} else {
				after.Failures[i].Ordinal = after.nextOrdinal
				after.nextOrdinal++
			}
		}
		if err := w.recordSuccessors(ctx, before, after, same); err != nil {
			return err
		}
	}
	if after.nextOrdinal > history.MaxOrdinal {
		return fmt.Errorf("the run has more than %d failures", history.MaxOrdinal)
	}
	if err := w.writeLater(ctx, after, analysis); err != nil {
		return err
	}
	w.changed(runChange{ID: after.ID, Before: before, After: after})
	return nil
}

// pairFailures returns, for each later failure of a run, the index of the same failure among
// the earlier ones, or -1. The same is one of its test: in its step and suite, or else anywhere.
// Where the earlier failures' texts are nil, only the test counts.
func pairFailures(earlier []FailureEntry, earlierTexts []ci.Failure, later []FailureEntry, laterTexts []ci.Failure) []int {
	type slot struct {
		test        history.TestID
		step, suite string
	}
	same, taken := slices.Repeat([]int{-1}, len(later)), make([]bool, len(earlier))
	for _, exactly := range []bool{earlierTexts != nil && laterTexts != nil, false} {
		slotOf := func(entries []FailureEntry, texts []ci.Failure, i int) slot {
			if exactly {
				return slot{entries[i].Test, texts[i].Step, texts[i].Suite}
			}
			return slot{test: entries[i].Test}
		}
		free := map[slot][]int{}
		for i := range earlier {
			if at := slotOf(earlier, earlierTexts, i); !taken[i] {
				free[at] = append(free[at], i)
			}
		}
		for i := range later {
			if at := slotOf(later, laterTexts, i); same[i] < 0 && len(free[at]) > 0 {
				same[i], free[at] = free[at][0], free[at][1:]
				taken[same[i]] = true
			}
		}
	}
	return same
}

var insertRun, updateRun = func() (string, string) {
	columns := runColumns + `, group_ids, failures`
	var values []string
	for i := range strings.Count(columns, ",") + 1 {
		values = append(values, fmt.Sprintf("$%d", i+1))
	}
	row := fmt.Sprintf(`(%s) = (%s)`, columns, strings.Join(values, ", "))
	return `INSERT INTO runs ` + strings.Replace(row, " = ", " VALUES ", 1) + ` RETURNING id`,
		fmt.Sprintf(`UPDATE runs SET %s WHERE id = $%d RETURNING id`, row, len(values)+1)
}()

// write stores a run's row, its groups and its pages. It sets the id of a new run.
func (w *runWriter) write(ctx context.Context, run *StoredRun, analysis *ci.Analysis) error {
	if err := w.writeLater(ctx, run, analysis); err != nil {
		return err
	}
	return w.later.flush(ctx)
}

// writeLater is write, but only queues the groups and the pages.
func (w *runWriter) writeLater(ctx context.Context, run *StoredRun, analysis *ci.Analysis) error {
	groups := groupsOf(run.Failures)
	entries, err := packEntries(run.Failures, groups)
	if err != nil {
		return err
	}
	pages, err := packPages(analysis, run.Failures)
	if err != nil {
		return err
	}
	statement, values := insertRun, append(run.fields(), groups, entries)
	if run.ID != 0 {
		statement, values = updateRun, append(values, run.ID)
		w.later.queue(`DELETE FROM pages WHERE run_id = $1`, run.ID)
	}
	if err := w.tx.QueryRow(ctx, statement, values...).Scan(&run.ID); err != nil {
		return err
	}
	if len(pages.kinds) > 0 {
		w.later.queue(`INSERT INTO pages (run_id, kind, number, low, high, filter, body)
			SELECT $1, * FROM unnest($2::smallint[], $3::int[], $4::int[], $5::int[], $6::bytea[], $7::bytea[])`,
			run.ID, pages.kinds, pages.numbers, pages.lows, pages.highs, pages.filters, pages.bodies)
	}
	if len(groups) > 0 {
		signatures := make([]string, len(groups))
		for i := range slices.Backward(run.Failures) {
			at, _ := slices.BinarySearch(groups, int64(run.Failures[i].Group))
			signatures[at] = analysis.Failures[i].Signature.Text
		}
		w.later.queue(`INSERT INTO groups (id, signature) SELECT * FROM unnest($1::bigint[], $2::text[]) ON CONFLICT DO NOTHING`, groups, signatures)
	}
	return nil
}
