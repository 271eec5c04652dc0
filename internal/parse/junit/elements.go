package junit

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse/runner"
)

// element is the part that an XML element plays in a report.
type element uint8

const (
	otherElement element = iota
	rootElement
	suiteElement
	caseElement
	propertyElement
	// The elements from here on hold text.
	skippedElement
	failureElement
	// attemptElement is a failed try of a case that was run again.
	attemptElement
	traceElement
	stdoutElement
	stderrElement
)

func elementOf(name []byte) element {
	switch string(name) {
	case "testcase":
		return caseElement
	case "skipped":
		return skippedElement
	case "system-out":
		return stdoutElement
	case "system-err":
		return stderrElement
	case "failure", "error":
		return failureElement
	case "testsuite":
		return suiteElement
	case "testsuites", "testrun":
		return rootElement
	case "property":
		return propertyElement
	case "flakyFailure", "flakyError", "rerunFailure", "rerunError":
		return attemptElement
	case "stackTrace":
		return traceElement
	}
	if local := localName(name); len(local) < len(name) {
		return elementOf(local)
	}
	return otherElement
}

func (r *reader) start(e element) {
	var into *xmlText
	switch e {
	case rootElement:
		r.sawSuite, r.rootName = true, decodeName(r.tag.attribute("name"))
	case suiteElement:
		r.closeCase()
		r.startSuite()
	case caseElement:
		r.closeCase()
		r.startCase()
	case propertyElement:
		r.readProperty()
	case skippedElement:
		if r.inCase && r.current.Outcome != ci.Failed {
			r.current.Outcome = ci.Skipped
		}
	case failureElement, attemptElement:
		into = r.startFailure(e)
	case traceElement:
		into = r.top().into
	case stdoutElement, stderrElement:
		into = r.startOutput(e)
	case otherElement:
	}
	r.open = append(r.open, openElement{element: e, into: into})
}

func (r *reader) readProperty() {
	switch string(r.tag.attribute("name")) {
	case "TestVersion":
		r.report.TestBinary = decodeName(r.tag.attribute("value"))
	case "SuiteSucceeded":
		r.suite().runner = ci.RunnerGinkgo
	case "go.version":
		r.suite().runner = ci.RunnerGo
	}
}

func (r *reader) startSuite() {
	r.sawSuite = true
	r.takeSuiteTexts()
	name := cmp.Or(decodeName(r.tag.attribute("name")), r.suite().name)
	r.suites = append(r.suites, openSuite{name: name, hash: maphash.String(spellingSeed, name)})
}

func (r *reader) suite() *openSuite { return &r.suites[len(r.suites)-1] }

func (r *reader) startCase() {
	c, suite := &r.current, r.suite()
	class, name, time := c.class[:0], c.name[:0], c.time[:0]
	*c = Case{}
	c.class, c.name, c.time = class, name, time
	c.Suite, c.suiteHash, c.Outcome, c.Once = suite.name, suite.hash, ci.Passed, suite.runner == ci.RunnerGinkgo
	r.inCase = true
	for i := range r.tag.attributes {
		switch a := &r.tag.attributes[i]; string(a.name) {
		case "name":
			c.name = append(c.name[:0], a.value...)
		case "classname":
			c.class = append(c.class[:0], a.value...)
		case "time":
			c.time = append(c.time[:0], a.value...)
		case "lifecycle":
			c.Informing = string(a.value) == "informing"
		case "status":
			switch string(a.value) {
			case "notrun", "disabled", "skipped", "pending", "ignored":
				c.Outcome = ci.Skipped
			case "run":
				c.statusRun = true
			case "passed", "failed":
				// Ginkgo v2 puts a node's type before each name.
				c.Once = c.Once || bytes.HasPrefix(r.tag.attribute("name"), []byte("["))
			}
		}
	}
}

// texts returns where the text of the element being opened belongs, if anywhere.
func (r *reader) texts() *caseTexts {
	switch top := r.top(); {
	case top.element == caseElement, top.element == attemptElement && top.into != nil:
		return &r.ofCase
	case top.element == suiteElement, top.element == rootElement:
		return &r.underSuite
	}
	return nil
}

