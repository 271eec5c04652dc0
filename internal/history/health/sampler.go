package health

import (
	"iter"
	"math/bits"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// sampler gathers the samples of one test after another, in buffers that it reuses.
type sampler struct {
	*Health
	// picked is a set of runs. It puts the runs of several jobs back in order without a sort.
	picked []uint64
	// numbers holds, for each job in jobs, one more than its index there.
	numbers []int32
	jobs    []int32
	// numberOf holds that index for each picked run.
	numberOf []int32
	samples  []flake.Sample
	whole    Results
	judge    flake.Judger
}

// samplers holds none that points into a snapshot, since a pool keeps its items for two more collections.
var samplers = sync.Pool{New: func() any { return new(sampler) }}

func (h *Health) borrowSampler() *sampler {
	s, runs := samplers.Get().(*sampler), len(h.jobOf)
	if len(s.numberOf) != runs || len(s.numbers) != len(h.results.jobs) {
		*s = sampler{picked: make([]uint64, runs/64+1), numbers: make([]int32, len(h.results.jobs)), numberOf: make([]int32, runs)}
	}
	s.Health = h
	return s
}

func (s *sampler) giveBack() {
	clear(s.whole)
	s.Health, s.whole = nil, s.whole[:0]
	samplers.Put(s)
}

// sample returns a test's results in the jobs where it has failures of its own.
// They are valid until the next call.
func (s *sampler) sample(test history.TestID) []flake.Sample {
	if s.Tally(test).Own() == 0 {
		return nil
	}
	s.samples = s.samples[:0]
	for run, m := range s.runsOf(test) {
		if m == nil {
			s.samples = append(s.samples, flake.Sample{Job: s.numberOf[run], Outcome: ci.Passed})
		} else if sample, counts := s.results.result(m).sample(s.numberOf[run]); counts {
			s.samples = append(s.samples, sample)
		}
	}
	return s.samples
}

// resultsOf is sample with each result whole.
func (s *sampler) resultsOf(test history.TestID) Results {
	for run, m := range s.runsOf(test) {
		result := TestResult{Run: s.results.Runs[run], Verdict: Verdict{Outcome: ci.Passed}}
		if m != nil {
			result.Failure, result.Verdict = s.results.failureOf(m), s.results.result(m)
		}
		s.whole = append(s.whole, result)
	}
	return s.whole
}

// runsOf yields, in order, the runs of the jobs where a test has failures of its own, each with the test's mark or nil.
func (s *sampler) runsOf(test history.TestID) iter.Seq2[int32, *mark] {
	return func(yield func(int32, *mark) bool) {
		s.pick(test)
		marks := s.results.marksOf(test)
		for word, set := range s.picked {
			for ; set != 0; set &= set - 1 {
				run := int32(word*64 + bits.TrailingZeros64(set))
				for len(marks) > 0 && marks[0].run < run {
					marks = marks[1:]
				}
				var m *mark
				if len(marks) > 0 && marks[0].run == run {
					m = &marks[0]
				}
				if !yield(run, m) {
					return
				}
			}
		}
	}
}

func (s *sampler) pick(test history.TestID) {
	clear(s.picked)
	for _, job := range s.jobs {
		s.numbers[job] = 0
	}
	r := s.results
	s.jobs = s.jobs[:0]
	for _, m := range r.marksOf(test) {
		job := s.jobOf[m.run]
		if job == outside || s.numbers[job] > 0 || m.standing >= history.Excused {
			continue
		}
		number := int32(len(s.jobs))
		s.jobs, s.numbers[job] = append(s.jobs, job), number+1
		for _, roster := range r.rostersOf[job] {
			if len(r.rostersOf[job]) > 1 && r.presenceIn(roster, test) != ran {
				continue
			}
			for _, run := range s.inRoster[roster] {
				s.picked[run/64] |= 1 << (run % 64)
				s.numberOf[run] = number
			}
		}
	}
}
