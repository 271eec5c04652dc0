package history_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/historytest"
)

// hitJobs fails four jobs within an hour, from hour 100.
func hitJobs(w *historytest.World, failures ...history.StoredFailure) (last *history.Record) {
	for n := range 4 {
		last = w.Periodic(fmt.Sprint("job-", n), 100+float64(n)/4, failures...)
	}
	return last
}

func TestInfraInManyJobsAtOnceIsAnOutage(t *testing.T) {
	var w historytest.World
	lone := w.Periodic("job-0", 10, historytest.Fault(1, ci.InfraError, ci.Medium))
	hit := hitJobs(&w, historytest.Fault(1, ci.InfraError, ci.Medium))
	s := w.Snapshot()
	if len(s.Outages) != 1 || s.Outages[0].Failures.Len() != 4 {
		t.Fatalf("outages = %+v", s.Outages)
	}
	if failure := historytest.FirstFailure(s, hit); failure.Confidence() != ci.High || !strings.Contains(s.Reason(failure), "from medium to high") {
		t.Errorf("in the outage: %s, %q", failure.Confidence(), s.Reason(failure))
	}
	if got := historytest.FirstFailure(s, lone).Confidence(); got != ci.Medium {
		t.Errorf("outside it: %s", got)
	}
}

func TestOnlyInfraEvidenceInUnrelatedRunsMakesAnOutage(t *testing.T) {
	for name, plant := range map[string]func(*historytest.World){
		"a regression":  func(w *historytest.World) { hitJobs(w, historytest.Assertion(1)) },
		"bare timeouts": func(w *historytest.World) { hitJobs(w, historytest.Fault(1, ci.InfraTimeout, ci.Low)) },
		"flakes": func(w *historytest.World) {
			hitJobs(w, historytest.Flaked(historytest.Fault(1, ci.InfraError, ci.High)))
		},
		"one pull request": func(w *historytest.World) {
			for n := range 6 {
				w.Presubmit(fmt.Sprint("job-", n), 7, 100, historytest.Fault(1, ci.InfraError, ci.High))
			}
		},
		"everyday noise": func(w *historytest.World) {
			for n := range 1000 {
				w.Periodic(fmt.Sprint("job-", n%9), float64(n)/3, historytest.Fault(1, ci.InfraError, ci.High))
			}
		},
	} {
		var w historytest.World
		plant(&w)
		if outages := w.Snapshot().Outages; len(outages) != 0 {
			t.Errorf("%s made %d outages", name, len(outages))
		}
	}
}

func TestAnOutageExcusesNoTimeoutThatAlsoHappensOutsideIt(t *testing.T) {
	var w historytest.World
	w.Periodic("job-0", 10, historytest.Fault(3, ci.InfraTimeout, ci.Low))
	hit := hitJobs(&w, historytest.Fault(1, ci.InfraError, ci.High), historytest.Fault(2, ci.InfraTimeout, ci.Low), historytest.Fault(3, ci.InfraTimeout, ci.Low), historytest.Assertion(4))
	var excused []bool
	for failure := range w.Snapshot().Run(hit.ID).Failures() {
		excused = append(excused, failure.Infra())
	}
	if want := []bool{true, true, false, false}; !slices.Equal(excused, want) {
		t.Errorf("excused = %v, want %v", excused, want)
	}
}

func TestAMassFailureLendsItsCauseToBareTimeouts(t *testing.T) {
	var w historytest.World
	failures := slices.Repeat([]history.StoredFailure{historytest.Fault(1, ci.InfraTimeout, ci.High)}, 9)
	mass := w.Periodic("a", 1, append([]history.StoredFailure{historytest.Fault(2, ci.InfraTimeout, ci.Low)}, failures...)...)
	few := w.Periodic("a", 2, append([]history.StoredFailure{historytest.Fault(3, ci.InfraTimeout, ci.Low)}, failures[:3]...)...)
	if s := w.Snapshot(); historytest.FirstFailure(s, mass).Confidence() != ci.Medium || historytest.FirstFailure(s, few).Confidence() != ci.Low {
		t.Errorf("among 10: %s; among 4: %s", historytest.FirstFailure(s, mass).Confidence(), historytest.FirstFailure(s, few).Confidence())
	}
}

