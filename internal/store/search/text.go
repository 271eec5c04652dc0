package search

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
)

// minQuoteWords keeps a word or two from matching the sentences that rules write,
// which would find failures whose own text has no such words.
const minQuoteWords = 3

// maxExpression is the length past which a text was surely pasted. As both text
// and expression it would pass MaxPatternCost.
const maxExpression = MaxPatternCost / 2

// CompileText parses what a person typed or pasted. The pattern matches that text
// as it stands, with "…" for anything left out, and also as a regular expression
// where it is one. Case never matters, unless the expression says (?-i).
func CompileText(text string) (*Pattern, error) {
	text = strings.Trim(text, "\r\n")
	if err := checkLength(text); err != nil {
		return nil, err
	}
	expression := quote(partsOf(text), regexp.QuoteMeta)
	tree, invalid := syntax.Parse(text, syntax.Perl)
	switch {
	case expression == "":
		return nil, errEmpty
	case invalid != nil && !strings.ContainsFunc(text, unicode.IsLetter) && !strings.ContainsFunc(text, unicode.IsDigit):
		return nil, invalid
	case invalid != nil, text == regexp.QuoteMeta(text), len(text) > maxExpression, looksCopied(text, tree):
	default:
		// In this order, the text's own flags and \Q reach nothing else.
		expression += "|" + text
	}
	p, err := compile(expression, true)
	if err != nil {
		return nil, err
	}
	p.source, p.invalid, p.quoted = text, invalid, partsOf(lowerASCII(text))
	if len(strings.Fields(text)) >= minQuoteWords {
		text = strings.Join(strings.Fields(strings.TrimSuffix(text, ".")), " ")
		// It fails only on a text that is longer than any summary.
		if p.summary, _ = compile(quote(partsOf(text), anySpacing), true); p.summary != nil {
			p.summary.quoted = partsOf(lowerASCII(text))
		}
	}
	return p, nil
}

// NotRegexp says why a pattern from CompileText is no regular expression, or
// returns nil. Where such a pattern matches nothing, it was likely mistyped.
func (p *Pattern) NotRegexp() error { return p.invalid }

// InSummary returns the pattern to look for in verdicts' summaries, or nil where
// the text is too short to have been copied from one.
func (p *Pattern) InSummary() *Pattern { return p.summary }

// partsOf splits a text where pages may have cut something out.
func partsOf(text string) (parts []string) {
	for part := range strings.SplitSeq(text, "…") {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// quote returns an expression for parts with anything between them.
func quote(parts []string, literal func(string) string) string {
	return strings.Join(slicex.Map(parts, literal), ".*")
}

// isQuotedIn reports whether a line, with its ASCII in lower case, holds the very text that the pattern was made from.
func (p *Pattern) isQuotedIn(line string) (found bool) {
	for _, part := range p.quoted {
		if _, line, found = strings.Cut(line, part); !found {
			break
		}
	}
	return found
}

// anySpacing allows for a browser's showing each run of spaces as one.
func anySpacing(text string) string {
	return strings.Join(strings.Fields(regexp.QuoteMeta(text)), `\s+`)
}

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\pL{3}`) })

// looksCopied tells text that only happens to be an expression, and as one would
// match far too much: a table's row, "a || b", or a tag such as "[sig-node]".
func looksCopied(text string, tree *syntax.Regexp) bool {
	return strings.Contains(text, " | ") || shortestMatch(tree) <= 1 && word().MatchString(notLiteral().ReplaceAllString(text, " "))
}

func shortestMatch(re *syntax.Regexp) int {
	lengths, sum := make([]int, len(re.Sub)), 0
	for i, sub := range re.Sub {
		lengths[i] = shortestMatch(sub)
		sum += lengths[i]
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return 1
	case syntax.OpStar, syntax.OpQuest:
		return 0
	case syntax.OpRepeat:
		return sum * re.Min
	case syntax.OpAlternate:
		return slices.Min(lengths)
	default:
		return sum
	}
}
