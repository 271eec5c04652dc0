package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Touched returns the stored groups whose failures a correction can change.
func (o *Overlay) Touched(c *Correction) []ci.GroupID {
	switch merge := cmp.Or(c.Merge, c.Join); {
	case merge != nil:
		return slices.Concat(o.storedUnder(merge.Group), o.storedUnder(merge.Into))
	case c.Relabel != nil:
		return o.storedUnder(c.Relabel.Group)
	case c.Split != nil:
		return o.storedUnder(c.Split.Group)
	}
	return nil
}

func (o *Overlay) storedUnder(id ci.GroupID) []ci.GroupID { return linked(o.successors, o.Parts(id)) }

// Reach says which snapshots a correction on groups can change.
type Reach struct {
	// Sides each hold stored groups, of which such a snapshot has at least one.
	Sides [][]ci.GroupID
	// First and Last bound the start of the runs that it changes. Either is zero where there is no bound.
	First, Last time.Time
	// Into is the id that a merge gives, which follows other merges.
	Into ci.GroupID
}

// ReachOf returns a reach without sides for a correction that is on no group.
func (o *Overlay) ReachOf(c *Correction) (reach Reach) {
	switch {
	case c.Join != nil:
		reach.Sides = [][]ci.GroupID{o.storedUnder(c.Join.Group), o.storedUnder(c.Join.Into)}
	case c.Split != nil:
		reach.Sides = [][]ci.GroupID{o.storedUnder(c.Split.Group)}
	case c.Merge != nil:
		// The group that keeps its id is the same wherever none of the others shows.
		reach.Sides, reach.Into = [][]ci.GroupID{o.changed[c.ID]}, o.CurrentGroup(c.Merge.Into)
	case c.Relabel != nil:
		reach.Sides = [][]ci.GroupID{o.changed[c.ID]}
	}
	if c.Relabel != nil && c.Relabel.Failure != 0 {
		if reach.First = c.Relabel.From; c.Relabel.Only {
			reach.Last = c.Relabel.From
		}
	}
	return reach
}
