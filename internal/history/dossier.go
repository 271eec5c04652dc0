package history

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Dossier is what a snapshot holds on one bug.
type Dossier struct {
	Bug *Bug
	// Failures are the bug's.
	Failures []*Failure
	// Others meet the match in runs that have the fix, but have another cause.
	Others []*Failure
	// Recurrences are the failures that show the fix not to work.
	Recurrences []*Failure
	// Causes are the groups that the bug is about, the largest first.
	Causes []*Group
	// Progress weighs the runs before and after the fix, on first use.
	Progress func() Progress
	// Hits sums up Failures by run, on first use.
	Hits func() []Hit

	snapshot *Snapshot
	// named are the tests that the match names.
	named []TestID
	// own are the Failures that have the bug's cause.
	own []*Failure
}

// Hit is how many of a bug's failures one run has.
type Hit struct {
	Run *Run
	// Finished repeats the run's, which is slow to reach for thousands of hits.
	Finished time.Time
	Failures int
}

func (d *Dossier) hits() (hits []Hit) {
	for _, failure := range d.Failures {
		if len(hits) == 0 || hits[len(hits)-1].Run != failure.Run {
			hits = append(hits, Hit{Run: failure.Run, Finished: failure.Run.Finished})
		}
		hits[len(hits)-1].Failures++
	}
	return hits
}

// Has reports whether a failure of the dossier's snapshot is the bug's.
func (d *Dossier) Has(failure *Failure) bool {
	_, found := slices.BinarySearchFunc(d.Failures, failure, compareFailures)
	return found
}

func compareFailures(a, b *Failure) int {
	if a.Run == b.Run {
		return cmp.Compare(a.Ordinal, b.Ordinal)
	}
	return cmp.Compare(a.Run.index, b.Run.index)
}

// Dossier sorts out the failures that meet a bug's match, and those of its linked
// groups. tests are those that the match names.
func (s *Snapshot) Dossier(bug *Bug, tests []TestID, matched []*Failure) *Dossier {
	matched = slices.Clone(matched)
	linked := map[*Group]bool{}
	for _, id := range bug.Groups {
		if group := s.Group(id); group != nil {
			linked[group], matched = true, append(matched, group.Failures...)
		}
	}
	slices.SortFunc(matched, compareFailures)
	matched = slices.Compact(matched)

	d := &Dossier{Bug: bug, snapshot: s, named: tests}
	d.Progress, d.Hits = sync.OnceValue(d.progress), sync.OnceValue(d.hits)
	sideOf := bug.sides()
	// An aggregator repeats other runs, so its word counts only where none of those has the bug.
	onlyAggregated := !slices.ContainsFunc(matched, func(failure *Failure) bool { return failure.Run.judgesTests() })
	counts := func(run *Run) bool { return run.judgesTests() || onlyAggregated && run.Result != ci.RunAborted }
	before := make([]*Failure, 0, len(matched))
	var after []*Failure
	for _, failure := range matched {
		if counts(failure.Run) && sideOf(failure.Run) != fixed {
			before = append(before, failure)
		}
	}
	cause := newCause(before, bug.Match.Pattern != "" || bug.Match.Group != 0, linked)
	for _, failure := range matched {
		same, isFixed := cause.explains(failure), sideOf(failure.Run) == fixed
		if isFixed && !same {
			d.Others = append(d.Others, failure)
			continue
		}
		d.Failures = append(d.Failures, failure)
		switch {
		case !same || !counts(failure.Run):
		case isFixed:
			after = append(after, failure)
		default:
			d.own = append(d.own, failure)
		}
	}
	// A pull request that met the cause once, and passed at the same commit, is no bad one.
	if beyondOnePull(after) || len(after) == 1 && s.standingOf(after[0]) == sound {
		d.Recurrences, d.own = after, append(d.own, after...)
	}
	d.Causes = d.causes(cause)
	return d
}

