package classify

import (
	"strings"
	"time"
)

const (
	// statementLimit bounds how much of a failing statement the rules read.
	statementLimit = 2000
	// mostStatements bounds how many of a text's failing statements are judged.
	mostStatements = 4
	// mostTries bounds how often one marker is examined in a text.
	mostTries = 200
)

// marker is how a test framework announces a failure.
type marker struct {
	// word is matched in its exact case.
	word string
	// rank orders markers: only those of the best rank in a text count. A runner's
	// own verdict outranks wording that a passing test could log too.
	rank int
	from origin
	// before is matched against the source up to the word.
	before *pattern
	// opens is matched against the passage that starts at the word. Its first group,
	// if it has one, is a heading to leave out.
	opens *pattern
	// read, if set, finds the statements in place of opens.
	read func(text scanned, at int) []passage
}

const (
	rankRunner = iota
	rankGoTest
	rankLoose
	rankGuess
	ranks
)

const (
	ginkgoNode  = `\[(?:It|Measurement|(?:Just)?(?:Before|After)(?:Each|All|Suite))\]`
	ginkgoClock = `[A-Z][a-z]{2}\s+\d+ \d\d:\d\d:\d\d\.\d+: `
	// Ginkgo v1 prints the spec's names and locations between its heading and the reason.
	ginkgoV1Heading = `^(\w+(?: in [\w ]+\(\w+\))? \[[\d.]+ seconds\] (?:.*?` + ginkgoNode + `.*? \S+\.go:\d+ |.*?\S+\.go:\d+ ))`
)

var markers = []*marker{
	{word: "fail [", rank: rankRunner, from: fromSpec, opens: lazily(`^(fail \[\S+\]:) `)},
	{word: "[FAILED]", rank: rankRunner, from: fromSpec, read: readGinkgoV2},
	{word: "[PANICKED]", rank: rankRunner, from: fromSpec, read: readGinkgoV2},
	{word: "[TIMEDOUT]", rank: rankRunner, from: fromSpec, read: readGinkgoV2},
	{word: "[INTERRUPTED]", rank: rankRunner, from: fromSpec, read: readGinkgoV2},
	{word: ": FAIL: ", rank: rankRunner, from: fromSpec, before: lazily(`[A-Z][a-z]{2}\s+\d+ \d\d:\d\d:\d\d\.\d+$`), opens: lazily(`^(: FAIL:) `)},
	{word: "Failure [", rank: rankRunner, from: fromSpec, opens: lazily(ginkgoV1Heading)},
	{word: "Failure in Spec", rank: rankRunner, from: fromSpec, opens: lazily(ginkgoV1Heading)},
	{word: "Test Panicked", rank: rankRunner, from: fromSpec, read: readGinkgoPanic},
	{word: "WARNING: DATA RACE", rank: rankRunner, from: fromUnit},
	{word: "panic: ", rank: rankRunner, from: fromUnit, before: lazily(`(?:^|\s)$`), opens: lazily(`^panic: (?:runtime error|test timed out|.*goroutine \d+ )`)},
	{word: "fatal error: ", rank: rankRunner, from: fromUnit, opens: lazily(`^fatal error: (?:concurrent map|all goroutines|sync: |stack overflow|unexpected signal)`)},

	{word: "--- FAIL: ", rank: rankGoTest, from: fromUnit, read: readGoTest},

	{word: "Unexpected error:", rank: rankLoose, from: fromSpec, opens: lazily(`^Unexpected error: <`)},
	{word: "Expected", rank: rankLoose, from: fromSpec, opens: lazily(`^Expected(?: error:| success, but got an error:| an error\b.{0,40}|) <[^ ]`)},
	{word: "Timed out after ", rank: rankLoose, from: fromSpec, opens: lazily(`^Timed out after \d+\.\d{3}s\.`)},
	{word: "Received unexpected error:", rank: rankLoose, from: fromUnit},
	{word: "Error Trace:", rank: rankLoose, from: fromUnit},
	{word: "_test.go:", rank: rankLoose, from: fromUnit, read: readLooseGoTest},
	{word: "assert ", rank: rankLoose, from: fromUnit, before: lazily(`(?:^|\s)E\s+$`)},
	{word: "Error: ", rank: rankLoose, from: fromUnit, before: lazily(`(?:^|\s)E\s+[\w.]+$`), read: readFromWordStart},
	{word: "ERROR: test", rank: rankLoose, from: fromUnit, opens: lazily(`^(ERROR: test\w* \(\S+\) .*?) [\w.]+(?:Error|Exception)\b`)},
	{word: "expect(received)", rank: rankLoose, from: fromUnit},
	{word: "not ok ", rank: rankLoose, from: fromUnit, opens: lazily(`^(not ok \d+ [^#]*#) `)},
	{word: "AssertionError", rank: rankLoose, from: fromUnit},
	{word: "AssertionFailedError", rank: rankLoose, from: fromUnit},
	{word: "ComparisonFailure", rank: rankLoose, from: fromUnit},
	{word: "<<< FAILURE!", rank: rankLoose, from: fromUnit, opens: lazily(`^(<<< FAILURE!) [a-z]+\.`)},
	{word: "<<< ERROR!", rank: rankLoose, from: fromUnit, opens: lazily(`^(<<< ERROR!) [a-z]+\.`)},

	{word: "FAILED ", rank: rankGuess, from: fromUnit, opens: lazily(`^(FAILED \S+::\S+ -) `)},
	{word: "=== RUN", rank: rankGuess, from: fromUnit, read: readCutGoTest},
	// Ginkgo v1's JUnit message, as bug reports quote it: a location, then the reason.
	{word: "test/e2e", rank: rankGuess, from: fromSpec, read: readLocatedReason},
	{word: "test/extended", rank: rankGuess, from: fromSpec, read: readLocatedReason},
}

