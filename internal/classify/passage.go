package classify

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// passage is a stretch of a text as the rules read it: its words with one space
// between them, less timestamps and quote marks. Line breaks play no part in it,
// so a log gets the same verdict however it was pasted.
type passage struct {
	source ci.Text
	says   string
	// lower is says in lower case, byte for byte.
	lower string
	words []word
}

// word ties an offset in a passage to one in its source.
type word struct{ at, source int }

// readForward reads about limit bytes of words from an offset, up to the first
// word at which stop, if given, reports true.
func readForward(text ci.Text, from, limit int, stop func(sofar []byte, word, rest string) bool) passage {
	body := text.Body
	p := passage{source: text, words: make([]word, 0, min(limit, len(body)-from)/6+1)}
	says := make([]byte, 0, min(limit, len(body)-from)+64)
	for at := from; len(says) < limit; {
		for at < len(body) && body[at] <= ' ' {
			at++
		}
		start := at
		for at < len(body) && body[at] > ' ' && (at-start < limit || body[at]&0xc0 == 0x80) {
			at++
		}
		if start == at {
			break
		}
		token := body[start:at]
		isOperator := token == ">" && bytes.HasSuffix(says, []byte("to be"))
		if skip := decoration(token, body[at:]); skip >= 0 && !isOperator {
			at += skip
			continue
		}
		if stop != nil && stop(says, token, body[at:]) {
			break
		}
		if len(says) > 0 {
			says = append(says, ' ')
		}
		p.words = append(p.words, word{len(says), start})
		says = append(says, token...)
	}
	p.says = string(says)
	for i, c := range says {
		if 'A' <= c && c <= 'Z' {
			says[i] = c + 'a' - 'A'
		}
	}
	p.lower = string(says)
	return p
}

// stepBack returns the offset that lies about limit bytes of words before another.
func stepBack(body string, at, limit int) int {
	for limit > 0 && at > 0 {
		for at > 0 && body[at-1] <= ' ' {
			at--
		}
		end := at
		for at > 0 && body[at-1] > ' ' && (end-at < limit+200 || body[at]&0xc0 == 0x80) {
			at--
		}
		if at < end && decoration(body[at:end], body[end:]) < 0 {
			limit -= end - at + 1
		}
	}
	return at
}

var months = anyOf("Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec")

// decoration reports whether a token is a quote mark or part of a timestamp, by
// returning how many bytes after it belong to it too. Otherwise it returns -1.
func decoration(token, rest string) int {
	switch c := token[0]; {
	case c == '>':
		if strings.Trim(token, ">") == "" {
			return 0
		}
	case isDigit(c) || c == '[':
		if isTimestamp(token) {
			return 0
		}
	case token == "+0000":
		if zone, after := nextToken(rest); zone == "UTC" {
			return len(rest) - len(after)
		}
	case len(token) == 3 && 'A' <= c && c <= 'S' && slices.Contains(months, token):
		day, after := nextToken(rest)
		if clock, _ := nextToken(after); day != "" && len(day) <= 2 && isDigit(day[0]) && isTimestamp(clock) {
			return len(rest) - len(after)
		}
	case isKlogHeader(token):
		// "I0825 19:05:24.671]" wraps each line of old Kubernetes jobs. klog's own has no bracket there.
		if clock, _ := nextToken(rest); strings.HasSuffix(clock, "]") {
			return 0
		}
	}
	return -1
}

// isTimestamp recognises a date, a time of day or both, with any brackets and colon.
func isTimestamp(token string) bool {
	token = strings.TrimPrefix(token, "[")
	clock := len(token) >= 8 && token[2] == ':' && token[5] == ':'
	date := len(token) >= 10 && (token[4] == '-' || token[4] == '/') && token[7] == token[4]
	return (clock || date) && strings.Trim(token, "0123456789-/:.,+TZ]") == ""
}

func isKlogHeader(token string) bool {
	return len(token) == 5 && strings.IndexByte("IWEF", token[0]) >= 0 && strings.Trim(token[1:], "0123456789") == ""
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// nextToken returns the first word of s, cut at 200 bytes, and what follows.
func nextToken(s string) (token, rest string) {
	start := 0
	for start < len(s) && s[start] <= ' ' {
		start++
	}
	end := start
	for end < len(s) && end-start < 200 && s[end] > ' ' {
		end++
	}
	return s[start:end], s[end:]
}

// sourceOffset maps an offset in the passage to its source.
func (p passage) sourceOffset(at int) int {
	i := sort.Search(len(p.words), func(i int) bool { return p.words[i].at > at }) - 1
	return p.words[i].source + at - p.words[i].at
}

// offsetOf maps an offset in the source to the passage.
func (p passage) offsetOf(source int) int {
	i := sort.Search(len(p.words), func(i int) bool { return p.words[i].source > source }) - 1
	if i < 0 {
		return 0
	}
	return min(len(p.says), p.words[i].at+source-p.words[i].source)
}

// cut returns the part of the passage between two of its offsets.
func (p passage) cut(from, to int) passage {
	for from < to && p.says[from] == ' ' {
		from++
	}
	for from < to && p.says[to-1] == ' ' {
		to--
	}
	part := passage{source: p.source, says: p.says[from:to], lower: p.lower[from:to]}
	if from < to {
		part.words = append(make([]word, 0, len(p.words)), word{0, p.sourceOffset(from)})
	}
	for _, w := range p.words {
		if from < w.at && w.at < to {
			part.words = append(part.words, word{w.at - from, w.source})
		}
	}
	return part
}

// lineAround narrows the passage to the source's line at one of its offsets. It
// serves only to present a verdict, never to reach one.
func (p passage) lineAround(at int) passage {
	const reach = 400
	whole, source := p.statement(), p.sourceOffset(at)
	from := whole.Start + strings.LastIndexByte(p.source.Body[whole.Start:source], '\n') + 1
	to := len(p.says)
	if i := strings.IndexByte(p.source.Body[source:whole.End], '\n'); i >= 0 {
		to = p.offsetOf(source + i)
	}
	start := p.words[sort.Search(len(p.words), func(i int) bool { return p.words[i].source >= from })].at
	for start = max(start, at-reach); start > 0 && start < at && p.says[start-1] != ' '; {
		start++
	}
	for to = min(to, at+reach); to < len(p.says) && p.says[to] != ' '; {
		to++
	}
	return p.cut(start, max(to, at+1))
}

// headline returns the passage's first line, with those after it that it needs
// to say something. Like lineAround, it serves only to present a verdict.
func (p passage) headline() string {
	const shortest = 30
	for i, w := range p.words {
		if w.at <= shortest || strings.IndexByte(":,{[(", p.says[w.at-2]) >= 0 {
			continue
		}
		if strings.Contains(p.source.Body[p.words[i-1].source:w.source], "\n") {
			return p.says[:w.at-1]
		}
	}
	return p.says
}

// statement returns the passage in the form that Checks see.
func (p passage) statement() Statement {
	if p.says == "" {
		return Statement{}
	}
	return Statement{Text: p.source, Start: p.words[0].source, End: p.sourceOffset(len(p.says)-1) + 1, Says: p.says}
}

// without blanks a phrase wherever the rules would read it.
func (p passage) without(phrase string) passage {
	p.lower = strings.ReplaceAll(p.lower, phrase, strings.Repeat("_", len(phrase)))
	return p
}
