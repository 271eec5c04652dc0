package triage

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/parse"
	"github.com/flotsam-ci/flotsam/internal/parse/junit"
	"github.com/flotsam-ci/flotsam/internal/parse/openshift"
)

// Limits on what one run keeps, each far above any real run.
const (
	maxTests     = 250_000
	maxNameBytes = 64 << 20
	tooManyTests = "the reports hold more than 250,000 tests or 64 MiB of names; kept the first"
	maxFailures  = 50_000
	// Past maxTextBytes in all, each further text is cut to shortText.
	maxTextBytes = 32 << 20
	shortText    = 1 << 10
)

// place is one suite of one step. Only within a place do a failure and a pass make a flake.
type place struct{ step, suite string }

var placeSeed = maphash.MakeSeed()

func (p place) hash() uint64 { return maphash.Comparable(placeSeed, p) }

// slot is a test in a place, which it gives by hash.
type slot struct {
	test  ci.TestKey
	place uint64
}

// passedCase is a case that passed.
type passedCase struct {
	place  uint64
	result int32
	// notIn is the number of its report, if a failure there is another spec of the same name.
	notIn int32
}

// tally counts a run's cases as they are read.
type tally struct {
	catalog *catalog
	// results holds, by a test's number, one more than its index in the analysis.
	results  []int32
	passes   []passedCase
	failures map[slot]*failure
	// leftOut holds the tests that failed after maxFailures others.
	leftOut              map[ci.TestKey]bool
	textBytes, nameBytes int
}

// tallies are reused, which spares each run the growing of their slices and maps.
var tallies = sync.Pool{New: func() any {
	return &tally{failures: map[slot]*failure{}, leftOut: map[ci.TestKey]bool{}}
}}

func (t *Triager) newTally() *tally {
	fresh := tallies.Get().(*tally)
	fresh.catalog = t.catalogs.open()
	return fresh
}

// result returns the index of a test's result in the analysis.
func (t *tally) result(test testNumber) (index int32, listed bool) {
	if int(test) >= len(t.results) {
		return 0, false
	}
	return t.results[test] - 1, t.results[test] > 0
}

func (t *tally) resultOf(test ci.TestKey) (index int32, listed bool) {
	return t.result(t.catalog.number(test))
}

func (t *tally) setResult(test testNumber, index int32) {
	if missing := int(test) + 1 - len(t.results); missing > 0 {
		t.results = append(t.results, make([]int32, missing)...)
	}
	t.results[test] = index + 1
}

func (t *tally) release() {
	clear(t.failures)
	clear(t.leftOut)
	*t = tally{results: t.results[:0], failures: t.failures, leftOut: t.leftOut, passes: t.passes[:0]}
	tallies.Put(t)
}

func (r *reading) readReport(source *parse.Source) error {
	r.reports++
	at := place{step: stepOf(source.Name())}
	hash := at.hash()
	aggregator := strings.HasPrefix(r.run.Job, "aggregated-") || path.Base(source.Name()) == "junit-aggregated.xml"
	// A suite's output can reach its only case after the case was visited.
	var last *failure
	var lastTexts *ci.Attempt
	finishLast := func() {
		if last != nil && last.Output.Body == "" {
			last.Output = r.withinBudget(lastTexts.Output)
		}
	}
	report, err := junit.Read(source, func(c *junit.Case) {
		if c.Suite != at.suite {
			at.suite = c.Suite
			hash = at.hash()
		}
		ofOperator := c.Suite == openshift.StepGraphSuite
		aggregated := c.Aggregated || aggregator && !ofOperator
		named := r.count(c, hash, aggregated)
		if named != nil && ofOperator {
			r.noteOperatorCase(c, named.name)
		}
		if c.Texts == nil || named == nil {
			return
		}
		finishLast()
		last, lastTexts = r.addFailure(c, named, at, hash), c.Texts
		if last != nil && aggregated {
			last.Kind, last.Runner = ci.KindAggregated, ci.RunnerAggregator
		} else if last != nil {
			describe(last, source.Name())
		}
	})
	finishLast()
	cases := &r.analysis.Cases
	cases.Total += report.Cases.Total
	cases.Passed += report.Cases.Passed
	cases.Failed += report.Cases.Failed
	cases.Skipped += report.Cases.Skipped
	r.run.TestBinary = cmp.Or(r.run.TestBinary, report.TestBinary)
	for _, child := range report.Children {
		if !slices.Contains(r.analysis.Children, child) {
			r.analysis.Children = append(r.analysis.Children, child)
		}
	}
	return err
}

// count records a case's result, and returns its test unless the run has too many.
func (r *reading) count(c *junit.Case, place uint64, aggregated bool) *spelling {
	if c.WholeSuite {
		name := cmp.Or(c.Suite, "The suite")
		return &spelling{name: name, test: signature.Identify(c.Suite, "", name)}
	}
	full := len(r.analysis.Results) == maxTests || r.tally.nameBytes > maxNameBytes
	named := r.tally.catalog.identify(c, !full)
	i, known := r.tally.result(named.number)
	if !known {
		if full {
			r.warn(tooManyTests)
			return nil
		}
		r.tally.nameBytes += int(named.nameBytes)
		i = int32(len(r.analysis.Results))
		r.tally.setResult(named.number, i)
		r.analysis.Results = append(r.analysis.Results, ci.Result{Test: named.test, Aggregated: aggregated})
	}
	// A failed case's result waits for settle.
	if c.Outcome == ci.Passed {
		r.analysis.Results[i].Outcome = max(r.analysis.Results[i].Outcome, ci.Passed)
		// Two cases without a name need not be one test.
		if !named.nameless && len(r.tally.passes) < 8*maxTests {
			passed := passedCase{place: place, result: i}
			if c.Once {
				passed.notIn = int32(r.reports)
			}
			r.tally.passes = append(r.tally.passes, passed)
		}
	}
	return named.spelling
}

