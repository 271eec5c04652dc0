package classify

import "github.com/flotsam-ci/flotsam/internal/ci"

var crashRules = []*Rule{
	{
		ID: "data-race", Label: ci.CodeFailure, Confidence: ci.High,
		Doc:      "Go's race detector, or a sanitizer, caught unsynchronised access.",
		Literals: anyOf("warning: data race|race detected during execution|threadsanitizer: data race|concurrent map "),
		Summary:  "Two goroutines touched the same memory without synchronisation[, at {place}].",
		Action:   "Guard the access that both stacks show. A retest may pass, but the race stays.",
	},
	{
		ID: "runtime-panic", Label: ci.CodeFailure, Confidence: ci.High,
		Doc: "The program crashed: a nil pointer, an index out of range, a deadlock, a segmentation fault.",
		Literals: anyOf("runtime error: |nil pointer dereference|assignment to entry in nil map|all goroutines are asleep|fatal error: sync",
			"fatal error: stack overflow|fatal error: unexpected signal|sigsegv: segmentation|segmentation fault (core|addresssanitizer: ",
			"close of closed channel|send on closed channel|close of nil channel|interface conversion: |negative waitgroup counter|' panicked at "),
		Unless:  anyOf("oci runtime error|container runtime error"),
		Summary: "The code crashed[ at {place}]: {quote}.",
		Action:  "Fix the first frame of the stack that belongs to the project.",
	},
	{
		ID: "goroutine-leak", Label: ci.CodeFailure, Confidence: ci.High,
		Doc:      "A leak check found goroutines that outlived the test.",
		Literals: anyOf("found unexpected goroutines|leaked goroutine|appears to have leaked|goroutines running after all test|log in goroutine after"),
		Summary:  "Goroutines outlived the test: {quote}.",
		Action:   "Stop the listed goroutines before the test returns.",
	},
	{
		ID: "go-test-timeout", Label: ci.CodeFailure, Confidence: ci.Low,
		Doc:      "A test binary ran into the limit of `go test -timeout`, or Bazel's.",
		Literals: anyOf("panic: test timed out|test killed with quit|-- test timed out at"),
		Summary:  "The test binary hung or ran too long, and was stopped[ after {duration}].",
		Action:   "Find the running test in the goroutine dump and see what it is blocked on.",
		Missing:  "The blocked goroutine's stack, and how long the package takes when it passes.",
	},
}

// noErrorWanted marks a comparison that only asks for success, so that the error it quotes is the news.
var noErrorWanted = anyOf("expected success|to succeed|to be nil|not to have occurred|expected no err|expected nil|expected: <nil>",
	"want nil|want: nil|want <nil>|want no err|wanterr false|wanterr = false|unexpected err|but got an error")

var comparisonRules = []*Rule{
	{
		ID: "invariant-broken", Label: ci.CodeFailure, Confidence: ci.Medium, In: fromSpec,
		Doc: "One of OpenShift's monitor tests saw the cluster misbehave. The errors that it quotes are what it observed, not what stopped it.",
		Literals: anyOf(" reason/| hmsg/|was at or above|unexpected alert|clusteroperator state transitions|events happened too frequently",
			"logs contain |during disruption|container starts had issues|failures to create the sandbox|client observed connection error"),
		Summary: ownWords,
		Action:  "Take the quoted intervals to the owner of the component that they name.",
	},
	{
		ID: "error-expected", Label: ci.CodeFailure, Confidence: ci.High, In: fromTest,
		Doc: "The test wanted an error, and got none or another. The error that it names is no fault of the infrastructure.",
		Literals: anyOf("expected an error|an error is expected|expected error |expected error,|expected error: \"|expected error: '|expected err |expecting error|expecting an error|expected failure",
			"expected to fail|should fail|should have failed|unexpectedly succeeded|unexpected success|did not raise|to match error|wanterr true",
			"want error|wanted error|error message not equal|should be in err chain"),
		Pattern: lazily(`(?:^|[^n])expect(?:ed|ing) (?:an err|err(?:or)?(?:[^:o]|: [^<])|failure|to fail)|an error is exp|^.{0,200}should (?:have )?fail|` +
			`unexpected(?:ly)? succe|did not raise|to match error|want(?:ed)? ?err|error message not equal|err chain`),
		Summary: "The test did not get the error that it expects: {quote}.",
		Action:  "Check whether the change altered that error or its wording.",
	},
	{
		ID: "injected-error", Label: ci.CodeFailure, Confidence: ci.Medium, In: fromTest,
		Doc:      "The error came from a mock, or the test injected it.",
		Literals: anyOf("injected err|injected fail|simulated |fake error|mock error|unexpected call to|missing call(s) to|mock: i don't know|failpoint"),
		Summary:  "The test failed on a mock or an error of its own making: {quote}.",
		Action:   "Compare the test's script with what the code now calls.",
	},
	{
		ID: "values-differ", Label: ci.CodeFailure, Confidence: ci.High,
		Doc: "A comparison failed and printed both sides: cmp.Diff, testify, Gomega, JUnit.",
		Literals: anyOf("-want|-got,|-got +|-expected|+expected|not equal:|--- expected|does not contain|should not contain|elements differ",
			"> but was|to equal <|to be equivalent to <|to be comparable to|to contain substring|to contain element|to consist of|to have length",
			"to match regular expression|to have prefix|to have suffix|to have key|to be == <|to be >= <|to be <= <|to be > <|to be < <|to be within"),
		Pattern: lazily(`[-+](?:want|got|expected)\w*,? ?[-+]|not equal: expected|--- expected|" (?:does|should) not contain "|elements differ|> but was|` +
			`expected <.* to (?:equal|be|contain|consist|have|match) `),
		Unless:  anyOf("s. expected <bool>|nodes. expected <int>|nodes expected <int>"),
		Summary: ownWords,
		Action:  "Fix the code, or the expected value if the change is meant.",
	},
	{
		ID: "got-and-want", Label: ci.CodeFailure, Confidence: ci.Medium, In: fromTest,
		Doc:      "The test states what it got and what it wanted, and it wanted more than the absence of an error.",
		Literals: anyOf("expect|want|assert "),
		Unless:   noErrorWanted,
		Pattern:  lazily(`\b(?:expect(?:ed|ing|s)?|want(?:ed)?)\b.*\b(?:got|actual|received|saw|found|but)\b|\bgot\b.*\b(?:want|expect)|[,;] want\b|^assert `),
		Summary:  ownWords,
		Action:   "Fix the code, or the expected value if the change is meant.",
	},
}

