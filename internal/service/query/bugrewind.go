package query

import (
	"context"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// rewoundBoard is a past moment's board. It is for links alone: a bug's state has only its causes and how its fix stood.
func (v *view) rewoundBoard(ctx context.Context) (*bugBoard, error) {
	today, err := v.today().board(ctx)
	if err != nil {
		return nil, err
	}
	live, err := v.live(ctx)
	if err != nil {
		return nil, err
	}
	type boardKey struct{}
	return remembered(live.answers, boardKey{}, today.states.From.with(today.list.revision), func() (*bugBoard, int, error) {
		formers, err := v.service.store.FormerBugs(ctx, v.public, v.now)
		if err != nil {
			return nil, 0, err
		}
		bugs := bugsAt(v.now, today, formers)
		states, err := v.statesThen(ctx, today, bugs, formers)
		return newBoard(nil, boardParts{list: today.list, states: &bugStates{ByID: states}, overlay: live.Overlay}, bugs, 0), 1, err
	})
}

// bugsAt leaves out the bugs and the fixes that came after a moment.
func bugsAt(moment time.Time, today *bugBoard, formers map[int64]*bug.Former) (bugs []*history.Bug) {
	for _, known := range today.bugs {
		then := *known.Bug
		if former := formers[then.ID]; former != nil {
			then.Fix, then.UpdatedAt = former.Fix, former.UpdatedAt
		}
		if then.FixedAt != nil && then.FixedAt.After(moment) {
			then.Fix = history.Fix{}
		}
		if !then.CreatedAt.After(moment) {
			bugs = append(bugs, &then)
		}
	}
	return bugs
}

// statesThen counts the bugs that nobody has changed since, where that is quick. Each other has the causes that its showings give, and the state that its milestones give.
func (v *view) statesThen(ctx context.Context, today *bugBoard, bugs []*history.Bug, formers map[int64]*bug.Former) (map[int64]*bugState, error) {
	states := map[int64]*bugState{}
	if same := slicex.Filter(bugs, func(filed *history.Bug) bool { return formers[filed.ID] == nil }); len(same) > 0 && v.quickToCount() && !v.manyToGather(len(same)) {
		counted, err := v.count(ctx, &pasts{}, today.list, same)
		if err != nil {
			return nil, err
		}
		if states, err = v.statesOf(ctx, today.list, counted, same); err != nil {
			return nil, err
		}
	}
	// A state has only the largest causes of older weeks.
	weeks, err := v.service.store.BugWeeks(ctx, v.liveFrom, min(segment.DayOf(v.now)+1, v.today().liveFrom), v.public)
	for _, filed := range bugs {
		if states[filed.ID] != nil {
			continue
		}
		known, _ := today.find(filed.ID)
		showings, milestones, byWeek := known.state.Showings, known.state.Milestones, weeks[today.list.keyOf(filed)]
		if former := formers[filed.ID]; former != nil {
			showings, milestones = former.Showings, bug.Milestones{Verified: former.Verified, Recurred: former.Recurred}
			if !showings.Full() {
				byWeek = nil
			}
		}
		then := &bugState{Of: today.list.stamps[filed.ID], Causes: shownBy(v.now, append(byWeek, showings))}
		if then.Progress.State = history.Open; filed.Fixed() {
			then.Progress.State = milestones.StateAt(v.now)
		}
		states[filed.ID] = then
	}
	return states, err
}

// shownBy returns the stored groups that had shown by a moment. One can be there twice.
func shownBy(moment time.Time, showings []bug.Showings) (causes []ci.GroupID) {
	for _, some := range showings {
		for id, first := range some.All() {
			if first < moment.Unix() {
				causes = append(causes, id)
			}
		}
	}
	return causes
}
