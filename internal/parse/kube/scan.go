// Package kube reads scheduling facts out of logs and listings: what the
// Kubernetes e2e tests, the scheduler, the descheduler and kubectl print.
//
// People paste such text with prefixes on its lines, with its spaces collapsed
// or with no line breaks, so the parsers go by wording and by the shape of
// words, and not by columns. Each looks for a literal first and reads a bounded
// window around it, which keeps time linear in the size of the text.
package kube

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Span is the bytes of a text that a fact was read from. ci.Text turns it into
// line numbers.
type Span struct{ Start, End int }

// Through returns the span from the start of s to the end of last.
func (s Span) Through(last Span) Span { return Span{s.Start, last.End} }

// window bounds how far a pattern reads past its literal.
const window = 1000

// Pattern is a literal and an expression for the text that follows it.
type Pattern struct {
	literal string
	rest    func() *regexp.Regexp
}

// NewPattern returns a pattern whose expression is compiled on first use.
func NewPattern(literal, rest string) Pattern {
	return Pattern{literal, lazy(`^(?s:` + rest + `)`)}
}

// Match is one occurrence of a Pattern.
type Match struct {
	Span
	// Groups holds the expression's groups from index 1.
	Groups []string
}

// Int returns group i as a number, or 0 if it is absent.
func (m Match) Int(i int) int { return int(number(m.Groups[i])) }

// All yields the matches of p in text, in order.
func (p Pattern) All(text string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		end := 0
		for at := range occurrences(text, p.literal) {
			if at < end {
				continue
			}
			from := at + len(p.literal)
			groups := p.rest().FindStringSubmatch(text[from:min(len(text), from+window)])
			if groups == nil {
				continue
			}
			end = from + len(groups[0])
			if !yield(Match{Span{at, end}, groups}) {
				return
			}
		}
	}
}

// First returns the first match of p in text.
func (p Pattern) First(text string) (Match, bool) {
	for m := range p.All(text) {
		return m, true
	}
	return Match{}, false
}

// group returns the first group of the first match, or "".
func (p Pattern) group(text string) string {
	if m, ok := p.First(text); ok {
		return m.Groups[1]
	}
	return ""
}

func occurrences(text, literal string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; {
			i := strings.Index(text[from:], literal)
			if i < 0 || !yield(from+i) {
				return
			}
			from += i + len(literal)
		}
	}
}

func lazy(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// number reads digits that a pattern has matched. An overflow gives the largest value.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// lineBefore returns at most limit bytes of the line that leads up to at.
func lineBefore(text string, at, limit int) string {
	before := text[max(0, at-limit):at]
	return before[strings.LastIndexByte(before, '\n')+1:]
}

// objectName matches the name of a pod or node, which never ends in a dot.
const objectName = `([A-Za-z0-9](?:[\w.-]*\w)?)`

// podRef matches a pod's name after an optional namespace, and captures the name.
const podRef = `(?:[\w.-]+/)?` + objectName

// quote matches a double quote as it stands in plain or escaped text.
const quote = `\\*"`
