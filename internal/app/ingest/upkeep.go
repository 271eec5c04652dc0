package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/parse/redact"
	"github.com/flotsam-ci/flotsam/internal/source/prow"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// upkeepEvery is how often a pass runs unasked, to prune, and for what an earlier release stored meanwhile.
const upkeepEvery = time.Hour

// appliedRules names all that a pass applies to stored runs.
func (in *Ingester) appliedRules() string {
	return fmt.Sprintf("%s, redaction %d", in.triager.Version(), redact.Version)
}

// loadRules brings this process's rule files to the database, and the database's rules to the triager.
func (in *Ingester) loadRules(ctx context.Context) error {
	if err := in.rules.Register(ctx, store.Operator(), in.options.RuleFiles); err != nil {
		return err
	}
	_, err := in.rules.Load(ctx)
	return err
}

// prepare does what must come before any run is read or served, and shows the rest of upkeep as pending.
func (in *Ingester) prepare(ctx context.Context) error {
	if err := in.loadRules(ctx); err != nil {
		return err
	}
	state, err := in.db.Upkeep(ctx)
	if err == nil && !state.HasRuns {
		// A pass would go over the names of the tests to come, which are redacted as they are read.
		return in.db.RedactNotes(ctx)
	}
	if err != nil || state.Applied == in.appliedRules() {
		return err
	}
	// Judging these again carries people's bugs, labels and owners over to this release's groups.
	curated, err := in.db.RunsOfCuratedGroups(ctx, in.triager.Version())
	if err != nil {
		return err
	}
	err = (&pass{Ingester: in, workers: parallelSaves}).each(ctx, curated, func(ctx context.Context, id history.RunID) error {
		_, _, err := in.rejudge(ctx, id)
		return err
	})
	return cmp.Or(in.unlessOneRuns(ctx, err), in.db.RequestUpkeep(ctx))
}

// unlessOneRuns logs and drops an error that is some run's own, since that must not stop the others for good.
func (in *Ingester) unlessOneRuns(ctx context.Context, err error) error {
	if _, own := errors.AsType[runError](err); own && ctx.Err() == nil && !store.Unavailable(err) {
		in.logger.Error("a stored run could not be brought up to date", "error", err)
		return nil
	}
	return err
}

// runError is the first error of the runs in a pass.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// keepUp follows the team's rules until the context ends, and starts a pass whenever one is requested.
func (in *Ingester) keepUp(ctx context.Context) {
	var (
		seen    store.Upkeep
		began   time.Time
		passes  sync.WaitGroup
		endPass = func() {}
	)
	defer passes.Wait()
	defer func() { endPass() }()
	restores, _ := in.db.Restores(ctx) // After an error, the rules are merely loaded once more.
	for ok := true; ok; ok = sleep(ctx, in.beat) {
		state, restored, err := in.followRules(ctx, seen, &restores)
		if err != nil || state.Requested == seen.Requested && !restored && time.Since(began) < upkeepEvery {
			continue // An outage is logged by those whose work it stops.
		}
		// A new pass starts with the newest runs, which people wait for.
		endPass()
		passes.Wait()
		seen, began = state, time.Now()
		passing, cancel := context.WithCancel(ctx)
		endPass = cancel
		passes.Go(func() {
			for {
				// Half of the cores are left to readers.
				err := in.upkeep(passing, max(1, runtime.GOMAXPROCS(0)/2))
				if in.noteDatabaseError(passing, err); err == nil || !sleep(passing, outagePause*in.beat) {
					return
				}
			}
		})
	}
}

// followRules loads the rules if they may have changed.
func (in *Ingester) followRules(ctx context.Context, seen store.Upkeep, restores *int64) (state store.Upkeep, restored bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryDeadline)
	defer cancel()
	now, err := in.db.Restores(ctx)
	if restored = err == nil && now != *restores; restored {
		// The backup may be older than this process's rule files.
		if err = in.prepare(ctx); err == nil {
			*restores = now
		}
	}
	if err == nil {
		state, err = in.db.Upkeep(ctx)
	}
	if err != nil || state.Requested == seen.Requested {
		return state, restored, err
	}
	changed, err := in.rules.Load(ctx)
	if changed {
		// Another process's pass may have ended before this one's last run under the old rules.
		err = in.db.RequestUpkeep(ctx)
	}
	return state, restored, err
}

