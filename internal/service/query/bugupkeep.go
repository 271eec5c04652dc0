package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// keptBoard is an audience's last board, which the next one reuses most of.
type keptBoard struct {
	mu     sync.Mutex
	board  *bugBoard
	states *bugStates
}

func (s *Service) bugBoard(ctx context.Context) (*view, *bugBoard, error) {
	v, err := s.view(ctx, maxStale)
	if err != nil {
		return nil, nil, err
	}
	board, err := v.board(ctx)
	return v, board, err
}

// board has every write of a bug. Where bugs are slow to gather, their states can lack the runs and corrections of the last few minutes.
func (v *view) board(ctx context.Context) (board *bugBoard, err error) {
	if v.rewound {
		return v.rewoundBoard(ctx)
	}
	parts := boardParts{overlay: v.overlay, older: v.olderStamp()}
	if parts.list, err = v.bugList(ctx); err != nil {
		return nil, err
	}
	kept := &v.bugs.boards[v.audience()]
	if v.public {
		members := *v
		members.public = false
		if parts.members, err = members.board(ctx); err != nil {
			return nil, err
		}
	}
	kept.mu.Lock()
	defer kept.mu.Unlock()
	if parts.states = kept.states; kept.board != nil {
		parts.pasts = kept.board.pasts
	}
	if kept.board == nil || kept.board.boardParts != parts || parts.pasts != v.keptPasts().Load() || v.outdates(parts) {
		if err := v.renew(ctx, kept, parts); err != nil {
			return nil, err
		}
	}
	if kept.board.uncounted > 0 {
		wake(v.service.olderChanged)
	}
	return kept.board, nil
}

// outdates reports whether the states are behind the view and a request is to work them out. If Follow is to, it wakes that.
func (v *view) outdates(parts boardParts) bool {
	changed := parts.states.From != v.bugsStamp(parts.pasts)
	if !v.slowToGather(len(parts.list.bugs)) {
		return changed || !parts.states.At.Truncate(time.Minute).Equal(v.now.Truncate(time.Minute))
	}
	if changed || v.now.Sub(parts.states.At) > maxStatesAge {
		wake(v.service.bugsChanged)
	}
	return false
}

// maxStatesAge is how long the figures of the last day and week stand while no run arrives, where they are slow to work out.
const maxStatesAge = 10 * time.Minute

// slowToGather reports whether so many bugs are left to Follow.
func (v *view) slowToGather(bugs int) bool {
	return v.service.following.Load() && v.manyToGather(bugs)
}

// manyToGather reports whether so many bugs would take a request over 30 ms or so.
func (v *view) manyToGather(bugs int) bool {
	weight := weightOf(v.between(v.liveFrom, noEnd))
	if !v.quickToCount() {
		// Each has its older days' totals to unpack.
		weight += v.service.wide
	}
	return bugs*weight > 50*v.service.wide
}

// renew works out the states that cannot wait, and puts a board together.
func (v *view) renew(ctx context.Context, kept *keptBoard, parts boardParts) (err error) {
	bugs, uncounted := parts.list.bugs, 0
	if parts.pasts, uncounted, err = v.pastsOf(ctx, parts.list); err != nil {
		return err
	}
	if parts.states == nil && v.slowToGather(len(bugs)) {
		if parts.states, err = store.LoadTotals[bugStates](ctx, v.service.store, v.statesKey(), totalsVersion); err != nil {
			return err
		}
	}
	if parts.states = cmp.Or(parts.states, &bugStates{}); v.outdates(parts) {
		parts.states = &bugStates{From: v.bugsStamp(parts.pasts), At: v.now}
	}
	changed := slicex.Filter(bugs, func(filed *history.Bug) bool {
		state := parts.states.ByID[filed.ID]
		return state == nil || state.Of != parts.list.stamps[filed.ID]
	})
	if len(changed) > 0 {
		states := *parts.states
		if len(changed) > 1 && v.slowToGather(len(changed)) {
			// The one that was written last is likely the one that somebody waits for.
			changed, states.From = []*history.Bug{slices.MaxFunc(changed, func(a, b *history.Bug) int { return a.UpdatedAt.Compare(b.UpdatedAt) })}, 0
			if kept.board == nil || kept.board.list == parts.list {
				changed = nil
			}
			wake(v.service.bugsChanged)
		}
		fresh, err := v.statesOf(ctx, parts.list, parts.pasts, changed)
		if err != nil {
			return err
		}
		states.ByID = addTo(maps.Clone(states.ByID), fresh, func(_, state *bugState) *bugState { return state })
		parts.states = &states
	}
	kept.states, kept.board = parts.states, newBoard(kept.board, parts, bugs, uncounted)
	return nil
}

func (v *view) statesKey() store.TotalsKey {
	return store.TotalsKey{Kind: "bug states", Public: v.public}
}

// refreshStates works out every bug's state, for Follow. It moves on to each newer snapshot as it goes, so that it holds no old one.
func (v *view) refreshStates(ctx context.Context) error {
	board, err := v.board(ctx)
	if err != nil {
		return err
	}
	s, list, known := v.service, board.list, board.pasts
	states := &bugStates{ByID: map[int64]*bugState{}, From: v.bugsStamp(known), At: v.now}
	if !v.slowToGather(len(list.bugs)) || board.states.From == states.From && v.now.Sub(board.states.At) <= maxStatesAge {
		return nil
	}
	shared, kept, key, public := v.caches, &v.bugs.boards[v.audience()], v.statesKey(), v.public
	for bugs := range slices.Chunk(list.bugs, 4) {
		newest := s.present(s.current.Load().edition, public)
		if newest.caches != shared {
			return nil
		}
		giveWay := s.noteReaders()
		some, err := newest.statesOf(ctx, list, known, bugs)
		if err != nil {
			return err
		}
		maps.Copy(states.ByID, some)
		giveWay(ctx)
	}
	kept.mu.Lock()
	for id, state := range kept.states.ByID {
		// A bug that was written meanwhile has a newer state already.
		if state.Of != list.stamps[id] && state.Of == kept.board.list.stamps[id] {
			states.ByID[id] = state
		}
	}
	kept.states = states
	kept.mu.Unlock()
	if err := s.present(s.current.Load().edition, public).warmBugs(ctx); err != nil {
		return err
	}
	return store.SaveTotals(ctx, s.store, key, totalsVersion, states)
}
