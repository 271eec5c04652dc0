package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

const prunedWarning = "Some of the run's files are gone from its source. What was read from them earlier is kept."

func firstPull(run *ci.Run) int {
	if len(run.Pulls) == 0 {
		return 0
	}
	return run.Pulls[0].Number
}

// scopeOf tells uploads with one path apart. Other CI systems count builds for each repository or pull request.
func scopeOf(run *ci.Run) string {
	if run.Source != ci.SourceUpload {
		return ""
	}
	return fmt.Sprintf("%s#%d", strings.ToLower(run.Repo), firstPull(run))
}

// sameRun reports whether two readings are of one execution of a job.
func sameRun(a, b *ci.Run) bool {
	if a.BuildID == "" || a.Job != b.Job || a.BuildID != b.BuildID || a.Started.Unix() != b.Started.Unix() {
		return false
	}
	if a.Source == ci.SourceUpload && b.Source == ci.SourceUpload {
		return scopeOf(a) == scopeOf(b)
	}
	// Either may lack the file that names these.
	return (a.Repo == "" || b.Repo == "" || strings.EqualFold(a.Repo, b.Repo)) &&
		(firstPull(a) == 0 || firstPull(b) == 0 || firstPull(a) == firstPull(b))
}

// material is how much a reading had to go on.
type material struct {
	*ci.Run
	cases        int
	log, lists   bool
	rulesVersion string
}

func (w *runWriter) materialOf(ctx context.Context, run *StoredRun) (material, error) {
	m := material{Run: &run.Run, cases: run.Cases.Total, rulesVersion: run.rulesVersion}
	err := w.tx.QueryRow(ctx, `SELECT count(*) FILTER (WHERE kind = $2) > 0, count(*) FILTER (WHERE kind = $3) > 0 FROM pages WHERE run_id = $1`,
		run.ID, logPage, listPage).Scan(&m.log, &m.lists)
	return m, err
}

// lacks reports whether a reading missed files that another reading of the run had.
func (m material) lacks(other material) bool {
	switch {
	case m.Started.After(other.Finished) && m.Finished.After(other.Finished) && m.cases > 0:
		return false // A later run took the folder.
	case m.cases != other.cases:
		return m.cases < other.cases
	case m.Repo == "" && other.Repo != "", m.URL == "" && other.URL != "", firstPull(m.Run) == 0 && firstPull(other.Run) != 0:
		return true
	}
	// A log is read only for a red run, and lists only where the rules ask for them.
	return (m.Result == other.Result || m.Result == ci.RunUnknown) &&
		(other.log && !m.log || other.lists && !m.lists && m.rulesVersion == other.rulesVersion)
}

// findEarlier locks and returns the stored run that a reading is of, if there is one.
// If that is to be kept as it is, it has noted the reading's place and privacy.
func (w *runWriter) findEarlier(ctx context.Context, run *ci.Run, analysis *ci.Analysis, known *copies) (earlier *StoredRun, keep bool, err error) {
	here, twin, err := w.candidates(ctx, run, known)
	if err != nil || here == nil && twin == nil {
		return nil, false, err
	}
	read := material{run, analysis.Cases.Total, analysis.BuildLog.Body != "", len(analysis.Lists) > 0, analysis.RulesVersion}
	var pruned bool
	if here != nil {
		stored, err := w.materialOf(ctx, here)
		if err != nil {
			return nil, false, err
		}
		var elsewhere bool
		if err := w.tx.QueryRow(ctx, `SELECT count(*) > 1 FROM run_places WHERE run_id = $1`, here.ID).Scan(&elsewhere); err != nil {
			return nil, false, err
		}
		// Whoever sends an upload again means to replace it.
		pruned = run.Source != ci.SourceUpload && !here.damaged && read.lacks(stored)
		switch {
		case pruned:
			twin = here
		case elsewhere && !sameRun(run, &here.Run):
			// The place now holds another run, and the stored one lives on in its other places.
		case twin == nil:
			twin = here
		default:
			if twin, err = w.merge(ctx, here, twin); err != nil {
				return nil, false, err
			}
		}
	}
	if twin == nil {
		return nil, false, nil
	}

	stored, err := w.materialOf(ctx, twin)
	if err != nil {
		return nil, false, err
	}
	own := twin.Source == run.Source && twin.Path == run.Path
	// An upload knows less of a run than its bucket does, so it must bring more files.
	lesser := read.lacks(stored) || run.Source == ci.SourceUpload && !stored.lacks(read)
	if !pruned && (own || !lesser || twin.damaged) {
		return twin, false, nil
	}
	kept := *twin
	if pruned && own && !slices.Contains(kept.Warnings, prunedWarning) {
		kept.Warnings = append(slices.Clip(kept.Warnings), prunedWarning)
	}
	if kept.Private, err = w.addPlace(ctx, kept.ID, run, pruned); err != nil {
		return nil, false, err
	}
	return &kept, true, w.update(ctx, twin, &kept)
}

