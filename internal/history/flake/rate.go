package flake

import "math"

// Rate is a share of runs with its denominator and its 95% Wilson interval.
type Rate struct {
	Failures int     `json:"failures"`
	Runs     int     `json:"runs"`
	Rate     float64 `json:"rate"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

// NewRate returns the rate of failures in runs. With no runs, the interval is 0 to 1.
func NewRate(failures, runs int) Rate {
	if runs == 0 {
		return Rate{High: 1}
	}
	const z = 1.959964
	n := float64(runs)
	p := float64(failures) / n
	centre := (p + z*z/(2*n)) / (1 + z*z/n)
	reach := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n)) / (1 + z*z/n)
	return Rate{
		Failures: failures, Runs: runs, Rate: p,
		Low: max(0, min(p, centre-reach)), High: min(1, max(p, centre+reach)),
	}
}

// LogChoose returns the logarithm of the number of ways to pick k of n.
func LogChoose(n, k int) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

// smallLogFactorials holds those that judging every test asks for millions of times.
var smallLogFactorials = func() (logs [4096]float64) {
	for x := range logs {
		logs[x], _ = math.Lgamma(float64(x + 1))
	}
	return logs
}()

func logFactorial(x int) float64 {
	if uint(x) < uint(len(smallLogFactorials)) {
		return smallLogFactorials[x]
	}
	value, _ := math.Lgamma(float64(x + 1))
	return value
}
