package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/compare"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
	"github.com/flotsam-ci/flotsam/internal/history/health"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/store"
	"golang.org/x/sync/errgroup"
)

// A comparison's first column is for all platforms together, and tests without an owner share a row.
const (
	AllPlatforms = "all"
	NoOwner      = "no owner"
)

// CompareQuery names two sets of runs: a sample, and the base that it is held against.
// Two releases are compared over the same time, and without base_release two stretches of time are.
type CompareQuery struct {
	Release     string `query:"release" doc:"The sample's release."`
	Since       string `query:"since" doc:"The sample's start, written as in other lists. The default is 7d."`
	Until       string `query:"until"`
	BaseRelease string `query:"base_release" doc:"The default is the sample's."`
	BaseSince   string `query:"base_since" doc:"The default is the sample's start for another release, and otherwise as long before it as the sample lasts."`
	BaseUntil   string `query:"base_until" doc:"The default is the sample's end for another release, and otherwise its start."`
	Job         string `query:"job" doc:"A job's name, or a part of one."`
	Repo        string `query:"repo"`
}

// Comparison is a grid of owners by platform.
type Comparison struct {
	Sample    Side         `json:"sample"`
	Base      Side         `json:"base"`
	Platforms []string     `json:"platforms"`
	Rows      []CompareRow `json:"rows" doc:"The owner with the most worse tests first."`
	Worse     int          `json:"worse" doc:"Tests that got significantly worse on any platform."`
}

// Side is one set of runs, in the words of a filter.
type Side struct {
	Release string `json:"release,omitempty"`
	Since   string `json:"since"`
	Until   string `json:"until,omitempty"`
}

// CompareRow is one owner's cells, in the order of the platforms.
type CompareRow struct {
	Owner string        `json:"owner"`
	Cells []CompareCell `json:"cells"`
	worse int
}

// CompareCell is how one owner's tests fared on one platform.
type CompareCell struct {
	Platform string `json:"platform"`
	Tests    int    `json:"tests" doc:"Those that ran on both sides. With none, the cell says nothing."`
	Worse    int    `json:"worse"`

	worse []WorseTest
}

// WorseTest is a test that fails significantly more in the sample. Both rates leave out failures that are surely infrastructure.
type WorseTest struct {
	history.Test
	Base      flake.Rate    `json:"base"`
	Sample    flake.Rate    `json:"sample"`
	Incidents []incident.ID `json:"incident_ids" doc:"Behind its failures in the sample, the commonest first."`
}

// sides returns the filters of the sample and of the base.
func (s *Service) sides(ctx context.Context, q CompareQuery) (sample, base Filter, err error) {
	sample = Filter{Since: cmp.Or(q.Since, "7d"), Until: q.Until, Release: q.Release, Job: q.Job, Repo: q.Repo}
	in, err := s.scope(ctx, sample)
	if err != nil {
		return sample, base, err
	}
	base = sample
	if base.Release = cmp.Or(q.BaseRelease, q.Release); base.Release == sample.Release {
		const minute = "2006-01-02T15:04:00Z"
		from := cmp.Or(in.filter.Since, in.from).UTC()
		base.Since, base.Until = from.Add(-in.to.Sub(from)).Format(minute), from.Format(minute)
	} else if q.Release == "" {
		return sample, base, invalid("release", "name the release to hold against %s", q.BaseRelease)
	}
	base.Since, base.Until = cmp.Or(q.BaseSince, base.Since), cmp.Or(q.BaseUntil, base.Until)
	_, err = base.resolve(s.Now())
	if refusal, refused := errors.AsType[*InvalidError](err); refused {
		err = invalid("base_"+refusal.Field, "%s", refusal.Reason)
	}
	return sample, base, err
}