// copies is what the database knows under a run's place and name.
type copies struct {
	atPlace   history.RunID
	namesakes []history.RunID
	deleted   bool
}

// askForCopies queues the lock of a run's name and the question, whose answer is there once they are sent.
func (w *runWriter) askForCopies(run *ci.Run) *copies {
	known := &copies{}
	w.later.queue(`SELECT pg_advisory_xact_lock(hashtextextended($1 || '/' || $2, 0))`, run.Job, run.BuildID)
	w.later.queue(`SELECT coalesce((SELECT run_id FROM run_places WHERE path = $1 AND source = $2 AND scope = $3), 0),
			ARRAY(SELECT id FROM runs WHERE build_id = $4 AND job = $5 AND date_trunc('second', started) = date_trunc('second', $6::timestamptz)),
			EXISTS (SELECT FROM deleted_runs WHERE (path, source, scope) = ($1, $2, $3) OR (build_id, job) = ($4, $5)
				AND date_trunc('second', started) = date_trunc('second', $6) AND (scope = '' OR $3 = ''))`,
		run.Path, run.Source, scopeOf(run), run.BuildID, run.Job, run.Started,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&known.atPlace, &known.namesakes, &known.deleted) })
	return known
}

// candidates locks the run that was read from the same place, and any other that is the same run.
func (w *runWriter) candidates(ctx context.Context, run *ci.Run, known *copies) (here, twin *StoredRun, err error) {
	switch err := w.later.flush(ctx); {
	case err != nil:
		return nil, nil, err
	case known.deleted:
		return nil, nil, ErrDeleted
	case known.atPlace == 0 && len(known.namesakes) == 0:
		return nil, nil, nil
	}
	runs, err := readRuns(ctx, w.tx, `id = ANY($1) ORDER BY id FOR UPDATE`, append(known.namesakes, known.atPlace))
	for _, stored := range runs {
		if stored.ID == known.atPlace {
			here = stored
		} else if twin == nil && sameRun(run, &stored.Run) {
			twin = stored
		}
	}
	return here, twin, err
}

// notePlace takes placeValues.
const notePlace = `INSERT INTO run_places AS known (run_id, path, source, scope, private) VALUES ($1, $2, $3, $4, $5)
	ON CONFLICT (path, source, scope) DO UPDATE SET run_id = $1, private = $5 OR $6 AND known.private`

func placeValues(id history.RunID, run *ci.Run, pruned bool) []any {
	return []any{id, run.Path, run.Source, scopeOf(run), run.Private, pruned}
}

// addPlace notes where a run was read, and returns whether any of its places is private.
// After a pruned reading a place stays private, since the file that said so may be gone.
func (w *runWriter) addPlace(ctx context.Context, id history.RunID, run *ci.Run, pruned bool) (private bool, err error) {
	err = w.tx.QueryRow(ctx, notePlace+`
		RETURNING private OR EXISTS (SELECT FROM run_places WHERE run_id = $1 AND private AND (path, source, scope) <> ($2, $3, $4))`,
		placeValues(id, run, pruned)...).Scan(&private)
	return private, err
}

// update stores a change to a run's privacy or warnings.
func (w *runWriter) update(ctx context.Context, before, after *StoredRun) error {
	if before.Private == after.Private && len(before.Warnings) == len(after.Warnings) {
		return nil
	}
	w.changed(runChange{ID: after.ID, Before: before, After: after})
	_, err := w.tx.Exec(ctx, `UPDATE runs SET private = $2, warnings = $3 WHERE id = $1`, after.ID, after.Private, after.Warnings)
	return err
}

