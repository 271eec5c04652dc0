package store

import (
	"slices"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

func TestAFullFilterCacheKeepsTheNewestDays(t *testing.T) {
	var cache filterCache
	filters := []runFilters{make(runFilters, maxFilterCache/4)}
	var runs []SearchedRun
	for n, day := range []segment.Day{0, 4, 1, 6, 2, 5, 5, 3} {
		runs = append(runs, SearchedRun{ID: history.RunID(day), Day: day, Revision: int64(n)})
		_, missing := cache.get(0, logPage, runs[n:])
		cache.keep(0, logPage, runs[n:], filters, missing)
	}
	// The days 4 to 6 fit, and of the run that changed only the later revision counts.
	if _, missing := cache.get(0, logPage, runs); !slices.Equal(missing, []int{0, 2, 4, 5, 7}) || cache.size > maxFilterCache {
		t.Errorf("the cache has %d bytes, and lacks the runs at %v", cache.size, missing)
	}
}