// failure is a statement by which a test failed.
type failure struct {
	passage
	from origin
	// took is how long the test ran, or zero where that is unknown.
	took time.Duration
}

// realErrorWords are particulars that a real server's error has and a mock's seldom does.
var realErrorWords = anyOf("dial tcp|read tcp|https://|request id|requestid|error from server|error response from daemon")

// mayBeCanned reports whether a unit test's error may have come from a mock: the
// test ended too soon to have waited on anything, or soon and without such particulars.
func (f failure) mayBeCanned(rule *Rule) bool {
	const instant, quick = 100 * time.Millisecond, 10 * time.Second
	particular := holdsAny(f.lower, realErrorWords) || f.took == 0 && holdsAny(f.lower, rule.SureWith)
	return f.from == fromUnit && (0 < f.took && f.took < instant || f.took < quick && !particular)
}

// failures returns the statements by which tests failed in a text, the one to judge first.
func (s scanned) failures() []failure {
	for rank := range ranks {
		if rank == rankLoose {
			s = s.sinceLastPass()
		}
		var found []failure
		tries, readUpTo := map[*marker]int{}, 0
		for _, h := range s.hits {
			m := h.marker
			if m == nil || m.rank != rank || h.at < readUpTo || !strings.HasPrefix(s.Body[h.at:], m.word) {
				continue
			}
			if tries[m]++; tries[m] > mostTries {
				continue
			}
			var took time.Duration
			if rank == rankGoTest {
				took = goTestDuration(s.Body[h.at:])
			}
			for _, p := range m.statements(s, h.at) {
				if gist(p.says) != "" {
					found = append(found, failure{p, m.from, took})
					readUpTo = max(readUpTo, p.statement().End)
				}
			}
			if len(found) >= mostStatements || len(found) > 0 && rank == rankGoTest {
				break
			}
		}
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

func (m *marker) statements(text scanned, at int) []passage {
	if m.before != nil && !m.before.get().MatchString(text.Body[max(0, at-80):at]) {
		return nil
	}
	if m.read != nil {
		return m.read(text, at)
	}
	if m.opens != nil {
		opening := readForward(text.Text, at, statementLimit/2, nil)
		found := m.opens.get().FindStringSubmatchIndex(opening.says)
		if found == nil {
			return nil
		}
		if len(found) > 2 {
			at = opening.sourceOffset(found[3]-1) + 1
		}
	}
	return []passage{readStatement(text, at)}
}

func readStatement(text scanned, at int) passage {
	return readForward(text.Text, at, statementLimit, endsStatement)
}

// readFromWordStart reads pytest's "E   module.SomeError: reason" from the exception's name.
func readFromWordStart(text scanned, at int) []passage {
	return []passage{readStatement(text, stepBack(text.Body, at, 1))}
}

// readGinkgoV2 reads "[FAILED] reason". The same tag also heads a spec's report
// and marks a place in its timeline, and neither gives the reason.
func readGinkgoV2(text scanned, at int) []passage {
	tag, rest := nextToken(text.Body[at:])
	if tag != "[FAILED]" && tag != "[PANICKED]" && tag != "[TIMEDOUT]" && tag != "[INTERRUPTED]" {
		return nil
	}
	p := readStatement(text, len(text.Body)-len(rest))
	if p.says == "Test Panicked" {
		return readGinkgoPanic(text, p.statement().Start)
	}
	if p.says == "in" || strings.HasPrefix(p.says, "in [") || ginkgoV2Heading.get().MatchString(p.says) {
		return nil
	}
	return []passage{p}
}

// readGinkgoPanic reads on past the location and the heading that end any other
// statement, since the panic's value and its stack follow them.
func readGinkgoPanic(text scanned, at int) []passage {
	return []passage{readForward(text.Text, at, statementLimit, func(sofar []byte, word, rest string) bool {
		return word != "In" && word != "Full" && endsStatement(sofar, word, rest)
	})}
}

// systemd prints "[FAILED] Failed to start …" on the consoles that installers dump.
var ginkgoV2Heading = lazily(`^(?:\[[\d.]+ seconds\]|Failed to (?:start|mount) [A-Z/])`)

var locatedReason = lazily(`^\S+\.go:\d+\s+(?:\S+\s+){0,3}?` + ginkgoClock)

func readLocatedReason(text scanned, at int) []passage {
	found := locatedReason.get().FindStringIndex(text.Body[at:min(len(text.Body), at+300)])
	if found == nil {
		return nil
	}
	p := readStatement(text, at+found[1])
	if strings.HasPrefix(p.says, "INFO:") {
		return nil
	}
	return []passage{p}
}

// endsStatement reports whether a word starts something that is no part of the statement so far.
func endsStatement(sofar []byte, word, rest string) bool {
	if len(sofar) == 0 {
		return false
	}
	if strings.HasSuffix(string(sofar[max(0, len(sofar)-20):]), "not to have occurred") {
		return true
	}
	if opensTalk(word, rest) {
		return true
	}
	next := func(prefixes ...string) bool {
		token, _ := nextToken(rest)
		for _, prefix := range prefixes {
			if strings.HasPrefix(token, prefix) {
				return true
			}
		}
		return false
	}
	switch word {
	case "INFO:", "STEP:", "[AfterEach]", "[JustAfterEach]", "[DeferCleanup", "[FAILED]", "[PANICKED]",
		"FAIL", "FAIL!", "PASS", "•", "Summarizing", "<<", "</details>", "Stacktrace":
		return true
	case "In":
		return next("[")
	case "<":
		return next("Exit")
	case "fail":
		return next("[")
	case "make:":
		return next("***")
	case "Full":
		return next("Stack")
	case "Ginkgo":
		return next("exit")
	case "===":
		return next("RUN", "NAME", "CONT", "PAUSE", "FAIL")
	case "---":
		return next("FAIL:", "PASS:", "SKIP:")
	}
	if isKlogHeader(word) {
		// A command's quoted stderr has klog lines of its own.
		return !strings.Contains(string(sofar), "stderr")
	}
	if strings.HasPrefix(word, `time="`) || strings.HasPrefix(word, `{"level":`) {
		return !strings.Contains(strings.ToLower(string(sofar)), "stderr") && sofar[len(sofar)-1] != ':'
	}
	return strings.HasPrefix(word, "```") || strings.HasPrefix(word, "--------------------") || strings.HasPrefix(word, "==========")
}
