package ingest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/flotsam-ci/flotsam/internal/store"
)

const (
	// readDeadline bounds the reading of one run, and queryDeadline any bookkeeping.
	readDeadline  = 10 * time.Minute
	queryDeadline = 30 * time.Second
	// drainTime fits into the 30 seconds that Kubernetes allows by default.
	drainTime = 20 * time.Second
	// heartbeat is in beats.
	heartbeat = 2
	// queueBatch is how many runs one transaction puts on the queue.
	queueBatch = 1000
)

// What ends a session early.
var (
	errDisconnected = errors.New("lost the connection to the database")
	errRestored     = errors.New("the database went back to an earlier state, so what was read since is read again")
)

// session is the work of one process while one Presence lasts. Others take over its
// jobs and its polling when that ends, so it stops too and a new one begins.
type session struct {
	*Ingester
	sources  []*source
	presence *store.Presence
	queue    *river.Client[pgx.Tx]
}

// work reads the sources' due runs until the context ends, through any outage of the database.
// Given follow, it runs that for each source in each session. Without, it gives up if the database goes back.
func (in *Ingester) work(ctx context.Context, sources []*source, follow func(context.Context, *store.Presence, *source)) error {
	for pause := in.beat / 2; ; pause = min(2*pause, 4*in.beat) {
		err := (&session{Ingester: in, sources: sources}).run(ctx, follow)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The error is of the stop.
		}
		if errors.Is(err, errRestored) && follow == nil {
			return err
		}
		errorsMetric.WithLabelValues(stageDatabase).Inc()
		in.logger.Warn("ingestion waits for the database", "error", err)
		// The sources may have other ids now, and their last polls say how far back to search.
		if sleep(ctx, pause); errors.Is(err, errRestored) {
			in.noteDatabaseError(ctx, in.register(ctx, sources))
		}
	}
}

// checkRestores returns errRestored if the database went back after the sources were registered.
func (s *session) checkRestores(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryDeadline)
	defer cancel()
	restores, err := s.db.Restores(ctx)
	if err == nil && slices.ContainsFunc(s.sources, func(source *source) bool { return source.restores != restores }) {
		return errRestored
	}
	return err
}

func (s *session) run(ctx context.Context, follow func(context.Context, *store.Presence, *source)) (err error) {
	if err := s.checkRestores(ctx); err != nil {
		return err
	}
	if s.presence, err = s.db.Appear(ctx); err != nil {
		return err
	}
	defer s.presence.Close()
	if s.queue, err = river.NewClient(riverpgxv5.New(s.db.Pool()), s.queueConfig()); err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer end()
	if err := s.queue.Start(ctx); err != nil {
		return err
	}
	for _, source := range s.sources {
		loops.Go(func() { s.dispatch(ctx, source) })
		if follow != nil {
			loops.Go(func() { follow(ctx, s.presence, source) })
		}
	}

	for ok := true; ok; ok = sleep(ctx, heartbeat*s.beat) {
		if err := s.presence.Beat(); err != nil {
			return errors.Join(errDisconnected, err, s.queue.StopAndCancel(context.WithoutCancel(ctx)))
		}
		if err := s.checkRestores(ctx); errors.Is(err, errRestored) {
			return errors.Join(err, s.queue.StopAndCancel(context.WithoutCancel(ctx)))
		}
		s.tend(ctx)
	}
	<-s.queue.Stopped()
	return nil
}

func (s *session) queueConfig() *river.Config {
	workers := river.NewWorkers()
	reader := &reader{Ingester: s.Ingester, sources: map[string]*source{}}
	river.AddWorker(workers, reader)
	queues := map[string]river.QueueConfig{}
	for _, source := range s.sources {
		for _, fresh := range []bool{true, false} {
			reader.sources[source.queue(fresh)] = source
			queues[source.queue(fresh)] = river.QueueConfig{MaxWorkers: s.options.Workers}
		}
	}
	// The found runs keep the record, so finished jobs go at once.
	const keepFinished = time.Second
	// A fetch costs a fifth of what storing a run does, so many workers are served several at a time.
	cooldown := min(time.Duration(max(s.options.Workers, 10))*time.Millisecond, s.beat/10)
	return &river.Config{
		ID: s.presence.ID, Queues: queues, Workers: workers,
		Logger:        slog.New(demoted{s.logger.Handler()}),
		FetchCooldown: cooldown, FetchPollInterval: s.beat,
		JobTimeout: readDeadline + time.Minute, RescueStuckJobsAfter: readDeadline + 2*time.Minute, SoftStopTimeout: drainTime,
		CompletedJobRetentionPeriod: keepFinished, CancelledJobRetentionPeriod: keepFinished,
	}
}

// tend takes over the jobs of dead processes, and keeps the status of searches true.
func (s *session) tend(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, queryDeadline)
	defer cancel()
	rescued, err := s.db.RescueJobs(ctx, readArgs{}.Kind())
	if rescued > 0 {
		s.logger.Info("took over runs from an ingester that is gone", "runs", rescued)
	}
	for _, source := range s.sources {
		if searching := source.searching.Load(); err == nil && (searching || source.searched.Load()) {
			err = s.db.SetSearching(ctx, source.id, searching)
		}
	}
	s.noteDatabaseError(ctx, err)
}

// dispatch turns a source's due runs into jobs.
func (s *session) dispatch(ctx context.Context, source *source) {
	for {
		count, err := s.enqueueDue(ctx, source)
		if s.noteDatabaseError(ctx, err); err == nil && count == queueBatch {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-source.due:
		case <-time.After(s.beat):
		}
	}
}

func (s *session) enqueueDue(ctx context.Context, source *source) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, queryDeadline)
	defer cancel()
	return s.db.QueueDue(ctx, source.id, queueBatch, func(tx pgx.Tx, due []store.DueRun) error {
		jobs := make([]river.InsertManyParams, len(due))
		for i, run := range due {
			jobs[i] = river.InsertManyParams{Args: readArgs{Found: run.ID}, InsertOpts: &river.InsertOpts{Queue: source.queue(run.Fresh)}}
		}
		_, err := s.queue.InsertManyFastTx(ctx, tx, jobs)
		return err
	})
}

func (in *Ingester) noteDatabaseError(ctx context.Context, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		errorsMetric.WithLabelValues(stageDatabase).Inc()
		in.logger.Warn("the database refused the ingester's bookkeeping", "error", err)
	}
}

// demoted logs River's warnings and errors at debug level. During an outage each
// of its services repeats what the ingester says once.
type demoted struct{ slog.Handler }

func (d demoted) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && d.Handler.Enabled(ctx, slog.LevelDebug)
}
