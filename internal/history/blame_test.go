package history_test

import (
	"slices"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// mainRuns adds an hourly run of merged code up to hour 99, which has the failure where fails says so.
func (w *world) mainRuns(failure history.StoredFailure, fails func(hour int) bool) (records []*history.Record) {
	for hour := range 100 {
		var failures []history.StoredFailure
		if fails(hour) {
			failures = append(failures, failure)
		}
		record := w.periodic("periodic", float64(hour), failures...)
		record.Repo, record.Branch, records = "org/repo", "main", append(records, record)
	}
	return records
}

// tries runs pull request 1 from hour 100, n times with the same failures.
func (w *world) tries(n int, failures ...history.StoredFailure) {
	for try := range n {
		w.presubmit("unit", 1, float64(100+try), failures...).Branch = "main"
	}
}

func TestBlame(t *testing.T) {
	flake, timeout := assertion(1), fault(2, ci.InfraTimeout, ci.High)
	lint, lease, silent := assertion(3), fault(4, ci.InfraError, ci.High), fault(5, ci.Unclassified, ci.Low)
	lint.Rule, lease.BeforeChange, silent.Kind = "lint", true, ci.KindStep
	apiDown, elsewhere := fault(6, ci.InfraTimeout, ci.Medium), flake
	apiDown.Rule, elsewhere.Test = "api-server-unreachable", 2
	never, tenth := func(int) bool { return false }, func(hour int) bool { return hour%10 == 5 }
	otherPulls := func(w *world, n int, failure history.StoredFailure) {
		for hour := range 40 {
			if hour%10 == 9 && hour/10 < n {
				w.presubmit("unit", 100+hour, float64(60+hour), failure)
			} else {
				w.presubmit("unit", 100+hour, float64(60+hour))
			}
		}
	}
	outage := func(w *world, hour float64) {
		for i, job := range []string{"aws", "gcp", "azure", "metal"} {
			w.periodic(job, hour+float64(i)/4, apiDown)
		}
	}
	afterwards := func(w *world, fails func(hour int) bool) {
		w.tries(1, flake)
		for _, record := range w.mainRuns(flake, fails) {
			record.Started, record.Finished = record.Started.Add(101*time.Hour), record.Finished.Add(101*time.Hour)
		}
	}
	inARow := func(w *world) {
		for hour := range 8 {
			w.presubmit("unit", 100+hour/2, float64(92+hour), flake)
		}
	}
	for name, c := range map[string]struct {
		plant func(*world)
		want  history.Blame
	}{
		"a known flake":             {func(w *world) { w.mainRuns(flake, tenth); w.tries(2, flake) }, history.NotYours},
		"a flake made certain":      {func(w *world) { w.mainRuns(flake, tenth); w.tries(3, flake) }, history.Unclear},
		"a flaky test in a new way": {func(w *world) { w.mainRuns(flake, tenth); w.tries(1, assertion(9)) }, history.Unclear},
		"again on retest":           {func(w *world) { w.mainRuns(flake, never); w.tries(2, flake) }, history.Yours},
		"a lease":                   {func(w *world) { w.tries(3, lease) }, history.NotYours},
		"an infra label alone":      {func(w *world) { w.mainRuns(timeout, never); w.tries(1, timeout) }, history.Unclear},
		"an API server it broke": {func(w *world) {
			w.mainRuns(timeout, tenth)
			w.tries(1, slices.Repeat([]history.StoredFailure{timeout}, 5)...)
		}, history.Unclear},
		"a broken branch": {func(w *world) { w.mainRuns(flake, func(hour int) bool { return hour > 95 }); w.tries(5, flake) }, history.NotYours},
		"a fixed regression revived": {func(w *world) {
			w.mainRuns(flake, func(hour int) bool { return hour > 60 && hour < 80 })
			w.tries(1, flake)
		}, history.Unclear},
		"a flake of presubmits":         {func(w *world) { otherPulls(w, 4, flake); w.tries(1, flake) }, history.NotYours},
		"a mistake that others make":    {func(w *world) { w.mainRuns(flake, never); otherPulls(w, 4, flake); w.tries(1, flake) }, history.Unclear},
		"one other pull request":        {func(w *world) { otherPulls(w, 1, flake); w.tries(1, flake) }, history.Unclear},
		"a linter that others trip":     {func(w *world) { otherPulls(w, 4, lint); w.tries(1, lint) }, history.Yours},
		"a step that gives no reason":   {func(w *world) { w.mainRuns(silent, tenth); w.tries(1, silent) }, history.Unclear},
		"API servers that others broke": {func(w *world) { otherPulls(w, 4, apiDown); w.tries(1, apiDown) }, history.Unclear},
		"a service that fails others":   {func(w *world) { otherPulls(w, 4, timeout); w.tries(1, timeout) }, history.NotYours},
		"like words in other tests":     {func(w *world) { otherPulls(w, 4, elsewhere); w.tries(1, flake) }, history.Unclear},
		"a new mistake of a few": {func(w *world) {
			for hour := range 100 {
				w.presubmit("unit", 1000+hour, float64(hour)/2)
			}
			otherPulls(w, 4, flake)
			w.tries(1, flake)
		}, history.Unclear},
		"a row of failures on a broken base": {func(w *world) { inARow(w); w.tries(2, flake) }, history.NotYours},
		"a row of failures on a sound base":  {func(w *world) { w.mainRuns(flake, never); inARow(w); w.tries(2, flake) }, history.Unclear},
		"the first run of an outage":         {func(w *world) { w.tries(1, apiDown); outage(w, 100.5) }, history.NotYours},
		"long after an outage":               {func(w *world) { outage(w, 20); w.presubmit("unit", 2, 99, apiDown); w.tries(1, apiDown) }, history.Unclear},
		"revived by two changes": {func(w *world) {
			w.mainRuns(flake, func(hour int) bool { return hour > 70 && hour < 80 })
			w.presubmit("unit", 2, 99.5, flake)
			w.tries(1, flake)
		}, history.Unclear},
		"the first sight of a flake": {func(w *world) { afterwards(w, tenth) }, history.NotYours},
		"a flake that it brought":    {func(w *world) { w.mainRuns(flake, never); afterwards(w, tenth) }, history.Unclear},
		"a mistake that a retest repeated": {func(w *world) {
			otherPulls(w, 4, flake)
			w.presubmit("unit", 109, 69.5, flake)
			w.tries(1, flake)
		}, history.Unclear},
		"a rare mistake that others make": {func(w *world) {
			for hour := range 20 {
				w.periodic("periodic", float64(hour))
			}
			otherPulls(w, 3, flake)
			w.tries(1, flake)
		}, history.Unclear},
		"a mistake that others make later": {func(w *world) {
			w.presubmit("unit", 1, 60, flake)
			otherPulls(w, 4, flake)
			for hour := range 30 {
				w.periodic("periodic", float64(70+hour))
			}
		}, history.Unclear},
		"merged, and then failing": {func(w *world) {
			w.tries(1, flake)
			for hour := range 10 {
				w.periodic("periodic", float64(110+hour), flake)
			}
		}, history.Unclear},
		"another branch's regression": {func(w *world) {
			for _, record := range w.mainRuns(flake, tenth) {
				record.Branch = "next"
			}
			w.tries(1, flake)
		}, history.Unclear},
		"a batch that holds it": {func(w *world) {
			for _, record := range w.mainRuns(flake, tenth) {
				record.Type, record.Pulls = ci.Batch, []ci.Pull{{Number: 2}, {Number: 1}}
			}
			w.tries(2, flake)
		}, history.Yours},
	} {
		var w world
		c.plant(&w)
		charges := w.snapshot().PullState(ci.PullRef{Repo: "Org/Repo", Number: 1}, "", history.Members).Charges
		if len(charges) != 1 || charges[0].Blame != c.want {
			t.Errorf("%s: %+v, want %s", name, *charges[0], c.want)
		}
	}
}

func TestOnlyEachJobsLatestRunAtTheNewestCommitCounts(t *testing.T) {
	var w world
	w.presubmit("unit", 1, 1, assertion(1))
	for hour, failures := range [][]history.StoredFailure{{assertion(2)}, {assertion(3), flaked(assertion(4))}, nil} {
		record := w.presubmit("e2e", 1, float64(2+hour), failures...)
		if record.Pulls[0].SHA = "b"; failures == nil {
			record.Result = ci.RunAborted
		}
	}
	w.presubmit("slow", 1, 9, assertion(5))
	state := w.snapshot().PullState(ci.PullRef{Repo: "org/repo", Number: 1}, "", history.Members)
	if state.Head.SHA != "b" || len(state.Charges) != 1 || state.Charges[0].Failures[0].Group.ID != 3 {
		t.Errorf("at %s: %+v", state.Head.SHA, state.Charges)
	}
}
