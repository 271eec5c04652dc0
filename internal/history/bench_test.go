package history_test

import (
	"testing"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/historytest"
)

func BenchmarkSnapshot(b *testing.B) {
	w := historytest.Large(20_000)
	for b.Loop() {
		w.Snapshot()
	}
}

func BenchmarkImpacts(b *testing.B) {
	s := historytest.Large(20_000).Snapshot()
	var filter history.Filter
	for b.Loop() {
		filter.Since = filter.Since.Add(1) // a new key, so that nothing is memoised
		s.Impacts(filter)
	}
}
