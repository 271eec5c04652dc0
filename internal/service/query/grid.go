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
			if part != in {
				return column{newRun(run), run.Detached(run.FailureCount())}
			}
			return column{newRun(run), run}
		}}, nil
	})
	if err != nil {
		return nil, err
	}
	grid := &Grid{Job: totals.job(), OlderCursor: columns.NextCursor, Runs: slicex.Map(columns.Items, func(c column) Run { return c.item })}
	runs := slicex.Map(columns.Items, func(c column) *history.Run { return c.run })
	tests, err := gridTests(in, runs, wordMatcher(q.Contains))
	if err != nil {
		return nil, err
	}
	page, err := pageOf(tests, q.Page)
	if err != nil {
		return nil, err
	}
	grid.Tests = withItems(page, gridRows(in.Snapshot, page.Items, runs))
	return grid, s.addSummaries(ctx, grid.Runs)
}

// findWorst refills a map with each test's worst failure in a run.
func findWorst(run *history.Run, worst map[history.TestID]history.Failure) {
	clear(worst)
	for failure := range run.Failures() {
		if other := worst[failure.Test]; !other.Exists() || other.Flaked && !failure.Flaked {
			worst[failure.Test] = failure
		}
	}
}

// gridTests returns the tests that ran or failed in any column, the worst first.
func gridTests(in *scope, runs []*history.Run, named func(string) bool) ([]*history.Test, error) {
	ids := roaring.New()
	if in.filter.Label == "" {
		seen := map[history.Roster]bool{}
		for _, run := range runs {
			if roster := (history.Roster{Listed: run.Listed, Skipped: run.Skipped}); !seen[roster] {
				seen[roster] = true
				ids.Or(roaring.AndNot(run.Listed, run.Skipped))
			}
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
	weights, worst := map[history.TestID]int{}, map[history.TestID]history.Failure{}
	for _, run := range runs {
		findWorst(run, worst)
		for _, failure := range worst {
			if in.filter.Label != "" && failure.Label() != in.filter.Label {
				continue
			}
			ids.Add(uint32(failure.Test))
			if weights[failure.Test]++; failure.Counted() && !failure.Flaked {
				weights[failure.Test] += gridRuns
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

func gridRows(snapshot *history.Snapshot, tests []*history.Test, runs []*history.Run) []GridRow {
	rows := slicex.Map(tests, func(test *history.Test) GridRow { return GridRow{Test: *test, Cells: make([]Cell, 0, len(runs))} })
	worst := map[history.TestID]history.Failure{}
	for _, run := range runs {
		findWorst(run, worst)
		for i := range rows {
			listed, ran := snapshot.Presence(run, rows[i].ID)
			rows[i].add(worst[rows[i].ID], listed, ran)
		}
	}
	return rows
}

// add appends a run's cell. The failure may be none.
func (row *GridRow) add(failure history.Failure, listed, ran bool) {
	var cell Cell
	switch {
	case failure.Exists():
		if cell, row.Ran = (Cell{failure.Outcome().String(), failure.Label(), failure.ID()}), row.Ran+1; failure.Flaked {
			row.Flaked++
		} else {
			row.Failed++
		}
	case ran:
		cell.Outcome, row.Ran = ci.Passed.String(), row.Ran+1
	case listed:
		cell.Outcome = ci.Skipped.String()
	}
	row.Cells = append(row.Cells, cell)
}
