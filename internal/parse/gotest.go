package parse

import (
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// maxGoTestPassages bounds the stretches of output kept for one parallel test. The last are kept.
const maxGoTestPassages = 200

// goTestLog gathers what go test printed for each test of one package.
type goTestLog struct {
	log      ci.Text
	failures []LogFailure

	passages map[string][][2]int
	failed   []string
	flaked   map[string]bool
	// current is the test whose output began at from.
	current string
	from    int
	// afterGinkgo is set between a Ginkgo suite's summary and its Go test's result.
	afterGinkgo bool
}

// goTestFailures reads go test. With -v a test's output follows "=== RUN", "=== CONT"
// or "=== NAME"; without it, "--- FAIL". A package ends in a line that names it.
func goTestFailures(log ci.Text) []LogFailure {
	if !strings.Contains(log.Body, "--- FAIL: ") {
		return nil
	}
	g := goTestLog{log: log, passages: map[string][][2]int{}, flaked: map[string]bool{}}
	for line := range logLines(log.Body, 0, len(log.Body)) {
		if !hasAnyPrefix(line.text, []string{"=== ", "--- ", "FAIL", "ok ", "ok\t", "PASS"}) {
			continue
		}
		words := append(strings.Fields(line.text[:min(len(line.text), maxNameBytes)]), "", "")
		switch marker, name := words[0]+" "+words[1], words[2]; {
		case marker == "=== RUN", marker == "=== CONT", marker == "=== NAME":
			g.begin(name, line.start, line.end)
		case marker == "--- FAIL:":
			g.fail(name, line)
		case marker == "--- PASS:", marker == "--- SKIP:":
			g.begin("", line.start, line.end)
			g.pass(name)
		case marker == "=== FAIL:", marker == "=== Failed", marker == "=== PAUSE", marker == "FAIL ", marker == "PASS ":
			g.begin("", line.start, line.end)
		case words[0] == "FAIL!":
			// The test that runs a Ginkgo suite says nothing that its specs don't.
			g.begin("", line.start, line.end)
			g.afterGinkgo = !strings.Contains(line.text, "--- FAIL")
		case words[0] == "FAIL", words[0] == "ok":
			g.endPackage(words[1], line.start)
		}
	}
	g.endPackage("", len(log.Body))
	return g.failures
}

// begin ends the current test's passage at end, and starts another's at from.
func (g *goTestLog) begin(test string, end, from int) {
	if g.current != "" && end > g.from {
		passages := g.passages[g.current]
		g.passages[g.current] = append(passages[max(0, len(passages)-maxGoTestPassages):], [2]int{g.from, end})
	}
	g.current, g.from = test, from
}

func (g *goTestLog) fail(test string, line logLine) {
	// gotestsum prints each failure again at the end.
	_, known := g.flaked[test]
	if known || g.afterGinkgo || test == "" || len(g.failures)+len(g.failed) == maxLogFailures {
		g.afterGinkgo = false
		g.begin("", line.start, line.end)
		return
	}
	g.failed, g.flaked[test] = append(g.failed, test), false
	g.begin(test, line.start, line.start)
}

func (g *goTestLog) pass(test string) {
	if _, failed := g.flaked[test]; failed {
		g.flaked[test] = true
	} else {
		delete(g.passages, test)
	}
}

func (g *goTestLog) endPackage(name string, end int) {
	g.begin("", end, end)
	for _, test := range g.failed {
		// A repeat after the package's last line has no package.
		if name == "" && slices.ContainsFunc(g.failures, func(f LogFailure) bool { return f.Name == test }) {
			continue
		}
		var texts []ci.Text
		for _, passage := range g.passages[test] {
			texts = append(texts, g.log.Slice(passage[0], passage[1]))
		}
		all := Join(ci.PartOutput, texts...)
		failure := newLogFailure(test, all)
		if len(all.Body) > maxMessage {
			failure = newLogFailure(test, all, all)
		}
		failure.Suite, failure.Flaked = strings.Clone(name), g.flaked[test]
		g.failures = append(g.failures, failure)
	}
	g.failed, g.afterGinkgo = nil, false
	g.passages, g.flaked = map[string][][2]int{}, map[string]bool{}
}
