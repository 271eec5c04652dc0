package search

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

var fragments = []string{"disk", "Disk", "DISK", "full", "k", "s", "S", "é", "É", kelvin, longS, "10", "27", " ", "-", "pod", "\ufffd"}

func patterns(depth int) *rapid.Generator[string] {
	leaf := rapid.OneOf(rapid.SampledFrom(fragments), rapid.SampledFrom(fragments),
		rapid.SampledFrom([]string{".", `\d`, `\b`, "^", "$", "[kd]", "[^d]", "[éS]", `\w`, `\s`, "[kK]", "[" + kelvin + "k]", "()"}))
	if depth == 0 {
		return leaf
	}
	inner := patterns(depth - 1)
	return rapid.OneOf(leaf, rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{
			"%s%s", "%s%s", "%s%s", "(%s|%s)", "(%s)?%s", "(%s)*%s", "%s(%s)+", "(%s){2}%s", "(%s){0,2}%s", "(?i:%s)%s",
		}).Draw(t, "form")
		return fmt.Sprintf(form, inner.Draw(t, "left"), inner.Draw(t, "right"))
	}))
}

func TestAgreesWithRegexp(t *testing.T) {
	pieces := rapid.SampledFrom(append([]string{"\n", "\n", "\xff"}, fragments...))
	sources := patterns(4)
	seeded.Check(t, func(t *rapid.T) {
		source := rapid.SampledFrom([]string{"", "(?i)"}).Draw(t, "flags") + sources.Draw(t, "pattern")
		pattern, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		re := regexp.MustCompile(source)
		for range 30 {
			text := strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "text"), "")
			if rapid.Bool().Draw(t, "with a match") {
				text += rapid.StringMatching(strings.NewReplacer(`\b`, "()", "[^d]", "x", `\s`, " ", "^", "()", "$", "()").Replace(source)).Draw(t, "match")
			}
			var got []string
			want := plainLines(re, text)
			for line := range pattern.Lines(context.Background(), text) {
				got = append(got, text[line.Start:line.End])
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%q in %q: got lines %q, want %q", source, text, got, want)
			}
			if len(want) > 0 && !pattern.MayMatch(NewFilter(text)) {
				t.Fatalf("the filter of %q rules out %q", text, source)
			}
		}
	})
}

func TestASetAgreesWithRegexp(t *testing.T) {
	words := []string{"disk", "DISK", " is full", " Is Full ", "pod ", "no space left on ", "é", "s", " ", "10", "…", "."}
	parts := rapid.SliceOfN(rapid.SampledFrom(append([]string{".*", `\s`, `\s+`, `\b`, "^", "$", "[dD]", "[dp]", "(pod|disk)", "(disk)+", "|"}, words...)), 1, 4)
	pieces := rapid.SliceOfN(rapid.SampledFrom(append([]string{"\n", "\n", "\xff", "É"}, words...)), 0, 40)
	seeded.Check(t, func(t *rapid.T) {
		var patterns []*Pattern
		for range rapid.IntRange(0, 20).Draw(t, "patterns") {
			source := strings.Join(parts.Draw(t, "pattern"), "")
			pattern, err := Compile(source)
			if err != nil {
				t.Fatal(err)
			}
			if patterns = append(patterns, pattern); rapid.Bool().Draw(t, "also as text") {
				if typed, err := CompileText(source); err == nil {
					patterns = append(patterns, typed, typed.InSummary())
				}
			}
		}
		set := NewSet(patterns)
		for range 10 {
			text := strings.Join(pieces.Draw(t, "text"), "") + rapid.SampledFrom([]string{"", "", "", "di" + longS + kelvin + " is full\npod disk"}).Draw(t, "end")
			got := make([][]string, len(patterns))
			for i, line := range set.Lines(context.Background(), text) {
				got[i] = append(got[i], text[line.Start:line.End])
			}
			for i, pattern := range patterns {
				var want []string
				if pattern != nil {
					want = plainLines(pattern.re(), text)
				}
				if !slices.Equal(got[i], want) {
					t.Fatalf("%q in %q: got lines %q, want %q", pattern, text, got[i], want)
				}
			}
		}
	})
}

func plainLines(re *regexp.Regexp, text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line, "\n"); re.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestAPatternWithTooManyStatesStillMatches(t *testing.T) {
	const source = `[ab]*a[ab]{14}c`
	pattern, _ := Compile(source)
	re, random := regexp.MustCompile(source), rand.New(rand.NewPCG(1, 1))
	for range 300 {
		line := make([]byte, 60)
		for i := range line {
			line[i] = "ab"[random.IntN(2)]
		}
		if text := string(line) + "c"; pattern.MatchString(text) != re.MatchString(text) {
			t.Fatalf("%s: want %v", text, re.MatchString(text))
		}
	}
}

