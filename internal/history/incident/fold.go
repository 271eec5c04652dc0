package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

const (
	// together is how close two groups must begin to be one event. A change takes
	// that long to reach every daily job and nightly payload.
	together = 48 * time.Hour
	// A group follows an incident that is in at least followed of every ten of its red runs.
	followed = 8
)

func fold(s *history.Snapshot) *Set {
	set := &Set{members: cutMembers(s), aggregates: findChildren(s)}
	all := slices.Concat(set.members...)
	var red []*Member
	joins := set.readCorrections(s)
	for _, m := range all {
		if m.first.Exists() && !m.apart {
			red = append(red, m)
		}
	}
	slices.SortFunc(red, byBeginning)
	foldBySubject(red)
	set.adoptCauses()
	set.foldConsequences(s, red)
	for _, join := range joins {
		join[0].Role, join[1].Role = Cause, Cause
		join[0].root().join(join[1])
	}
	set.collect(all)
	return set
}

func byBeginning(a, b *Member) int {
	if a.began != b.began {
		return int(a.began - b.began)
	}
	return cmp.Compare(a.Group.ID, b.Group.ID)
}

func (m *Member) root() *Member {
	for m.into != nil {
		m = m.into
	}
	return m
}

func (m *Member) join(other *Member) {
	if root := other.root(); root != m {
		m.into = root
	}
}

// readCorrections marks the members that people split off, and returns the pairs that they joined since.
func (set *Set) readCorrections(s *history.Snapshot) (joins [][2]*Member) {
	for _, c := range s.Corrections() {
		member := func(id ci.GroupID) *Member { return set.Member(s.Group(id), c.At) }
		if c.Split != nil {
			if m := member(c.Split.Group); m != nil {
				m.apart = true
				joins = slices.DeleteFunc(joins, func(pair [2]*Member) bool { return pair[0] == m || pair[1] == m })
			}
		} else if c.Join != nil {
			if a, b := member(c.Join.Group), member(c.Join.Into); a != nil && b != nil {
				joins = append(joins, [2]*Member{a, b})
			}
		}
	}
	return joins
}

// foldBySubject joins the groups that are about one thing and began together.
func foldBySubject(red []*Member) {
	type topic struct {
		subject ci.Subject
		rule    string
		infra   bool
		pull    ci.PullRef
	}
	founders := map[topic]*Member{}
	for _, m := range red {
		f := m.first
		if f.Subject.Kind == "" || m.led == 0 {
			continue
		}
		key := topic{subject: f.Subject, infra: f.Label().Infra(), pull: m.onlyOn()}
		// A whole cloud or cluster has many parts, which fail for reasons of their own.
		if f.Subject.Kind == ci.SubjectCloud || f.Subject.Kind == ci.SubjectBuildCluster {
			key.rule, key.subject.Name = f.Rule, cmp.Or(f.Subject.Name, f.Run.Cluster)
		}
		if founder := founders[key]; founder != nil && f.Run.Started.Sub(founder.first.Run.Started) <= together {
			m.join(founder)
		} else {
			founders[key] = m
		}
	}
}

// onlyOn returns the pull request that all of the member's red runs tested, unless it is the infrastructure's.
func (m *Member) onlyOn() ci.PullRef {
	first, _ := m.red[0].Pull()
	for _, run := range m.red {
		if pull, _ := run.Pull(); pull != first || m.first.External {
			return ci.PullRef{}
		}
	}
	return first
}

// lead is an incident so far, as foldConsequences sees it.
type lead struct {
	root *Member
	// red holds the runs that its causes failed, and struck the same as a set once it is needed.
	red    []*history.Run
	struck map[*history.Run]bool
	// votes counts how many runs of one group it explains.
	votes int
}

// findLeads returns the incidents that explain runs, by root and by the index of each such run.
func (set *Set) findLeads(s *history.Snapshot, red []*Member) (byRoot map[*Member]*lead, byRun []*lead) {
	byRoot, byRun = map[*Member]*lead{}, make([]*lead, len(s.Runs))
	for _, m := range red {
		if m.led == 0 {
			continue
		}
		root := m.root()
		l := cmp.Or(byRoot[root], &lead{root: root})
		byRoot[root], l.red = l, append(l.red, m.red...)
		for _, run := range m.red {
			if run.Cause().Group == m.Group {
				byRun[run.Index] = l
			}
		}
	}
	for run, aggregate := range set.aggregates {
		if aggregate.Cause.Exists() {
			l := byRoot[set.memberOf(aggregate.Cause).root()]
			byRun[run.Index], l.red = l, append(l.red, run)
		}
	}
	return byRoot, byRun
}

// foldConsequences joins each group to the incident that it hardly fails without.
func (set *Set) foldConsequences(s *history.Snapshot, red []*Member) {
	byRoot, byRun := set.findLeads(s, red)
	for _, m := range red {
		own := byRoot[m]
		if m.into != nil || own != nil && len(own.red) > len(m.red) {
			continue
		}
		best := &lead{}
		for _, run := range m.red {
			if other := byRun[run.Index]; other != nil && other != own {
				if other.votes++; other.votes > best.votes {
					best = other
				}
			}
		}
		if best.root != nil && m.follows(best) && best.root.root() != m {
			if m.join(best.root); m.led == 0 {
				m.Role = Consequence
			}
		}
		for _, run := range m.red {
			if other := byRun[run.Index]; other != nil {
				other.votes = 0
			}
		}
	}
}

func (m *Member) follows(l *lead) bool {
	if m.led == 0 && !m.Failures.Any(func(f history.Failure) bool { return f.Blocks() && !f.Consequence }) {
		return true
	}
	// A real bug must not vanish into a row that is excused.
	if own := m.first; l.root.first.Label().Infra() && !own.Label().Infra() && own.Label() != ci.Unclassified && own.Confidence().Sure() {
		return false
	}
	enough := func(runs int) bool { return 10*runs >= followed*len(m.red) }
	if enough(l.votes) || !enough(len(l.red)) {
		return enough(l.votes)
	}
	if l.struck == nil {
		l.struck = make(map[*history.Run]bool, len(l.red))
		for _, run := range l.red {
			l.struck[run] = true
		}
	}
	missed := 0
	for _, run := range m.red {
		if !l.struck[run] {
			if missed++; !enough(len(m.red) - missed) {
				return false
			}
		}
	}
	return true
}

func (set *Set) collect(all []*Member) {
	// Nearly all have one member, and take no allocation of their own.
	incidents := make([]Incident, len(all))
	for i, m := range all {
		root := m.root()
		if root.Incident == nil {
			incidents[i] = Incident{Index: len(set.Incidents), Members: all[i : i : i+1]}
			root.Incident, set.Incidents = &incidents[i], append(set.Incidents, &incidents[i])
		}
		m.Incident = root.Incident
		m.Incident.Members = append(m.Incident.Members, m)
	}
	for _, incident := range set.Incidents {
		slices.SortFunc(incident.Members, func(a, b *Member) int {
			return cmp.Or(cmp.Compare(a.Role, b.Role), b.led-a.led, len(b.red)-len(a.red), byBeginning(a, b))
		})
		incident.founder = slices.MinFunc(incident.Causes(), byBeginning)
	}
	set.places = slicex.Map(set.members, func(members []*Member) place {
		if len(members) > 1 {
			return place{incident: -1}
		}
		return place{int32(members[0].Incident.Index), members[0].Role == Consequence}
	})
}