// Compare returns the grid. Callers must not change it.
func (s *Service) Compare(ctx context.Context, q CompareQuery) (*Comparison, error) {
	sample, base, err := s.sides(ctx, q)
	if err != nil {
		return nil, err
	}
	whole, err := s.scope(ctx, sample)
	if err != nil {
		return nil, err
	}
	type gridKey struct {
		sample, base Filter
		revision     store.Revision
	}
	return remember(whole, gridKey{sample, base, whole.view.revision}, func() (*Comparison, error) {
		platforms := distinct(slicex.Map(whole.RunsIn(whole.filter), func(run *history.Run) string { return run.Info.Platform }))
		grid := &Comparison{
			Sample: Side{sample.Release, sample.Since, sample.Until}, Base: Side{base.Release, base.Since, base.Until},
			Platforms: append([]string{AllPlatforms}, platforms...),
		}
		return grid, grid.fill(whole.ownerOfTest(), func(platform string) (sampled, based *testTable, err error) {
			if platform != AllPlatforms {
				sample.Platform, base.Platform = platform, platform
			}
			var other errgroup.Group
			other.Go(func() (err error) {
				based, err = s.tableOf(ctx, base)
				return err
			})
			sampled, err = s.tableOf(ctx, sample)
			err = cmp.Or(other.Wait(), err)
			return sampled, based, err
		})
	})
}

// tableOf counts a range's runs as they are judged today. To rewind to its end would take a snapshot of its own.
func (s *Service) tableOf(ctx context.Context, f Filter) (*testTable, error) {
	v, filter, err := s.resolve(ctx, f)
	if err != nil {
		return nil, err
	}
	in, err := v.scope(ctx, filter, nil)
	if err != nil {
		return nil, err
	}
	return in.newTestTable(health.Count(in.Snapshot, in.filter))
}

// ownerOfTest goes by a test's own tags, and else by the owner of a job that runs it.
func (in *scope) ownerOfTest() func(*history.Test) string {
	var owned []*history.Run
	for _, runs := range in.Jobs {
		if last := runs[len(runs)-1]; last.Info.Owner != "" {
			owned = append(owned, last)
		}
	}
	return func(test *history.Test) string {
		var job ci.Job
		if at := slices.IndexFunc(owned, func(run *history.Run) bool { return run.Listed.Contains(uint32(test.ID)) }); at >= 0 {
			job = owned[at].Info
		}
		return cmp.Or(incident.Owner(ci.Subject{}, test, job), NoOwner)
	}
}

// fill asks for one platform's tables at a time, since each takes megabytes.
func (grid *Comparison) fill(ownerOf func(*history.Test) string, tablesOf func(platform string) (sample, base *testTable, err error)) error {
	type place struct {
		test *history.Test
		row  *CompareRow
		cell *CompareCell
	}
	var pairs []compare.Pair
	var tests, places []place
	rows := map[string]*CompareRow{}
	for column, platform := range grid.Platforms {
		sample, base, err := tablesOf(platform)
		if err != nil {
			return err
		}
		for n := 0; column == 0 && n < sample.Len(); n++ {
			if test := sample.Numbered(n + 1); sample.Lists(test.ID) && base.Lists(test.ID) && !sample.Wrapper(test.ID) {
				owner := ownerOf(test)
				if rows[owner] == nil {
					rows[owner] = &CompareRow{Owner: owner, Cells: slicex.Map(grid.Platforms, func(name string) CompareCell { return CompareCell{Platform: name} })}
				}
				tests = append(tests, place{test: test, row: rows[owner]})
			}
		}
		for _, at := range tests {
			sampled, based := sample.Tally(at.test.ID), base.Tally(at.test.ID)
			if sampled.InRate() == 0 || based.InRate() == 0 {
				continue
			}
			at.cell = &at.row.Cells[column]
			if at.cell.Tests++; compare.CanDiffer(sampled.Own() + based.Own()) {
				pairs, places = append(pairs, compare.Pair{Sample: sampled.Rate(), Base: based.Rate()}), append(places, at)
			}
		}
	}
	counted := map[history.TestID]bool{}
	for i, worse := range compare.Worse(pairs) {
		if at := places[i]; worse {
			at.cell.Worse, at.cell.worse = at.cell.Worse+1, append(at.cell.worse, WorseTest{Test: *at.test, Base: pairs[i].Base, Sample: pairs[i].Sample})
			counted[at.test.ID], at.row.worse = true, at.row.worse+1
		}
	}
	order := slices.SortedFunc(maps.Values(rows), func(a, b *CompareRow) int { return cmp.Or(b.worse-a.worse, cmp.Compare(a.Owner, b.Owner)) })
	grid.Worse, grid.Rows = len(counted), orEmpty(slicex.Map(order, func(row *CompareRow) CompareRow { return *row }))
	return nil
}
