// Package query answers the questions that the dashboard, the API and the bot share.
//
// The last few weeks are judged together and held in memory: the live window. Older
// weeks are sealed. A question that reaches them reads them one at a time, and keeps only sums.
package query

import (
	"context"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/cache"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

const (
	// Below quickToBuild a live window takes a few milliseconds, so a request
	// gets the newest, unless more runs are waiting to be read anyway.
	quickToBuild = 50_000
	// Otherwise Follow takes in new runs, and a request waits for them only if
	// history was last current more than maxStale ago, or ten times that while Follow runs.
	maxStale = 30 * time.Second
	// Follow pauses for ten times as long as it worked, within these bounds. Readers work their own answers out anew after each time too.
	shortestPause, longestPause = 3 * time.Second, 25 * time.Second
	// afterCorrection is how long it leaves the cores to whoever made one.
	afterCorrection = 500 * time.Millisecond
)

// Options configures a Service. The zero value is usable.
type Options struct {
	Jobs *flake.Jobs
	// Changes looks up the changes between two runs. Without it no change is suspected.
	Changes Changes
	// Now is the clock. It defaults to time.Now.
	Now func() time.Time
}

// Service answers from the store's segments. It is safe for concurrent use.
type Service struct {
	store *store.Store
	jobs  *flake.Jobs
	now   func() time.Time
	// wide is wideWeight, but for tests.
	wide int

	// newest is lent to one goroutine at a time, which can replace it; a channel lets the others give up waiting.
	newest  chan *edition
	current atomic.Pointer[loaded]
	// building lets one large window be built at a time, which bounds their memory.
	building chan struct{}
	// largeWork does the same for whole jobs that hold a second window as large as the live one. It is taken before any cache's entry for a window.
	largeWork chan struct{}
	// publicAsked is set once anyone has asked about the public runs alone.
	publicAsked atomic.Bool
	// olderChanged wakes Follow's work on the older weeks.
	olderChanged chan struct{}
	// bugsChanged wakes its work on the bugs' states, and bugsAwaited ends the pause after that.
	bugsChanged, bugsAwaited chan struct{}
	following                atomic.Bool
	// questions counts those that were asked about a range, by which background work notices readers.
	questions atomic.Int64
	// applying counts the calls of Apply that are under way.
	applying atomic.Int32
	// applied tells Follow that one has ended.
	applied chan struct{}

	lookups  *lookups
	workSeen atomic.Pointer[workSeen]
}

// edition is the database as of one revision. It loads days as they are asked for.
type edition struct {
	*caches
	revision store.Revision
	// days is oldest first.
	days     []segment.Summary
	curation history.Curation
	overlay  *history.Overlay
	// lives holds the live windows: the public one under true.
	lives     *cache.Cache[bool, *window]
	headlines *lru.Cache[history.FailureID, store.Headline]
}

// loaded is an edition, and when it was last known to be the newest.
type loaded struct {
	*edition
	at time.Time
}

// New returns a service that loads the store on first use.
func New(db *store.Store, options Options) *Service {
	s := &Service{
		store: db, jobs: options.Jobs, now: options.Now, wide: wideWeight, lookups: newLookups(options.Changes),
		newest: make(chan *edition, 1), building: make(chan struct{}, 1), largeWork: make(chan struct{}, 1), olderChanged: make(chan struct{}, 1),
		bugsChanged: make(chan struct{}, 1), bugsAwaited: make(chan struct{}, 1), applied: make(chan struct{}, 1),
	}
	if s.now == nil {
		s.now = time.Now
	}
	s.newest <- nil
	return s
}

// Now returns the service's time.
func (s *Service) Now() time.Time { return s.now().UTC() }

// Snapshot returns the last few weeks, with every correction made so far. On a
// large or busy database it can lack the runs of the last few seconds.
func (s *Service) Snapshot(ctx context.Context) (*history.Snapshot, error) {
	return s.snapshot(ctx, maxStale)
}

func (s *Service) snapshot(ctx context.Context, tolerated time.Duration) (*history.Snapshot, error) {
	v, err := s.view(ctx, tolerated)
	if err != nil {
		return nil, err
	}
	live, err := v.live(ctx)
	if err != nil {
		return nil, err
	}
	return live.Snapshot, nil
}

// Newest returns as many of the newest days as one snapshot may hold, with every run stored so far.
func (s *Service) Newest(ctx context.Context) (*history.Snapshot, error) {
	v, err := s.view(ctx, 0)
	if err != nil {
		return nil, err
	}
	in, err := v.scope(ctx, history.Filter{}, nil)
	if err != nil {
		return nil, err
	}
	return in.Snapshot, nil
}

type pinKey struct{}

// Pinned returns a context in which all questions go to one edition, which saves
// checking the revision for each. It is for one request that changes nothing. The pool of
// connections holds on to old contexts, so each would keep its edition in memory without release.
func Pinned(ctx context.Context) (pinned context.Context, release func()) {
	pin := new(atomic.Pointer[loaded])
	return context.WithValue(ctx, pinKey{}, pin), func() { pin.Store(nil) }
}

// view returns the present as the context's reader may see it, from an edition that is at most so old.
func (s *Service) view(ctx context.Context, tolerated time.Duration) (*view, error) {
	pin, pinned := ctx.Value(pinKey{}).(*atomic.Pointer[loaded])
	if pinned && tolerated > 0 && pin.Load() != nil {
		return s.present(pin.Load().edition, IsPublicOnly(ctx)), nil
	}
	next, err := s.load(ctx, tolerated)
	if err != nil {
		return nil, err
	}
	if s.publish(next); pinned {
		pin.Store(next)
	}
	return s.present(next.edition, IsPublicOnly(ctx)), nil
}

// load returns an edition that is new enough. Readers get it once it is published.
func (s *Service) load(ctx context.Context, tolerated time.Duration) (next *loaded, err error) {
	asked := time.Now()
	revision, err := s.store.Revision(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if next != nil && next.revision.Epoch == revision.Epoch {
			next.bugs.require(revision.Bugs)
		}
	}()
	have := s.current.Load()
	if have != nil && have.revision.Covers(revision) {
		return &loaded{have.edition, asked}, nil
	}
	if have != nil && s.following.Load() && s.slowToBuild(have.edition) {
		// Follow is only slow under load, and a request that built a window beside it would make that worse.
		tolerated *= 10
	}
	if have != nil && have.revision.Epoch == revision.Epoch && asked.Sub(have.at) < tolerated {
		corrected, err := s.correctedSince(ctx, have.edition, revision)
		if err != nil {
			return nil, err
		}
		if s.slowToBuild(have.edition) && (!corrected || s.applying.Load() > 0) {
			return have, nil
		}
		if busy, err := s.store.Busy(ctx); busy && !corrected || err != nil {
			return have, err
		}
	}
	select {
	case newest := <-s.newest:
		defer func() { s.newest <- newest }()
		if newest == nil || !newest.revision.Covers(revision) {
			read, err := s.readEdition(ctx, newest, revision)
			if err != nil {
				return nil, err
			}
			newest = read
		}
		return &loaded{newest, asked}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// correctedSince tells a person's change, which the next request must see, from the stream of those that new rules make.
func (s *Service) correctedSince(ctx context.Context, e *edition, revision store.Revision) (bool, error) {
	if e.revision.Curation >= revision.Curation {
		return false, nil
	}
	steps, err := s.store.CorrectionSteps(ctx)
	made := len(e.curation.Corrections)
	undone := made - len(e.overlay.Corrections())
	return steps != made+undone, err
}

func (s *Service) slowToBuild(e *edition) bool {
	v := s.present(e, false)
	return weightOf(v.between(v.liveFrom, noEnd)) >= quickToBuild
}

// readEdition reads what the database holds now, which is at least a revision. It keeps what still holds of the last edition, if any.
func (s *Service) readEdition(ctx context.Context, last *edition, revision store.Revision) (next *edition, err error) {
	if last == nil || last.revision.Epoch != revision.Epoch {
		last = &edition{caches: s.newCaches(), lives: cache.New[bool, *window](0)}
	}
	next = &edition{caches: last.caches, revision: revision, curation: last.curation, overlay: last.overlay, lives: cache.New[bool, *window](2)}
	if next.headlines = last.headlines; last.overlay == nil || last.revision.Runs != revision.Runs {
		// Only a size below 1 is an error.
		next.headlines, _ = lru.New[history.FailureID, store.Headline](maxHeadlines)
	}
	if next.days, err = s.store.Days(ctx); err != nil {
		return nil, err
	}
	if last.overlay == nil || last.revision.Curation != revision.Curation {
		if next.curation, err = s.store.Curation(ctx); err != nil {
			return nil, err
		}
		next.overlay = history.NewOverlay(next.curation)
	}
	for _, public := range []bool{false, true} {
		stamp := s.present(next, public).liveStamp()
		if live, unchanged := last.lives.Peek(public, stamp); unchanged {
			_, _ = next.lives.Get(public, stamp, func() (*window, int, error) { return live, 1, nil })
		}
	}
	return next, nil
}

// publish makes an edition the current one, unless a newer one already is.
func (s *Service) publish(next *loaded) {
	for {
		have := s.current.Load()
		if have != nil && (!next.revision.Covers(have.revision) || next.edition == have.edition && !next.at.After(have.at)) {
			return
		}
		if s.current.CompareAndSwap(have, next) {
			return
		}
	}
}

// inTurn runs work while it holds the one token of a channel.
func inTurn(ctx context.Context, token chan struct{}, work func() error) error {
	select {
	case token <- struct{}{}:
		defer func() { <-token }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
