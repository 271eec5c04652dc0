package health

import (
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// TestResult is what happened to one test in one run.
type TestResult struct {
	Run *history.Run
	// There is no Failure where the test passed or was skipped.
	Failure history.Failure
	Verdict
}

// Results are one test's results, oldest first.
type Results []TestResult

// Verdict is how a result counts.
type Verdict struct {
	Outcome  ci.Outcome
	Standing history.Standing
	crowded  bool
	// Retest and Hours are what the result cost.
	Retest bool
	Hours  float32
}

func (r *results) result(m *mark) Verdict {
	v := Verdict{Outcome: m.outcome, Standing: m.standing, crowded: r.entries[m.run].crowded}
	if m.blocks && m.standing < history.Excused {
		v.Retest, v.Hours = r.entries[m.run].unmerged, r.entries[m.run].share
	}
	return v
}

// sample returns the result as it goes into a test's state, if it does.
func (v Verdict) sample(job int32) (flake.Sample, bool) {
	sample := flake.Sample{Job: job, Outcome: v.Outcome, Crowded: v.crowded}
	if v.Standing == history.PassedOnRetest {
		sample.Outcome = ci.Flaked
	}
	return sample, v.Standing < history.Excused && v.Outcome != ci.Skipped
}

// Tally counts a test's runs. Each run is in one of the first four counts.
type Tally struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Flaked  int `json:"flaked" doc:"Runs in which the test both failed and passed."`
	Skipped int `json:"skipped"`

	RetestFlakes  int `json:"retest_flakes" doc:"Failed runs whose commits passed the test in another run of the job."`
	InfraFailures int `json:"infra_failures" doc:"Failed and flaked runs that the infrastructure caused."`
	PullFailures  int `json:"pull_failures" doc:"Failed runs that the pull request under test may have caused. They are in no rate."`

	Retests int     `json:"retests" doc:"Pull request runs that the test turned red through no fault of the change."`
	Hours   float64 `json:"ci_hours" doc:"The test's share of the hours of the runs that it turned red."`
}

// Count adds one run.
func (t *Tally) Count(v Verdict) {
	*[...]*int{ci.Skipped: &t.Skipped, ci.Passed: &t.Passed, ci.Flaked: &t.Flaked, ci.Failed: &t.Failed}[v.Outcome]++
	switch v.Standing {
	case history.PassedOnRetest:
		t.RetestFlakes++
	case history.Excused:
		t.InfraFailures++
	case history.OnPullAlone:
		t.PullFailures++
	case history.Counts:
	}
	if t.Hours += float64(v.Hours); v.Retest {
		t.Retests++
	}
}

// Plus returns the counts of both.
func (t Tally) Plus(o Tally) Tally {
	return Tally{
		t.Passed + o.Passed, t.Failed + o.Failed, t.Flaked + o.Flaked, t.Skipped + o.Skipped,
		t.RetestFlakes + o.RetestFlakes, t.InfraFailures + o.InfraFailures, t.PullFailures + o.PullFailures,
		t.Retests + o.Retests, t.Hours + o.Hours,
	}
}

// Listed counts the runs that list the test.
func (t Tally) Listed() int { return t.Passed + t.Failed + t.Flaked + t.Skipped }

// Own counts the failures and flakes that are the test's own.
func (t Tally) Own() int { return t.Failed + t.Flaked - t.InfraFailures - t.PullFailures }

// InRate counts the runs that go into its rate.
func (t Tally) InRate() int { return t.Own() + t.Passed }

// Rate returns the rate of the test's own failures and flakes.
func (t Tally) Rate() flake.Rate { return flake.NewRate(t.Own(), t.InRate()) }

// RateWithInfra also counts the runs in which the infrastructure failed the test.
func (t Tally) RateWithInfra() flake.Rate {
	return flake.NewRate(t.Own()+t.InfraFailures, t.InRate()+t.InfraFailures)
}

// StateAfter returns the state of a test that these runs give a state, and of whose earlier runs only the counts are known.
func (t Tally) StateAfter(state flake.State, earlier Tally) flake.State {
	return flake.JudgeAfter(state, t.Rate(), earlier.Rate())
}

// Tally counts the results.
func (results Results) Tally() (tally Tally) {
	for i := range results {
		tally.Count(results[i].Verdict)
	}
	return tally
}

// State returns the state that the results show.
func (results Results) State() flake.State {
	_, samples := results.samples()
	return flake.Judge(samples, 0)
}

// samples returns the results that go into a state, and the same as samples.
func (results Results) samples() (Results, []flake.Sample) {
	kept, samples := make(Results, 0, len(results)), make([]flake.Sample, 0, len(results))
	for _, result := range results {
		if sample, counts := result.sample(result.Run.JobIndex); counts {
			kept, samples = append(kept, result), append(samples, sample)
		}
	}
	return kept, samples
}

// Split divides results by a trait of their runs.
func Split[Key comparable](results Results, trait func(*history.Run) Key) map[Key]Results {
	numbers, partOf := map[Key]int32{}, make([]int32, len(results))
	var sizes []int
	for i, result := range results {
		if partOf[i] = history.Number(numbers, trait(result.Run)); int(partOf[i]) == len(sizes) {
			sizes = append(sizes, 0)
		}
		sizes[partOf[i]]++
	}
	parts, free := make([]Results, len(sizes)), make(Results, len(results))
	for part, size := range sizes {
		parts[part], free = free[:0:size], free[size:]
	}
	for i, result := range results {
		parts[partOf[i]] = append(parts[partOf[i]], result)
	}
	byKey := make(map[Key]Results, len(parts))
	for key, part := range numbers {
		byKey[key] = parts[part]
	}
	return byKey
}
