package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
	"github.com/flotsam-ci/flotsam/internal/history/health"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// TestDetail is a test with where it fails, why, and since when.
type TestDetail struct {
	Test
	Formerly   []history.Test `json:"formerly" doc:"The tests that were renamed to this one."`
	Jobs       int            `json:"jobs" doc:"Jobs that list the test."`
	ByJob      []PartHealth   `json:"by_job" doc:"The 50 worst."`
	ByBranch   []PartHealth   `json:"by_branch" doc:"The 50 worst."`
	ByPlatform []PartHealth   `json:"by_platform"`
	Causes     []TestCause    `json:"causes" doc:"The 50 most frequent."`
	Changes    []RateChange   `json:"changes" doc:"Points at which the failure rate moved, newest first."`
	Steps      []TestStep     `json:"steps" doc:"The runs in equal steps of the window, oldest first."`
}

// PartHealth is a test's health in one job, branch or platform.
type PartHealth struct {
	Name string `json:"name"`
	Health
}

// TestCause is one group's part in a test's failures and flakes.
type TestCause struct {
	Cause
	Rate     flake.Rate `json:"rate" doc:"Out of all runs in which the test ran."`
	LastSeen time.Time  `json:"last_seen"`
	Bugs     []BugLink  `json:"bugs"`
}

// RateChange is a point at which a test's failure rate moved on one branch.
type RateChange struct {
	Worse   bool       `json:"worse" doc:"Where the rate fell instead, last_good is the last run at the old rate and first_bad the first at the new."`
	Current bool       `json:"current,omitempty" doc:"The test broke here, and is still broken."`
	Before  flake.Rate `json:"before"`
	After   flake.Rate `json:"after"`
	Onset
}

// TestStep counts a test's runs in one step of a window.
type TestStep struct {
	From time.Time `json:"from"`
	health.Tally
}

// findTest returns a test, or the one that it was renamed to. The public can ask only for one that ran within the range.
func (in *scope) findTest(known *history.Catalog, id history.TestID) (*history.Test, error) {
	current := in.CurrentTest(id)
	test := known.Test(current)
	if test == nil && !IsPublicOnly(in.ctx) {
		if err := in.learnTests(roaring.BitmapOf(uint32(current))); err != nil {
			return nil, err
		}
		test = in.test(current)
	}
	if test == nil || id == 0 {
		return nil, notFound("test", id)
	}
	return test, nil
}

// CurrentTest is Test without how it fared.
func (s *Service) CurrentTest(ctx context.Context, id history.TestID) (*history.Test, error) {
	in, err := s.scope(ctx, Filter{})
	if err != nil {
		return nil, err
	}
	return in.findTest(&in.Catalog, id)
}

// Test returns a test, or the one that it was renamed to.
func (s *Service) Test(ctx context.Context, id history.TestID, f Filter) (*TestDetail, error) {
	in, err := s.scope(ctx, f)
	if err != nil {
		return nil, err
	}
	table, err := in.tests()
	if err != nil {
		return nil, err
	}
	test, err := in.findTest(&table.Catalog, id)
	if errors.Is(err, ErrNotFound) && f.Since == "" && len(in.view.olderWeeks()) > 0 {
		f.Since = AllTime
		return s.Test(ctx, id, f)
	} else if err != nil {
		return nil, err
	}
	type partsKey history.TestID
	recent := recall(in, partsKey(test.ID), len(in.Runs), func() *testParts { return in.testParts(table.Results(test.ID)) })
	olders, err := in.olderParts(test.ID)
	if err != nil {
		return nil, err
	}
	detail := in.newTestDetail(in.newTest(table, test), recent, olders)
	if detail.Formerly, err = in.formerTests(test.ID); err != nil {
		return nil, err
	}
	if err := in.completeBreakage(detail); err != nil {
		return nil, err
	}
	return detail, s.describeCauses(ctx, detail.Causes)
}

