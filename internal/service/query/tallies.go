package query

import (
	"cmp"
	"iter"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// tally is one count. A list of them, in the order of their keys, takes a fraction of a map's room, and is far quicker to add to another.
type tally[Key cmp.Ordered] struct {
	of Key
	n  int32
}

// addTallies changes neither list.
func addTallies[Key cmp.Ordered](a, b []tally[Key]) []tally[Key] {
	sum := make([]tally[Key], 0, max(len(a), len(b))+min(len(a), len(b))/2)
	for len(a) > 0 && len(b) > 0 {
		switch order := cmp.Compare(a[0].of, b[0].of); {
		case order < 0:
			sum, a = append(sum, a[0]), a[1:]
		case order > 0:
			sum, b = append(sum, b[0]), b[1:]
		default:
			sum, a, b = append(sum, tally[Key]{a[0].of, a[0].n + b[0].n}), a[1:], b[1:]
		}
	}
	return append(append(sum, a...), b...)
}

func sortTallies[Key cmp.Ordered](tallies []tally[Key]) []tally[Key] {
	slices.SortFunc(tallies, func(a, b tally[Key]) int { return cmp.Compare(a.of, b.of) })
	return tallies
}

func talliesOf[Key cmp.Ordered](counts map[Key]int) []tally[Key] {
	tallies := make([]tally[Key], 0, len(counts))
	for key, n := range counts {
		tallies = append(tallies, tally[Key]{key, int32(n)})
	}
	return sortTallies(tallies)
}

// talliesByDay counts failures by the day on which their runs finished.
func talliesByDay(failures iter.Seq[history.Failure]) []tally[segment.Day] {
	days := map[segment.Day]int{}
	for failure := range failures {
		days[segment.DayOf(failure.Run.Finished)]++
	}
	return talliesOf(days)
}

// smallCounts counts numbers that lie close together, without a map. Its zero value is ready for use.
type smallCounts struct {
	counts []int32
	// seen lists the numbers that have a count.
	seen []int32
}

// add returns the number's new count.
func (c *smallCounts) add(number int32) int32 {
	if int(number) >= len(c.counts) {
		c.counts = append(c.counts, make([]int32, int(number)+1-len(c.counts))...)
	}
	if c.counts[number]++; c.counts[number] == 1 {
		c.seen = append(c.seen, number)
	}
	return c.counts[number]
}

func (c *smallCounts) reset() {
	for _, number := range c.seen {
		c.counts[number] = 0
	}
	c.seen = c.seen[:0]
}

// takeTallies returns the counts under the keys that their numbers stand for, and resets them.
func takeTallies[Key cmp.Ordered](c *smallCounts, keyOf func(number int32) Key) []tally[Key] {
	defer c.reset()
	slices.Sort(c.seen)
	return sortTallies(slicex.Map(c.seen, func(number int32) tally[Key] { return tally[Key]{keyOf(number), c.counts[number]} }))
}
