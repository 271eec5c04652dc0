package bug

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// countedGroups is each group's part in a bug.
type countedGroups struct {
	// all covers all days.
	all map[ci.GroupID]GroupTotals
	// firsts holds the Unix second in which each stored group first showed in the snapshot.
	firsts map[ci.GroupID]int64
}

func (e *Evidence) groups() map[ci.GroupID]GroupTotals { return e.counted().all }

func (e *Evidence) countGroups() countedGroups {
	type sighted struct {
		GroupTotals
		id    ci.GroupID
		first int64
		// merged says that its failures are stored under several ids.
		merged bool
	}
	groups, firsts := make(map[ci.GroupID]GroupTotals, len(e.Past.Groups)), map[ci.GroupID]int64{}
	maps.Copy(groups, e.Past.Groups)
	// places goes by the snapshot's groups, and counts from 1.
	places := make([]int32, len(e.snapshot.Groups))
	var here []sighted
	for failure := range e.Failures.All() {
		named, at := e.cause.names(failure), failure.Run.Finished.Unix()
		// A group that holds only wrappers is no cause.
		if failure.Group.Failures.Len() == 0 || !named && !e.cause.explains(failure) {
			continue
		}
		if id := failure.Group.ID; places[failure.Group.Index] == 0 {
			here = append(here, sighted{id: id, first: at, merged: len(e.snapshot.Parts(id)) > 1})
			places[failure.Group.Index] = int32(len(here))
		}
		group := &here[places[failure.Group.Index]-1]
		group.Failures, group.Known = group.Failures+1, group.Known || named || failure.Run.Started.Before(e.Bug.CreatedAt)
		if group.Example == 0 && !failure.Run.Expired {
			group.Example = failure.Inner().ID()
		}
		if group.first = min(group.first, at); group.merged {
			firsts[failure.StoredGroup()] = min(cmp.Or(firsts[failure.StoredGroup()], at), at)
		}
	}
	for _, group := range here {
		// The newer example goes first, since retention may have taken the older.
		past := groups[group.id]
		groups[group.id] = GroupTotals{group.Failures + past.Failures, group.Known || past.Known, cmp.Or(group.Example, past.Example)}
		if !group.merged {
			firsts[group.id] = group.first
		}
	}
	return countedGroups{groups, firsts}
}

// isCause rules out a group that first showed after the bug was filed, unless the match names
// a cause or there is no other: a bug on a test must not hide the test's next fault.
func (e *Evidence) isCause() func(GroupTotals) bool {
	for _, group := range e.groups() {
		if group.Known {
			return func(group GroupTotals) bool { return group.Known }
		}
	}
	return func(GroupTotals) bool { return true }
}

// Causes returns the groups that the bug is about, the largest first.
func (e *Evidence) Causes() []ci.GroupID {
	groups, isCause := e.groups(), e.isCause()
	causes := slicex.Filter(slices.Collect(maps.Keys(groups)), func(id ci.GroupID) bool { return isCause(groups[id]) })
	slices.SortFunc(causes, func(a, b ci.GroupID) int {
		return cmp.Or(cmp.Compare(groups[b].Failures, groups[a].Failures), cmp.Compare(a, b))
	})
	return causes
}

// Strays returns the snapshot's groups that meet the match but are no Causes. A correction could make them so.
func (e *Evidence) Strays() (strays []ci.GroupID) {
	groups, isCause, met := e.groups(), e.isCause(), make([]bool, len(e.snapshot.Groups))
	for _, failures := range [...]history.Failures{e.Failures, e.Others} {
		for i := range failures.Len() {
			if at := int(failures.Cell(i).Group); at < len(met) && !met[at] {
				met[at] = true
				id := e.snapshot.Groups[at].ID
				if group, has := groups[id]; !has || !isCause(group) {
					strays = append(strays, id)
				}
			}
		}
	}
	return strays
}

// ExampleOf returns a failure that the bug has in one of its Causes, or 0.
func (e *Evidence) ExampleOf(cause ci.GroupID) history.FailureID { return e.groups()[cause].Example }
