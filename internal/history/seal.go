package history

import (
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Seal is what the runs around them added to the verdicts of some runs. With it,
// those runs can be read again by themselves.
type Seal struct {
	// Verdicts holds a byte for each failure of each run: its basis, standing and confidence.
	Verdicts map[RunID][]byte
	Outages  []SealedOutage
}

// SealedOutage is an outage that was found, with its failures among the sealed runs.
type SealedOutage struct {
	Start, End time.Time
	Subject    ci.Subject
	Failures   []FailureID
}

// Seal returns the seal of some of the snapshot's runs. standings goes by each failure's Index.
func (s *Snapshot) Seal(wanted func(*Run) bool, standings []Standing) *Seal {
	seal := &Seal{Verdicts: map[RunID][]byte{}}
	for _, run := range s.Runs {
		if run.FailureCount() == 0 || !wanted(run) {
			continue
		}
		verdicts := make([]byte, run.FailureCount())
		for failure := range run.Failures() {
			verdicts[failure.Position()] = byte(failure.Basis())<<4 | byte(standings[failure.Index()])<<2 | failure.confidence()
		}
		seal.Verdicts[run.ID] = verdicts
	}
	for _, found := range s.Outages {
		sealed := SealedOutage{Start: found.Start, End: found.End, Subject: found.Subject}
		for failure := range found.Failures.All() {
			if found.Marked == nil && wanted(failure.Run) {
				sealed.Failures = append(sealed.Failures, failure.ID())
			}
		}
		if sealed.Failures != nil {
			seal.Outages = append(seal.Outages, sealed)
		}
	}
	return seal
}

// Restore builds a snapshot of runs that were judged before, oldest seal first. People's labels apply on top.
func (o *Overlay) Restore(records []*Record, tests Catalog, seals []*Seal) *Snapshot {
	s := o.index(records, tests)
	s.Standings = make([]Standing, s.Failures)
	for _, seal := range seals {
		for id, verdicts := range seal.Verdicts {
			// A run can have been read again since. Its seal is then replaced within moments.
			if run := s.Run(id); run != nil && run.FailureCount() == len(verdicts) {
				s.restoreRun(run, verdicts)
			}
		}
		for _, sealed := range seal.Outages {
			s.restoreOutage(sealed)
		}
	}
	s.relabel()
	s.placeOutages()
	s.finish()
	return s
}

func (s *Snapshot) restoreRun(run *Run, verdicts []byte) {
	for i, verdict := range verdicts {
		failure := run.FailureAt(i)
		if s.Standings[failure.Index()] = Standing(verdict >> 2 & 3); sealsConfidence(Basis(verdict >> 4)) {
			failure.setConfidence(verdict&3, Basis(verdict>>4))
		}
	}
}

// sealsConfidence is false for the bases that come with a label, which is worked out anew.
func sealsConfidence(basis Basis) bool {
	return basis == InOutage || basis == AmidInfra || basis == OnePull
}

// restoreOutage joins the parts of an outage that lies across two seals.
func (s *Snapshot) restoreOutage(sealed SealedOutage) {
	var failures Failures
	for _, id := range sealed.Failures {
		if failure := s.Failure(id); failure.Exists() {
			failures.Add(failure)
		}
	}
	if failures.Len() == 0 {
		return
	}
	for _, earlier := range s.Outages {
		if earlier.Start.Equal(sealed.Start) && earlier.Subject == sealed.Subject && (sealed.Subject.Name != "" || earlier.Failures.At(0).Group == failures.At(0).Group) {
			earlier.End = sealed.End
			earlier.Failures.AddAll(failures)
			return
		}
	}
	s.Outages = append(s.Outages, &Outage{Start: sealed.Start, End: sealed.End, Subject: sealed.Subject, Failures: failures})
}
