package query

import (
	"context"
	"fmt"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
)

// incidentID returns the id of a failure's incident.
func incidentID(snapshot *history.Snapshot, failure history.Failure) incident.ID {
	if of := incident.In(snapshot).Of(failure); of != nil {
		return of.ID()
	}
	return ""
}

// runCause returns the failure that explains a red run, and its incident. An aggregated
// run takes the commonest cause of its children, and lead then goes before the summary.
func runCause(snapshot *history.Snapshot, run *history.Run) (cause history.Failure, id incident.ID, lead string) {
	set := incident.In(snapshot)
	if cause = set.Cause(run); !cause.Exists() {
		return cause, "", ""
	}
	if cause.Run != run {
		lead = fmt.Sprintf("%d of %d runs: ", set.Aggregate(run).Failed, len(run.Children))
	}
	return cause, incidentID(snapshot, cause), lead
}

// ChildRuns returns the stored runs that an aggregated run sums up.
func (s *Service) ChildRuns(ctx context.Context, id history.RunID) ([]Run, error) {
	snapshot, run, err := s.findRun(ctx, id)
	if err != nil {
		return nil, err
	}
	var children []*history.Run
	if aggregate := incident.In(snapshot).Aggregate(run); aggregate != nil {
		children = aggregate.Children
	}
	items, err := s.runItems(ctx, children)
	return orEmpty(items), err
}
