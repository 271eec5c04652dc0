package classify

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Rule is one kind of failure. A rule with a Check may read anything. Any other
// is a wording rule: it is tried only on the passage that failed the test.
type Rule struct {
	ID string
	// Label is empty for a rule that only yields findings.
	Label      ci.Label
	Confidence ci.Confidence
	// Doc says what the rule recognises, for docs/rules.md.
	Doc    string
	Action string

	// Literals gate the rule: it runs only where one of them occurs, in any case.
	// A Check without any always runs.
	Literals []string

	// Check returns nil where the rule does not apply. The engine fills the rule's
	// id, and the label, confidence and action where the verdict leaves them empty.
	// See finding for an anomaly that does not explain the failure.
	Check func(*Subject) *ci.Verdict
	// OverInfra lets a Check's verdict stand although the failing statement reads as
	// a sure infrastructure fault. Without it, the verdict becomes a finding.
	OverInfra bool

	// A wording rule's passage must also hold one of With, none of Unless, and
	// Pattern. All three are matched against the passage in lower case.
	With, Unless []string
	Pattern      *pattern
	// In limits the rule to some kinds of passage. Zero stands for tests and tools.
	In origin
	// WeakIn names the kinds of passage in which the verdict is of low confidence.
	WeakIn origin
	// SureWith lifts WeakIn for a passage that holds one of these, which show whose server failed.
	SureWith []string
	// About holds words from the names of tests that provoke this fault. For them the verdict is of low confidence.
	About []string
	// Disruptable marks an outage that a test can cause by taking down a part of its cluster.
	Disruptable bool
	// OwnTests show, in the text around, that what the rule blames is the code under test.
	OwnTests []string
	// Summary is a template: see fill.
	Summary string
	// Missing names what would make a verdict of low confidence sure.
	Missing string
	// MayTimeOut turns the label into infra_timeout where the passage tells of a timeout.
	MayTimeOut bool
	// Stalls marks a fault that keeps things from starting and that no quick retry
	// heals, so that it can explain a timeout or an exit much later in the log.
	Stalls       bool
	BeforeChange bool
	// InSource marks a mistake that shows in the source text alone.
	InSource bool
}

// ReadsSource reports whether a built-in rule's failures follow from the source text
// alone. Many pull requests make such a mistake independently of each other.
func ReadsSource(ruleID string) bool {
	return slices.ContainsFunc(sourceRules(), func(r *Rule) bool { return r.ID == ruleID })
}

var sourceRules = sync.OnceValue(func() []*Rule {
	return slices.DeleteFunc(builtinRules(), func(r *Rule) bool { return !r.InSource })
})

// origin says what printed a passage.
type origin uint8

const (
	// fromSpec is a Ginkgo spec, or the message in a report.
	fromSpec origin = 1 << iota
	// fromUnit is a test of go test, pytest or JUnit, which often runs the servers it talks to.
	fromUnit
	// fromTool is a log in which no test failed: a build, an installer, a script.
	fromTool
	// fromLastWords is the last error of a tool's log that no other rule reads.
	fromLastWords

	fromTest = fromSpec | fromUnit
)

// accepts reports whether a wording rule applies to a passage that holds one of its literals.
func (r *Rule) accepts(p passage, from origin) bool {
	lower := p.lower
	return cmp.Or(r.In, fromTest|fromTool)&from != 0 &&
		(r.With == nil || holdsAny(lower, r.With)) &&
		!holdsAny(lower, r.Unless) &&
		(r.Pattern == nil || r.Pattern.get().MatchString(lower)) &&
		!r.inOwnTests(p.source.Body)
}

func (r *Rule) confidenceIn(p passage, from origin) ci.Confidence {
	if r.WeakIn&from != 0 && !holdsAny(p.lower, r.SureWith) {
		return ci.Low
	}
	return r.Confidence
}

// inOwnTests reports whether a text comes from the tests of what the rule blames.
func (r *Rule) inOwnTests(text string) bool {
	// A test's package is named at its start or its end; a large log is not searched whole.
	const reach = 32 << 10
	return holdsAny(text[:min(reach, len(text))], r.OwnTests) || holdsAny(text[max(0, len(text)-reach):], r.OwnTests)
}

func holdsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// anyOf splits a list of phrases that is written with bars between them.
func anyOf(phrases ...string) []string { return strings.Split(strings.Join(phrases, "|"), "|") }

// pattern is a regular expression that is compiled when first used, since most
// runs of the program need few of them.
type pattern struct {
	source string
	get    func() *regexp.Regexp
}

func lazily(source string) *pattern {
	return &pattern{source, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })}
}

// findingOnly is the label by which a Check reports a finding.
const findingOnly ci.Label = "finding"

// finding is what a Check returns for an anomaly that is present but is not the cause.
func finding(summary string, evidence ...ci.Evidence) *ci.Verdict {
	return &ci.Verdict{Label: findingOnly, Summary: summary, Evidence: evidence}
}

// builtinRules lists every rule in order of precedence. Crashes and comparisons
// stand before the infrastructure rules, because they may quote any error at all.
func builtinRules() []*Rule {
	return slices.Concat(
		schedulingRules,
		crashRules, comparisonRules, buildRules, productRules,
		jobRules, cloudRules, hostRules, downloadRules, clusterRules, peerRules,
		assertionRules, checkRules, setupRules, lastResortRules,
	)
}
