package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/classify"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/classify/triage"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// bugClues is what a failure must have to be like one bug.
type bugClues struct {
	// clues are those of its causes and of its text.
	clues    []*signature.Clues
	pattern  *search.Pattern
	testName string
	tests    []history.TestID
}

// clueCache holds the clues of the bugs' examples and texts, as of the last board.
type clueCache struct {
	mu        sync.Mutex
	ofFailure map[reading]*signature.Clues
	ofText    map[string][]signature.Clues
}

// reading is a failure as a member of one group, since new rules that change its clues change that too.
type reading struct {
	id    history.FailureID
	group ci.GroupID
}

func (s *bugState) examples(yield func(reading) bool) {
	for i, id := range s.CauseExamples {
		if !yield(reading{id, s.Causes[i]}) {
			return
		}
	}
}

// cluesOfBugs returns the clues of each of a board's bugs. names looks their tests up.
func (v *view) cluesOfBugs(ctx context.Context, board *bugBoard, names *history.Snapshot) ([]bugClues, error) {
	cache := &v.bugs.clues[v.audience()]
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if board.clues != nil {
		return board.clues, nil
	}
	ofFailure, ofText := make(map[reading]*signature.Clues, len(cache.ofFailure)), map[string][]signature.Clues{}
	var unread []reading
	for _, known := range board.bugs {
		for example := range known.state.examples {
			if _, seen := ofFailure[example]; !seen {
				if ofFailure[example] = cache.ofFailure[example]; ofFailure[example] == nil {
					unread = append(unread, example)
				}
			}
		}
	}
	// A verdict holds all of its evidence, so only some are read at a time.
	slices.SortFunc(unread, func(a, b reading) int { return cmp.Compare(a.id, b.id) })
	for some := range slices.Chunk(unread, MaxLimit) {
		verdicts, err := v.service.store.Verdicts(ctx, slicex.Map(some, func(example reading) history.FailureID { return example.id }))
		if err != nil {
			return nil, err
		}
		for _, example := range some {
			ofFailure[example] = new(signature.CluesOf(new(verdicts[example.id])))
		}
	}
	all := make([]bugClues, len(board.bugs))
	for i, known := range board.bugs {
		all[i] = bugClues{pattern: board.list.patterns[store.PatternIDOf(known.Match.Pattern)], testName: signature.TestName(known.Match.Test), tests: testsNamed(names, known.Match.Test)}
		for example := range known.state.examples {
			all[i].clues = append(all[i].clues, ofFailure[example])
		}
		clues, cached := cache.ofText[known.Text]
		if !cached {
			if clues, cached = ofText[known.Text]; !cached {
				var err error
				if clues, err = cluesOfText(ctx, known.Text); err != nil {
					return nil, err
				}
			}
		}
		ofText[known.Text] = clues
		for k := range clues {
			all[i].clues = append(all[i].clues, &clues[k])
		}
	}
	cache.ofFailure, cache.ofText, board.clues = ofFailure, ofText, all
	return all, nil
}

var builtInRules = sync.OnceValues(func() (*classify.Classifier, error) { return classify.New() })

// cluesOfText reads a bug's description as if it were a pasted log.
func cluesOfText(ctx context.Context, text string) ([]signature.Clues, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	classifier, err := builtInRules()
	if err != nil {
		return nil, err
	}
	analysis, err := triage.New(classifier).Loose(ctx, "", []triage.File{triage.BytesFile("text", []byte(text))})
	if _, unreadable := errors.AsType[*triage.InputError](err); unreadable {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	clues := slicex.Map(oneOfEachCause(analysis.Failures), func(f ci.Failure) signature.Clues { return signature.CluesOf(&f.Verdict) })
	if slices.ContainsFunc(analysis.Failures, func(f ci.Failure) bool { return f.Verdict.Confidence.Sure() }) {
		return clues, nil
	}
	// People quote an error amid prose, without the runner's words that would mark it.
	for line := range strings.Lines(text) {
		if len(clues) < maxTextLines && len(signature.Keywords(line)) > 1 {
			clues = append(clues, signature.CluesOf(&ci.Verdict{Cause: line}))
		}
	}
	return clues, nil
}
