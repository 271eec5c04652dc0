package search

import (
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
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
	literal string
	bits    []uint32
	all     []need
	oneOf   []need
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

// countLiterals adds one for each of the need's literals.
func (n *need) countLiterals(counts map[string]int) {
	counts[n.literal]++
	for _, parts := range [][]need{n.all, n.oneOf} {
		for i := range parts {
			parts[i].countLiterals(counts)
		}
	}
}

// anchors returns literals of which every matching line holds one, or nil where there are
// none. Given a choice, it takes few and long ones, of which shared counts few.
func (n *need) anchors(shared map[string]int) []string {
	if n.literal != "" {
		return []string{n.literal}
	}
	var best []string
	for i := range n.all {
		if set := n.all[i].anchors(shared); burden(set, shared) < burden(best, shared) {
			best = set
		}
	}
	for i := range n.oneOf {
		set := n.oneOf[i].anchors(shared)
		if set == nil {
			return nil
		}
		best = append(best, set...)
	}
	return best
}

// burden estimates how often anchors lead to a line that does not match.
func burden(anchors []string, shared map[string]int) (sum float64) {
	if anchors == nil {
		return math.Inf(1)
	}
	for _, literal := range anchors {
		sum += float64(shared[literal]) + 1000/math.Pow(float64(len(literal)), 3)
	}
	return sum
}

// telling reports whether anchors are long enough for a filter and for a Set.
func telling(anchors []string) bool {
	return anchors != nil && !slices.ContainsFunc(anchors, func(literal string) bool { return len(literal) < gramLength })
}

// allOf leaves out the needs that rule out next to nothing, unless there are no others.
func allOf(needs []need) need {
	if kept := slicex.Filter(needs, func(n need) bool { return telling(n.anchors(nil)) }); len(kept) > 0 {
		needs = slices.Clone(kept)
	}
	return need{all: needs}
}

// shape describes a part of a pattern: by every string that it matches, with
// ASCII in lower case, where those are few, and otherwise by what it needs.
type shape struct {
	spellings []string
	inexact   need
}

func (s shape) need() need {
	if s.spellings == nil || slices.Contains(s.spellings, "") {
		return s.inexact
	}
	var n need
	for _, literal := range s.spellings {
		n.oneOf = append(n.oneOf, need{literal: literal, bits: gramBits(literal)})
	}
	if len(n.oneOf) == 1 {
		return n.oneOf[0]
	}
	return n
}

// shapeOf takes a simplified pattern, which has no counted repeats.
func shapeOf(re *syntax.Regexp) shape {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText,
		syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return shape{spellings: []string{""}}
	case syntax.OpLiteral:
		return literalShape(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpCharClass:
		return classShape(re.Rune)
	case syntax.OpCapture:
		return shapeOf(re.Sub[0])
	case syntax.OpQuest:
		return either([]shape{shapeOf(re.Sub[0]), {spellings: []string{""}}})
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
	// Most literals are ASCII, and have one spelling.
	if text := string(runes); len(text) == len(runes) {
		return shape{spellings: []string{strings.ToLower(text)}}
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
	for _, r := range runes {
		spelling := string(r)
		switch {
		case r == '\n': // is in no line
			continue
		case spelling == string(utf8.RuneError): // also matches any invalid byte
			return shape{}
		case r < utf8.RuneSelf || hasOddFold(spelling):
			spelling = strings.ToLower(strings.ToUpper(spelling))
		}
		spellings = append(spellings, spelling)
	}
	slices.Sort(spellings)
	return shape{spellings: slices.Compact(spellings)}
}

func sequence(parts []shape) shape {
	run := shape{spellings: []string{""}}
	var all []need
	for _, part := range parts {
		switch {
		case part.spellings == nil:
			all = append(all, run.need(), part.inexact)
			run = shape{spellings: []string{""}}
		case len(run.spellings)*len(part.spellings) > maxSpellings:
			all = append(all, run.need())
			run = part
		default:
			run = shape{spellings: product(run.spellings, part.spellings)}
		}
	}
	if all == nil {
		return run
	}
	return shape{inexact: allOf(append(all, run.need()))}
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
	var union shape
	exact := true
	for _, branch := range branches {
		exact = exact && branch.spellings != nil
		union.spellings = append(union.spellings, branch.spellings...)
		union.inexact.oneOf = append(union.inexact.oneOf, branch.need())
	}
	if exact && len(union.spellings) <= maxSpellings {
		return shape{spellings: union.spellings}
	}
	return shape{inexact: union.inexact}
}
