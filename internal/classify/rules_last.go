package classify

import "github.com/flotsam-ci/flotsam/internal/ci"

var (
	interrupted     = &Rule{ID: "interrupted", Label: ci.Unclassified, Confidence: ci.Low, Literals: anyOf("interrupted by user"), Doc: "The suite was stopped from outside.", Summary: "The suite was stopped from outside: {quote}.", Action: "Find what stopped the job."}
	podNeverStarted = &Rule{ID: "pod-never-started", Label: ci.InfraTimeout, Confidence: ci.Low, Literals: anyOf("to be running"), Doc: "A pod did not start in time.", Summary: "A pod did not start in time: {quote}.", Action: "Read the pod's events."}
	testFailed      = &Rule{ID: "test-failed", Label: ci.CodeFailure, Confidence: ci.Medium, Doc: "A test failed for a reason of its own.", Summary: "The test failed with {quote}.", Action: "Read the quoted lines and the code that they name."}
	noRule          = &Rule{ID: "no-rule", Label: ci.Unclassified, Confidence: ci.Low, Doc: "No rule applies.", Summary: "No rule recognises {quote}.", Action: "Read the log.", Missing: "The output of the step that failed."}

	waitRules       = []*Rule{podNeverStarted}
	lastResortRules = []*Rule{interrupted, podNeverStarted, testFailed, noRule}
)
