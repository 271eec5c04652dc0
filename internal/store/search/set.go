package search

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/parse/literal"
)

// wordBytes is the length from which a longer word makes a literal.Set no faster.
const wordBytes = 11

// Set is patterns that are looked for in one pass, at a cost that hardly grows
// with their number. It is safe for concurrent use.
type Set struct {
	patterns []*Pattern
	// words holds a part of each anchor, and uses says for each word of which.
	words *literal.Set
	uses  [][]use
	// anchored and alone divide the patterns. The latter have no anchors, or too short ones.
	anchored, alone []int
}

// use says that a word stands at an offset in an anchor of a pattern.
type use struct {
	anchor          string
	pattern, offset int
}

// NewSet prepares a search for patterns. A nil one matches nothing.
func NewSet(patterns []*Pattern) *Set {
	s := &Set{patterns: patterns}
	shared := map[string]int{}
	for _, p := range patterns {
		if p != nil {
			p.need.countLiterals(shared)
		}
	}
	var all []use
	for i, p := range patterns {
		if p == nil {
			continue
		}
		anchors := p.need.anchors(shared)
		if !telling(anchors) {
			s.alone = append(s.alone, i)
			continue
		}
		s.anchored = append(s.anchored, i)
		for _, anchor := range anchors {
			all = append(all, use{anchor: anchor, pattern: i})
		}
	}
	s.index(all)
	return s
}

// index picks a word from each anchor.
func (s *Set) index(all []use) {
	slices.SortFunc(all, func(a, b use) int { return strings.Compare(a.anchor, b.anchor) })
	var words []string
	indexes := map[string]int{}
	for i, u := range all {
		// Many anchors open alike, so the word is from where one parts from its neighbours.
		common := max(sharedPrefix(u.anchor, all[max(i-1, 0)].anchor), sharedPrefix(u.anchor, all[min(i+1, len(all)-1)].anchor))
		u.offset = max(0, min(common-wordBytes/2, len(u.anchor)-wordBytes))
		word := u.anchor[u.offset:min(u.offset+wordBytes, len(u.anchor))]
		if _, known := indexes[word]; !known {
			indexes[word], words, s.uses = len(words), append(words, word), append(s.uses, nil)
		}
		s.uses[indexes[word]] = append(s.uses[indexes[word]], u)
	}
	s.words = literal.NewSet(words...)
}

func sharedPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

// Lines yields the index of a pattern and a line that it matches, for all such pairs.
// One pattern's lines come in order. It heeds ctx as Pattern.Lines does.
func (s *Set) Lines(ctx context.Context, text string) iter.Seq2[int, Span] {
	return func(yield func(int, Span) bool) {
		if !s.anchoredLines(ctx, text, yield) {
			return
		}
		for _, i := range s.alone {
			for line := range s.patterns[i].Lines(ctx, text) {
				if !yield(i, line) {
					return
				}
			}
		}
	}
}

// anchoredLines and the next two methods report whether to go on.
func (s *Set) anchoredLines(ctx context.Context, text string, yield func(int, Span) bool) bool {
	if len(s.anchored) == 0 {
		return true
	}
	if !hasOddFold(text) {
		return s.followAnchors(ctx, text, 0, yield)
	}
	// Such a letter can hide an anchor, so every pattern is tried on its line.
	for from := 0; from < len(text); {
		var more bool
		line := lineAt(text, from)
		if hasOddFold(text[line.Start:line.End]) {
			more = s.try(ctx, s.anchored, text, line, yield)
		} else {
			more = s.followAnchors(ctx, text[:line.End], line.Start, yield)
		}
		if from = line.End + 1; !more {
			return false
		}
	}
	return true
}

// followAnchors tries each pattern on the lines that have one of its anchors, from an offset on.
func (s *Set) followAnchors(ctx context.Context, text string, from int, yield func(int, Span) bool) bool {
	var line Span
	var found []int
	// foundBefore holds, for each pattern, the end of the last line that had one of its anchors.
	foundBefore := make([]int32, len(s.patterns))
	for at, word := range literal.Matches(s.words, text[from:]) {
		at += from
		for _, u := range s.uses[word] {
			if at < u.offset || !hasLowerPrefix(text[at-u.offset:], u.anchor) {
				continue
			}
			if at >= line.End {
				if !s.try(ctx, found, text, line, yield) {
					return false
				}
				line, found = lineAt(text, at), found[:0]
			}
			if foundBefore[u.pattern] != int32(line.End) {
				foundBefore[u.pattern], found = int32(line.End), append(found, u.pattern)
			}
		}
	}
	return s.try(ctx, found, text, line, yield)
}

// try yields those of some patterns that match a line. Their literals go first, which spares most the memory of a sieve.
func (s *Set) try(ctx context.Context, patterns []int, text string, line Span, yield func(int, Span) bool) bool {
	content := text[line.Start:line.End]
	lowered := lowerASCII(withoutOddFolds(content))
	has := func(n *need) bool { return strings.Contains(lowered, n.literal) }
	for _, i := range patterns {
		if p := s.patterns[i]; (p.isQuotedIn(lowered) || p.need.met(has) && p.matchLine(ctx, content)) && !yield(i, line) {
			return false
		}
	}
	return ctx.Err() == nil
}
