package history

import "slices"

// Impact is what one group did to the runs that pass a filter. A run counts
// once, however many of the group's failures it has.
type Impact struct {
	Group *Group
	// Last is the group's failure in the run that finished last.
	Last     *Failure
	Failures int32
	// Excused counts the failures that are surely infrastructure.
	Excused int32
	Runs    int32
	// FailedRuns are the runs that it helped to turn red, and BlockingRuns those of blocking jobs.
	FailedRuns, BlockingRuns int32
	// Pulls counts the pull requests on which it failed a blocking job.
	Pulls int32
	// OnePull marks a group that is seen on one pull request and nowhere else.
	OnePull bool

	// The run, red run and pull request that were counted last, numbered from 1.
	run, failedRun, pull, firstPull int32
	// When its first and last runs finished, in Unix seconds.
	first, last int64
}

// Score is the measure by which groups are ranked. docs/groups.md gives the reasons.
func (i *Impact) Score() float64 { return float64(i.tenths()) / 10 }

func (i *Impact) tenths() int32 {
	return 30*i.BlockingRuns + 20*i.Pulls + 10*(i.FailedRuns-i.BlockingRuns) + (i.Runs - i.FailedRuns)
}

// Infra reports whether most of the group's failures are surely infrastructure.
func (i *Impact) Infra() bool { return 2*i.Excused > i.Failures }

// Ranked returns the impact of every group that has a failure within the filter, worst first.
func (s *Snapshot) Ranked(f Filter) []*Impact {
	type rankedKey Filter
	return Memo(s, rankedKey(f), func() []*Impact {
		impacts := make([]Impact, len(s.Groups))
		s.tally(&f, s.RunsIn(f), func(group *Group) *Impact { return &impacts[group.index] })

		// Sorting small values, not pointers, keeps the comparisons in the cache.
		type entry struct{ score, failures, index int32 }
		entries := make([]entry, 0, len(impacts))
		for i := range impacts {
			if impacts[i].Group != nil {
				entries = append(entries, entry{impacts[i].tenths(), impacts[i].Failures, int32(i)})
			}
		}
		slices.SortFunc(entries, func(a, b entry) int {
			switch {
			case a.score != b.score:
				return int(b.score - a.score)
			case a.failures != b.failures:
				return int(b.failures - a.failures)
			}
			// Groups are indexed by first failure, so ties go to the newer one.
			return int(b.index - a.index)
		})
		ranked := make([]*Impact, len(entries))
		for i, entry := range entries {
			ranked[i] = &impacts[entry.index]
		}
		return ranked
	})
}

// ImpactOf returns one group's impact. Its Last is nil if no failure passes the filter.
func (s *Snapshot) ImpactOf(group *Group, f Filter) *Impact {
	var runs []*Run
	for _, failure := range group.Failures {
		if (len(runs) == 0 || runs[len(runs)-1] != failure.Run) && f.HasRun(failure.Run) {
			runs = append(runs, failure.Run)
		}
	}
	impact := &Impact{Group: group}
	s.tally(&f, runs, func(other *Group) *Impact {
		if other != group {
			return nil
		}
		return impact
	})
	return impact
}

// tally visits each pull request's runs together, so that counting distinct
// runs and pull requests takes a marker for each group and no sets.
func (s *Snapshot) tally(f *Filter, runs []*Run, impactOf func(*Group) *Impact) {
	order := make([]int64, len(runs))
	for at, run := range runs {
		order[at] = int64(run.pullNumber)<<32 | int64(at)
	}
	slices.Sort(order)
	for n, key := range order {
		run := runs[int32(key)]
		for i := range run.Failures {
			if failure := &run.Failures[i]; failure.Counted() && s.HasFailure(f, failure) {
				if impact := impactOf(failure.Group); impact != nil {
					impact.add(failure, int32(n+1))
				}
			}
		}
	}
}

func (i *Impact) add(failure *Failure, runNumber int32) {
	run := failure.Run
	if i.Last == nil {
		i.Group, i.Last, i.first, i.last = failure.Group, failure, run.Finished.Unix(), run.Finished.Unix()
		i.firstPull, i.OnePull = run.pullNumber, run.pullNumber != 0
	}
	i.Failures++
	if failure.Infra() {
		i.Excused++
	}
	if i.run != runNumber {
		i.run, i.Runs = runNumber, i.Runs+1
		i.OnePull = i.OnePull && i.firstPull == run.pullNumber
		finished := run.Finished.Unix()
		if i.first = min(i.first, finished); finished > i.last {
			i.Last, i.last = failure, finished
		}
	}
	if i.failedRun == runNumber || !failure.Blocks() {
		return
	}
	i.failedRun, i.FailedRuns = runNumber, i.FailedRuns+1
	if run.Info.Blocking {
		i.BlockingRuns++
		if i.pull != run.pullNumber {
			i.pull, i.Pulls = run.pullNumber, i.Pulls+1
		}
	}
}
