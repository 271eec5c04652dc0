package incident

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

const (
	// atOnce is how close together jobs must break for that to follow the clock.
	atOnce = 24 * time.Hour
	// A pattern needs leastBad runs with the cause, and as many without it before. Fewer can be a rare flake.
	leastBad = 4
	// leastJobs must break on one unchanged payload to clear it.
	leastJobs = 3
)

// Kind is what an onset follows.
type Kind string

// The kinds of onset.
const (
	// Regression follows a commit or a payload, on several platforms and in one release.
	Regression Kind = "regression"
	// Outside follows the clock, in code that no one change can have reached.
	Outside Kind = "outside"
)

// Pattern is what an incident's onset shows. It is zero where that is nothing.
type Pattern struct {
	Kind   Kind   `json:"kind" doc:"regression or outside."`
	Reason string `json:"reason"`
	// lasting marks a regression that has outlived the version that it came with.
	lasting bool
}

// PatternOf reads the pattern in an incident's tracks.
func PatternOf(s *history.Snapshot, tracks []Track) Pattern {
	var sudden []Track
	var bad, good, before int
	for _, track := range tracks {
		bad, good, before = bad+track.Bad, good+track.Good, before+track.GoodBefore
		if track.LastGood != nil && track.FirstBad.Started.Sub(tracks[0].FirstBad.Started) <= atOnce {
			sudden = append(sudden, track)
		}
	}
	if len(sudden) < 2 || bad < leastBad || before < leastBad || !mostlyBad(bad, good) {
		return Pattern{}
	}
	releases := distinct(tracks, func(run *history.Run) string { return run.Info.Release })
	if inUnrelatedReleases(s, sudden) {
		return Pattern{Kind: Outside, Reason: fmt.Sprintf("It began within a day in releases %s, which no one change reaches at once.", strings.Join(releases, ", "))}
	}
	unchanged := slices.DeleteFunc(slices.Clone(sudden), func(t Track) bool {
		return ci.ParsePayload(t.FirstBad.Payload).Tag == "" || t.LastGood.Payload != t.FirstBad.Payload || t.LastGood.TestBinary != t.FirstBad.TestBinary || t.Good > 0
	})
	if len(unchanged) >= leastJobs && len(unchanged) == len(sudden) {
		return Pattern{Kind: Outside, Reason: fmt.Sprintf("It began within a day in %d jobs, each of which had passed with the same payload.", len(unchanged))}
	}
	lastGood, firstBad := Onset(s, tracks)
	platforms := distinct(tracks, func(run *history.Run) string { return run.Info.Platform })
	if lastGood == nil || version(lastGood) == version(firstBad) || len(releases) > 1 || len(platforms) < 2 {
		return Pattern{}
	}
	began := firstBad.Payload
	if began == "" {
		began = fmt.Sprintf("commit %.10s", firstBad.Commit)
	}
	return Pattern{
		Kind: Regression, Reason: fmt.Sprintf("It began with %s, on %s, and in one release only.", began, strings.Join(platforms, ", ")),
		lasting: slices.ContainsFunc(tracks, func(t Track) bool { return t.LastBad.Started.Sub(firstBad.Started) > atOnce }),
	}
}

func mostlyBad(bad, good int) bool { return 2*good <= bad }

// pattern is PatternOf its tracks. Most incidents are flakes, and it gives up on those after a track or two.
func (s *struck) pattern() Pattern {
	var tracks []Track
	good := 0
	for track := range s.tracks {
		if tracks, good = append(tracks, track), good+track.Good; !mostlyBad(s.runs, good) {
			return Pattern{}
		}
	}
	return PatternOf(s.Snapshot, tracks)
}

func distinct(tracks []Track, of func(*history.Run) string) []string {
	values := map[string]bool{}
	for _, track := range tracks {
		values[of(track.FirstBad)] = true
	}
	delete(values, "")
	return slices.Sorted(maps.Keys(values))
}

// inUnrelatedReleases looks for two releases with a third between them. Neighbours prove nothing:
// they share a branch until the newer is cut, and its upgrade jobs install the older.
func inUnrelatedReleases(s *history.Snapshot, tracks []Track) bool {
	releases := distinct(tracks, func(run *history.Run) string { return run.Info.Release })
	for _, track := range tracks {
		newer, ok := parseRelease(track.FirstBad.Info.Release)
		for _, name := range releases {
			if older, named := parseRelease(name); ok && named && !strings.Contains(track.FirstBad.Job, name) && apart(s, older, newer) {
				return true
			}
		}
	}
	return false
}

type release struct{ major, minor int }

func parseRelease(name string) (r release, ok bool) {
	_, err := fmt.Sscanf(name, "%d.%d", &r.major, &r.minor)
	return r, err == nil
}

func apart(s *history.Snapshot, older, newer release) bool {
	if older.major >= newer.major {
		return older.major == newer.major && newer.minor-older.minor >= 2
	}
	// The last release of one major version may be built from the same branch as the first of the next.
	return slices.ContainsFunc(s.JobNames(), func(job string) bool {
		between, ok := parseRelease(s.RunsOfJob(job)[0].Info.Release)
		return ok && between.major == older.major && between.minor-older.minor >= 2
	})
}

// Settle lets each incident's pattern decide what its text could not. It is a stage of building a snapshot.
func Settle(s *history.Snapshot) {
	incidents := slicex.Filter(In(s).Incidents, func(incident *Incident) bool {
		led := 0
		for _, m := range incident.Members {
			led += m.led
		}
		return led >= leastBad
	})
	patterns := make([]Pattern, len(incidents))
	history.Each(len(incidents), 4, func(i int) { patterns[i] = struckBy(s, incidents[i]).pattern() })
	for i, incident := range incidents {
		pattern := patterns[i]
		if pattern.Kind == "" {
			continue
		}
		for _, m := range incident.Causes() {
			for f := range m.Failures.All() {
				if label, basis := pattern.label(f); label != "" {
					f.SetLabel(label, ci.Medium, basis)
					m.Group.Reason = pattern.Reason
				}
			}
		}
	}
}

func (p Pattern) label(f history.Failure) (ci.Label, history.Basis) {
	switch label := f.Label(); {
	case f.InSource, label == ci.PlacementBug, label == ci.TestAccountingBug:
	case p.Kind == Outside && label.Infra() && !f.Infra():
		return label, history.FollowsClock
	case p.Kind == Outside && !label.Infra():
		return ci.InfraError, history.FollowsClock
	// An outage also begins with whichever payload was under test, but it passes.
	case p.Kind == Regression && (label == ci.Unclassified || label.Infra() && !f.External && p.lasting):
		return ci.CodeFailure, history.FollowsChange
	}
	return "", history.TextAlone
}
