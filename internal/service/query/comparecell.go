package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
)

// CellQuery picks one cell of a comparison.
type CellQuery struct {
	CompareQuery
	Owner    string `query:"owner" required:"true"`
	Platform string `query:"platform" required:"true"`
}

// CellDetail is a cell with its worse tests, and what is behind them.
type CellDetail struct {
	Sample Side   `json:"sample"`
	Base   Side   `json:"base"`
	Owner  string `json:"owner"`
	CompareCell
	WorseTests []WorseTest `json:"worse_tests" doc:"At most 50, the steepest rise first."`
	Incidents  []Incident  `json:"incidents"`
	Causes     []Group     `json:"causes"`
}

// CompareCell opens one cell of the grid.
func (s *Service) CompareCell(ctx context.Context, q CellQuery) (*CellDetail, error) {
	grid, err := s.Compare(ctx, q.CompareQuery)
	if err != nil {
		return nil, err
	}
	row, column := slices.IndexFunc(grid.Rows, func(row CompareRow) bool { return row.Owner == q.Owner }), slices.Index(grid.Platforms, q.Platform)
	if row < 0 || column < 0 {
		return nil, notFound("cell", q.Owner+" on "+q.Platform)
	}
	sample, _, err := s.sides(ctx, q.CompareQuery)
	if err != nil {
		return nil, err
	}
	if column > 0 {
		sample.Platform = q.Platform
	}
	d, err := s.shiftScope(ctx, sample)
	if err != nil {
		return nil, err
	}
	detail := &CellDetail{Sample: grid.Sample, Base: grid.Base, Owner: q.Owner, CompareCell: grid.Rows[row].Cells[column]}
	detail.WorseTests = orEmpty(top(slices.Clone(detail.worse), func(a, b WorseTest) int {
		return cmp.Or(cmp.Compare(b.Sample.Rate-b.Base.Rate, a.Sample.Rate-a.Base.Rate), cmp.Compare(a.Name, b.Name))
	}))
	table, err := d.tests()
	if err != nil {
		return nil, err
	}
	set, incidents, groups := incident.In(d.Snapshot), map[*incident.Incident]int{}, map[*history.Group]int{}
	byIndex := func(of *incident.Incident) int { return of.Index }
	for i, test := range detail.WorseTests {
		behind := map[*incident.Incident]int{}
		for failure := range table.OwnFailures(test.ID) {
			behind[set.Of(failure)]++
			incidents[set.Of(failure)]++
			groups[failure.Inner().Group]++
		}
		detail.WorseTests[i].Incidents = orEmpty(slicex.Map(commonest(behind, byIndex), (*incident.Incident).ID))
	}
	if detail.Incidents, err = s.incidentItems(ctx, d, slicex.Map(commonest(incidents, byIndex), d.rowOf)); err != nil {
		return nil, err
	}
	detail.Causes, err = s.groupItems(ctx, d, commonest(groups, func(group *history.Group) int { return int(group.Index) }))
	detail.Incidents, detail.Causes = orEmpty(detail.Incidents), orEmpty(detail.Causes)
	return detail, err
}

// commonest returns the keys with the highest counts. Ties go by index.
func commonest[Key comparable](counts map[Key]int, index func(Key) int) []Key {
	return top(slices.Collect(maps.Keys(counts)), func(a, b Key) int { return cmp.Or(counts[b]-counts[a], index(a)-index(b)) })
}
