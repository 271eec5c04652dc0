// Package decide chooses one verdict among the rules' candidates. It is the only
// place that sets a confidence, and so the only one that can excuse a failure.
// It reads no text.
package decide

import (
	"cmp"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/rule"
)

// Choose returns the candidate that stands, with its confidence and traits set, and the others.
//
// Readings go by the wording of the located passages, and at least one is of the
// best passage. Facts are what checks worked out. standsOut says that no other passage came near the best.
// It overwrites both slices.
func Choose(readings, facts []rule.Candidate, standsOut bool) (winner rule.Candidate, others []rule.Candidate) {
	slices.SortStableFunc(readings, compareReadings)
	slices.SortStableFunc(facts, compareFacts)
	// Each passage counts by the reading that tells most of it.
	leading := slices.CompactFunc(readings, func(a, b rule.Candidate) bool { return a.Rank == b.Rank })
	best := 0
	for i, reading := range leading {
		if explainsBetter(reading, leading[best]) {
			best = i
		}
	}
	if i := slices.IndexFunc(facts, func(fact rule.Candidate) bool { return displaces(fact, leading[best]) }); i >= 0 {
		// A check has read the whole failure, whichever passage won.
		winner = facts[i]
		winner.Confidence, winner.Doubt = confidence(winner, nil, true)
		facts = slices.Delete(facts, i, i+1)
	} else {
		winner = leading[best]
		winner.Confidence, winner.Doubt = confidence(winner, leading, standsOut)
		leading = slices.Delete(leading, best, best+1)
	}
	if winner.Confidence.Sure() {
		winner.External = winner.External || winner.Origin.External()
		winner.BeforeChange = winner.BeforeChange || winner.Origin >= rule.InAccount
		winner.External = winner.External || winner.BeforeChange
	} else {
		winner.External, winner.BeforeChange = false, false
	}
	winner.InSource, winner.OfCluster = winner.Origin == rule.InSource, winner.Origin == rule.InCluster
	return winner, append(leading, facts...)
}

// confidence says how far the winner can be acted on and, where that is less than
// its rule claims, what would settle it. Only high and medium excuse.
func confidence(winner rule.Candidate, readings []rule.Candidate, standsOut bool) (_ ci.Confidence, doubt string) {
	ownFailure := func(other rule.Candidate) bool {
		return other.Label == ci.CodeFailure && sure(other) && other.Rank != winner.Rank
	}
	switch {
	case !winner.Confidence.Sure(), winner.Label == ci.Unclassified:
		return ci.Low, winner.Doubt
	case winner.Doubt != "":
		return ci.Low, winner.Doubt
	case winner.Bearing < rule.Likely:
		return ci.Low, "Proof that this is what failed the run, and not something that it survived."
	case winner.Label.Infra() && slices.ContainsFunc(readings, ownFailure):
		return ci.Low, "Proof that this fault also caused the other failure in the same text."
	case !standsOut || winner.Rank > 0:
		return ci.Medium, ""
	case winner.InTest && winner.Label.Infra() && winner.Origin < rule.InAccount:
		// A test has more ways than a tool to bring such a fault on itself.
		return ci.Medium, ""
	}
	return winner.Confidence, ""
}

// sure reports whether a candidate would be acted on if nothing spoke against it.
func sure(c rule.Candidate) bool {
	return c.Confidence.Sure() && c.Doubt == "" && c.Bearing >= rule.Likely
}

// depth is how much a reading tells. A stall tells what any fault does.
func depth(c rule.Candidate) rule.Depth {
	if c.Tells == rule.Stall {
		return rule.Fault
	}
	return c.Tells
}

// explainsBetter reports whether the reading of a later passage takes the place of the best so far.
func explainsBetter(other, best rule.Candidate) bool {
	switch {
	case other.Bearing == rule.Present, other.Rank == best.Rank:
		return false
	case best.Label.Infra() && other.Tells >= rule.Comparison && other.Confidence == ci.High:
		// A certain bug is never hidden behind an outage.
		return true
	case sure(best):
		return false
	case other.Bearing == rule.Possible, other.Doubt != "":
		// A fault far from the best passage is worth a guess only where that leaves the cause open.
		open := best.Tells == rule.Wait || best.Tells == rule.Stage || best.Label == ci.Unclassified && other.Tells == rule.Stall
		return open && depth(other) == rule.Fault
	}
	return depth(other) >= depth(best) && sure(other) || depth(other) > max(depth(best), rule.Symptom)
}

// displaces reports whether what a check worked out takes the place of the best reading.
func displaces(fact, reading rule.Candidate) bool {
	certainBug := sure(reading) && reading.Tells >= rule.Comparison && reading.Confidence == ci.High
	switch {
	case fact.Bearing == rule.Present, fact.Label == "", fact.Label.Infra() && certainBug:
		return false
	case fact.Bearing == rule.Proven, !sure(reading):
		return true
	}
	return fact.Bearing == rule.Likely && !reading.Label.Infra() && reading.Tells != rule.Mistake
}

// compareReadings puts the better passage first and, within one, the reading that tells most.
func compareReadings(a, b rule.Candidate) int {
	return cmp.Or(
		cmp.Compare(a.Rank, b.Rank), cmp.Compare(b.Bearing, a.Bearing), cmp.Compare(depth(b), depth(a)),
		cmp.Compare(weight(b), weight(a)), cmp.Compare(b.Origin, a.Origin), cmp.Compare(a.Rule, b.Rule),
	)
}

// compareFacts puts first the candidate that settles most.
func compareFacts(a, b rule.Candidate) int {
	settles := func(c rule.Candidate) int {
		if c.Bearing < rule.Likely {
			return min(weight(c), 1)
		}
		return weight(c)
	}
	return cmp.Or(cmp.Compare(settles(b), settles(a)), cmp.Compare(b.Bearing, a.Bearing), cmp.Compare(len(b.Evidence), len(a.Evidence)))
}

func weight(c rule.Candidate) int {
	if c.Label == ci.Unclassified {
		return 0
	}
	return 1 + slices.Index([]ci.Confidence{ci.Low, ci.Medium, ci.High}, c.Confidence)
}
