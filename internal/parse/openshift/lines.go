// Package openshift reads what OpenShift's installer, test suites and CI tools
// write, and what the tools that bring up a Kubernetes cluster for a job do.
package openshift

import (
	"iter"
	"regexp"
	"strings"
	"sync"
)

// Span is where a fact stands: the bytes from Start to End of the text that was read.
type Span struct{ Start, End int }

// form is one way in which a tool words a fact.
type form struct {
	// word is in every line that has the form. The pattern runs on those lines alone.
	word    string
	pattern func() *regexp.Regexp
}

func newForm(word, pattern string) form {
	return form{word, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

// match is a line that has a form, with the pattern's groups from index 1 on.
type match struct {
	Span
	groups []string
}

// matches yields the lines of a text that have the form, the last first if backward is set.
func (f form) matches(text string, backward bool) iter.Seq[match] {
	const maxLines, reach = 200, 1000
	return func(yield func(match) bool) {
		// A search from the end is many times slower, so it goes no further than the first occurrence.
		first := strings.Index(text, f.word)
		if first < 0 {
			return
		}
		from, to := max(0, first-reach), len(text)
		for range maxLines {
			find := strings.Index
			if backward {
				find = strings.LastIndex
			}
			i := find(text[from:to], f.word)
			if i < 0 {
				return
			}
			at := from + i
			start := max(from, at-reach)
			start += strings.LastIndexByte(text[start:at], '\n') + 1
			line, _, _ := strings.Cut(text[start:min(len(text), at+reach)], "\n")
			end := start + len(line)
			if groups := f.pattern().FindStringSubmatch(line); groups != nil && !yield(match{Span{start, end}, groups}) {
				return
			}
			if backward {
				to = start
			} else {
				from = end
			}
		}
	}
}

func (f form) first(text string) (match, bool) { return only(f.matches(text, false)) }

func (f form) last(text string) (match, bool) { return only(f.matches(text, true)) }

func only(matches iter.Seq[match]) (match, bool) {
	for m := range matches {
		return m, true
	}
	return match{}, false
}

// locatorValue returns the value of a key in a monitor's locator, such as "namespace/a pod/b".
func locatorValue(locator, key string) string {
	opening := key + "/"
	if !strings.Contains(locator, opening) {
		return ""
	}
	for field := range strings.FieldsSeq(locator) {
		if value, ok := strings.CutPrefix(field, opening); ok {
			return value
		}
	}
	return ""
}
