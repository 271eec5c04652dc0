package history

import (
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

const (
	// A cause has stopped once its job has gone on without it for quietGaps times
	// its usual gap, and at least minQuiet. One run gives no gap, so it gets loneQuiet.
	quietGaps = 3
	minQuiet  = 24 * time.Hour
	loneQuiet = 3 * 24 * time.Hour

	// stuckRuns is how many of a job's newest runs in a row a cause must fail to hold the job.
	stuckRuns = 3
)

// QuietUntil returns when the group comes to count as stopped, if its job goes on without it.
func (h *Harm) QuietUntil() time.Time {
	quiet := loneQuiet
	if h.Runs > 1 {
		quiet = max(minQuiet, time.Duration(quietGaps*(h.LastSeen-h.FirstSeen)/int64(h.Runs-1))*time.Second)
	}
	return time.Unix(h.LastSeen, 0).Add(quiet)
}

// Stopped reports whether the group has stayed away for that long.
// Only later runs of its job show that, so a stalled ingester stops nothing.
func (s *Snapshot) Stopped(impact *Impact) bool {
	at := impact.QuietUntil()
	if impact.Last == nil {
		// It was last seen before the snapshot's days.
		return slices.ContainsFunc(s.Runs[max(0, len(s.Runs)-stuckRuns):], func(run *Run) bool { return !run.Misdated && run.Started.After(at) })
	}
	for _, run := range slices.Backward(s.RunsOfJob(impact.Last.Job)) {
		if run.Started.Before(at) {
			break
		}
		// A run that was cancelled, or died before its tests, had no chance to show the cause.
		if cause := run.Cause(); run.Conclusive() && run.Result != ci.RunUnknown && (!cause.Exists() || cause.Stage == ci.StageTest) {
			return true
		}
	}
	return false
}

// Holding counts, for each group, the jobs whose last few runs it all explains.
func (s *Snapshot) Holding() map[*Group]int {
	type holdingKey struct{}
	return Memo(s, holdingKey{}, func() map[*Group]int {
		holding := map[*Group]int{}
		for _, runs := range s.Jobs {
			var group *Group
			streak := 0
			for _, run := range slices.Backward(runs) {
				if !run.Conclusive() || run.Result == ci.RunUnknown {
					continue
				}
				cause := run.Cause()
				if !cause.Exists() || (streak > 0 && cause.Group != group) {
					break
				}
				if group, streak = cause.Group, streak+1; streak == stuckRuns {
					holding[group]++
					break
				}
			}
		}
		return holding
	})
}
