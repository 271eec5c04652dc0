package query

import (
	"context"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// bugsAsTheyStood leaves out the bugs and the fixes that came after a rewound view's moment.
func (v *view) bugsAsTheyStood(bugs []*history.Bug) (then []*history.Bug) {
	if !v.rewound {
		return bugs
	}
	for _, filed := range bugs {
		if filed.FixedAt != nil && filed.FixedAt.After(v.now) {
			filed = new(*filed)
			filed.Fix = history.Fix{}
		}
		if !filed.CreatedAt.After(v.now) {
			then = append(then, filed)
		}
	}
	return then
}

// rewoundBoard is a past moment's board where its bugs would be slow to count. Each has the causes that its showings give,
// and the state that its milestones give. That is all that links to it need: its other figures are today's.
func (v *view) rewoundBoard(ctx context.Context, live *window) (*bugBoard, error) {
	present := v.service.present(v.edition, v.public)
	today, err := present.board(ctx)
	if err != nil {
		return nil, err
	}
	type boardKey struct{}
	return remembered(live.answers, boardKey{}, today.states.From.with(today.list.revision), func() (*bugBoard, int, error) {
		bugs, states := v.bugsAsTheyStood(slicex.Map(today.bugs, func(known knownBug) *history.Bug { return known.Bug })), map[int64]*bugState{}
		// A state has only the largest causes of older weeks.
		weeks, err := v.service.store.BugWeeks(ctx, v.liveFrom, min(segment.DayOf(v.now)+1, present.liveFrom), v.public)
		if err != nil {
			return nil, 0, err
		}
		for _, filed := range bugs {
			known, _ := today.find(filed.ID)
			then := *known.state
			if then.Progress.State, then.StillFailing = history.Open, false; filed.Fixed() {
				then.Progress.State = then.Milestones.StateAt(v.now)
			}
			then.Causes, states[filed.ID] = v.causesThen(filed, today.overlay, append(weeks[today.list.keyOf(filed)], then.Showings)), &then
		}
		return newBoard(nil, boardParts{list: today.list, states: &bugStates{ByID: states}, overlay: live.Overlay}, bugs, 0), 1, nil
	})
}

// causesThen returns the stored groups in which a bug had shown by a rewound view's moment. One can be there twice.
func (v *view) causesThen(filed *history.Bug, today *history.Overlay, showings []bug.Showings) (causes []ci.GroupID) {
	namedUnder := func(overlay *history.Overlay) (ids []ci.GroupID) {
		for _, id := range append([]ci.GroupID{filed.Match.Group}, filed.Groups...) {
			ids = append(ids, slices.Concat(slicex.Map(overlay.Lineage(id), overlay.Parts)...)...)
		}
		return ids
	}
	then := namedUnder(v.overlay)
	mergedIn := slicex.Filter(namedUnder(today), func(id ci.GroupID) bool { return !slices.Contains(then, id) })
	for _, some := range showings {
		for id, first := range some.All() {
			if first < v.now.Unix() && !slices.Contains(mergedIn, id) {
				causes = append(causes, id)
			}
		}
	}
	return causes
}
