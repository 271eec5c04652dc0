package signature

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
)

// Clues are what two failures of one fault share, whatever their tests and names.
type Clues struct {
	// computed is the rule behind a verdict that was worked out from facts.
	computed string
	// infra is the rule behind a sure infra verdict.
	infra    string
	masked   string
	findings []string
	// keywords holds their hashes in order, since one failure is held against tens of thousands of others.
	keywords []uint64
}

// CluesOf returns a verdict's clues.
func CluesOf(verdict *ci.Verdict) Clues {
	clues := Clues{masked: maskedCause(verdict.Cause, verdict.Subject)}
	clues.keywords = slicex.Map(Keywords(clues.masked), xxhash.Sum64String)
	if slices.Sort(clues.keywords); verdict.Label.Infra() && verdict.Confidence.Sure() {
		clues.infra = verdict.Rule
	}
	if verdict.Computed {
		clues.computed = verdict.Rule
	}
	for _, finding := range verdict.Findings {
		clues.findings = append(clues.findings, finding.Rule)
	}
	return clues
}

// Likeness says how alike two failures are, from 0 to 1, and why.
type Likeness struct {
	Score  float64
	Reason string
}

// minShared is the least share of their keywords that two wordings of one cause have in common.
const minShared = 0.6

// Like compares two failures' clues. The score is zero where they show no
// one fault. A generic error shows one only in the same test.
func (c Clues) Like(other Clues, sameTest bool) Likeness {
	shared := 0
	for _, keyword := range c.keywords {
		if _, found := slices.BinarySearch(other.keywords, keyword); found {
			shared++
		}
	}
	share := float64(shared) / float64(max(1, len(c.keywords)+len(other.keywords)-shared))
	switch {
	case c.computed != "" && c.computed == other.computed:
		return Likeness{0.85 + 0.05*share, "It has the same verdict, " + c.computed + "."}
	case share == 1 && shared >= 2, c.masked != "" && c.masked == other.masked && (sameTest || c.infra != "" && c.infra == other.infra):
		return Likeness{0.9, "It has the same error."}
	case slices.Contains(other.findings, c.computed):
		return Likeness{0.7, "It has the same finding, " + c.computed + "."}
	case slices.Contains(c.findings, other.computed):
		return Likeness{0.7, "It has the same finding, " + other.computed + "."}
	case share >= minShared && shared >= 3:
		return Likeness{0.8 * share, "It has a similar error."}
	}
	for _, finding := range c.findings {
		if slices.Contains(other.findings, finding) {
			return Likeness{0.4, "It has the same finding, " + finding + "."}
		}
	}
	return Likeness{}
}
