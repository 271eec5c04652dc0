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
		alone := s.alone
		if hasOddFold(text) {
			alone = slices.Concat(alone, s.anchored)
		} else if len(s.anchored) > 0 && !s.anchoredLines(ctx, text, yield) {
			return
		}
		for _, i := range alone {
			for line := range s.patterns[i].Lines(ctx, text) {
				if !yield(i, line) {
					return
				}
			}
		}
	}
}

// anchoredLines reports whether it came to the end of the text.
func (s *Set) anchoredLines(ctx context.Context, text string, yield func(int, Span) bool) bool {
	// found holds the patterns that have an anchor on the line.
	var line Span
	var found []int
	isFound := make([]bool, len(s.patterns))
	decide := func() bool {
		content := text[line.Start:line.End]
		lowered := lowerASCII(content)
		has := func(n *need) bool { return strings.Contains(lowered, n.literal) }
		for _, i := range found {
			// Literals go first, which spares most patterns the memory of a sieve.
			p := s.patterns[i]
			if isFound[i] = false; (p.isQuotedIn(lowered) || p.need.met(has) && p.matchLine(ctx, content)) && !yield(i, line) {
				return false
			}
		}
		found = found[:0]
		return ctx.Err() == nil
	}
	for at, word := range literal.Matches(s.words, text) {
		for _, u := range s.uses[word] {
			if at < u.offset || !hasLowerPrefix(text[at-u.offset:], u.anchor) {
				continue
			}
			if at >= line.End {
				if !decide() {
					return false
				}
				line = lineAt(text, at)
			}
			if !isFound[u.pattern] {
				isFound[u.pattern], found = true, append(found, u.pattern)
			}
		}
	}
	return decide()
}
