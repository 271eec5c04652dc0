package openshift

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/rule"
	"github.com/flotsam-ci/flotsam/internal/parse/openshift"
)

var testBinaryBroken = &rule.Rule{
	ID: "test-binary-broken", Label: ci.CodeFailure, Confidence: ci.High,
	Doc:      "openshift-tests could not get the tests out of an extension binary: its image lacks it, or it does not answer in JSON.",
	Action:   "Look at the latest changes to that binary's repository, and to the list of binaries in openshift/origin.",
	Literals: rule.AnyOf("encountered errors while "),
	Check: func(f *rule.Failure) *rule.Candidate {
		for _, log := range logsOf(f) {
			if failed, ok := openshift.ReadBinaryError(log.Body); ok {
				return blameBinary(failed, log)
			}
		}
		return nil
	},
}

func blameBinary(failed openshift.BinaryError, log ci.Text) *rule.Candidate {
	binary := "a test extension binary"
	if failed.Binary != "" {
		binary = "the test binary " + failed.Binary
	}
	c := propose(rule.Likely, fmt.Sprintf("No test ran, because %s failed while %s%s", binary, failed.Doing, quoted(failed.Says)), log, failed.Span)
	switch c.Cause = failed.Doing + ": " + failed.Says; {
	case failed.Missing:
		c.Summary = fmt.Sprintf("No test ran, because %s does not exist in its image, so extracting it failed.", binary)
		c.Bearing, c.Cause, c.Computed = rule.Proven, "test binary missing from its image", true
	case failed.Doing == "extracting binaries":
		// That pulls an image, which can fail for the registry's reasons.
		c.Bearing, c.Label = rule.Possible, ci.Unclassified
	}
	c.Subject = ci.Subject{Kind: ci.SubjectTestBinary, Name: failed.Binary}
	return c
}

var pipeExit = rule.Lazily(`(?:\] Error|exit status|exit code|exited with code) 141\b`)

var brokenPipe = &rule.Rule{
	ID: "broken-pipe", Label: ci.CodeFailure, Confidence: ci.Medium,
	Doc:      "A step's script ended with status 141: a command wrote to a pipe whose reader, such as head or grep -q, had left.",
	Action:   "Find the last pipeline that the script ran, and let its reader take all of the input.",
	Literals: rule.AnyOf("] error 141|exit status 141|exit code 141|exited with code 141"),
	Check: func(f *rule.Failure) *rule.Candidate {
		const ending = 4 << 10
		for _, log := range logsOf(f) {
			from := max(0, len(log.Body)-ending)
			if at := pipeExit.Get().FindStringIndex(log.Body[from:]); at != nil && !f.InTest {
				c := propose(rule.Likely, "A command of the script was killed by SIGPIPE (status 141), as its pipe's reader left early.", log,
					openshift.Span{Start: from + at[0], End: from + at[1]})
				c.Cause, c.Computed = "SIGPIPE in step "+f.Step, true
				return c
			}
		}
		return nil
	},
}

var hostedWaitExpired = &rule.Rule{
	ID: "hosted-wait-expired", Label: ci.CodeFailure, Confidence: ci.Medium, Origin: rule.InCluster,
	Doc:      "One of HyperShift's tests waited in vain. The verdict gives the phase, and the condition that was still wrong.",
	Action:   "Read that object's conditions, and the hosted control plane's logs in the artifacts.",
	Literals: rule.AnyOf("eventually.go:"),
	Check: func(f *rule.Failure) *rule.Candidate {
		for _, text := range f.Texts() {
			wait, ok := openshift.ReadHostedWait(text.Body)
			if !ok || f.IsStep() {
				continue
			}
			summary := fmt.Sprintf("%s waited %s in vain for %s", hostedPhase(f.Test), wait.After, withoutObjectNames(wait.For))
			c := propose(rule.Likely, summary+quoted(wait.Observed), text, wait.ObservedAt, wait.Span)
			c.Cause = withoutObjectNames(wait.For + ": " + wait.Observed)
			if wait.Observed == "" || relayedErrors.Get().MatchString(wait.Observed) {
				c.Confidence = ci.Low
			}
			return c
		}
		return nil
	},
}

