package ingest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/service/query"
)

const (
	expireEvery    = 6 * time.Hour
	expireDeadline = time.Hour
	// expireBatch keeps each deletion's hold on the change feed short.
	expireBatch = 500
)

// Expire deletes the runs that finished before cutoff and returns how many. It
// spares those with a failure that a bug cites or that a person relabelled.
// Several processes may call it at once.
func (in *Ingester) Expire(ctx context.Context, cutoff time.Time) (deleted int, err error) {
	old, err := in.db.RunsBefore(ctx, cutoff)
	if err != nil {
		return 0, err
	}
	if old, err = in.withoutCited(ctx, old); err != nil {
		return 0, err
	}
	for batch := range slices.Chunk(old, expireBatch) {
		if err := in.db.ExpireRuns(ctx, batch); err != nil {
			return deleted, err
		}
		deleted += len(batch)
	}
	if err := errors.Join(in.db.DropSetAside(ctx, cutoff), in.db.DropFormerBugs(ctx, cutoff)); err != nil {
		return deleted, err
	}
	// Also where no run was old: days age, replaced runs leave names, and an earlier call may have been cut short.
	return deleted, in.db.Prune(ctx)
}

// withoutCited loads history only if there are bugs to match against it.
func (in *Ingester) withoutCited(ctx context.Context, runs []history.RunID) ([]history.RunID, error) {
	bugs, err := in.db.Bugs(ctx)
	if err != nil || len(bugs) == 0 || len(runs) == 0 {
		return runs, err
	}
	questions := in.options.History
	if questions == nil {
		questions = query.New(in.db, query.Options{})
	}
	cited, err := questions.CitedRuns(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(runs, func(id history.RunID) bool {
		_, spared := slices.BinarySearch(cited, id)
		return spared
	}), nil
}

func (in *Ingester) keepExpiring(ctx context.Context, retention Span) {
	for {
		bounded, cancel := context.WithTimeout(ctx, expireDeadline)
		deleted, err := in.Expire(bounded, retention.ago())
		in.noteDatabaseError(bounded, err)
		cancel()
		if deleted > 0 {
			in.logger.Info("deleted old runs", "runs", deleted, "retention", retention)
		}
		if !sleep(ctx, expireEvery) {
			return
		}
	}
}
