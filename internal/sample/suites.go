package sample

import (
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// The tests that the demo's stories are about, as its reports spell them.
const (
	FlakyTest       = "[sig-network] Services should keep serving during a rolling update"
	RegressedTest   = "[sig-apps] StatefulSet should keep its volume claims after a scale down"
	FixedTest       = "[sig-storage] Volume expansion should grow the file system of a mounted volume"
	RecurringTest   = "[sig-node] Graceful shutdown should run the preStop hook exactly once"
	VerifyingTest   = "[sig-api-machinery] Watch should resume from a bookmark without losing events"
	BadPullTest     = "TestRoundsMilliCPUUp"
	ZoneSkewTest    = "[sig-scheduling] Multi-AZ Clusters should spread the pods of a service across zones [Serial]"
	RepeatedPodTest = "[sig-scheduling] SchedulerPriorities [Serial] Pod should be preferably scheduled to nodes pod can tolerate"
	UndecidedTest   = "[sig-auth] Certificates should rotate the kubelet's serving certificate"
	RacyTest        = "TestReplaceWhileListing"
	PanickingTest   = "TestPruneSkipsSnapshotsInUse"
)

// suite is a list of tests. A line that starts with "=" names the suite or Go
// package of those below it, and one that starts with "-" is always skipped.
type suite string

func (s suite) cases() []Case {
	var cases []Case
	var group string
	for line := range strings.Lines(string(s)) {
		line = strings.TrimSpace(line)
		switch {
		case line == "":
		case line[0] == '=':
			group = line[1:]
		case line[0] == '-':
			cases = append(cases, Case{Suite: group, Name: line[1:], Outcome: ci.Skipped})
		default:
			cases = append(cases, Case{Suite: group, Name: line, Outcome: ci.Passed})
		}
	}
	return cases
}

const platformE2E suite = "=" + defaultSuite + `
[sig-api-machinery] Admission should reject a pod that a validating policy denies
[sig-api-machinery] Aggregation should serve an extension API through the proxy
[sig-api-machinery] CustomResources should convert between stored versions
[sig-api-machinery] Garbage collection should orphan dependents when asked to
[sig-api-machinery] Namespaces should remove every pod when deleted
[sig-api-machinery] ResourceQuota should count a pod only while it is running
` + VerifyingTest + `
[sig-apps] CronJob should not start a job while the previous one runs
[sig-apps] DaemonSet should run one pod on each eligible node
[sig-apps] Deployment should roll back to the previous revision
[sig-apps] Deployment should scale both replica sets in proportion
[sig-apps] DisruptionBudget should refuse an eviction below the minimum
[sig-apps] Job should give up after the backoff limit
[sig-apps] StatefulSet should start its pods in order
` + RegressedTest + `
[sig-auth] RBAC should deny a request outside the role's namespace
[sig-auth] ServiceAccounts should mount a projected token
` + UndecidedTest + `
[sig-autoscaling] Horizontal scaling should add replicas under CPU load
-[sig-autoscaling] Cluster scaling should add a node for a pending pod [Feature:ClusterAutoscaler]
[sig-cli] Kubectl should apply a manifest twice without a change
[sig-cli] Kubectl should follow the logs of a restarting container
[sig-cli] Kubectl should forward a port to a pod
[sig-instrumentation] Events should record a container's start
[sig-instrumentation] Metrics should report each node's CPU use
[sig-network] DNS should resolve a headless service to its pods
[sig-network] DNS should honour a pod's search domains
[sig-network] Ingress should route by host and path
[sig-network] NetworkPolicy should block traffic from another namespace
[sig-network] Services should keep a client on one backend with session affinity
` + FlakyTest + `
-[sig-network] Dual stack should give a pod both address families [Feature:IPv6DualStack]
[sig-node] ConfigMaps should update a mounted key
[sig-node] Init containers should finish before the main container starts
[sig-node] Probes should restart a container whose liveness check fails
[sig-node] Security context should run as the given user
` + RecurringTest + `
-[sig-node] Device plugins should assign a GPU [Feature:GPU]
[sig-storage] EmptyDir should share files between containers
[sig-storage] Secrets should mount with the given file mode
-[sig-windows] Host processes should run as a service account [Feature:Windows]`

const platformSerial suite = "=" + defaultSuite + `
[sig-api-machinery] Etcd should keep serving while one member restarts [Serial]
[sig-apps] DaemonSet should roll back without restarting old pods [Serial]
[sig-node] Drain should move every pod off a cordoned node [Serial]
[sig-node] Taints should evict a pod once its toleration ends [Serial]
[sig-scheduling] Preemption should evict the pod of lowest priority [Serial]
[sig-scheduling] Predicates should respect a node selector [Serial]
[sig-scheduling] Predicates should refuse a second pod on one host port [Serial]
[sig-scheduling] Topology spread should keep the skew within its limit [Serial]
` + ZoneSkewTest + "\n" + RepeatedPodTest + `
-[sig-cloud-provider] Nodes should be removed once their instance is gone [Disruptive]`

const platformUnit suite = `=example.com/platform/pkg/admission
TestAppliesDefaultLimits
TestRejectsPrivilegedPods
TestSkipsMirrorPods
=example.com/platform/pkg/cache
TestIndexesByNamespace
TestResyncKeepsOrder
` + RacyTest + `
=example.com/platform/pkg/quantity
TestParsesBinarySuffixes
TestFormatsCanonically
` + BadPullTest + `
=example.com/platform/pkg/rollout
TestPausesAtPartition
TestSurgeStaysWithinQuota
TestUndoPicksPreviousRevision
=example.com/platform/pkg/scheduler
TestFiltersTaintedNodes
TestScoresLeastAllocated
TestRequeuesAfterNodeJoins`

const storageE2E suite = `=Storage operator e2e suite
[sig-storage] Provisioning should bind a claim in the pod's zone
[sig-storage] Provisioning should delete the disk with its claim
[sig-storage] Provisioning should keep a retained volume
[sig-storage] Attachment should move a volume to a new node
[sig-storage] Attachment should stay within the node's limit
[sig-storage] Snapshots should restore into a larger volume
[sig-storage] Snapshots should expire on schedule
[sig-storage] Cloning should copy a volume's data
[sig-storage] Encryption should use the class's key
[sig-storage] Volume expansion should refuse to shrink a volume
` + FixedTest + `
-[sig-storage] Replication should fail over to another region [Feature:Regional]`

const storageUnit suite = `=example.com/storage-operator/pkg/driver
TestCreateVolumeIsIdempotent
TestPublishChecksAccessMode
TestTopologyFollowsClaim
=example.com/storage-operator/pkg/snapshot
TestScheduleParsesCron
TestPruneKeepsNewest
` + PanickingTest

var pullTitles = []string{
	"Retry conflicts when updating node status", "Bump the toolchain image", "Log the reason for each eviction",
	"Use server-side apply in the rollout controller", "Drop the deprecated v1beta1 types", "Cache discovery for ten minutes",
	"Validate probe timeouts", "Add a metric for queue depth", "Fix a typo in the upgrade guide", "Batch endpoint updates",
	"Make leader election timeouts configurable", "Tidy the e2e framework's helpers", "Index pods by node name",
	"Update module dependencies", "Close idle connections on shutdown", "Report conditions with observed generation",
	"Move feature gates to one file",
}
