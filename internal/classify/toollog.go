package classify

import (
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// A log in which no test failed has no statement to judge. What counts there is
// the last fault before the first line at which a tool gives up.

// sign is a literal that shows where a tool's log went wrong.
type sign uint8

const (
	noSign sign = iota
	// signError is an error, which the tool may have survived.
	signError
	// signExit is a tool giving up.
	signExit
	// signTalk is a person writing.
	signTalk
)

var signWords = [...][]string{
	signError: anyOf(`error:|error |error]|erro[|fatal:|fatal |fata[|level=error|"level":"error"|exception:|npm err`),
	signTalk:  talkWords,
	signExit: anyOf(`: *** [|error executing test process|failed to execute wrapped command|something went wrong:`,
		`some steps failed|could not run steps|installer exit with code|error running up|process completed with exit code`,
		`process did not finish before|level=fatal|, exit code 1, reason error|exited with code |build did not complete successfully|build step 'execute shell' marked`),
}

// Distances are in bytes of a passage.
const (
	// nearExit is how long before the exit a fault can stand and be its cause.
	nearExit = 2000
	// pastExit covers a reason that is printed after the exit itself.
	pastExit = 600
	// faultReach is how much around a literal the rules read.
	faultReach = 320
)

// fault is a wording rule's match in a tool's log.
type fault struct {
	match
	source int
	// aside marks one that was logged as information, a warning or a retry.
	aside bool
}

// exit returns the offset at which the log's tool gave up: failing that, its last
// error or fault. It reports false for a log that shows none of these.
func (s scanned) exit(rules []*Rule) (at int, found bool) {
	for _, h := range s.hits {
		switch {
		case h.sign == signExit && s.isExit(h):
			return h.at, true
		case s.isError(h), slices.ContainsFunc(h.rules, func(i int) bool { return rules[i].Check == nil }):
			at, found = h.at, true
		}
	}
	return at, found
}

func (s scanned) givesUp() bool {
	return slices.ContainsFunc(s.hits, func(h hit) bool { return h.sign == signExit })
}

func (s scanned) isExit(h hit) bool {
	after := s.Body[h.at:min(len(s.Body), h.at+120)]
	if code, ok := strings.CutPrefix(after, "exited with code "); ok {
		// ci-operator puts "exited with code 1, reason Error" before the log that it quotes.
		return !strings.HasPrefix(code, "0") && !strings.Contains(code, ", reason")
	}
	return !strings.Contains(after, "(ignored)")
}

// isError tells a line's severity from the same word in the middle of a sentence.
func (s scanned) isError(h hit) bool {
	if h.sign != signError || h.at > 0 && s.Body[h.at-1] > ' ' && !strings.ContainsRune(`[{,`, rune(s.Body[h.at-1])) {
		return false
	}
	word := s.Body[h.at : h.at+len(h.word)]
	return !strings.HasSuffix(word, " ") || word == strings.ToUpper(word)
}

// faultAt tries the wording rules on a hit's surroundings.
func (j *judge) faultAt(text scanned, h hit) (fault, bool) {
	var p passage
	var at int
	var aside bool
	for _, i := range h.rules {
		rule := j.rules[i]
		if rule.Check != nil {
			continue
		}
		if p.says == "" {
			if p, aside = recordAround(text, h.at); p.says == "" {
				break
			}
			p = j.withoutTestName(p)
			if at = p.offsetOf(h.at); !strings.HasPrefix(p.lower[at:], strings.TrimSpace(h.word)) {
				break
			}
		}
		if rule.accepts(p, fromTool) && (!rule.Label.Infra() || !isAnticipated(p.lower[max(0, at-60):at])) {
			return fault{match{rule: rule, order: i, passage: p, at: at, confidence: rule.confidenceIn(j.excerptOf)}, h.at, aside}, true
		}
	}
	return fault{}, false
}

var anticipation = lazily(`(?:\b(?:should|expected|expecting|want)|grep -\w+)\b[^:]*$`)

// isAnticipated reports whether the words before a fault show it to be named, in a
// spec's title or a retry loop's pattern, rather than met.
func isAnticipated(before string) bool {
	return holdsAny(before, anticipationWords) && anticipation.get().MatchString(before)
}

var anticipationWords = anyOf("should|expect|want|grep -")

var retryWords = anyOf("retrying|will retry|trying again|will try again|ignoring|ignored|continuing|non-fatal|falling back")

// recordAround reads around an offset, within the log record that holds it, and
// reports whether the record is an aside.
func recordAround(text scanned, source int) (p passage, aside bool) {
	from := stepBack(text.Body, source, faultReach)
	var start, length int
	p = readForward(text.Text, from, 3*faultReach, func(sofar []byte, word, rest string) bool {
		offset := len(text.Body) - len(rest) - len(word)
		level := severityOf(word)
		if offset > source {
			return level == severityAside || level == severityRecord || opensTalk(word, rest) || len(sofar) > length+faultReach
		}
		length = len(sofar)
		if level != severityNone {
			aside = level == severityAside
		}
		if level == severityAside || level == severityRecord {
			start = len(sofar)
		}
		return false
	})
	p = p.cut(start, len(p.says))
	at := p.offsetOf(source)
	return p, aside || holdsAny(p.lower[max(0, at-100):min(len(p.lower), at+100)], retryWords)
}

type severity uint8

const (
	severityNone severity = iota
	// severityAside starts a record of information or a warning.
	severityAside
	// severityRecord starts any other record.
	severityRecord
	// severityError starts an error, which may go on from the lines above it.
	severityError
)

func severityOf(word string) severity {
	switch word {
	case "INFO:", "INFO", "[INFO]", "DEBUG", "DEBUG:", "[DEBUG]", "WARN", "WARN:", "[WARN]", "WARNING", "WARNING:", "[WARNING]",
		"Warning:", "warning:", "STEP:", "level=info", "level=debug", "level=warn", "level=warning":
		return severityAside
	case "ERROR", "ERROR:", "[ERROR]", "Error", "Error:", "FATAL", "FATAL:", "fatal:", "FAIL:", "curl:", "E:", "level=error", "level=fatal":
		return severityError
	}
	switch {
	case isKlogHeader(word) && (word[0] == 'I' || word[0] == 'W'),
		strings.HasPrefix(word, "WARN["), strings.HasPrefix(word, "DEBU["):
		return severityAside
	case isKlogHeader(word), strings.HasPrefix(word, "INFO["), strings.HasPrefix(word, "ERRO["), strings.HasPrefix(word, "```"):
		// ci-operator prints a failed step's whole log as one INFO record.
		return severityRecord
	}
	return severityNone
}

// faultsBetween returns the latest faults between two offsets, latest first. A
// literal that recurs is tried only a few times, which bounds the work on any log.
func (j *judge) faultsBetween(text scanned, from, to, triesEach int, wanted func(*Rule) bool) []fault {
	var faults []fault
	tries := map[*entry]int{}
	for _, h := range slices.Backward(text.hits) {
		if h.at < from {
			break
		}
		if h.at > to || !slices.ContainsFunc(h.rules, func(i int) bool { return j.rules[i].Check == nil && wanted(j.rules[i]) }) {
			continue
		}
		if tries[h.entry]++; tries[h.entry] > triesEach {
			continue
		}
		if f, ok := j.faultAt(text, h); ok && wanted(f.rule) {
			faults = append(faults, f)
		}
	}
	return faults
}

// toolLog judges a log in which no test failed. Its match has no rule where none applies.
func (j *judge) toolLog(text scanned) match {
	exit, found := text.exit(j.rules)
	if !found {
		return match{}
	}
	from := stepBack(text.Body, exit, nearExit)
	to := max(exit, readForward(text.Text, exit, pastExit, nil).statement().End)
	anyRule := func(*Rule) bool { return true }

	var best fault
	consider := func(f fault, near bool) {
		if j.weigh(text, &f, exit, near) && (best.rule == nil || f.outweighs(best)) {
			best = f
		}
	}
	for _, f := range j.faultsBetween(text, from, to, 6, anyRule) {
		consider(f, true)
	}
	if best.rule == nil || !best.confidence.Sure() {
		for _, f := range j.faultsBetween(text, 0, from, 2, anyRule) {
			consider(f, false)
		}
		// ci-operator and kubetest give their reason last, after the teardown.
		for _, f := range j.faultsBetween(text, to, len(text.Body), 2, func(r *Rule) bool { return r.BeforeChange }) {
			f.confidence = ci.Low
			consider(f, false)
		}
	}
	if best.rule == nil {
		return match{passage: text.lastError(from, exit)}
	}
	return best.match
}

// outweighs prefers what is surer, then a fault of the code, then the more specific rule.
func (f fault) outweighs(other fault) bool {
	if f.confidence.Sure() != other.confidence.Sure() {
		return f.confidence.Sure()
	}
	return f.order < other.order
}

var (
	// relayWords mark an error that only passes on the failure of something else.
	relayWords = anyOf("exit status|exit code|exited with|returned status|non-zero|nonzero|is not recoverable|error 1|error 2",
		"error executing test process|steps failed|step failed|build failed|build aborted|did not complete successfully|failed after")
	recoveryWords = anyOf("succeeded|successfully pulled|retry successful|recovered|connection restored|now available")
)

// weigh lowers a fault's confidence by what the log shows between it and the exit.
// It reports false where the fault cannot be the cause.
func (j *judge) weigh(text scanned, f *fault, exit int, near bool) bool {
	if f.rule.Label == ci.CodeFailure && f.rule.In != fromTool && f.aside && !near {
		return false
	}
	if !f.rule.Label.Infra() {
		if !near && !f.confidence.Sure() {
			return false
		}
		if f.aside && text.errorsBetween(f.source, exit).unexplained {
			f.confidence = ci.Low
		}
		return true
	}
	after := readForward(text.Text, f.source, faultReach, nil)
	later := text.errorsBetween(f.source, exit)
	recovered := holdsAny(after.lower, recoveryWords)
	switch {
	case recovered && (later.any || !near), later.unexplained && (f.aside || !near) && !f.rule.Stalls:
		return false
	case recovered, later.unexplained && (f.aside || !near):
		f.confidence = ci.Low
	case f.rule.Stalls && (f.aside || !near):
		f.confidence = atMost(f.confidence, ci.Medium)
	case !near:
		f.confidence = ci.Low
	case f.aside && later.any && later.first <= after.statement().End && !holdsAny(f.lower, retryWords):
		// A warning at once followed by the tool's exit is the reason for that exit.
		f.confidence = atMost(f.confidence, ci.Medium)
	case f.aside:
		f.confidence = ci.Low
	}
	return true
}

// laterErrors describes the errors that a log shows after a fault.
type laterErrors struct {
	any   bool
	first int
	// unexplained marks one that neither relays a failure nor repeats a known fault.
	unexplained bool
}

func (s scanned) errorsBetween(from, to int) (later laterErrors) {
	const mostErrors = 20
	start, _ := slices.BinarySearchFunc(s.hits, from+1, func(h hit, at int) int { return h.at - at })
	var own string
	if start > 0 {
		own = s.hits[start-1].word
	}
	seen := 0
	for _, h := range s.hits[start:] {
		if h.at > to || later.unexplained {
			break
		}
		if h.sign != signExit && !s.isError(h) {
			continue
		}
		if !later.any {
			later.any, later.first = true, h.at
		}
		if h.sign == signError {
			seen++
			says := readForward(s.Text, h.at, faultReach, nil).lower
			later.unexplained = seen > mostErrors || !holdsAny(says, relayWords) && !strings.Contains(says, own)
		}
	}
	return later
}

// lastError returns the line that best tells why a tool gave up: the last error
// before its exit that is more than a relay, or else the exit.
func (s scanned) lastError(from, exit int) passage {
	line := func(at int) passage {
		p, _ := recordAround(s, at)
		if p.says == "" {
			return p
		}
		return p.lineAround(min(p.offsetOf(at), len(p.says)-1))
	}
	for _, h := range slices.Backward(s.hits) {
		if from <= h.at && h.at <= exit && s.isError(h) {
			if p := line(h.at); !holdsAny(p.lower, relayWords) || len(p.says) > 120 && !strings.Contains(p.says, "entrypoint") {
				return p
			}
		}
	}
	return line(exit)
}