func TestSmartCase(t *testing.T) {
	for source, want := range map[string]bool{
		"disk full": true, `disk\Wfull`: true, `(?P<Name>disk)`: true, `(?U)d\p{L}+k`: true,
		"Disk full": false, "[A-Z]isk": false, `\p{Ll}`: false,
	} {
		pattern, err := CompileSmartCase(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := pattern.MatchString("DISK FULL"); got != want {
			t.Errorf("%q matches DISK FULL: got %v", source, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		"":                             "empty",
		"(open":                        "missing closing )",
		`a\nb`:                         "within one line",
		strings.Repeat("a", 5000):      "limit is 4096",
		strings.Repeat(`\w{1,900}`, 9): "limit is 5000",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%.20q) = %v, want an error with %q", source, err, want)
		}
	}
}

func TestLongLineHeedsCancellation(t *testing.T) {
	pattern, _ := Compile(`a+$`)
	line := strings.Repeat("a", 2*longLine)
	ctx, cancel := context.WithCancel(t.Context())
	if !pattern.matchLine(ctx, line) {
		t.Error("no match in a long line")
	}
	cancel()
	if pattern.matchLine(ctx, line) {
		t.Error("matched after cancellation")
	}
}

func randomLog(seed uint64, size int) string {
	words := strings.Fields("pod node volume waiting created deleted ready condition container image sync status update watch error namespace")
	random := rand.New(rand.NewPCG(seed, 0))
	var log strings.Builder
	for log.Len() < size {
		fmt.Fprintf(&log, "I0102 10:%02d:%02d.%06d", random.IntN(60), random.IntN(60), random.IntN(1e6))
		for range 8 {
			log.WriteString(" " + words[random.IntN(len(words))])
		}
		fmt.Fprintf(&log, " uid=%08x\n", random.Uint32())
	}
	return log.String()
}

func TestFilterIsSmallAndRulesOutMostTexts(t *testing.T) {
	for _, source := range []string{"quota exceeded for", `(lease|boskos) (not found|exhausted)`, `dial tcp .*: i/o timeout`} {
		pattern, _ := CompileSmartCase(source)
		passed := 0
		for seed := range uint64(100) {
			text := randomLog(seed, 1000+500*int(seed))
			filter := NewFilter(text)
			if len(filter) > len(text)/16 {
				t.Fatalf("a filter of %d bytes for a text of %d", len(filter), len(text))
			}
			if pattern.MayMatch(filter) {
				passed++
			}
		}
		if passed > 10 {
			t.Errorf("%q passes %d of 100 filters of texts that lack it", source, passed)
		}
	}
}

func TestStoredFiltersStayValid(t *testing.T) {
	const want = "000201000020800000208c806010001004001900000024441004000240000000"
	if got := fmt.Sprintf("%x", NewFilter("No space left on device 42")); got != want {
		t.Errorf("the filter's format changed, which breaks stored ones: got %s", got)
	}
}

func BenchmarkNewFilter(b *testing.B) {
	text := randomLog(1, 20<<10)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		NewFilter(text)
	}
}

func BenchmarkMatch(b *testing.B) {
	text := randomLog(1, 1<<20)
	for _, source := range []string{"connection refused", `(lease|quota) .* exhausted`} {
		pattern, _ := CompileSmartCase(source)
		b.Run(source, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				pattern.MatchString(text)
			}
		})
	}
}

func BenchmarkSet(b *testing.B) {
	text := randomLog(1, 1<<20)
	var patterns []*Pattern
	for line := range strings.Lines(randomLog(2, 100_000)) {
		pattern, _ := CompileText(strings.Join(strings.Fields(line)[2:8], " "))
		patterns = append(patterns, pattern)
	}
	set := NewSet(patterns)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		for range set.Lines(b.Context(), text) {
			continue
		}
	}
}

func TestBlocks(t *testing.T) {
	const text = "hit 1\nb\nc\nhit 2\ne\nf\ng\n\nhit 3\n"
	pattern, _ := Compile("hit")
	for _, c := range []struct {
		around, limit int
		want          []string
	}{
		{0, 9, []string{"hit 1", "hit 2", "hit 3"}},
		{1, 1, []string{"hit 1\nb"}},
		{1, 9, []string{"hit 1\nb\nc\nhit 2\ne", "\nhit 3"}},
		{2, 9, []string{strings.TrimSuffix(text, "\n")}},
	} {
		var got []string
		for _, block := range pattern.Blocks(t.Context(), text, c.around, c.limit) {
			got = append(got, text[block.Start:block.End])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d lines around %d matches: got %q, want %q", c.around, c.limit, got, c.want)
		}
	}
}
