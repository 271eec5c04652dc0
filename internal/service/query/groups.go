package query

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// trendSteps is the number of points in a sparkline.
const trendSteps = 28

// Group is one cause, and what it did within a filter.
type Group struct {
	ID         ci.GroupID        `json:"id"`
	Summary    string            `json:"summary"`
	Label      ci.Label          `json:"label" doc:"The label of most of its failures."`
	Confidence ci.Confidence     `json:"confidence"`
	Corrected  bool              `json:"corrected,omitempty"`
	Stage      ci.Stage          `json:"stage"`
	Example    history.FailureID `json:"example_id" doc:"The newest failure with that label, which gives the summary and the test."`
	Test       string            `json:"test"`

	Failures     int     `json:"failures" doc:"Flakes count, wrappers don't."`
	Runs         int     `json:"runs"`
	FailedRuns   int     `json:"failed_runs" doc:"Runs that it helped to turn red."`
	BlockingRuns int     `json:"blocking_runs" doc:"Those of blocking jobs."`
	Pulls        int     `json:"pulls" doc:"Pull requests that it blocked."`
	Holding      int     `json:"holding" doc:"Jobs whose last 3 runs it all failed."`
	Jobs         int     `json:"jobs"`
	Tests        int     `json:"tests"`
	Score        float64 `json:"score"`
	Trend        []int   `json:"trend" doc:"Failures in equal steps of the window, oldest first."`

	FirstSeen time.Time   `json:"first_seen" doc:"Ever, whatever the filter."`
	LastSeen  time.Time   `json:"last_seen"`
	New       bool        `json:"new" doc:"First seen since the last handoff."`
	Stopped   bool        `json:"stopped" doc:"Its job has gone on without it for well over its usual gap, or its fix is verified."`
	OnlyOn    *ci.PullRef `json:"only_on,omitempty" doc:"The one pull request that it is seen on."`

	store.Assignment
	Bugs []BugLink `json:"bugs"`
}

// GroupsQuery picks groups.
type GroupsQuery struct {
	Filter
	Page
}

// Groups lists the causes, worst first.
func (s *Service) Groups(ctx context.Context, q GroupsQuery) (List[Group], error) {
	d, err := s.shiftScope(ctx, q.Filter)
	if err != nil {
		return List[Group]{}, err
	}
	start, end, err := q.bounds()
	if err != nil {
		return List[Group]{}, err
	}
	ranks, err := d.rankGroups(end)
	if err != nil {
		return List[Group]{}, err
	}
	list := cutPage(ranks.worst, ranks.total, start, end)
	groups, err := s.groupItems(ctx, d, slicex.Map(list.Items, func(harm *groupHarm) *history.Group { return d.groupOrID(harm.ID) }))
	return withItems(list, groups), err
}

// groupOrID returns the snapshot's group with just this id, or else one with no failures.
func (in *scope) groupOrID(id ci.GroupID) *history.Group {
	if group := in.Group(id); group != nil && group.ID == id {
		return group
	}
	return &history.Group{ID: id}
}

// GroupsByID returns the groups with these ids, each once, with what they did in the
// last few weeks. An id that names no group of those weeks is passed over.
func (s *Service) GroupsByID(ctx context.Context, ids []ci.GroupID) ([]Group, error) {
	d, err := s.shiftScope(ctx, Filter{Since: "21d"})
	if err != nil {
		return nil, err
	}
	d.withoutOlder()
	var groups []*history.Group
	seen := map[*history.Group]bool{nil: true}
	for _, id := range ids {
		if group := d.Group(id); !seen[group] {
			seen[group], groups = true, append(groups, group)
		}
	}
	return s.groupItems(ctx, d, groups)
}

// impactOver returns a group's impact in the snapshot together with its harm in older weeks.
func (in *scope) impactOver(group *history.Group, older []*olderSpread) *history.Impact {
	type impactKey ci.GroupID
	impact := *recall(in, impactKey(group.ID), group.Failures.Len(), func() *history.Impact { return in.ImpactOf(group, in.filter) })
	for _, more := range older {
		if more.Runs > 0 {
			impact.Add(more.Harm)
		}
	}
	return &impact
}

