package health

import (
	"cmp"
	"slices"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// Table is how tests fared over a range: in a snapshot's runs, and in earlier ones of which only the counts are known.
type Table struct {
	history.Catalog
	*Health
	// earlier goes by the catalog's numbers.
	earlier []Tally

	// Failing returns the tests that the runs list, those that failed or flaked most often first.
	Failing func() []history.TestID
	// Flakes returns the tests that flake, the most costly first.
	Flakes func() []history.TestID
	// Broken returns those of Failing that are broken, leaving out the ones that fail only through a test inside them.
	Broken func() []history.TestID
	// InState returns, for each state, those of Failing that are in it.
	InState map[flake.State]func() []history.TestID
}

// NewTable joins health and earlier counts, which may be nil. The catalog lists the tests of both, and numbers those counts.
func NewTable(tests history.Catalog, recent *Health, earlier []Tally) *Table {
	t := &Table{Catalog: tests, Health: recent, earlier: earlier}
	t.Failing = t.ranking(t.Lists, func(tally Tally) weight { return weight{first: tally.Failed + tally.Flaked} })
	t.Flakes = t.ranking(t.flakes, func(tally Tally) weight { return weight{tally.Retests, tally.Hours, tally.Own()} })
	t.Broken = sync.OnceValue(func() []history.TestID {
		return slicex.Filter(t.InState[flake.Broken](), func(test history.TestID) bool { return !t.Wrapper(test) })
	})
	t.InState = map[flake.State]func() []history.TestID{}
	for _, state := range flake.States {
		t.InState[state] = sync.OnceValue(func() []history.TestID {
			return Pick(t.Failing(), func(test history.TestID) bool { return t.Is(test, state) })
		})
	}
	return t
}

// Tally returns a test's counts over the whole range.
func (t *Table) Tally(test history.TestID) Tally {
	if t.earlier == nil {
		return t.Health.Tally(test)
	}
	return t.Health.Tally(test).Plus(t.earlierOf(test))
}

func (t *Table) earlierOf(test history.TestID) Tally {
	if t.earlier == nil {
		return Tally{}
	}
	return t.earlier[t.Number(test)]
}

// Lists reports whether any of the runs lists a test.
func (t *Table) Lists(test history.TestID) bool { return t.Tally(test).Listed() > 0 }

// State returns a test's state.
func (t *Table) State(test history.TestID) flake.State {
	return t.Health.Tally(test).StateAfter(t.Health.State(test), t.earlierOf(test))
}

// Is reports whether a test is in a state. It is quicker than State where the counts rule the state out.
func (t *Table) Is(test history.TestID, state flake.State) bool {
	tally := t.Tally(test)
	return (t.earlier != nil || flake.MayBe(state, tally.Own(), tally.InRate())) && t.State(test) == state
}

// flakes reports whether a test is flaky, or has flaked too seldom for that. A wrapper only repeats another test.
func (t *Table) flakes(test history.TestID) bool {
	tally := t.Tally(test)
	caught := tally.Own() > 0 && tally.Flaked+tally.RetestFlakes > 0
	return (t.Is(test, flake.Flaky) || caught && !t.Is(test, flake.Broken) && !t.Is(test, flake.Recovered)) && !t.Wrapper(test)
}

// weight is what tests are ranked by.
type weight struct {
	first  int
	second float64
	third  int
}

// ranking lists, on first use, the wanted tests, the heaviest first. Ties go by name, since ids follow the order of arrival.
func (t *Table) ranking(wanted func(history.TestID) bool, weigh func(Tally) weight) func() []history.TestID {
	return sync.OnceValue(func() []history.TestID {
		type entry struct {
			weight
			place int
		}
		tests := Pick(slicex.Map(t.ByName(), func(test *history.Test) history.TestID { return test.ID }), wanted)
		entries := make([]entry, len(tests))
		for i, test := range tests {
			entries[i] = entry{weigh(t.Tally(test)), i}
		}
		slices.SortFunc(entries, func(a, b entry) int {
			if a.first != b.first {
				return b.first - a.first
			}
			return cmp.Or(cmp.Compare(b.second, a.second), b.third-a.third, a.place-b.place)
		})
		return slicex.Map(entries, func(e entry) history.TestID { return tests[e.place] })
	})
}
