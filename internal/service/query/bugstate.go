package query

import (
	"cmp"
	"context"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
)

// BugFigures is what the stored runs say of a bug, over all time.
type BugFigures struct {
	Failures     int          `json:"failures" doc:"The failures and flakes that are the bug's."`
	Runs         int          `json:"runs" doc:"The runs that have them."`
	LastDay      int          `json:"failures_1d"`
	LastWeek     int          `json:"failures_7d"`
	FirstSeen    *time.Time   `json:"first_seen,omitempty"`
	LastSeen     *time.Time   `json:"last_seen" doc:"Null for a bug with no failure."`
	StillFailing bool         `json:"still_failing" doc:"It has shown, and has not been quiet since for as many runs as would verify a fix."`
	Trend        []int        `json:"trend" doc:"Failures in each 12 hours of the last 14 days, oldest first."`
	Progress     bug.Progress `json:"fix"`
	Recurrences  int          `json:"recurrences" doc:"Failures with the bug's cause in runs that have the fix."`
	Others       int          `json:"other_failures" doc:"Failures that meet the match in runs that have the fix, but have another cause."`
	Counting     bool         `json:"counting,omitempty" doc:"The figures are not complete. The rest is being counted, or for a preview will be once it is saved."`
}

// bugState is all that pages say of a bug. It points into no snapshot, so it can outlast one, and be stored.
type bugState struct {
	// Of is the stamp of the bug that it was worked out for.
	Of stamp
	BugFigures
	Milestones bug.Milestones
	// Causes has the largest first, and CauseExamples a failure of each of the first few.
	Causes        []ci.GroupID
	CauseExamples []history.FailureID
	Showings      bug.Showings
	Strays        []ci.GroupID
	ByJob         []JobCount
	ByTest        []testFailures
	// These are oldest first.
	Examples, RecurrenceExamples, OtherExamples []history.FailureID
}

type testFailures struct {
	Test     history.TestID
	Failures int32
}

// uncountedState stands in for a state that is still to be worked out.
func uncountedState(filed *history.Bug) *bugState {
	state := &bugState{BugFigures: BugFigures{Trend: make([]int, trendSteps), Counting: true, Progress: bug.Progress{State: history.Open}}}
	if filed.Fixed() {
		state.Progress.State = history.Verifying
	}
	return state
}

func newBugState(e *bug.Evidence, tests *history.Catalog, now time.Time) *bugState {
	summary, causes := e.Summary(), e.Causes()
	state := &bugState{
		BugFigures: newBugFigures(e, summary.Counts, now), Milestones: e.Milestones(),
		Causes: causes, CauseExamples: slicex.Map(causes[:min(len(causes), maxCompared)], e.ExampleOf), Showings: e.Showings(), Strays: e.Strays(),
		Examples: summary.Examples, RecurrenceExamples: summary.RecurrenceExamples, OtherExamples: summary.OtherExamples,
	}
	for job, failures := range summary.ByJob {
		state.ByJob = append(state.ByJob, JobCount{job, failures})
	}
	state.ByJob = top(state.ByJob, func(a, b JobCount) int { return cmp.Or(b.Failures-a.Failures, cmp.Compare(a.Name, b.Name)) })
	// A test of older weeks is named only when it is shown.
	named := func(id history.TestID) *history.Test {
		if test := tests.Test(id); test != nil {
			return test
		}
		return &history.Test{ID: id}
	}
	state.ByTest = slicex.Map(topTests(named, talliesOf(summary.ByTest)), func(test TestCount) testFailures { return testFailures{test.ID, int32(test.Failures)} })
	return state
}

func newBugFigures(e *bug.Evidence, counts bug.Counts, now time.Time) BugFigures {
	const day = 24 * time.Hour
	figures := BugFigures{
		Failures: counts.Failures, Runs: counts.Runs, StillFailing: e.StillFailing(), Trend: make([]int, trendSteps),
		Progress: e.Progress(), Recurrences: counts.Recurrences, Others: counts.Others, Counting: e.Past.Missing,
	}
	if counts.Failures > 0 {
		figures.FirstSeen, figures.LastSeen = &counts.First, &counts.Last
	}
	// A fix can be given ahead for a merge that is about to happen.
	if at := e.Bug.FixedAt; at != nil && at.Sub(now) > day {
		figures.Progress.Problem = "The fix is dated " + at.Format(time.DateOnly) + ", so no run can count for it, or show it to have failed, until then."
	}
	fortnight, yesterday, lastWeek := scope{from: now.Add(-14 * day), to: now}, now.Add(-day), now.Add(-7*day)
	for _, hit := range e.Hits() {
		if hit.Finished.After(yesterday) {
			figures.LastDay += hit.Failures
		}
		if hit.Finished.After(lastWeek) {
			figures.LastWeek += hit.Failures
		}
		if hit.Finished.After(fortnight.from) {
			figures.Trend[fortnight.step(hit.Finished)] += hit.Failures
		}
	}
	return figures
}

// bugStates holds the states of bugs by id. It never changes.
type bugStates struct {
	ByID map[int64]*bugState
	// From is the bugsStamp of the history that the oldest was worked out from, and At the time then.
	From stamp
	At   time.Time
}

// bugsStamp covers all that the bugs' states depend on, but for the bugs and the clock.
func (v *view) bugsStamp(known *pasts) stamp {
	return v.olderStamp().with(int64(v.liveStamp()), int64(known.Stamp))
}

// statesOf works out the states of some of a list's bugs, from the view's live window.
func (v *view) statesOf(ctx context.Context, list *bugList, known *pasts, bugs []*history.Bug) (map[int64]*bugState, error) {
	states := make(map[int64]*bugState, len(bugs))
	if len(bugs) == 0 {
		return states, nil
	}
	live, err := v.live(ctx)
	if err != nil {
		return nil, err
	}
	in, err := v.gatherer(ctx, live, list, bugs...)
	if err != nil {
		return nil, err
	}
	totals, err := v.totalsOf(ctx, known, list, bugs...)
	if err != nil {
		return nil, err
	}
	for i, filed := range bugs {
		states[filed.ID] = newBugState(in.gather(filed, totals[i]), &live.Catalog, v.now)
		states[filed.ID].Of = list.stamps[filed.ID]
	}
	return states, ctx.Err()
}
