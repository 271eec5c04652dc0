package classify

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

const readControlPlane = "Retest. If it recurs on one change only, that change may break the control plane: read its logs."

var (
	// apiRequest ties an error to a request for the Kubernetes API. kubectl's --server
	// flag does not, nor does /api/v1 alone, which many products serve.
	apiRequest = lazily(`:6443(?:/\S*)?: |connect(?:ion)? to the server|kubernetes cluster unreachable|server api group list|` +
		`https://[^ /]+/(?:api/v1/(?:namespaces|nodes|pods|services|secrets|configmaps|events|endpoints|persistentvolume|watch/)|` +
		`apis/[\w.-]+/v\d|apis?\?|version\?|openapi/v)\S*: `)
	// clusterIPs are where pods reach the API server. A fault there is often the network plugin's.
	clusterIPs = anyOf("10.96.0.1:|172.30.0.1:|10.0.0.1:443|10.43.0.1:|100.64.0.1:|kubernetes.default")
	// clusterObjects show that a Go test's error came from a cluster's API.
	clusterObjects = anyOf("from server|kubectl|namespace|pod |pods|deployment|configmap|secret|service account|serviceaccount|crd|failed to create|error creating")
	// relayedByAPIServer marks an error from behind an API server that did answer.
	relayedByAPIServer = anyOf("/proxy|webhook|error trying to reach service|cluster operator|degraded|probe failed")
)

