package history

import "slices"

// relabel applies people's labels. Where two cover a failure, the newer one wins.
func (s *Snapshot) relabel(corrections []Correction) {
	s.relabelled = map[*Group][]*Correction{}
	for i := range corrections {
		relabel := corrections[i].Relabel
		if relabel == nil {
			continue
		}
		groups := []*Group{s.Group(relabel.Group)}
		// A second reading can move the corrected failure to another group.
		if failure := s.Failure(relabel.Failure); failure != nil && failure.Group != groups[0] {
			groups = append(groups, failure.Group)
		}
		for _, group := range groups {
			if group != nil {
				s.relabelled[group] = append(s.relabelled[group], &corrections[i])
			}
		}
	}
	for group := range s.relabelled {
		for _, failure := range group.Failures {
			if correction := s.CorrectionOf(failure); correction != nil {
				failure.label, failure.confidence, failure.Basis = labelIndex(correction.Relabel.Label), high, Corrected
			}
		}
	}
}

// CorrectionOf returns the correction that sets a failure's label, or nil.
func (s *Snapshot) CorrectionOf(failure *Failure) *Correction {
	failure = failure.Inner()
	for _, correction := range slices.Backward(s.relabelled[failure.Group]) {
		if s.covers(correction.Relabel, failure) {
			return correction
		}
	}
	return nil
}

func (s *Snapshot) covers(relabel *Relabel, failure *Failure) bool {
	if relabel.Failure == 0 || relabel.Failure == failure.ID() {
		return true
	}
	return !relabel.Only && s.CurrentTest(relabel.Test) == failure.Test && !failure.Run.Started.Before(relabel.From)
}
