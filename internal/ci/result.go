package ci

// Outcome is what happened to one test inside one run. A greater outcome
// outranks a lesser one when a run holds the test more than once.
type Outcome uint8

// The outcomes.
const (
	Skipped Outcome = iota
	Passed
	Flaked
	Failed
)

func (o Outcome) String() string { return [...]string{"skipped", "passed", "flaked", "failed"}[o] }

// MarshalText spells the outcome out in JSON.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// TestKey is a hash of a test's scope and name. It is stored, so it never changes.
type TestKey uint64

// Test is a test's identity, the same under every spelling that reports give it.
type Test struct {
	Key TestKey
	// Scope is the package or class, where the name alone does not identify the test.
	Scope string
	// Name is the name without its decorations.
	Name string
}

// Result is one test's outcome in a run.
type Result struct {
	Test    *Test
	Outcome Outcome
	// Aggregated marks an aggregator's verdict on other runs. It stays out of test rates.
	Aggregated bool
}

// Cases counts testcase elements as they stand in the reports.
type Cases struct {
	Total   int `json:"total"`
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
}
