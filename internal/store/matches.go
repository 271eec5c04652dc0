package store

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// PatternID is a hash of a pattern's text.
type PatternID uint64

// PatternIDOf returns the id of a pattern's text.
func PatternIDOf(text string) PatternID { return PatternID(xxhash.Sum64String(text)) }

// Matches holds, for each pattern that was looked for, the failures that it matches.
type Matches map[PatternID][]history.FailureID

// Matches returns the failures of a day that each pattern matches, and stores them in place of
// those of other patterns. It reads only the texts that it has not read for a pattern before.
// What a pattern matched in a run stays when the run expires.
func (s *Store) Matches(ctx context.Context, day *segment.Segment, patterns map[PatternID]*search.Pattern) (Matches, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	known, revision, err := s.storedMatches(ctx, day.Day)
	if err != nil {
		return nil, err
	}
	var withText, changed []history.RunID
	kept := map[history.RunID]bool{}
	for _, record := range day.Records {
		kept[record.ID] = record.Expired || record.Revision <= revision
		if !record.Expired && len(record.Stored) > 0 {
			if withText = append(withText, record.ID); !kept[record.ID] {
				changed = append(changed, record.ID)
			}
		}
	}
	matches := make(Matches, len(patterns))
	var familiar, fresh []PatternID
	for id := range patterns {
		if failures, lookedFor := known[id]; lookedFor {
			matches[id], familiar = slices.DeleteFunc(failures, func(f history.FailureID) bool { return !kept[f.Run()] }), append(familiar, id)
		} else {
			matches[id], fresh = nil, append(fresh, id)
		}
	}
	if err := errors.Join(s.addMatches(ctx, matches, changed, familiar, patterns), s.addMatches(ctx, matches, withText, fresh, patterns)); err != nil {
		return nil, err
	}
	if revision >= day.Revision && len(fresh) == 0 {
		return matches, nil
	}
	body, err := segment.Pack(&matches)
	if err != nil {
		return nil, err
	}
	return matches, s.execUnhurried(ctx, `INSERT INTO matches AS known SELECT day, $2, $3 FROM segments WHERE day = $1 FOR KEY SHARE
		ON CONFLICT (day) DO UPDATE SET revision = $2, body = $3 WHERE known.revision <= $2`, day.Day, day.Revision, body)
}

// storedMatches takes a missing or damaged row for one that holds nothing.
func (s *Store) storedMatches(ctx context.Context, day segment.Day) (known Matches, revision int64, err error) {
	var body []byte
	err = s.pool.QueryRow(ctx, `SELECT revision, body FROM matches WHERE day = $1`, day).Scan(&revision, &body)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, 0, err
	}
	if whole := segment.Unpack(body, &known) == nil; !whole {
		return nil, 0, nil
	}
	return known, revision, nil
}

func (s *Store) addMatches(ctx context.Context, matches Matches, runs []history.RunID, ids []PatternID, patterns map[PatternID]*search.Pattern) error {
	if len(runs) == 0 || len(ids) == 0 {
		return nil
	}
	found, err := s.MatchFailures(ctx, runs, slicex.Map(ids, func(id PatternID) *search.Pattern { return patterns[id] }))
	for i, failures := range found {
		matches[ids[i]] = append(matches[ids[i]], failures...)
	}
	return err
}

// MatchFailures returns, for each pattern, the sorted failures of the runs whose message, evidence lines
// or summary it matches. A test's name is not part of those. It reads each text once for all patterns.
func (s *Store) MatchFailures(ctx context.Context, runs []history.RunID, patterns []*search.Pattern) ([][]history.FailureID, error) {
	var mu sync.Mutex
	matched := make([][]history.FailureID, len(patterns))
	inBlocks, inSummaries := search.NewSet(patterns), search.NewSet(slicex.Map(patterns, (*search.Pattern).InSummary))
	err := s.scan(ctx, []pageKind{failurePage}, searchedOnce(runs), patterns, func(ctx context.Context, pages []pageKey) error {
		return s.readPages(ctx, pages, func(key pageKey, p *page) error {
			add := func(pattern int, in span) {
				mu.Lock()
				defer mu.Unlock()
				id, known := history.NewFailureID(key.run, in.ordinal), matched[pattern]
				if len(known) == 0 || known[len(known)-1] != id {
					matched[pattern] = append(known, id)
				}
			}
			blocks, summaries := p.blocks(), p.summaries()
			for pattern, line := range inBlocks.Lines(ctx, p.at(section(blocks))) {
				if block := blocks[spanAt(blocks, line.Start)]; line.Start > block.start {
					add(pattern, block)
				}
			}
			for pattern, line := range inSummaries.Lines(ctx, p.at(section(summaries))) {
				add(pattern, summaries[spanAt(summaries, summaries[0].start+line.Start)])
			}
			return nil
		})
	})
	for i := range matched {
		slices.Sort(matched[i])
		matched[i] = slices.Compact(matched[i])
	}
	return matched, err
}
