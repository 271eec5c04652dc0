// Package classify says what caused one failure, and which lines prove it.
package classify

import (
	"cmp"
	"errors"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Classifier applies the built-in rules and a team's own. It is safe for concurrent use.
type Classifier struct {
	rules []*Rule
}

// New returns a classifier with the built-in rules and those in the given YAML files.
func New(teamRules ...string) (*Classifier, error) {
	if len(teamRules) > 0 {
		return nil, errors.New("team rules are not supported yet")
	}
	return &Classifier{rules: builtinRules()}, nil
}

// Version identifies the rules. It changes whenever a verdict may.
func (c *Classifier) Version() string { return "1" }

// Classify judges one failure.
func (c *Classifier) Classify(in Input) ci.Verdict {
	s := &Subject{Input: in}
	s.Failing = findFailing(s)
	s.Plain = ci.Verdict{
		Label: ci.Unclassified, Confidence: ci.Low, Rule: "no-rule",
		Summary: "No rule recognises this failure.", Action: "Read the log.",
		Missing: []string{"The line that failed the test."}, Cause: s.Failing.Says,
	}
	verdict := c.check(s)
	verdict.Evidence = orEmpty(verdict.Evidence)
	verdict.Findings = orEmpty(verdict.Findings)
	verdict.Missing = orEmpty(verdict.Missing)
	return verdict
}

// check runs the rules that have a Check. The surest verdict among them replaces
// the plain one, and the others become findings.
func (c *Classifier) check(s *Subject) ci.Verdict {
	var found []*ci.Verdict
	var best *ci.Verdict
	outage := s.Plain.Label.Infra() && s.Plain.Confidence.Sure()
	for _, rule := range c.rules {
		if rule.Check == nil || !s.mentions(rule.Literals) {
			continue
		}
		v := rule.Check(s)
		if v == nil {
			continue
		}
		v.Rule = rule.ID
		v.Label = cmp.Or(v.Label, rule.Label, findingOnly)
		v.Confidence = cmp.Or(v.Confidence, rule.Confidence, ci.Low)
		v.Action = cmp.Or(v.Action, rule.Action)
		v.Cause = cmp.Or(v.Cause, s.Plain.Cause, v.Summary)
		found = append(found, v)
		if v.Label != findingOnly && (!outage || rule.OverInfra) && (best == nil || weight(v) > weight(best)) {
			best = v
		}
	}
	verdict := s.Plain
	if best != nil {
		verdict = *best
	}
	for _, v := range found {
		if v != best {
			verdict.Findings = append(verdict.Findings, ci.Finding{Rule: v.Rule, Summary: v.Summary, Evidence: orEmpty(v.Evidence)})
			verdict.Findings = append(verdict.Findings, v.Findings...)
		}
	}
	return verdict
}

// weight orders verdicts by how much they settle.
func weight(v *ci.Verdict) int {
	switch {
	case v.Label == ci.Unclassified:
		return 0
	case v.Confidence == ci.High:
		return 3
	case v.Confidence == ci.Medium:
		return 2
	}
	return 1
}

// orEmpty keeps a list from being served as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
