package query

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// The limits on a search.
const (
	MaxSearchContext = 15
	MaxSearchMatches = 500
	searchTime       = 20 * time.Second
)

var (
	errSearchTime = errors.New("the search ran out of time; narrow it by job or time, or give the pattern a longer literal part")
	errSearchSize = errors.New("the matching lines passed the size limit; narrow the search, or ask for fewer matches or less context")
)

// GrepRequest asks for every matching line, as grep would print them.
type GrepRequest struct {
	Patterns []string
	In       []ci.Part
	Filter   history.Filter
	// Jobs and ExcludeJobs are regular expressions on job names.
	Jobs, ExcludeJobs string
	// Context is the lines before and after a match, and MaxMatches the matches in one text.
	Context, MaxMatches int
	// MaxBytes bounds the text of all blocks together.
	MaxBytes int
}

// GrepResult lists blocks by pattern, then newest run first.
type GrepResult struct {
	Blocks []Block
	// Partial says which limit stopped the search, if one did.
	Partial string
}

// Block is one or more matching lines, with those around them.
type Block struct {
	Pattern string
	Run     *history.Run
	In      ci.Part
	Text    string
}

// Grep searches stored text as ci-search does: each pattern is a regular expression that ignores case unless it holds a capital.
func (s *Service) Grep(ctx context.Context, request GrepRequest) (result GrepResult, err error) {
	var patterns []*search.Pattern
	for _, source := range slices.Compact(slices.Sorted(slices.Values(request.Patterns))) {
		pattern, err := search.CompileSmartCase(source)
		if err != nil {
			return result, invalid("search", "%v", err)
		}
		patterns = append(patterns, pattern)
	}
	in, err := s.scopeOf(ctx, request.Filter)
	if err != nil {
		return result, err
	}
	runs, err := in.runsOfJobs(request.Jobs, request.ExcludeJobs)
	if err != nil {
		return result, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, searchTime, errSearchTime)
	defer cancel()
	byID := make(map[history.RunID]*history.Run, len(runs))
	for _, run := range runs {
		byID[run.ID] = run
	}
	lines, room := store.LineQuery{Parts: request.In, Runs: withText(runs), Around: request.Context, Limit: max(request.MaxMatches, 1)}, request.MaxBytes
	for _, lines.Pattern = range patterns {
		blocks, err := s.findBlocks(limited, lines, byID, &room)
		if result.Blocks = append(result.Blocks, blocks...); err != nil {
			result.Partial, err = limitHit(limited, err)
			return result, err
		}
	}
	if in.leftOut > 0 {
		result.Partial = tooManyRuns(in.leftOut)
	}
	return result, nil
}

func tooManyRuns(leftOut int) string {
	return "the oldest " + ci.Count(leftOut, "run") + " were not searched; narrow the search by job or time"
}

// limitHit tells a search that met one of its limits from one that failed.
func limitHit(ctx context.Context, err error) (reason string, failure error) {
	switch {
	case errors.Is(err, errSearchSize):
		return err.Error(), nil
	case err != nil && errors.Is(context.Cause(ctx), errSearchTime):
		return errSearchTime.Error(), nil
	}
	return "", err
}

// runsOfJobs returns the stored runs whose job matches include and not exclude. Either may be empty.
func (in *scope) runsOfJobs(include, exclude string) ([]*history.Run, error) {
	runs, err := in.storedRuns()
	if err != nil {
		return nil, err
	}
	for _, rule := range []struct {
		field, source string
		wanted        bool
	}{{"jobs", include, true}, {"exclude_jobs", exclude, false}} {
		if rule.source == "" {
			continue
		}
		pattern, err := search.Compile(rule.source)
		if err != nil {
			return nil, invalid(rule.field, "%v", err)
		}
		matches := map[string]bool{}
		runs = slicex.Filter(runs, func(run *history.Run) bool {
			if _, tried := matches[run.Job]; !tried {
				matches[run.Job] = pattern.MatchString(run.Job)
			}
			return matches[run.Job] == rule.wanted
		})
	}
	return runs, nil
}

// withText lists the runs that can have text, newest first, so that a partial answer holds the newest.
func withText(runs []*history.Run) []store.SearchedRun {
	searched := make([]store.SearchedRun, 0, len(runs))
	for _, run := range slices.Backward(runs) {
		if run.FailureCount() > 0 || run.Result != ci.RunSuccess {
			searched = append(searched, store.SearchedRun{ID: run.ID, Day: segment.DayOf(run.Started), Revision: run.Revision})
		}
	}
	return searched
}

// findBlocks takes the size of each block from room. It returns what it found so far together with an error.
func (s *Service) findBlocks(ctx context.Context, lines store.LineQuery, byID map[history.RunID]*history.Run, room *int) (blocks []Block, err error) {
	// Each block also costs a run's address and job in the answer.
	const blockOverhead = 100
	var mu sync.Mutex
	err = s.store.FindLines(ctx, lines, func(hit store.Hit) error {
		mu.Lock()
		defer mu.Unlock()
		if *room -= len(hit.Text) + blockOverhead; *room < 0 {
			return errSearchSize
		}
		blocks = append(blocks, Block{Pattern: lines.Pattern.String(), Run: byID[hit.Run], In: hit.Part, Text: strings.Clone(hit.Text)})
		return nil
	})
	slices.SortStableFunc(blocks, func(a, b Block) int { return history.CompareRuns(b.Run, a.Run) })
	return blocks, err
}