// upkeep brings stored runs up to date with today's rules, and drops the bookkeeping that is done with.
func (in *Ingester) upkeep(ctx context.Context, workers int) error {
	return in.leadingUpkeep(ctx, workers, nil, func(p *pass) error {
		// The state comes first, so that the rules are at least as new as the request that is served.
		state, err := in.db.Upkeep(ctx)
		if err != nil {
			return err
		}
		changed, err := in.rules.Load(ctx)
		if err != nil {
			return err
		}
		_, err = p.bringUpToDate(ctx, state, changed || state.Requested > state.Served || state.Applied != in.appliedRules())
		if err = in.unlessOneRuns(ctx, err); err != nil {
			return err
		}
		return errors.Join(in.db.PruneFound(ctx, prow.LongestRun+day, readArgs{}.Kind()), in.db.PruneNoise(ctx, noiseKept))
	})
}

// Redact masks in stored text what today's rules take for secrets, and returns how many runs
// older rules had redacted. Followers and servers do the same by themselves after an upgrade.
func (in *Ingester) Redact(ctx context.Context, progress func(done, total int)) (runs int, err error) {
	err = in.leadingUpkeep(ctx, parallelSaves, progress, func(p *pass) error {
		if err := in.loadRules(ctx); err != nil {
			return err
		}
		state, err := in.db.Upkeep(ctx)
		if err == nil {
			_, err = p.bringUpToDate(ctx, state, true)
		}
		runs = p.redacted
		return err
	})
	return runs, err
}

// pass is one process's turn at bringing stored runs up to date.
type pass struct {
	*Ingester
	workers int
	// presence holds the turn, and progress hears of each run that is done. Either may be nil.
	presence *store.Presence
	progress func(done, total int)
	redacted int
}

// leadingUpkeep waits until no other process has a pass under way.
func (in *Ingester) leadingUpkeep(ctx context.Context, workers int, progress func(done, total int), work func(*pass) error) error {
	presence, err := in.db.Appear(ctx)
	if err != nil {
		return err
	}
	defer presence.Close()
	for {
		if leads, err := presence.LeadUpkeep(); err != nil {
			return err
		} else if leads {
			return work(&pass{Ingester: in, workers: workers, presence: presence, progress: progress})
		}
		if !sleep(ctx, in.beat/4) {
			return ctx.Err()
		}
	}
}

// bringUpToDate redacts first, since a verdict can hold a secret in other words.
func (p *pass) bringUpToDate(ctx context.Context, state store.Upkeep, thorough bool) (result Reclassified, err error) {
	applied := p.appliedRules()
	if err := p.db.RedactNotes(ctx); err != nil {
		return result, err
	}
	ids, err := p.db.RunsToRedact(ctx)
	if err != nil {
		return result, err
	}
	p.redacted = len(ids)
	err = p.each(ctx, ids, p.db.Redact)
	if !state.AwaitsFiles && ctx.Err() == nil {
		var rejudgeErr error
		result, rejudgeErr = p.rejudgeAll(ctx, thorough)
		err = cmp.Or(rejudgeErr, err)
	}
	if _, own := errors.AsType[runError](err); err != nil && (!own || store.Unavailable(err)) || ctx.Err() != nil {
		return result, cmp.Or(ctx.Err(), err)
	}
	return result, cmp.Or(p.db.RecordUpkeep(ctx, state.Requested, applied), err)
}

// each works on runs in order. One run's error stops no other, or a damaged run would block the older ones for good.
func (p *pass) each(ctx context.Context, ids []history.RunID, work func(context.Context, history.RunID) error) error {
	var (
		workers  errgroup.Group
		mu       sync.Mutex
		done     int
		reported time.Time
	)
	workers.SetLimit(p.workers)
	for i, id := range ids {
		if p.presence != nil && time.Since(reported) > p.beat {
			if reported = time.Now(); p.presence.ReportUpkeep(len(ids)-i) != nil {
				return errors.Join(errDisconnected, errors.Unwrap(workers.Wait()))
			}
		}
		if p.options.GiveWay(ctx); ctx.Err() != nil {
			break
		}
		workers.Go(func() error {
			// A run in hand is finished, so that what is printed is what was stored.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readDeadline)
			defer cancel()
			if err := work(ctx, id); err != nil {
				return runError{err}
			}
			mu.Lock()
			defer mu.Unlock()
			if done++; p.progress != nil {
				p.progress(done, len(ids))
			}
			return nil
		})
	}
	err := workers.Wait()
	return cmp.Or(ctx.Err(), err)
}
