package search

import (
	"bytes"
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
	anchor
	pattern, offset int
}

// NewSet prepares a search for patterns. A nil one matches nothing.
func NewSet(patterns []*Pattern) *Set {
	s := &Set{patterns: patterns}
	var all []use
	for i, p := range patterns {
		switch {
		case p == nil:
		case p.anchors == nil || shortest(p.anchors) < literal.MinLength:
			s.alone = append(s.alone, i)
		default:
			s.anchored = append(s.anchored, i)
			for _, a := range p.anchors {
				all = append(all, use{anchor: a, pattern: i})
			}
		}
	}
	slices.SortFunc(all, func(a, b use) int { return strings.Compare(a.literal, b.literal) })
	var words []string
	indexes := map[string]int{}
	for i, u := range all {
		// Many anchors open alike, so the word is from where one parts from its neighbours.
		shared := max(sharedPrefix(u.literal, all[max(i-1, 0)].literal), sharedPrefix(u.literal, all[min(i+1, len(all)-1)].literal))
		u.offset = max(0, min(shared-wordBytes/2, len(u.literal)-wordBytes))
		word := u.literal[u.offset:min(u.offset+wordBytes, len(u.literal))]
		if _, known := indexes[word]; !known {
			indexes[word], words, s.uses = len(words), append(words, word), append(s.uses, nil)
		}
		s.uses[indexes[word]] = append(s.uses[indexes[word]], u)
	}
	s.words = literal.NewSet(words...)
	return s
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
	line := candidateLine{text: text, states: make([]struct{ found, sure bool }, len(s.patterns))}
	for at, word := range literal.Matches(s.words, text) {
		for _, u := range s.uses[word] {
			if at < u.offset || !hasLowerPrefix(text[at-u.offset:], u.literal) {
				continue
			}
			if at >= line.End {
				if !line.decide(ctx, s.patterns, yield) {
					return false
				}
				line.Span = lineAt(text, at)
			}
			line.add(u)
		}
	}
	return line.decide(ctx, s.patterns, yield)
}

// candidateLine gathers the patterns that have an anchor on one line of a text.
type candidateLine struct {
	text string
	Span
	found []int
	// states goes by pattern.
	states  []struct{ found, sure bool }
	lowered []byte
}

func (c *candidateLine) add(u use) {
	state := &c.states[u.pattern]
	if !state.found {
		c.found = append(c.found, u.pattern)
	}
	state.found, state.sure = true, state.sure || u.sure
}

// decide yields the patterns that match the line, forgets all, and reports whether to go on.
func (c *candidateLine) decide(ctx context.Context, patterns []*Pattern, yield func(int, Span) bool) bool {
	line := c.text[c.Start:c.End]
	c.lowered = c.lowered[:0]
	for _, i := range c.found {
		// Looking for the other literals first spares most patterns the memory of a sieve.
		matches := c.states[i].sure || patterns[i].need.met(c.has) && ctx.Err() == nil && patterns[i].matchLine(ctx, line)
		if matches && !yield(i, c.Span) {
			return false
		}
		c.states[i].found, c.states[i].sure = false, false
	}
	c.found = c.found[:0]
	return ctx.Err() == nil
}

func (c *candidateLine) has(n *need) bool {
	if len(c.lowered) == 0 {
		for i := c.Start; i < c.End; i++ {
			c.lowered = append(c.lowered, lower(c.text[i]))
		}
	}
	return bytes.Contains(c.lowered, []byte(n.literal))
}
