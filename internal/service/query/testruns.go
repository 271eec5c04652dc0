package query

import (
	"context"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/health"
)

// TestRun is what happened to a test in one run.
type TestRun struct {
	RunID    history.RunID `json:"run_id"`
	Run      string        `json:"run" doc:"The run's path in its bucket."`
	Job      string        `json:"job"`
	BuildID  string        `json:"build_id"`
	Pull     *ci.PullRef   `json:"pull,omitempty"`
	Commit   string        `json:"commit,omitempty"`
	Finished time.Time     `json:"finished"`
	Outcome  string        `json:"outcome" enum:"passed,failed,flaked,skipped"`
	Standing string        `json:"standing,omitempty" enum:"counts,passed_on_retest,infra,pull_request" doc:"How a failure or flake bears on the test's rate."`
	Failure  *Failure      `json:"failure,omitempty"`
}

// TestRunsQuery picks a test's runs.
type TestRunsQuery struct {
	Filter
	Page
	Outcome string `query:"outcome" doc:"passed, failed, flaked or skipped. The default is all but skipped."`
}

// TestRuns lists a test's runs, newest first.
func (s *Service) TestRuns(ctx context.Context, id history.TestID, q TestRunsQuery) (List[TestRun], error) {
	if !slices.Contains([]string{"", "passed", "failed", "flaked", "skipped"}, q.Outcome) {
		return List[TestRun]{}, invalid("outcome", "it must be passed, failed, flaked or skipped")
	}
	in, err := s.scope(ctx, q.Filter)
	if err != nil {
		return List[TestRun]{}, err
	}
	table, err := in.tests()
	if err != nil {
		return List[TestRun]{}, err
	}
	test, err := in.findTest(&table.Catalog, id)
	if err != nil {
		return List[TestRun]{}, err
	}
	type question struct {
		test    history.TestID
		outcome string
	}
	wanted := func(outcome ci.Outcome) bool {
		return outcome.String() == q.Outcome || q.Outcome == "" && outcome != ci.Skipped
	}
	var countOlder counter
	if q.Label == "" {
		countOlder = in.countTest(test.ID, func(week storedResults) (n int) {
			for outcome, runs := range week.runs {
				if wanted(ci.Outcome(outcome)) {
					n += runs
				}
			}
			return n
		})
	}
	list, err := pageBack(in, question{test.ID, q.Outcome}, countOlder, q.Page, func(part *scope) (listing[TestRun], error) {
		results := slices.DeleteFunc(health.In(part.Snapshot, part.filter).Results(test.ID), func(result health.TestResult) bool {
			return result.Run.Expired || !wanted(result.Outcome) ||
				q.Label != "" && (!result.Failure.Exists() || result.Failure.Label() != q.Label)
		})
		runs := slicex.Map(results, func(result health.TestResult) *history.Run { return result.Run })
		return listing[TestRun]{runs: runs, item: func(run *history.Run, _ int) TestRun {
			at, _ := slices.BinarySearchFunc(runs, run, history.CompareRuns)
			return newTestRun(results[at])
		}}, nil
	})
	if err != nil {
		return list, err
	}
	failed := slicex.Filter(list.Items, func(item TestRun) bool { return item.Failure != nil })
	failures := slicex.Map(failed, func(item TestRun) Failure { return *item.Failure })
	err = s.addHeadlines(ctx, failures)
	for i, item := range failed {
		*item.Failure = failures[i]
	}
	return list, err
}

// newTestRun leaves out its failure's headline.
func newTestRun(result health.TestResult) TestRun {
	run := result.Run
	item := TestRun{
		RunID: run.ID, Run: run.Path, Job: run.Job, BuildID: run.BuildID, Commit: run.Commit, Finished: run.Finished,
		Outcome: result.Outcome.String(),
	}
	if pull, ok := run.Pull(); ok {
		item.Pull = &pull
	}
	if result.Failure.Exists() {
		item.Standing, item.Failure = result.Standing.String(), new(newFailure(result.Failure))
	}
	return item
}
