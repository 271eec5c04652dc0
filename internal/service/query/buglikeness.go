package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

const (
	maxLikelyBugs = 10
	// maxCompared bounds the causes that are compared, of one log or of one bug.
	maxCompared = 20
	// maxExplained bounds the failures of one log that get bugs of their own.
	maxExplained = 200
	// maxTextLines bounds the lines of a bug's text that are each taken for its error.
	maxTextLines = 200
)

// LikelyBug is a known bug that has the same evidence as a failure.
type LikelyBug struct {
	BugLink
	Score  float64 `json:"score" doc:"From 0 to 1."`
	Reason string  `json:"reason"`
}

// BugsLike returns the known bugs that have the evidence of any of the failures, best first.
func (s *Service) BugsLike(ctx context.Context, failures []ci.Failure) ([]LikelyBug, error) {
	known, err := s.cluesOfAllBugs(ctx)
	if err != nil {
		return nil, err
	}
	return known.bugsLike(failures), nil
}

// BugsLikeEach is BugsLike for each failure by itself. A wrapper has none, and
// neither has a failure whose cause comes after the first maxExplained.
func (s *Service) BugsLikeEach(ctx context.Context, failures []ci.Failure) ([][]LikelyBug, error) {
	known, err := s.cluesOfAllBugs(ctx)
	if err != nil {
		return nil, err
	}
	type cause struct {
		group ci.GroupID
		test  ci.TestKey
	}
	found := map[cause][]LikelyBug{}
	return slicex.Map(failures, func(f ci.Failure) []LikelyBug {
		key := cause{f.Signature.Group, f.Test.Key}
		if found[key] == nil && len(found) < maxExplained && f.Kind != ci.KindWrapper {
			found[key] = known.bugsLike([]ci.Failure{f})
		}
		return orEmpty(found[key])
	}), nil
}

// likenesses is what failures are held against.
type likenesses struct {
	*bugBoard
	// names looks tests up.
	names *history.Snapshot
	// known goes by the bugs' places.
	known []bugClues
}

func (s *Service) cluesOfAllBugs(ctx context.Context) (*likenesses, error) {
	v, board, err := s.bugBoard(ctx)
	if err != nil {
		return nil, err
	}
	live, err := v.live(ctx)
	if err != nil {
		return nil, err
	}
	known, err := v.cluesOfBugs(ctx, board, live.Snapshot)
	return &likenesses{board, live.Snapshot, known}, err
}

// candidate is a failure, with what is needed to hold it against thousands of bugs.
type candidate struct {
	*ci.Failure
	clues signature.Clues
	tests []history.TestID
	// linked holds the places of its group's bugs, and matched the answers of the patterns so far.
	linked  []int32
	matched map[*search.Pattern]bool
}

func (l *likenesses) bugsLike(failures []ci.Failure) []LikelyBug {
	likely := []LikelyBug{}
	candidates := slicex.Map(oneOfEachCause(failures), func(f ci.Failure) candidate {
		return candidate{&f, signature.CluesOf(&f.Verdict), l.names.TestsNamed(f.Test.Name), l.byGroup[l.overlay.CurrentGroup(f.Signature.Group)].places, map[*search.Pattern]bool{}}
	})
	for at, known := range l.bugs {
		var best signature.Likeness
		for _, failure := range candidates {
			if like := l.likeness(failure, at); like.Score > best.Score {
				best = like
			}
		}
		if best.Score > 0 {
			likely = append(likely, LikelyBug{known.link(), best.Score, best.Reason})
		}
	}
	slices.SortStableFunc(likely, func(a, b LikelyBug) int { return cmp.Compare(b.Score, a.Score) })
	return slices.Clone(likely[:min(len(likely), maxLikelyBugs)])
}

// LikelyBugs returns the bugs that have a group's evidence and are not yet its known bugs, best first. Callers must not change them.
func (s *Service) LikelyBugs(ctx context.Context, id ci.GroupID) ([]LikelyBug, error) {
	_, group, err := s.findGroup(ctx, id)
	if err != nil {
		return nil, err
	}
	_, board, err := s.bugBoard(ctx)
	if err != nil {
		return nil, err
	}
	newest := newestKept(group.Failures).ID()
	return board.likely.Get(reading{newest, group.ID}, 0, func() ([]LikelyBug, int, error) {
		example, err := s.store.Failure(ctx, newest)
		if err != nil {
			return nil, 0, err
		}
		linked := board.linksOf(group.ID)
		likely, err := s.BugsLike(ctx, []ci.Failure{*example})
		return slices.DeleteFunc(likely, func(filed LikelyBug) bool {
			return slices.ContainsFunc(linked, func(link BugLink) bool { return link.ID == filed.ID })
		}), 1, err
	})
}

func oneOfEachCause(failures []ci.Failure) []ci.Failure {
	seen := map[ci.GroupID]bool{}
	return slicex.Filter(failures, func(f ci.Failure) bool {
		if f.Kind == ci.KindWrapper || seen[f.Signature.Group] || len(seen) == maxCompared {
			return false
		}
		seen[f.Signature.Group] = true
		return true
	})
}

func (l *likenesses) likeness(failure candidate, at int) signature.Likeness {
	if _, linked := slices.BinarySearch(failure.linked, int32(at)); linked {
		return signature.Likeness{Score: 1, Reason: "Its failures have the same signature."}
	}
	match, known := l.bugs[at].Match, &l.known[at]
	sameTest := match.Test != "" && failure.Name != "" && (known.testName == failure.Test.Name ||
		slices.ContainsFunc(failure.tests, func(id history.TestID) bool { return slices.Contains(known.tests, id) }))
	var best signature.Likeness
	for _, other := range known.clues {
		if like := failure.clues.Like(*other, sameTest); like.Score > best.Score {
			best = like
		}
	}
	switch {
	case known.pattern == nil || !failure.matches(known.pattern):
	case sameTest:
		return signature.Likeness{Score: 0.95, Reason: "Its test and its pattern match."}
	// A pattern that was narrowed to a test or a job may be as vague as "timed out".
	case best.Score < 0.8 && (match == history.Match{Pattern: match.Pattern} || len(signature.Keywords(match.Pattern)) >= 2):
		return signature.Likeness{Score: 0.8, Reason: "Its pattern matches."}
	}
	if sameTest && best.Score > 0 {
		best.Score += 0.04
	}
	return best
}

// matches looks where a bug's pattern does. A pasted log has no message, so all of it counts.
func (c candidate) matches(pattern *search.Pattern) bool {
	matched, asked := c.matched[pattern]
	if !asked {
		matched = pattern.MatchString(cmp.Or(c.Message.Body, c.Output.Body)) ||
			slices.ContainsFunc(c.Verdict.Evidence, func(evidence ci.Evidence) bool { return pattern.MatchString(evidence.Text) })
		c.matched[pattern] = matched
	}
	return matched
}
