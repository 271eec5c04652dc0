// Package incident folds groups into incidents: the things that a person owns,
// files and fixes. Folding two causes together hides one, which is worse than
// showing one twice, so every doubt keeps them apart.
package incident

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// quietGap is how long a group must stay away for its return to be a new incident.
const quietGap = 7 * 24 * time.Hour

// Role says why a group is in an incident.
type Role string

// The roles.
const (
	// Cause is a group that explains red runs by itself.
	Cause Role = "cause"
	// Consequence is a group that fails only where the incident's cause does.
	Consequence Role = "consequence"
)

// Member is a group for as long as it kept failing.
type Member struct {
	Group *history.Group
	// Failures is that stretch of the group's failures.
	Failures history.Failures
	Role     Role
	Incident *Incident

	// first is its first failure that turned a run red, if any did.
	first history.Failure
	// red holds the runs that it helped to turn red, in order, and led counts those that it explains.
	red []*history.Run
	led int
	// began repeats the index of its Example's run, which is slow to reach for thousands.
	began int32
	// apart marks a member that a person took out of its incident.
	apart bool
	// into is the member whose incident it joined.
	into *Member
}

// Incident is the groups that one event explains.
type Incident struct {
	// Members starts with the group that explains the most runs. Consequences come last.
	Members []*Member
	// Index is the incident's place in its Set.
	Index int
	// founder is the cause that came first.
	founder *Member
}

// ID is an incident's id: that of its first group, followed by a date where the group
// has come back since. The id of any of its groups finds it too, so a merge breaks no link.
type ID string

const idDate = "20060102"

// ID returns the incident's id.
func (i *Incident) ID() ID {
	m := i.founder
	if m.Current() {
		return ID(m.Group.ID.String())
	}
	return ID(m.Group.ID.String() + "-" + m.Failures.At(0).Run.Started.UTC().Format(idDate))
}

// Parse returns the group in an id, and a time in the incident. That is zero for the group's newest.
func (id ID) Parse() (group ci.GroupID, at time.Time, ok bool) {
	hex, date, dated := strings.Cut(string(id), "-")
	err := group.UnmarshalText([]byte(hex))
	if dated && err == nil {
		at, err = time.Parse(idDate, date)
		at = at.Add(24*time.Hour - time.Nanosecond)
	}
	return group, at, err == nil
}

// Causes returns the members that are no consequence.
func (i *Incident) Causes() []*Member {
	if n := slices.IndexFunc(i.Members, func(m *Member) bool { return m.Role == Consequence }); n >= 0 {
		return i.Members[:n]
	}
	return i.Members
}

// Current reports whether the member is its group's newest stretch.
func (m *Member) Current() bool {
	return m.Failures.Last() == m.Group.Failures.Last()
}

// Example returns the member's first failure that turned a run red, or else its first.
func (m *Member) Example() history.Failure { return cmp.Or(m.first, m.Failures.At(0)) }

// Leads reports whether the incident explains any red run.
func (i *Incident) Leads() bool { return i.Members[0].led > 0 }

// Set is the incidents of a snapshot. Every counted failure is in exactly one.
type Set struct {
	Incidents []*Incident
	// members goes by the index of a group.
	members    [][]*Member
	aggregates map[*history.Run]*Aggregate
	// places repeats what PlaceOf needs of each group, which keeps a pass over all failures within the processor's cache.
	places []place
}

// place is where a group is. Its incident is -1 if it has several members.
type place struct {
	incident    int32
	consequence bool
}

// PlaceOf returns the index of a counted failure's incident, and its group's role in that.
func (set *Set) PlaceOf(run *history.Run, c *history.Cell) (int, Role) {
	switch at := set.places[c.Group]; {
	case at.incident < 0:
		m := set.memberOf(run.FailureAt(c.Position()))
		return m.Incident.Index, m.Role
	case at.consequence:
		return int(at.incident), Consequence
	default:
		return int(at.incident), Cause
	}
}

// In returns a snapshot's incidents.
func In(s *history.Snapshot) *Set {
	type setKey struct{}
	return history.Memo(s, setKey{}, func() *Set { return fold(s) })
}

// Member returns a group's last stretch that had begun by a time, or else its first.
// The zero time stands for the newest.
func (set *Set) Member(group *history.Group, at time.Time) *Member {
	if group == nil || group.Failures.Len() == 0 {
		return nil
	}
	members := set.members[group.Index]
	for i, m := range slices.Backward(members) {
		if i == 0 || at.IsZero() || !m.Failures.At(0).Run.Started.After(at) {
			return m
		}
	}
	return nil
}

// Of returns a failure's incident.
func (set *Set) Of(failure history.Failure) *Incident {
	if m := set.memberOf(failure); m != nil {
		return m.Incident
	}
	return nil
}

func (set *Set) memberOf(failure history.Failure) *Member {
	return set.Member(failure.Inner().Group, failure.Run.Started)
}

// cutMembers cuts each group's failures at every long gap. It goes run by run, which is the order of the failures in memory.
func cutMembers(s *history.Snapshot) [][]*Member {
	// open is a group's newest member so far. seen counts the group's failures, and start those before the member.
	type open struct {
		before               int64
		start, seen, lastRed int32
	}
	members, opens, newest := make([][]*Member, len(s.Groups)), make([]open, len(s.Groups)), make([]*Member, len(s.Groups))
	firsts, lists, free := make([]Member, len(s.Groups)), make([]*Member, len(s.Groups)), make([]*history.Run, 0, s.Blocking)
	for i, group := range s.Groups {
		firsts[i] = Member{Group: group, Failures: group.Failures, Role: Cause, red: free[:0:group.Blocking]}
		lists[i], newest[i], free = &firsts[i], &firsts[i], free[group.Blocking:cap(free)]
		members[i], opens[i] = lists[i:i+1:i+1], open{before: math.MaxInt64, lastRed: -1}
	}
	for _, run := range s.Runs {
		started, cells := run.Started.Unix(), run.Cells()
		for i := range cells {
			c := &cells[i]
			if !c.Counted() {
				continue
			}
			o := &opens[c.Group]
			if started-int64(quietGap/time.Second) > o.before {
				ended, group := newest[c.Group], s.Groups[c.Group]
				ended.Failures = group.Failures.Slice(int(o.start), int(o.seen))
				newest[c.Group] = &Member{Group: group, Failures: group.Failures.Slice(int(o.seen), group.Failures.Len()), Role: Cause, red: ended.red[len(ended.red):]}
				members[c.Group], o.start = append(members[c.Group], newest[c.Group]), o.seen
			}
			if o.seen == o.start {
				newest[c.Group].began = c.Run
			}
			if o.before, o.seen = started, o.seen+1; !c.Blocks() || o.lastRed == c.Run {
				continue
			}
			m := newest[c.Group]
			if m.red, o.lastRed = append(m.red, run), c.Run; len(m.red) == 1 {
				m.first, m.began = run.FailureAt(i), c.Run
			}
			if cells[0].Group == c.Group {
				m.led++
			}
		}
	}
	return members
}
