package classify

import "github.com/flotsam-ci/flotsam/internal/ci"

const retestOrTellOwners = "Retest. If it recurs, tell the owners of the build cluster."

// jobRules cover the CI system itself: Prow, Boskos, ci-operator and the build cluster.
var jobRules = []*Rule{
	{
		ID: "lease-unavailable", Label: ci.InfraError, Confidence: ci.High, MayTimeOut: true, Stalls: true, BeforeChange: true,
		Doc: "Boskos, or a cluster pool, gave the job no project, account or cluster.",
		Literals: anyOf("failed to acquire lease|failed to acquire project|failed to acquire resource|boskos failed to|project from boskos: |from boskos: ",
			":acquiring_lease|:acquiring_ip_pool_lease|:acquiring_cluster_claim|cluster claim to become ready|failed to find a cluster pool",
			"failed to get boskos|failed to acquire a boskos|error acquiring boskos|could not acquire boskos"),
		With:    anyOf("boskos|quota-slice|resources not found|current capacity|acquiring_|cluster claim|cluster pool|could not run steps|acquire project"),
		Unless:  anyOf("leaderelection|leader election|kube-system/|resource type not found"),
		Summary: "The job got no lease[ on {lease}], so nothing was tested: {quote}.",
		Action:  "Retest when the pool has room. If it recurs, check Boskos and its janitor.",
	},
	{
		ID: "job-pod-unscheduled", Label: ci.InfraTimeout, Confidence: ci.High, In: fromTool, BeforeChange: true,
		Doc:      "The build cluster had no node for the job's pod.",
		Literals: anyOf("pod scheduling timeout|there are no nodes that your pod can schedule to"),
		Summary:  "The build cluster had no node for the job's pod[ ({nodes} nodes fit)], so the job never ran.",
		Action:   "Retest. If it recurs, compare the job's requests with the build cluster's capacity.",
	},
	{
		ID: "job-never-started", Label: ci.InfraTimeout, Confidence: ci.High, In: fromTool, BeforeChange: true,
		Doc:      "The job's own pod got a node, and stayed pending until Prow gave up.",
		Literals: anyOf("pod pending timeout."),
		Summary:  "The job's pod stayed pending until Prow gave up, so the job never ran.",
		Action:   "Retest. If it recurs, read the pod's events in podinfo.json.",
	},
	{
		ID: "job-pod-pending", Label: ci.InfraTimeout, Confidence: ci.Medium, In: fromTool,
		Doc:      "A step's pod stayed pending until ci-operator gave up, and nothing points to its image.",
		Literals: anyOf("pod pending timeout:|pod pending for more than|:pod_pending|didn't start running within|containers have not started in"),
		Unless:   anyOf("createcontainererror|executable file not found|invalidimagename|imagepullbackoff|errimagepull"),
		Summary:  "A pod of the job never started[ within {duration}]: {quote}.",
		Action:   "Retest. If it recurs, read the pod's events in the job's log.",
	},
	{
		ID: "job-pod-lost", Label: ci.InfraError, Confidence: ci.High, In: fromTool, BeforeChange: true,
		Doc: "The build cluster deleted or lost the job's pod, or its node.",
		Literals: anyOf("pod got deleted unexpectedly|job pod reached max revivals|buildpoddeleted|cannotcreatebuildpod",
			"was deleted while ci-operator step|pod was deleted or not found|imminent node shutdown|the runner has received a shutdown signal",
			"lost communication with the server|agent went offline during|channelclosedexception|error starting jenkins job|slave went offline during",
			"the container could not be located when the pod was terminated|instance was preempted|preempted by a pod|deletion due to noexecute taint"),
		Summary: "The build cluster lost the job's pod: {quote}.",
		Action:  retestOrTellOwners,
	},
	{
		ID: "job-pod-not-started", Label: ci.InfraError, Confidence: ci.Medium, In: fromTool,
		Doc:      "The build cluster refused the job's pod, or could not start one of Prow's own containers in it.",
		Literals: anyOf("pod can not be created|container clonerefs not ready|container initupload not ready|container place-entrypoint not ready"),
		Pattern:  lazily(`can not be created|starterror|containercannotrun|containerstatusunknown|imagepullbackoff`),
		Unless:   anyOf(`" is invalid`),
		Summary:  "The build cluster could not start the job's pod: {quote}.",
		Action:   "Retest. If it recurs, check the job's configuration against the build cluster.",
	},
	{
		ID: "namespace-deleted", Label: ci.InfraError, Confidence: ci.High, In: fromTool, Stalls: true,
		Doc:      "ci-operator's namespace was deleted under the running job.",
		Literals: anyOf("namespace in which this test is executing has been deleted|because it is being terminated"),
		With:     anyOf("this test is executing|ci-op-"),
		Summary:  "The job's namespace was deleted while it ran[, after {duration}].",
		Action:   "Retest. If it recurs, check whether the job outlives its namespace's time limit.",
	},
	{
		ID: "build-cluster-unreachable", Label: ci.InfraTimeout, Confidence: ci.High, In: fromTool, BeforeChange: true,
		Doc:      "ci-operator lost the API server of the build cluster.",
		Literals: networkFaults,
		With:     anyOf("/namespaces/ci-op-"),
		Summary:  "ci-operator lost the build cluster's API server: {quote}.",
		Action:   retestOrTellOwners,
	},
	{
		ID: "job-setup-failed", Label: ci.InfraError, Confidence: ci.High, In: fromTool, MayTimeOut: true, BeforeChange: true,
		Doc:      "ci-operator could not prepare its namespace on the build cluster.",
		Literals: anyOf("initializing_namespace|:creating_service_account|:creating_roles|:binding_roles|could not initialize namespace|could not set up namespace"),
		Summary:  "ci-operator could not prepare the job's namespace: {quote}.",
		Action:   retestOrTellOwners,
	},
	{
		ID: "image-build-infra", Label: ci.InfraError, Confidence: ci.High, In: fromTool, MayTimeOut: true,
		Doc: "An OpenShift image build failed outside the Dockerfile: pulling its builder, fetching its inputs or pushing its result.",
		Literals: anyOf("pullbuilderimagefailed|pushimagetoregistryfailed|fetchimagecontentfailed|buildpodevicted|nobuildcontainerstatus",
			"cannotretrieveserviceaccount|build error: no such image"),
		Summary: "An image build failed outside its Dockerfile: {quote}.",
		Action:  retestOrTellOwners,
	},
	{
		ID: "release-import-failed", Label: ci.InfraError, Confidence: ci.Medium, In: fromTool, MayTimeOut: true,
		Doc: "ci-operator could not resolve or import a release or an input image.",
		Literals: anyOf("unable to import latest release|unable to import initial release|failed to import release|failed to wait for importing imagestreamtag",
			"failed to resolve release|failed to import tag|unable to find the 'cli' image|failed to reimport the tag"),
		Summary: "ci-operator could not import the job's input images: {quote}.",
		Action:  "Retest. If it recurs, check that the release or image still exists.",
	},
	{
		ID: "artifacts-lost", Label: ci.InfraError, Confidence: ci.Medium, In: fromTool, MayTimeOut: true,
		Doc:      "The job could not copy or upload its artifacts, and nothing else failed first.",
		Literals: anyOf("unable to retrieve artifacts from pod|unable to signal to artifacts container|failed to upload to gcs|failed to upload to blob storage"),
		Summary:  "The job could not save its artifacts: {quote}.",
		Action:   retestOrTellOwners,
	},
	{
		ID: "lease-not-released", Label: ci.InfraError, Confidence: ci.Low, In: fromTool,
		Doc:      "The job could not return or renew its lease. That explains a failure only where nothing else failed.",
		Literals: anyOf(":releasing_lease|:releasing_ip_pool_lease|:releasing_cluster_claim|failed to release lease|failed to update lease"),
		Unless:   anyOf("executing_multi_stage_test|kubelet|leaderelection|node lease|kube-node-lease"),
		Summary:  "The job could not return or renew its lease: {quote}.",
		Action:   "If every step passed, retest.",
		Missing:  "The whole log, to show that no step failed before this.",
	},
}

