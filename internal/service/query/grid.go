package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// gridRuns is the number of columns in a grid.
const gridRuns = 40

// GridQuery picks one job, by the filter's Job, and a page of its tests.
type GridQuery struct {
	Filter
	Page
	Contains string `query:"q" doc:"Words that a test's name contains."`
	Older    string `query:"older" doc:"The older_cursor of another grid, for the runs before its own."`
}

// Grid is a job's tests by its runs.
type Grid struct {
	Job         Job           `json:"job"`
	Runs        []Run         `json:"runs" doc:"Newest first."`
	OlderCursor string        `json:"older_cursor,omitempty"`
	Tests       List[GridRow] `json:"tests" doc:"The most failures first."`
}

// GridRow is one test in each of a grid's runs.
type GridRow struct {
	history.Test
	Failed int    `json:"failed"`
	Flaked int    `json:"flaked"`
	Ran    int    `json:"ran"`
	Cells  []Cell `json:"cells"`
}

// Cell is what happened to a test in a run.
type Cell struct {
	Outcome   string            `json:"outcome,omitempty" doc:"passed, failed, flaked or skipped; absent where the run does not have the test."`
	Label     ci.Label          `json:"label,omitempty"`
	FailureID history.FailureID `json:"failure_id,omitempty"`
}

// Grid returns a job's grid.
func (s *Service) Grid(ctx context.Context, q GridQuery) (*Grid, error) {
	in, err := s.scope(ctx, q.Filter)
	if err != nil {
		return nil, err
	}
	if in.filter.Job == "" {
		return nil, notFound("job", q.Job)
	}
	jobs, err := in.allJobTotals()
	if err != nil {
		return nil, err
	}
	totals, ran := jobs[q.Job]
	if ever := in.RunsOfJob(q.Job); !ran && len(ever) > 0 {
		totals = jobTotals{Info: ever[len(ever)-1].Info, Type: ever[len(ever)-1].Type}
	} else if !ran {
		totals.Info = s.jobs.Describe(&ci.Run{Job: q.Job})
	}
	type gridKey struct{}
	type column struct {
		item Run
		run  *history.Run
	}
	if err := in.keepWeeksOf(segment.JobKey(q.Job)); err != nil {
		return nil, err
	}
	columns, err := pageBack(in, gridKey{}, uncounted, Page{Limit: gridRuns, Cursor: q.Older}, func(part *scope) (listing[column], error) {
		return listing[column]{runs: part.kept(), item: func(run *history.Run, _ int) column {
			return column{newRun(run), run.Detached(run.FailureCount())}
		}}, nil
	})
	if err != nil {
		return nil, err
	}
	grid := &Grid{Job: totals.job(), OlderCursor: columns.NextCursor, Runs: slicex.Map(columns.Items, func(c column) Run { return c.item })}
	runs := slicex.Map(columns.Items, func(c column) *history.Run { return c.run })
	failures := gridFailures(runs)
	tests, err := gridTests(in, runs, failures, wordMatcher(q.Contains))
	if err != nil {
		return nil, err
	}
	page, err := pageOf(tests, q.Page)
	if err != nil {
		return nil, err
	}
	grid.Tests = withItems(page, slicex.Map(page.Items, func(test *history.Test) GridRow {
		return newGridRow(in.Snapshot, test, runs, failures[test.ID])
	}))
	return grid, s.addSummaries(ctx, grid.Runs)
}

// gridFailures returns, for each test that failed, its worst failure in each column.
func gridFailures(runs []*history.Run) map[history.TestID][]history.Failure {
	failures := map[history.TestID][]history.Failure{}
	for column, run := range runs {
		for failure := range run.Failures() {
			if failures[failure.Test] == nil {
				failures[failure.Test] = make([]history.Failure, len(runs))
			}
			if cell := &failures[failure.Test][column]; !cell.Exists() || cell.Flaked && !failure.Flaked {
				*cell = failure
			}
		}
	}
	return failures
}

// gridTests returns the tests that ran or failed in any column, the worst first.
func gridTests(in *scope, runs []*history.Run, failures map[history.TestID][]history.Failure, named func(string) bool) ([]*history.Test, error) {
	ids := roaring.New()
	if in.filter.Label == "" {
		for _, run := range runs {
			ids.Or(roaring.AndNot(run.Listed, run.Skipped))
		}
	}
	for current, former := range in.Renamed() {
		for _, id := range former {
			if ids.CheckedRemove(uint32(id)) {
				ids.Add(uint32(current))
			}
		}
	}
	// A failure outweighs any number of flakes, and a wrapper weighs like a flake.
	weights := map[history.TestID]int{}
	for id, row := range failures {
		for _, failure := range row {
			if !failure.Exists() || in.filter.Label != "" && failure.Label() != in.filter.Label {
				continue
			}
			ids.Add(uint32(id))
			if weights[id]++; failure.Counted() && !failure.Flaked {
				weights[id] += gridRuns
			}
		}
	}
	if err := in.learnTests(ids); err != nil {
		return nil, err
	}
	type weighed struct {
		*history.Test
		weight int
	}
	var tests []weighed
	for id := range roaring.Values(ids) {
		if test := in.test(history.TestID(id)); test != nil && (in.filter.SIG == "" || test.SIG == in.filter.SIG) && named(test.Name) {
			tests = append(tests, weighed{test, weights[test.ID]})
		}
	}
	slices.SortFunc(tests, func(a, b weighed) int {
		if a.weight != b.weight {
			return b.weight - a.weight
		}
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Scope, b.Scope))
	})
	return slicex.Map(tests, func(test weighed) *history.Test { return test.Test }), nil
}

func newGridRow(snapshot *history.Snapshot, test *history.Test, runs []*history.Run, failures []history.Failure) GridRow {
	row := GridRow{Test: *test, Cells: make([]Cell, len(runs))}
	for column, run := range runs {
		cell, outcome := &row.Cells[column], ci.Skipped
		listed, ran := snapshot.Presence(run, test.ID)
		switch {
		case failures != nil && failures[column].Exists():
			failure := failures[column]
			cell.Label, cell.FailureID = failure.Label(), failure.ID()
			if failure.Flaked {
				outcome, row.Flaked = ci.Flaked, row.Flaked+1
			} else {
				outcome, row.Failed = ci.Failed, row.Failed+1
			}
		case ran:
			outcome = ci.Passed
		case !listed:
			continue
		}
		if cell.Outcome = outcome.String(); outcome != ci.Skipped {
			row.Ran++
		}
	}
	return row
}
