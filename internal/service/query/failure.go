package query

import (
	"context"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// FailureDetail is a failure with its whole verdict.
type FailureDetail struct {
	Failure
	Action    string        `json:"action"`
	DecidedBy ci.Line       `json:"decided_by,omitzero"`
	Subject   ci.Subject    `json:"subject,omitzero"`
	Evidence  []ci.Evidence `json:"evidence"`
	Findings  []ci.Finding  `json:"findings"`
	Missing   []string      `json:"missing"`

	Placement *ci.Placement `json:"placement,omitempty"`
	Sums      []ci.NodeSum  `json:"sums,omitempty"`

	History        string              `json:"history,omitempty" doc:"What other runs, or a person, added to the verdict."`
	RuleLabel      ci.Label            `json:"rule_label" doc:"The label from the run's own text."`
	RuleConfidence ci.Confidence       `json:"rule_confidence"`
	RulesVersion   string              `json:"rules_version"`
	Correction     *history.Correction `json:"correction,omitempty"`

	Step      string            `json:"step,omitempty"`
	Suite     string            `json:"suite,omitempty"`
	Signature string            `json:"signature"`
	Wraps     history.FailureID `json:"wraps,omitempty" doc:"The failure that a wrapper stands for."`
	Message   string            `json:"message"`
	Bugs      []BugLink         `json:"bugs" doc:"The known bugs of its group."`
	InRun     Run               `json:"run_details"`

	// Stored is the failure as it was first judged, with its message and output.
	Stored *ci.Failure `json:"-"`
}

// Failure returns one failure.
func (s *Service) Failure(ctx context.Context, id history.FailureID) (*FailureDetail, error) {
	snapshot, failure, err := s.findFailure(ctx, id)
	if err != nil {
		return nil, err
	}
	id = failure.ID()
	stored, err := s.store.Failure(ctx, id)
	if err != nil {
		return nil, err
	}
	version, err := s.store.RulesVersion(ctx, id.Run())
	if err != nil {
		return nil, err
	}
	_, bugs, err := s.bugBoard(ctx)
	if err != nil {
		return nil, err
	}
	verdict := stored.Verdict
	detail := &FailureDetail{
		Failure: newFailure(failure),
		Action:  verdict.Action, Evidence: orEmpty(verdict.Evidence), Findings: orEmpty(verdict.Findings), Missing: orEmpty(verdict.Missing),
		DecidedBy: verdict.DecidedBy, Subject: verdict.Subject, Placement: verdict.Placement, Sums: verdict.Sums,
		History: snapshot.Reason(failure), RuleLabel: failure.RuleLabel, RuleConfidence: failure.RuleConfidence,
		RulesVersion: version, Correction: shownCorrection(ctx, snapshot.CorrectionOf(failure)),
		Step: stored.Step, Suite: stored.Suite, Signature: stored.Signature.Text, Message: stored.Message.Body,
		Bugs: orEmpty(bugs.linksOf(failure.Group.ID)), InRun: briefRun(failure.Run), Stored: stored,
	}
	if detail.Test, detail.Summary = stored.Name, verdict.Summary; !failure.Counted() {
		detail.Wraps = failure.Inner().ID()
	}
	return detail, nil
}

// Files returns what is kept of a run's build log, and the lists that its verdicts used.
func (s *Service) Files(ctx context.Context, id history.RunID) (buildLog ci.Text, lists []ci.Text, err error) {
	_, run, err := s.findRun(ctx, id)
	if err != nil {
		return buildLog, nil, err
	}
	return s.store.Files(ctx, run.ID)
}
