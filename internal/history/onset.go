package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Onset returns the run of merged code that has the group's cause at the earliest commit, and the
// run before it, at the latest commit, that could have had the cause and did not. Either may be nil.
func (s *Snapshot) Onset(group *Group) (lastGood, firstBad *Run) {
	var good, bad []*Run
	seen := map[int32]bool{}
	for failure := range group.Failures.All() {
		run := failure.Run
		if !run.Merged() || run.Misdated || seen[run.JobIndex] || len(bad) > 0 && !SameBranch(run, bad[0]) {
			continue
		}
		seen[run.JobIndex], bad = true, append(bad, run)
		if before := s.lastWithout(failure); before != nil {
			good = append(good, before)
		}
	}
	return s.Tightest(good, bad)
}

// lastWithout returns the last run of merged code in a failure's job, before its own, that passed where it failed.
func (s *Snapshot) lastWithout(failure Failure) *Run {
	runs := s.Jobs[failure.Run.JobIndex]
	position, _ := slices.BinarySearchFunc(runs, failure.Run, CompareRuns)
	for _, run := range slices.Backward(runs[:position]) {
		if run.Branch != failure.Run.Branch || !run.Merged() || !run.Conclusive() {
			continue
		}
		if _, ran := s.Presence(run, failure.Test); !run.Fails(failure.Test) && (ran || failure.Kind != ci.KindTest && run.Result == ci.RunSuccess) {
			return run
		}
	}
	return nil
}

// SameBranch reports whether two runs tested one line of development.
func SameBranch(a, b *Run) bool {
	return a.Repo == b.Repo && a.Branch == b.Branch && a.Info.Release == b.Info.Release
}

// Tightest picks, from runs of one branch, the bad run of the earliest code and the
// good run of the latest code before that. Either is nil if there is none.
func (s *Snapshot) Tightest(good, bad []*Run) (lastGood, firstBad *Run) {
	if len(bad) == 0 {
		return nil, nil
	}
	firstBad = slices.MinFunc(bad, s.CompareCode)
	for _, run := range good {
		if s.CompareCode(run, firstBad) < 0 && (lastGood == nil || s.CompareCode(run, lastGood) > 0) {
			lastGood = run
		}
	}
	return lastGood, firstBad
}

// CompareCode orders runs by the age of the code that they tested, and then by their own.
// A job can lag, so a commit or a payload is as old as the first run of any job that had it.
// A payload that says when it was built is that old, whatever the commit of its job's configuration.
func (s *Snapshot) CompareCode(a, b *Run) int {
	type firstKey struct{}
	first := Memo(s, firstKey{}, func() map[string]time.Time {
		first := map[string]time.Time{}
		for _, run := range slices.Backward(s.Runs) {
			first[cmp.Or(run.Commit, run.Payload)] = run.Started
		}
		delete(first, "")
		return first
	})
	age := func(run *Run) time.Time {
		return cmp.Or(ci.ParsePayload(run.Payload).Built, first[cmp.Or(run.Commit, run.Payload)], run.Started)
	}
	return cmp.Or(age(a).Compare(age(b)), cmp.Compare(a.Index, b.Index))
}
