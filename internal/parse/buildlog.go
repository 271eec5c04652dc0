package parse

import (
	"iter"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// maxLogFailures bounds the failures taken from one log.
const maxLogFailures = 1000

// LogFailure is a failed test that a runner announced in its log.
type LogFailure struct {
	// Suite is a Go test's package.
	Suite, Name string
	// Flaked is set where the log goes on to show the test passing.
	Flaked bool
	CaseTexts
}

// LogFailures finds the failed tests in a log of openshift-tests, Ginkgo or go test.
func LogFailures(log ci.Text) []LogFailure {
	log = withLineIndex(log)
	// openshift-tests prints Ginkgo's output too, and knows better how each test ended.
	if failures := openShiftFailures(log); len(failures) > 0 {
		return failures
	}
	return append(ginkgoFailures(log), goTestFailures(log)...)
}

func newLogFailure(name string, message ci.Text, output ...ci.Text) LogFailure {
	message = Shorten(trimBlankLines(message), maxMessage)
	message.Part = ci.PartMessage
	return LogFailure{
		Name:      ci.Shorten(strings.TrimSpace(strings.Clone(name)), maxNameBytes),
		CaseTexts: CaseTexts{Message: message, Output: Shorten(Join(ci.PartOutput, output...), maxOutput)},
	}
}

// withLineIndex adds anchors, so that slicing a long text does not count its lines each time.
func withLineIndex(text ci.Text) ci.Text {
	const spacing = 256 << 10
	if len(text.Body) <= spacing {
		return text
	}
	rest := text.Slice(0, len(text.Body)).Anchors
	text.Anchors = nil
	for offset := 0; offset < len(text.Body); offset += spacing {
		for ; len(rest) > 0 && rest[0].Offset <= offset; rest = rest[1:] {
			text.Anchors = append(text.Anchors, rest[0])
		}
		text.Anchors = append(text.Anchors, text.AnchorAt(offset))
	}
	text.Anchors = append(text.Anchors, rest...)
	return text
}

// logLine is the line at Body[start:end], line break included.
type logLine struct {
	start, end int
	// text is the line without its indentation, quote marks and timestamp.
	text string
}

// logLines yields the lines of body[from:to].
func logLines(body string, from, to int) iter.Seq[logLine] {
	return func(yield func(logLine) bool) {
		for line := range strings.Lines(body[from:to]) {
			if !yield(logLine{from, from + len(line), withoutPrefix(line)}) {
				return
			}
			from += len(line)
		}
	}
}

// withoutPrefix drops what mail, CI systems and kubectl put before each line.
func withoutPrefix(line string) string {
	line = strings.TrimLeft(line, " \t>")
	// A timestamp is one word, or a date and then a time.
	rest := line
	for range 2 {
		if rest == "" || rest[0] != '[' && (rest[0] < '0' || rest[0] > '9') {
			break
		}
		word, after, _ := strings.Cut(rest, " ")
		if strings.Trim(word, "0123456789-+:.,/TZ[]\n") != "" {
			break
		}
		if rest = after; strings.Count(word, ":") >= 2 {
			return strings.TrimSpace(rest)
		}
	}
	return strings.TrimSpace(line)
}

// openShiftFailures reads openshift-tests, which prints a test's output and then
// a line such as: failed: (2.5s) 2026-05-14T18:51:26 "NAME".
func openShiftFailures(log ci.Text) []LogFailure {
	if !strings.Contains(log.Body, "failed: (") {
		return nil
	}
	var failures []LogFailure
	latest := map[string]int{}
	from := 0
	for line := range logLines(log.Body, 0, len(log.Body)) {
		status, name := openShiftStatus(line.text)
		switch i, seen := latest[name]; {
		case status == "":
			continue
		case status == "passed" && seen:
			failures[i].Flaked = true
			delete(latest, name)
		case status == "failed" && !seen && len(failures) < maxLogFailures:
			reason := from
			if at := strings.LastIndex(log.Body[from:line.start], "fail ["); at >= 0 {
				reason += at
			}
			latest[name] = len(failures)
			failures = append(failures, newLogFailure(name, log.Slice(reason, line.start), log.Slice(from, reason)))
		}
		from = line.end
	}
	return failures
}

func openShiftStatus(line string) (status, name string) {
	status, _, found := strings.Cut(line[:min(len(line), len("skipped: "))], ": ")
	switch status {
	case "started", "passed", "failed", "skipped", "flaked":
	default:
		return "", ""
	}
	if !found {
		return "", ""
	}
	rest := line[len(status)+1:]
	_, name, quoted := strings.Cut(rest, ` "`)
	if !quoted || !strings.HasSuffix(name, `"`) || status != "started" && !strings.HasPrefix(rest, " (") {
		return "", ""
	}
	return status, strings.ReplaceAll(strings.TrimSuffix(name, `"`), `\"`, `"`)
}

// IsWholeLog reports whether a text has both a runner's first words and its last,
// which an excerpt in a bug report seldom does.
func IsWholeLog(log ci.Text) bool {
	has := func(words string) bool { return strings.Contains(log.Body, words) }
	return has("Running Suite: ") && has(" Specs in ") ||
		has("started: ") && has("passed: (") && has("failed: (") ||
		has("FAIL\t") && (has("ok  \t") || has("--- PASS: "))
}
