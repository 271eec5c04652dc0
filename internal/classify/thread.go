package classify

import (
	"slices"
	"strings"
)

// People paste whole bug threads, whose talk names faults that the log does not show.

const longestThread = 1 << 20

// talkWords are what people write and tools do not.
var talkWords = anyOf("i think|i thought|i guess|i believe|i suspect|i wonder|i've seen|i have seen|i don't think|we had |we saw |we've seen|we have seen",
	"last week|yesterday|looks like a |looks like an |looks like the |looks like it|looks like we|seems like|seems to be|might be |could this be|could it be",
	"is this a|not sure |probably |perhaps |unrelated|not related|reminds me|similar to #|same as #")

// withoutTalk keeps the hits inside Markdown code fences or, where there are
// none, those on lines that no person wrote. It reports false if that drops nothing.
func (s scanned) withoutTalk() (scanned, bool) {
	if len(s.Body) > longestThread {
		return s, false
	}
	size, bounds := len(s.Body), s.outsideFences()
	if bounds == nil {
		bounds = s.talkLines()
	} else {
		// What the last block ends on is the log's last word.
		s.Body = s.Body[:bounds[len(bounds)-2]]
	}
	if bounds == nil {
		return s, false
	}
	all := len(s.hits)
	s.hits = slices.DeleteFunc(slices.Clone(s.hits), func(h hit) bool {
		before, _ := slices.BinarySearch(bounds, h.at+1)
		return before%2 == 1
	})
	return s, len(s.hits) < all || len(s.Body) < size
}

// outsideFences returns the offsets at which the stretches around fenced blocks start and end.
func (s scanned) outsideFences() []int {
	const fence = "```"
	bounds := []int{0}
	for at := 0; ; {
		i := strings.Index(s.Body[at:], fence)
		if i < 0 {
			break
		}
		bounds = append(bounds, at+i)
		at = len(s.Body) - len(strings.TrimLeft(s.Body[at+i:], "`"))
	}
	if len(bounds) == 1 || len(bounds)%2 == 0 {
		return nil
	}
	return append(bounds, len(s.Body))
}

// fencesALog reports whether the block that a text ends in is more than a command or a name.
func (s scanned) fencesALog() bool {
	const shortestLog = 120
	at := strings.LastIndex(s.Body, "```")
	return at >= 0 && len(s.Body)-at > shortestLog
}

// talkLines returns the offsets at which lines of talk start and end.
func (s scanned) talkLines() (bounds []int) {
	const reach = 500
	for _, h := range s.hits {
		if h.sign != signTalk || len(bounds) > 0 && h.at < bounds[len(bounds)-1] {
			continue
		}
		from := max(0, h.at-reach)
		start := strings.LastIndexByte(s.Body[from:h.at], '\n')
		end := strings.IndexByte(s.Body[h.at:min(len(s.Body), h.at+reach)], '\n')
		if end >= 0 && (start >= 0 || from == 0) && !looksLogged(s.Body[from+start+1:h.at]) {
			bounds = append(bounds, from+start+1, h.at+end)
		}
	}
	return bounds
}

// looksLogged reports whether the start of a line has a tool's punctuation.
func looksLogged(start string) bool {
	return strings.ContainsAny(strings.TrimLeft(start, "0123456789-:.TZ[]> "), ":=[{")
}

// opensTalk reports whether a word starts a heading of a bug report, a Prow command or a reply.
func opensTalk(word, rest string) bool {
	switch word {
	case "##", "###", "####", "/kind", "/sig", "/cc", "/assign", "/retest", "/area", "/triage", "/priority", "**What", "**Anything", "**Reason", "Version-Release",
		"Thanks", "Thanks,", "Thanks!", "I've", "I'm", "I'll", "PTAL", "Closing,":
		return true
	case "Expected", "Actual", "Additional", "Comment", "Anything", "How":
		next, _ := nextToken(rest)
		return slices.Contains(reportHeadings, word+" "+strings.ToLower(next)) || word == "Comment" && next != "" && isDigit(next[0])
	}
	return false
}

var reportHeadings = anyOf("Actual results:|Expected results:|Expected result:|Expected behavior:|Additional info:|Anything else|How reproducible:")
