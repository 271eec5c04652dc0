package incident

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// Aggregate is what the stored children of a red aggregated run show.
type Aggregate struct {
	// Children are those that are stored, in the report's order.
	Children []*history.Run
	// Cause is the first failure of the incident that explains most of them, which Failed counts.
	// There is none where no cause is shared.
	Cause  history.Failure
	Failed int
}

// leastShared is how many children a cause must fail to explain their aggregator: a single one never fails it.
const leastShared = 2

// Aggregate returns nil for any other run, and for one whose children are not stored.
func (set *Set) Aggregate(run *history.Run) *Aggregate { return set.aggregates[run] }

func findChildren(s *history.Snapshot) map[*history.Run]*Aggregate {
	aggregates, builds := map[*history.Run]*Aggregate{}, map[string]map[string]*history.Run{}
	for _, run := range s.Runs {
		if !run.Cause().Exists() || len(run.Children) == 0 {
			continue
		}
		aggregate := &Aggregate{}
		for _, named := range run.Children {
			if builds[named.Job] == nil {
				builds[named.Job] = map[string]*history.Run{}
				for _, other := range s.RunsOfJob(named.Job) {
					builds[named.Job][other.BuildID] = other
				}
			}
			if child := builds[named.Job][named.BuildID]; child != nil && len(child.Children) == 0 {
				aggregate.Children, aggregates[run] = append(aggregate.Children, child), aggregate
			}
		}
	}
	return aggregates
}

// adoptCauses gives each aggregated run the commonest cause of its children, once those are folded by subject.
func (set *Set) adoptCauses() {
	for run, aggregate := range set.aggregates {
		failed := map[*Member][]history.Failure{}
		for _, child := range aggregate.Children {
			if cause := child.Cause(); cause.Exists() {
				root := set.memberOf(cause).root()
				if failed[root] = append(failed[root], cause); len(failed[root]) > max(aggregate.Failed, leastShared-1) {
					aggregate.Cause, aggregate.Failed = failed[root][0], len(failed[root])
				}
			}
		}
		// A minority's outage must not excuse an aggregator that the others failed for reasons of their own.
		red := len(slices.DeleteFunc(slices.Clone(aggregate.Children), func(child *history.Run) bool { return !child.Cause().Exists() }))
		if aggregate.Cause.Exists() && aggregate.Cause.Label().Infra() && 2*aggregate.Failed <= red {
			aggregate.Cause, aggregate.Failed = history.Failure{}, 0
		}
		if aggregate.Cause.Exists() {
			set.memberOf(run.Cause()).led--
		}
	}
}

// Cause returns the failure that explains a red run. For an aggregated run, that may be a child's.
func (set *Set) Cause(run *history.Run) history.Failure {
	if aggregate := set.aggregates[run]; aggregate != nil && aggregate.Cause.Exists() {
		return aggregate.Cause
	}
	return run.Cause()
}
