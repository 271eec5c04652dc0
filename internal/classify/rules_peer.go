package classify

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// servedByCluster marks a public name behind which the code under test answers.
var servedByCluster = anyOf(".apps.|.elb.|nip.io|sslip.io|xip.io|.cloudapp.|ci-op-|:6443|/api/v1/|/apis/|.svc|example.|probe failed|degraded")

// peerRules go by whose server failed, whatever was asked of it.
var peerRules = []*Rule{
	{
		ID: "ci-service-failed", Label: ci.InfraError, Confidence: ci.Medium, In: fromSpec | fromTool, MayTimeOut: true,
		Doc:      "A service of the CI system did not answer, or failed: Boskos, ci-operator's resolver, a release controller or a cache.",
		Literals: transferFaults,
		Pattern:  lazily(`(?://|host='|from |lookup )(?:boskos|configresolver|ghproxy|greenhouse|bazel-cache|[\w.-]+\.ci\.openshift\.org)\b`),
		Summary:  "A service of the CI system[ at {host}] failed: {quote}.",
		Action:   retestOrTellOwners,
	},
	{
		ID: "cloud-unreachable", Label: ci.InfraError, Confidence: ci.Medium, MayTimeOut: true,
		Doc:      "A request to a cloud's API got no answer, or a server's error.",
		Literals: transferFaults,
		Pattern: lazily(`https://(?:(?:ec2|iam|sts|eks|route53|elasticloadbalancing|autoscaling|cloudformation|tagging|[\w.-]*s3)[\w.-]*\.amazonaws\.com|` +
			`management\.azure\.com|login\.microsoftonline\.com|(?:compute|container|oauth2|iam|dns)\.googleapis\.com|[\w.-]+\.cloud\.ibm\.com|` +
			`api\.(?:equinix|digitalocean)\.com)\b`),
		Unless:  anyOf(".eks.amazonaws|degraded|cluster operator"),
		About:   outboundTests,
		Summary: "The cloud's API[ at {host}] did not serve a request: {quote}.",
		Action:  "Retest, and check the provider's status page if it recurs.",
	},
	{
		ID: "public-host-failed", Label: ci.InfraError, Confidence: ci.Medium, In: fromTool, MayTimeOut: true,
		Doc:      "A tool's request to a host on the internet got no answer, or a server's error. A cluster's routes and load balancers do not count.",
		Literals: transferFaults,
		Pattern: lazily(`(?:\b(?:get|head|post|put|patch|reading|request to|url:?|fetch(?:ing)?|access|occurred:|error:) \\?["']?https?://|(?:curl|wget) [^:]{0,80}https?://|look ?up |connect to (?:host )?)` +
			`(?:[\w-]+\.)+(?:com|org|net|io|dev|sh|run|co|in|cloud|build)[/"': ]`),
		Unless:  slices.Concat(ownServers, servedByCluster),
		About:   outboundTests,
		Summary: "A host on the internet[, {host},] did not serve the job: {quote}.",
		Action:  "Retest. If it recurs, cache or vendor what the job needs from there.",
	},
}

// outboundTests name tests of the way out of a cluster.
var outboundTests = anyOf("egress|internet|connectivity|outbound|proxy|firewall|network polic|dns")
