package history

import (
	"iter"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Failure is a stored failure within a snapshot, put together when it is asked for. Its zero value is none.
// It is four words, which is the most that the compiler keeps in registers.
type Failure struct {
	*Class
	Run   *Run
	Group *Group
	traits
}

type traits struct {
	// Test is the current id, after renames.
	Test TestID
	bits
}

// Cell is how a snapshot holds a failure. It has no pointer, since following those of a million failures would be most of
// the collector's work. A pass over all of them that needs no more is several times quicker on cells. Callers must not change one.
type Cell struct {
	// Run and Group are the Index of each. That of a group with no counted failure lies beyond the snapshot's Groups.
	Run, Group int32
	class      int32
	traits
}

// table holds a snapshot's failures, run after run, and what their cells refer to.
type table struct {
	cells   []Cell
	runs    []Run
	groups  []Group
	classes []Class
}

func (t *table) failure(c *Cell, run *Run) Failure {
	return Failure{&t.classes[c.class], run, &t.groups[c.Group], c.traits}
}

func (t *table) at(index int32) Failure {
	c := &t.cells[index]
	return t.failure(c, &t.runs[c.Run])
}

// FailureAt returns the run's failure at a position. The first best explains the run.
func (r *Run) FailureAt(position int) Failure { return r.table.failure(&r.cells[position], r) }

// Cells returns the run's failures, by position.
func (r *Run) Cells() []Cell { return r.cells }

// FailureCount counts the run's failures of every kind.
func (r *Run) FailureCount() int { return len(r.cells) }

// Failures yields the run's failures, by position.
func (r *Run) Failures() iter.Seq[Failure] {
	return func(yield func(Failure) bool) {
		for i := range r.cells {
			if !yield(r.table.failure(&r.cells[i], r)) {
				return
			}
		}
	}
}

// Fails reports whether a test has a failure or a flake in the run.
func (r *Run) Fails(test TestID) bool {
	for i := range r.cells {
		if r.cells[i].Test == test {
			return true
		}
	}
	return false
}

// Exists is false for the zero value.
func (f Failure) Exists() bool { return f.Run != nil }

// ID returns the failure's lasting id.
func (f Failure) ID() FailureID { return NewFailureID(f.Run.ID, f.stored().Ordinal) }

func (f Failure) stored() *Row { return &f.Run.Stored[f.Position()] }

// StoredGroup returns the failure's group before any merge.
func (f Failure) StoredGroup() ci.GroupID { return f.Run.Dictionary.Groups[f.stored().Group] }

// Index returns the failure's place among all of its snapshot's.
func (f Failure) Index() int32 { return f.Run.firstFailure + int32(f.Position()) }

// CompareFailures orders the failures of one snapshot.
func CompareFailures(a, b Failure) int { return int(a.Index() - b.Index()) }

// Listed reports whether the failure is of a test in its run's reports. Only a failed run's
// log is read, so a test found there alone has no passes to set against its failures.
func (t traits) Listed() bool { return t.Test != 0 && t.bits&listed != 0 }

// Inner returns the failure that a wrapper stands for, and any other failure itself.
func (f Failure) Inner() Failure {
	inner := f
	for range f.Run.cells {
		if inner.Counted() || uint(inner.stored().Wraps) >= uint(len(f.Run.cells)) {
			break
		}
		inner = f.Run.FailureAt(int(inner.stored().Wraps))
	}
	return inner
}