func TestInfraThatKeepsToOnePullRequestLosesItsExcuse(t *testing.T) {
	var w historytest.World
	quota := historytest.Fault(2, ci.InfraError, ci.High)
	quota.BeforeChange = true
	w.Presubmit("a", 7, 1, historytest.Fault(1, ci.InfraTimeout, ci.High), quota)
	again := w.Presubmit("a", 7, 2, historytest.Fault(1, ci.InfraTimeout, ci.High), quota)
	if run := w.Snapshot().Run(again.ID); run.FailureAt(0).Infra() || !run.FailureAt(1).Infra() {
		t.Errorf("the timeout is excused: %v; the quota: %v", run.FailureAt(0).Infra(), run.FailureAt(1).Infra())
	}
	w.Periodic("b", 50, historytest.Fault(1, ci.InfraTimeout, ci.High))
	if !historytest.FirstFailure(w.Snapshot(), again).Infra() {
		t.Error("still not excused once merged code fails the same way")
	}
}

func TestAFailuresCorrectionCoversLaterMatchesAndTheirWrappers(t *testing.T) {
	var w historytest.World
	wrapper, otherTest := historytest.Assertion(1), historytest.Assertion(1)
	wrapper.Kind, wrapper.Wraps, otherTest.Test = ci.KindWrapper, 0, 2
	w.Periodic("a", 1, historytest.Assertion(1))
	corrected := w.Periodic("a", 2, historytest.Assertion(1))
	w.Periodic("a", 3, historytest.Assertion(1), wrapper, otherTest)
	w.Correct(history.Change{Relabel: &history.Relabel{
		Label: ci.PlacementBug, Group: 1, Failure: history.NewFailureID(corrected.ID, 0), Test: 1, From: corrected.Started,
	}})
	var labels []ci.Label
	for _, run := range w.Snapshot().Runs {
		for failure := range run.Failures() {
			labels = append(labels, failure.Label())
		}
	}
	if want := []ci.Label{ci.CodeFailure, ci.PlacementBug, ci.PlacementBug, ci.PlacementBug, ci.CodeFailure}; !slices.Equal(labels, want) {
		t.Errorf("labels = %v, want %v", labels, want)
	}
}

func TestMergesInACircleMakeOneGroup(t *testing.T) {
	var w historytest.World
	w.Periodic("a", 1, historytest.Assertion(1), historytest.Assertion(2), historytest.Assertion(3))
	for _, merge := range []history.Merge{{Group: 1, Into: 2}, {Group: 2, Into: 3}, {Group: 3, Into: 1}} {
		w.Correct(history.Change{Merge: &merge})
	}
	if s := w.Snapshot(); len(s.Groups) != 1 || s.Group(1) != s.Groups[0] || s.Group(2).Failures.Len() != 3 {
		t.Errorf("%d groups", len(s.Groups))
	}
}

func TestSteadyInfraIsNoOutageHoweverOldTheFirstRun(t *testing.T) {
	var w historytest.World
	w.Periodic("job-0", -365*24)
	for n := range 2 * 14 * 24 {
		w.Periodic(fmt.Sprint("job-", n%9), float64(n)/2, historytest.Fault(1, ci.InfraError, ci.High))
	}
	if outages := w.Snapshot().Outages; len(outages) != 0 {
		t.Errorf("%d outages", len(outages))
	}
}