// hostedPhase names the phase that a subtest's name has. HyperShift's framework runs each test in these.
func hostedPhase(test string) string {
	switch {
	case strings.Contains(test, "/ValidateHostedCluster"):
		return "The check of the new hosted cluster"
	case strings.Contains(test, "/EnsureHostedCluster"):
		return "The check of the hosted cluster after the test"
	case strings.Contains(test, "/Teardown"):
		return "The hosted cluster's teardown"
	}
	return "The test"
}

var objectName = rule.Lazily(` [a-z0-9-]+/[a-z0-9.-]+`)

// withoutObjectNames drops each NAMESPACE/NAME, which is random in those tests.
func withoutObjectNames(words string) string { return objectName.Get().ReplaceAllString(words, "") }

var hostedClusterNotCreated = &rule.Rule{
	ID: "hosted-cluster-not-created", Label: ci.InfraError, Confidence: ci.Low,
	Doc:      "HyperShift's tests could not create the cloud's resources for their cluster, so they tested nothing.",
	Action:   "Retest. If it recurs in other releases too, check the cloud and the job's credentials.",
	Literals: rule.AnyOf("failed to create infra|failed to create iam"),
	Check: func(f *rule.Failure) *rule.Candidate {
		for _, text := range f.Texts() {
			if says, at, ok := openshift.ReadHostedCreation(text.Body); ok {
				c := propose(rule.Likely, "The hosted cluster's cloud resources could not be created"+quoted(says), text, at)
				c.Cause = says
				c.Missing = []string{"Whether the cloud refused a request that was right, or the change made a wrong one."}
				return c
			}
		}
		return nil
	},
}

var failedAcrossRuns = &rule.Rule{
	ID: "failed-across-runs", Label: ci.CodeFailure, Confidence: ci.Low,
	Doc:      "An aggregated job saw a test fail in too many of its runs. The verdict names the operator or namespace that the test is about.",
	Action:   "Read the verdicts of the runs that failed this test.",
	Literals: rule.AnyOf(" times, failed |required minimum successful count"),
	Check: func(f *rule.Failure) *rule.Candidate {
		text := reasonOf(f)
		if !f.Aggregated && !strings.Contains(text.Body, "required") && !strings.Contains(text.Body, "we require") || openshift.TooFewRuns(text.Body) {
			return nil
		}
		test := strings.TrimSpace(testTags.Get().ReplaceAllString(f.Test, ""))
		summary := "Too few of the payload's jobs passed" + quoted(test)
		if tally, counted := openshift.ReadTally(text.Body); counted {
			summary = fmt.Sprintf("%d of %s failed%s", tally.Failed, ci.Count(tally.Passed+tally.Failed, "run"), quoted(test))
		}
		c := propose(rule.Proven, summary, text, firstLine(text))
		c.Subject, c.Cause, c.Computed = inNamespace(openshift.NamespaceOfTest(f.Test)), cmp.Or(test, f.Test), true
		if operator := openshift.OperatorOfTest(f.Test); operator != "" {
			c.Subject, c.Cause = ci.Subject{Kind: ci.SubjectOperator, Name: operator}, "operator "+operator+" unhealthy across runs"
		}
		c.Missing = []string{"The output of the runs that failed it. The counts say nothing of why."}
		return c
	},
}

var testTags = rule.Lazily(`\s*\[[^\]]*\]`)

var tooFewRuns = &rule.Rule{
	ID: "too-few-runs", Label: ci.Unclassified, Confidence: ci.Low,
	Doc:      "An aggregated job got too few results to judge by, because the runs that it sums up failed before their tests.",
	Action:   "Read the verdicts of the runs that the job sums up.",
	Literals: rule.AnyOf("we require at least|not enough data to aggregate"),
	Check: func(f *rule.Failure) *rule.Candidate {
		text := reasonOf(f)
		if !openshift.TooFewRuns(text.Body) {
			return nil
		}
		c := propose(rule.Proven, "Too few of the aggregated runs reached their tests.", text, firstLine(text))
		c.Cause, c.Computed, c.Missing = "too few aggregated runs", true, []string{"Why those runs ended before their tests."}
		return c
	},
}
