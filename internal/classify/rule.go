package classify

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Rule is one kind of failure. It has a Pattern, which reads the statement that
// failed the test, or a Check, which may read anything.
type Rule struct {
	ID string
	// Label is empty for a rule that only yields findings.
	Label      ci.Label
	Confidence ci.Confidence
	// Doc says what the rule recognises, for docs/rules.md.
	Doc    string
	Action string

	// Literals gate the rule: it runs only where one of them occurs in the message
	// or the output, in any case and with any spacing. Without any, it always runs.
	Literals []string

	// Pattern is a regular expression over the failing statement.
	Pattern string
	// Summary is a pattern's sentence.
	Summary string

	// Check returns nil where the rule does not apply. The engine fills the rule's
	// id, and the label, confidence and action where the verdict leaves them empty.
	// See finding for an anomaly that does not explain the failure.
	Check func(*Subject) *ci.Verdict
	// OverInfra lets a Check's verdict stand although the failing statement reads as
	// a sure infrastructure fault. Without it, the verdict becomes a finding.
	OverInfra bool
}

// findingOnly is the label by which a Check reports a finding.
const findingOnly ci.Label = "finding"

// finding is what a Check returns for an anomaly that is present but is not the cause.
func finding(summary string, evidence ...ci.Evidence) *ci.Verdict {
	return &ci.Verdict{Label: findingOnly, Summary: summary, Evidence: evidence}
}

// builtinRules lists every rule. Of two verdicts that are equally sure, the earlier wins.
func builtinRules() []*Rule {
	return slices.Concat(schedulingRules)
}
