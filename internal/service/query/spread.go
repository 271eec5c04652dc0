package query

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// spread is where and when a group's failures fell within a scope.
type spread struct {
	// example is the newest failure with the commonest label, as long as retention has left one.
	example example
	// jobs counts runs, and tests and trend count failures.
	jobs  []tally[string]
	tests []tally[history.TestID]
	trend []int
	labels
}

// labels counts failures by label, and holds the newest with each that retention has left.
type labels [len(ci.Labels)]struct {
	failures int
	newest   example
}

// example is what a list shows of the failure that stands for a group. Its id is 0 if there is none.
type example struct {
	id         history.FailureID
	label      ci.Label
	confidence ci.Confidence
	stage      ci.Stage
	corrected  bool
	finished   time.Time
	pull       ci.PullRef
}

func newExample(f history.Failure) example {
	pull, _ := f.Run.Pull()
	return example{f.ID(), f.Label(), f.Confidence(), f.Stage, f.Basis() == history.Corrected, f.Run.Finished, pull}
}

// spreadCounter counts by the places of runs and jobs, and the numbers of tests.
type spreadCounter struct{ runs, jobs, tests smallCounts }

var spreadCounters = sync.Pool{New: func() any { return &spreadCounter{} }}

func (in *scope) spreadOf(group *history.Group) spread {
	type spreadKey ci.GroupID
	return recall(in, spreadKey(group.ID), group.Failures.Len(), func() spread { return in.findSpread(group, group.Failures) })
}

// spreadRun is all that a spread needs of a run. Those of all runs fit in the processor's cache.
type spreadRun struct {
	job             int32
	step            int16
	passes, expired bool
}

// spreadRuns goes by the runs' indexes.
func (in *scope) spreadRuns() []spreadRun {
	type runsKey scopeKey
	return history.Memo(in.Snapshot, runsKey(in.key()), func() []spreadRun {
		runs := make([]spreadRun, len(in.Runs))
		for _, run := range in.RunsIn(in.filter) {
			runs[run.Index] = spreadRun{run.JobIndex, int16(in.step(run.Finished)), true, run.Expired}
		}
		return runs
	})
}

// findSpread takes the example from some failures of a group, and counts further lists of failures too.
func (in *scope) findSpread(group *history.Group, failures history.Failures, more ...history.Failures) spread {
	found := spread{trend: make([]int, trendSteps)}
	var newest [len(ci.Labels)]*history.Cell
	c, runs := spreadCounters.Get().(*spreadCounter), in.spreadRuns()
	defer spreadCounters.Put(c)
	for i, list := range append([]history.Failures{failures}, more...) {
		last := int32(-1)
		for cell := range in.CellsOf(&in.filter, list) {
			run := runs[cell.Run]
			if !run.passes {
				continue
			}
			if cell.Run != last && (len(more) == 0 || c.runs.add(cell.Run) == 1) {
				c.jobs.add(run.job)
			}
			last = cell.Run
			found.trend[run.step]++
			if c.tests.add(in.Number(cell.Test)); i > 0 {
				continue
			}
			label := cell.LabelIndex()
			// The part of a merged group that needs a person speaks for it.
			if !group.PartlyReal() || !cell.Infra() {
				found.labels[label].failures++
			}
			if !run.expired && (newest[label] == nil || newest[label].Run != cell.Run) {
				newest[label] = cell
			}
		}
	}
	c.runs.reset()
	found.jobs = takeTallies(&c.jobs, func(job int32) string { return in.Jobs[job][0].Job })
	found.tests = takeTallies(&c.tests, func(number int32) history.TestID {
		if number == 0 {
			return 0
		}
		return in.Numbered(int(number)).ID
	})
	for label, cell := range newest {
		if cell != nil {
			found.labels[label].newest = newExample(in.Runs[cell.Run].FailureAt(cell.Position()))
		}
	}
	if found.pickExample(); found.example.id == 0 && failures.Len() > 0 {
		found.example = newExample(cmp.Or(newestKept(failures), failures.Last()))
	}
	return found
}

// pickExample relies on the labels' order, real bugs first, so that a tie excuses nothing.
func (s *spread) pickExample() {
	most := -1
	for _, label := range s.labels {
		if label.failures > most && label.newest.id != 0 {
			most, s.example = label.failures, label.newest
		}
	}
}

func (l *labels) addLabels(older *labels) {
	for i := range l {
		if l[i].failures += older[i].failures; l[i].newest.id == 0 {
			l[i].newest = older[i].newest
		}
	}
}

// withOlder returns a spread of the snapshot together with those of older weeks.
func (in *scope) withOlder(recent spread, older []*olderSpread) spread {
	if len(older) == 0 {
		return recent
	}
	all := recent
	all.trend = slices.Clone(recent.trend)
	for _, more := range older {
		// Labels from before a correction must not outvote those after it.
		if !more.trails || recent.example.id == 0 {
			all.addLabels(&more.labels)
		}
		all.jobs, all.tests = addTallies(all.jobs, more.jobs), addTallies(all.tests, more.tests)
		for _, day := range more.days {
			all.trend[in.stepOfDay(day.of)] += int(day.n)
		}
	}
	all.pickExample()
	return all
}
