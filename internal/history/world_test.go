package history_test

import (
	"fmt"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

var epoch = time.Date(2026, 5, 1, 0, 0, 0, 0, time.UTC)

func hoursIn(hours float64) time.Time { return epoch.Add(time.Duration(hours * float64(time.Hour))) }

// world makes up stored runs, each of which lists tests 1 to worldTests.
type world struct {
	records  []*history.Record
	curation history.Curation
}

const worldTests = 20

func fault(group ci.GroupID, label ci.Label, confidence ci.Confidence) history.StoredFailure {
	return history.StoredFailure{Group: group, Test: 1, Class: &history.Class{
		Kind: ci.KindTest, Stage: ci.StageTest, Rule: fmt.Sprint("rule-", int(group)), RuleLabel: label, RuleConfidence: confidence,
	}}
}

func assertion(group ci.GroupID) history.StoredFailure {
	return fault(group, ci.CodeFailure, ci.Medium)
}

func flaked(failure history.StoredFailure) history.StoredFailure {
	failure.Class = new(*failure.Class)
	failure.Flaked = true
	return failure
}

// periodic adds a run that starts at the given hour and lasts ten minutes.
func (w *world) periodic(job string, hour float64, failures ...history.StoredFailure) *history.Record {
	record := &history.Record{ID: history.RunID(len(w.records) + 1), Listed: roaring.New(), Skipped: roaring.New()}
	record.Listed.AddRange(1, worldTests+1)
	record.Run = ci.Run{
		Job: job, Path: fmt.Sprint("logs/", job, "/", record.ID), Type: ci.Periodic, Result: ci.RunSuccess,
		Started: hoursIn(hour), Finished: hoursIn(hour).Add(10 * time.Minute),
	}
	for i, failure := range failures {
		failure.Ordinal = int32(i)
		record.Stored = append(record.Stored, failure)
		if !failure.Flaked {
			record.Result = ci.RunFailure
		}
	}
	w.records = append(w.records, record)
	return record
}

func (w *world) presubmit(job string, pull int, hour float64, failures ...history.StoredFailure) *history.Record {
	record := w.periodic(job, hour, failures...)
	record.Type, record.Repo, record.Pulls, record.Info.Blocking = ci.Presubmit, "org/repo", []ci.Pull{{Number: pull, SHA: "a"}}, true
	return record
}

func (w *world) correct(change history.Change) {
	w.curation.Corrections = append(w.curation.Corrections, history.Correction{Actor: "cop", At: epoch, Change: change})
}

func (w *world) snapshot() *history.Snapshot {
	var tests []history.Test
	for id := range history.TestID(worldTests) {
		tests = append(tests, history.Test{ID: id + 1, Name: fmt.Sprint("test ", id+1)})
	}
	return history.New(w.records, history.Catalog{}.With(tests), w.curation)
}

func firstFailure(s *history.Snapshot, record *history.Record) *history.Failure {
	return &s.Run(record.ID).Failures[0]
}