func (in *scope) formerTests(id history.TestID) (former []history.Test, err error) {
	if !IsPublicOnly(in.ctx) {
		err = in.learnTests(roaring.BitmapOf(slicex.Map(in.FormerTests(id), func(id history.TestID) uint32 { return uint32(id) })...))
	}
	for _, id := range in.FormerTests(id) {
		if test := in.test(id); test != nil {
			former = append(former, *test)
		}
	}
	return orEmpty(former), err
}

// testParts is one test's results in some days, divided up. It holds no pointer into a snapshot.
type testParts struct {
	byJob, byBranch, byPlatform map[string]Health
	byStep                      map[int]health.Tally
	// causes count only failures in their rates.
	causes map[ci.GroupID]TestCause
	// changes is newest first.
	changes []RateChange
}

func (p *testParts) add(older *testParts) {
	plus := func(sum, more Health) Health { return Health{Tally: sum.Plus(more.Tally)} }
	p.byJob, p.byBranch, p.byPlatform = addTo(p.byJob, older.byJob, plus), addTo(p.byBranch, older.byBranch, plus), addTo(p.byPlatform, older.byPlatform, plus)
	p.byStep, p.changes = addTo(p.byStep, older.byStep, health.Tally.Plus), append(p.changes, older.changes...)
	p.causes = addTo(p.causes, older.causes, TestCause.plus)
}

func (c TestCause) plus(older TestCause) TestCause {
	if c.Rate.Failures += older.Rate.Failures; c.FailureID == 0 {
		c.Cause, c.LastSeen = older.Cause, cmp.Or(c.LastSeen, older.LastSeen)
	}
	return c
}

func (p *testParts) weight() int {
	return 3*len(p.byJob) + len(p.byStep) + 3*len(p.causes) + 20*len(p.changes)
}

func (in *scope) testParts(results health.Results) *testParts {
	by := func(trait func(*history.Run) string) map[string]Health {
		parts := map[string]Health{}
		for name, part := range health.Split(results, trait) {
			parts[name] = Health{Tally: part.Tally(), State: part.State()}
		}
		return parts
	}
	p := &testParts{
		byJob: by(func(run *history.Run) string { return run.Job }), byBranch: by(func(run *history.Run) string { return run.Branch }),
		byPlatform: by(func(run *history.Run) string { return run.Info.Platform }),
		byStep:     map[int]health.Tally{}, causes: causesOf(results), changes: rateChanges(health.Turns(in.Snapshot, results)),
	}
	for step, part := range health.Split(results, func(run *history.Run) int { return in.step(run.Finished) }) {
		p.byStep[step] = part.Tally()
	}
	return p
}

func causesOf(results health.Results) map[ci.GroupID]TestCause {
	causes := map[ci.GroupID]TestCause{}
	for _, result := range results {
		if failure := result.Failure; failure.Exists() {
			cause := causes[failure.Group.ID]
			if cause.Rate.Failures, cause.LastSeen = cause.Rate.Failures+1, failure.Run.Finished; cause.FailureID == 0 || !failure.Run.Expired {
				cause.Cause = Cause{FailureID: keptID(failure), GroupID: failure.Group.ID, Stage: failure.Stage, Label: failure.Label(), Confidence: failure.Confidence()}
			}
			causes[failure.Group.ID] = cause
		}
	}
	return causes
}

// rateChanges returns the newest first.
func rateChanges(turns []health.Turn) []RateChange {
	changes := slicex.Map(turns, func(turn health.Turn) RateChange {
		return RateChange{Worse: turn.Worse() || turn.Current, Current: turn.Current, Before: turn.Before, After: turn.After, Onset: *newOnset(turn.Last, turn.First)}
	})
	slices.Reverse(changes)
	return changes
}

