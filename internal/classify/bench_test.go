package classify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// chatter returns about size bytes of what an e2e test logs while all is well.
func chatter(size int) string {
	var log strings.Builder
	for i := 0; log.Len() < size; i++ {
		fmt.Fprintf(&log, "STEP: Creating pod web-%d in namespace shop-%d\n", i, i%97)
		fmt.Fprintf(&log, "Apr 12 09:14:%02d.118: INFO: Waiting up to 5m0s for pod \"web-%d\" to be \"running and ready\"\n", i%60, i)
		fmt.Fprintf(&log, "Apr 12 09:14:%02d.540: INFO: Pod \"web-%d\": Phase=\"Pending\", Reason=\"\", readiness=false. Elapsed: %dms\n", i%60, i, i*7%900)
		if i%20 == 0 {
			log.WriteString("Apr 12 09:14:59.001: INFO: error listing events, retrying: dial tcp 10.0.0.4:6443: connect: connection refused\n")
		}
	}
	return log.String()
}

func BenchmarkClassify(b *testing.B) {
	const reason = "fail [e2e/cart.go:44]: Unexpected error:\n    <*errors.errorString | 0xc0001>: {\n        s: \"cart 7 is not empty\",\n    }\n    cart 7 is not empty\noccurred\n"
	c := builtin(b)
	for _, bench := range []struct{ name, message, output string }{
		{"test of 20 KB", reason, chatter(20<<10) + reason},
		{"build log of 20 MB", "", chatter(20<<20) + "error: the frobnicator is sulking\nmake: *** [Makefile:9: frob] Error 1\n"},
	} {
		b.Run(bench.name, func(b *testing.B) {
			in := Input{Message: ci.Text{Part: ci.PartMessage, Body: bench.message}, Output: ci.Text{Part: ci.PartOutput, Body: bench.output}}
			b.SetBytes(int64(len(bench.output)))
			b.ReportAllocs()
			for b.Loop() {
				c.Classify(in)
			}
		})
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		builtin(b)
	}
}
