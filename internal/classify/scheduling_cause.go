package classify

import (
	"slices"
	"strconv"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse/kube"
)

// An anomaly sets the label only where it explains what failed the test.

// pasteLimit is the longest text that may be an excerpt chosen by a person. In
// such a text an anomaly is there because it matters; a job's log holds many that don't.
const pasteLimit = 256 << 10

// unexplained reports whether the text shows no failed test and no other sure cause.
func (s *Subject) unexplained() bool { return !s.inTest && !s.Plain.Confidence.Sure() }

// pasted reports whether the text is short and shows nothing else that failed.
func (s *Subject) pasted() bool {
	return s.unexplained() && s.short() && (s.Plain.Label == ci.Unclassified || s.failsOnlyInTalk())
}

func (s *Subject) short() bool { return len(s.Message.Body)+len(s.Output.Body) <= pasteLimit }

// failsOnlyInTalk reports whether the plain verdict may rest on a bug thread's prose.
func (s *Subject) failsOnlyInTalk() bool { return mayBeTalk(s.Failing) }

var threadHeadings = anyOf("Description of problem|Actual results:|Expected results:|What happened|### ")

// mayBeTalk reports whether a statement is outside a thread's code fences, or in a thread that has none.
func mayBeTalk(statement Statement) bool {
	bounds := scanned{Text: statement.Text}.outsideFences()
	opens, _ := slices.BinarySearch(bounds, statement.Start+1)
	closes, _ := slices.BinarySearch(bounds, statement.End)
	return opens%2 == 1 || closes > opens || bounds == nil && holdsAny(statement.Text.Body, threadHeadings)
}

var waitWords = anyOf("timed out|timeout|deadline exceeded|gave up|pods started out of|pending|unschedulable",
	"not running|to be running|not scheduled|to be scheduled|to start|never became")

// waiting reports whether the test failed by waiting in vain.
func (s *Subject) waiting() bool { return s.inTest && holdsAny(s.failing().lower, waitWords) }

func (s *Subject) failing() passage { return s.facts.failing.get(s.failingPassage) }

// bearing is how an anomaly stands to the failure.
type bearing uint8

const (
	unrelated bearing = iota
	possibleCause
	provenCause
)

// bearingOf judges a fault that keeps a pod from running. The pod's name may be empty.
func (s *Subject) bearingOf(span kube.Span, pod string) bearing {
	const enoughToKnowItBy = 60
	log := s.log().body
	opening := readForward(ci.Text{Body: log[:span.End]}, span.Start, enoughToKnowItBy, nil).says
	switch {
	case s.Failing.Says != "" && strings.Contains(s.failing().says, opening),
		s.waiting() && pod != "" && strings.Contains(s.Failing.Says, pod),
		s.pasted() && (s.Failing.Says == "" || s.failsOnlyInTalk()):
		return provenCause
	case s.waiting() && !s.Plain.Confidence.Sure(), s.unexplained() && len(log)-span.End <= pasteLimit:
		return possibleCause
	}
	return unrelated
}

// settle lowers a verdict to what its bearing supports.
func (b bearing) settle(v *ci.Verdict) *ci.Verdict {
	switch b {
	case unrelated:
		return finding(v.Summary, v.Evidence...)
	case possibleCause:
		v.Confidence, v.BeforeChange = ci.Low, false
		v.Missing = append(v.Missing, "Proof that this is what the test was waiting on.")
	case provenCause:
	}
	return v
}

// phrasing is a pattern that is tried only on a passage with one of some lower-case words.
type phrasing struct {
	words []string
	*pattern
}

func newPhrasing(words, source string) phrasing { return phrasing{anyOf(words), lazily(source)} }

// wording is a pattern's match in a passage.
type wording struct {
	groups    []string
	statement Statement
	evidence  []ci.Evidence
}

func (w wording) number(group int) int {
	n, _ := strconv.Atoi(w.groups[group])
	return n
}

// said finds a pattern in what failed the test or, where nothing else explains
// the failure, near the end of a paste.
func (s *Subject) said(p phrasing) (wording, bool) {
	const reach = 32 << 10
	w, ok := wordingIn(s.failing(), p)
	if texts := s.Texts(); !ok && s.unexplained() && s.short() && len(texts) > 0 {
		return wordingIn(s.facts.ending.get(func() passage {
			text := texts[len(texts)-1]
			return readForward(text, stepBack(text.Body, len(text.Body), reach), 2*reach, nil)
		}), p)
	}
	return w, ok
}

// saidBefore finds a pattern in what leads up to a test's failing statement.
func (s *Subject) saidBefore(p phrasing, reach int) (wording, bool) {
	if !s.inTest {
		return wording{}, false
	}
	text := s.Failing.Text
	text.Body = text.Body[:s.Failing.Start]
	return wordingIn(readForward(text, stepBack(text.Body, len(text.Body), reach), 2*reach, nil), p)
}

func wordingIn(text passage, p phrasing) (wording, bool) {
	if !holdsAny(text.lower, p.words) {
		return wording{}, false
	}
	at := p.get().FindStringIndex(text.says)
	if at == nil {
		return wording{}, false
	}
	groups := p.get().FindStringSubmatch(text.says)
	statement := text.cut(at[0], at[1]).statement()
	return wording{groups, statement, []ci.Evidence{statement.Cite()}}, true
}

// concerns reports whether the test's name, or the file and the step in which
// it failed, hold one of some lower-case words. That is context for reading a
// comparison, and never decides a label by itself.
func (s *Subject) concerns(words ...string) bool {
	return holdsAny(strings.ToLower(s.Test+"\n"+s.aroundFailure()), words)
}

func (s *Subject) aroundFailure() string {
	const reach = 400
	text := s.Failing.Text.Body
	return text[stepBack(text, s.Failing.Start, reach):min(len(text), s.Failing.End+reach)]
}

// The e2e suites of the scheduler, by the names of their specs and of their files.
var (
	preferenceSuite = anyOf("schedulerpriorities|priorities.go")
	predicateSuite  = anyOf("schedulerpredicates|predicates.go")
	preemptionSuite = anyOf("schedulerpreemption|preemption.go|preemption_test.go")
	schedulerSuites = slices.Concat(preferenceSuite, predicateSuite, preemptionSuite, anyOf("multi-az|ubernetes_lite"))
)

// lastLogged returns the last match in the log of the first pattern that has one.
func (s *Subject) lastLogged(patterns ...kube.Pattern) (last kube.Match, found bool) {
	for _, p := range patterns {
		for m := range p.All(s.log().body) {
			last, found = m, true
		}
		if found {
			break
		}
	}
	return last, found
}

// citeWithFailure quotes spans of the log, and then what failed the test.
func (s *Subject) citeWithFailure(spans ...kube.Span) []ci.Evidence {
	evidence := s.log().cite(spans...)
	if !s.inTest {
		return evidence
	}
	failure := s.Failing.Cite()
	first, last := failure.TextLines()
	quoted := func(e ci.Evidence) bool {
		start, end := e.TextLines()
		return e.Part == failure.Part && start <= last && first <= end
	}
	if slices.ContainsFunc(evidence, quoted) {
		return evidence
	}
	return append(evidence, failure)
}
