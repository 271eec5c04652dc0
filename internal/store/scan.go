package store

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// A scan tests the filters of filterChunk runs at a time. It reads the pages of a batch of runs
// in one query: few in a small scan, so that it spreads over the cores, and more in a large one.
const (
	filterChunk = 512
	minBatch    = 8
	maxBatch    = 128
)

// SearchedRun is a run to search. Day and Revision are those of its history.Record. Where
// they are unknown, or the search is not likely to be followed by another, both are zero.
type SearchedRun struct {
	ID       history.RunID
	Day      segment.Day
	Revision int64
}

func searchedOnce(runs []history.RunID) []SearchedRun {
	return slicex.Map(runs, func(id history.RunID) SearchedRun { return SearchedRun{ID: id} })
}

// searchedParts gives the part that the pages of each kind hold for a search.
var searchedParts = []ci.Part{failurePage: ci.PartMessage, outputPage: ci.PartOutput, logPage: ci.PartBuildLog}

func kindsOf(parts []ci.Part) []pageKind {
	return slicex.Map(parts, func(part ci.Part) pageKind { return pageKind(slices.Index(searchedParts, part)) })
}

// scanners bounds the connections and the pages that all scans together hold.
var scanners = semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), 4)))

// scan calls read, in parallel, for a batch of runs at a time, from the first on. read gets, by
// run and then by kind, those of their pages whose filters do not rule out a match of one of the patterns.
func (s *Store) scan(ctx context.Context, kinds []pageKind, runs []SearchedRun, patterns []*search.Pattern, read func(context.Context, []pageKey) error) error {
	restores, err := s.Restores(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	start := func(batch []pageKey) error {
		err := scanners.Acquire(ctx, 1)
		if err == nil {
			group.Go(func() error {
				defer scanners.Release(1)
				return read(ctx, batch)
			})
		}
		return err
	}
	var batch []pageKey
	inBatch, batchSize := 0, min(max(len(runs)/16, minBatch), maxBatch)
	for pages, failed := range s.candidates(ctx, restores, kinds, runs, patterns) {
		if batch, inBatch, err = append(batch, pages...), inBatch+1, failed; err == nil && inBatch == batchSize {
			batch, inBatch, err = nil, 0, start(batch)
		}
		if err != nil {
			break
		}
	}
	if err == nil && len(batch) > 0 {
		err = start(batch)
	}
	return cmp.Or(group.Wait(), err)
}

// candidates lends, for each run that has any, the pages that may hold a match.
func (s *Store) candidates(ctx context.Context, restores int64, kinds []pageKind, runs []SearchedRun, patterns []*search.Pattern) iter.Seq2[[]pageKey, error] {
	return func(yield func([]pageKey, error) bool) {
		var pages []pageKey
		filters := make([][]runFilters, len(kinds))
		for chunk := range slices.Chunk(runs, filterChunk) {
			for k, kind := range kinds {
				var err error
				if filters[k], err = s.filtersOf(ctx, restores, kind, chunk); err != nil {
					yield(nil, err)
					return
				}
			}
			for i, run := range chunk {
				pages = pages[:0]
				for k, kind := range kinds {
					for number, filter := range filters[k][i].all() {
						if mayMatch(patterns, kind, filter) {
							pages = append(pages, pageKey{run.ID, kind, number})
						}
					}
				}
				if len(pages) > 0 && !yield(pages, nil) {
					return
				}
			}
		}
	}
}

func mayMatch(patterns []*search.Pattern, kind pageKind, filter []byte) bool {
	return slices.ContainsFunc(patterns, func(p *search.Pattern) bool {
		return p.MayMatch(filter) || kind == failurePage && p.InSummary() != nil && p.InSummary().MayMatch(filter)
	})
}

// readPages lends visit each page that is still there, in order.
func (s *Store) readPages(ctx context.Context, keys []pageKey, visit func(pageKey, *page) error) error {
	runs, kinds, numbers := make([]int32, len(keys)), make([]int16, len(keys)), make([]int32, len(keys))
	for i, key := range keys {
		runs[i], kinds[i], numbers[i] = int32(key.run), int16(key.kind), key.number
	}
	rows, _ := s.pool.Query(ctx, `SELECT wanted.*, p.body FROM unnest($1::int[], $2::smallint[], $3::int[]) AS wanted (run_id, kind, number), LATERAL (
		SELECT body FROM pages WHERE run_id = wanted.run_id AND kind = wanted.kind AND number = wanted.number OFFSET 0) AS p`, runs, kinds, numbers)
	return eachPage(rows, func(key pageKey, p *page) error { return cmp.Or(visit(key, p), ctx.Err()) })
}

// MatchRuns is SearchRuns in one part, for a caller that knows only the runs' ids.
func (s *Store) MatchRuns(ctx context.Context, part ci.Part, runs []history.RunID, pattern *search.Pattern) ([]history.RunID, error) {
	return s.SearchRuns(ctx, []ci.Part{part}, searchedOnce(runs), pattern)
}

// SearchRuns returns the runs that have a line in those parts which the pattern matches. Messages come
// with their tests' names, evidence and summaries. With an error, it returns the runs found until then.
func (s *Store) SearchRuns(ctx context.Context, parts []ci.Part, runs []SearchedRun, pattern *search.Pattern) ([]history.RunID, error) {
	var mu sync.Mutex
	var all []history.RunID
	err := s.scan(ctx, kindsOf(parts), runs, []*search.Pattern{pattern}, func(ctx context.Context, pages []pageKey) (err error) {
		// One match settles a run, so each round reads only a few more pages of the runs still open.
		matched := map[history.RunID]bool{}
		for perRun := 1; len(pages) > 0 && err == nil; perRun *= 2 {
			var round []pageKey
			round, pages = takePerRun(pages, perRun)
			err = s.readPages(ctx, round, func(key pageKey, p *page) error {
				if !matched[key.run] && p.matches(ctx, key.kind, pattern) {
					mu.Lock()
					defer mu.Unlock()
					matched[key.run], all = true, append(all, key.run)
				}
				return nil
			})
			pages = slices.DeleteFunc(pages, func(key pageKey) bool { return matched[key.run] })
		}
		return err
	})
	return all, err
}

func takePerRun(pages []pageKey, n int) (taken, rest []pageKey) {
	for i, key := range pages {
		if i < n || pages[i-n].run != key.run {
			taken = append(taken, key)
		} else {
			rest = append(rest, key)
		}
	}
	return taken, rest
}

// section returns the stretch of a page that some neighbouring spans cover.
func section(spans []span) span {
	if len(spans) == 0 {
		return span{}
	}
	return span{start: spans[0].start, end: spans[len(spans)-1].end}
}

// spanAt returns the index of the one among neighbouring spans that an offset lies in.
func spanAt(spans []span, offset int) int {
	return max(0, sort.Search(len(spans), func(i int) bool { return spans[i].start > offset })-1)
}

func (p *page) matches(ctx context.Context, kind pageKind, pattern *search.Pattern) bool {
	has := func(pattern *search.Pattern, in span) bool {
		for range pattern.Lines(ctx, p.at(in)) {
			return true
		}
		return false
	}
	if kind == failurePage {
		return has(pattern, section(p.blocks())) || pattern.InSummary() != nil && has(pattern.InSummary(), section(p.summaries()))
	}
	for i, read := 0, 0; i < p.textCount(); i++ {
		// A body that several failures share lies before the last one read.
		if body := p.body(i); body.start >= read {
			if read = body.end; has(pattern, body) {
				return true
			}
		}
	}
	return false
}
