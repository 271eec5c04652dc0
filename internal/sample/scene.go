package sample

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// scene is one failure being acted out: it has a clock, and names that differ
// from run to run as real ones do.
type scene struct {
	*rand.Rand
	run       *Run
	test      string
	namespace string
	clock     time.Time
	output    strings.Builder
}

func newScene(run *Run, test string) *scene {
	s := &scene{Rand: rand.New(rand.NewPCG(digest(run.Path), digest(test))), run: run, test: test}
	s.namespace = fmt.Sprintf("e2e-%d", 1000+s.IntN(9000))
	s.clock = run.Started.Add(time.Duration(s.Float64() * float64(run.Finished.Sub(run.Started)) / 2))
	return s
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (s *scene) tick() time.Time {
	s.clock = s.clock.Add(time.Duration(s.IntN(900_000)) * time.Microsecond)
	return s.clock
}

func (s *scene) printf(format string, args ...any) { fmt.Fprintf(&s.output, format+"\n", args...) }

func (s *scene) info(format string, args ...any) {
	s.printf("%s: INFO: %s", s.tick().Format(time.StampMilli), fmt.Sprintf(format, args...))
}

func (s *scene) step(format string, args ...any) {
	s.printf("STEP: %s @ %s", fmt.Sprintf(format, args...), s.tick().Format(ginkgoTime))
}

const ginkgoTime = "01/02/06 15:04:05.999"

// begin logs what every e2e test does first.
func (s *scene) begin() {
	s.step("Creating a kubernetes client")
	s.step("Building a namespace api object, basename e2e")
	s.step("Waiting for a default service account to be provisioned in namespace %s", s.namespace)
}

// failed ends an e2e test as Ginkgo does, and returns the report's message.
func (s *scene) failed(place, format string, args ...any) string {
	at := fmt.Sprintf("test/e2e/%s @ %s", place, s.tick().Format(ginkgoTime))
	s.printf("[FAILED] in [It] - %s", at)
	s.step("Destroying namespace %q for this suite.", s.namespace)
	return fmt.Sprintf("[FAILED] %s\nIn [It] at: %s", fmt.Sprintf(format, args...), at)
}

// suffix makes up the random part of a generated name.
func (s *scene) suffix(length int) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	letters := make([]byte, length)
	for i := range letters {
		letters[i] = alphabet[s.IntN(len(alphabet))]
	}
	return string(letters)
}

func (s *scene) pod(owner string) string { return owner + "-" + s.suffix(9) + "-" + s.suffix(5) }

func (s *scene) ip() string { return fmt.Sprintf("10.0.%d.%d", 128+s.IntN(100), 2+s.IntN(250)) }

func (s *scene) node() string {
	return "ip-" + strings.ReplaceAll(s.ip(), ".", "-") + ".ec2.internal"
}

func (s *scene) uuid() string {
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", s.Uint32(), s.IntN(1<<16), s.IntN(1<<12), s.IntN(1<<12), s.Int64N(1<<48))
}

var workloads = []string{"frontend", "webserver", "netserver", "csi-hostpath", "agnhost", "coredns", "metrics-agent", "ingress-router"}

// chatter logs about size bytes of what tests print while all is well.
func (s *scene) chatter(size int) {
	for end := s.output.Len() + size; s.output.Len() < end; {
		pod, node := s.pod(pick(s.Rand, workloads)), s.node()
		s.step("Creating pod %s in namespace %s", pod, s.namespace)
		for range 1 + s.IntN(4) {
			s.info("Pod %q: Phase=\"Pending\", Reason=\"\", readiness=false. Elapsed: %s", pod, time.Duration(s.Int64N(9e9)))
		}
		s.info("Pod %q is running on node %s with address %s", pod, node, s.ip())
		switch s.IntN(4) {
		case 0:
			s.info("Running '/usr/local/bin/kubectl --namespace=%s exec %s -- cat /etc/hostname'", s.namespace, pod)
			s.info("stdout: %q", pod+"\n")
		case 1:
			s.info("PersistentVolumeClaim data-%s is bound to pvc-%s (%s)", s.suffix(5), s.uuid(), time.Duration(s.Int64N(9e9)))
		case 2:
			s.info("Observed event MODIFIED for %s/%s, uid %s, resourceVersion %d", s.namespace, pod, s.uuid(), s.IntN(900_000))
		default:
			s.info("Container %s started on %s, restart count 0", pick(s.Rand, workloads), node)
		}
	}
}
