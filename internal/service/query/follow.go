package query

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// CatchUp makes later answers hold every run stored so far. It works out the usual answers first, so that readers need not.
func (s *Service) CatchUp(ctx context.Context) error { return s.catchUp(ctx, (*view).warm) }

// catchUp prepares a new edition while readers still have the one before.
func (s *Service) catchUp(ctx context.Context, prepare func(*view, context.Context) error) error {
	return inTurn(ctx, s.largeWork, func() error {
		next, err := s.load(ctx, 0)
		if err != nil {
			return err
		}
		defer s.publish(next)
		if have := s.current.Load(); have != nil && have.edition == next.edition {
			return nil
		}
		for _, v := range s.audiences(next.edition) {
			if err := prepare(v, ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// keepWarm also covers a moment ahead, since the default range moves on with each minute, which may be before the next call.
func (s *Service) keepWarm(ctx context.Context, ahead time.Duration) error {
	for _, v := range s.audiences(s.current.Load().edition) {
		if err := v.warm(ctx); err != nil {
			return err
		}
		v.now = v.now.Add(ahead)
		if err := v.warmPages(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Apply runs a write that stores or undoes corrections. Where taking them in is slow, it judges the live
// window anew before it returns, and meanwhile other readers get the answers from before the write.
func (s *Service) Apply(ctx context.Context, write func() error) error {
	before, err := s.standingBugs(ctx)
	if err != nil {
		return err
	}
	s.applying.Add(1)
	defer s.applying.Add(-1)
	defer wake(s.applied)
	if err := write(); err != nil {
		return err
	}
	// The write stands whatever happens here. The next reader would meet the same error, and a past shift would lack only some links.
	history.Together(func() { _ = before.keepCorrected(context.WithoutCancel(ctx)) }, func() {
		if s.slowToBuild(s.current.Load().edition) {
			_ = s.catchUp(ctx, func(v *view, ctx context.Context) error {
				_, err := v.live(ctx)
				return err
			})
		}
	})
	return nil
}

// audiences returns the views that readers ask for.
func (s *Service) audiences(e *edition) []*view {
	views := []*view{s.present(e, false)}
	if s.publicAsked.Load() {
		views = append(views, s.present(e, true))
	}
	return views
}

// Follow keeps history current until ctx ends, so that requests seldom wait for it.
func (s *Service) Follow(ctx context.Context, logger *slog.Logger) {
	s.following.Store(true)
	defer s.following.Store(false)
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { s.followOlder(ctx, logger) })
	workers.Go(func() { s.followBugs(ctx, logger) })
	for {
		began := time.Now()
		err := s.CatchUp(ctx)
		pause := min(max(shortestPause, 10*time.Since(began)), longestPause)
		if err == nil {
			err = s.keepWarm(ctx, pause+shortestPause)
		}
		if err != nil && ctx.Err() == nil {
			logger.Warn("cannot load new runs", "error", err)
		}
		if !s.pause(ctx, pause) {
			return
		}
	}
}

// pause is false if ctx ends first. After a correction it waits only for the next, since they come in bursts.
func (s *Service) pause(ctx context.Context, length time.Duration) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-s.applied:
			length = afterCorrection
		case <-time.After(length):
			if s.applying.Load() == 0 {
				return true
			}
		}
	}
}

func wake(worker chan struct{}) {
	select {
	case worker <- struct{}{}:
	default:
	}
}

// noteReaders is for the start of a step of background work. The function that it returns
// leaves the cores to readers and corrections for as long as they keep coming, up to a limit.
func (s *Service) noteReaders() (giveWay func(context.Context)) {
	const lull, longest = 150 * time.Millisecond, 15
	began, seen := time.Now(), s.questions.Load()
	return func(ctx context.Context) {
		for left := longest * time.Since(began); left > 0 && (s.questions.Load() > seen || s.applying.Load() > 0); left -= lull {
			seen = s.questions.Load()
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(left, lull)):
			}
		}
	}
}

// followBugs works out the bugs' states where requests don't. It then pauses, unless somebody waits for it.
func (s *Service) followBugs(ctx context.Context, logger *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.bugsChanged:
		}
		began := time.Now()
		for _, public := range []bool{false, true} {
			if have := s.current.Load(); have != nil && (!public || s.publicAsked.Load()) {
				if err := s.present(have.edition, public).refreshStates(ctx); err != nil && ctx.Err() == nil {
					logger.Warn("cannot bring the bugs up to date", "error", err)
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-s.bugsAwaited:
		case <-time.After(min(10*time.Since(began), time.Minute)):
		}
	}
}

// backfillPause is how long the older weeks wait while runs are being read, since their totals would be out of date at once.
const backfillPause = 5 * time.Minute

// quietEdits is how long people must have changed nothing before the older weeks are summed up again. Changes come in bursts.
const quietEdits = 2 * time.Second

func (s *Service) olderOnceQuiet(ctx context.Context) ([]*view, error) {
	for {
		before, err := s.store.Revision(ctx)
		if err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(quietEdits):
		}
		if now, err := s.store.Revision(ctx); err == nil && (now.Curation != before.Curation || now.Bugs != before.Bugs) {
			continue
		}
		next, err := s.load(ctx, maxStale)
		if err != nil {
			return nil, err
		}
		return slicex.Map(s.audiences(next.edition), (*view).withoutLive), nil
	}
}

// followOlder stores the totals of older weeks and counts the bugs in them, whenever either is found wanting.
func (s *Service) followOlder(ctx context.Context, logger *slog.Logger) {
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.olderChanged:
		}
		if busy, _ := s.store.Busy(ctx); busy && time.Since(last) < backfillPause {
			continue
		}
		views, err := s.olderOnceQuiet(ctx)
		for _, v := range views {
			if v.olderWaits() {
				err = errors.Join(err, v.storeOlder(ctx))
			}
			err = errors.Join(err, v.countBugs(ctx))
		}
		// The weeks that were read are garbage now, and an idle server would hold on to their memory.
		debug.FreeOSMemory()
		if last = time.Now(); err != nil && ctx.Err() == nil {
			logger.Warn("cannot sum up older weeks", "error", err)
		}
	}
}
