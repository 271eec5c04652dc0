package query

import (
	"context"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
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

// rewoundBoard is a past moment's board where its bugs would be slow to count. Each has the causes that it has today,
// and the state that its milestones give. That is all that links to it need: its other figures are today's.
func (v *view) rewoundBoard(ctx context.Context, live *window) (*bugBoard, error) {
	today, err := v.service.present(v.edition, v.public).board(ctx)
	if err != nil {
		return nil, err
	}
	type boardKey struct{}
	return remembered(live.answers, boardKey{}, today.states.From.with(today.list.revision), func() (*bugBoard, int, error) {
		bugs, states := v.bugsAsTheyStood(slicex.Map(today.bugs, func(known knownBug) *history.Bug { return known.Bug })), map[int64]*bugState{}
		for _, filed := range bugs {
			known, _ := today.find(filed.ID)
			then := *known.state
			if then.Progress.State, then.StillFailing = history.Open, false; filed.Fixed() {
				then.Progress.State = then.Milestones.StateAt(v.now)
			}
			// Groups can have been merged since.
			then.Causes, states[filed.ID] = slices.Concat(slicex.Map(then.Causes, today.overlay.Parts)...), &then
		}
		return newBoard(nil, boardParts{list: today.list, states: &bugStates{ByID: states}, overlay: live.Overlay}, bugs, 0), 1, nil
	})
}
