package history

import (
	"maps"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
)

// Curation is everything that changes how stored runs are read.
type Curation struct {
	// Corrections are oldest first. Those that were undone have no effect.
	Corrections []Correction
	// Respelled joins the signatures of newer rules to the groups that they continue.
	Respelled []Merge
	// Successors lists, for a group whose failures newer rules moved, where they went, the most first.
	Successors map[ci.GroupID][]ci.GroupID
}

// At returns the curation as it stood at a moment.
func (c Curation) At(moment time.Time) Curation {
	var then []Correction
	for _, correction := range c.Corrections {
		if correction.UndoneAt != nil && correction.UndoneAt.After(moment) {
			correction.UndoneAt, correction.UndoneBy = nil, ""
		}
		if !correction.At.After(moment) {
			then = append(then, correction)
		}
	}
	c.Corrections = then
	return c
}

// Overlay is a curation, worked out for looking up. It never changes.
type Overlay struct {
	corrections              []Correction
	successors, predecessors map[ci.GroupID][]ci.GroupID
	merges                   unions[ci.GroupID]
	// parts lists the groups that were merged into each, and mergedAt holds when a person last did so.
	parts    map[ci.GroupID][]ci.GroupID
	mergedAt map[ci.GroupID]time.Time
	aliases  unions[TestID]
	formerly map[TestID][]TestID
	// labels goes by a failure's stored group. Each list is oldest first.
	labels        map[ci.GroupID][]label
	failureLabels map[FailureID]*Correction
	// changed holds, by a correction's id, the stored groups that it labelled or gave another id.
	changed map[int64][]ci.GroupID
}

// label is a correction that covers a stored group: as it was made, or inherited from the group's predecessor.
type label struct {
	*Correction
	inherited bool
}

// NewOverlay replays corrections in order, so that a label covers what was merged into its group before it and nothing since.
func NewOverlay(curation Curation) *Overlay {
	o := &Overlay{
		successors: curation.Successors, predecessors: map[ci.GroupID][]ci.GroupID{},
		merges: unions[ci.GroupID]{}, parts: map[ci.GroupID][]ci.GroupID{}, mergedAt: map[ci.GroupID]time.Time{},
		aliases: unions[TestID]{}, formerly: map[TestID][]TestID{},
		labels: map[ci.GroupID][]label{}, failureLabels: map[FailureID]*Correction{}, changed: map[int64][]ci.GroupID{},
	}
	for old, successors := range o.successors {
		for _, successor := range successors {
			o.predecessors[successor] = append(o.predecessors[successor], old)
		}
	}
	for _, merge := range curation.Respelled {
		o.merge(merge.Group, merge.Into)
	}
	o.corrections = slicex.Filter(curation.Corrections, func(c Correction) bool { return c.UndoneAt == nil })
	for i := range o.corrections {
		o.apply(&o.corrections[i])
	}
	for old := range o.aliases {
		current := o.aliases.find(old)
		o.formerly[current] = append(o.formerly[current], old)
		slices.Sort(o.formerly[current])
	}
	return o
}

func (o *Overlay) apply(c *Correction) {
	switch {
	case c.Merge != nil:
		for _, id := range slices.Concat(o.Lineage(c.Merge.Group), o.Lineage(c.Merge.Into)) {
			o.changed[c.ID] = append(o.changed[c.ID], o.merge(id, c.Merge.Into)...)
		}
		o.mergedAt[o.CurrentGroup(c.Merge.Into)] = c.At
	case c.Alias != nil:
		o.aliases.join(c.Alias.Old, c.Alias.New)
	case c.Relabel != nil:
		if c.Relabel.Failure != 0 {
			o.failureLabels[c.Relabel.Failure] = c
		}
		parts := o.Parts(c.Relabel.Group)
		o.changed[c.ID] = linked(o.successors, parts)
		for _, id := range o.changed[c.ID] {
			o.labels[id] = append(o.labels[id], label{c, !slices.Contains(parts, id)})
		}
	}
}

// merge returns the stored groups that it gave another id.
func (o *Overlay) merge(id, into ci.GroupID) (moved []ci.GroupID) {
	if id, into = o.CurrentGroup(id), o.CurrentGroup(into); id != into {
		moved = o.Parts(id)
		o.merges[id], o.parts[into] = into, append(o.parts[into], moved...)
		delete(o.parts, id)
	}
	return moved
}

// Unlabelled returns the overlay without people's labels and merges, which is what a seal is made under.
func (o *Overlay) Unlabelled() *Overlay {
	var kept Curation
	for _, correction := range o.corrections {
		if correction.Alias != nil || correction.Outage != nil {
			kept.Corrections = append(kept.Corrections, correction)
		}
	}
	return NewOverlay(kept)
}

// Corrections returns those in force, oldest first. Callers must not change them.
func (o *Overlay) Corrections() []Correction { return o.corrections }

// CurrentGroup follows a group's merges.
func (o *Overlay) CurrentGroup(id ci.GroupID) ci.GroupID { return o.merges.find(id) }

// Parts returns the stored groups that make up a group, its current id first.
func (o *Overlay) Parts(id ci.GroupID) []ci.GroupID {
	id = o.CurrentGroup(id)
	return append([]ci.GroupID{id}, o.parts[id]...)
}

// MergesAlike reports whether two overlays merge the same groups, at the same times.
func (o *Overlay) MergesAlike(other *Overlay) bool {
	return maps.Equal(o.merges, other.merges) && maps.EqualFunc(o.mergedAt, other.mergedAt, time.Time.Equal)
}

// MergedAt returns when a person last merged another group into this one, or zero.
func (o *Overlay) MergedAt(id ci.GroupID) time.Time { return o.mergedAt[o.CurrentGroup(id)] }

// Lineage returns a group's id and those of the groups that newer rules moved its failures to, the nearest and largest first.
func (o *Overlay) Lineage(id ci.GroupID) []ci.GroupID { return linked(o.successors, []ci.GroupID{id}) }

// Ancestry returns every stored id under which a group's cause has been seen.
func (o *Overlay) Ancestry(id ci.GroupID) []ci.GroupID { return linked(o.predecessors, o.Parts(id)) }

// linked returns ids and all that their links lead to. Links may run in circles.
func linked(links map[ci.GroupID][]ci.GroupID, ids []ci.GroupID) []ci.GroupID {
	if !slices.ContainsFunc(ids, func(id ci.GroupID) bool { return links[id] != nil }) {
		return ids
	}
	seen := map[ci.GroupID]bool{}
	for _, id := range ids {
		seen[id] = true
	}
	ids = slices.Clip(ids)
	for i := 0; i < len(ids); i++ {
		for _, next := range links[ids[i]] {
			if !seen[next] {
				seen[next], ids = true, append(ids, next)
			}
		}
	}
	return ids
}

// CurrentTest follows a test's renames to its newest id.
func (o *Overlay) CurrentTest(id TestID) TestID { return o.aliases.find(id) }

// FormerTests returns the ids that were renamed to this one.
func (o *Overlay) FormerTests(id TestID) []TestID { return o.formerly[id] }

// Renamed returns, for each test that has other names, their ids. Callers must not change it.
func (o *Overlay) Renamed() map[TestID][]TestID { return o.formerly }

// unions maps ids to the id that they were joined into. It cannot hold a cycle.
type unions[ID comparable] map[ID]ID

func (u unions[ID]) find(id ID) ID {
	for {
		next, joined := u[id]
		if !joined {
			return id
		}
		id = next
	}
}

func (u unions[ID]) join(id, into ID) {
	if id, into = u.find(id), u.find(into); id != into {
		u[id] = into
	}
}