// merge makes two locked copies of a run one: the one that had more to go on, or else the
// first stored. The other's places, corrections and links pass to it.
func (w *runWriter) merge(ctx context.Context, a, b *StoredRun) (*StoredRun, error) {
	if a.ID > b.ID {
		a, b = b, a
	}
	ofA, errA := w.materialOf(ctx, a)
	ofB, errB := w.materialOf(ctx, b)
	if err := errors.Join(errA, errB); err != nil {
		return nil, err
	}
	kept, gone := a, b
	if a.damaged || !b.damaged && ofA.lacks(ofB) {
		kept, gone = b, a
	}
	keptTexts, errA := loadFailures(ctx, w.tx, kept.ID, kept.Failures)
	goneTexts, errB := loadFailures(ctx, w.tx, gone.ID, gone.Failures)
	if err := errors.Join(errA, errB); err != nil && !errors.Is(err, errDamaged) {
		return nil, err
	}
	same := pairFailures(gone.Failures, goneTexts, kept.Failures, keptTexts)
	if err := w.recordSuccessors(ctx, gone, kept, same); err != nil {
		return nil, err
	}
	from, to := []int32{}, []int32{}
	for i, earlier := range same {
		if earlier >= 0 {
			from, to = append(from, gone.Failures[earlier].Ordinal), append(to, kept.Failures[i].Ordinal)
		}
	}

	batch := &pgx.Batch{}
	batch.Queue(`INSERT INTO merged_runs VALUES ($1, $2, $3, $4)`, gone.ID, kept.ID, from, to)
	batch.Queue(`UPDATE corrections SET change = jsonb_set(change, '{relabel,failure_id}', to_jsonb($2::bigint * $5 + moved.new))
		FROM unnest($3::int[], $4::int[]) AS moved (old, new)
		WHERE (change -> 'relabel' ->> 'failure_id')::bigint = $1::bigint * $5::bigint + moved.old`, gone.ID, kept.ID, from, to, history.MaxOrdinal)
	batch.Queue(`UPDATE run_places SET run_id = $2 WHERE run_id = $1`, gone.ID, kept.ID)
	batch.Queue(`UPDATE found_runs SET run_id = $2 WHERE run_id = $1`, gone.ID, kept.ID)
	batch.Queue(`DELETE FROM runs WHERE id = $1`, gone.ID)
	if err := w.tx.SendBatch(ctx, batch).Close(); err != nil {
		return nil, err
	}
	w.curated = true
	w.changed(runChange{ID: gone.ID, Before: gone})
	merged := *kept
	merged.Private = kept.Private || gone.Private
	return &merged, w.update(ctx, kept, &merged)
}

// CurrentRun returns the id that a run has now, which is another if it was merged into a copy of it, or ErrNotFound.
func (s *Store) CurrentRun(ctx context.Context, id history.RunID) (history.RunID, error) {
	run, _, err := s.follow(ctx, id, 0)
	if err != nil {
		return 0, err
	}
	return run.ID, nil
}

// CurrentFailure returns the id to which a failure's link leads now, or ErrNotFound. Where a
// later reading has no such failure, as after a late report, that is the run's first.
func (s *Store) CurrentFailure(ctx context.Context, id history.FailureID) (history.FailureID, error) {
	if history.NewFailureID(id.Run(), id.Ordinal()) != id || id < 0 {
		return 0, ErrNotFound
	}
	run, ordinal, err := s.follow(ctx, id.Run(), id.Ordinal())
	switch {
	case err != nil:
		return 0, err
	case ordinal >= run.nextOrdinal || len(run.Failures) == 0:
		return 0, ErrNotFound
	case !slices.ContainsFunc(run.Failures, func(entry FailureEntry) bool { return entry.Ordinal == ordinal }):
		ordinal = run.Failures[0].Ordinal
	}
	return history.NewFailureID(run.ID, ordinal), nil
}

// follow goes through merges to a stored run. The ordinal becomes -1 where a copy had no such failure.
func (s *Store) follow(ctx context.Context, id history.RunID, ordinal int32) (*StoredRun, int32, error) {
	for {
		err := s.pool.QueryRow(ctx, `SELECT into_id, coalesce(new_ordinals[array_position(old_ordinals, $2)], -1) FROM merged_runs WHERE id = $1`,
			id, ordinal).Scan(&id, &ordinal)
		if errors.Is(err, pgx.ErrNoRows) {
			run, err := readRun(ctx, s.pool, id)
			return run, ordinal, err
		} else if err != nil {
			return nil, 0, err
		}
	}
}