// newTestDetail leaves out the former names, and the causes' summaries and bugs. The steps of olders are days.
func (in *scope) newTestDetail(test Test, recent *testParts, olders []*olderParts) *TestDetail {
	older, all := &testParts{}, &testParts{}
	for _, parts := range olders {
		older.add(&parts.testParts)
	}
	all.add(recent)
	all.add(older)
	detail := &TestDetail{
		Test: test, Jobs: len(all.byJob), Changes: orEmpty(all.changes), Steps: make([]TestStep, trendSteps),
		ByJob: partHealth(all.byJob, recent.byJob, older.byJob), ByBranch: partHealth(all.byBranch, recent.byBranch, older.byBranch),
		ByPlatform: partHealth(all.byPlatform, recent.byPlatform, older.byPlatform),
	}
	for i := range detail.Steps {
		detail.Steps[i] = TestStep{From: in.from.Add(in.to.Sub(in.from) / trendSteps * time.Duration(i)), Tally: recent.byStep[i]}
	}
	for day, tally := range older.byStep {
		step := &detail.Steps[in.stepOfDay(segment.Day(day))]
		step.Tally = step.Plus(tally)
	}
	var causes []TestCause
	for _, cause := range all.causes {
		// A cause of which retention has left nothing has no words to show.
		if cause.Rate = flake.NewRate(cause.Rate.Failures, test.Passed+test.Failed+test.Flaked); cause.FailureID != 0 {
			causes = append(causes, cause)
		}
	}
	detail.Causes = top(causes, func(a, b TestCause) int {
		return cmp.Or(b.Rate.Failures-a.Rate.Failures, b.LastSeen.Compare(a.LastSeen), cmp.Compare(a.GroupID, b.GroupID))
	})
	return detail
}

func partHealth(all, recent, older map[string]Health) []PartHealth {
	var healths []PartHealth
	for name, part := range all {
		if name != "" {
			state := recent[name].StateAfter(cmp.Or(recent[name].State, flake.Unknown), older[name].Tally)
			healths = append(healths, PartHealth{name, newHealth(part.Tally, state)})
		}
	}
	return top(healths, func(a, b PartHealth) int {
		return cmp.Or(b.Rate.Failures-a.Rate.Failures, b.Failed-a.Failed, b.Rate.Runs-a.Rate.Runs, cmp.Compare(a.Name, b.Name))
	})
}

// completeBreakage looks before the range for the last good run of a test that has been broken all through it:
// in the rest of the snapshot, and then where the test's main cause began.
func (in *scope) completeBreakage(detail *TestDetail) error {
	for i := range detail.Changes {
		change := &detail.Changes[i]
		if !change.Current || change.LastGood != nil {
			continue
		}
		onBranch := func(onset *Onset) bool {
			return onset.FirstBad.Repo == change.FirstBad.Repo && onset.FirstBad.Branch == change.FirstBad.Branch
		}
		earlier := in.filter
		earlier.Since = time.Time{}
		for _, longer := range rateChanges(health.Turns(in.Snapshot, health.In(in.Snapshot, earlier).Results(detail.ID))) {
			if longer.Current && onBranch(&longer.Onset) {
				*change = longer
			}
		}
		if change.LastGood != nil || len(detail.Causes) == 0 {
			continue
		}
		onset, err := in.groupOnset(detail.Causes[0].GroupID)
		if err != nil {
			return err
		}
		if onset != nil && onBranch(onset) && !onset.FirstBad.Started.After(change.FirstBad.Started) {
			change.Onset = *onset
		}
	}
	return nil
}

func (s *Service) describeCauses(ctx context.Context, causes []TestCause) error {
	_, bugs, err := s.bugBoard(ctx)
	if err != nil {
		return err
	}
	headlines, err := s.headlines(ctx, slicex.Map(causes, func(cause TestCause) history.FailureID { return cause.FailureID }))
	for i := range causes {
		causes[i].Summary, causes[i].Bugs = headlines[causes[i].FailureID].Summary, orEmpty(bugs.linksOf(causes[i].GroupID))
	}
	return err
}