func (r *reader) startFailure(e element) *xmlText {
	texts, outcome := r.texts(), &r.current.Outcome
	switch {
	case texts == nil:
		return nil
	case e == attemptElement:
		// One attempt tells the story.
		if !r.inCase || *outcome > ci.Passed {
			return nil
		}
		*outcome = ci.Flaked
	case r.inCase:
		*outcome = ci.Failed
	default:
		r.suite().failed = true
	}
	line := r.line()
	if message := r.tag.attribute("message"); len(message) > 0 {
		texts.reason.begin(line - bytes.Count(message, []byte("\n")))
		texts.reason.addEscaped(message)
	}
	texts.detail.begin(line)
	return &texts.detail
}

func (r *reader) startOutput(e element) *xmlText {
	texts := r.texts()
	if texts == nil || r.tag.empty || r.inCase && r.current.Outcome == ci.Skipped {
		return nil
	}
	into := &texts.stdout
	if e == stderrElement {
		into = &texts.stderr
	}
	into.begin(r.line())
	return into
}

// end closes the innermost element of a kind, and whatever was left open in it.
func (r *reader) end(e element) {
	for i, open := range slices.Backward(r.open) {
		if open.element == e {
			if i < len(r.open)-1 {
				r.noteFlaw("an element is not closed")
			}
			r.closeFrom(i)
			return
		}
		if open.element == caseElement && e != suiteElement && e != rootElement {
			break
		}
	}
	r.noteFlaw("an end tag closes nothing")
}

// closeCase closes a case that the next case or suite finds still open.
func (r *reader) closeCase() {
	if r.inCase {
		r.noteFlaw("a testcase is not closed")
		r.closeFrom(slices.IndexFunc(r.open, func(o openElement) bool { return o.element == caseElement }))
	}
}

// closeFrom closes the open elements from a depth inwards.
func (r *reader) closeFrom(depth int) {
	for len(r.open) > depth {
		top := r.top()
		r.open = r.open[:len(r.open)-1]
		switch {
		case top.element == caseElement && r.inCase:
			r.endCase()
		case top.element == suiteElement:
			r.endSuite()
		case top.strayTags != 0:
			r.noteFlaw("a text has an unescaped '<'")
		}
	}
}

func (r *reader) endCase() {
	c, counts := &r.current, &r.report.Cases
	r.inCase = false
	if c.Outcome == ci.Passed && r.ofCase.retried() {
		c.Outcome = ci.Flaked
	}
	c.Aggregated = r.ofCase.aggregated()
	counts.Total++
	switch c.Outcome {
	case ci.Failed:
		counts.Failed++
	case ci.Skipped:
		counts.Skipped++
	case ci.Passed, ci.Flaked:
		counts.Passed++
	}
	if c.Outcome >= ci.Flaked {
		if c.Aggregated {
			r.readAggregated()
		}
		c.Texts = r.ofCase.take(r.file)
		// An aggregator drops the attribute, and says so in words.
		c.Informing = c.Informing || strings.HasPrefix(c.Texts.Message.Body, "*** NON-BLOCKING FAILURE")
		c.Runner, c.Duration = r.runnerOf(c), runner.ParseDuration(string(c.time))
	}
	r.ofCase.drop()
	r.suite().cases++
	r.suite().lastFailure = c.Texts
	r.visit(c)
}

func (r *reader) endSuite() {
	r.takeSuiteTexts()
	r.suites = r.suites[:len(r.suites)-1]
}

// takeSuiteTexts deals with the failure and the output directly under the current suite.
func (r *reader) takeSuiteTexts() {
	switch suite := r.suite(); {
	case suite.failed:
		suite.failed = false
		r.visit(&Case{Suite: suite.name, suiteHash: suite.hash, Outcome: ci.Failed, WholeSuite: true, Texts: r.underSuite.take(r.file)})
	case suite.cases == 1 && suite.lastFailure != nil && suite.lastFailure.Output.Body == "":
		// Bazel runs one program as a suite of one case, and puts its log here.
		suite.lastFailure.Output = r.underSuite.take(r.file).Output
	}
	r.underSuite.drop()
}
