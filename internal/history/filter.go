package history

import (
	"iter"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Filter narrows runs and failures. An empty field matches everything.
type Filter struct {
	// Since and Until bound the time at which a run finished.
	Since, Until time.Time
	// Job is a whole name, and JobPart a part of one, in lower case.
	Job, JobPart     string
	Repo             string
	Branch           string
	Platform         string
	Payload, Release string
	// SIG and Label apply to failures, not to runs.
	SIG   string
	Label ci.Label
}

// HasRun reports whether the run passes the filter.
func (f *Filter) HasRun(run *Run) bool {
	return !run.Finished.Before(f.Since) &&
		(f.Until.IsZero() || run.Finished.Before(f.Until)) &&
		f.HasJob(run.Job) &&
		(f.Repo == "" || f.Repo == run.Repo) &&
		(f.Branch == "" || f.Branch == run.Branch) &&
		(f.Platform == "" || f.Platform == run.Info.Platform) &&
		(f.Payload == "" || f.Payload == run.Payload) &&
		(f.Release == "" || f.Release == run.Info.Release)
}

// HasJob reports whether a job's name passes the filter.
func (f *Filter) HasJob(job string) bool {
	return (f.Job == "" || f.Job == job) && (f.JobPart == "" || strings.Contains(strings.ToLower(job), f.JobPart))
}

// HasFailure reports whether a failure passes the filter's SIG and label.
func (s *Snapshot) HasFailure(f *Filter, failure Failure) bool {
	return s.hasTraits(f, failure.traits)
}

// hasTraits is short enough to inline, since most filters have neither.
func (s *Snapshot) hasTraits(f *Filter, t traits) bool {
	return f.Label == "" && f.SIG == "" || s.hasLabelAndSIG(f, t)
}

func (s *Snapshot) hasLabelAndSIG(f *Filter, t traits) bool {
	// A detached failure can be of a test that the snapshot lacks.
	return (f.Label == "" || f.Label == t.Label()) && (f.SIG == "" || s.Number(t.Test) > 0 && f.SIG == s.sigs[s.Number(t.Test)])
}

// Plainest returns the filter without a start that lies before all runs, so that all longer ranges share their answers.
func (s *Snapshot) Plainest(f Filter) Filter {
	if !f.Since.After(s.firstFinished) {
		f.Since = time.Time{}
	}
	return f
}

// RunsIn returns the runs that pass the filter.
func (s *Snapshot) RunsIn(f Filter) []*Run {
	type runsKey Filter
	f = s.Plainest(f)
	f.SIG, f.Label = "", ""
	from := s.Runs
	if f.Job != "" {
		from = s.RunsOfJob(f.Job)
	}
	return Memo(s, runsKey(f), func() []*Run {
		var runs []*Run
		for _, run := range from {
			if f.HasRun(run) {
				runs = append(runs, run)
			}
		}
		return runs
	})
}

// CountedIn yields the counted failures that pass the filter, oldest run first.
func (s *Snapshot) CountedIn(f Filter) iter.Seq[Failure] {
	return func(yield func(Failure) bool) {
		for _, run := range s.RunsIn(f) {
			for failure := range run.Failures() {
				if failure.Counted() && s.HasFailure(&f, failure) && !yield(failure) {
					return
				}
			}
		}
	}
}

// Within yields those of some failures, in the snapshot's order, that pass the filter with their runs.
func (s *Snapshot) Within(f *Filter, failures Failures) iter.Seq[Failure] {
	return func(yield func(Failure) bool) {
		var run *Run
		var passes bool
		for failure := range s.since(f, failures).All() {
			if failure.Run != run {
				run, passes = failure.Run, f.HasRun(failure.Run)
			}
			if passes && s.HasFailure(f, failure) && !yield(failure) {
				return
			}
		}
	}
}

// CellsOf is Within for a caller that tells by itself which runs pass. It yields nothing of a detached failure.
func (s *Snapshot) CellsOf(f *Filter, failures Failures) iter.Seq[*Cell] {
	return func(yield func(*Cell) bool) {
		if failures.table != s.table {
			return
		}
		for _, index := range s.since(f, failures).indexes {
			if c := &s.table.cells[index]; s.hasTraits(f, c.traits) && !yield(c) {
				return
			}
		}
	}
}

// since leaves out the failures whose runs started too early to pass the filter.
func (s *Snapshot) since(f *Filter, failures Failures) Failures {
	earliest := f.Since.Add(-s.longest)
	return failures.From(func(f Failure) bool { return !f.Run.Started.Before(earliest) })
}

// CausesIn yields, for each red run that passes the filter, one failure of each group that turned it red.
func (s *Snapshot) CausesIn(f Filter) iter.Seq[Failure] {
	return func(yield func(Failure) bool) {
		lastRun := make([]*Run, len(s.Groups))
		for failure := range s.CountedIn(f) {
			if last := &lastRun[failure.Group.Index]; failure.Blocks() && *last != failure.Run {
				if *last = failure.Run; !yield(failure) {
					return
				}
			}
		}
	}
}