func TestAnOutageHasOneSubject(t *testing.T) {
	for name, c := range map[string]struct {
		vary func(n int, run *history.Record, failure *history.StoredFailure)
		want int
	}{
		"one registry, in other words each time": {func(n int, _ *history.Record, f *history.StoredFailure) {
			f.Group, f.Subject = ci.GroupID(n+1), ci.Subject{Kind: ci.SubjectRegistry, Name: "quay.io"}
		}, 1},
		"as many hosts as runs": {func(n int, _ *history.Record, f *history.StoredFailure) {
			f.Subject = ci.Subject{Kind: ci.SubjectHost, Name: fmt.Sprint("host-", n)}
		}, 0},
		"gather steps":           {func(_ int, _ *history.Record, f *history.StoredFailure) { f.Consequence = true }, 0},
		"each run's own cluster": {func(_ int, _ *history.Record, f *history.StoredFailure) { f.OfCluster = true }, 0},
		"pods that one build cluster never ran": {func(n int, run *history.Record, f *history.StoredFailure) {
			run.Cluster, f.Group, f.Stage, f.RuleConfidence = "build09", ci.GroupID(n+1), ci.StageSchedule, ci.Low
		}, 1},
		"pods of as many build clusters": {func(n int, run *history.Record, f *history.StoredFailure) {
			run.Cluster, f.Stage = fmt.Sprint("build0", n), ci.StageSchedule
		}, 0},
	} {
		var w historytest.World
		for n := range 9 {
			varied, failure := &history.Record{}, historytest.Fault(1, ci.InfraError, ci.High)
			c.vary(n, varied, &failure)
			w.Periodic(fmt.Sprint("job-", n), float64(n)/9, failure).Cluster = varied.Cluster
		}
		if outages := w.Snapshot().Outages; len(outages) != c.want || c.want > 0 && outages[0].Failures.Len() != 9 {
			t.Errorf("%s: outages = %+v", name, outages)
		}
	}
}

func labels(s *history.Snapshot) (labels []ci.Label) {
	for failure := range s.CountedIn(history.Filter{}) {
		labels = append(labels, failure.Label())
	}
	return labels
}

func TestAMergeSpreadsNoExcuse(t *testing.T) {
	for _, merge := range []history.Merge{{Group: 1, Into: 2}, {Group: 2, Into: 1}} {
		var w historytest.World
		w.Play("a", 0, "FFG")
		w.Correct(history.Change{Relabel: &history.Relabel{Label: ci.InfraError, Group: 1}})
		w.Correct(history.Change{Merge: &merge})
		s := w.Snapshot()
		if got := labels(s); !slices.Equal(got, []ci.Label{ci.InfraError, ci.InfraError, ci.CodeFailure}) || ranked(s, history.Filter{})[0].Infra() {
			t.Errorf("%+v gives %v; infra as a whole: %v", merge, got, ranked(s, history.Filter{})[0].Infra())
		}
		w.Correct(history.Change{Relabel: &history.Relabel{Label: ci.InfraError, Group: 1}})
		if !ranked(w.Snapshot(), history.Filter{})[0].Infra() {
			t.Errorf("%+v: a label given after the merge does not cover it all", merge)
		}
	}
}

func TestCorrectionsFollowAGroupThroughSplitsAndJoins(t *testing.T) {
	var w historytest.World
	for group := range ci.GroupID(4) {
		w.Periodic("a", float64(group), historytest.Assertion(11+group))
	}
	// Group 1 was split into 11 and 12, group 2 joined it in 12, and 3 became 13 by way of 30.
	w.Curation.Successors = map[ci.GroupID][]ci.GroupID{1: {11, 12}, 2: {12}, 3: {30}, 30: {13, 3}, 4: {14}}
	w.Correct(history.Change{Relabel: &history.Relabel{Label: ci.PlacementBug, Group: 2}})
	w.Correct(history.Change{Relabel: &history.Relabel{Label: ci.InfraError, Group: 1}})
	w.Correct(history.Change{Merge: &history.Merge{Group: 3, Into: 4}})
	s := w.Snapshot()
	if got, want := labels(s), []ci.Label{ci.InfraError, ci.PlacementBug, ci.CodeFailure, ci.CodeFailure}; !slices.Equal(got, want) {
		t.Errorf("labels = %v, want %v", got, want)
	}
	if s.Group(1).ID != 11 || len(s.GroupsOf(1)) != 2 || s.Group(13) != s.Group(14) || s.Group(3).Failures.Len() != 2 {
		t.Errorf("group 1 stands for %d groups; group 3 has %d failures", len(s.GroupsOf(1)), s.Group(3).Failures.Len())
	}
}
