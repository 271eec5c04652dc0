package sample

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// The shape of a Fleet.
const (
	fleetJobs      = 500
	presubmitJobs  = 20
	runsPerPull    = 10
	fleetTests     = 30_000
	testsPerRun    = 3100
	commonTests    = 500
	fleetLogBytes  = 40_000
	fleetTextBytes = 4000
)

// Fleet is a workload with the mix of a large installation: 500 jobs and 30,000
// tests, and on average 3,000 results and 25 failures or flakes a run.
//
// Half of the runs are blocking presubmits, ten to a pull request. Half are
// green. One job in five has over 100 flakes in each run, and a few runs fail in
// setup or lose 300 tests at once. A few tests and causes account for most
// failures, and many causes are seen once.
type Fleet struct{ bulk *Bulk }

// NewFleet returns a fleet whose runs start at even steps over the span before now.
func NewFleet(runs int, seed uint64, now time.Time, span time.Duration) *Fleet {
	return &Fleet{NewBulk(BulkOptions{Runs: runs, Tests: fleetTests, OutputBytes: fleetTextBytes, Seed: seed, Now: now, Span: span})}
}

// skewed returns a number below n, each power of ten being as likely as another.
func skewed(random *rand.Rand, n int) int { return int(math.Pow(float64(n), random.Float64())) - 1 }

func (f *Fleet) start(i int) (run *Run, job int, random *rand.Rand) {
	random = rand.New(rand.NewPCG(f.bulk.Seed, uint64(i)+1))
	const periodicJobs = fleetJobs - presubmitJobs
	switch i % 4 {
	case 0:
		job = presubmitJobs + i/4%periodicJobs
	case 2:
		job = presubmitJobs + skewed(random, periodicJobs)
	default:
		job = skewed(random, presubmitJobs+1)
	}
	meta := f.bulk.metadata(i, 0)
	name := fmt.Sprintf("platform-e2e-%s-%d", []string{"aws", "gcp", "azure"}[job%3], job)
	switch number := i / 2 / runsPerPull; {
	case job < presubmitJobs:
		meta.Job = "pull-" + name
		meta.Pulls = []ci.Pull{newPull(ci.PullRef{Repo: PlatformRepo, Number: 1000 + number}, pullTitles[number%len(pullTitles)], 1)}
	case job%10 == 0:
		meta.Job = "ci-" + name + "-blocking"
	default:
		meta.Job = "ci-" + name
	}
	return NewRun(meta), job, random
}

// Outline returns the run numbered i without its results, which take far longer to make.
func (f *Fleet) Outline(i int) *Run {
	run, _, _ := f.start(i)
	return run
}

// Run returns the run numbered i.
func (f *Fleet) Run(i int) *Run {
	run, job, random := f.start(i)
	fate := random.IntN(100)
	if fate < 3 {
		return run.FailSetup(pick(random, []Fault{LeaseExhausted, QuotaExceeded, RegistryDown, ModuleTimeout, CompileError}))
	}
	ran := f.addCases(run, job)
	strike := func(outcome ci.Outcome, count int, fault func(test int) Fault) {
		for range count {
			at := skewed(random, len(ran))
			test := ran[at]
			ran = slices.Delete(ran, at, at+1)
			run.set(f.bulk.names[test], outcome, fault(test))
		}
	}
	usual := func(test int) Fault { return f.fault(random, test) }
	switch {
	case fate == 3:
		strike(ci.Failed, 300, func(int) Fault { return APITimeout })
	case fate < 50:
		strike(ci.Failed, 1+random.IntN(5), usual)
	}
	flakes := random.IntN(6)
	if job%5 == 4 {
		flakes += 123
	}
	strike(ci.Flaked, flakes, usual)
	random.Shuffle(len(run.Cases), func(a, b int) { run.Cases[a], run.Cases[b] = run.Cases[b], run.Cases[a] })

	if fate < 50 {
		run.Result = ci.RunFailure
		setup := newScene(run, "")
		setup.chatter(random.IntN(fleetLogBytes))
		run.BuildLog = setup.output.String() + run.buildLog()
	}
	return run
}

// addCases lists the tests that all jobs share and the job's own, and returns
// those that it does not skip, the most failure-prone first.
func (f *Fleet) addCases(run *Run, job int) (ran []int) {
	own := rand.New(rand.NewPCG(digest(strconv.Itoa(job)), 0))
	offset := job * (fleetTests - testsPerRun) / (fleetJobs - 1)
	run.Cases = make([]Case, testsPerRun)
	for k := range run.Cases {
		test := k
		if k >= commonTests {
			test += offset
		}
		run.Cases[k] = Case{Suite: defaultSuite, Name: f.bulk.names[test]}
		if own.IntN(5) >= 2 {
			run.Cases[k].Outcome = ci.Passed
			ran = append(ran, test)
		}
	}
	return ran
}

func (f *Fleet) fault(random *rand.Rand, test int) Fault {
	if random.IntN(40) > 0 {
		return f.bulk.fault(random, test)
	}
	rare := fmt.Sprintf("%ss that %s the %s and %s the %s", pick(random, nouns), pick(random, verbs), pick(random, nouns), pick(random, verbs), pick(random, nouns))
	return Assertion(rare, random.IntN(3), 3)
}
