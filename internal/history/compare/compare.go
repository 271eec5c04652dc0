// Package compare finds the tests that fail more in one set of runs than in another.
package compare

import (
	"math"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

const (
	// falseAlarms is the share of the marked tests that may be marked by chance.
	falseAlarms = 0.05
	// A test must also have leastFailures, and a rate that is leastRise higher: with
	// enough runs, any difference is significant, and few are worth a person's time.
	leastFailures = 3
	leastRise     = 0.05
)

// Pair is one test's rates, on one platform.
type Pair struct{ Base, Sample flake.Rate }

// CanDiffer reports whether a pair with so many failures in all is worth weighing. Worse passes the others over.
func CanDiffer(failures int) bool { return failures >= leastFailures }

// Worse returns, for each pair, whether its sample is significantly worse than its base.
// Each gets Fisher's exact test, and Benjamini and Hochberg's rule weighs them all together.
func Worse(pairs []Pair) []bool {
	chances := make([]float64, len(pairs))
	var tested []float64
	for i, pair := range pairs {
		// Most tests have too few failures to be significant however those fall. To count
		// them would only hide the rest, and leaving them out looks at no result (Tarone's rule).
		failures := pair.Base.Failures + pair.Sample.Failures
		if chances[i] = 1; CanDiffer(failures) && pair.atLeast(min(failures, pair.Sample.Runs)) <= falseAlarms {
			chances[i] = pair.atLeast(pair.Sample.Failures)
			tested = append(tested, chances[i])
		}
	}
	slices.Sort(tested)
	bar := -1.0
	for rank, chance := range tested {
		if chance <= falseAlarms*float64(rank+1)/float64(len(tested)) {
			bar = chance
		}
	}
	worse := make([]bool, len(pairs))
	for i, pair := range pairs {
		worse[i] = chances[i] <= bar && pair.Sample.Failures >= leastFailures && pair.Sample.Rate-pair.Base.Rate >= leastRise
	}
	return worse
}

// atLeast returns the chance that n or more of all the failures fall in the sample, if the two rates are one.
func (p Pair) atLeast(n int) (chance float64) {
	failures, runs := p.Base.Failures+p.Sample.Failures, p.Base.Runs+p.Sample.Runs
	all := flake.LogChoose(runs, failures)
	for k := n; k <= min(failures, p.Sample.Runs); k++ {
		term := math.Exp(flake.LogChoose(p.Sample.Runs, k) + flake.LogChoose(p.Base.Runs, failures-k) - all)
		if chance += term; term < chance*1e-9 {
			break
		}
	}
	return chance
}