var productRules = []*Rule{
	{
		ID: "webhook-failed", Label: ci.CodeFailure, Confidence: ci.Low,
		Doc:      "The API server answered, but an admission or conversion webhook did not. That is most often a part of the code under test.",
		Literals: anyOf("failed calling webhook|failed calling admission webhook|conversion webhook for"),
		Summary:  "The API server was up, but the webhook[ {webhook}] did not answer it.",
		Action:   "Read the webhook pod's log, and make the test wait until it serves.",
		Missing:  "The webhook pod's log and status: whether it crashed, was not ready yet, or belongs to another project.",
	},
	{
		ID: "request-rejected", Label: ci.CodeFailure, Confidence: ci.Medium,
		Doc: "The API server refused an object as invalid, unknown or in conflict with a newer version.",
		Literals: anyOf(`" is invalid: |denied the request|error validating data|strict decoding error|no matches for kind|the object has been modified`,
			"violates podsecurity|error converting yaml to json"),
		Summary: "The API server refused a request: {quote}.",
		Action:  "Fix the object that was sent, or retry on a conflict.",
	},
	{
		ID: "container-crashing", Label: ci.CodeFailure, Confidence: ci.Low,
		Doc:      "A container in the cluster under test keeps crashing.",
		Literals: anyOf("crashloopbackoff|back-off restarting failed container"),
		Summary:  "A container keeps crashing: {quote}.",
		Action:   "Read the container's previous log.",
		Missing:  "The crashed container's log and exit code.",
	},
	{
		ID: "operator-unhealthy", Label: ci.CodeFailure, Confidence: ci.Low, In: fromSpec,
		Doc:      "An OpenShift cluster operator is degraded, unavailable or stuck in an upgrade.",
		Literals: anyOf("cluster did not complete upgrade|cluster is still being upgraded|operator degraded|operator unavailable|operator progressing|cluster operator"),
		Summary:  "An operator of the cluster under test is not healthy: {quote}.",
		Action:   "Read that operator's conditions and log in the gathered artifacts.",
		Missing:  "The operator's own log, which shows whether it or something beneath it is at fault.",
	},
}

// assertionRules come after the infrastructure rules, since an assertion may only relay a fault.
var assertionRules = []*Rule{
	{
		ID: "panic", Label: ci.CodeFailure, Confidence: ci.Medium,
		Doc:      "The code called panic.",
		Literals: anyOf("panic: |test panicked|observed a panic|found panic in"),
		Pattern:  lazily(`(?:^|\s)panic: |panicked|a panic|found panic`),
		Summary:  "The code panicked: {quote}.",
		Action:   "Fix the first frame of the stack that belongs to the project.",
	},
	{
		ID: "exception", Label: ci.CodeFailure, Confidence: ci.Medium,
		Doc: "Python, Java or JavaScript raised an error of the kind that only a mistake in the code causes.",
		Literals: anyOf("nameerror: |typeerror: |attributeerror: |keyerror: |indexerror: |valueerror: |unboundlocalerror|zerodivisionerror|importerror: ",
			"modulenotfounderror|referenceerror: |nullpointerexception|classcastexception|outofboundsexception|illegalargumentexception",
			"illegalstateexception|nosuchmethoderror|concurrentmodificationexception"),
		Unless:  anyOf("google-cloud-sdk/"),
		Summary: "The code raised {quote}.",
		Action:  "Fix the last frame of the traceback that belongs to the project.",
	},
	neverTrue,
	{
		ID: "assertion", Label: ci.CodeFailure, Confidence: ci.Medium, In: fromTest,
		Doc:      "An assertion of Gomega, testify, pytest or JUnit failed, and quotes no known fault.",
		Literals: anyOf("expected <|error trace:|assertionerror|assertionfailederror|comparisonfailure"),
		Unless:   waitingWords,
		Summary:  ownWords,
		Action:   "Read the assertion and the code that it checks.",
	},
}

var neverTrue = &Rule{
	ID: "never-true", Label: ci.CodeFailure, Confidence: ci.Low, In: fromTest,
	Doc:      "A polled assertion, such as Gomega's Eventually, was still false when its time ran out.",
	Literals: anyOf("timed out after |condition never satisfied"),
	Pattern:  lazily(`^timed out after \d+\.\d{3}s|condition never satisfied`),
	Summary:  "What the test polled for never came true: {quote}.",
	Action:   "Read the log of the component that should have brought it about.",
	Missing:  "That component's log over the wait, which shows whether it was wrong or only slow.",
}