// clusterRules cover the cluster that the tests run against.
var clusterRules = []*Rule{
	{
		ID: "etcd-unavailable", Label: ci.InfraTimeout, Confidence: ci.High, Disruptable: true,
		Doc: "The cluster's etcd timed out, lost its leader or ran out of space. In etcd's own tests that is the code under test.",
		Literals: anyOf("etcdserver: request timed out|etcdserver: leader changed|etcdserver: no leader|etcdserver: too many requests",
			"etcdserver: mvcc: database space exceeded|etcd cluster is unavailable|raft proposal dropped"),
		OwnTests: anyOf(`etcd/tests/|etcd/server/|etcd/integration|etcd/clientv3/|etcd-io/etcd/|coreos/etcd/|{"member":|TestCtlV|TestV3`,
			"clientv3.|etcdctl|TestLeas|TestMember|TestKV|TestTxn|TestBalancer|TestRobustness"),
		WeakIn:   fromUnit,
		SureWith: clusterObjects,
		About:    anyOf("etcd|leader|retr"),
		Summary:  "The cluster's etcd did not serve a request: {quote}.",
		Action:   "Retest. If it recurs, check the disk latency of the control plane's machines.",
		Missing:  "Whether etcd is what this test exercises.",
	},
	{
		ID: "cluster-never-up", Label: ci.InfraTimeout, Confidence: ci.Medium, Stalls: true,
		Doc: "The cluster's machines or its API did not come up, under kube-up, kubeadm, kind, kOps, GKE, EKS or OpenShift's installer.",
		Literals: anyOf("cluster failed to initialize within|waiting for kubernetes api: |failed waiting for kubernetes api|infrastructure is not ready",
			"infrastructure was not ready within|machines were not provisioned within|failed to provision control-plane machines",
			"could not find a log line that matches|node state is not running|timed out waiting for ssh|timeout waiting for ssh",
			"timed out waiting for cluster to be|cluster creation timed out|timed out waiting for cluster initialization"),
		Unless:  anyOf("not ready yet"),
		Summary: "The test cluster did not come up[ within {duration}]: {quote}.",
		Action:  readControlPlane,
	},
	{
		ID: "machine-never-up", Label: ci.InfraError, Confidence: ci.Medium, In: fromTool, MayTimeOut: true,
		Doc: "A machine that the job asked its cloud for did not boot or let it in, before any code under test ran there.",
		Literals: anyOf("unable to create gce instance|instance never became|error waiting for instance|could not ssh into the instance",
			"timed out while waiting for the machine to boot|timeout waiting for instance|timed out waiting for instance"),
		Summary: "A machine for the job did not come up: {quote}.",
		Action:  "Retest. If it recurs, check the machine's image and read its console log.",
	},
	{
		ID: "nodes-never-joined", Label: ci.InfraTimeout, Confidence: ci.Medium, Stalls: true,
		Doc: "Fewer nodes joined the new cluster than were asked for.",
		Literals: anyOf("have registered; this is likely|ready nodes, found|instances failed to join",
			"nodecreationfailure|nodes to join the cluster|all cluster resources were brought up|your cluster may not be fully functional"),
		Summary: "Not every node joined the cluster: {quote}.",
		Action:  "Retest. If it recurs, read the missing machine's console and kubelet logs.",
	},
	{
		ID: "cluster-setup-stalled", Label: ci.InfraTimeout, Confidence: ci.Low, In: fromSpec | fromTool,
		Doc: "The machines ran, but the control plane or an operator never became healthy. Where the job builds those, the change may be the cause.",
		Literals: anyOf("phase wait-control-plane|couldn't initialize a kubernetes cluster|waiting for the kubelet to start|phase kubelet-start",
			"bootstrap failed to complete|wait for bootstrapping to complete|waiting for bootstrap-complete|failed to initialize the cluster",
			"wait time exceeded during validation|cluster not yet healthy|failed to init node with kubeadm|failed to join node with kubeadm",
			"has not yet joined cluster|still waiting for the kubernetes api"),
		Summary: "The test cluster never became healthy: {quote}.",
		Action:  "Read the kubelet's and the control plane's logs in the artifacts.",
		Missing: "The log of the component that did not start, and whether the job fails so without the change.",
	},
	{
		ID: "node-lost", Label: ci.InfraError, Confidence: ci.Medium, Disruptable: true,
		Doc:      "The e2e framework's check after a test found a node that was not ready.",
		Literals: anyOf("all nodes should be ready after test|not ready nodes: "),
		Summary:  "A node[ ({node})] of the test cluster was not ready, which fails any test.",
		Action:   "Retest. If it recurs, read that node's kubelet and console logs.",
	},
	{
		ID: "node-not-ready", Label: ci.InfraError, Confidence: ci.Low, Stalls: true,
		Doc:      "A node was not ready or stopped reporting. The test may have taken it down, or may be about such a node.",
		Literals: anyOf("kubelet stopped posting node status|condition ready of node|nodes are not ready|no ready, schedulable nodes|kubeletnotready|nodestatusunknown"),
		Unless:   anyOf("is true instead of false"),
		Summary:  "A node[ ({node})] of the test cluster was not ready: {quote}.",
		Action:   "Read that node's kubelet and console logs.",
		Missing:  "Whether the test took the node down itself, and whether unrelated tests failed with it.",
	},
	{
		ID: "local-api-server-down", Label: ci.InfraTimeout, Confidence: ci.Low, In: fromSpec | fromTool,
		Doc:      "An API server on the job's own machine did not answer. It may be kind's, one that the test runs, or kubectl's default for a missing kubeconfig.",
		Literals: slices.Concat(networkFaults, anyOf("was refused - did you")),
		With:     anyOf("localhost:|127.0.0.1:|[::1]:"),
		Pattern:  apiRequest,
		Unless:   relayedByAPIServer,
		Summary:  "The API server on the job's own machine did not answer: {quote}.",
		Action:   "Read that API server's log, or find why the job has no kubeconfig.",
		Missing:  "The API server's log: whether it was starved, crashed, or was stopped by the test.",
	},
	{
		ID: "api-server-unreachable", Label: ci.InfraTimeout, Confidence: ci.Medium, Disruptable: true,
		Doc:      "A request to the cluster's API server got no answer.",
		Literals: slices.Concat(networkFaults, dnsFaults, anyOf("was refused - did you|to the server: eof|to the server: context deadline")),
		Pattern:  apiRequest,
		Unless:   slices.Concat(relayedByAPIServer, ownServers, clusterIPs, anyOf("server localhost|server 127.0.0.1|still waiting for")),
		Summary:  "The API server[ at {host}] did not answer: {quote}.",
		Action:   readControlPlane,
	},
	{
		ID: "dns-failed", Label: ci.InfraError, Confidence: ci.Medium, MayTimeOut: true, WeakIn: fromTest,
		Doc:      "A name outside the cluster did not resolve. A cluster's own service names are the business of the code under test.",
		Literals: dnsFaults,
		Pattern:  lazily(`(?:lookup|host:?|resolving|resolve|address|eai_again|exception:) ['‘]?[\w-]+(?:\.[\w-]+)+|temporary failure in name`),
		Unless:   slices.Concat(ownServers, anyOf(".svc:|.svc |.svc.|.local|.default|cluster operator|degraded")),
		About:    anyOf("dns|resolv"),
		Summary:  "The name[ {host}] did not resolve: {quote}.",
		Action:   "Retest. If it recurs, check the record and the job's resolver.",
		Missing:  "Whether the test is meant to resolve that name.",
	},
	{
		ID: "api-server-overloaded", Label: ci.InfraTimeout, Confidence: ci.Medium, Disruptable: true, WeakIn: fromUnit,
		Doc: "The API server gave up on a request, shed it, or was shutting down.",
		Literals: anyOf("unable to return a response in the time allotted|request did not complete within|the server has received too many requests",
			"apiserver is shutting down|resource quota evaluat|could not be completed at this time, please try|http2: client connection lost",
			"from server: rpc error: code = unavailable"),
		SureWith: clusterObjects,
		About:    anyOf("timeout|fairness|flow control|flowcontrol|flight|shutdown|retr"),
		Unless:   relayedByAPIServer,
		Summary:  "The API server could not serve a request in time: {quote}.",
		Action:   readControlPlane,
		Missing:  "Whether the test runs that API server itself.",
	},
	{
		ID: "node-unreachable", Label: ci.InfraTimeout, Confidence: ci.Medium, Disruptable: true, WeakIn: fromUnit,
		Doc: "A machine of the cluster could not be reached over SSH, or its kubelet by the API server.",
		Literals: slices.Concat(networkFaults, anyOf("no agent available|no ssh tunnels currently open|error dialing backend|exited with return code [255]|kex_exchange_identification",
			"]: unreachable! =>|timeout when waiting for|client_loop: send disconnect")),
		Pattern: lazily(`error dialing backend|no agent available|no ssh tunnels|:10250\b|ssh: connect to host|return code \[255|kex_exchange|write failed: broken pipe|client_loop|\d:22\b|port 22: |unreachable! =>|connection to \S+ closed by remote host`),
		// Webhooks and aggregated APIs often listen on the kubelet's port, which firewalls leave open.
		Unless:  anyOf("//localhost|127.0.0.1|probe failed|tls: |x509: |permission denied|webhook|.svc:|failing or missing response"),
		Summary: "A machine of the cluster could not be reached: {quote}.",
		Action:  "Retest. If it recurs, read that machine's console log.",
		Missing: "Whether the test runs that server itself.",
	},
	{
		ID: "api-unavailable", Label: ci.InfraError, Confidence: ci.Low,
		Doc: "The API server answered 503 or 500. It does so for an aggregated API or a proxied service that is down, which may be the code under test.",
		Literals: anyOf("currently unable to handle the request|unable to retrieve the complete list of server apis|has prevented the request from succeeding",
			"you must be logged in to the server|storage is (re)initializing"),
		Unless:  anyOf("/proxy|(get pods |(get services |webhook"),
		Summary: "An API of the cluster was unavailable: {quote}.",
		Action:  "Find which server backs that API, and read its log.",
		Missing: "Whether the server behind that API is part of the code under test.",
	},
	{
		ID: "certificate-expired", Label: ci.InfraError, Confidence: ci.Medium, WeakIn: fromTest,
		Doc:      "A server's TLS certificate has expired.",
		Literals: anyOf("certificate has expired|cert_has_expired"),
		Unless:   ownServers,
		About:    anyOf("expir|renew|rotat"),
		Summary:  "The certificate[ of {host}] has expired: {quote}.",
		Action:   "Ask the server's owner to renew it, then retest.",
		Missing:  "Whether the certificate is a fixture of the test.",
	},
	podSandboxFailed,
}

var podSandboxFailed = &Rule{
	ID: "pod-sandbox-failed", Label: ci.InfraError, Confidence: ci.Low, Stalls: true,
	Doc: "A node could not set up a pod's sandbox, network or volume. The plugin that failed may be the code under test.",
	Literals: anyOf("failedcreatepodsandbox|failed to create pod sandbox|failed create pod sandbox|cni plugin not initialized|no ip addresses available",
		"failed to assign an ip address|failedattachvolume|pleg is not healthy|failed to sync secret cache|failed to sync configmap cache"),
	Summary: "A node could not set up a pod: {quote}.",
	Action:  "Read the log of the node's runtime and of its network or storage plugin.",
	Missing: "Whether the plugin or runtime that failed is part of the code under test.",
}
