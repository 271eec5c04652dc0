package bug

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// Progress is the evidence on a bug's fix.
type Progress struct {
	State         history.FixState `json:"state" enum:"open,verifying,verified,recurred"`
	CleanRuns     int              `json:"clean_runs" doc:"Runs that have the fix, and in which the test ran and passed."`
	NeededRuns    int              `json:"needed_runs" doc:"The clean runs in all that rule out the old rate at 95%."`
	RemainingRuns int              `json:"remaining_runs" doc:"The clean runs still needed."`
	Before        flake.Rate       `json:"rate_before" doc:"The bug's rate without the fix."`
	QuietRuns     int              `json:"quiet_runs" doc:"Clean runs since the bug last showed, with or without a fix."`
	Problem       string           `json:"problem,omitempty" doc:"Why no run can count for the fix as it is given."`
}

// JobRuns counts the runs of one job that could have shown a bug.
type JobRuns struct {
	Job string
	// Seen leaves out an open bug's Quiet runs: the silence that is to be judged must not thin out the rate that it is judged by.
	flake.Seen
	// Clean runs have the fix. Quiet ones came after the bug last showed.
	Clean, Quiet int32
}

type runCounts struct {
	Progress
	jobs []JobRuns
	// versioned says that one of the runs tells what version it tested.
	versioned bool
	// clean holds the clean runs since the cause last showed in a run without the fix, and shownUnfixed says that it did in this snapshot.
	clean        []*history.Run
	shownUnfixed bool
}

// Progress weighs the runs before and after the fix.
func (e *Evidence) Progress() Progress { return e.runs().Progress }

// Recurred reports whether the cause has come back since the fix.
func (e *Evidence) Recurred() bool { return e.Past.Recurrences+e.Recurrences.Len() > 0 }

// StillFailing reports whether the bug has shown, and has not since been quiet for longer than its rate explains.
func (e *Evidence) StillFailing() bool {
	progress := e.Progress()
	return e.Past.Own+e.own.Len() > 0 && progress.QuietRuns < progress.NeededRuns
}

// A bug can have a sample for every run, and thousands are counted in a row.
var sampleBuffers = sync.Pool{New: func() any { return new([]flake.Sample) }}

func (e *Evidence) countRuns() *runCounts {
	counts := &runCounts{jobs: e.pastByJob(), versioned: e.Past.Versioned}
	earlier := make([]flake.Seen, len(counts.jobs))
	for i := range counts.jobs {
		job := &counts.jobs[i]
		if e.own.Len() > 0 && !e.Bug.Fixed() {
			job.Runs, job.RunsSince = job.Runs+job.Quiet, job.RunsSince+job.Quiet
		}
		earlier[i] = job.Seen
	}
	samples := sampleBuffers.Get().(*[]flake.Sample)
	defer sampleBuffers.Put(samples)
	*samples = e.sample(counts, (*samples)[:0])
	baseline := flake.NewBaseline(earlier, *samples)
	p := &counts.Progress
	p.Before, p.NeededRuns = baseline.Rate, flake.NeededRuns(baseline.Rate.Rate)
	for i := range counts.jobs {
		if job := &counts.jobs[i]; baseline.Covers(int32(i)) {
			p.CleanRuns, p.QuietRuns = p.CleanRuns+int(job.Clean), p.QuietRuns+int(job.Quiet)
		}
		counts.jobs[i].Seen = baseline.Seen[i]
	}
	counts.clean = slices.DeleteFunc(counts.clean, func(run *history.Run) bool { return !baseline.Covers(run.JobIndex) })
	counts.jobs = slices.Clone(slices.DeleteFunc(counts.jobs, func(job JobRuns) bool { return job == JobRuns{Job: job.Job} }))
	switch p.RemainingRuns = max(0, p.NeededRuns-p.CleanRuns); {
	case !e.Bug.Fixed():
		p.State = history.Open
	case e.Recurred():
		p.State = history.Recurred
	case p.RemainingRuns > 0, e.Past.Missing:
		p.State = history.Verifying
	default:
		p.State = history.Verified
	}
	if e.Bug.FixedIn != "" && e.Bug.FixedAt == nil && !counts.versioned {
		p.Problem = "No run of this bug says which version it tested, so none can count for a fix given by version alone. Give the time at which the fix landed."
	}
	return counts
}

