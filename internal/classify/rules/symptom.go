package rules

import (
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/phrase"
	"github.com/flotsam-ci/flotsam/internal/classify/rule"
)

var (
	waitWords = anyOf("timed out|deadline exceeded|deadlineexceeded|gave up waiting|timeout waiting|timeout while|timeout exceeded|timeouterror|timeoutexception",
		"within the timeout|timeout after|timeout reached|timeout expired|would exceed context deadline")
	podWait = matching(`(?:wait\w*|for) (?:\S+ ){0,4}pods?\b.{0,160}?(?:running|ready|start|success or failure|succeeded or failed)|not all pods|not in running and ready|` +
		`pods started out of|waiting to start|condition on pods/|nodes? to be (?:ready|schedulable)|for (?:the )?(?:default )?service ?account|namespace \S+ was not deleted`)
	bareWait = matching(`(?:^|^error: | error: <\S+ (?:\| \S+ )?|>: |s: "|/apis?/\S* )(?:timed out waiting for the condition(?:$|[^ ]| [^o]| oc)|context deadline exceeded)`)
	// ownWait holds for a wait on something that the code under test should do.
	ownWait = func(p *rule.Passage) bool {
		return !polled(p) && !connectionFailed(p) && (p.Source&rule.FromUnit != 0 || !podWait(p) && !bareWait(p))
	}
	connectionFailed = with(slices.Concat(networkFaults, dnsFaults)...)
)

// No list of wordings is complete, so some rules go by what an error is about.
const (
	failureWords = "failed|failure|error|exception|unable|could not|couldn't|cannot|can't|timed out|timeout|not ready|unavailable|denied|forbidden|deadline|waiting for"
	fetchWords   = "pull image|pulling image|pulling from|docker pull|docker push|podman pull|podman push|image pull|push image|pushing image|to pull|to push|to upload|" +
		"to clone|fetch of|fetching repository|download|downloading|cloning|git clone|git fetch|mirror|mirrors|repomd.xml|apt-get|yum|dnf|gsutil|wget|" +
		"image registry|to registry|from registry|register layer"
	environmentWords = "instance|instances|instance group|gce|gke|gcp|gcloud|ec2|aws|eks|aks|azure|openstack|bucket|terraform|vsphere|vcenter|libvirt|equinix|route53|vpc|" +
		"cloudformation|boskos|ssh|vagrant|jenkins|prow|docker daemon|dockerd|from daemon|podman|docker socket|devicemapper|read-only file system|" +
		"node pool|nodepool|nodegroup|nodes to|create cluster|create the cluster|start cluster|provision cluster|delete cluster|cluster creation|cluster to"
)

// failedAt holds where one of some subjects stands within a few words of a
// failure and is no part of a name, or where one of some addresses follows a failure.
func failedAt(subjects, addresses string) rule.Condition {
	failure, subject := `(?:`+failureWords+`)`, `(?:`+subjects+`)(?:[ :,)]|\.?$|\. )`
	named := with(subjects, addresses)
	near := matchingWith(failureWords, failure+`.{0,100}[ (]`+subject+`|(?:^|[ ("])`+subject+`.{0,40}`+failure+`|`+failure+`.{0,160}(?:`+addresses+`)`)
	return func(p *rule.Passage) bool { return named(p) && near(p) }
}

func inOwnStep(p *rule.Passage) bool { return p.OwnStep }

func echoes(p *rule.Passage) bool { return phrase.IsEcho(p.Lower) }

// hasTrace holds for a line that a stack's frames follow.
func hasTrace(p *rule.Passage) bool {
	next := strings.TrimLeft(p.Text.Body[p.End:min(len(p.Text.Body), p.End+40)], " \t\n")
	return strings.HasPrefix(next, "at ") || strings.HasPrefix(next, "from /")
}

var failedHeading = rule.Lazily(`(?i)(?:^|\n)\W*(?:fail(?:ing|ed) (?:test|spec|example|check)s?|(?:test )?failures):\s*$|\b(?:[1-9]\d*|following) (?:test|spec|check)s? failed`)

