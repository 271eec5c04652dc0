package classify

import (
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// No list of wordings is complete. These rules go by what a tool's last error is about.

var (
	fetchWords = anyOf("pull image|pulling image|pulling from|docker pull|docker push|podman pull|podman push|image pull|push image|pushing image",
		"to pull|to push|to upload|to clone|fetch of|fetching repository|download|downloading|cloning|git clone|git fetch|mirror|mirrors",
		"repomd.xml|apt-get|yum |dnf |gsutil|wget")
	environmentWords = anyOf("instance|instances|instance-templates|instance group|gce |gke |gcp |gcloud|ec2 |aws |eks |aks |azure|openstack|bucket|terraform",
		"cloudformation|boskos|ssh |vagrant|jenkins|docker daemon|dockerd|from daemon|node pool|nodepool|nodegroup|nodes to",
		"create cluster|create the cluster|start cluster|provision cluster|delete cluster|destroy cluster|cluster creation|cluster to")
)

// nearFailure matches a subject that stands within a few words of a failure, and is no part of a name or a path.
func nearFailure(subjects []string) *pattern {
	const failure = `(?:fail(?:ed|ure)|error|unable|could not|couldn't|cannot|can't|timed out|timeout|not ready|unavailable|denied|deadline)`
	subject := `(?:` + strings.ReplaceAll(strings.Join(subjects, "|"), " |", "|") + `)(?:[ :,)]|\.?$|\. )`
	return lazily(failure + `.{0,60}[ (]` + subject + `|(?:^|[ (])` + subject + `.{0,40}` + failure)
}

var (
	fetchFailed = &Rule{
		ID: "fetch-failed", Label: ci.InfraError, Confidence: ci.Low, In: fromLastWords, MayTimeOut: true,
		Doc:      "A tool's last error is about a pull, a push, a download, a clone or a package repository, in words that no other rule knows.",
		Literals: fetchWords,
		Pattern:  nearFailure(fetchWords),
		Unless:   mistakeWords,
		Summary:  "The job failed while it fetched or stored something: {quote}.",
		Action:   "Retest once. If it recurs, check whether the change names what is fetched.",
		Missing:  "The server's own error, and whether the job fails so without the change.",
	}
	scriptMistake = &Rule{
		ID: "script-mistake", Label: ci.CodeFailure, Confidence: ci.Low, In: fromLastWords,
		Doc:      "A tool's last error is about a flag, a command or a file that does not exist.",
		Literals: anyOf("flag provided but not defined|unknown flag|unrecognized arg|unknown command|command not found|no such file or directory|no rule to make target"),
		Summary:  "A script asked for something that does not exist: {quote}.",
		Action:   "Check whether the change, the job's configuration or its image renamed or dropped it.",
		Missing:  "Whether the job fails so without the change.",
	}
	environmentFailed = &Rule{
		ID: "environment-failed", Label: ci.InfraError, Confidence: ci.Low, In: fromLastWords, MayTimeOut: true,
		Doc:      "A tool's last error is about the job's machines, cloud, container engine or CI system, in words that no other rule knows.",
		Literals: environmentWords,
		Pattern:  nearFailure(environmentWords),
		Unless:   mistakeWords,
		Summary:  "The job failed on its machines or its cloud: {quote}.",
		Action:   "Retest once. If it recurs, check whether the change touches the job's setup.",
		Missing:  "The error beneath this one, and whether the job fails so without the change.",
	}
)
