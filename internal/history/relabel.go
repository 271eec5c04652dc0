package history

import "slices"

// relabel applies people's labels.
func (s *Snapshot) relabel() {
	apply := func(failure Failure) {
		if correction := s.CorrectionOf(failure); correction != nil {
			failure.setVerdict(verdictOf(labelIndex(correction.Relabel.Label), high, Corrected))
		}
	}
	groups := map[*Group]bool{}
	for id, labels := range s.labels {
		if slices.ContainsFunc(labels, func(l label) bool { return l.Relabel.Failure == 0 || !l.Relabel.Only }) {
			groups[s.storedAs(id)] = true
		}
	}
	delete(groups, nil)
	for group := range groups {
		for failure := range group.Failures.All() {
			apply(failure)
		}
	}
	for id := range s.failureLabels {
		if failure := s.Failure(id); failure.Exists() && failure.Counted() {
			apply(failure)
		}
	}
}

// CorrectionOf returns the correction that sets a failure's label, or nil. Where two cover it, the newer one wins.
func (s *Snapshot) CorrectionOf(failure Failure) *Correction {
	failure = failure.Inner()
	var chosen label
	for _, older := range slices.Backward(s.labels[failure.StoredGroup()]) {
		if !s.covers(older.Relabel, failure) {
			continue
		}
		// Where newer rules joined two groups, an excuse for one must not cover the other.
		if chosen.Correction == nil || older.Relabel.Group != chosen.Relabel.Group && !older.Relabel.Label.Infra() {
			chosen = older
		}
		if !chosen.inherited || !chosen.Relabel.Label.Infra() {
			break
		}
	}
	// A second reading can move the corrected failure to another group.
	if own := s.failureLabels[failure.ID()]; own != nil && (chosen.Correction == nil || own.ID > chosen.ID) {
		return own
	}
	return chosen.Correction
}

func (s *Snapshot) covers(relabel *Relabel, failure Failure) bool {
	if relabel.Failure == 0 || relabel.Failure == failure.ID() {
		return true
	}
	return !relabel.Only && s.CurrentTest(relabel.Test) == failure.Test && !failure.Run.Started.Before(relabel.From)
}
