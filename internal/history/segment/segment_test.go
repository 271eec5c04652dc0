package segment_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/historytest"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

func TestASegmentGivesBackItsRuns(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var w historytest.World
		for range rapid.IntRange(0, 5).Draw(t, "stretches") {
			w.Play(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "job"), rapid.IntRange(0, 2).Draw(t, "pull"), rapid.StringMatching(`[.FGfI]{1,6}`).Draw(t, "runs"))
		}
		for _, record := range w.Records {
			record.Listed, record.Skipped, record.Info = nil, nil, ci.Job{}
			record.ListedSet[0], record.Private = rapid.Byte().Draw(t, "set"), rapid.Bool().Draw(t, "private")
			if len(record.Stored) > 0 && rapid.Bool().Draw(t, "read again") {
				record.Stored[0].Ordinal, record.Stored[0].Wraps, record.Warnings = 7, 1, []string{"cut short"}
			}
		}
		packed, err := segment.Encode(w.Records)
		if err != nil {
			t.Fatal(err)
		}
		got, err := segment.Decode(packed)
		if err != nil || !slices.EqualFunc(got, w.Records, sameRecord) {
			t.Fatalf("got %+v, %v; want %+v", got, err, w.Records)
		}

		packed[rapid.IntRange(0, len(packed)-1).Draw(t, "place")] ^= rapid.ByteRange(1, 255).Draw(t, "damage")
		if damaged, err := segment.Decode(packed); err == nil && !reflect.DeepEqual(damaged, got) {
			t.Fatalf("damage went unnoticed: %+v", damaged)
		}
	})
}

func TestWeeksStartOnMonday(t *testing.T) {
	for day := range 14 {
		at := time.Date(2026, 5, 4+day, 23, 59, 0, 0, time.UTC)
		if monday := segment.DayOf(at).Monday().Start(); monday.Weekday() != time.Monday || monday.Day() != 4+day/7*7 {
			t.Errorf("the week of %v starts at %v", at, monday)
		}
	}
}

// BenchmarkDay packs and unpacks a day of Kubernetes' size.
func BenchmarkDay(b *testing.B) {
	w := historytest.Large(1400)
	packed, err := segment.Encode(w.Records)
	if err != nil {
		b.Fatal(err)
	}
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_, _ = segment.Encode(w.Records)
		}
		b.ReportMetric(float64(len(packed)), "bytes")
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			_, _ = segment.Decode(packed)
		}
	})
}

func sameRecord(a, b *history.Record) bool {
	spelledOut := func(record history.Record) (history.Record, []history.StoredFailure) {
		var failures []history.StoredFailure
		for position := range record.Stored {
			failures = append(failures, record.StoredAt(position))
		}
		record.Stored, record.Dictionary = nil, nil
		return record, failures
	}
	runA, failuresA := spelledOut(*a)
	runB, failuresB := spelledOut(*b)
	return reflect.DeepEqual(runA, runB) && reflect.DeepEqual(failuresA, failuresB)
}
