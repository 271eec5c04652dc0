package signature

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

const (
	// maxCause bounds the text that a signature is made from.
	maxCause = 1200
	// maxText bounds a signature's text.
	maxText = 300
)

// Of returns the signature of a failure whose verdict is set.
func Of(f *ci.Failure) ci.Signature {
	verdict := &f.Verdict
	sureInfra := verdict.Label.Infra() && verdict.Confidence.Sure()
	text := Mask(rootCause(opening(cmp.Or(verdict.Cause, f.Message.Body)), sureInfra))
	key := keywords(text)
	switch generic := countTelling(key) < 2; {
	case verdict.Computed, generic && sureInfra:
		key = append(key, "rule="+verdict.Rule)
	case generic && f.Kind != ci.KindTest:
		key = append(key, "step="+f.Step, f.Test.Scope, f.Test.Name)
	case generic:
		key = append(key, "test=", f.Test.Scope, f.Test.Name)
	}
	return ci.Signature{Group: ci.GroupID(max(1, hash(key...)>>1)), Text: ci.Shorten(text, maxText)}
}

// opening returns the start of a cause, up to any stack trace. It ends at a
// line or a word, so that a name's length does not decide what is in it.
func opening(cause string) string {
	cause = strings.TrimSpace(cause)
	if len(cause) > maxCause {
		cause = strings.ToValidUTF8(cause[:maxCause], "")
		if end := cmp.Or(max(0, strings.LastIndexByte(cause, '\n')), strings.LastIndexByte(cause, ' ')); end > 0 {
			cause = cause[:end]
		}
	}
	for _, trace := range []string{"\ngoroutine ", "\n\tat ", "\nFull Stack Trace", "\nIn [", "\nGinkgo exit error"} {
		cause, _, _ = strings.Cut(cause, trace)
	}
	return cause
}

// rootCause drops what each caller wrapped around the error of a shared
// service, since that says only what the test was doing at the time.
func rootCause(cause string, sureInfra bool) string {
	if i := strings.Index(cause, "etcdserver: "); i >= 0 {
		return clause(cause, i)
	}
	i := strings.Index(cause, "dial tcp")
	if i < 0 {
		return cause
	}
	root := clause(cause, i)
	if strings.Contains(root, ":6443: ") {
		return root
	}
	if !sureInfra {
		return cause
	}
	// The URL tells one service from another.
	if url := strings.LastIndex(cause[:i], `"http`); url >= 0 {
		return cause[url:i] + root
	}
	return root
}

// clause returns text from start to the end of its line, quotation or sentence.
func clause(text string, start int) string {
	text = text[start:]
	if end := strings.IndexAny(text, "\n\";,"); end >= 0 {
		text = text[:end]
	}
	for _, trailer := range []string{" occurred", " {", ". "} {
		text, _, _ = strings.Cut(text, trailer)
	}
	return text
}

// keywords returns the distinct words of a masked text, sorted, so that neither
// the order nor the length of a list matters. Only the two sides of a comparison keep their place.
func keywords(masked string) []string {
	masked = strings.ToLower(masked)
	key := make([]string, 0, 32)
	previous := ""
	for at := 0; at < len(masked); {
		if !isWordByte(masked[at]) {
			if masked[at] == hole || masked[at] == '[' || masked[at] == '{' {
				previous = ""
			}
			at++
			continue
		}
		end := wordEnd(masked, at)
		word := masked[at:end]
		if len(word) > 3 {
			word = strings.TrimSuffix(word, "s")
		}
		if (previous == "expected" || previous == "got") && word != "map" {
			key = append(key, previous+"="+word)
		}
		if len(word) > 1 || isDigit(word[0]) {
			key = append(key, word)
		}
		previous, at = word, end
	}
	slices.Sort(key)
	return slices.Compact(key)
}

func isTelling(keyword string) bool {
	return !commonWords.has(keyword) && !strings.Contains(keyword, "=") && !isDigits(keyword)
}

func countTelling(key []string) int {
	n := 0
	for _, keyword := range key {
		if isTelling(keyword) {
			n++
		}
	}
	return n
}

// Keywords returns the words of a text that tell its cause from others, distinct and sorted.
func Keywords(text string) []string {
	return slices.DeleteFunc(keywords(Mask(text)), func(keyword string) bool { return !isTelling(keyword) })
}
