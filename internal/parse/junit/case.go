package junit

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse"
)

var spellingSeed = maphash.MakeSeed()

// Case is a testcase element. The reader reuses it for the next one.
type Case struct {
	Suite string
	// Outcome is Flaked where the element itself records a failed attempt and a pass.
	Outcome ci.Outcome
	// Informing marks a case whose failure does not fail the job.
	Informing bool
	// Aggregated marks an aggregator's verdict on other runs.
	Aggregated bool
	// WholeSuite marks a failure or error directly under a suite, which is no testcase.
	WholeSuite bool
	// Once marks a case of Ginkgo v2, which lists each spec once however often it
	// ran. Another case of its name in the report is another spec or process.
	Once bool

	// Texts, Runner and Duration are set only if the case failed or flaked. Texts
	// may be kept: a suite's output is added to it later if the suite has no other
	// case. Its Output is empty where that would add nothing to its Message.
	Texts    *ci.Attempt
	Runner   ci.Runner
	Duration time.Duration

	// class, name and time are as written in the file.
	class, name, time []byte
	suiteHash         uint64
	// statusRun marks status="run", which GoogleTest and Bazel write.
	statusRun bool
}

// Spelling is a hash of suite, class and name, good for as long as the process
// runs. It costs far less than Names.
func (c *Case) Spelling() uint64 {
	return c.suiteHash ^ bits.RotateLeft64(maphash.Bytes(spellingSeed, c.class), 21) ^
		bits.RotateLeft64(maphash.Bytes(spellingSeed, c.name), 42)
}

// Names returns the case's class and name.
func (c *Case) Names() (class, name string) { return decodeName(c.class), decodeName(c.name) }

func decodeName(written []byte) string {
	if bytes.IndexByte(written, '&') >= 0 {
		written = unescape(bytes.Clone(written))
	}
	return ci.Shorten(parse.Clean(string(written)), parse.MaxName)
}

// caseTexts gathers the elements of a case, or those directly under a suite.
type caseTexts struct {
	// reason is a failure's message attribute, and detail its content.
	reason, detail, stdout, stderr xmlText
}

func (c *caseTexts) drop() {
	c.reason.drop()
	c.detail.drop()
	c.stdout.drop()
	c.stderr.drop()
}

func (c *caseTexts) take(file string) *ci.Attempt {
	// openshift-tests writes a monitor's failure twice.
	if c.stdout.repeats(&c.detail) {
		c.stdout.drop()
	}
	reason, detail := c.reason.take(file), c.detail.take(file)
	// Go's converters call every failure "Failed".
	if detail.Body != "" && (reason.Body == "Failed" || strings.Contains(detail.Body, reason.Body)) {
		reason = ci.Text{}
	}
	if reason.Body != "" && detail.Body != "" && detail.Anchors[0].ReportLine != 0 && reason.Anchors[0].ReportLine == 0 {
		reason.Anchors = []ci.Anchor{{Line: 1, ReportLine: reason.Anchors[0].Line}}
	}
	message := parse.Join(ci.PartMessage, reason, detail)

	var outputs []ci.Text
	if len(message.Body) > parse.MaxMessage {
		outputs = append(outputs, message)
	}
	for _, output := range [...]ci.Text{c.stdout.take(file), c.stderr.take(file)} {
		if output.Body != detail.Body && output.Body != message.Body {
			outputs = append(outputs, output)
		}
	}
	texts := &ci.Attempt{Message: parse.Shorten(message, parse.MaxMessage), Output: parse.Join(ci.PartOutput, outputs...)}
	texts.Message.File, texts.Output.File = file, file
	return texts
}

// retried reports whether Ginkgo's timeline shows an attempt that failed.
func (c *caseTexts) retried() bool {
	return bytes.Contains(c.stderr.pending, []byte("↺ @ "))
}
