package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// maxBreakdown bounds each of a group's breakdowns. The group's own counts give the totals.
const maxBreakdown = 50

// GroupDetail is a group with where it strikes and where it began.
type GroupDetail struct {
	Group
	Signature string `json:"signature"`
	Breakdown
	Window      Window               `json:"window" doc:"The time that its counts and rates cover."`
	Onset       *Onset               `json:"onset,omitempty" doc:"Absent where only pull requests have it."`
	Repo        string               `json:"repo,omitempty" doc:"The repository of its example."`
	Private     bool                 `json:"private,omitempty" doc:"Some of its runs are from a private source."`
	Corrections []history.Correction `json:"corrections" doc:"Those in force on it, newest first."`
	// Latest is the example failure, whole.
	Latest *FailureDetail `json:"example"`
}

// Window is a stretch of time.
type Window struct {
	From time.Time `json:"from,omitzero" doc:"Absent for all time."`
	To   time.Time `json:"to"`
}

// Breakdown is where a group strikes.
type Breakdown struct {
	ByJob      []Share     `json:"by_job" doc:"The 50 that it hits most."`
	ByPlatform []Share     `json:"by_platform" doc:"Out of the runs of the jobs that it hits."`
	ByTest     []TestCount `json:"by_test" doc:"The 50 that it hits most."`
	SIG        string      `json:"sig,omitempty" doc:"The suggested owner: the SIG of most of its failures, else the owner of its main job."`
}

// Share is how many of a job's or a platform's runs have a cause.
type Share struct {
	Name     string `json:"name"`
	Blocking bool   `json:"blocking,omitempty"`
	flake.Rate
}

// TestCount is how many of a group's failures one test has.
type TestCount struct {
	history.Test
	Failures int `json:"failures"`
}

// Group returns a group, or the one that it was merged into. A group that has
// stopped is shown over all time, unless the filter gives a time.
func (s *Service) Group(ctx context.Context, id ci.GroupID, f Filter) (*GroupDetail, error) {
	_, found, err := s.findGroup(ctx, id)
	if err != nil {
		return nil, err
	}
	d, err := s.shiftScope(ctx, f)
	if err != nil {
		return nil, err
	}
	group := d.groupOrID(d.CurrentGroup(found.ID))
	if d.view.rewound && d.Group(id) != nil {
		group = d.Group(id)
	}
	spreads, err := d.olderSpreads([]ci.GroupID{group.ID})
	if err != nil {
		return nil, err
	}
	older, shown := spreads[group.ID], group
	impact := d.impactOver(group, older)
	if !impact.Stored && f.Since == "" {
		f.Since = AllTime
		return s.Group(ctx, id, f)
	}
	if !impact.Stored && !newestKept(group.Failures).Exists() {
		// Nothing in the range can stand for it, so its newest failure does.
		shown = &history.Group{ID: group.ID}
		shown.Failures.Add(newestKept(found.Failures).Detached())
	}
	items, err := s.groupItems(ctx, d, []*history.Group{shown})
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, notFound("group", id)
	}
	detail := &GroupDetail{Group: items[0], Window: Window{d.filter.Since, d.to}}
	if detail.Latest, err = s.Failure(ctx, detail.Example); err != nil {
		return nil, err
	}
	detail.Signature, detail.Repo = detail.Latest.Signature, detail.Latest.InRun.Repo
	detail.Private = detail.Latest.InRun.Private || d.AnyPrivate(group.Failures) ||
		slices.ContainsFunc(older, func(spread *olderSpread) bool { return spread.private })
	if detail.Breakdown, err = d.breakDownGroup(group, detail.Failures, older); err != nil {
		return nil, err
	}
	if detail.Onset, err = d.groupOnset(group.ID); err != nil {
		return nil, err
	}
	detail.Private = detail.Private || detail.Onset != nil && detail.Onset.FirstBad.Private
	detail.Corrections = []history.Correction{}
	for _, c := range slices.Backward(d.Corrections()) {
		if (c.Relabel != nil || c.Merge != nil) && slices.Contains(d.Touched(&c), group.ID) {
			detail.Corrections = append(detail.Corrections, *shownCorrection(ctx, &c))
		}
	}
	return detail, nil
}

func (in *scope) breakDownGroup(group *history.Group, total int, older []*olderSpread) (Breakdown, error) {
	if len(in.older) == 0 {
		type breakdownKey ci.GroupID
		return recall(in, breakdownKey(group.ID), total, func() Breakdown { return in.breakDown(in.spreadOf(group), total) }), nil
	}
	spread := in.withOlder(in.spreadOf(group), older)
	if err := in.learnTests(idsOf(spread.tests)); err != nil {
		return Breakdown{}, err
	}
	olderJobs, err := in.withoutFailureFilter().olderJobs()
	return in.breakDown(spread, total, olderJobs...), err
}

func (in *scope) breakDown(found spread, total int, older ...*jobSum) (g Breakdown) {
	platforms := map[string]flake.Rate{}
	owners := map[string]string{}
	recent := in.withoutFailureFilter().jobTotals()
	for _, tally := range found.jobs {
		job, hit := tally.of, int(tally.n)
		totals := recent[job]
		for _, jobs := range older {
			totals.Runs, totals.Info = totals.Runs+(*jobs)[job].Runs, cmp.Or(totals.Info, (*jobs)[job].Info)
		}
		// An aborted run counts only if it got far enough to have the cause.
		ran, info := max(hit, totals.Runs), totals.Info
		g.ByJob, owners[job] = append(g.ByJob, Share{job, info.Blocking, flake.NewRate(hit, ran)}), info.Owner
		if sum := platforms[info.Platform]; info.Platform != "" {
			platforms[info.Platform] = flake.NewRate(sum.Failures+hit, sum.Runs+ran)
		}
	}
	for platform, rate := range platforms {
		g.ByPlatform = append(g.ByPlatform, Share{Name: platform, Rate: rate})
	}
	mostFirst := func(a, b Share) int { return cmp.Or(b.Failures-a.Failures, cmp.Compare(a.Name, b.Name)) }
	g.ByJob, g.ByPlatform = top(g.ByJob, mostFirst), top(g.ByPlatform, mostFirst)

	sigs := map[string]int{}
	for _, tally := range found.tests {
		if test := in.test(tally.of); test != nil {
			sigs[test.SIG] += int(tally.n)
		}
	}
	g.ByTest = topTests(in.test, found.tests)
	for _, sig := range slices.Sorted(maps.Keys(sigs)) {
		if 2*sigs[sig] >= total {
			g.SIG = sig
		}
	}
	if g.SIG == "" && len(g.ByJob) > 0 {
		g.SIG = owners[g.ByJob[0].Name]
	}
	return g
}

func top[Item any](items []Item, order func(a, b Item) int) []Item {
	return history.First(maxBreakdown, items, order)
}

// topTests returns the tests with the most failures.
func topTests(testOf func(history.TestID) *history.Test, failures []tally[history.TestID]) []TestCount {
	named := slicex.Filter(failures, func(test tally[history.TestID]) bool { return test.of != 0 && testOf(test.of) != nil })
	return orEmpty(slicex.Map(top(named, func(a, b tally[history.TestID]) int {
		if a.n != b.n {
			return int(b.n - a.n)
		}
		x, y := testOf(a.of), testOf(b.of)
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Scope, y.Scope))
	}), func(test tally[history.TestID]) TestCount { return TestCount{*testOf(test.of), int(test.n)} }))
}
