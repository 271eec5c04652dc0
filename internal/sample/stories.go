package sample

import (
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

const day = 24 * time.Hour

// The demo's calendar, as times before its end.
const (
	demoSpan     = 14*day - 3*time.Hour
	regressedAgo = 22 * time.Hour
	fixedAgo     = 8 * day
	mendedAgo    = 10 * day
	recurredAgo  = 3 * day
	verifyingAgo = 10 * time.Hour
	outageAgo    = 4*day + 6*time.Hour
	outageLength = 5 * time.Hour
)

// The pull requests of the demo's stories. All are still open.
var (
	// BadPull breaks BadPullTest in every run, and also meets the regression.
	BadPull = ci.PullRef{Repo: PlatformRepo, Number: 4190}
	// HarmlessPull is red only through the flake, the regression and a lease.
	HarmlessPull = ci.PullRef{Repo: PlatformRepo, Number: 4191}
	// UncompilablePull fails to build.
	UncompilablePull = ci.PullRef{Repo: PlatformRepo, Number: 4192}
	// OutagePull was tested only during the outage.
	OutagePull = ci.PullRef{Repo: StorageRepo, Number: 890}
)

// Regression is the commit from which RegressedTest fails on PlatformRepo's main branch.
type Regression struct {
	Commit string
	Merged time.Time
}

// Outage is when the image registry was down. Every run that started in it failed.
type Outage struct {
	Start, End time.Time
}

// Bug is a known bug for the demo to file.
type Bug struct {
	URL, Title string
	// Test and Pattern say which failures are the bug's.
	Test, Pattern string
	// FixedAt is zero for a bug without a fix.
	FixedAt time.Time
	// State is the state that the bug's fix should be found in.
	State string
}

func bugs(now time.Time) []Bug {
	return []Bug{
		{"https://issues.example.com/browse/PLAT-2107", "Requests are dropped while a service's pods roll", FlakyTest, "requests dropped", time.Time{}, "open"},
		{"https://bugzilla.example.com/show_bug.cgi?id=30412", "Priority tests count one pod over and over", RepeatedPodTest, "Error waiting for 1 pods", time.Time{}, "open"},
		{"https://github.example.com/example/storage-operator/issues/861", "File system keeps its old size after an expansion", FixedTest, "size in GiB after the resize", now.Add(-fixedAgo), "verified"},
		{"https://issues.example.com/browse/PLAT-2051", "preStop hook runs twice when the kubelet resyncs", RecurringTest, "calls of the preStop hook", now.Add(-mendedAgo), "recurred"},
		{"https://issues.example.com/browse/PLAT-2133", "Watch skips an event after a bookmark", VerifyingTest, "events seen after the bookmark", now.Add(-verifyingAgo), "verifying"},
	}
}

var (
	droppedRequests = Assertion("requests dropped while the endpoints changed", 3, 0)
	lostClaims      = Assertion("volume claims left after scaling from 3 replicas to 1", 1, 3)
	wrongRounding   = UnitAssertion("MilliValue(0.0015) = 1, want 2")
)

// plant is a fault that strikes a test with some chance, between two times before the end.
type plant struct {
	test     string
	fault    Fault
	chance   float64
	from, to time.Duration
	// retried is the share of failures that pass on a retry inside the run.
	retried float64
}

func plants() []plant {
	doubleHook := Assertion("calls of the preStop hook", 2, 1)
	return []plant{
		{FlakyTest, droppedRequests, 0.11, demoSpan, 0, 0.5},
		{FixedTest, Assertion("file system size in GiB after the resize", 1, 2), 0.4, demoSpan, fixedAgo + 2*time.Hour, 0},
		{RecurringTest, doubleHook, 0.15, demoSpan, mendedAgo + 2*time.Hour, 0},
		{RecurringTest, doubleHook, 0.15, recurredAgo, 0, 0},
		{VerifyingTest, Assertion("events seen after the bookmark", 9, 10), 0.045, demoSpan, verifyingAgo + 2*time.Hour, 0.3},
		{ZoneSkewTest, ZoneSkew, 0.17, demoSpan, 0, 0},
		{RepeatedPodTest, RepeatedPod, 0.2, demoSpan, 0, 0},
		{UndecidedTest, Refused, 0.015, demoSpan, 0, 0},
		{RacyTest, DataRace, 0.13, demoSpan, 0, 0},
		{PanickingTest, NilPanic, 0.25, 7 * day, 0, 0},
	}
}

// strike decides how a run goes, apart from what its own pull request does.
func (w *writer) strike(run *Run, j job) {
	if !run.Started.Before(w.Outage.Start) && run.Started.Before(w.Outage.End) {
		w.failEarly(run, RegistryDown)
		return
	}
	switch luck := w.Float64(); {
	case luck < 0.006:
		run.Result, run.Cases = ci.RunError, nil
		run.Description = pick(w.Rand, []string{"Pod scheduling timeout.", "Job pod was evicted by the cluster."})
	case luck < 0.014:
		w.failEarly(run, ModuleTimeout)
	case luck < 0.034 && j.cloud != "":
		w.failEarly(run, LeaseExhausted)
	case luck < 0.06 && j.cloud == "gcp":
		w.failEarly(run, QuotaExceeded)
	default:
		w.strikeTests(run)
		if luck > 0.982 && j.cloud != "" {
			w.loseAPIServer(run)
		}
	}
}

func (w *writer) failEarly(run *Run, fault Fault) {
	run.Finished = run.Started.Add(run.Finished.Sub(run.Started) / 8).Truncate(time.Second)
	run.FailSetup(fault)
}

func (w *writer) strikeTests(run *Run) {
	age := w.now.Sub(run.Started)
	for i, p := range w.plants {
		if run.find(p.test) < 0 || age > p.from || age < p.to {
			continue
		}
		// Fair dice would now and then give a streak or a lull that tells another story.
		if w.owed[i] += p.chance; w.owed[i] < 2*w.Float64() {
			continue
		}
		w.owed[i]--
		if w.Float64() < p.retried {
			run.Flake(p.test, p.fault)
		} else {
			run.Fail(p.test, p.fault)
		}
	}
	w.regress(run)
}

func (w *writer) regress(run *Run) {
	if run.Branch == "main" && run.find(RegressedTest) >= 0 && !run.Started.Before(w.Regression.Merged) {
		run.Fail(RegressedTest, lostClaims)
	}
}

// loseAPIServer fails a few of the tests that no story is about.
func (w *writer) loseAPIServer(run *Run) {
	for _, i := range w.Perm(len(run.Cases))[:6] {
		c := run.Cases[i]
		planted := c.Name == RegressedTest || slices.ContainsFunc(w.plants, func(p plant) bool { return p.test == c.Name })
		if c.Outcome == ci.Passed && !planted {
			run.Fail(c.Name, APITimeout)
		}
	}
}

// openPulls adds the runs of the pull requests that have a story.
func (w *writer) openPulls() {
	test := func(ref ci.PullRef, title string, ago time.Duration, outcome func(*Run, job)) {
		pull := newPull(ref, title, 1)
		for _, j := range jobsOf(ci.Presubmit, ref.Repo) {
			outcome(w.start(j, w.now.Add(-ago), pull), j)
		}
	}
	for _, ago := range []time.Duration{9 * time.Hour, 6 * time.Hour} {
		test(BadPull, "Parse quantities without big numbers", ago, func(run *Run, _ job) {
			w.regress(run)
			if run.find(BadPullTest) >= 0 {
				run.Fail(BadPullTest, wrongRounding)
			}
		})
	}
	test(HarmlessPull, "Explain the drain flags in the help text", 4*time.Hour, func(run *Run, j job) {
		switch j.cloud {
		case "aws":
			w.regress(run.Fail(FlakyTest, droppedRequests))
		case "gcp":
			w.failEarly(run, LeaseExhausted)
		}
	})
	test(UncompilablePull, "Move limit defaults into their own package", 3*time.Hour, func(run *Run, _ job) {
		w.failEarly(run, CompileError)
	})
	test(OutagePull, "Tag disks with their claim's name", outageAgo-time.Hour, w.strike)
	// The regression holds up these, and a retest does not help.
	for i := range 7 {
		ref, ago := ci.PullRef{Repo: PlatformRepo, Number: 4193 + i}, regressedAgo-time.Duration(2+2*i)*time.Hour
		for _, ago := range []time.Duration{ago, ago - 100*time.Minute}[:1+i%2] {
			test(ref, pullTitles[ref.Number%len(pullTitles)], ago, w.strike)
		}
	}
}
