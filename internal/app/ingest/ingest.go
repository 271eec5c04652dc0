// Package ingest finds the runs of Prow buckets, reads them and stores them.
//
// A poll writes each run that it finds to a table. A row that is due becomes a
// River job, and the job's outcome says when the row is due again: after a
// failure, while the run is open, or while late artifacts may still land. Each
// source has queues of its own, so a process reads only the sources that it was given.
package ingest

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/triage"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/service/rules"
	"github.com/flotsam-ci/flotsam/internal/source/prow"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// Options configures an Ingester. The zero value works.
type Options struct {
	Flags
	// RuleFiles, if any, replace in the database the rules that files have brought before.
	RuleFiles []string
	// History is a server's own, so that retention need not load another to learn which runs bugs cite.
	History *query.Service
	// GiveWay, if set, comes before each run of a backfill or of a pass over stored runs. It returns once a server's readers have been served.
	GiveWay func(context.Context)
	Logger  *slog.Logger
}

// parallelSaves bounds the workers that use the database at once. That leaves most of the pool
// to readers, and spares Postgres more connections, each of which must prepare every statement.
const parallelSaves = 4

// Ingester reads runs into a store.
type Ingester struct {
	db      *store.Store
	triager *triage.Triager
	rules   *rules.Service
	options Options
	logger  *slog.Logger
	// beat is the unit of the ingester's own waits. Tests shorten it.
	beat time.Duration
	// connect opens a source. Tests give it credentials of their own.
	connect func(ctx context.Context, spec string) (*prow.Source, error)

	outage atomic.Pointer[outageReport]
	turns  *semaphore.Weighted
	// learning has one reader learn a job's noise for all that wait for it.
	learning singleflight.Group
	noises   *lru.Cache[string, keptNoise]
	// Each lane has its own memory, so that a fresh run never waits for a backfill.
	freshMemory, backfillMemory *semaphore.Weighted
}

// New returns an Ingester that labels failures with triager, and gives that the team's rules from the database.
func New(db *store.Store, triager *triage.Triager, options Options) *Ingester {
	options.Since = cmp.Or(options.Since, defaultSince)
	options.Workers = cmp.Or(options.Workers, defaultWorkers)
	if options.GiveWay == nil {
		options.GiveWay = func(context.Context) {}
	}
	noises, _ := lru.New[string, keptNoise](noisesAtHand) // It fails only on a size below one.
	return &Ingester{
		db: db, triager: triager, rules: rules.New(db, triager), options: options, logger: cmp.Or(options.Logger, slog.Default()), beat: time.Second,
		connect:     prow.OpenSource,
		noises:      noises,
		turns:       semaphore.NewWeighted(parallelSaves),
		freshMemory: semaphore.NewWeighted(laneMemory), backfillMemory: semaphore.NewWeighted(laneMemory),
	}
}

// Rules returns the team's rules, whose changes this process applies at once.
func (in *Ingester) Rules() *rules.Service { return in.rules }

// Upload stores files that someone sent as one run, and records the act. The run
// needs a Job and a BuildID; sending the same again replaces it. Files are named
// by their path below a run, and may hold Prow's metadata. The triager, which
// sets the limits, takes the place of the Ingester's own.
func (in *Ingester) Upload(ctx context.Context, triager *triage.Triager, act store.Act, run ci.Run, files []triage.File) (history.RunID, error) {
	described, sorted, err := prow.DescribeUpload(ctx, run, files)
	if err != nil {
		return 0, err
	}
	if described.Visibility == prow.Unstated {
		hidden, err := in.db.JobHidden(ctx, described.Run.Job)
		if err != nil {
			return 0, err
		}
		described.Run.Private = described.Run.Private || hidden
	}
	known, err := in.db.JobNoise(ctx, described.Run.Job)
	if err != nil {
		return 0, err
	}
	sorted.Noise = known.Joined()
	analysis, err := analyse(ctx, triager, described, sorted)
	if err == nil && described.Run.Result == ci.RunSuccess {
		err = in.learnFromUpload(ctx, triager, &described.Run, sorted.BuildLogs, known)
	}
	if err != nil {
		return 0, err
	}
	act.Subject = described.Run.Path
	return in.save(ctx, &described.Run, analysis, func(tx pgx.Tx, _ history.RunID) error { return store.Audit(ctx, tx, act) })
}

func analyse(ctx context.Context, triager *triage.Triager, described *prow.Description, files triage.Files) (*ci.Analysis, error) {
	analysis, err := triager.Run(ctx, &described.Run, files)
	if err != nil {
		return nil, err
	}
	analysis.Warnings = append(described.Warnings, analysis.Warnings...)
	return analysis, nil
}

// save stores a run together with whatever alongside writes.
func (in *Ingester) save(ctx context.Context, run *ci.Run, analysis *ci.Analysis, alongside func(pgx.Tx, history.RunID) error) (history.RunID, error) {
	options := store.SaveOptions{InTx: func(_ context.Context, tx pgx.Tx, id history.RunID) error { return alongside(tx, id) }}
	var id history.RunID
	err := in.inTurn(ctx, func() (err error) { id, err = in.db.SaveRun(ctx, run, analysis, options); return err })
	if err != nil {
		return 0, err
	}
	if countSaved(run, analysis); analysis.RulesVersion != in.triager.Version() {
		// The rules changed while the run was read, so the pass that applies them may have missed it.
		in.noteDatabaseError(ctx, in.db.RequestUpkeep(ctx))
	}
	return id, nil
}

// inTurn is for what a worker asks of the database for every run.
func (in *Ingester) inTurn(ctx context.Context, ask func() error) error {
	if err := in.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer in.turns.Release(1)
	return ask()
}

// sleep reports whether the whole time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
