package incident

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// maxLookBack bounds the runs of a job that are searched for a good one.
const maxLookBack = 50

// Track is what an incident did to one job's runs of merged code.
type Track struct {
	// LastGood is nil where no earlier run could have shown the cause.
	LastGood, FirstBad, LastBad *history.Run
	// Bad counts the runs with the cause, and Good those without it between the first and the last of them.
	Bad, Good int
	// GoodBefore counts the runs without it before the first, as far as maxLookBack.
	GoodBefore int
	// Latest is the first run without the cause after the last with it, or else that last one.
	Latest *history.Run
}

// Tracks returns a track for each job that the incident's causes turned red, the first to break first.
func Tracks(s *history.Snapshot, incident *Incident) []Track {
	return slices.Collect(struckBy(s, incident).tracks)
}

// struck is the runs of merged code that an incident's causes turned red.
type struck struct {
	*history.Snapshot
	// bad is a set of the runs' indexes, and runs its size.
	bad  []uint64
	runs int
	// firsts holds the first failure on each branch of each job, in order.
	firsts []history.Failure
}

func struckBy(s *history.Snapshot, incident *Incident) *struck {
	type line struct {
		job    int32
		branch string
	}
	hit, firsts := &struck{Snapshot: s, bad: make([]uint64, len(s.Runs)/64+1)}, map[line]history.Failure{}
	for _, m := range incident.Causes() {
		for _, run := range m.red {
			if run.PullNumber != 0 || hit.has(run) || !run.Merged() || !run.Conclusive() {
				continue
			}
			hit.bad[run.Index/64] |= 1 << (run.Index % 64)
			hit.runs++
			if key := (line{run.JobIndex, run.Branch}); !firsts[key].Exists() || run.Index < firsts[key].Run.Index {
				firsts[key] = history.Find(run.Failures(), func(f history.Failure) bool { return f.Group == m.Group && f.Blocks() })
			}
		}
	}
	hit.firsts = slices.SortedFunc(maps.Values(firsts), history.CompareFailures)
	return hit
}

func (s *struck) has(run *history.Run) bool { return s.bad[run.Index/64]>>(run.Index%64)&1 != 0 }

func (s *struck) tracks(yield func(Track) bool) {
	for _, first := range s.firsts {
		if !yield(s.follow(first)) {
			return
		}
	}
}

func (s *struck) follow(first history.Failure) Track {
	track, clean := Track{FirstBad: first.Run}, cleanOf(s.Snapshot, first)
	runs := s.Jobs[first.Run.JobIndex]
	at, _ := slices.BinarySearchFunc(runs, first.Run.Index, func(run *history.Run, index int32) int { return int(run.Index - index) })
	for _, run := range slices.Backward(runs[max(0, at-maxLookBack):at]) {
		if clean(run) {
			track.LastGood = cmp.Or(track.LastGood, run)
			track.GoodBefore++
		}
	}
	since := 0
	for _, run := range runs[at:] {
		switch {
		case s.has(run) && run.Branch == first.Run.Branch:
			track.LastBad, track.Latest, track.Bad, track.Good, since = run, run, track.Bad+1, track.Good+since, 0
		case clean(run):
			if since++; since == 1 {
				track.Latest = run
			}
		}
	}
	return track
}

// cleanOf returns whether a run of merged code got far enough to show a failure, and did not.
func cleanOf(s *history.Snapshot, f history.Failure) func(*history.Run) bool {
	// A job's runs nearly all have the same tests.
	roster, ran := int32(-1), false
	return func(run *history.Run) bool {
		switch {
		case !run.Merged() || !run.Conclusive() || run.Branch != f.Run.Branch:
			return false
		case !run.HasCause():
			return run.Result == ci.RunSuccess
		case f.Kind != ci.KindTest:
			return run.Cause().Stage.Order() > f.Stage.Order()
		case run.RosterIndex != roster:
			roster = run.RosterIndex
			_, ran = s.PresenceIn(roster, f.Test)
		}
		return ran && !run.Fails(f.Test)
	}
}

// Onset returns the tightest pair of runs between which the cause came in: the first
// bad one, and the last good one of any job that tests the same line of code.
func Onset(s *history.Snapshot, tracks []Track) (lastGood, firstBad *history.Run) {
	var good, bad []*history.Run
	for _, track := range tracks {
		first, run := tracks[0].FirstBad, track.FirstBad
		if !history.SameBranch(run, first) || ci.ParsePayload(run.Payload).Stream != ci.ParsePayload(first.Payload).Stream {
			continue
		}
		// A job that fails only now and then can pass with the cause already in.
		if bad = append(bad, run); track.LastGood != nil && (good == nil || track.Good == 0) {
			good = append(good, track.LastGood)
		}
	}
	lastGood, firstBad = s.Tightest(good, bad)
	earlier, _ := s.Tightest(slices.DeleteFunc(good, func(run *history.Run) bool { return version(run) == version(firstBad) }), bad)
	return cmp.Or(earlier, lastGood), firstBad
}

// Sudden reports whether the quiet before the tracks is well beyond their usual gap.
// Otherwise the cause is a flake, and its first failure is only the first that is stored.
func Sudden(tracks []Track) bool {
	const gaps = 3
	var bad, good, before int
	for _, track := range tracks {
		bad, good, before = bad+track.Bad, good+track.Good, before+track.GoodBefore
	}
	return before*bad >= gaps*good*len(tracks)
}

// version names the code that a run tested, as far as its metadata tells.
func version(run *history.Run) string { return cmp.Or(run.Payload, run.Commit) }