// pastByJob returns the past's counts under the snapshot's job indexes, followed by those of jobs that no longer run.
func (e *Evidence) pastByJob() []JobRuns {
	jobs := make([]JobRuns, len(e.snapshot.Jobs))
	for i, runs := range e.snapshot.Jobs {
		jobs[i].Job = runs[0].Job
	}
	for _, job := range e.Past.Jobs {
		if runs := e.snapshot.RunsOfJob(job.Job); runs != nil {
			jobs[runs[0].JobIndex] = job
		} else {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// What a run shows of a bug.
const (
	// struck has a failure of the bug that goes into no rate.
	struck = iota + 1
	counted
	// failedOtherwise failed one of the bug's tests with another cause.
	failedOtherwise
)

// sample appends the runs without the fix to before, and adds the clean and quiet ones to counts.
func (e *Evidence) sample(counts *runCounts, before []flake.Sample) []flake.Sample {
	shows, lastShown := e.markRuns()
	if lastShown >= 0 {
		for i := range counts.jobs {
			counts.jobs[i].Quiet = 0
		}
	}
	sideOf, passed := sides(&e.Bug.Fix), e.passes(shows)
	for i, run := range e.snapshot.Runs {
		if shows[i] == struck || shows[i] != counted && !passed(run) {
			continue
		}
		job, sample := &counts.jobs[run.JobIndex], flake.Sample{Job: run.JobIndex, Outcome: ci.Passed}
		if shows[i] == counted {
			sample.Outcome = ci.Failed
		} else if i > lastShown {
			job.Quiet++
		}
		side := sideOf(run)
		counts.versioned = counts.versioned || side != aside
		if side == unfixed && (i <= lastShown || e.Bug.Fixed()) {
			before = append(before, sample)
		} else if side == fixed && shows[i] != counted {
			job.Clean, counts.clean = job.Clean+1, append(counts.clean, run)
		}
		if side != fixed && shows[i] == counted {
			counts.clean, counts.shownUnfixed = counts.clean[:0], true
		}
	}
	return before
}

func (e *Evidence) markRuns() (shows []uint8, lastShown int) {
	shows, lastShown = make([]uint8, len(e.snapshot.Runs)), -1
	for failure := range e.Failures.All() {
		shows[failure.Run.Index] = struck
	}
	pulls := map[int32]bool{}
	for failure := range e.own.All() {
		// One pull request counts once, since it may fail every time for reasons of its own.
		if run := failure.Run; run.PullNumber == 0 || !pulls[run.PullNumber] || failure.Flaked {
			shows[run.Index], pulls[run.PullNumber], lastShown = counted, true, max(lastShown, int(run.Index))
		}
	}
	return shows, lastShown
}

// passes returns a function that tells whether a run passed a test that the bug
// can fail. Where the bug fails no test, the whole run must pass.
func (e *Evidence) passes(shows []uint8) func(*history.Run) bool {
	s := e.snapshot
	if jobs := e.aggregators(); jobs != nil {
		// No other job could show this bug, so only the aggregators' own green runs speak for it.
		return func(run *history.Run) bool {
			return run.Result == ci.RunSuccess && !run.Misdated && slices.Contains(jobs, run.Job)
		}
	}
	tests := e.tests()
	inJob, _ := history.MatchJobs(e.Bug.Match.Job)
	takesPart, ranIn := make([]bool, len(s.Rosters)), make([]uint16, len(s.Rosters))
	for i, roster := range s.Rosters {
		if len(e.Bug.Groups) == 0 && !inJob(s.Jobs[roster.Job][0].Job) {
			continue
		}
		for bit, test := range tests {
			if _, ran := s.PresenceIn(int32(i), test); ran {
				ranIn[i] |= 1 << bit
			}
		}
		takesPart[i] = len(tests) == 0 || ranIn[i] != 0
	}
	failedIn := make([]uint16, len(s.Runs))
	for bit, test := range tests {
		for failure := range s.FailuresOfTest(test).All() {
			if index := failure.Run.Index; shows[index] == 0 || shows[index] == failedOtherwise {
				shows[index], failedIn[index] = failedOtherwise, failedIn[index]|1<<bit
			}
		}
	}
	return func(run *history.Run) bool {
		switch {
		case !takesPart[run.RosterIndex] || !run.JudgesTests():
			return false
		case len(tests) == 0:
			return run.Result == ci.RunSuccess
		}
		return shows[run.Index] == 0 || ranIn[run.RosterIndex]&^failedIn[run.Index] != 0
	}
}

// aggregators returns the jobs that the bug struck, if it has shown in aggregators' runs alone.
func (e *Evidence) aggregators() []string {
	if e.own.Len() > 0 && !e.own.At(0).Run.Aggregated {
		return nil
	}
	jobs := slices.Clip(e.Past.Aggregators)
	for failure := range e.own.All() {
		if !slices.Contains(jobs, failure.Run.Job) {
			jobs = append(jobs, failure.Run.Job)
		}
	}
	return jobs
}

// maxWatched bounds the tests whose passes count for a bug that fails many. Each takes a bit of a uint16.
const maxWatched = 8

// tests returns the tests of reports that the bug fails most often.
func (e *Evidence) tests() []history.TestID {
	if match := e.Bug.Match; e.Past.Own+e.own.Len() == 0 && (match.Test != "" || match.Job == "") {
		// Id 0 never runs, so a mistyped name or pattern is not verified by runs that could never fail it.
		return append([]history.TestID{0}, e.named[:min(len(e.named), maxWatched)]...)
	}
	counts := e.ownByTest()
	return history.First(maxWatched, slices.Collect(maps.Keys(counts)), func(a, b history.TestID) int {
		if counts[a] != counts[b] {
			return counts[b] - counts[a]
		}
		// Not by id if that can be helped, since ids follow the order of arrival.
		if x, y := e.snapshot.Test(a), e.snapshot.Test(b); x != nil && y != nil && x.Name != y.Name {
			return cmp.Compare(x.Name, y.Name)
		}
		return cmp.Compare(a, b)
	})
}

func (e *Evidence) ownByTest() map[history.TestID]int {
	counts := make(map[history.TestID]int, len(e.Past.OwnByTest))
	maps.Copy(counts, e.Past.OwnByTest)
	for failure := range e.own.All() {
		// A test that retention took never runs again, but is no reason to count every green run.
		if failure.Listed() || failure.Test == 0 && failure.Kind == ci.KindTest {
			counts[failure.Test]++
		}
	}
	return counts
}