// addFailure returns the new failure, or nil if the case adds none.
func (r *reading) addFailure(c *junit.Case, named *spelling, at place, hash uint64) *failure {
	key := slot{named.test.Key, hash}
	if earlier := r.tally.failures[key]; earlier != nil {
		earlier.Flaked = earlier.Flaked || c.Outcome == ci.Flaked
		if earlier.Retry.Message.Body+earlier.Retry.Output.Body == "" && c.Texts.Message.Body != earlier.Message.Body {
			earlier.Retry = ci.Attempt{Message: r.withinBudget(c.Texts.Message), Output: r.withinBudget(c.Texts.Output)}
		}
		return nil
	}
	if len(r.failures) == maxFailures {
		r.tally.leftOut[key.test] = true
		return nil
	}
	f := &failure{report: r.reports, input: r.input, Failure: ci.Failure{
		Name: named.name, Test: &named.test, Step: at.step, Suite: at.suite, Kind: ci.KindTest, Stage: ci.StageTest,
		Flaked: c.Outcome == ci.Flaked, Informing: c.Informing, Runner: c.Runner, Duration: c.Duration, Message: r.withinBudget(c.Texts.Message),
	}}
	if c.WholeSuite {
		f.Kind = ci.KindStep
	}
	r.tally.failures[key], r.failures = f, append(r.failures, f)
	return f
}

func (r *reading) withinBudget(text ci.Text) ci.Text {
	if r.tally.textBytes > maxTextBytes && len(text.Body) > shortText {
		r.warn(fmt.Sprintf("the failures' texts take more than %d MiB; kept only the start and end of the later ones", maxTextBytes>>20))
		return parse.Shorten(text, shortText)
	}
	r.tally.textBytes += len(text.Body)
	return text
}

// raise makes a test's result at least outcome.
func (r *reading) raise(test ci.TestKey, outcome ci.Outcome) {
	if i, listed := r.tally.resultOf(test); listed {
		r.analysis.Results[i].Outcome = max(r.analysis.Results[i].Outcome, outcome)
	}
}

// settle decides, once every report is read, which failures were flakes, and in which steps they lie.
func (r *reading) settle(files []File) {
	if len(r.failures) == 0 {
		return
	}
	failed := make([]bool, len(r.analysis.Results))
	for at := range r.tally.failures {
		if i, listed := r.tally.resultOf(at.test); listed {
			failed[i] = true
		}
	}
	for _, pass := range r.tally.passes {
		if !failed[pass.result] {
			continue
		}
		at := slot{r.analysis.Results[pass.result].Test.Key, pass.place}
		// Each of a suite's processes runs its setup, and one that fails there stays failed.
		if f := r.tally.failures[at]; f != nil && f.report != int(pass.notIn) && !isSuiteNode(f.Name) {
			f.Flaked = true
		}
	}
	r.placeSteps(files)
	for _, f := range r.failures {
		if f.Flaked {
			r.raise(f.Test.Key, ci.Flaked)
		} else {
			r.raise(f.Test.Key, ci.Failed)
		}
	}
	r.dropLeftOut()
}

func isSuiteNode(name string) bool {
	first, _, _ := strings.Cut(name, " ")
	return strings.HasSuffix(first, "BeforeSuite]") || strings.HasSuffix(first, "AfterSuite]") || first == "BeforeSuite" || first == "AfterSuite"
}

// dropLeftOut takes the tests that failed past the limit out of the results, where a test with no failure has passed.
func (r *reading) dropLeftOut() {
	if len(r.tally.leftOut) == 0 {
		return
	}
	r.warnLeftOut(len(r.tally.leftOut))
	r.analysis.Results = slices.DeleteFunc(r.analysis.Results, func(result ci.Result) bool {
		return result.Outcome < ci.Flaked && r.tally.leftOut[result.Test.Key]
	})
	clear(r.tally.results)
	for i, result := range r.analysis.Results {
		r.tally.setResult(r.tally.catalog.number(result.Test.Key), int32(i))
	}
}

func (r *reading) warnLeftOut(tests int) {
	r.warn(fmt.Sprintf("more than %s tests failed; left out the last %s", ci.Number(maxFailures), ci.Number(tests)))
}

// forgetFailures is for a cancelled run, whose tests fail because they are interrupted.
func (r *reading) forgetFailures() {
	r.failures = nil
	for i, result := range slices.All(r.analysis.Results) {
		switch result.Outcome {
		case ci.Failed:
			r.analysis.Results[i].Outcome = ci.Skipped
		case ci.Flaked:
			r.analysis.Results[i].Outcome = ci.Passed
		case ci.Passed, ci.Skipped:
		}
	}
}
