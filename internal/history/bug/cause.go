package bug

import (
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// BeforeFix sums up a bug's failures in runs without its fix, which say what its cause is.
type BeforeFix struct {
	Failures, Infra, InOutage int
	// Sightings is filled only for a bug whose match names no cause.
	Sightings map[ci.GroupID]Sightings
}

// Sightings counts the times that one group was seen. However often one pull request fails, it is one.
type Sightings struct {
	Times int32
	Rule  string
}

// cause tells a bug's own failures from others that meet its match.
type cause struct {
	BeforeFix
	// named is set where the match holds a pattern or a group, and so names the cause itself.
	named  bool
	linked map[*history.Group]bool
	// infra and outage are set for a bug that is about the infrastructure, or about an outage.
	infra, outage bool
	// groups and rules are those of the failures before the fix. Both are nil if there were none.
	groups map[ci.GroupID]bool
	rules  map[string]bool
}

// minorCause is how many times rarer than a test's main cause another must be to be left out of its bug.
const minorCause = 4

func namesCause(match history.Match) bool { return match.Pattern != "" || match.Group != 0 }

func newCause(past BeforeFix, before history.Failures, bug *history.Bug, linked map[*history.Group]bool) *cause {
	c := &cause{BeforeFix: past, named: namesCause(bug.Match), linked: linked}
	for failure := range before.All() {
		if c.Failures++; failure.Infra() {
			c.Infra++
		}
		if failure.Run.Outage != nil {
			c.InOutage++
		}
	}
	// An outage can outnumber a test's own failures, so only a named cause is judged by the majority.
	isAbout := func(with int) bool {
		return with > 0 && (with == c.Failures || (c.named || len(bug.Groups) > 0) && 2*with > c.Failures)
	}
	c.infra = isAbout(c.Infra)
	c.outage = c.infra && isAbout(c.InOutage)
	if !c.named {
		c.countSightings(before)
		c.pickGroups()
	}
	return c
}

func (c *cause) countSightings(before history.Failures) {
	byGroup := map[ci.GroupID]history.Failures{}
	for failure := range before.All() {
		if c.explains(failure) {
			failures := byGroup[failure.Group.ID]
			failures.Add(failure)
			byGroup[failure.Group.ID] = failures
		}
	}
	past := c.Sightings
	c.Sightings = make(map[ci.GroupID]Sightings, len(past)+len(byGroup))
	maps.Copy(c.Sightings, past)
	for id, failures := range byGroup {
		times := int32(1)
		if len(commonPulls(nil, failures)) == 0 {
			times = int32(failures.Len())
		}
		c.Sightings[id] = Sightings{past[id].Times + times, failures.At(0).Rule}
	}
}

func (c *cause) pickGroups() {
	var most, alone, total int32
	for _, seen := range c.Sightings {
		if most, total = max(most, seen.Times), total+seen.Times; seen.Times == 1 {
			alone++
		}
	}
	if total == 0 {
		return
	}
	// Where most failures are alone in their groups, the next one will be too, and only its rule can match.
	scattered := alone >= 3 && 2*alone > total
	c.groups, c.rules = map[ci.GroupID]bool{}, map[string]bool{}
	for id, seen := range c.Sightings {
		if seen.Times*minorCause > most {
			c.groups[id] = true
		}
		if scattered {
			c.rules[seen.Rule] = true
		}
	}
}

// followSuccessors keeps a cause the bug's when newer rules spell it anew, and only expired runs have the old group.
func (c *cause) followSuccessors(s *history.Snapshot) {
	for _, id := range slices.Collect(maps.Keys(c.groups)) {
		for _, group := range s.GroupsOf(id) {
			c.groups[group.ID] = true
		}
	}
}

func (c *cause) names(failure history.Failure) bool { return c.named || c.linked[failure.Group] }

func (c *cause) explains(failure history.Failure) bool {
	if failure.Infra() && !c.infra || failure.Run.Outage != nil && !c.outage {
		return false
	}
	return c.names(failure) || c.groups == nil || c.groups[failure.Group.ID] || c.rules[failure.Rule]
}
