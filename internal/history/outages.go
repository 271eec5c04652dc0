package history

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history/outage"
)

// Outage is a time in which one part of the infrastructure failed many unrelated runs.
type Outage struct {
	Start, End time.Time
	// Subject is what failed. It is zero where the failures name nothing and say the same, or a person marked the outage.
	Subject ci.Subject
	// Failures is the evidence: an infra failure from each run that it hit.
	Failures Failures
	// Marked is set where a person marked the outage.
	Marked *Correction
}

// outageKey is what the failures of one outage share.
type outageKey struct {
	subject ci.Subject
	group   *Group
}

// outsideSubject returns the part of the infrastructure that a failure names, or zero.
func (f Failure) outsideSubject() ci.Subject {
	switch kind := f.Subject.Kind; {
	case kind == ci.SubjectBuildCluster, f.Stage == ci.StageSchedule && kind == "":
		return ci.Subject{Kind: ci.SubjectBuildCluster, Name: cmp.Or(f.Run.Cluster, f.Subject.Name)}
	case kind == ci.SubjectRegistry, kind == ci.SubjectCloud, kind == ci.SubjectHost:
		return f.Subject
	}
	return ci.Subject{}
}

// outageKey is for a blocking failure with an infra label. It takes only those that their own text, or a person,
// is sure of, and pods that never ran. A regression that hits every job at once therefore makes no outage.
func (f Failure) outageKey() (outageKey, bool) {
	neverRan := f.Stage == ci.StageSchedule
	if !f.Infra() && !neverRan || f.Consequence || f.Run.Misdated || f.Kind == ci.KindAggregated {
		return outageKey{}, false
	}
	if subject := f.outsideSubject(); subject.Name != "" || neverRan {
		return outageKey{subject: subject}, true
	} else if subject.Kind != "" {
		// Without a name there may be several build clusters, and only the same words tie two failures together.
		return outageKey{subject, f.Group}, true
	}
	// Each run has its own cluster under test, so many of those failing is as likely a regression.
	return outageKey{group: f.Group}, !f.OfCluster || f.Basis() == Corrected
}

func (s *Snapshot) findOutages() {
	hits := map[outageKey][]Failure{}
	for _, run := range s.Runs {
		for i := 0; run.blocking > 0 && i < len(run.cells); i++ {
			if c := &run.cells[i]; !c.labelledInfra() || !c.Blocks() {
				continue
			}
			failure := run.FailureAt(i)
			if key, counts := failure.outageKey(); counts {
				if seen := hits[key]; len(seen) == 0 || seen[len(seen)-1].Run != run {
					hits[key] = append(seen, failure)
				}
			}
		}
	}
	for key, failures := range hits {
		if len(failures) < outage.MinUnrelated {
			continue
		}
		slices.SortFunc(failures, func(a, b Failure) int { return cmp.Or(a.Run.Finished.Compare(b.Run.Finished), CompareFailures(a, b)) })
		for _, burst := range outage.Bursts(slicex.Map(failures, newHit)) {
			found := &Outage{Start: failures[burst.First].Run.Finished, End: failures[burst.Last].Run.Finished, Subject: key.subject}
			for _, failure := range failures[burst.First : burst.Last+1] {
				found.Failures.Add(failure)
			}
			s.Outages = append(s.Outages, found)
		}
	}
	s.placeOutages()
}

// newHit counts merged code as one change for each job, and so a failure that no change can have brought about.
func newHit(failure Failure) outage.Hit {
	run := failure.Run
	hit := outage.Hit{At: run.Finished, Job: run.JobIndex, Change: run.PullNumber}
	if run.Merged() || failure.BeforeChange || failure.Stage == ci.StageSchedule {
		hit.Change = -1 - run.JobIndex
	}
	return hit
}

// placeOutages adds the marked outages to those that were found, and puts each run in its own.
func (s *Snapshot) placeOutages() {
	slices.SortFunc(s.Outages, func(a, b *Outage) int {
		return cmp.Or(a.Start.Compare(b.Start), a.End.Compare(b.End), CompareFailures(a.Failures.At(0), b.Failures.At(0)))
	})
	for _, found := range s.Outages {
		for failure := range found.Failures.All() {
			failure.Run.Outage = cmp.Or(failure.Run.Outage, found)
		}
	}
	for i := range s.corrections {
		if correction := &s.corrections[i]; correction.Outage != nil {
			s.Outages = append(s.Outages, s.markOutage(correction))
		}
	}
	slices.SortStableFunc(s.Outages, func(a, b *Outage) int { return a.Start.Compare(b.Start) })
}

// markOutage puts every run that overlaps a person's window into it.
func (s *Snapshot) markOutage(correction *Correction) *Outage {
	marked := correction.Outage
	found := &Outage{Start: marked.Start, End: marked.End, Marked: correction}
	if len(s.Runs) == 0 || s.Runs[0].Started.After(marked.End) {
		return found
	}
	jobs, err := regexp.Compile(marked.Jobs)
	if err != nil {
		return found
	}
	for _, run := range s.Runs {
		if !marked.Overlaps(run.Started, run.Finished) || !jobs.MatchString(run.Job) {
			continue
		}
		run.Outage = found
		if cause := run.Cause(); cause.Exists() && cause.Label().Infra() {
			found.Failures.Add(cause)
		}
	}
	return found
}
