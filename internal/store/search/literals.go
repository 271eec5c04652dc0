package search

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxSpellings bounds the strings into which one part of a pattern is expanded.
	maxSpellings = 16
	// maxClass is the largest character class that is worth expanding.
	maxClass = 6
)

// need is what a line must hold for a pattern to match it: a literal in any
// case, every need of all, or one need of oneOf. The zero value asks nothing.
type need struct {
	anchor
	bits  []uint32
	all   []need
	oneOf []need
}

// anchor is a literal, with ASCII in lower case, by which lines that may match are found.
type anchor struct {
	literal string
	// sure says that every line which holds the literal, in any case, matches.
	sure bool
}

// met reports whether the need is met where has says which literals are there.
func (n *need) met(has func(*need) bool) bool {
	for i := range n.all {
		if !n.all[i].met(has) {
			return false
		}
	}
	for i := range n.oneOf {
		if n.oneOf[i].met(has) {
			return true
		}
	}
	return len(n.oneOf) == 0 && (n.literal == "" || has(n))
}

// anchors returns literals of which every matching line holds one, or nil
// where there are none. Given a choice, it takes the longest.
func (n *need) anchors() []anchor {
	if n.literal != "" {
		return []anchor{n.anchor}
	}
	var best []anchor
	for i := range n.all {
		if set := n.all[i].anchors(); worth(set) > worth(best) {
			best = set
		}
	}
	for i := range best {
		best[i].sure = false
	}
	for i := range n.oneOf {
		set := n.oneOf[i].anchors()
		if set == nil {
			return nil
		}
		best = append(best, set...)
	}
	return best
}

func worth(anchors []anchor) float64 {
	if len(anchors) == 0 {
		return 0
	}
	return float64(shortest(anchors)) + 1/float64(len(anchors))
}

func shortest(anchors []anchor) int {
	return len(slices.MinFunc(anchors, func(a, b anchor) int { return len(a.literal) - len(b.literal) }).literal)
}

// shape describes a part of a pattern: by every string that it matches, with
// ASCII in lower case, where those are few, and otherwise by what it needs.
type shape struct {
	spellings []string
	// sure says that the part matches each spelling in any case, wherever that stands.
	sure    bool
	inexact need
}

// nothing is the shape of the empty string.
var nothing = shape{spellings: []string{""}, sure: true}

func (s shape) need() need {
	if s.spellings == nil || slices.Contains(s.spellings, "") {
		return s.inexact
	}
	var n need
	for _, literal := range s.spellings {
		n.oneOf = append(n.oneOf, need{anchor: anchor{literal, s.sure}, bits: gramBits(literal)})
	}
	if len(n.oneOf) == 1 {
		return n.oneOf[0]
	}
	return n
}

// shapeOf takes a simplified pattern, which has no counted repeats.
func shapeOf(re *syntax.Regexp) shape {
	switch re.Op {
	case syntax.OpEmptyMatch:
		return nothing
	case syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return shape{spellings: []string{""}}
	case syntax.OpLiteral:
		return literalShape(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpCharClass:
		return classShape(re.Rune)
	case syntax.OpCapture:
		return shapeOf(re.Sub[0])
	case syntax.OpQuest:
		return either([]shape{shapeOf(re.Sub[0]), nothing})
	case syntax.OpPlus:
		return shape{inexact: shapeOf(re.Sub[0]).need()}
	case syntax.OpConcat:
		return sequence(shapesOf(re.Sub))
	case syntax.OpAlternate:
		return either(shapesOf(re.Sub))
	default:
		return shape{}
	}
}

func shapesOf(subs []*syntax.Regexp) []shape {
	shapes := make([]shape, len(subs))
	for i, sub := range subs {
		shapes[i] = shapeOf(sub)
	}
	return shapes
}

func literalShape(runes []rune, fold bool) shape {
	text := string(runes)
	// Most literals are ASCII, and have one spelling.
	if lowered := strings.ToLower(text); len(text) == len(runes) {
		return shape{spellings: []string{lowered}, sure: fold || lowered == strings.ToUpper(text)}
	}
	parts := make([]shape, len(runes))
	for i, r := range runes {
		cases := []rune{r}
		for other := unicode.SimpleFold(r); fold && other != r; other = unicode.SimpleFold(other) {
			cases = append(cases, other)
		}
		parts[i] = runeShape(cases)
	}
	return sequence(parts)
}

func classShape(ranges []rune) shape {
	var runes []rune
	for bounds := range slices.Chunk(ranges, 2) {
		for r := bounds[0]; r <= bounds[1]; r++ {
			if runes = append(runes, r); len(runes) > maxClass {
				return shape{}
			}
		}
	}
	return runeShape(runes)
}

func runeShape(runes []rune) shape {
	var spellings []string
	sure := true
	for _, r := range runes {
		spelling := string(r)
		switch {
		case r == '\n': // is in no line
			continue
		case spelling == string(utf8.RuneError): // also matches any invalid byte
			return shape{}
		case r < utf8.RuneSelf || hasOddFold(spelling):
			upper := unicode.ToUpper(unicode.ToLower(r))
			spelling = string(unicode.ToLower(upper))
			sure = sure && slices.Contains(runes, upper) && slices.Contains(runes, unicode.ToLower(upper))
		}
		spellings = append(spellings, spelling)
	}
	slices.Sort(spellings)
	return shape{spellings: slices.Compact(spellings), sure: sure}
}

func sequence(parts []shape) shape {
	run := nothing
	var all []need
	for _, part := range parts {
		switch {
		case part.spellings == nil:
			all = append(all, run.need(), part.inexact)
			run = nothing
		case len(run.spellings)*len(part.spellings) > maxSpellings:
			all = append(all, run.need())
			run = part
		default:
			run = shape{spellings: product(run.spellings, part.spellings), sure: run.sure && part.sure}
		}
	}
	if all == nil {
		return run
	}
	return shape{inexact: need{all: append(all, run.need())}}
}

func product(heads, tails []string) []string {
	var joined []string
	for _, head := range heads {
		for _, tail := range tails {
			joined = append(joined, head+tail)
		}
	}
	return joined
}

func either(branches []shape) shape {
	union := shape{sure: true}
	exact := true
	for _, branch := range branches {
		exact, union.sure = exact && branch.spellings != nil, union.sure && branch.sure
		union.spellings = append(union.spellings, branch.spellings...)
		union.inexact.oneOf = append(union.inexact.oneOf, branch.need())
	}
	if exact && len(union.spellings) <= maxSpellings {
		return shape{spellings: union.spellings, sure: union.sure}
	}
	return shape{inexact: union.inexact}
}
