package query

import (
	"context"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/blame"
)

// SpreadGroup is a cause that has struck merged code or a second pull request.
// Until then it is the business of one author.
type SpreadGroup struct {
	ID ci.GroupID
	At time.Time
}

// GroupsSpreadSince returns the causes that spread at or after a time, for the first time in weeks, the largest first.
func (s *Service) GroupsSpreadSince(ctx context.Context, since time.Time) ([]SpreadGroup, error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	type spreadKey struct{}
	all := history.Memo(snapshot, spreadKey{}, func() (spread []SpreadGroup) {
		for _, group := range snapshot.Groups {
			first := group.Failures.At(0).Run.PullNumber
			if other := history.Find(group.Failures.All(), func(f history.Failure) bool { return f.Run.PullNumber == 0 || f.Run.PullNumber != first }); other.Exists() {
				spread = append(spread, SpreadGroup{group.ID, other.Run.Finished})
			}
		}
		return spread
	})
	spread := slicex.Filter(all, func(group SpreadGroup) bool { return !group.At.Before(since) })
	size := func(g SpreadGroup) int { return snapshot.Group(g.ID).Failures.Len() }
	slices.SortStableFunc(spread, func(a, b SpreadGroup) int { return size(b) - size(a) })
	return spread, nil
}

// PullFailedSince reports whether a check of a pull request ended red at or after a time.
func (s *Service) PullFailedSince(ctx context.Context, pull ci.PullRef, since time.Time) (bool, error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(snapshot.RunsOfPull(pull), func(run *history.Run) bool {
		return blame.IsCheck(run) && run.Result.Failed() && !run.Finished.Before(since)
	}), nil
}