func (s *Service) groupItems(ctx context.Context, d *shiftScope, of []*history.Group) ([]Group, error) {
	ids := slicex.Map(of, func(group *history.Group) ci.GroupID { return group.ID })
	older, err := d.olderSpreads(ids)
	if err != nil {
		return nil, err
	}
	firstSeen, err := d.firstSeen(ids)
	if err != nil {
		return nil, err
	}
	groups := make([]Group, len(of))
	history.Each(len(of), 2, func(i int) {
		id := of[i].ID
		if spread := d.withOlder(d.spreadOf(of[i]), older[id]); spread.example.id != 0 {
			groups[i] = d.newGroup(d.impactOver(of[i], older[id]), spread)
			groups[i].FirstSeen = cmp.Or(firstSeen[id], groups[i].FirstSeen)
		}
	})
	// A group of older weeks can have lost its last run since they were summed up.
	groups = slices.DeleteFunc(groups, func(group Group) bool { return group.Example == 0 })
	return groups, s.addGroupHeadlines(ctx, len(groups), func(i int) *Group { return &groups[i] })
}

// addGroupHeadlines gives n groups the summary and the test of their examples.
func (s *Service) addGroupHeadlines(ctx context.Context, n int, group func(i int) *Group) error {
	examples := make([]history.FailureID, n)
	for i := range examples {
		examples[i] = group(i).Example
	}
	headlines, err := s.headlines(ctx, examples)
	for i, example := range examples {
		group(i).Summary, group(i).Test = headlines[example].Summary, headlines[example].Name
	}
	return err
}

// firstSeen returns when the groups first showed, for those that did so before the snapshot's days.
func (in *scope) firstSeen(ids []ci.GroupID) (map[ci.GroupID]time.Time, error) {
	if len(in.view.between(math.MinInt32, in.window.from)) == 0 {
		return nil, nil
	}
	groupsOf := map[segment.Key][]ci.GroupID{}
	for _, id := range ids {
		for _, stored := range in.Ancestry(id) {
			groupsOf[segment.GroupKey(stored)] = append(groupsOf[segment.GroupKey(stored)], id)
		}
	}
	days, err := in.view.service.store.FirstDaysOf(in.ctx, slices.Collect(maps.Keys(groupsOf)), in.view.public)
	firsts := map[ci.GroupID]time.Time{}
	for _, day := range days {
		for _, id := range groupsOf[day.Key] {
			first := time.UnixMicro(day.First).UTC()
			if known, found := firsts[id]; day.Day < in.window.from && (!found || first.Before(known)) {
				firsts[id] = first
			}
		}
	}
	return firsts, err
}

func (d *shiftScope) newGroup(impact *history.Impact, spread spread) Group {
	id, example := impact.Group.ID, spread.example
	group := Group{
		ID: id, Label: example.label, Confidence: example.confidence, Corrected: example.corrected, Stage: example.stage, Example: example.id,
		Failures: int(impact.Failures), Runs: int(impact.Runs), FailedRuns: int(impact.FailedRuns),
		BlockingRuns: int(impact.BlockingRuns), Pulls: int(impact.Pulls), Score: impact.Score(),
		Jobs: len(spread.jobs), Tests: len(spread.tests), Trend: spread.trend,
		FirstSeen: example.finished, LastSeen: example.finished, New: d.isNew(impact.Group),
		Holding: d.Holding()[impact.Group], Assignment: d.assignments[id], Bugs: orEmpty(d.bugs.linksOf(id)),
	}
	if impact.Group.Failures.Len() > 0 {
		group.FirstSeen = impact.Group.Failures.At(0).Run.Finished
	}
	if impact.Runs == 0 {
		return group
	}
	if group.LastSeen = time.Unix(impact.LastSeen, 0).UTC(); impact.Last != nil && impact.Last.Finished.After(group.LastSeen) {
		group.LastSeen = impact.Last.Finished
	}
	group.Stopped = d.Stopped(impact) || d.bugs.fixesOf(id).verified()
	if pull := example.pull; impact.OnePull {
		if impact.Last != nil {
			pull, _ = impact.Last.Pull()
		}
		group.OnlyOn = &pull
	}
	return group
}
