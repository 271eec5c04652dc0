package classify

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// cloudNames show that an error came from a cloud's API.
var cloudNames = anyOf("googleapi|gcloud|amazonaws|aws |aws.|ec2|an internal error has occurred|google compute engine|azure|request id|requestid|openstack|ibmcloud|vsphere|terraform|gsutil|gs://|commandexception")

var cloudRules = []*Rule{
	{
		ID: "cloud-stockout", Label: ci.InfraError, Confidence: ci.High, Stalls: true, BeforeChange: true,
		Doc: "AWS, GCP, Azure or another cloud had no machine of the requested kind.",
		Literals: anyOf("insufficientinstancecapacity|insufficienthostcapacity|insufficientcapacity|unfulfillablecapacity|spotmaxpricetoolow",
			"no spot capacity|we currently do not have sufficient|resource_pool_exhausted|does not have enough resources available|gce_stockout",
			"zonalallocationfailed|allocationfailed|overconstrainedallocation|overconstrainedzonal|skunotavailable|do not have sufficient capacity",
			"no valid host was found|out of host capacity|not enough capacity in"),
		Unless:  anyOf("ipallocationfailed|portallocationfailed"),
		Summary: "The cloud had no capacity[ for {machine}][ in {zone}]: {quote}.",
		Action:  "Retest later, or move the job to another zone or machine type.",
	},
	{
		ID: "cloud-quota", Label: ci.InfraError, Confidence: ci.High, Stalls: true, BeforeChange: true,
		Doc: "The CI account is at a quota or limit of its cloud. A Kubernetes ResourceQuota does not count.",
		Literals: anyOf("quota_exceeded|quotaexceeded|' exceeded.|insufficient regional quota|insufficient project quota|quota exceeded for",
			"limitexceeded|countexceeded|toomanybuckets|toomanyloadbalancers|toomanytargetgroups|toomanyhostedzones|insufficientfreeaddresses",
			"exceeding approved|countlimitreached|exceeding quota limits|missingquota|ip_space_exhausted|cannot exceed quota for|has been reached. status code"),
		With: anyOf("quota|maximum|limit of|limit for|limit allows|status code|statuscode|api error|an error occurred|addresses|exhausted|cannot create more"),
		Unless: anyOf("requestlimitexceeded|ratelimitexceeded|backofflimitexceeded|toomanyrequests|per minute|sizelimitexceeded|timelimitexceeded|resourcequota",
			"exceeded quota: "),
		Summary: "The CI account is at a cloud quota: {quote}.",
		Action:  "Clean up leaked resources or raise the quota, then retest.",
	},
	{
		ID: "cloud-throttled", Label: ci.InfraError, Confidence: ci.Medium,
		Doc: "A cloud's API throttled the CI account.",
		Literals: anyOf("requestlimitexceeded|request limit exceeded|throttling: rate exceeded|throttlingexception|ratelimitexceeded|rate_limit_exceeded",
			"subscriptionrequeststhrottled|slowdown: please reduce|(throttling)|priorrequestnotcomplete"),
		Summary: "The cloud's API throttled the CI account: {quote}.",
		Action:  "Retest when fewer jobs share the account.",
	},
	{
		ID: "credentials-refused", Label: ci.InfraError, Confidence: ci.Medium, MayTimeOut: true, WeakIn: fromTest,
		Doc: "The job's cloud credentials are expired, revoked or unobtainable, or its account is closed.",
		Literals: anyOf("expiredtoken|invalidclienttokenid|authfailure|validate the provided access credentials|invalid_grant|aadsts7000|aadsts700016",
			"problem refreshing your current auth|oauth2: cannot fetch token|(gcloud.auth.|readonlydisabledsubscription|billing account for",
			"billing_disabled|project has been suspended|the security token included in the request is|could not find default credentials",
			"nocredentialproviders|unable to locate credentials"),
		Summary: "The job could not sign in to its cloud: {quote}.",
		Action:  "Retest once. If it recurs, ask the account's owner to renew the credentials.",
		Missing: "Whether these are the job's credentials or ones that the code under test obtains.",
	},
	{
		ID: "cloud-api-error", Label: ci.InfraError, Confidence: ci.Medium, MayTimeOut: true,
		Doc: "A cloud's API failed on its own side.",
		Literals: anyOf("googleapi: error 50|internal error. please try again|backenderror|server.internalerror|internalerror: |internalerror =>|engine: internal error|serviceunavailable",
			"internalservererror|internalexecutionerror|internaloperationerror|retryableerror|osprovisioningtimedout|vmstarttimedout|gatewaytimeout",
			"code=503|code=500|status code: 50|statuscode: 50|statuscode=50|service is currently unavailable|gcloud crashed",
			"serviceexception: 50|abortexception: 50|generalserviceexception|response 500|response 503|internal_error"),
		With:    cloudNames,
		Unless:  ownServers,
		Summary: "The cloud's API failed: {quote}.",
		Action:  "Retest, and check the provider's status page if it recurs.",
	},
	{
		ID: "cloud-operation-timeout", Label: ci.InfraTimeout, Confidence: ci.Medium, WeakIn: fromUnit,
		Doc: "A cloud took too long to create or change a resource, under Terraform, gcloud or an SDK's waiter.",
		Literals: anyOf("timeout while waiting for state to become|exceeded max wait time for|exceeded wait attempts|max attempts exceeded",
			"future#waitforcompletion|did not finish in the allotted time|instances running in igm"),
		Summary: "The cloud did not finish an operation in time: {quote}.",
		Action:  "Retest, and check the provider's status page if it recurs.",
		Missing: "Whether the test is of the code that waits.",
	},
	{
		ID: "cloud-not-settled", Label: ci.InfraError, Confidence: ci.Medium, WeakIn: fromTest,
		Doc: "A cloud did not yet show what it had just created, or was still busy with it.",
		Literals: anyOf("produced inconsistent result after apply|invalidinstanceid.notfound|resourcenotready|' is not ready|anotheroperationinprogress",
			"operationpreempted|please wait and try again once|(pendingverification)"),
		With:    slices.Concat(cloudNames, anyOf("provider produced|projects/|when calling the")),
		Summary: "The cloud was not ready for the next call: {quote}.",
		Action:  "Retest. If it recurs, make the setup retry that call.",
		Missing: "Whether the code under test should have waited or retried.",
	},
	{
		ID: "cloud-access-denied", Label: ci.InfraError, Confidence: ci.Low,
		Doc:      "The cloud refused the CI account a permission. A change that needs a new permission fails the same way.",
		Literals: anyOf("accessdenied|unauthorizedoperation|authorizationfailed|googleapi: error 403|permission_denied|is not authorized to perform|does not have storage.|' permission for '"),
		Summary:  "The cloud refused the CI account: {quote}.",
		Action:   "Check whether the account lost a permission or the change needs a new one.",
		Missing:  "Whether the job fails so without the change.",
	},
}

