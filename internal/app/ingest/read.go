package ingest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/source/prow"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// laneMemory is the memory that the runs being read in one lane may claim.
const laneMemory = 64 << 20

type readArgs struct {
	Found int64 `json:"found"`
}

func (readArgs) Kind() string { return "read_run" }

// reader is the River worker. It schedules its own retries, so a job's Attempt
// counts only how often a process died or lost its session while holding the job.
type reader struct {
	river.WorkerDefaults[readArgs]
	*Ingester
	// sources is keyed by queue.
	sources map[string]*source
}

// reading is one look at one run.
type reading struct {
	*Ingester
	source *source
	found  store.FoundRun
	// alone keeps other runs out of the lane, in case this one ended the last process.
	alone bool
}

func (w *reader) Work(ctx context.Context, job *river.Job[readArgs]) error {
	err := w.attempt(ctx, job)
	if err == nil || errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return river.JobSnooze(0)
	}
	w.noteDatabaseError(ctx, err)
	return river.JobSnooze(2 * w.beat)
}

// attempt returns an error only if it could not record what happened.
func (w *reader) attempt(ctx context.Context, job *river.Job[readArgs]) error {
	var found store.FoundRun
	err := w.inTurn(ctx, func() (err error) { found, err = w.db.QueuedRun(ctx, job.Args.Found, w.triager.Version()); return err })
	if err != nil {
		return err
	}
	r := &reading{Ingester: w.Ingester, source: w.sources[job.Queue], found: found, alone: job.Attempt > 2}
	if job.Attempt > maxCrashes {
		return r.record(ctx, r.afterCrashes())
	}
	if err = r.read(ctx); err == nil || ctx.Err() != nil {
		return err
	}
	return r.record(ctx, r.afterFailure(ctx, err))
}

func (r *reading) record(ctx context.Context, outcome store.Outcome) error {
	return r.inTurn(ctx, func() error { return r.db.RecordOutcome(ctx, r.found, outcome) })
}

// read brings the stored run into line with its files.
func (r *reading) read(ctx context.Context) (err error) {
	defer survivePanic(&err)
	ctx, cancel := context.WithTimeout(ctx, readDeadline)
	defer cancel()
	opened, err := r.source.open(ctx)
	if err != nil {
		return err
	}
	folder, err := opened.List(ctx, r.found.Path)
	if err != nil {
		return err
	}
	stored := r.found.Run != 0
	if stored && folder.Fingerprint == r.found.Fingerprint && !r.found.Outdated {
		return r.record(ctx, r.afterNoChange(folder))
	}
	described, err := folder.Describe(ctx)
	if err != nil {
		return err
	}

	if described.Open && folder.Changed.IsZero() {
		// Anyone may ask for a run, so one that does not exist leaves no trace.
		if dropped, err := r.db.DropUnconfirmed(ctx, r.found.ID); dropped || err != nil {
			return fromDatabase(err)
		}
	}

	switch {
	case described.Visibility == prow.Hidden && !r.found.WithHidden:
		return r.skipHidden(ctx, described.Run.Job)
	case described.Open && stored: // Its files are expiring, or being copied anew.
		return r.record(ctx, r.afterNoChange(folder))
	case described.Open && !r.abandoned(folder):
		return r.record(ctx, store.Outcome{State: store.FoundOpen, Again: openRecheck * r.beat, Fresh: true})
	case described.Open && len(folder.Files.Reports)+len(folder.Files.BuildLogs) == 0:
		// Prow leaves such a folder behind when it replaces a pod. The job ran under another id.
		return r.record(ctx, r.afterAbandonment(folder))
	case described.Open:
		run := &described.Run
		run.Result, run.Finished, run.Description = ci.RunError, folder.Changed.UTC(), "The run never finished."
	}
	if described.Run.Finished.Before(r.found.Since) && !stored {
		return r.record(ctx, store.Outcome{State: store.FoundOld})
	}
	hidden, err := r.hidden(ctx, folder, described)
	if err != nil {
		return err
	}
	if hidden && !r.found.WithHidden {
		return r.skipHidden(ctx, described.Run.Job)
	}
	described.Run.Private = described.Run.Private || hidden || r.markedPrivate(&described.Run)
	return r.store(ctx, opened, folder, described)
}

// survivePanic, when deferred, makes a panic the error of the one run that caused it.
func survivePanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("a bug in Flotsam: %v\n%s", cause, debug.Stack())
	}
}

func (r *reading) store(ctx context.Context, opened *prow.Source, folder *prow.Folder, described *prow.Description) error {
	memory, claim := r.backfillMemory, r.memoryClaim(opened, folder, &described.Run)
	if r.found.Fresh {
		memory = r.freshMemory
	} else {
		r.options.GiveWay(ctx)
	}
	if err := memory.Acquire(ctx, claim); err != nil {
		return err
	}
	defer memory.Release(claim)

	if result := described.Run.Result; result != ci.RunSuccess && result != ci.RunAborted {
		noise, err := r.noise(ctx, folder, described.Run.Job)
		if err != nil {
			return err
		}
		folder.Files.Noise = noise
	}
	analysis, err := analyse(ctx, r.triager, described, folder.Files)
	if err != nil {
		return err
	}
	described.Run.Private = described.Run.Private || folder.Private()
	outcome := r.afterStoring(folder, &described.Run)
	_, err = r.save(ctx, &described.Run, analysis, func(tx pgx.Tx, id history.RunID) error {
		outcome.Run, outcome.Fingerprint = id, folder.Fingerprint
		return store.RecordOutcome(ctx, tx, r.found, outcome)
	})
	switch {
	case errors.Is(err, store.ErrDeleted):
		return r.record(ctx, store.Outcome{State: store.FoundOld})
	case errors.Is(err, store.ErrNewerVerdicts):
		// A process of the newer release may take it next time.
		outcome := store.Outcome{State: store.FoundStored}
		if r.found.Fresh && time.Since(r.found.FoundAt) < settleTime {
			outcome.Again, outcome.Fresh = time.Minute, true
		}
		return r.record(ctx, outcome)
	}
	return fromDatabase(err)
}

// memoryClaim guesses what reading a run takes. Passes stream through, but what
// makes a report large is failure text, of which there are a few copies, as of the log.
func (r *reading) memoryClaim(opened *prow.Source, folder *prow.Folder, run *ci.Run) int64 {
	const base, passes, keptLog, copies = 2 << 20, 2 << 20, 20 << 20, 4
	claim := base + copies*max(0, folder.ReportBytes-passes)
	if run.Result != ci.RunSuccess {
		claim += copies * min(folder.LogBytes, keptLog)
	}
	if !opened.Remote() {
		// With no latency to hide, more runs at once would only hold up a server's readers.
		claim = max(claim, laneMemory/int64(2*runtime.GOMAXPROCS(0)))
	}
	if r.alone {
		return laneMemory
	}
	return min(claim, laneMemory*3/4) // Small runs go on beside the largest.
}
