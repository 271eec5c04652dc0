package history

import (
	"fmt"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Basis is what history, or a person, added to a failure's verdict.
type Basis uint8

// The bases. History changes only the confidence; only a person changes the label.
const (
	TextAlone Basis = iota
	Corrected
	InOutage
	AmidInfra
	OnePull
)

// massFailure is the least number of failed tests that point to one shared cause.
const massFailure = 10

// sharpen is the second stage of a verdict.
func (s *Snapshot) sharpen() {
	for _, run := range s.Runs {
		infra, failed := infraShare(run)
		run.amidInfra = failed >= massFailure && 2*infra > failed
	}
	for _, group := range s.Groups {
		sharpenOnePull(group)
		group.onlyInTrouble = !slices.ContainsFunc(group.Failures, func(f *Failure) bool {
			return f.Run.Outage == nil && !f.Run.amidInfra
		})
	}
	for _, run := range s.Runs {
		sharpenRun(run)
	}
}

// sharpenOnePull withdraws the excuse of a failure that keeps to one pull request.
func sharpenOnePull(group *Group) {
	if _, runs := confinedToPull(group); runs < 2 {
		return
	}
	for _, failure := range group.Failures {
		label := failure.Label()
		switch {
		case failure.Basis == Corrected, failure.BeforeChange, failure.Flaked, label == ci.Unclassified:
			continue
		case label.Infra():
			failure.confidence = low
		case label != ci.TestAccountingBug:
			failure.confidence = min(high, failure.confidence+1)
		}
		failure.Basis = OnePull
	}
}

// confinedToPull returns the pull request that all of a group's failures are on,
// with the number of its runs that have them, or zero runs.
func confinedToPull(group *Group) (pull ci.PullRef, runs int) {
	var previous *Run
	for _, failure := range group.Failures {
		if failure.Run == previous {
			continue
		}
		on, ok := failure.Run.Pull()
		if !ok || (runs > 0 && on != pull) {
			return ci.PullRef{}, 0
		}
		pull, previous, runs = on, failure.Run, runs+1
	}
	return pull, runs
}

// sharpenRun raises infra verdicts that the run's surroundings bear out.
func sharpenRun(run *Run) {
	for i := range run.Failures {
		failure := &run.Failures[i]
		if !failure.Counted() || failure.Basis != TextAlone || !failure.Label().Infra() {
			continue
		}
		// A regression's bare timeouts also show in runs whose infrastructure was sound.
		if failure.confidence == low && !failure.Group.onlyInTrouble {
			continue
		}
		if run.Outage != nil {
			failure.confidence, failure.Basis = min(high, failure.confidence+1), InOutage
		} else if run.amidInfra && failure.confidence == low {
			failure.confidence, failure.Basis = medium, AmidInfra
		}
	}
	for i := range run.Failures {
		if wrapper := &run.Failures[i]; !wrapper.Counted() {
			inner := wrapper.Inner()
			wrapper.label, wrapper.confidence, wrapper.Basis = inner.label, inner.confidence, inner.Basis
		}
	}
}

// infraShare counts a run's failures, and those that their own text shows to be infra.
func infraShare(run *Run) (infra, failed int) {
	for i := range run.Failures {
		if failure := &run.Failures[i]; failure.Blocks() {
			failed++
			if failure.RuleLabel.Infra() && failure.RuleConfidence.Sure() {
				infra++
			}
		}
	}
	return infra, failed
}

// Reason says in a sentence what the failure's Basis is. It is empty for TextAlone.
func (s *Snapshot) Reason(failure *Failure) string {
	failure = failure.Inner()
	var because string
	switch outage := failure.Run.Outage; failure.Basis {
	case TextAlone:
		return ""
	case Corrected:
		correction := s.CorrectionOf(failure)
		return fmt.Sprintf("%s set this label on %s; the rules said %s.",
			correction.Actor, correction.At.UTC().Format("2 Jan 2006"), failure.RuleLabel)
	case InOutage:
		because = fmt.Sprintf("The run fell into an outage that failed %d runs across unrelated jobs", len(outage.Failures))
		if outage.Marked != nil {
			because = "The run fell into an outage that " + outage.Marked.Actor + " marked"
		}
	case AmidInfra:
		infra, failed := infraShare(failure.Run)
		because = fmt.Sprintf("%d of the run's %d failures are plainly infrastructure", infra, failed)
	case OnePull:
		pull, runs := confinedToPull(failure.Group)
		because = fmt.Sprintf("This cause is seen only on %s, in %d runs", pull, runs)
	}
	if failure.Confidence() == failure.RuleConfidence {
		return because + "."
	}
	return fmt.Sprintf("%s, so confidence goes from %s to %s.", because, failure.RuleConfidence, failure.Confidence())
}
