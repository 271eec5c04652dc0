package classify

import (
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/literal"
)

// vocabulary is every literal of the rules and the markers, ready for one pass over a text.
type vocabulary struct {
	// all is what a whole text is searched for. wording is what a statement is.
	all, wording lexicon
}

type lexicon struct {
	set     *literal.Set
	entries []entry
}

// entry is a literal and what it stands for.
type entry struct {
	word string
	// rules are indexes into the classifier's rules, in order of precedence.
	rules  []int
	marker *marker
	sign   sign
}

func newVocabulary(rules []*Rule) vocabulary {
	var all, wording lexiconBuilder
	for i, rule := range rules {
		for _, word := range rule.Literals {
			if rule.Check == nil {
				e := wording.entry(word)
				e.rules = append(e.rules, i)
			}
			if rule.In == 0 || rule.In&fromTool != 0 {
				e := all.entry(word)
				e.rules = append(e.rules, i)
			}
		}
	}
	for _, m := range markers {
		all.entry(m.word).marker = m
	}
	for kind, words := range signWords {
		for _, word := range words {
			all.entry(word).sign = sign(kind)
		}
	}
	return vocabulary{all.build(), wording.build()}
}

type lexiconBuilder struct {
	index   map[string]int
	words   []string
	entries []entry
}

func (b *lexiconBuilder) entry(word string) *entry {
	word = strings.ToLower(word)
	i, known := b.index[word]
	if !known {
		if b.index == nil {
			b.index = make(map[string]int, 1024)
		}
		i = len(b.entries)
		b.index[word] = i
		b.words, b.entries = append(b.words, word), append(b.entries, entry{word: word})
	}
	return &b.entries[i]
}

func (b *lexiconBuilder) build() lexicon { return lexicon{literal.NewSet(b.words...), b.entries} }

// hit is an occurrence of a literal.
type hit struct {
	at int
	*entry
}

// scanned is a text with its hits, in order.
type scanned struct {
	ci.Text
	hits []hit
}

func (l lexicon) scan(text ci.Text) scanned {
	s := scanned{Text: text}
	for at, i := range literal.Matches(l.set, text.Body) {
		s.hits = append(s.hits, hit{at, &l.entries[i]})
	}
	return s
}

// fenced keeps the hits inside Markdown code fences, so that the talk in a bug
// thread is not taken for its log. It reports false for a text that is no thread.
func (s scanned) fenced() (scanned, bool) {
	const fence, longestThread = "```", 1 << 20
	if len(s.Body) > longestThread {
		return s, false
	}
	var fences []int
	for at := 0; ; {
		i := strings.Index(s.Body[at:], fence)
		if i < 0 {
			break
		}
		fences = append(fences, at+i)
		at = len(s.Body) - len(strings.TrimLeft(s.Body[at+i:], "`"))
	}
	if len(fences) == 0 || len(fences)%2 != 0 {
		return s, false
	}
	s.hits = slices.DeleteFunc(slices.Clone(s.hits), func(h hit) bool {
		before, _ := slices.BinarySearch(fences, h.at)
		return before%2 == 0
	})
	return s, len(s.hits) > 0
}
