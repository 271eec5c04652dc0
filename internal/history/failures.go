package history

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// Failures is a list of one snapshot's failures, in four bytes each. Its zero value is empty. Copies share their items, as slices do.
type Failures struct {
	table   *table
	indexes []int32
}

// Len returns the number of failures.
func (l Failures) Len() int { return len(l.indexes) }

// At returns the failure at a place in the list.
func (l Failures) At(i int) Failure { return l.table.at(l.indexes[i]) }

// Cell is At as a cell.
func (l Failures) Cell(i int) *Cell { return &l.table.cells[l.indexes[i]] }

// Last takes a list that is not empty.
func (l Failures) Last() Failure { return l.At(l.Len() - 1) }

// Slice returns the failures from one place up to another.
func (l Failures) Slice(from, to int) Failures { return Failures{l.table, l.indexes[from:to:to]} }

// All yields the failures in order.
func (l Failures) All() iter.Seq[Failure] {
	return func(yield func(Failure) bool) {
		for _, index := range l.indexes {
			if !yield(l.table.at(index)) {
				return
			}
		}
	}
}

// Backward yields them from the last to the first.
func (l Failures) Backward() iter.Seq[Failure] {
	return func(yield func(Failure) bool) {
		for i := len(l.indexes) - 1; i >= 0; i-- {
			if !yield(l.table.at(l.indexes[i])) {
				return
			}
		}
	}
}

// Any reports whether one of the failures is wanted.
func (l Failures) Any(wanted func(Failure) bool) bool { return Find(l.All(), wanted).Exists() }

// Find returns the first of some failures that is wanted, or none.
func Find(failures iter.Seq[Failure], wanted func(Failure) bool) Failure {
	for failure := range failures {
		if wanted(failure) {
			return failure
		}
	}
	return Failure{}
}

// From leaves out those before the first for which reached holds. It must hold for all after that one.
func (l Failures) From(reached func(Failure) bool) Failures {
	return l.Slice(sort.Search(l.Len(), func(i int) bool { return reached(l.At(i)) }), l.Len())
}

// Only returns a new list of the wanted failures.
func (l Failures) Only(wanted func(Failure) bool) Failures {
	return Failures{l.table, slices.DeleteFunc(slices.Clone(l.indexes), func(index int32) bool { return !wanted(l.table.at(index)) })}
}

// Add appends a failure.
func (l *Failures) Add(f Failure) { l.table, l.indexes = f.Run.table, append(l.indexes, f.Index()) }

// AddAll appends another list.
func (l *Failures) AddAll(more Failures) {
	l.table, l.indexes = cmp.Or(l.table, more.table), append(l.indexes, more.indexes...)
}

// Grow makes room for so many more.
func (l *Failures) Grow(n int) { l.indexes = slices.Grow(l.indexes, n) }

// Sort puts the list in the snapshot's order, and drops repeats.
func (l *Failures) Sort() {
	slices.Sort(l.indexes)
	l.indexes = slices.Compact(l.indexes)
}

// lists holds many lists of failures in one array.
type lists struct {
	all Failures
	// ends holds where each ends, as far as it is filled.
	ends []int32
}

// newLists makes room for lists of some sizes, and takes that slice over.
func (t *table) newLists(sizes []int32) lists {
	total := int32(0)
	for i, size := range sizes {
		sizes[i], total = total, total+size
	}
	return lists{Failures{t, make([]int32, total)}, sizes}
}

func (l lists) add(list int32, index int) {
	l.all.indexes[l.ends[list]] = int32(index)
	l.ends[list]++
}

// get takes lists that are all full.
func (l lists) get(list int32) Failures {
	if list == 0 {
		return l.all.Slice(0, int(l.ends[0]))
	}
	return l.all.Slice(int(l.ends[list-1]), int(l.ends[list]))
}
