package history

import (
	"fmt"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Basis is what history, or a person, added to a failure's verdict.
type Basis uint8

// The bases.
// Seals hold their numbers.
const (
	TextAlone Basis = iota
	Corrected
	InOutage
	AmidInfra
	OnePull
	// These two come from the pattern of an onset, and can change the label.
	FollowsClock
	FollowsChange
)

// MassFailure is the least number of failed tests that point to one shared cause.
const MassFailure = 10

// adjustConfidence is the second stage of a verdict.
func (s *Snapshot) adjustConfidence() {
	for _, run := range s.Runs {
		if run.blocking >= MassFailure {
			infra, failed := infraShare(run)
			run.amidInfra = 2*infra > failed
		}
	}
	for _, group := range s.Groups {
		adjustOnePull(group)
		group.onlyInTrouble = !group.Failures.Any(func(f Failure) bool {
			return f.Run.Outage == nil && !f.Run.amidInfra
		})
	}
	for _, run := range s.Runs {
		if run.Outage != nil || run.amidInfra {
			adjustRun(run)
		}
	}
}

// adjustOnePull withdraws the excuse of a failure that keeps to one pull request.
func adjustOnePull(group *Group) {
	if !keepsToOnePull(group) {
		return
	}
	for failure := range group.Failures.All() {
		label := failure.Label()
		switch {
		case failure.Basis() == Corrected, failure.BeforeChange, failure.External, failure.Flaked, label == ci.Unclassified:
		case label.Infra():
			failure.setConfidence(low, OnePull)
		case label == ci.TestAccountingBug:
			failure.setConfidence(failure.confidence(), OnePull)
		default:
			failure.setConfidence(failure.confidence()+1, OnePull)
		}
	}
}

// keepsToOnePull reports whether all of a group's failures are on one pull request, in several of its runs.
func keepsToOnePull(group *Group) bool {
	first, last := group.Failures.At(0).Run, group.Failures.Last().Run
	return first != last && first.PullNumber != 0 &&
		!group.Failures.Any(func(f Failure) bool { return f.Run.PullNumber != first.PullNumber })
}

// adjustRun raises infra verdicts that the run's surroundings bear out.
func adjustRun(run *Run) {
	for failure := range run.Failures() {
		if !failure.Counted() || failure.Basis() != TextAlone || !failure.labelledInfra() {
			continue
		}
		// A regression's bare timeouts also show in runs whose infrastructure was sound.
		if failure.confidence() == low && !failure.Group.onlyInTrouble && failure.Stage != ci.StageSchedule {
			continue
		}
		if run.Outage != nil && run.Outage.explains(failure) {
			failure.setConfidence(failure.confidence()+1, InOutage)
		} else if run.amidInfra && failure.confidence() == low {
			failure.setConfidence(medium, AmidInfra)
		}
	}
}

// explains reports whether an outage can be behind a failure of one of its runs.
func (o *Outage) explains(failure Failure) bool {
	subject := failure.outsideSubject()
	return o.Subject.Kind == "" || subject == o.Subject || subject.Kind == "" && !failure.OfCluster
}

// infraShare counts a run's failures, and those that their own text shows to be infra.
func infraShare(run *Run) (infra, failed int) {
	for failure := range run.Failures() {
		if failure.Blocks() {
			if failed++; failure.RuleLabel.Infra() && failure.RuleConfidence.Sure() {
				infra++
			}
		}
	}
	return infra, failed
}

// Revise runs a further stage of judging on a snapshot that no reader has yet. The stage may call SetLabel.
func (s *Snapshot) Revise(stage func(*Snapshot)) {
	stage(s)
	if slices.ContainsFunc(s.Groups, func(group *Group) bool { return group.revised }) {
		s.forget()
		s.finish()
	}
}

// SetLabel changes a verdict within Revise, unless a person has set it.
func (f Failure) SetLabel(label ci.Label, confidence ci.Confidence, basis Basis) {
	if f.Basis() != Corrected {
		f.setVerdict(verdictOf(labelIndex(label), confidenceIndex(confidence), basis))
		f.Group.revised = true
	}
}

// Reason says in a sentence what the failure's Basis is. It is empty for TextAlone.
func (s *Snapshot) Reason(failure Failure) string {
	failure = failure.Inner()
	var because string
	switch outage := failure.Run.Outage; failure.Basis() {
	case TextAlone:
		return ""
	case Corrected:
		correction := s.CorrectionOf(failure)
		return fmt.Sprintf("%s set this label on %s; the rules said %s.",
			correction.Actor, correction.At.UTC().Format("2 Jan 2006"), failure.RuleLabel)
	case FollowsClock, FollowsChange:
		return failure.Group.Reason
	case InOutage:
		switch {
		case outage == nil:
			because = "The run fell into an outage"
		case outage.Marked != nil:
			because = "The run fell into an outage that " + outage.Marked.Actor + " marked"
		default:
			because = fmt.Sprintf("The run fell into an outage that failed %d runs across unrelated jobs", outage.Failures.Len())
		}
	case AmidInfra:
		infra, failed := infraShare(failure.Run)
		because = fmt.Sprintf("%d of the run's %d failures are plainly infrastructure", infra, failed)
	case OnePull:
		pull, _ := failure.Run.Pull()
		because = fmt.Sprintf("This cause is seen only on %s, in more than one run", pull)
	}
	if failure.Confidence() == failure.RuleConfidence {
		return because + "."
	}
	return fmt.Sprintf("%s, so confidence goes from %s to %s.", because, failure.RuleConfidence, failure.Confidence())
}
