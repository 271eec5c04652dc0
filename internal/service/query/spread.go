package query

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// spread is where and when a group's failures fell within a scope.
type spread struct {
	// example is the newest failure with the commonest label, as long as retention has left one.
	example        example
	runsByJob      map[string]int
	failuresByTest map[history.TestID]int
	trend          []int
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

func newExample(f *history.Failure) example {
	pull, _ := f.Run.Pull()
	return example{f.ID(), f.Label(), f.Confidence(), f.Stage, f.Basis() == history.Corrected, f.Run.Finished, pull}
}

func (in *scope) spreadOf(group *history.Group) spread {
	type spreadKey ci.GroupID
	return recall(in, spreadKey(group.ID), len(group.Failures), func() spread { return in.findSpread(group) })
}

func (in *scope) findSpread(group *history.Group) spread {
	found := spread{runsByJob: map[string]int{}, failuresByTest: map[history.TestID]int{}, trend: make([]int, trendSteps)}
	var newest [len(ci.Labels)]*history.Failure
	var run *history.Run
	var step int
	for failure := range in.Within(&in.filter, group.Failures) {
		if failure.Run != run {
			run, step = failure.Run, in.step(failure.Run.Finished)
			found.runsByJob[run.Job]++
		}
		found.trend[step]++
		found.failuresByTest[failure.Test]++
		label := failure.LabelIndex()
		// The part of a merged group that needs a person speaks for it.
		if !group.PartlyReal() || !failure.Infra() {
			found.labels[label].failures++
		}
		if !run.Expired && (newest[label] == nil || newest[label].Run != run) {
			newest[label] = failure
		}
	}
	for label, failure := range newest {
		if failure != nil {
			found.labels[label].newest = newExample(failure)
		}
	}
	if found.pickExample(); found.example.id == 0 && len(group.Failures) > 0 {
		found.example = newExample(cmp.Or(newestKept(group.Failures), group.Failures[len(group.Failures)-1]))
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

func (l *labels) add(older *labels) {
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
	all.runsByJob, all.failuresByTest, all.trend = maps.Clone(recent.runsByJob), maps.Clone(recent.failuresByTest), slices.Clone(recent.trend)
	for _, more := range older {
		all.labels.add(&more.labels)
		all.runsByJob, all.failuresByTest = addTallies(all.runsByJob, more.jobs), addTallies(all.failuresByTest, more.tests)
		for _, day := range more.days {
			all.trend[in.stepOfDay(day.of)] += int(day.n)
		}
	}
	all.pickExample()
	return all
}
