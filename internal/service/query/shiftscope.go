package query

import (
	"context"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// shiftScope is a scope with what people have attached to its groups.
type shiftScope struct {
	*scope
	assignments map[ci.GroupID]store.Assignment
	bugs        *bugBoard
	// handoff is the last one, or nil. shiftStart is its time, or else a day ago.
	handoff    *store.Handoff
	shiftStart time.Time
}

func (s *Service) shiftScope(ctx context.Context, f Filter) (*shiftScope, error) {
	in, err := s.scope(ctx, f)
	if err != nil {
		return nil, err
	}
	return in.withPeople()
}

func (in *scope) withPeople() (d *shiftScope, err error) {
	ctx, s := in.ctx, in.view.service
	d = &shiftScope{scope: in, shiftStart: in.to.Add(-24 * time.Hour)}
	var moment time.Time
	if in.view.rewound {
		moment = in.to
	}
	if d.assignments, err = s.store.Assignments(ctx, moment, currentIn(in.Snapshot)); err != nil {
		return nil, err
	}
	if d.bugs, err = in.view.board(ctx); err != nil {
		return nil, err
	}
	if d.handoff, err = s.lastHandoff(ctx, moment); d.handoff != nil {
		d.shiftStart = d.handoff.At
	}
	return d, err
}

func (s *Service) lastHandoff(ctx context.Context, before time.Time) (*store.Handoff, error) {
	handoff, err := s.store.LastHandoff(ctx, before)
	if handoff != nil && IsPublicOnly(ctx) {
		// Whoever wrote these could see every run.
		handoff.Note, handoff.Report = "", ""
	}
	return handoff, err
}

// isNew reports whether the last handoff did not know a group under any id, or without a handoff whether it began within a day.
func (d *shiftScope) isNew(group *history.Group) bool {
	if group.Failures.Len() == 0 {
		return false
	}
	first := group.Failures.At(0).Run.Finished
	if d.handoff == nil {
		return first.After(d.shiftStart)
	}
	return !slices.ContainsFunc(d.Ancestry(group.ID), func(id ci.GroupID) bool { return !d.handoff.IsNew(id, first) })
}
