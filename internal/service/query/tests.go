package query

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
	"github.com/flotsam-ci/flotsam/internal/history/health"
)

// Health is how a test fared in some runs.
type Health struct {
	health.Tally
	Rate          flake.Rate  `json:"rate" doc:"The test's own failures and flakes."`
	RateWithInfra flake.Rate  `json:"rate_with_infra"`
	State         flake.State `json:"state" enum:"healthy,flaky,broken,recovered,unknown"`
}

func newHealth(tally health.Tally, state flake.State) Health {
	return Health{Tally: tally, Rate: tally.Rate(), RateWithInfra: tally.RateWithInfra(), State: state}
}

// Test is a test as lists show it.
type Test struct {
	history.Test
	Health
	LastFailure history.FailureID `json:"last_failure_id,omitempty" doc:"The newest failure or flake that is the test's own."`
	LastFailed  *time.Time        `json:"last_failed,omitempty"`
	Trend       []int             `json:"trend" doc:"Its own failures and flakes in equal steps of the window, oldest first."`
}

func (in *scope) newTest(table *testTable, test *history.Test) Test {
	id := test.ID
	type testKey history.TestID
	item := recall(in, testKey(id), in.FailuresOfTest(id).Len(), func() Test {
		item := Test{Trend: make([]int, trendSteps)}
		var last history.Failure
		for failure := range table.OwnFailures(id) {
			item.Trend[in.step(failure.Run.Finished)]++
			last = failure
		}
		if last.Exists() {
			item.LastFailure, item.LastFailed = keptID(last), new(last.Run.Finished)
		}
		return item
	})
	item.Test, item.Health, item.Trend = *test, newHealth(table.Tally(id), table.State(id)), slices.Clone(item.Trend)
	for _, tests := range table.older {
		older := tests.of(id)
		for day, count := range older.Own.each {
			item.Trend[in.stepOfDay(day)] += count
		}
		if item.LastFailed == nil && older.LastFailed != 0 {
			item.LastFailure, item.LastFailed = older.Last, new(time.UnixMicro(older.LastFailed).UTC())
		}
	}
	return item
}

func (in *scope) testItems(table *testTable, ids []history.TestID) []Test {
	return slicex.Map(ids, func(id history.TestID) Test { return in.newTest(table, table.Test(id)) })
}

// hasLabel reports whether a test has a failure with the filter's label.
func (in *scope) hasLabel(table *testTable, id history.TestID) bool {
	return in.hasAny(in.FailuresOfTest(id)) ||
		slices.ContainsFunc(table.older, func(tests *olderTests) bool { return tests.of(id).Labels&labelBit(in.filter.Label) != 0 })
}

// TestsQuery picks tests. The filter's label keeps those that have a failure with it.
type TestsQuery struct {
	Filter
	Page
	Name  string      `query:"name" doc:"A test's whole name, in any spelling that a report used."`
	Words string      `query:"q" doc:"Words that the name or the package must all hold, in any case."`
	State flake.State `query:"state" doc:"healthy, flaky, broken, recovered or unknown."`
}

// Tests lists the tests that the runs report, those that failed most often first.
func (s *Service) Tests(ctx context.Context, q TestsQuery) (List[Test], error) {
	return s.listTests(ctx, q, func(table *testTable) []history.TestID {
		if q.Name != "" {
			return slicex.Filter(testsNamed(table.names, q.Name), table.Lists)
		}
		if q.State != "" {
			return table.InState[q.State]()
		}
		return table.Failing()
	})
}

// Flakes lists the flaky tests, those that cost the most retests and CI hours first.
func (s *Service) Flakes(ctx context.Context, q TestsQuery) (List[Test], error) {
	return s.listTests(ctx, q, func(table *testTable) []history.TestID {
		if q.Name != "" {
			named := testsNamed(table.names, q.Name)
			return slicex.Filter(table.Flakes(), func(id history.TestID) bool { return slices.Contains(named, id) })
		}
		return table.Flakes()
	})
}

func (s *Service) listTests(ctx context.Context, q TestsQuery, ranked func(*testTable) []history.TestID) (List[Test], error) {
	if q.State != "" && !slices.Contains(flake.States[:], q.State) {
		return List[Test]{}, invalid("state", "%q is not a state; the states are %v", q.State, flake.States)
	}
	in, err := s.scope(ctx, q.Filter)
	if err != nil {
		return List[Test]{}, err
	}
	table, err := in.tests()
	if err != nil {
		return List[Test]{}, err
	}
	tests, named := ranked(table), testsWithWords(table.names, q.Words)
	if q.SIG != "" || q.Words != "" || q.Label != "" || q.State != "" {
		tests = health.Pick(tests, func(id history.TestID) bool {
			return (in.filter.SIG == "" || table.Test(id).SIG == in.filter.SIG) && (named == nil || named.Contains(uint32(id))) &&
				(q.Label == "" || in.hasLabel(table, id)) &&
				(q.State == "" || table.Is(id, q.State))
		})
	}
	list, err := pageOf(tests, q.Page)
	return withItems(list, in.testItems(table, list.Items)), err
}

// testsWithWords returns the tests whose scope and name hold all of the words, or nil for no words.
func testsWithWords(snapshot *history.Snapshot, words string) *roaring.Bitmap {
	if words == "" {
		return nil
	}
	type wordsKey string
	return history.MemoDetail(snapshot, wordsKey(words), func() *roaring.Bitmap {
		wanted, tests := foldedWords(words), roaring.New()
		for number := range snapshot.Len() {
			if test := snapshot.Numbered(number + 1); holdsAll(strings.ToLower(test.Scope+" "+test.Name), wanted) {
				tests.Add(uint32(test.ID))
			}
		}
		return tests
	})
}

// BrokenTests returns every test that is broken now, leaving out steps and
// parents that fail only through a test inside them.
func (s *Service) BrokenTests(ctx context.Context) ([]Test, error) {
	in, err := s.scope(ctx, Filter{})
	if err != nil {
		return nil, err
	}
	table, err := in.tests()
	if err != nil {
		return nil, err
	}
	return in.testItems(table, table.Broken()), nil
}
