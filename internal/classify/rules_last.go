package classify

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

const whatItWaitedFor = "The state of what was waited for: its events and its log over the wait."

var waitingWords = anyOf("timed out|timeout|deadline exceeded|deadlineexceeded|gave up waiting|would exceed context deadline")

// lastResortRules say what little a failure shows when no other rule applies.
var lastResortRules = []*Rule{jobTimeout, tooFewRuns, suiteTimeout, interrupted, podNeverStarted, networkError, connectionFailed, bareTimeout, waitExpired, fetchFailed, environmentFailed, scriptMistake, testFailed, noReason, noRule}

// waitRules match a statement that tells only of waiting, so that the cause lies elsewhere in the log.
var waitRules = []*Rule{suiteTimeout, interrupted, podNeverStarted, bareTimeout, waitExpired, neverTrue, noReason}

var (
	tooFewRuns = &Rule{
		ID: "too-few-runs", Label: ci.Unclassified, Confidence: ci.Low,
		Doc:      "An aggregated job got too few results to judge by, because the runs that it sums up failed before their tests.",
		Literals: anyOf("attempts to have a chance at success|not enough data to aggregate"),
		Summary:  "Too few of the aggregated runs reached their tests: {quote}.",
		Action:   "Read the verdicts of the runs that the job sums up.",
		Missing:  "Why those runs ended before their tests.",
	}
	suiteTimeout = &Rule{
		ID: "suite-timeout", Label: ci.InfraTimeout, Confidence: ci.Low,
		Doc:      "Ginkgo's limit for the whole suite ran out. The spec that was running need not be the slow one.",
		Literals: anyOf("suite timeout occurred|suite timeout elapsed|interrupted by timeout"),
		Summary:  "The suite ran out of time while this spec was running.",
		Action:   "Compare the specs' durations with those of a run that passed.",
		Missing:  "Which specs took longer than usual, and why.",
	}
	interrupted = &Rule{
		ID: "interrupted", Label: ci.Unclassified, Confidence: ci.Low,
		Doc:      "The test was stopped from outside.",
		Literals: anyOf("interrupted by user|interrupted by other ginkgo|entrypoint received interrupt|reason 'executing_graph:interrupted"),
		Summary:  "The test was stopped from outside: {quote}.",
		Action:   "Find what stopped it: a time limit, a newer push, or another failure.",
		Missing:  "The end of the job's log, or its prowjob.json.",
	}
	podNeverStarted = &Rule{
		ID: "pod-never-started", Label: ci.InfraTimeout, Confidence: ci.Low, In: fromSpec | fromTool,
		Doc:      "A pod, a node or a namespace that the test needs was not ready in time, and the text does not say why.",
		Literals: slices.Concat(waitingWords, anyOf("not all pods|not in running and ready|pods started out of|is waiting to start: containercreating")),
		Pattern: lazily(`(?:wait\w*|for) (?:\S+ ){0,4}pods?\b.{0,160}?(?:running|ready|start|success or failure|succeeded or failed)|not all pods|not in running and ready|pods started out of|waiting to start|` +
			`condition on pods/|nodes? to be (?:ready|schedulable)|for (?:the )?(?:default )?service ?account|namespace \S+ was not deleted`),
		Summary: "What the test needs was not ready in time: {quote}.",
		Action:  "Read the events of the pod or node that was waited for.",
		Missing: whatItWaitedFor,
	}
	connectionFailed = &Rule{
		ID: "connection-failed", Label: ci.Unclassified, Confidence: ci.Low,
		Doc:      "A server that is not known to be infrastructure did not answer. It may be the code under test.",
		Literals: slices.Concat(networkFaults, dnsFaults),
		Summary:  "A server[ at {host}], which may be the code under test, did not answer: {quote}.",
		Action:   "Find what should listen there, and read its log.",
		Missing:  "The log of the server that did not answer, or proof that unrelated tests lost it too.",
	}
	networkError = &Rule{
		ID: "network-error", Label: ci.InfraError, Confidence: ci.Low, In: fromTool, MayTimeOut: true,
		Doc:      "A tool could not reach a server, and nothing shows whose server it is.",
		Literals: slices.Concat(transferFaults, anyOf("curl: (28)|curl: (35)|curl: (52)|curl: (56)")),
		Unless:   slices.Concat(ownServers, anyOf(".svc|.apps.|probe failed|port=8|command terminated with exit code|=== run")),
		Summary:  "A server[ at {host}] did not answer: {quote}.",
		Action:   "Find whose server that is. Retest if it is not the code under test.",
		Missing:  "Whether that server is part of the code under test.",
	}
	bareTimeout = &Rule{
		ID: "bare-timeout", Label: ci.InfraTimeout, Confidence: ci.Low, In: fromSpec | fromTool,
		Doc:      "A wait ran out, and the text says nothing else. A regression times out too, so this excuses nothing.",
		Literals: anyOf("timed out waiting for the condition|context deadline exceeded|would exceed context deadline"),
		Pattern:  lazily(`(?:^|error: |>: |s: "|returned an error: |/apis?/\S* )(?:timed out waiting for the condition|context deadline exceeded|rate: wait)`),
		Unless:   anyOf("for the condition on "),
		Summary:  "A wait ran out, and nothing says why: {quote}.",
		Action:   "Find what was waited for, and read its events and log before you retest.",
		Missing:  whatItWaitedFor,
	}
	waitExpired = &Rule{
		ID: "wait-expired", Label: ci.Unclassified, Confidence: ci.Low,
		Doc: "The test waited in vain for something that the code under test should do. It may be broken, or only slow.",
		Literals: anyOf("timed out|deadline exceeded|deadlineexceeded|gave up waiting|timeout waiting|timeout while|timeout exceeded|timeout occurred",
			"timeouterror|timeoutexception|within the timeout|timeout after|timeout reached|timeout expired|timeout elapsed"),
		Summary: "A wait ran out: {quote}.",
		Action:  "Read the log of the component that was waited for before you retest.",
		Missing: whatItWaitedFor,
	}
	testFailed = &Rule{
		ID: "test-failed", Label: ci.CodeFailure, Confidence: ci.Medium,
		Doc:     "A test failed with a message of its own, which names no known fault and no timeout.",
		Summary: ownWords,
		Action:  "Read the quoted lines and the code that they check.",
	}
	noReason = &Rule{
		ID: "no-reason", Label: ci.Unclassified, Confidence: ci.Low,
		Doc:     "A test failed, and nothing that it printed reads as a reason.",
		Summary: "The test failed without a clear reason; its last words are {quote}.",
		Action:  "Look for a subtest or a step that failed inside it.",
		Missing: "The line by which the test failed, or the output of what failed inside it.",
	}
	noRule = &Rule{
		ID: "no-rule", Label: ci.Unclassified, Confidence: ci.Low,
		Doc:     "No test's failing statement and no known fault was found.",
		Summary: "No rule recognises {quote}.",
		Action:  "Read the log. If this kind of failure recurs, add a team rule for it.",
		Missing: "The output of the command that failed.",
	}
)
