package classify

import (
	"slices"
	"strings"
	"sync"
)

// People paste whole bug threads, whose talk names faults that the log does not show.

const longestThread = 1 << 20

var (
	// talkWords are what people write and tools seldom do.
	talkWords = anyOf("looks like a |looks like an |looks like the |looks like it|looks like we|seems like|seems to be|might be |could this be|could it be",
		"is this a|not sure |probably |perhaps |unrelated|not related")
	// replyWords are what only people write.
	replyWords = anyOf("i think|i thought|i guess|i believe|i suspect|i wonder|i've seen|i have seen|i don't think|we had |we saw |we've seen|we have seen",
		"last week|last month|yesterday|reminds me|similar to #|same as #|i also |i saw |i'm seeing|i am seeing|different failure|different error|another run|another job")
	replyHeadings = anyOf(" commented|· comment|comment #|comment 1|comment 2| wrote:|additional info:|anything else we need to know")
	replyHeading  = lazily(`^(?: commented(?: on)?\s+(?:[A-Z][a-z]{2} \d|\d|last|yesterday)| commented:|· comment|Comment #?\d| wrote:|Additional [Ii]nfo:|Anything else)`)
)

// openings returns a thread up to each of its first few replies, or nothing for any other text.
func (s scanned) openings() (openings []scanned) {
	const mostReplies = 8
	if len(s.Body) > longestThread {
		return nil
	}
	outside := sync.OnceValue(s.outsideFences)
	for _, h := range s.hits {
		if h.sign != signReply || outside() != nil && !isWithin(outside(), h.at) {
			continue
		}
		end, isReply := h.at, false
		if slices.Contains(replyWords, h.word) {
			end, _, isReply = s.talkLineAt(h.at)
		} else {
			isReply = replyHeading.get().MatchString(s.Body[h.at:min(len(s.Body), h.at+40)])
		}
		if !isReply {
			continue
		}
		if openings = append(openings, s.upTo(end)); len(openings) == mostReplies {
			break
		}
	}
	return openings
}

// upTo drops what follows an offset.
func (s scanned) upTo(end int) scanned {
	s.Body = s.Body[:min(end, len(s.Body))]
	for len(s.hits) > 0 && s.hits[len(s.hits)-1].at+len(s.hits[len(s.hits)-1].word) > end {
		s.hits = s.hits[:len(s.hits)-1]
	}
	return s
}

func (s scanned) showsError() bool { return s.givesUp() || slices.ContainsFunc(s.hits, s.isError) }

func (s scanned) namesARule() bool {
	return slices.ContainsFunc(s.hits, func(h hit) bool { return len(h.rules) > 0 })
}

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
	s.hits = slices.DeleteFunc(slices.Clone(s.hits), func(h hit) bool { return isWithin(bounds, h.at) })
	return s, len(s.hits) < all || len(s.Body) < size
}

// isWithin reports whether an offset lies in one of the stretches that start and end at some bounds.
func isWithin(bounds []int, at int) bool {
	before, _ := slices.BinarySearch(bounds, at+1)
	return before%2 == 1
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
	for _, h := range s.hits {
		if h.sign != signTalk && (h.sign != signReply || !slices.Contains(replyWords, h.word)) || len(bounds) > 0 && h.at < bounds[len(bounds)-1] {
			continue
		}
		if start, end, isTalk := s.talkLineAt(h.at); isTalk {
			bounds = append(bounds, start, end)
		}
	}
	return bounds
}

// talkLineAt returns the line that holds a word of talk, and reports whether a person may have written it.
func (s scanned) talkLineAt(at int) (start, end int, isTalk bool) {
	const reach = 500
	from := max(0, at-reach)
	start = strings.LastIndexByte(s.Body[from:at], '\n')
	end = strings.IndexByte(s.Body[at:min(len(s.Body), at+reach)], '\n')
	return from + start + 1, at + end, end >= 0 && (start >= 0 || from == 0) && !looksLogged(s.Body[from+start+1:at])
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
