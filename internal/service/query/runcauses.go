package query

import (
	"context"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// RunCause is one cause's part in a run.
type RunCause struct {
	Failure
	Failures int `json:"failures" doc:"How many of the run's failures and flakes have this cause. The other fields describe the first."`
}

// RunCauses lists a run's failures folded by cause, the one that best explains the run first.
// Flakes fold apart from failures, and wrappers are left out.
func (s *Service) RunCauses(ctx context.Context, id history.RunID, page Page) (List[RunCause], error) {
	_, run, err := s.findRun(ctx, id)
	if err != nil {
		return List[RunCause]{}, err
	}
	type cause struct {
		group  *history.Group
		flaked bool
	}
	counts := map[cause]int{}
	var firsts []history.Failure
	for failure := range run.Failures() {
		if failure.Counted() {
			key := cause{failure.Group, failure.Flaked}
			if counts[key]++; counts[key] == 1 {
				firsts = append(firsts, failure)
			}
		}
	}
	list, err := pageOf(firsts, page)
	if err != nil {
		return List[RunCause]{}, err
	}
	items, err := s.failureItems(ctx, list.Items)
	causes := make([]RunCause, len(items))
	for i, first := range list.Items {
		causes[i] = RunCause{items[i], counts[cause{first.Group, first.Flaked}]}
	}
	return withItems(list, causes), err
}
