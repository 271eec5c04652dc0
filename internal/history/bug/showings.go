package bug

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Showings says when a bug first had a failure of each of some stored groups, so that a past moment's causes take
// no counting. Each is a group's id and the Unix second in which the run finished, since a server holds very many.
type Showings []byte

const showingSize = 8 + 4

func packShowings(firsts map[ci.GroupID]int64) (packed Showings) {
	packed = slices.Grow(packed, showingSize*len(firsts))
	for _, id := range slices.Sorted(maps.Keys(firsts)) {
		packed = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(packed, uint64(id)), uint32(firsts[id]))
	}
	return packed
}

// All yields each group with its second.
func (s Showings) All() iter.Seq2[ci.GroupID, int64] {
	return func(yield func(ci.GroupID, int64) bool) {
		for left := s; len(left) >= showingSize; left = left[showingSize:] {
			if !yield(ci.GroupID(binary.LittleEndian.Uint64(left)), int64(binary.LittleEndian.Uint32(left[8:]))) {
				return
			}
		}
	}
}

// Full reports whether there are so many that the rarest of older weeks may have been left out.
func (s Showings) Full() bool { return len(s) >= maxKept*showingSize }

// Showings returns those of the bug's Causes in all days, the snapshot's included.
func (e *Evidence) Showings() Showings { return e.showings(e.groups(), e.Past.Showings) }

// NewShowings leaves out the days before the snapshot.
func (e *Evidence) NewShowings() Showings { return e.showings(e.groups(), nil) }

// showings covers those of the groups that are causes.
func (e *Evidence) showings(groups map[ci.GroupID]GroupTotals, past Showings) Showings {
	isCause, firsts := e.isCause(), map[ci.GroupID]int64{}
	for _, some := range [...]iter.Seq2[ci.GroupID, int64]{past.All(), maps.All(e.counted().firsts)} {
		for id, at := range some {
			group, has := groups[e.snapshot.CurrentGroup(id)]
			if !has {
				// The past can have been counted before a merge.
				group, has = groups[id]
			}
			if known, seen := firsts[id]; has && isCause(group) && (!seen || at < known) {
				firsts[id] = at
			}
		}
	}
	return packShowings(firsts)
}
