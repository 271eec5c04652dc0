package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify"
	"github.com/flotsam-ci/flotsam/internal/classify/triage"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/sample"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// Kubernetes' size. A fleet's run has 26 failures on average.
const (
	daysOfYear  = 360
	runsOfYear  = 500_000
	bugsOfYear  = 2000
	defaultDays = 14
	day         = 24 * time.Hour
)

const (
	// modelRuns gives each of a fleet's jobs at least two runs to copy from.
	modelRuns = 3840
	// One failure in rareCause gets a group of its own, since many real causes are seen once.
	rareCause      = 40
	runsPerCommit  = 20
	payloadsPerDay = 4
	// arrivalSpan is left free for the runs that arrive later. Two of one job and second would be one run.
	arrivalSpan = time.Hour
)

// model is a fleet's run as triage read it, whole and with its texts cut short.
type model struct {
	result       ci.RunResult
	whole, short *ci.Analysis
}

// readModels reads some of a fleet's runs with the real rules, and returns them by job.
func (l *lab) readModels(ctx context.Context) (map[string][]model, error) {
	classifier, err := classify.New()
	if err != nil {
		return nil, err
	}
	count := min(modelRuns, l.scaled(runsOfYear/10))
	triager, fleet := triage.New(classifier), sample.NewFleet(count, l.Seed, l.now, day)
	models, jobs := make([]model, count), make([]string, count)
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range count {
		readers.Go(func() error {
			run := fleet.Run(i)
			analysis, err := triager.Run(ctx, &run.Run, filesOf(run))
			if err == nil {
				models[i], jobs[i] = model{run.Result, analysis, shortened(analysis)}, run.Job
			}
			return err
		})
	}
	err = readers.Wait()
	byJob := map[string][]model{"": models}
	for i, job := range jobs {
		byJob[job] = append(byJob[job], models[i])
	}
	return byJob, err
}

func filesOf(run *sample.Run) (files triage.Files) {
	for _, file := range run.Files() {
		files.Add(triage.BytesFile(strings.TrimPrefix(file.Path, run.Path+"/"), file.Body))
	}
	return files
}

// shortened keeps messages, summaries and the best evidence.
func shortened(whole *ci.Analysis) *ci.Analysis {
	short := *whole
	short.BuildLog, short.Lists, short.Failures = ci.Text{}, nil, slices.Clone(whole.Failures)
	for i := range short.Failures {
		f := &short.Failures[i]
		f.Output, f.Verdict.Findings, f.Verdict.Evidence = ci.Text{}, nil, f.Verdict.Evidence[:min(1, len(f.Verdict.Evidence))]
	}
	return &short
}

// stretch is some days of an installation of Kubernetes' size, up to now. Each run has metadata of its
// own and the results of a model of its job. Those of the default window have their whole texts.
type stretch struct {
	*lab
	days, runs, bugs int
	fleet            *sample.Fleet
	models           map[string][]model
}

func (l *lab) newStretch(days int, models map[string][]model) *stretch {
	s := &stretch{lab: l, days: days, runs: l.scaled(runsOfYear) * days / daysOfYear, bugs: l.scaled(bugsOfYear), models: models}
	s.fleet = sample.NewFleet(s.runs, l.Seed, l.now.Add(-arrivalSpan), time.Duration(days)*day)
	return s
}

// recent reports whether a run will be in the default window for as long as the benchmark runs.
func (s *stretch) recent(run *ci.Run) bool { return s.now.Sub(run.Started) < (defaultDays-1)*day }

// run returns the run numbered i.
func (s *stretch) run(i int) (*ci.Run, *ci.Analysis) {
	run, random := s.fleet.Outline(i).Run, rand.New(rand.NewPCG(s.Seed, uint64(i)))
	choices := s.models[run.Job]
	if choices == nil {
		choices = s.models[""]
	}
	from := choices[random.IntN(len(choices))]
	run.Source, run.Result, run.Commit = bucketURL, from.result, sample.SHA(run.Repo, fmt.Sprint(i/runsPerCommit))
	if len(run.Pulls) == 0 {
		run.Payload = "4.20.0-0.nightly-" + run.Started.Truncate(day/payloadsPerDay).Format("2006-01-02-150405")
	}
	analysis := *from.short
	if s.recent(&run) {
		analysis = *from.whole
	}
	analysis.Failures = slices.Clone(analysis.Failures)
	for n := range analysis.Failures {
		if f := &analysis.Failures[n]; f.Kind == ci.KindTest && random.IntN(rareCause) == 0 {
			f.Signature.Group = ci.GroupID(random.Int64())
		}
	}
	return &run, &analysis
}

// write stores the runs, oldest first, and the bugs. It returns the counts that a server should show.
func (s *stretch) write(ctx context.Context, db *store.Store) (sample.Totals, error) {
	var results, failures atomic.Int64
	writers, writing := errgroup.WithContext(ctx)
	writers.SetLimit(runtime.GOMAXPROCS(0) + 1)
	for i := 0; i < s.runs && writing.Err() == nil; i++ {
		if i%50_000 == 0 {
			s.tell("writing run %s of %s", ci.Number(i+1), ci.Number(s.runs))
		}
		writers.Go(func() error {
			run, analysis := s.run(i)
			results.Add(int64(len(analysis.Results)))
			failures.Add(int64(len(analysis.Failures)))
			_, err := db.SaveRun(writing, run, analysis, store.SaveOptions{})
			return err
		})
	}
	err := writers.Wait()
	for n := 0; n < s.bugs && err == nil; n++ {
		_, err = db.AddBug(ctx, "bench", s.bug(n))
	}
	return sample.Totals{Runs: s.runs, Results: int(results.Load()), Failures: int(failures.Load())}, err
}

func bugURL(n int) string { return fmt.Sprintf("https://bugs.example.com/%d", n) }

// commonPatterns are each in thousands of a year's failures.
var commonPatterns = []string{
	`dial tcp .*: i/o timeout`, `DATA RACE`, `nil pointer dereference`, `not evenly spread`, `boskos failed to acquire`,
	`Quota '\w+' exceeded`, `503 Service Unavailable`, `TLS handshake timeout`, `volumes that resize`, `pods that (drain|scale)`,
}

// bug returns the bug numbered n, which is about a failure picked at random, so that common
// causes get most bugs. A quarter each match by pattern, group, test, and test with pattern.
func (s *stretch) bug(n int) history.BugFields {
	random := rand.New(rand.NewPCG(s.Seed+1, uint64(n)))
	var failures []ci.Failure
	for len(failures) == 0 {
		failures = s.models[""][random.IntN(len(s.models[""]))].whole.Failures
	}
	f := failures[random.IntN(len(failures))]
	bug := history.BugFields{URL: bugURL(n), Title: ci.Shorten(f.Verdict.Summary, 200)}
	switch n % 4 {
	case 0:
		if bug.Match.Pattern = ci.Shorten(f.Verdict.DecidedBy.Text, 200); n/4 < len(commonPatterns) || bug.Match.Pattern == "" {
			bug.Match.Pattern = commonPatterns[n/4%len(commonPatterns)]
		}
	case 1:
		bug.Match.Group = f.Signature.Group
	case 2:
		bug.Match.Test = f.Name
	case 3:
		bug.Match, bug.Text = history.Match{Test: f.Name, Pattern: "timed out waiting"}, f.Message.Body
	}
	if n%5 == 0 {
		bug.FixedAt = new(s.now.Add(-time.Duration(3+random.IntN(s.days-3)) * day))
	}
	return bug
}
