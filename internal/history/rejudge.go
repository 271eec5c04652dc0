package history

import (
	"maps"
	"slices"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
)

// Rejudge is Judge for the runs of a snapshot that was judged under other corrections. It shares
// that one's indexes, and so returns nil unless both merge the same groups and rename the same tests.
func (o *Overlay) Rejudge(last *Snapshot) *Snapshot {
	if !maps.Equal(o.merges, last.merges) || !maps.Equal(o.aliases, last.aliases) {
		return nil
	}
	s := new(*last)
	s.Overlay, s.Outages, s.table = o, nil, &table{cells: make([]Cell, last.Failures), classes: last.table.classes}
	s.forget()
	s.byTest = sync.OnceValue(s.indexTests)
	// The two fill different fields.
	Together(func() { s.copyFailures(last.table) }, func() { s.copyRuns(last.table) })
	return s.judge()
}

// copyFailures gives each the verdict of its own text.
func (s *Snapshot) copyFailures(from *table) {
	t, verdicts := s.table, slicex.Map(from.classes, func(class Class) bits { return bitsOf(class) & verdictBits })
	for i, c := range from.cells {
		c.bits = c.bits&^verdictBits | verdicts[c.class]
		t.cells[i] = c
	}
	t.groups = slicex.Map(from.groups, func(g Group) Group {
		return Group{ID: g.ID, Index: g.Index, Blocking: g.Blocking, Failures: Failures{t, g.Failures.indexes}}
	})
	s.Groups = slicex.Map(s.Groups, func(g *Group) *Group { return &t.groups[g.Index] })
}

func (s *Snapshot) copyRuns(from *table) {
	t := s.table
	t.runs, s.Runs = slices.Clone(from.runs), make([]*Run, len(from.runs))
	for i := range t.runs {
		run := &t.runs[i]
		run.In, run.table, run.cells, run.Outage, run.amidInfra = s, t, t.cells[run.firstFailure:][:len(run.cells)], nil, false
		s.Runs[i] = run
	}
	copies := func(runs []*Run) []*Run { return slicex.Map(runs, func(run *Run) *Run { return s.Runs[run.Index] }) }
	byPull := make(map[ci.PullRef][]*Run, len(s.byPull))
	for pull, runs := range s.byPull {
		byPull[pull] = copies(runs)
	}
	s.Jobs, s.byPull = slicex.Map(s.Jobs, copies), byPull
}
