// Package historytest makes up runs for the tests of history.
package historytest

import (
	"fmt"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// Epoch is when every world begins.
var Epoch = time.Date(2026, 5, 1, 0, 0, 0, 0, time.UTC)

// HoursIn returns a time after Epoch.
func HoursIn(hours float64) time.Time { return Epoch.Add(time.Duration(hours * float64(time.Hour))) }

// World makes up stored runs, each of which lists tests 1 to worldTests.
type World struct {
	Records  []*history.Record
	Curation history.Curation
	// Tests can name more.
	Tests history.Catalog

	speller history.Speller
}

const worldTests = 20

// Fault is a failure of test 1.
func Fault(group ci.GroupID, label ci.Label, confidence ci.Confidence) history.StoredFailure {
	return history.StoredFailure{Group: group, Test: 1, Class: &history.Class{
		Kind: ci.KindTest, Stage: ci.StageTest, Rule: fmt.Sprint("rule-", int(group)), RuleLabel: label, RuleConfidence: confidence,
	}}
}

// Assertion is a plain code failure of test 1.
func Assertion(group ci.GroupID) history.StoredFailure {
	return Fault(group, ci.CodeFailure, ci.Medium)
}

// Flaked returns the failure as a flake.
func Flaked(failure history.StoredFailure) history.StoredFailure {
	failure.Class = new(*failure.Class)
	failure.Flaked = true
	return failure
}

// Periodic adds a run that starts at the given hour and lasts ten minutes.
func (w *World) Periodic(job string, hour float64, failures ...history.StoredFailure) *history.Record {
	record := &history.Record{ID: history.RunID(len(w.Records) + 1), Listed: roaring.New(), Skipped: roaring.New()}
	record.Listed.AddRange(1, worldTests+1)
	record.Run = ci.Run{
		Job: job, Path: fmt.Sprint("logs/", job, "/", record.ID), Type: ci.Periodic, Result: ci.RunSuccess,
		Started: HoursIn(hour), Finished: HoursIn(hour).Add(10 * time.Minute),
	}
	for i, failure := range failures {
		failure.Ordinal = int32(i)
		w.speller.Add(record, failure)
		if !failure.Flaked {
			record.Result = ci.RunFailure
		}
	}
	w.Records = append(w.Records, record)
	return record
}

// Presubmit adds a blocking run of a pull request of org/repo, at commit "a".
func (w *World) Presubmit(job string, pull int, hour float64, failures ...history.StoredFailure) *history.Record {
	record := w.Periodic(job, hour, failures...)
	record.Type, record.Repo, record.Pulls, record.Info.Blocking = ci.Presubmit, "org/repo", []ci.Pull{{Number: pull, SHA: "a"}}, true
	return record
}

// Correct adds a correction.
func (w *World) Correct(change history.Change) {
	w.Curation.Corrections = append(w.Curation.Corrections, history.Correction{ID: int64(len(w.Curation.Corrections) + 1), Actor: "cop", At: Epoch, Change: change})
}

// Snapshot judges the runs so far.
func (w *World) Snapshot() *history.Snapshot {
	for _, record := range w.Records {
		record.SetTests(record.Listed, record.Skipped)
	}
	if w.Tests.Len() > 0 {
		return history.New(w.Records, w.Tests, w.Curation)
	}
	var tests []history.Test
	for id := range history.TestID(worldTests) {
		tests = append(tests, history.Test{ID: id + 1, Name: fmt.Sprint("test ", id+1)})
	}
	return history.New(w.Records, history.Catalog{}.With(tests), w.Curation)
}

// FirstFailure returns a run's leading failure.
func FirstFailure(s *history.Snapshot, record *history.Record) history.Failure {
	return s.Run(record.ID).FailureAt(0)
}

// Play adds a run of a job for each letter, an hour after the world's last. Test 1
// passes (.), fails (F), fails for another cause (G), flakes (f), meets infra (I) or is skipped (s).
// With a pull request's number the runs are presubmits, all at one commit.
func (w *World) Play(job string, pull int, letters string) (runs []*history.Record) {
	for _, letter := range letters {
		failures := map[rune][]history.StoredFailure{
			'F': {Assertion(1)}, 'G': {Assertion(2)}, 'f': {Flaked(Assertion(1))}, 'I': {Fault(3, ci.InfraError, ci.High)},
		}[letter]
		hour := float64(len(w.Records))
		if pull == 0 {
			runs = append(runs, w.Periodic(job, hour, failures...))
		} else {
			runs = append(runs, w.Presubmit(job, pull, hour, failures...))
			runs[len(runs)-1].Pulls[0].SHA = fmt.Sprint("head-", pull)
		}
		if letter == 's' {
			runs[len(runs)-1].Skipped.Add(1)
		}
	}
	return runs
}

// PlayPulls adds a presubmit run for each letter, each of a new pull request.
func (w *World) PlayPulls(job, letters string) {
	for _, letter := range letters {
		w.Play(job, 1000+len(w.Records), string(letter))
	}
}

// Dots is n passes for Play.
func Dots(n int) string { return strings.Repeat(".", n) }
