package store

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sync/errgroup"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/search"
)

// TextKind picks the texts that a scan reads.
type TextKind int

// The kinds of text.
const (
	// FailureText is one text for each run: under a "# SUITE.NAME" line, each
	// failure's message and evidence lines.
	FailureText TextKind = iota
	// OutputText is one text for each failure that has output.
	OutputText
	// BuildLogText is one text for each failed run.
	BuildLogText
)

// textsOfRun lists (ordinal, text id) for the run wanted.id.
var textsOfRun = [...]string{
	FailureText:  `SELECT 0, failure_text FROM runs WHERE id = wanted.id`,
	OutputText:   `SELECT ordinal, output_text FROM failures WHERE run_id = wanted.id`,
	BuildLogText: `SELECT 0, file_texts[1] FROM runs WHERE id = wanted.id AND files->0->>'part' = 'build_log'`,
}

const (
	scanChunk   = 128
	maxScanners = 4
)

// TextOwner is where a text belongs. Ordinal is set only for OutputText.
type TextOwner struct {
	Run     history.RunID
	Ordinal int32
}

// ScanTexts calls visit, from several goroutines, with each text of the runs that
// the pattern may match, and with all who own that text. It starts at the first run.
func (s *Store) ScanTexts(ctx context.Context, kind TextKind, runs []history.RunID, pattern *search.Pattern, visit func(owners []TextOwner, text string) error) error {
	scanners, ctx := errgroup.WithContext(ctx)
	scanners.SetLimit(min(runtime.GOMAXPROCS(0), maxScanners))
	for chunk := range slices.Chunk(runs, scanChunk) {
		scanners.Go(func() error {
			owners, err := s.candidates(ctx, kind, chunk, pattern)
			if err != nil || len(owners) == 0 {
				return err
			}
			return eachText(ctx, s.pool, sortedIDs(owners), func(id contentID, text string) error { return visit(owners[id], text) })
		})
	}
	return scanners.Wait()
}

func (s *Store) candidates(ctx context.Context, kind TextKind, runs []history.RunID, pattern *search.Pattern) (map[contentID][]TextOwner, error) {
	owners := map[contentID][]TextOwner{}
	var owner TextOwner
	var id contentID
	var filter pgtype.DriverBytes
	rows, _ := s.pool.Query(ctx, `SELECT wanted.id, owned.ordinal, owned.id, t.filter FROM unnest($1::int[]) AS wanted (id),
		LATERAL (`+textsOfRun[kind]+` OFFSET 0) AS owned (ordinal, id),
		LATERAL (SELECT filter FROM texts WHERE id = owned.id OFFSET 0) AS t`, runs)
	_, err := pgx.ForEachRow(rows, []any{(*int32)(&owner.Run), &owner.Ordinal, &id, &filter}, func() error {
		if pattern.MayMatch(filter) {
			owners[id] = append(owners[id], owner)
		}
		return nil
	})
	return owners, err
}

// MatchFailures returns, sorted, the failures of the runs whose message or
// evidence lines the pattern matches. A test's name is not part of either.
func (s *Store) MatchFailures(ctx context.Context, runs []history.RunID, pattern *search.Pattern) ([]history.FailureID, error) {
	var mu sync.Mutex
	lineStarts := map[history.RunID][]int{}
	err := s.ScanTexts(ctx, FailureText, runs, pattern, func(owners []TextOwner, text string) error {
		var starts []int
		for line := range pattern.Lines(ctx, text) {
			starts = append(starts, line.Start)
		}
		if len(starts) > 0 {
			mu.Lock()
			defer mu.Unlock()
			for _, owner := range owners {
				lineStarts[owner.Run] = starts
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}

	var matched []history.FailureID
	var run, ordinal int32
	var start, end int
	rows, _ := s.pool.Query(ctx, `SELECT f.* FROM unnest($1::int[]) AS wanted (id), LATERAL (
		SELECT run_id, ordinal, text_start, text_end FROM failures WHERE run_id = wanted.id OFFSET 0) AS f`,
		slices.Sorted(maps.Keys(lineStarts)))
	_, err = pgx.ForEachRow(rows, []any{&run, &ordinal, &start, &end}, func() error {
		starts := lineStarts[history.RunID(run)]
		if i, _ := slices.BinarySearch(starts, start); i < len(starts) && starts[i] < end {
			matched = append(matched, history.NewFailureID(history.RunID(run), ordinal))
		}
		return nil
	})
	slices.Sort(matched)
	return matched, err
}