// listedAsFailed holds for a line just under a heading such as "Failing tests:", or under a count of them.
func listedAsFailed(p *rule.Passage) bool {
	above := p.Text.Body[max(0, p.Start-200):p.Start]
	return strings.Contains(strings.ToLower(above), "fail") && failedHeading.Get().MatchString(above)
}

// testTrouble is how runners that package runner does not know mark a test that failed.
var testTrouble = either(matching(`^(?:\d+\) |fail(?:ed|ure)?\b[: ]|[✗✘✖✕×●❌] |not ok |\[ failed \])`),
	matchingWith("fail|errors", ` (?:fail|failed)$|\b(?:test|spec|check|example|scenario)s?\b.{0,60}\bfail|fail\w* (?:test|spec|example)|test failures|failed! =>|lint(?:ing)? (?:failed|errors)|errors from (?:golint|staticcheck)|failed \((?:errors|failures)=`))

// symptomRules say what little a failure shows where no rule knows its cause.
// Those without literals read the deciding line of every passage.
var symptomRules = []*rule.Rule{
	{
		ID: "suite-timeout", Label: ci.InfraTimeout, Confidence: ci.Low, Tells: rule.Wait,
		Doc:      "Ginkgo's limit for the whole suite ran out. The spec that was running need not be the slow one.",
		Literals: anyOf("suite timeout occurred|suite timeout elapsed|interrupted by timeout"),
		Summary:  "The suite ran out of time while this spec was running.",
		Action:   "Compare the specs' durations with those of a run that passed.",
	},
	{
		ID: "interrupted", Label: ci.Unclassified, Confidence: ci.Low, Tells: rule.Wait,
		Doc:      "The test was stopped from outside.",
		Literals: anyOf("interrupted by user|interrupted by other ginkgo|entrypoint received interrupt|executing_graph:interrupted"),
		Summary:  "The test was stopped from outside: {quote}.",
		Action:   "Find what stopped it: a time limit, a newer push, or another failure.",
	},
	{
		ID: "pod-never-started", Label: ci.InfraTimeout, Confidence: ci.Low, Origin: rule.InCluster, Tells: rule.Wait,
		Doc:      "A pod, a node or a namespace that the test needs was not ready in time, and the text does not say why.",
		Literals: slices.Concat(waitWords, anyOf("not all pods|not in running and ready|pods started out of|is waiting to start: containercreating")),
		When:     when(inJob, podWait),
		Summary:  "What the test needs was not ready in time: {quote}.",
		Action:   "Read the events of the pod or node that was waited for.",
	},
	{
		ID: "bare-timeout", Label: ci.InfraTimeout, Confidence: ci.Low, Tells: rule.Wait,
		Doc:      "A wait ran out, and the text says nothing else. A regression times out too, so this excuses nothing.",
		Literals: anyOf("timed out waiting for the condition|context deadline exceeded"),
		When:     when(inJob, bareWait, not(polled), not(podWait)),
		Summary:  "A wait ran out, and nothing says why: {quote}.",
		Action:   "Find what was waited for, and read its events and log before you retest.",
	},
	{
		ID: "test-waited", Label: ci.CodeFailure, Confidence: ci.Low, Tells: rule.Wait,
		Doc:      "The test waited in vain for something that the code under test should do. It may be broken, or only slow.",
		Literals: waitWords, When: when(inTest, ownWait),
		Summary: "The test waited in vain: {quote}.",
		Action:  "Read the log of the component that was waited for before you retest.",
	},
	{
		ID: "wait-expired", Label: ci.Unclassified, Confidence: ci.Low, Tells: rule.Symptom,
		Doc:      "A wait ran out, and nothing shows whether the code or its surroundings were too slow.",
		Literals: waitWords, When: when(not(connectionFailed)),
		Summary: "A wait ran out: {quote}.",
		Action:  "Read the log of the component that was waited for before you retest.",
	},
	{
		ID: "fetch-failed", Label: ci.InfraError, Confidence: ci.Low, Origin: rule.Outside, Tells: rule.Symptom,
		Doc:     "A tool's error is about a pull, a push, a download, a clone or a package repository, in words that no other rule knows.",
		When:    when(inTool, noMistake, not(connectionFailed), failedAt(fetchWords, "docker://|/v2/|/@v/|/releases/download/|storage.googleapis.com/")),
		Summary: "The job failed while it fetched or stored something: {quote}.",
		Action:  "Retest once. If it recurs, check whether the change names what is fetched.",
	},
	{
		ID: "environment-failed", Label: ci.InfraError, Confidence: ci.Low, Tells: rule.Symptom,
		Doc: "A tool's error is about the job's machines, cloud, container engine or CI system, in words that no other rule knows.",
		When: when(inTool, noMistake, unless("instance of |.elb."), not(connectionFailed),
			failedAt(environmentWords, "google-cloud-sdk/|.googleapis.com/|.amazonaws.com/|management.azure.com/")),
		Summary: "The job failed on its machines or its cloud: {quote}.",
		Action:  "Retest once. If it recurs, check whether the change touches the job's setup.",
	},
	{
		ID: "uncaught-exception", Label: ci.CodeFailure, Confidence: ci.Low, Tells: rule.Outcome,
		Doc: "A program ended on an exception that no other rule knows.",
		When: when(inTool, unless("non-zero exit|exit code|exit status"), either(hasTrace,
			matchingWith("error|exception|uncaught|unhandled|throw", `[a-z](?:error|exception)(?:: |\)| \()|\b(?:uncaught|unhandled|throw)\b`))),
		Summary: "A program ended on {quote}.",
		Action:  "Read the innermost frame of the trace that belongs to the project.",
	},
	{
		ID: "check-failed", Label: ci.CodeFailure, Confidence: ci.Low, Tells: rule.Outcome,
		Doc:     "A log names tests or checks that failed, in a form that no other rule reads.",
		When:    when(inTool, either(testTrouble, listedAsFailed), not(matching(`^fail\w* to |\b0 (?:tests? )?fail|fail\w*[:=] ?0\b|\bsteps? |build failed|check passed`))),
		Summary: "A test or check failed: {quote}.",
		Action:  "Read the output of what it names.",
	},
	{
		ID: "step-failed", Label: ci.CodeFailure, Confidence: ci.Low, Tells: rule.Outcome,
		Doc:     "A step that builds or tests the code ended on an error that names no known fault.",
		When:    when(inTool, inOwnStep, with("error|fail|fatal"), not(echoes)),
		Summary: phrase.OwnWords,
		Action:  "Read the quoted lines and the step's script.",
	},
	{
		ID: "test-failed", Label: ci.CodeFailure, Confidence: ci.Medium, Tells: rule.Outcome,
		Doc:     "A test failed with a message of its own, which names no known fault and no timeout.",
		When:    when(inTest, GivesReason),
		Summary: phrase.OwnWords,
		Action:  "Read the quoted lines and the code that they check.",
	},
	{
		ID: "no-reason", Label: ci.Unclassified, Confidence: ci.Low, Tells: rule.Outcome,
		Doc:     "A test failed, and nothing that it printed reads as a reason.",
		When:    when(inTest),
		Summary: "The test failed without a clear reason; its last words are {quote}.",
		Action:  "Look for a subtest or a step that failed inside it.",
	},
	{
		ID: "no-rule", Label: ci.Unclassified, Confidence: ci.Low, Tells: rule.Outcome,
		Doc:     "No rule knows the wording of the lines that most likely explain the failure.",
		When:    when(inTool),
		Summary: phrase.OwnWords,
		Action:  "Read the quoted lines. If this kind of failure recurs, add a team rule for it.",
	},
}

var (
	bareFailures = anyOf("failed|failure|fail|error|test failed|test failure|unexpected error")
	bareOpenings = anyOf("exit status |exited with |error during |--- fail: |=== run ")
)

// GivesReason reports whether a test's statement says more than that it, or a command, failed.
func GivesReason(p *rule.Passage) bool {
	says := strings.TrimRight(p.Lower, ".:")
	opens := func(opening string) bool { return strings.HasPrefix(says, opening) }
	return len(says) >= len("EOF") && !p.Progress && !slices.Contains(bareFailures, says) && !slices.ContainsFunc(bareOpenings, opens)
}