// setupRules know only the stage that failed, so they yield to any rule that knows why.
var setupRules = []*Rule{
	{
		ID: "cloud-call-failed", Label: ci.InfraError, Confidence: ci.Low, MayTimeOut: true, In: fromSpec | fromTool,
		Doc: "A call to a cloud failed for another reason, such as a leaked resource in the way or one that is not visible yet.",
		Literals: anyOf("error: (gcloud.|googleapi: error|, request id: |requestid: |an error occurred (|error applying plan|failed to apply terraform",
			"failed to apply using terraform|create_failed|original error: autorest|commandexception: "),
		Unless:  mistakeWords,
		Summary: "A call to the cloud failed: {quote}.",
		Action:  "Retest once. If it recurs, look for leaked resources, or for what the change asks of the cloud.",
		Missing: "Whether the job fails so without the change.",
	},
	{
		ID: "cluster-setup-failed", Label: ci.InfraError, Confidence: ci.Low, MayTimeOut: true,
		Doc: "The job failed while it brought up its cluster, and no rule knows why.",
		Literals: anyOf("error running up|starting e2e cluster|e2e-up.sh: exit|failed to create cluster|error creating cluster|cluster creation failed",
			"installer exit with code|level=fatal msg=\"waiting for|cluster validation failed|failed to start cluster|failed to bring up",
			"failed to deploy cluster|cluster-up] error"),
		Unless:  mistakeWords,
		Summary: "The job could not bring up its cluster: {quote}.",
		Action:  "Read the setup's output above these lines, and the cluster's logs in the artifacts.",
		Missing: "The error that stopped the setup, and whether the job fails so without the change.",
	},
}

// mistakeWords show that a tool was asked for something wrong. A value that a cloud
// calls invalid or unsupported is not among them, since clouds retire images and versions.
var mistakeWords = anyOf("invalid argument|invalid choice|invalidparameter|malformed|unrecognized arg|unknown flag|unknown field|unknown apiversion",
	"must be |is required|no such file|command not found|cannot unmarshal|validationerror|invalid options|missing argument",
	"required value|invalid \"install-config|unsupported argument|unsupported attribute|unsupported block")
