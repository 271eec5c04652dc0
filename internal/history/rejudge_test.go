package history_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/historytest"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

// allJudged reaches each failure in every way that a snapshot offers.
func allJudged(s *history.Snapshot) (lines []string) {
	add := func(way string, f history.Failure) {
		lines = append(lines, fmt.Sprint(way, f.ID(), f.Group.ID, f.Label(), f.Confidence(), s.Reason(f), f.Group.PartlyReal(), f.Run.Outage != nil, f.Run.In == s))
	}
	for _, run := range s.Runs {
		pull, _ := run.Pull()
		for _, listed := range slices.Concat(s.RunsOfJob(run.Job), s.RunsOfPull(pull), []*history.Run{s.Run(run.ID)}) {
			for f := range listed.Failures() {
				add("run", f)
			}
		}
	}
	lists := append(slicex.Map(s.Groups, func(g *history.Group) history.Failures { return g.Failures }), s.FailuresOfTest(1))
	for _, list := range append(lists, slicex.Map(s.Outages, func(o *history.Outage) history.Failures { return o.Failures })...) {
		for f := range list.All() {
			add("list", f)
		}
	}
	return lines
}

func TestRejudgingIsJudgingAfreshAndLeavesTheLastSnapshotAlone(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		group := func() ci.GroupID { return ci.GroupID(rapid.IntRange(1, 5).Draw(t, "group")) }
		w.Correct(history.Change{Merge: &history.Merge{Group: group(), Into: group()}})
		last := w.Snapshot()
		for range 4 {
			switch start := float64(rapid.IntRange(0, 9).Draw(t, "start")); rapid.IntRange(0, 2).Draw(t, "change") {
			case 0:
				w.Correct(history.Change{Relabel: &history.Relabel{Group: group(), Label: rapid.SampledFrom(ci.Labels[:]).Draw(t, "label")}})
			case 1:
				w.Correct(history.Change{Outage: &history.MarkedOutage{Start: historytest.HoursIn(start), End: historytest.HoursIn(start + 2)}})
			default:
				w.Curation.Corrections = slices.Clip(w.Curation.Corrections[:1])
			}
			before, next := allJudged(last), history.NewOverlay(w.Curation).Rejudge(last)
			if got, want := allJudged(next), allJudged(w.Snapshot()); !slices.Equal(got, want) || !slices.Equal(allJudged(last), before) {
				t.Fatalf("got %q, want %q", got, want)
			}
			last = next
		}
		for _, change := range []history.Change{{Merge: &history.Merge{Group: 6, Into: 1}}, {Alias: &history.Alias{Old: 1, New: 2}}} {
			other := historytest.World{Curation: history.Curation{Corrections: slices.Clone(w.Curation.Corrections)}}
			if other.Correct(change); history.NewOverlay(other.Curation).Rejudge(last) != nil {
				t.Fatalf("the indexes were kept across %+v", change)
			}
		}
	})
}
