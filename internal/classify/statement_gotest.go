package classify

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// goTestReach bounds how far from "--- FAIL" a test's lines are sought.
const goTestReach = 32 << 10

// complaints tell what t.Error printed from what t.Log did, which go test does not.
var complaints = anyOf("error|fail|expect|want|got |timed out|timeout|deadline|unable|cannot|can't|couldn't",
	"didn't|never|mismatch|differ|invalid|wrong|should|refused|missing|incorrect|err:|err =| != |) = |not |wasn't|isn't|doesn't|too many|too few|denied|exceed")

// readGoTest finds the lines of the test that failed at an offset. They follow
// "--- FAIL", or come before it under -v.
func readGoTest(text scanned, at int) []passage {
	body := text.Body
	end := min(len(body), at+goTestReach)
	for _, next := range []string{"=== RUN", "=== CONT", "=== NAME", "```"} {
		if i := strings.Index(body[at:end], next); i >= 0 {
			end = at + i
		}
	}
	records := goTestRecords(text, at, end)
	if len(records) == 0 {
		start := max(0, at-goTestReach)
		name, _ := nextToken(body[at+len("--- FAIL: "):])
		records = goTestRecords(text, start+startOfGoTest(body[start:at], name), at)
	}
	if found := failingRecords(records); len(found) > 0 || len(records) == 0 {
		return found
	}
	return records[len(records)-1:]
}

// startOfGoTest returns the offset of "=== RUN name" in a verbose log, or zero.
func startOfGoTest(log, name string) int {
	for end := len(log); ; {
		if end = strings.LastIndex(log[:end], "=== RUN"); end < 0 {
			return 0
		}
		if running, _ := nextToken(log[end+len("=== RUN"):]); running == name {
			return end
		}
	}
}

// readLooseGoTest reads an excerpt that has a test's lines without its result.
func readLooseGoTest(text scanned, at int) []passage {
	if !isGoTestRecord(text.Body[at+len("_test"):]) {
		return nil
	}
	return complaining(goTestRecords(text, at, min(len(text.Body), at+goTestReach)))
}

// readCutGoTest reads a test's output that ends before its result.
func readCutGoTest(text scanned, at int) []passage {
	if len(text.Body)-at > goTestReach || text.givesUp() {
		return nil
	}
	return complaining(goTestRecords(text, at, len(text.Body)))
}

// complaining is failingRecords for lines that nothing else shows to be a failed test's.
func complaining(records []passage) []passage {
	if !slices.ContainsFunc(records, func(p passage) bool { return holdsAny(p.lower, complaints) }) {
		return nil
	}
	return failingRecords(records)
}

// goTestRecords returns the last messages that start with "file.go:12:" between
// two offsets, except those under a test that passed.
func goTestRecords(text scanned, from, to int) []passage {
	const mostRecords = 24
	var starts []int
	for end := to; len(starts) < mostRecords; {
		i := strings.LastIndex(text.Body[from:end], ".go:")
		if i < 0 {
			break
		}
		if end = from + i; isGoTestRecord(text.Body[end:]) && !underPassedTest(text.Body[max(from, end-2000):end]) {
			starts = append(starts, end)
		}
	}
	var records []passage
	for _, start := range slices.Backward(starts) {
		_, rest := nextToken(text.Body[start:])
		p := readForward(text.Text, len(text.Body)-len(rest), statementLimit, func(sofar []byte, word, rest string) bool {
			if i := strings.Index(word, ".go:"); i > 0 && isGoTestRecord(word[i:]) {
				return true
			}
			return endsStatement(sofar, word, rest)
		})
		if p.says != "" {
			records = append(records, p)
		}
	}
	return records
}

func underPassedTest(before string) bool {
	passed := max(strings.LastIndex(before, "--- PASS"), strings.LastIndex(before, "--- SKIP"))
	return passed > max(strings.LastIndex(before, "--- FAIL"), strings.LastIndex(before, "=== "))
}

// isGoTestRecord reports whether s starts with ".go:12:" and a space. A compiler adds a column.
func isGoTestRecord(s string) bool {
	number := s[len(".go:"):]
	rest := strings.TrimLeft(number, "0123456789")
	return len(rest) < len(number) && strings.HasPrefix(rest, ":") && (len(rest) == 1 || rest[1] <= ' ')
}

// goTestDuration reads the time in "--- FAIL: Name (0.01s)". It is at least 1 ns where there is one.
func goTestDuration(result string) time.Duration {
	_, rest := nextToken(result[len("--- FAIL: "):])
	word, _ := nextToken(rest)
	seconds, err := strconv.ParseFloat(strings.Trim(word, "(s)"), 64)
	if err != nil {
		return 0
	}
	return max(1, time.Duration(seconds*float64(time.Second)))
}

// failingRecords picks the records that may have failed the test. testify's come
// first, as they always are failures; then the latest, since t.Fatal ends a test.
func failingRecords(records []passage) []passage {
	var certain, likely []passage
	for i, p := range records {
		switch {
		case strings.HasPrefix(p.says, "Error Trace:"):
			certain = append(certain, p)
		case holdsAny(p.lower, complaints), i == len(records)-1 && isFromTestFile(p) && !isProgress(p.lower):
			likely = append(likely, p)
		}
	}
	slices.Reverse(likely)
	return append(certain, likely...)[:min(mostStatements, len(certain)+len(likely))]
}

// isFromTestFile tells a test's own record from a helper's, which may follow the failure.
func isFromTestFile(record passage) bool {
	start := record.statement().Start
	return strings.Contains(record.source.Body[stepBack(record.source.Body, start, 1):start], "_test.go:")
}

var progressWords = anyOf("success|finished|started|created|deleted|completed|done|saved|dumped|wrote|clean up|cleanup|teardown")

// isProgress reports whether a record only tells what the test was doing.
func isProgress(lower string) bool {
	first, _, _ := strings.Cut(lower, " ")
	return !holdsAny(lower, complaints) && (strings.HasSuffix(first, "ing") || holdsAny(lower, progressWords))
}
