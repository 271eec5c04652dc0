// Package query answers the questions that the dashboard, the API and the bot
// share, and checks and records what people change.
package query

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/flotsam-ci/flotsam/internal/flake"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
)

const (
	// Below quickToBuild failures a snapshot takes a few milliseconds, so every request gets the newest.
	quickToBuild = 50_000
	// Above it, Follow takes in new runs every followEvery, and a request waits
	// for them only if the snapshot was last current more than maxStale ago.
	followEvery = 3 * time.Second
	maxStale    = 15 * time.Second
)

// Options configures a Service. The zero value is usable.
type Options struct {
	Jobs *flake.Jobs
	// Now is the clock. It defaults to time.Now.
	Now func() time.Time
}

// Service answers from an in-memory snapshot of the store. It is safe for concurrent use.
type Service struct {
	store *store.Store
	now   func() time.Time

	// feed is lent to one goroutine at a time; a channel lets the others give up waiting.
	feed    chan *store.Feed
	current atomic.Pointer[loaded]

	bugs bugIndex
}

// loaded is a snapshot, and when it was last known to be the newest.
type loaded struct {
	snapshot *history.Snapshot
	revision store.Revision
	at       time.Time
}

// New returns a service that loads the store on first use.
func New(db *store.Store, options Options) *Service {
	s := &Service{store: db, now: options.Now, feed: make(chan *store.Feed, 1)}
	if s.now == nil {
		s.now = time.Now
	}
	s.feed <- db.NewFeed(options.Jobs.Describe)
	return s
}

// Now returns the service's time.
func (s *Service) Now() time.Time { return s.now().UTC() }

// Snapshot returns the history with every correction made so far. On a large
// database it can lack the runs of the last few seconds.
func (s *Service) Snapshot(ctx context.Context) (*history.Snapshot, error) {
	return s.snapshot(ctx, maxStale)
}

// Newest returns the history with every run stored so far.
func (s *Service) Newest(ctx context.Context) (*history.Snapshot, error) {
	return s.snapshot(ctx, 0)
}

func (s *Service) snapshot(ctx context.Context, tolerated time.Duration) (*history.Snapshot, error) {
	asked := time.Now()
	revision, err := s.store.Revision(ctx)
	if err != nil {
		return nil, err
	}
	if have := s.current.Load(); have != nil && have.revision.Curation >= revision.Curation {
		if have.revision.Runs >= revision.Runs {
			s.current.CompareAndSwap(have, &loaded{have.snapshot, have.revision, asked})
			return have.snapshot, nil
		}
		if have.snapshot.Failures >= quickToBuild && asked.Sub(have.at) < tolerated {
			return have.snapshot, nil
		}
	}
	select {
	case feed := <-s.feed:
		defer func() { s.feed <- feed }()
		return s.advance(ctx, feed, revision)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// advance catches up to at least the wanted revision, unless the feed's last holder did.
func (s *Service) advance(ctx context.Context, feed *store.Feed, wanted store.Revision) (*history.Snapshot, error) {
	if have := s.current.Load(); have != nil && have.revision.Runs >= wanted.Runs && have.revision.Curation >= wanted.Curation {
		return have.snapshot, nil
	}
	began := time.Now()
	snapshot, revision, err := feed.Advance(ctx)
	if err != nil {
		return nil, err
	}
	s.current.Store(&loaded{snapshot, revision, began})
	return snapshot, nil
}

// Follow keeps the snapshot current until ctx ends, so that requests seldom wait for one.
func (s *Service) Follow(ctx context.Context, logger *slog.Logger) {
	for {
		_, err := s.Newest(ctx)
		if err == nil {
			err = s.warm(ctx)
		}
		if err != nil && ctx.Err() == nil {
			logger.Warn("cannot load new runs", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(followEvery):
		}
	}
}
