package parse

import (
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// maxGoTestPassages bounds the stretches of output kept for one parallel test. The last are kept.
const maxGoTestPassages = 200

// passage is Body[start:end] of a log.
type passage struct{ start, end int }

// goTest is what the log shows of one test.
type goTest struct {
	name     string
	passages []passage
	// before is what was printed, under no test's name, just before it failed.
	before         passage
	failed, flaked bool
}

// goTestLog gathers what go test printed, a package at a time.
type goTestLog struct {
	log      ci.Text
	failures []LogFailure

	packageStart int
	tests        map[string]*goTest
	failed       []*goTest
	// ranGinkgo is set by a Ginkgo suite's summary. The test that ran the suite
	// says nothing that the specs don't.
	ranGinkgo bool

	// current is the test whose output began at from, or nil.
	current *goTest
	from    int
	// margin is the column of the "--- FAIL" being read, or -1, and indented
	// is set once a line below it was indented further.
	margin   int
	indented bool
}

// goTestFailures reads go test. With -v a test's output follows "=== RUN", "=== CONT"
// or "=== NAME"; without it, "--- FAIL". A package ends in a line that names it.
func goTestFailures(log ci.Text) []LogFailure {
	if !strings.Contains(log.Body, "--- FAIL: ") {
		return nil
	}
	g := goTestLog{log: log, tests: map[string]*goTest{}, margin: -1}
	markers := []string{"=== ", "--- ", "FAIL", "ok ", "ok\t", "PASS"}
	for line := range logLines(log.Body, 0, len(log.Body)) {
		if !hasAnyPrefix(line.text, markers) {
			g.readText(line)
			continue
		}
		words := append(strings.Fields(ci.Shorten(line.text, maxNameBytes)), "", "", "")
		switch marker, name := words[0]+" "+words[1], words[2]; {
		case marker == "=== RUN", marker == "=== CONT", marker == "=== NAME":
			g.begin(g.test(name), line.start, line.end)
		case marker == "--- FAIL:":
			g.fail(name, line)
		case marker == "--- PASS:", marker == "--- SKIP:":
			g.begin(nil, line.start, line.end)
			if test := g.test(name); test.failed {
				test.flaked = marker == "--- PASS:"
			} else {
				delete(g.tests, name)
			}
		case slices.Contains([]string{"=== FAIL:", "=== Failed", "=== PAUSE", "FAIL ", "PASS "}, marker):
			g.begin(nil, line.start, line.end)
		case words[0] == "FAIL!":
			g.ranGinkgo = true
		case words[0] == "FAIL", words[0] == "ok":
			if words[0] == "FAIL" && len(g.failed) == 0 && !g.ranGinkgo && words[2] != "" {
				g.failPackage(words[1], line)
			}
			g.endPackage(words[1], line)
		}
	}
	g.endPackage("", logLine{start: len(log.Body)})
	return g.failures
}

func (g *goTestLog) test(name string) *goTest {
	if g.tests[name] == nil {
		g.tests[name] = &goTest{name: name}
	}
	return g.tests[name]
}

// begin ends the current test's passage at end, and starts another's at from.
func (g *goTestLog) begin(next *goTest, end, from int) {
	if test := g.current; test != nil && end > g.from {
		test.passages = append(test.passages[max(0, len(test.passages)-maxGoTestPassages):], passage{g.from, end})
	}
	g.current, g.from, g.margin, g.indented = next, from, -1, false
}

// readText ends a failure's message where its indentation does, unless a panic follows.
func (g *goTestLog) readText(line logLine) {
	switch {
	case g.margin < 0, line.text == "":
	case g.column(line) > g.margin:
		g.indented = true
	case hasAnyPrefix(line.text, []string{"panic: ", "fatal error: "}):
		g.margin = -1
	case g.indented:
		g.begin(nil, line.start, line.start)
	}
}

func (g *goTestLog) column(line logLine) int {
	return len(strings.TrimRight(g.log.Body[line.start:line.end], " \t\n")) - len(line.text)
}

func (g *goTestLog) full() bool { return len(g.failures)+len(g.failed) >= maxLogFailures }

func (g *goTestLog) fail(name string, line logLine) {
	// gotestsum prints each failure again at the end.
	if g.ranGinkgo || name == "" || g.full() || g.test(name).failed {
		g.begin(nil, line.start, line.end)
		return
	}
	test := g.test(name)
	if g.current == nil {
		test.before = passage{g.from, line.start}
	}
	// A subtest's result follows its parent's at once.
	if parent := g.current; parent != nil && strings.HasPrefix(name, parent.name+"/") {
		test.before = parent.before
	}
	test.failed, g.failed = true, append(g.failed, test)
	g.begin(test, line.start, line.start)
	g.margin = g.column(line)
}

// failPackage adds a package that failed with no test failing: it did not build, or it crashed.
func (g *goTestLog) failPackage(name string, line logLine) {
	if g.full() {
		return
	}
	from, test := g.packageStart, "TestMain"
	if strings.HasSuffix(line.text, " failed]") {
		// The compiler's words come earlier, under the package's name.
		earliest := max(0, line.start-maxOutput)
		if i := strings.LastIndex(g.log.Body[earliest:line.start], "# "+name); i >= 0 {
			from = earliest + i
		}
		test = line.text[max(0, strings.LastIndexByte(line.text, '[')):]
	}
	failure := newLogFailure(test, ci.Text{}, g.log.Slice(from, line.end))
	failure.Suite = strings.Clone(name)
	g.failures = append(g.failures, failure)
}

func (g *goTestLog) endPackage(name string, line logLine) {
	g.begin(nil, line.start, line.end)
	for _, test := range g.failed {
		// A repeat after the last package has none.
		if name == "" && slices.ContainsFunc(g.failures, func(f LogFailure) bool { return f.Name == test.name }) {
			continue
		}
		var texts []ci.Text
		for _, p := range test.passages {
			texts = append(texts, g.log.Slice(p.start, p.end))
		}
		message := Join(ci.PartOutput, texts...)
		output := []ci.Text{Shorten(g.log.Slice(test.before.start, test.before.end), 2*maxMessage)}
		if len(message.Body) > maxMessage {
			output = append(output, message)
		}
		failure := newLogFailure(test.name, message, output...)
		failure.Suite, failure.Flaked = strings.Clone(name), test.flaked
		g.failures = append(g.failures, failure)
	}
	g.packageStart, g.failed, g.ranGinkgo = line.end, nil, false
	if len(g.tests) > 0 {
		g.tests = map[string]*goTest{}
	}
}
