package query

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// Bug is a known bug with what the stored runs say of it.
type Bug struct {
	history.Bug
	BugFigures
}

// BugDetail is a bug with examples and where it strikes.
type BugDetail struct {
	Bug
	Examples           []Failure    `json:"examples" doc:"The newest failures."`
	RecurrenceExamples []Failure    `json:"recurrence_examples"`
	OtherExamples      []Failure    `json:"other_examples"`
	Causes             []ci.GroupID `json:"group_ids" doc:"The groups that the bug is about, the 50 largest."`
	ByJob              []JobCount   `json:"by_job" doc:"The 50 that it hits most."`
	ByTest             []TestCount  `json:"by_test" doc:"The 50 that it hits most."`
}

// JobCount is how many of a bug's failures one job has.
type JobCount struct {
	Name     string `json:"name"`
	Failures int    `json:"failures"`
}

// listed leaves out the bug's text, which can be a whole log.
func (b knownBug) listed() Bug {
	item := Bug{*b.Bug, b.state.BugFigures}
	item.Text = ""
	return item
}

func (v *view) bugDetail(ctx context.Context, known knownBug) (*BugDetail, error) {
	state := known.state
	detail := &BugDetail{Bug: known.listed(), Causes: orEmpty(state.Causes[:min(len(state.Causes), maxBreakdown)]), ByJob: orEmpty(state.ByJob)}
	// It can be a private run's log.
	if !IsPublicOnly(ctx) {
		detail.Text = known.Text
	}
	byTest := slicex.Map(state.ByTest, func(test testFailures) tally[history.TestID] { return tally[history.TestID]{test.Test, test.Failures} })
	tests, err := v.catalogOf(ctx, idsOf(byTest))
	if err != nil {
		return nil, err
	}
	detail.ByTest = topTests(tests.Test, byTest)

	// In one context, so that the revision is not checked for each example.
	ctx, release := Pinned(ctx)
	defer release()
	for items, ids := range map[*[]Failure][]history.FailureID{
		&detail.Examples: state.Examples, &detail.RecurrenceExamples: state.RecurrenceExamples, &detail.OtherExamples: state.OtherExamples,
	} {
		*items = []Failure{}
		for _, id := range slices.Backward(ids) {
			if _, failure, err := v.service.findFailure(ctx, id); err == nil {
				*items = append(*items, newFailure(failure))
			} else if !errors.Is(err, ErrNotFound) {
				return nil, err
			}
		}
		if err := v.service.addHeadlines(ctx, *items); err != nil {
			return nil, err
		}
	}
	return detail, nil
}

// Bug returns one bug.
func (s *Service) Bug(ctx context.Context, id int64) (*BugDetail, error) {
	v, board, err := s.bugBoard(ctx)
	if err != nil {
		return nil, err
	}
	known, found := board.find(id)
	if !found {
		return nil, notFound("bug", id)
	}
	return v.bugDetail(ctx, known)
}

// BugAt returns the bug with a tracker's URL.
func (s *Service) BugAt(ctx context.Context, url string) (*BugDetail, error) {
	v, board, err := s.bugBoard(ctx)
	if err != nil {
		return nil, err
	}
	at, found := board.byAddress[history.BugAddress(url)]
	if !found {
		return nil, notFound("bug", url)
	}
	return v.bugDetail(ctx, board.bugs[at])
}

// BugsQuery picks bugs. URLs and IDs together name the bugs wanted; those that name none are passed over.
type BugsQuery struct {
	Page
	URLs  []string         `query:"url,explode" doc:"A bug's URL in its tracker. Repeat it to look up many."`
	IDs   []int64          `query:"id,explode" doc:"A bug's id. Repeat it to look up many."`
	State history.FixState `query:"state" doc:"open, verifying, verified or recurred."`
	Words string           `query:"q" doc:"Words that the title, URL or test must all hold, in any case."`
}

// Bugs lists bugs: those that recurred, then open ones, then fixed ones, and within each the newest first.
func (s *Service) Bugs(ctx context.Context, q BugsQuery) (List[Bug], error) {
	if q.State != "" && !slices.Contains(history.FixStates[:], q.State) {
		return List[Bug]{}, invalid("state", "%q is not a state; the states are %v", q.State, history.FixStates)
	}
	_, board, err := s.bugBoard(ctx)
	if err != nil {
		return List[Bug]{}, err
	}
	bugs := board.bugs
	if len(q.URLs)+len(q.IDs) > 0 {
		bugs, q.Limit = board.named(q.URLs, q.IDs), cmp.Or(q.Limit, MaxLimit)
	}
	hasWords := wordMatcher(q.Words)
	var byUrgency [3][]knownBug
	for _, known := range bugs {
		if (q.Words == "" || hasWords(known.Title+" "+known.URL+" "+known.Match.Test)) && (q.State == "" || known.state.Progress.State == q.State) {
			byUrgency[known.urgency()] = append(byUrgency[known.urgency()], known)
		}
	}
	list, err := pageOf(slices.Concat(byUrgency[:]...), q.Page)
	return withItems(list, slicex.Map(list.Items, knownBug.listed)), err
}

// named returns the bugs that have one of the URLs or ids, newest first.
func (b *bugBoard) named(urls []string, ids []int64) []knownBug {
	var places []int
	for _, url := range urls {
		if at, found := b.byAddress[history.BugAddress(url)]; found {
			places = append(places, at)
		}
	}
	for _, id := range ids {
		if at, found := b.byID[id]; found {
			places = append(places, at)
		}
	}
	slices.Sort(places)
	return slicex.Map(slices.Compact(places), func(at int) knownBug { return b.bugs[at] })
}

// urgency is 0 for the most urgent.
func (b knownBug) urgency() int {
	switch {
	case b.state.Progress.State == history.Recurred:
		return 0
	case !b.Fixed():
		return 1
	}
	return 2
}

// SettledFixes returns the bugs whose fix is verified or has recurred, newest first.
func (s *Service) SettledFixes(ctx context.Context) ([]Bug, error) {
	_, board, err := s.bugBoard(ctx)
	if err != nil {
		return nil, err
	}
	return slicex.Map(slicex.Filter(board.bugs, func(known knownBug) bool {
		return known.state.Progress.State == history.Verified || known.state.Progress.State == history.Recurred
	}), knownBug.listed), nil
}
