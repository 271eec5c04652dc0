// Package search matches regular expressions against logs, line by line. The
// literals that a pattern requires rule out most texts by a small stored
// filter, and most lines of the rest by a byte scan. A DFA sifts what is left.
// A Set looks for the literals of many patterns at once.
package search

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// The limits on a pattern. Matching costs up to one step for each byte of text
// and each instruction of the compiled pattern.
const (
	MaxPatternBytes = 4096
	MaxPatternCost  = 5000
)

// longLine is the length from which matching one line heeds cancellation.
const longLine = 16 << 10

// Pattern is a regular expression in Go's syntax that matches within one line.
// It is safe for concurrent use.
type Pattern struct {
	source string
	need   need
	probes []probe
	// plain marks a pattern that matches wherever a probe finds its literal.
	plain bool
	// re and the sieves are made on first use. A server holds a pattern for each bug, and literals decide most lines.
	re     func() *regexp.Regexp
	sieves sync.Pool

	// Only CompileText sets these.
	invalid error
	summary *Pattern
	// quoted holds parts, with ASCII in lower case. A line that has them in this order matches.
	quoted []string
}

var errEmpty = errors.New("the pattern is empty")

func checkLength(pattern string) error {
	if pattern == "" {
		return errEmpty
	}
	if len(pattern) > MaxPatternBytes {
		return fmt.Errorf("the pattern has %d bytes; the limit is %d", len(pattern), MaxPatternBytes)
	}
	return nil
}

// Compile parses a pattern in which case matters.
func Compile(pattern string) (*Pattern, error) {
	if err := checkLength(pattern); err != nil {
		return nil, err
	}
	return compile(pattern, false)
}

// CompileSmartCase parses a pattern in which case matters only if it holds a
// capital letter, as in ripgrep.
func CompileSmartCase(pattern string) (*Pattern, error) {
	if err := checkLength(pattern); err != nil {
		return nil, err
	}
	literals := notLiteral().ReplaceAllString(pattern, "")
	return compile(pattern, strings.ContainsFunc(literals, unicode.IsLower) && !strings.ContainsFunc(literals, unicode.IsUpper))
}

// notLiteral matches the letters that are syntax: escapes, names and flags.
var notLiteral = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\.|\(\?P?<\w+>|\(\?[a-zA-Z-]+|\[:\^?\w+:\]`)
})

func compile(pattern string, ignoreCase bool) (*Pattern, error) {
	flags, prefix := syntax.Perl, ""
	if ignoreCase {
		flags, prefix = flags|syntax.FoldCase, "(?i)"
	}
	tree, err := syntax.Parse(pattern, flags)
	if err != nil {
		return nil, err
	}
	if steps := cost(tree); steps > MaxPatternCost {
		return nil, fmt.Errorf("the pattern expands to %d steps; the limit is %d, so use smaller repeat counts", steps, MaxPatternCost)
	}
	if hasNewline(tree) {
		return nil, errors.New("the pattern holds a line break, but patterns match within one line")
	}
	p := &Pattern{source: pattern, need: shapeOf(tree.Simplify()).need()}
	p.probes = newProbes(p.need.anchors(nil))
	p.plain = tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase != 0 && slices.Max(tree.Rune) <= unicode.MaxASCII
	// What has parsed once parses again, and compiles.
	p.re = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(prefix + pattern) })
	p.sieves.New = func() any {
		tree, _ := syntax.Parse(pattern, flags)
		program, _ := syntax.Compile(tree.Simplify())
		return newSieve(program)
	}
	return p, nil
}

// cost estimates the compiled size without expanding the repeats.
func cost(re *syntax.Regexp) int {
	if re.Op == syntax.OpLiteral {
		return len(re.Rune)
	}
	steps := 1
	for _, sub := range re.Sub {
		steps += cost(sub)
	}
	return steps * max(1, re.Min, re.Max)
}

func hasNewline(re *syntax.Regexp) bool {
	return re.Op == syntax.OpLiteral && slices.Contains(re.Rune, '\n') || slices.ContainsFunc(re.Sub, hasNewline)
}

// String returns the pattern as it was given.
func (p *Pattern) String() string { return p.source }

// MayMatch reports whether the pattern can match the text behind a filter from
// NewFilter. It is never wrong when it says no.
func (p *Pattern) MayMatch(filter []byte) bool {
	return len(filter) == 0 || p.need.met(func(n *need) bool { return hasBits(filter, n.bits) })
}

// MatchString reports whether the pattern matches any line of text.
func (p *Pattern) MatchString(text string) bool {
	for range p.Lines(context.Background(), text) {
		return true
	}
	return false
}

// Span is the part of a text from byte Start up to byte End.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Lines yields each line that matches, without its line break. It stops early
// once ctx is done, so the caller checks ctx before trusting that it saw all.
func (p *Pattern) Lines(ctx context.Context, text string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		probes, plain := p.probes, p.plain
		if hasOddFold(text) {
			probes, plain = nil, false
		}
		candidates := newSweep(text, probes)
		for from := 0; from < len(text) && ctx.Err() == nil; {
			at := candidates.next(from)
			if at == len(text) {
				return
			}
			line := lineAt(text, at)
			if (plain || p.matchLine(ctx, text[line.Start:line.End])) && !yield(line) {
				return
			}
			from = line.End + 1
		}
	}
}

// Locate returns where the pattern matches in one line, up to limit times.
func (p *Pattern) Locate(line string, limit int) []Span {
	var spans []Span
	for _, found := range p.re().FindAllStringIndex(line, limit) {
		spans = append(spans, Span{found[0], found[1]})
	}
	return spans
}

func lineAt(text string, offset int) Span {
	line := Span{Start: strings.LastIndexByte(text[:offset], '\n') + 1, End: len(text)}
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		line.End = offset + i
	}
	return line
}

func (p *Pattern) matchLine(ctx context.Context, line string) bool {
	quick := p.sieves.Get().(*sieve)
	may, sure := quick.sift(line)
	p.sieves.Put(quick)
	switch {
	case sure:
		return may
	case len(line) < longLine:
		return p.re().MatchString(line)
	}
	return p.re().MatchReader(&cancellable{ctx, strings.NewReader(line)}) && ctx.Err() == nil
}

// cancellable ends its input once ctx is done.
type cancellable struct {
	ctx  context.Context
	text *strings.Reader
}

func (c *cancellable) ReadRune() (r rune, size int, err error) {
	if c.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	return c.text.ReadRune()
}
