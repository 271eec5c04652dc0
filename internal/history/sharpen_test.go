package history_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// hitJobs fails four jobs within an hour, from hour 100.
func (w *world) hitJobs(failures ...history.StoredFailure) (last *history.Record) {
	for n := range 4 {
		last = w.periodic(fmt.Sprint("job-", n), 100+float64(n)/4, failures...)
	}
	return last
}

func TestInfraInManyJobsAtOnceIsAnOutage(t *testing.T) {
	var w world
	lone := w.periodic("job-0", 10, fault(1, ci.InfraError, ci.Medium))
	hit := w.hitJobs(fault(1, ci.InfraError, ci.Medium))
	s := w.snapshot()
	if len(s.Outages) != 1 || len(s.Outages[0].Failures) != 4 {
		t.Fatalf("outages = %+v", s.Outages)
	}
	if failure := firstFailure(s, hit); failure.Confidence() != ci.High || !strings.Contains(s.Reason(failure), "from medium to high") {
		t.Errorf("in the outage: %s, %q", failure.Confidence(), s.Reason(failure))
	}
	if got := firstFailure(s, lone).Confidence(); got != ci.Medium {
		t.Errorf("outside it: %s", got)
	}
}

func TestOnlyInfraEvidenceInUnrelatedRunsMakesAnOutage(t *testing.T) {
	for name, plant := range map[string]func(*world){
		"a regression":  func(w *world) { w.hitJobs(assertion(1)) },
		"bare timeouts": func(w *world) { w.hitJobs(fault(1, ci.InfraTimeout, ci.Low)) },
		"flakes":        func(w *world) { w.hitJobs(flaked(fault(1, ci.InfraError, ci.High))) },
		"one pull request": func(w *world) {
			for n := range 6 {
				w.presubmit(fmt.Sprint("job-", n), 7, 100, fault(1, ci.InfraError, ci.High))
			}
		},
		"everyday noise": func(w *world) {
			for n := range 1000 {
				w.periodic(fmt.Sprint("job-", n%9), float64(n)/3, fault(1, ci.InfraError, ci.High))
			}
		},
	} {
		var w world
		plant(&w)
		if outages := w.snapshot().Outages; len(outages) != 0 {
			t.Errorf("%s made %d outages", name, len(outages))
		}
	}
}

func TestAnOutageExcusesNoTimeoutThatAlsoHappensOutsideIt(t *testing.T) {
	var w world
	w.periodic("job-0", 10, fault(3, ci.InfraTimeout, ci.Low))
	hit := w.hitJobs(fault(1, ci.InfraError, ci.High), fault(2, ci.InfraTimeout, ci.Low), fault(3, ci.InfraTimeout, ci.Low), assertion(4))
	var excused []bool
	for _, failure := range w.snapshot().Run(hit.ID).Failures {
		excused = append(excused, failure.Infra())
	}
	if want := []bool{true, true, false, false}; !slices.Equal(excused, want) {
		t.Errorf("excused = %v, want %v", excused, want)
	}
}

func TestAMassFailureLendsItsCauseToBareTimeouts(t *testing.T) {
	var w world
	failures := slices.Repeat([]history.StoredFailure{fault(1, ci.InfraTimeout, ci.High)}, 9)
	mass := w.periodic("a", 1, append([]history.StoredFailure{fault(2, ci.InfraTimeout, ci.Low)}, failures...)...)
	few := w.periodic("a", 2, append([]history.StoredFailure{fault(3, ci.InfraTimeout, ci.Low)}, failures[:3]...)...)
	if s := w.snapshot(); firstFailure(s, mass).Confidence() != ci.Medium || firstFailure(s, few).Confidence() != ci.Low {
		t.Errorf("among 10: %s; among 4: %s", firstFailure(s, mass).Confidence(), firstFailure(s, few).Confidence())
	}
}

func TestInfraThatKeepsToOnePullRequestLosesItsExcuse(t *testing.T) {
	var w world
	quota := fault(2, ci.InfraError, ci.High)
	quota.BeforeChange = true
	w.presubmit("a", 7, 1, fault(1, ci.InfraTimeout, ci.High), quota)
	again := w.presubmit("a", 7, 2, fault(1, ci.InfraTimeout, ci.High), quota)
	if failures := w.snapshot().Run(again.ID).Failures; failures[0].Infra() || !failures[1].Infra() {
		t.Errorf("the timeout is excused: %v; the quota: %v", failures[0].Infra(), failures[1].Infra())
	}
	w.periodic("b", 50, fault(1, ci.InfraTimeout, ci.High))
	if !firstFailure(w.snapshot(), again).Infra() {
		t.Error("still not excused once merged code fails the same way")
	}
}

func TestAFailuresCorrectionCoversLaterMatchesAndTheirWrappers(t *testing.T) {
	var w world
	wrapper, otherTest := assertion(1), assertion(1)
	wrapper.Kind, wrapper.Wraps, otherTest.Test = ci.KindWrapper, 0, 2
	w.periodic("a", 1, assertion(1))
	corrected := w.periodic("a", 2, assertion(1))
	w.periodic("a", 3, assertion(1), wrapper, otherTest)
	w.correct(history.Change{Relabel: &history.Relabel{
		Label: ci.PlacementBug, Group: 1, Failure: history.NewFailureID(corrected.ID, 0), Test: 1, From: corrected.Started,
	}})
	var labels []ci.Label
	for _, run := range w.snapshot().Runs {
		for _, failure := range run.Failures {
			labels = append(labels, failure.Label())
		}
	}
	if want := []ci.Label{ci.CodeFailure, ci.PlacementBug, ci.PlacementBug, ci.PlacementBug, ci.CodeFailure}; !slices.Equal(labels, want) {
		t.Errorf("labels = %v, want %v", labels, want)
	}
}

func TestMergesInACircleMakeOneGroup(t *testing.T) {
	var w world
	w.periodic("a", 1, assertion(1), assertion(2), assertion(3))
	for _, merge := range []history.Merge{{Group: 1, Into: 2}, {Group: 2, Into: 3}, {Group: 3, Into: 1}} {
		w.correct(history.Change{Merge: &merge})
	}
	if s := w.snapshot(); len(s.Groups) != 1 || s.Group(1) != s.Groups[0] || len(s.Group(2).Failures) != 3 {
		t.Errorf("%d groups", len(s.Groups))
	}
}
