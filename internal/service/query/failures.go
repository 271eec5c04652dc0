package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// Failure is a failure as lists show it.
type Failure struct {
	ID          history.FailureID `json:"id"`
	Run         string            `json:"run" doc:"The run's path in its bucket."`
	RunID       history.RunID     `json:"run_id"`
	Job         string            `json:"job"`
	BuildID     string            `json:"build_id"`
	Pull        *ci.PullRef       `json:"pull,omitempty"`
	Finished    time.Time         `json:"finished"`
	Test        string            `json:"test" doc:"As the report spelled it."`
	TestID      history.TestID    `json:"test_id"`
	Kind        ci.FailureKind    `json:"kind" doc:"test; step; wrapper, which repeats a failure inside it; aggregated, an aggregator's verdict on other runs; or run, for a failed run with no failed case."`
	Wrapper     bool              `json:"wrapper"`
	Aggregated  bool              `json:"aggregated"`
	Stage       ci.Stage          `json:"stage"`
	Flaked      bool              `json:"flaked"`
	Informing   bool              `json:"informing,omitempty" doc:"The case does not fail its job."`
	Consequence bool              `json:"consequence,omitempty" doc:"It followed from an earlier failure of the run."`
	Label       ci.Label          `json:"label"`
	Confidence  ci.Confidence     `json:"confidence"`
	Corrected   bool              `json:"corrected,omitempty" doc:"A person set the label."`
	Rule        string            `json:"rule"`
	Summary     string            `json:"summary"`
	GroupID     ci.GroupID        `json:"group_id"`
	IncidentID  incident.ID       `json:"incident_id,omitempty"`
}

// FailuresQuery picks failures. Test, Run and Group narrow the filter further.
type FailuresQuery struct {
	Filter
	Page
	Test  string `query:"test" doc:"A test's name, in any spelling that a report used."`
	Run   string `query:"run" doc:"A run's path in its bucket. It lifts the default of since."`
	Group string `query:"group_id"`
	// TestID and RunID do the same by id.
	TestID history.TestID `query:"test_id"`
	RunID  history.RunID  `query:"run_id"`
}

// Failures lists failures, newest run first, and within a run the one that best explains it first.
func (s *Service) Failures(ctx context.Context, q FailuresQuery) (List[Failure], error) {
	if q.Since == "" && (q.Run != "" || q.RunID != 0) {
		q.Since = AllTime
	}
	var group ci.GroupID
	if q.Group != "" {
		if err := group.UnmarshalText([]byte(q.Group)); err != nil {
			return List[Failure]{}, invalid("group_id", "%v", err)
		}
	}
	var days func(*view) ([]segment.Day, error)
	if q.Run = strings.Trim(q.Run, "/"); q.Run != "" || q.RunID != 0 {
		days = daysOfRuns(ctx, store.RunKeys{ID: q.RunID, Paths: []string{q.Run}})
	} else if q.Group != "" {
		days = func(v *view) ([]segment.Day, error) { return v.daysOf(ctx, v.keysOf(group)...) }
	}
	in, err := s.scopeOnDays(ctx, q.Filter, days)
	if err != nil {
		return List[Failure]{}, err
	}
	page := q.Page
	q.Filter, q.Page = Filter{}, Page{}
	list, err := pageBack(in, q, q.counter(in, group), page, func(part *scope) (listing[Failure], error) { return q.listing(part, group), nil })
	return list, cmp.Or(err, s.addHeadlines(ctx, list.Items))
}

// counter returns nil for a list that no stored total counts.
func (q FailuresQuery) counter(in *scope, group ci.GroupID) counter {
	switch {
	case q == FailuresQuery{}:
		return in.countOverviews(func(o *overview) int { return o.storedFailures })
	case q == FailuresQuery{Group: q.Group}:
		return func() (all counts, err error) {
			spreads, err := in.olderSpreads(slices.Compact(slices.Sorted(slices.Values(slicex.Map(in.Lineage(group), in.CurrentGroup)))))
			all = counts{}
			for _, older := range slices.Concat(slices.Collect(maps.Values(spreads))...) {
				all = addCounts(all, older.stored)
			}
			return all, err
		}
	case q == FailuresQuery{TestID: q.TestID} && in.filter.Label == "" && in.filter.SIG == "":
		return in.countTest(in.CurrentTest(q.TestID), func(week storedResults) int { return week.failures })
	}
	return nil
}

func (q FailuresQuery) listing(in *scope, group ci.GroupID) listing[Failure] {
	runs := in.kept()
	if q.Run != "" || q.RunID != 0 {
		runs = slicex.Filter(runs, func(run *history.Run) bool {
			return (q.Run == "" || run.Path == q.Run) && (q.RunID == 0 || run.ID == q.RunID)
		})
	}
	if q.Group == "" && q.Test == "" && q.TestID == 0 && in.filter.Label == "" && in.filter.SIG == "" {
		return failureListing(runs, nil)
	}
	groups, named, test := in.GroupsOf(group), testsNamed(in.Snapshot, q.Test), in.CurrentTest(q.TestID)
	return failureListing(runs, func(failure history.Failure) bool {
		return (q.Group == "" || slices.Contains(groups, failure.Group)) &&
			(test == 0 || failure.Test == test) &&
			(q.Test == "" || slices.Contains(named, failure.Test)) &&
			in.HasFailure(&in.filter, failure)
	})
}

// failureListing leaves out the items' headlines. Without wanted it lists every failure.
func failureListing(runs []*history.Run, wanted func(history.Failure) bool) listing[Failure] {
	all := listing[Failure]{
		runs:      runs,
		positions: func(run *history.Run) int { return run.FailureCount() },
		item:      func(run *history.Run, position int) Failure { return newFailure(run.FailureAt(position)) },
	}
	if wanted != nil {
		all.wanted = func(run *history.Run, position int) bool { return wanted(run.FailureAt(position)) }
	}
	return all
}

func (s *Service) failureItems(ctx context.Context, failures []history.Failure) ([]Failure, error) {
	items := slicex.Map(failures, newFailure)
	return items, s.addHeadlines(ctx, items)
}

// addHeadlines gives failures their names and summaries, which stay in Postgres.
func (s *Service) addHeadlines(ctx context.Context, items []Failure) error {
	headlines, err := s.headlines(ctx, slicex.Map(items, func(item Failure) history.FailureID { return item.ID }))
	for i := range items {
		headline := headlines[items[i].ID]
		items[i].Test, items[i].Summary = headline.Name, headline.Summary
	}
	return err
}

// newFailure leaves out the headline.
func newFailure(f history.Failure) Failure {
	item := Failure{
		ID: f.ID(), Run: f.Run.Path, RunID: f.Run.ID, Job: f.Run.Job, BuildID: f.Run.BuildID, Finished: f.Run.Finished,
		TestID: f.Test, Kind: f.Kind, Wrapper: f.Kind == ci.KindWrapper, Aggregated: f.Kind == ci.KindAggregated,
		Stage: f.Stage, Flaked: f.Flaked, Informing: f.Informing, Consequence: f.Consequence,
		Label: f.Label(), Confidence: f.Confidence(), Corrected: f.Basis() == history.Corrected,
		Rule: f.Rule, GroupID: f.Group.ID, IncidentID: incidentID(f.Run.In, f),
	}
	if pull, ok := f.Run.Pull(); ok {
		item.Pull = &pull
	}
	return item
}
