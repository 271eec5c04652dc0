package flake

import (
	"math"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// State sums up a test's history.
type State string

// The states.
const (
	Healthy   State = "healthy"
	Flaky     State = "flaky"
	Broken    State = "broken"
	Recovered State = "recovered"
	Unknown   State = "unknown"
)

// States lists every state, the worst first.
var States = [...]State{Broken, Flaky, Recovered, Unknown, Healthy}

// Sample is a run that says something about a test: it passed, flaked or failed.
type Sample struct {
	// Job tells the runs of one job from those of another.
	Job     int32
	Outcome ci.Outcome
	// Crowded marks a failure in a run that many tests failed.
	Crowded bool
}

func (s Sample) bad() bool { return s.Outcome != ci.Passed }

const (
	// minRuns is the fewest runs that show a test to be healthy.
	minRuns = 5
	// streak is the fewest runs in a row that break a test, or mend it.
	streak = 3
	// brokenChance is how seldom a test's usual flakes may produce a streak that counts as breakage.
	brokenChance = 0.002
	// maxFlakeRate bounds the rate that a few runs can suggest as a test's usual one.
	maxFlakeRate = 0.6
	// quietChance is how seldom a steady rate may produce a silence that counts as recovery.
	quietChance = 0.02
	// searchedChance takes the place of quietChance where the stretch was picked from many.
	searchedChance = 0.0005
	// flakyRate and flakyJobRate are the rates from which a test is flaky, overall and in one job.
	flakyRate, flakyJobRate = 0.01, 0.05
)

// Judge returns the state that samples show, which come oldest first. A job in
// which the test only passed can be left out, and its runs given as otherPasses.
func Judge(samples []Sample, otherPasses int) State { return new(Judger).Judge(samples, otherPasses) }

// Judger judges one test after another, in buffers that it reuses. Its zero value is ready for use.
type Judger struct {
	tallies []jobTally
	byJob   []Sample
	jobs    [][]Sample
	bad     []int
}

type jobTally struct{ runs, bad, next int32 }

// Judge is as the function.
func (j *Judger) Judge(samples []Sample, otherPasses int) State {
	runs := len(samples) + otherPasses
	jobs, pooled := j.failingJobs(samples)
	switch {
	case isBroken(pooled, 0, brokenChance):
		return Broken
	// A job that has not run since a fix is outvoted only by one that had the fault too.
	case isBrokenInOne(jobs) && (!j.hasRecovered(pooled) || !slices.ContainsFunc(jobs, j.hasRecovered)):
		return Broken
	case j.hasRecovered(pooled):
		return Recovered
	case isFlaky(pooled, jobs, runs):
		return Flaky
	case runs < minRuns:
		return Unknown
	}
	return Healthy
}

// MayBe reports whether Judge can give a state to runs of which so many were bad.
func MayBe(state State, bad, runs int) bool {
	switch state {
	case Broken, Recovered:
		return bad >= streak
	case Flaky:
		return bad >= streak || bad == 2 && 2 >= flakyRate*float64(runs)
	case Unknown:
		return runs < minRuns
	case Healthy:
	}
	return runs >= minRuns
}

// failingJobs returns the samples of the jobs in which the test ever failed, apart
// and together. Passes in other jobs would hide a fault of one platform.
func (j *Judger) failingJobs(samples []Sample) (jobs [][]Sample, pooled []Sample) {
	tallies := j.tallies[:0]
	for _, s := range samples {
		for int(s.Job) >= len(tallies) {
			tallies = append(tallies, jobTally{})
		}
		if tallies[s.Job].runs++; s.bad() {
			tallies[s.Job].bad++
		}
	}
	// One array holds the jobs' samples, job after job.
	jobs, byJob, kept := j.jobs[:0], slices.Grow(j.byJob[:0], len(samples))[:len(samples)], int32(0)
	for i := range tallies {
		if t := &tallies[i]; t.bad > 0 {
			jobs, t.next, kept = append(jobs, byJob[kept:kept+t.runs]), kept, kept+t.runs
		}
	}
	j.tallies, j.byJob, j.jobs = tallies, byJob, jobs
	for _, s := range samples {
		if t := &tallies[s.Job]; t.bad > 0 {
			byJob[t.next] = s
			t.next++
		}
	}
	if int(kept) == len(samples) {
		return jobs, samples
	}
	return jobs, slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return tallies[s.Job].bad == 0 })
}

// isBroken reports whether samples end in a stretch of failures that the test's
// flakes do not explain. It flakes at least at the rate usual.
func isBroken(samples []Sample, usual, chance float64) bool {
	start, failures, passes := failingStretch(samples)
	if failures < streak {
		return false
	}
	turns, chances := turnsToFailing(samples[:start])
	p := max(usual, float64(turns)/float64(max(1, chances)))
	// An upper bound on the chance of so many failures in a stretch of this length.
	odds := math.Exp(LogChoose(failures+passes, passes)) * math.Pow(min(p, maxFlakeRate), float64(failures))
	return odds <= chance
}

