package history

import (
	"cmp"
	"slices"
)

// Impact is what one group did to the runs that pass a filter.
type Impact struct {
	// Group has no failures, and Last is nil, where all of the harm lies before the snapshot's days.
	Group *Group
	// Last is the run with the group that finished last.
	Last *Run
	Harm

	// The run, red run and pull request that were counted last, numbered from 1.
	run, failedRun, pull int32
}

// Harm is an impact's totals. A run counts once, however many of the group's failures it has.
type Harm struct {
	// FirstSeen and LastSeen are when its first and last runs finished, in Unix seconds.
	FirstSeen, LastSeen int64
	Failures            int32
	// Excused counts the failures that are surely infrastructure.
	Excused int32
	Runs    int32
	// FailedRuns are the runs that it helped to turn red, and BlockingRuns those of blocking jobs.
	FailedRuns, BlockingRuns int32
	// Pulls counts the pull requests on which it failed a blocking job.
	Pulls int32
	// OnePull marks a group that is seen on one pull request and nowhere else. FirstPull is that one's number.
	FirstPull int32
	OnePull   bool
	// Stored marks a group with a failure that retention has not taken.
	Stored bool
}

// Add adds the harm of other days. A pull request that is blocked on both counts twice.
func (h *Harm) Add(other Harm) {
	if h.Runs == 0 {
		*h = other
		return
	}
	h.FirstSeen, h.LastSeen = min(h.FirstSeen, other.FirstSeen), max(h.LastSeen, other.LastSeen)
	h.Failures, h.Excused, h.Runs = h.Failures+other.Failures, h.Excused+other.Excused, h.Runs+other.Runs
	h.FailedRuns, h.BlockingRuns, h.Pulls = h.FailedRuns+other.FailedRuns, h.BlockingRuns+other.BlockingRuns, h.Pulls+other.Pulls
	h.Stored, h.OnePull = h.Stored || other.Stored, h.OnePull && other.OnePull && h.FirstPull == other.FirstPull
	if h.OnePull {
		h.Pulls = min(h.Pulls, 1)
	}
}

// Score is the measure by which groups are ranked. A blocked merge costs most, and
// counting runs keeps one collapsed cluster from outranking a daily failure.
func (h *Harm) Score() float64 { return float64(h.tenths()) / 10 }

// CompareHarms puts the worse first. Ties go to the newer.
func CompareHarms(a, b *Harm) int {
	if a.tenths() != b.tenths() {
		return int(b.tenths() - a.tenths())
	}
	return cmp.Or(cmp.Compare(b.Failures, a.Failures), cmp.Compare(b.FirstSeen, a.FirstSeen))
}

func (h *Harm) tenths() int32 {
	return 30*h.BlockingRuns + 20*h.Pulls + 10*(h.FailedRuns-h.BlockingRuns) + (h.Runs - h.FailedRuns)
}

// Infra reports whether most of the group's failures are surely infrastructure, in each group that was merged into it too.
func (i *Impact) Infra() bool { return 2*i.Excused > i.Failures && !i.Group.partlyReal }

// PartlyReal reports whether a person merged groups of which one is not infrastructure.
func (g *Group) PartlyReal() bool { return g.partlyReal }

// Impacts returns the impact of every group that has a failure within the filter, in no order.
func (s *Snapshot) Impacts(f Filter) []Impact {
	impacts := make([]Impact, len(s.Groups))
	s.Tally(f, func(_ *Run, c *Cell) *Impact { return &impacts[c.Group] })
	return slices.DeleteFunc(impacts, func(impact Impact) bool { return impact.Group == nil })
}

// ImpactOf returns one group's impact. Its Last is nil if no failure passes the filter.
func (s *Snapshot) ImpactOf(group *Group, f Filter) *Impact {
	var failures Failures
	failures.Grow(group.Failures.Len())
	for failure := range s.Within(&f, group.Failures) {
		failures.Add(failure)
	}
	impact := &Impact{Group: group}
	for _, at := range byPull(failures.Len(), func(i int) *Run { return failures.At(i).Run }) {
		c := failures.Cell(int(int32(at)))
		impact.add(&failures.table.runs[c.Run], c)
	}
	return impact
}

// Tally adds each counted failure within the filter to the impact that impactOf gives for it, if any.
func (s *Snapshot) Tally(f Filter, impactOf func(*Run, *Cell) *Impact) {
	runs := s.RunsIn(f)
	for _, at := range byPull(len(runs), func(i int) *Run { return runs[i] }) {
		run := runs[int32(at)]
		for i := range run.cells {
			if c := &run.cells[i]; c.Counted() && s.hasTraits(&f, c.traits) {
				if impact := impactOf(run, c); impact != nil {
					impact.add(run, c)
				}
			}
		}
	}
}

// byPull returns the places of n runs in the low halves of numbers, with each pull request's together.
// Counting distinct runs and pull requests then takes a marker for each group and no sets.
func byPull(n int, run func(i int) *Run) []int64 {
	order := make([]int64, n)
	for at := range order {
		order[at] = int64(run(at).PullNumber)<<32 | int64(at)
	}
	slices.Sort(order)
	return order
}

func (i *Impact) add(run *Run, failure *Cell) {
	runNumber := run.Index + 1
	if i.Last == nil {
		i.Group, i.Last, i.FirstSeen, i.LastSeen = &run.table.groups[failure.Group], run, run.Finished.Unix(), run.Finished.Unix()
		if i.OnePull = run.PullNumber != 0; i.OnePull {
			i.FirstPull = int32(run.Pulls[0].Number)
		}
	}
	i.Failures++
	if failure.Infra() {
		i.Excused++
	}
	if i.run != runNumber {
		i.run, i.Runs = runNumber, i.Runs+1
		i.OnePull, i.Stored = i.OnePull && i.Last.PullNumber == run.PullNumber, i.Stored || !run.Expired
		finished := run.Finished.Unix()
		if i.FirstSeen = min(i.FirstSeen, finished); finished > i.LastSeen {
			i.Last, i.LastSeen = run, finished
		}
	}
	if i.failedRun == runNumber || !failure.Blocks() {
		return
	}
	i.failedRun, i.FailedRuns = runNumber, i.FailedRuns+1
	if run.Info.Blocking {
		i.BlockingRuns++
		if i.pull != run.PullNumber {
			i.pull, i.Pulls = run.PullNumber, i.Pulls+1
		}
	}
}
