package sample

import (
	"fmt"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Fault is one cause of failure. Its text differs from run to run in names,
// addresses and times only.
type Fault struct {
	// Label is the verdict that the text warrants.
	Label ci.Label
	// play logs the output and returns the failure's message.
	play func(*scene) string
}

// Assertion is an e2e test finding that what it describes has the wrong value.
func Assertion(what string, got, want int) Fault {
	return Fault{ci.CodeFailure, func(s *scene) string {
		s.begin()
		s.chatter(900)
		return s.failed("checks.go:118", "%s\nExpected\n    <int>: %d\nto equal\n    <int>: %d", what, got, want)
	}}
}

// UnitAssertion is a Go test that reports a wrong result.
func UnitAssertion(complaint string) Fault {
	return Fault{ci.CodeFailure, func(s *scene) string {
		return fmt.Sprintf("=== RUN   %s\n    unit_test.go:74: %s\n--- FAIL: %s (0.0%ds)", s.test, complaint, s.test, s.IntN(10))
	}}
}

// Faults of a test.
var (
	APITimeout = Fault{ci.InfraTimeout, func(s *scene) string {
		s.step("Creating a kubernetes client")
		cause := fmt.Sprintf(`Post "https://api.ci-%s.test:6443/api/v1/namespaces": dial tcp %s:6443: i/o timeout`, s.suffix(8), s.ip())
		for range 3 {
			s.info("Unexpected error while creating namespace: %s", cause)
		}
		return s.failed("framework/framework.go:251", "%s", cause)
	}}
	// Refused could be the code under test as well as the network.
	Refused = Fault{ci.Unclassified, func(s *scene) string {
		s.begin()
		s.step("Reading the certificate that the kubelet serves")
		return s.failed("auth/rotation.go:121", "dial tcp %s:8443: connect: connection refused", s.ip())
	}}
	// BareTimeout earns its label only with low confidence, which excuses nothing.
	BareTimeout = Fault{ci.InfraTimeout, func(s *scene) string {
		s.begin()
		s.step("Waiting for the certificate to be rotated")
		return s.failed("auth/rotation.go:93", "timed out waiting for the condition")
	}}
	NilPanic = Fault{ci.CodeFailure, func(s *scene) string {
		return fmt.Sprintf(`=== RUN   %[1]s
--- FAIL: %[1]s (0.02s)
panic: runtime error: invalid memory address or nil pointer dereference [recovered]
	panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x28 pc=0x%[2]x]

goroutine %[3]d [running]:
example.com/storage-operator/pkg/snapshot.(*Pruner).expired(0xc000%[4]x, 0x0)
	/home/prow/go/src/storage-operator/pkg/snapshot/prune.go:88 +0x3c
example.com/storage-operator/pkg/snapshot.(*Pruner).Run(0xc000%[4]x)
	/home/prow/go/src/storage-operator/pkg/snapshot/prune.go:41 +0x1a5
testing.tRunner(0xc000%[2]x, 0x1c4e2a8)
	/usr/local/go/src/testing/testing.go:1792 +0xf4`, s.test, s.IntN(1<<24), 20+s.IntN(200), s.IntN(1<<24))
	}}
	DataRace = Fault{ci.CodeFailure, func(s *scene) string {
		return fmt.Sprintf(`=== RUN   %[1]s
==================
WARNING: DATA RACE
Write at 0x00c000%06[2]x by goroutine %[3]d:
  example.com/platform/pkg/cache.(*Store).Replace()
      /home/prow/go/src/platform/pkg/cache/store.go:132 +0x2c4

Previous read at 0x00c000%06[2]x by goroutine %[4]d:
  example.com/platform/pkg/cache.(*Store).List()
      /home/prow/go/src/platform/pkg/cache/store.go:77 +0x9d
==================
    testing.go:1490: race detected during execution of test
--- FAIL: %[1]s (0.31s)`, s.test, s.IntN(1<<24), 40+s.IntN(40), 10+s.IntN(30))
	}}
)

// Faults of a run's setup, for Run.FailSetup.
var (
	LeaseExhausted = Fault{ci.InfraError, func(s *scene) string {
		s.printf("%s boskos.go:86: Acquiring a project of type e2e-project", s.tick().Format(stdLogTime))
		return s.tick().Format(stdLogTime) + " main.go:328: Something went wrong: failed to prepare test environment: boskos failed to acquire project: resources not found"
	}}
	QuotaExceeded = Fault{ci.InfraError, func(s *scene) string {
		s.printf("Creating network e2e-%s\nCreating 3 control plane instances in us-central1", s.suffix(6))
		return "ERROR: (gcloud.compute.instances.create) Could not fetch resource:\n - Quota 'N2_CPUS' exceeded.  Limit: 600.0 in region us-central1."
	}}
	RegistryDown = Fault{ci.InfraError, func(s *scene) string {
		s.printf("+ docker pull registry.ci.test/ci/toolchain:v41")
		return "Error response from daemon: Get \"https://registry.ci.test/v2/ci/toolchain/manifests/v41\": received unexpected HTTP status: 503 Service Unavailable"
	}}
	ModuleTimeout = Fault{ci.InfraTimeout, func(s *scene) string {
		s.printf("+ go mod download")
		return `go: go.ci.test/metrics@v1.9.2: Get "https://modules.ci.test/go.ci.test/metrics/@v/v1.9.2.zip": net/http: TLS handshake timeout`
	}}
	CompileError = Fault{ci.CodeFailure, func(s *scene) string {
		s.printf("+ go build ./...\n# example.com/platform/pkg/admission")
		return "pkg/admission/defaults.go:57:19: undefined: limits.ForContainer\nmake: *** [Makefile:31: build] Error 1"
	}}
)

const stdLogTime = "2006/01/02 15:04:05"

// Faults of the scheduling tests.
var (
	// ZoneSkew spreads ten pods evenly by node where one zone has two of the
	// three workers, and adds the node list that shows it.
	ZoneSkew = Fault{ci.PlacementBug, func(s *scene) string {
		workers := []string{s.node(), s.node(), s.node()}
		s.run.Artifacts = map[string]string{"artifacts/e2e/gather-extra/artifacts/nodes.json": s.nodeList(workers)}
		s.begin()
		s.step("Checking for multi-zone cluster. Schedulable zone count = 2")
		s.info("Waiting for running...")
		for i, slot := range s.Perm(10) {
			s.step("Getting zone name for pod test-service-%d, on node %s", i, workers[slot%3])
		}
		return s.failed("scheduling/ubernetes_lite.go:188",
			"Pods were not evenly spread across zones.  3 in one zone and 7 in another zone\nExpected\n    <int>: 4\nto be within 2 of ~\n    <int>: 0")
	}}
	// RepeatedPod counts one pod in place of every pod, so the nodes look full.
	RepeatedPod = Fault{ci.TestAccountingBug, func(s *scene) string {
		const cpu, memory, allocatableCPU, allocatableMemory = 150, 80 << 20, 3500, 15622287360
		pod := s.pod("metrics-agent")
		s.begin()
		for range 3 {
			node, pods := s.node(), 24+s.IntN(6)
			s.info("ComputeCPUMemFraction for node: %s", node)
			for range pods {
				s.info("Pod for on the node: %s, Cpu: %d, Mem: %d", pod, cpu, memory)
			}
			total := 100<<20 + pods*memory
			s.info("Node: %s, totalRequestedCPUResource: %d, cpuAllocatableMil: %d, cpuFraction: 1", node, 100+pods*cpu, allocatableCPU)
			s.info("Node: %s, totalRequestedMemResource: %d, memAllocatableVal: %d, memFraction: %v", node, total, allocatableMemory, float64(total)/allocatableMemory)
		}
		s.info("Waiting for running...")
		return s.failed("scheduling/priorities.go:163", "Error waiting for 1 pods to be running - probably a timeout: Timeout while waiting for pods with labels \"startPodsID=%s\" to be running", s.uuid())
	}}
)

// nodeList puts the first two workers in one zone and the third in another,
// with a tainted control plane node in each.
func (s *scene) nodeList(workers []string) string {
	const node = `    {
      "kind": "Node",
      "metadata": {
        "name": %q,
        "labels": {"node-role.kubernetes.io/%s": "", "topology.kubernetes.io/zone": %q}
      },
      "spec": {%s},
      "status": {
        "allocatable": {"cpu": "3500m", "memory": "15256140Ki", "pods": "250"},
        "conditions": [{"type": "Ready", "status": "True"}]
      }
    }`
	const taint = `"taints": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]`
	zones := []string{"us-east-1a", "us-east-1b"}
	var items []string
	for i, worker := range workers {
		items = append(items, fmt.Sprintf(node, worker, "worker", zones[i/2], ""))
	}
	for _, zone := range zones {
		items = append(items, fmt.Sprintf(node, s.node(), "control-plane", zone, taint))
	}
	return "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [\n" + strings.Join(items, ",\n") + "\n  ]\n}\n"
}
