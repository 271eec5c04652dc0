// Package explain reads the inputs that a person names and reports their
// verdicts, for a terminal or as JSON.
package explain

import "github.com/flotsam-ci/flotsam/internal/ci"

// Report is what `ingest explain --json` prints.
type Report struct {
	Cases ci.Cases `json:"cases"`
	// Failures starts with the one that best explains the run.
	Failures     []Explanation `json:"failures"`
	Warnings     []string      `json:"warnings"`
	RulesVersion string        `json:"rules_version"`
}

// Explanation is one failure with its verdict.
type Explanation struct {
	Test      string         `json:"test"`
	Flaked    bool           `json:"flaked"`
	Kind      ci.FailureKind `json:"kind"`
	Informing bool           `json:"informing,omitempty"`
	Stage     ci.Stage       `json:"stage,omitempty"`
	Step      string         `json:"step,omitempty"`
	Suite     string         `json:"suite,omitempty"`
	GroupID   ci.GroupID     `json:"group_id"`
	ci.Verdict
}

// NewReport describes an analysis. Its lists are empty rather than nil, so
// that JSON never has null for one.
func NewReport(analysis *ci.Analysis) Report {
	report := Report{
		Cases:        analysis.Cases,
		Failures:     make([]Explanation, len(analysis.Failures)),
		Warnings:     orEmpty(analysis.Warnings),
		RulesVersion: analysis.RulesVersion,
	}
	for i, f := range analysis.Failures {
		verdict := f.Verdict
		verdict.Evidence, verdict.Missing = orEmpty(verdict.Evidence), orEmpty(verdict.Missing)
		verdict.Findings = append([]ci.Finding{}, verdict.Findings...)
		for j := range verdict.Findings {
			verdict.Findings[j].Evidence = orEmpty(verdict.Findings[j].Evidence)
		}
		report.Failures[i] = Explanation{
			Test: f.Name, Flaked: f.Flaked, Kind: f.Kind, Informing: f.Informing,
			Stage: f.Stage, Step: f.Step, Suite: f.Suite, GroupID: f.Signature.Group, Verdict: verdict,
		}
	}
	return report
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