var jobTimeout = &Rule{
	ID: "job-timeout", Label: ci.InfraTimeout, Confidence: ci.Low, In: fromTool, Stalls: true,
	Doc: "The job or step ran into its time limit. A slow machine and a hung test look alike here.",
	Literals: anyOf("process did not finish before|process did not exit before|\"process timed out\"|pod running timeout|build timed out (after|exceeded the maximum execution time",
		"kubetest --timeout triggered|execution took longer than|was active on the node longer than"),
	Summary: "The job was stopped at its time limit[ of {duration}].",
	Action:  "See what was running at the limit. Raise the limit only if it was making progress.",
	Missing: "What was running at the limit, and how long the job takes when it passes.",
}

// hostRules cover the machine that the job runs on.
var hostRules = []*Rule{
	{
		ID: "pod-evicted", Label: ci.InfraError, Confidence: ci.High, WeakIn: fromTest,
		Doc: "A node under memory or disk pressure evicted a pod.",
		Literals: anyOf("the node was low on resource|job pod was evicted|the node had condition: [|ephemeral local storage usage exceeds",
			"usage of emptydir volume"),
		Summary: "A pod was evicted from its node: {quote}.",
		Action:  "Retest. If it recurs, raise the pod's requests to what it uses.",
		Missing: "Whether the test, or the code under test, caused the pressure.",
	},
	{
		ID: "disk-full", Label: ci.InfraError, Confidence: ci.High, WeakIn: fromTest,
		Doc:      "A disk, or a kernel table that reports itself as one, was full.",
		Literals: anyOf("left on device|disk quota exceeded|not enough space on the disk|enough free space in|more space needed on the|more space on the / filesystem"),
		Summary:  "The machine ran out of disk space: {quote}.",
		Action:   "Retest. If it recurs, find what fills the disk.",
		Missing:  "Whether the full volume is the machine's or one that the test made.",
	},
	{
		ID: "job-out-of-memory", Label: ci.InfraError, Confidence: ci.Medium, In: fromTool,
		Doc: "The job's pod, or a compiler in it, was killed for lack of memory. A product's own pod that is killed so does not count.",
		Literals: anyOf("job pod was oom killed|outofmemorykilled|reason oomkilled|compile: signal: killed|link: signal: killed|vet: signal: killed|killed signal terminated program",
			"cannot allocate memory|server terminated abruptly"),
		Unless:  anyOf("runtime: out of memory"),
		Summary: "The job ran out of memory: {quote}.",
		Action:  "Retest. If it recurs, raise the job's memory request or find what grew.",
	},
	{
		ID: "container-engine-down", Label: ci.InfraError, Confidence: ci.High, MayTimeOut: true, WeakIn: fromUnit,
		Doc: "The job's Docker or Podman did not run, or could not manage a container.",
		Literals: anyOf("cannot connect to the docker daemon|failed to connect to the docker api|docker daemon failed to start|failed to start docker daemon",
			"cannot connect to podman|given pid did not die within timeout|reached maximum attempts, not waiting|error creating overlay mount"),
		Summary: "The job's container engine failed: {quote}.",
		Action:  "Retest. If it recurs, check that the job enables Docker-in-Docker and runs privileged.",
		Missing: "Whether the test starts the engine itself.",
	},
	{
		ID: "host-limits", Label: ci.InfraError, Confidence: ci.Low,
		Doc:      "The machine ran out of memory, files, processes or inotify watches, or killed a process. A leak in the code does the same.",
		Literals: anyOf("too many open files|fork: retry: |fork: resource temporarily|failed to create new os thread|failed to create inotify|runtime: out of memory|exit code 137|signal: killed|input/output error"),
		Summary:  "The machine denied the job a resource: {quote}.",
		Action:   "Retest, and look for a leak if it recurs on one change only.",
		Missing:  "Whether other jobs on that machine failed at the same time.",
	},
}
