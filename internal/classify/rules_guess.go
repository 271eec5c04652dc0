package classify

import (
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// No list of wordings is complete. These rules go by what a tool's last error is about.

var (
	fetchWords = anyOf("pull image|pulling image|pulling from|docker pull|docker push|podman pull|podman push|image pull|push image|pushing image",
		"to pull|to push|to upload|to clone|fetch of|fetching repository|download|downloading|cloning|git clone|git fetch|mirror|mirrors",
		"repomd.xml|apt-get|yum|dnf|gsutil|wget|oauth token|httpreadseeker|load metadata|image registry|to registry|from registry|register layer")
	// fetchPlaces are parts of the addresses that images, modules and archives come from.
	fetchPlaces      = anyOf("docker://|/v2/|/@v/|/releases/download/|storage.googleapis.com/")
	environmentWords = anyOf("instance|instances|instance-templates|instance group|gce|gke|gcp|gcloud|ec2|aws|eks|aks|azure|openstack|bucket|terraform",
		"vsphere|vcenter|libvirt|equinix|route53|vpc|cloudformation|boskos|ssh|vagrant|jenkins|prow|docker daemon|dockerd|from daemon|podman",
		"cleaning up container|docker socket|devicemapper|devmapper|read-only file system|node pool|nodepool|nodegroup|nodes to",
		"create cluster|create the cluster|start cluster|provision cluster|delete cluster|destroy cluster|cluster creation|cluster to")
)

var (
	failureWords = anyOf("failed|failure|error|exception|unable|could not|couldn't|cannot|can't|timed out|timeout|not ready|unavailable|denied|forbidden|deadline|waiting for")
	failureWord  = `(?:` + strings.Join(failureWords, "|") + `)`
)

// nearFailure matches a subject that stands within a few words of a failure, and is no part of a name or a path.
func nearFailure(subjects []string) string {
	subject := `(?:` + strings.Join(subjects, "|") + `)(?:[ :,)]|\.?$|\. )`
	return failureWord + `.{0,100}[ (]` + subject + `|(?:^|[ ("])` + subject + `.{0,40}` + failureWord
}

var (
	fetchFailed = &Rule{
		ID: "fetch-failed", Label: ci.InfraError, Confidence: ci.Low, In: fromLastWords, MayTimeOut: true,
		Doc:      "A tool's last error is about a pull, a push, a download, a clone or a package repository, in words that no other rule knows.",
		Literals: failureWords,
		Pattern:  lazily(nearFailure(fetchWords) + `|` + failureWord + `.{0,160}(?:` + strings.Join(fetchPlaces, "|") + `)|/@v/\S+ 40[13]`),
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
		Literals: failureWords,
		Pattern:  lazily(nearFailure(environmentWords) + `|google-cloud-sdk/|\w\.googleapis\.com/|\.amazonaws\.com/|management\.azure\.com/`),
		Unless:   slices.Concat(mistakeWords, anyOf("instance of |.elb.")),
		Summary:  "The job failed on its machines or its cloud: {quote}.",
		Action:   "Retest once. If it recurs, check whether the change touches the job's setup.",
		Missing:  "The error beneath this one, and whether the job fails so without the change.",
	}
)