// causes leaves out a group that first showed after the bug was filed, unless
// the match names a cause: a bug on a test must not hide the test's next fault.
func (d *Dossier) causes(c *cause) []*Group {
	sizes, known := map[*Group]int{}, map[*Group]bool{}
	for _, failure := range d.Failures {
		// A group that holds only wrappers is no cause.
		if len(failure.Group.Failures) > 0 && (c.names(failure) || c.explains(failure)) {
			sizes[failure.Group]++
			if c.names(failure) || failure.Run.Started.Before(d.Bug.CreatedAt) {
				known[failure.Group] = true
			}
		}
	}
	if len(known) > 0 {
		maps.DeleteFunc(sizes, func(group *Group, _ int) bool { return !known[group] })
	}
	return slices.SortedFunc(maps.Keys(sizes), func(a, b *Group) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a.ID, b.ID))
	})
}

// beyondOnePull reports whether failures are on merged code, or on changes that have no pull request in common.
func beyondOnePull(failures []*Failure) bool {
	if len(failures) == 0 {
		return false
	}
	first := failures[0].Run
	common := slices.Clone(first.Pulls)
	for i := 0; i < len(failures) && len(common) > 0; i++ {
		run := failures[i].Run
		common = slices.DeleteFunc(common, func(pull ci.Pull) bool {
			return run.Repo != first.Repo || !slices.ContainsFunc(run.Pulls, func(p ci.Pull) bool { return p.Number == pull.Number })
		})
	}
	return len(common) == 0
}

// cause tells a bug's own failures from others that meet its match.
type cause struct {
	// named is set where the match holds a pattern or a group, and so names the cause itself.
	named  bool
	linked map[*Group]bool
	// infra and outage are set for a bug that is about the infrastructure, or about an outage.
	infra, outage bool
	// groups and rules are those of the failures before the fix. Both are nil if there were none.
	groups map[*Group]bool
	rules  map[string]bool
}

// minorCause is how many times rarer than a test's main cause another must be to be left out of its bug.
const minorCause = 4

func newCause(before []*Failure, named bool, linked map[*Group]bool) *cause {
	c := &cause{named: named, linked: linked}
	// An outage can outnumber a test's own failures, so only a named cause is judged by the majority.
	isAbout := func(trait func(*Failure) bool) bool {
		with := 0
		for _, failure := range before {
			if trait(failure) {
				with++
			}
		}
		return with > 0 && (with == len(before) || (named || len(linked) > 0) && 2*with > len(before))
	}
	c.infra = isAbout((*Failure).Infra)
	c.outage = c.infra && isAbout(func(f *Failure) bool { return f.Run.Outage != nil })

	if named {
		return c
	}
	byGroup := map[*Group][]*Failure{}
	for _, failure := range before {
		if c.explains(failure) {
			byGroup[failure.Group] = append(byGroup[failure.Group], failure)
		}
	}
	weights, heaviest, alone, total := map[*Group]int{}, 0, 0, 0
	for group, failures := range byGroup {
		// However often one pull request fails, it is one sighting.
		weight := 1
		if beyondOnePull(failures) {
			weight = len(failures)
		}
		if weight == 1 {
			alone++
		}
		weights[group], heaviest, total = weight, max(heaviest, weight), total+weight
	}
	if total == 0 {
		return c
	}
	// Where most failures are alone in their groups, the next one will be too.
	scattered := alone >= 3 && 2*alone > total
	c.groups, c.rules = map[*Group]bool{}, map[string]bool{}
	for group, weight := range weights {
		if weight*minorCause > heaviest {
			c.groups[group] = true
		}
		if scattered {
			c.rules[byGroup[group][0].Rule] = true
		}
	}
	return c
}

func (c *cause) names(failure *Failure) bool { return c.named || c.linked[failure.Group] }

func (c *cause) explains(failure *Failure) bool {
	if failure.Infra() && !c.infra || failure.Run.Outage != nil && !c.outage {
		return false
	}
	return c.names(failure) || c.groups == nil || c.groups[failure.Group] || c.rules[failure.Rule]
}