// failingStretch finds the failures at the end of samples. A few lucky passes
// within them or after them do not end the stretch.
func failingStretch(samples []Sample) (start, failures, passes int) {
	const passWeight = 3 // so a stretch holds over 75% failures
	start = len(samples)
	score, best, seen, passed, inRow := 0, 0, 0, 0, 0
	for i, s := range slices.Backward(samples) {
		if s.Outcome != ci.Failed {
			if inRow++; inRow == streak {
				break
			}
			if seen > 0 {
				score, passed = score-passWeight, passed+1
			}
			continue
		}
		score, seen, inRow = score+1, seen+1, 0
		// A lone pass just before the newest failure must not cut the stretch short.
		if score > best || seen >= streak && passed == 1 && failures < streak {
			best, start, failures, passes = max(best, score), i, seen, passed
		}
	}
	return start, failures, passes
}

// turnsToFailing counts how often a pass was followed by a failure, and how often
// by anything. That estimates the flake rate, and an old breakage adds only one.
func turnsToFailing(samples []Sample) (turns, chances int) {
	for i := 1; i < len(samples); i++ {
		if samples[i-1].Outcome != ci.Failed {
			chances++
			if samples[i].Outcome == ci.Failed {
				turns++
			}
		}
	}
	return turns, chances
}

func isBrokenInOne(jobs [][]Sample) bool {
	if !slices.ContainsFunc(jobs, func(job []Sample) bool {
		_, failures, _ := failingStretch(job)
		return failures >= streak
	}) {
		return false
	}
	var turns, chances int
	for _, job := range jobs {
		t, c := turnsToFailing(job)
		turns, chances = turns+t, chances+c
	}
	// The turn into the stretch under test is no flake.
	usual := float64(max(0, turns-1)) / float64(max(1, chances))
	return slices.ContainsFunc(jobs, func(job []Sample) bool {
		return isBroken(job, usual, brokenChance/float64(len(jobs)))
	})
}

// hasRecovered reports whether failures have stopped for longer than chance
// allows. One stray failure does not undo a clear recovery.
func (j *Judger) hasRecovered(samples []Sample) bool {
	bad := j.bad[:0]
	for i, s := range samples {
		if s.bad() {
			bad = append(bad, i)
		}
	}
	if j.bad = bad; len(bad) < streak {
		return false
	}
	last := bad[len(bad)-1]
	clean := len(samples) - 1 - last
	if clean >= streak {
		if quietOdds(bad, clean) <= quietChance {
			return true
		}
		start, failures, _ := failingStretch(samples[:last+1])
		if float64(len(bad)-failures) < flakyJobRate*float64(start) && isBroken(samples[:last+1], 0, brokenChance) {
			return true
		}
		for first := 1; first <= len(bad)-streak; first += 1 + len(bad)/32 {
			if quietOdds(bad[first:], clean) <= searchedChance {
				return true
			}
		}
	}
	before := bad[:len(bad)-1]
	return len(before) >= streak && quietOdds(before, last-1-before[len(before)-1]) <= searchedChance
}

// quietOdds returns the chance that, at a steady rate, none of the failures after
// the first would fall in the clean runs that follow the last: Fisher's exact test.
func quietOdds(bad []int, clean int) float64 {
	later, span := len(bad)-1, bad[len(bad)-1]-bad[0]
	return math.Exp(LogChoose(span, later) - LogChoose(span+clean, later))
}

func isFlaky(pooled []Sample, jobs [][]Sample, runs int) bool {
	// Failures with no pass after them may be the start of a breakage.
	first := slices.IndexFunc(pooled, Sample.bad)
	if first < 0 || !slices.ContainsFunc(pooled[first:], func(s Sample) bool { return s.Outcome != ci.Failed }) {
		return false
	}
	bad := countBad(pooled)
	// One run in which everything went wrong is an event, and says little of each test.
	if slices.ContainsFunc(pooled, func(s Sample) bool { return s.Crowded }) {
		bad--
	}
	if bad >= 2 && float64(bad) >= flakyRate*float64(runs) {
		return true
	}
	return slices.ContainsFunc(jobs, func(job []Sample) bool {
		bad := countBad(job)
		return bad >= streak && float64(bad) >= flakyJobRate*float64(len(job))
	})
}

func countBad(samples []Sample) int {
	n := 0
	for _, s := range samples {
		if s.bad() {
			n++
		}
	}
	return n
}

// JudgeAfter returns the state of a test whose recent runs have a state and a rate,
// and of whose earlier runs only the rate is known.
func JudgeAfter(state State, recent, earlier Rate) State {
	bad, runs := recent.Failures+earlier.Failures, recent.Runs+earlier.Runs
	switch {
	case earlier.Runs == 0, state != Healthy && state != Unknown:
		return state
	case earlier.Failures >= streak && recent.Runs >= streak && recent.Failures <= 1 && math.Pow(1-earlier.Rate, float64(recent.Runs-recent.Failures*streak)) <= quietChance:
		return Recovered
	case bad >= streak && bad == runs:
		return Broken
	case bad >= 2 && bad < runs && float64(bad) >= flakyRate*float64(runs):
		return Flaky
	case runs < minRuns:
		return Unknown
	}
	return Healthy
}
