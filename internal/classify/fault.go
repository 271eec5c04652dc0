package classify

import (
	"slices"
	"strings"
)

// fault is a wording rule's match in a tool's log.
type fault struct {
	match
	source int
	// aside marks one that was logged as information, a warning or a retry.
	aside bool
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
			return fault{match{rule: rule, order: i, passage: p, at: at, confidence: rule.confidenceIn(p, j.excerptOf)}, h.at, aside}, true
		}
	}
	return fault{}, false
}

var anticipation = lazily(`(?:\b(?:should|expected|expecting|want)|grep -\w+)\b:?[^:]*$`)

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
		if offset > source {
			return startsRecord(word, rest) || len(sofar) > length+faultReach
		}
		length = len(sofar)
		if level := severityOf(word); level != severityNone {
			aside = level == severityAside
		}
		if startsRecord(word, rest) {
			start = len(sofar)
		}
		return false
	})
	p = p.cut(start, len(p.says))
	at := p.offsetOf(source)
	return p, aside || holdsAny(p.lower[max(0, at-100):min(len(p.lower), at+100)], retryWords)
}

func startsRecord(word, rest string) bool {
	level := severityOf(word)
	return level == severityAside || level == severityRecord || opensTalk(word, rest)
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
