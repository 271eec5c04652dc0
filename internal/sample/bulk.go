package sample

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// BulkOptions size a workload. A zero field takes the default in its comment.
type BulkOptions struct {
	Runs        int // 1,000
	Jobs        int // 20; every second one is a presubmit
	TestsPerRun int // 3,000, of which 40% are skipped
	Tests       int // distinct tests over all jobs; TestsPerRun
	Failures    int // failed tests in each run; 3
	Flakes      int // flaked tests in each run; none
	OutputBytes int // the most that one failure prints; 20,000
	Seed        uint64
	// The runs start at even steps over the Span (13 days) before Now.
	Now  time.Time
	Span time.Duration
}

// Bulk is a workload for benchmarks. It makes each run on demand, and is safe
// for concurrent use.
type Bulk struct {
	BulkOptions
	names []string
}

// NewBulk returns the workload that the options describe.
func NewBulk(o BulkOptions) *Bulk {
	o.Runs, o.Jobs, o.TestsPerRun = cmp.Or(o.Runs, 1000), cmp.Or(o.Jobs, 20), cmp.Or(o.TestsPerRun, 3000)
	o.Failures, o.OutputBytes, o.Span = cmp.Or(o.Failures, 3), cmp.Or(o.OutputBytes, 20_000), cmp.Or(o.Span, 13*day)
	o.Tests = max(o.Tests, o.TestsPerRun)
	b := &Bulk{BulkOptions: o, names: make([]string, o.Tests)}
	random := rand.New(rand.NewPCG(o.Seed, 0))
	for i := range b.names {
		name := fmt.Sprintf("[sig-%s] %s case %d should", pick(random, sigs), pick(random, nouns), i)
		for len(name) < 118 {
			name += fmt.Sprintf(" %s the %s %s", pick(random, verbs), pick(random, nouns), pick(random, []string{"and", "then", "but not"}))
		}
		b.names[i] = fmt.Sprintf("%s %s its %s [Conformance]", name, pick(random, verbs), pick(random, nouns))
	}
	return b
}

var (
	sigs  = []string{"api-machinery", "apps", "auth", "cli", "instrumentation", "network", "node", "scheduling", "storage"}
	nouns = []string{
		"pod", "deployment", "endpoint", "volume", "secret", "replica", "namespace", "webhook", "ingress", "snapshot",
		"container", "certificate", "finalizer", "annotation", "revision", "selector", "sidecar", "probe", "binding", "route",
	}
	verbs = []string{"create", "update", "delete", "list", "patch", "mount", "restart", "resize", "adopt", "watch", "drain", "scale"}
)

// Run returns the run numbered i, from 0 up to Runs.
func (b *Bulk) Run(i int) *Run {
	random := rand.New(rand.NewPCG(b.Seed, uint64(i)+1))
	job := i % b.Jobs
	run := NewRun(b.metadata(i, job))

	// A job always has the same tests and skips the same ones.
	first := job * (b.Tests - b.TestsPerRun) / max(1, b.Jobs-1)
	var ran []int
	run.Cases = make([]Case, b.TestsPerRun)
	for k := range run.Cases {
		run.Cases[k] = Case{Suite: defaultSuite, Name: b.names[first+k]}
		if digest(strconv.Itoa(job), strconv.Itoa(k))%5 >= 2 {
			run.Cases[k].Outcome = ci.Passed
			ran = append(ran, k)
		}
	}
	for n := 0; n < b.Failures+b.Flakes && len(ran) > 0; n++ {
		// As in real CI, a few tests account for most failures.
		at := skewed(random, len(ran))
		k := ran[at]
		ran = append(ran[:at], ran[at+1:]...)
		if fault := b.fault(random, first+k); n < b.Failures {
			run.Fail(run.Cases[k].Name, fault)
		} else {
			run.Flake(run.Cases[k].Name, fault)
		}
	}
	random.Shuffle(len(run.Cases), func(a, b int) { run.Cases[a], run.Cases[b] = run.Cases[b], run.Cases[a] })
	return run
}

func (b *Bulk) metadata(i, job int) ci.Run {
	const takes = 40 * time.Minute
	meta := ci.Run{
		Job:     fmt.Sprintf("ci-platform-e2e-%s-%d", []string{"aws", "gcp", "azure"}[job%3], job),
		Commit:  commit(PlatformRepo, i*100/b.Runs),
		Started: b.Now.Add(-takes - b.Span + b.Span/time.Duration(b.Runs)*time.Duration(i)),
	}
	meta.Finished = meta.Started.Add(takes)
	if job%2 == 1 {
		meta.Job = "pull" + meta.Job[len("ci"):]
		meta.Pulls = []ci.Pull{newPull(ci.PullRef{Repo: PlatformRepo, Number: 1000 + i/20}, pullTitles[i/20%len(pullTitles)], 1)}
	}
	return meta
}

// fault is most often the test's own assertion, and else one that tests share.
func (b *Bulk) fault(random *rand.Rand, test int) Fault {
	own := rand.New(rand.NewPCG(b.Seed, uint64(test)))
	fault := Assertion(fmt.Sprintf("%ss that %s the %s", pick(own, nouns), pick(own, verbs), pick(own, nouns)), random.IntN(3), 3)
	if random.IntN(4) == 0 {
		fault = pick(random, []Fault{APITimeout, APITimeout, APITimeout, BareTimeout, BareTimeout, NilPanic, DataRace, ZoneSkew})
	}
	// A fault prints up to this much by itself.
	const ownOutput = 2500
	size := random.IntN(max(1, b.OutputBytes-ownOutput))
	return Fault{fault.Label, func(s *scene) string {
		s.chatter(size)
		return fault.play(s)
	}}
}

// Write puts every run into the bucket directory dir, and returns the counts
// that reading them should give.
func (b *Bulk) Write(dir string) (Totals, error) { return writeAll(dir, b.Runs, b.Run) }

func writeAll(dir string, count int, runAt func(int) *Run) (Totals, error) {
	var (
		writers errgroup.Group
		mu      sync.Mutex
		sum     Totals
	)
	writers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range count {
		writers.Go(func() error {
			run := runAt(i)
			mu.Lock()
			sum = sum.Plus(run.Totals())
			mu.Unlock()
			return run.Write(dir)
		})
	}
	err := writers.Wait()
	return sum, err
}
