package kube

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// word is a run of text between gaps. Its text is empty at either end of the input.
type word struct {
	Span
	text string
	// broken says that a line break lies between the word and where the search for it began.
	broken bool
}

// isGap counts the rules of Markdown and box tables as space.
func isGap(r rune) bool { return unicode.IsSpace(r) || r == '|' || r == '│' || r == '`' }

func isInk(r rune) bool { return !isGap(r) }

func wordAfter(text string, at int) word {
	start, end := len(text), len(text)
	if i := strings.IndexFunc(text[at:], isInk); i >= 0 {
		start = at + i
		if n := strings.IndexFunc(text[start:], isGap); n >= 0 {
			end = start + n
		}
	}
	return word{Span{start, end}, text[start:end], strings.Contains(text[at:start], "\n")}
}

func wordBefore(text string, at int) word {
	end := len(strings.TrimRightFunc(text[:at], isGap))
	start := len(strings.TrimRightFunc(text[:end], isInk))
	return word{Span{start, end}, text[start:end], strings.Contains(text[end:at], "\n")}
}

// maxCells bounds the words of one table row.
const maxCells = 40

// restOfLine returns the words from at to the end of the line or of the text.
func restOfLine(text string, at int) []word {
	var words []word
	for w := wordAfter(text, at); w.text != "" && !w.broken && len(words) < maxCells; w = wordAfter(text, w.End) {
		words = append(words, w)
	}
	return words
}

func startsWord(text string, at int) bool {
	r, _ := utf8.DecodeLastRuneInString(text[:at])
	return at == 0 || isGap(r)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

var (
	labelShape   = lazy(`^[a-z][a-z0-9-]{0,62}$`)
	addressShape = lazy(`^(?:[\dxX*]{1,3}(?:\.[\w*]{1,3}){3}|[\da-f]*:[\da-f]*:[\da-f:]*|<[\w-]+>|\[\w+\]|[xX*.]{3,})$`)
	ageShape     = lazy(`^(?:(?:\d{1,5}[smhdy]){1,2}|<invalid>|<unknown>)$`)
	agePart      = lazy(`(\d+)([smhdy])`)
	// zoneShape is the clouds' zone names, and any name with "zone" or "az" as a part.
	zoneShape = lazy(`^(?:[a-z]{2,12}(?:-[a-z]+){1,2}-?\d-?[a-z]|(?:east|west|central|north|south)[a-z]+\d?-\d|(?:[\w-]+-)?(?:zone|az)-?[a-z]?\d?)$`)
)

// isName reports whether s can name a pod or a node.
func isName(s string) bool {
	const longest, first = 253, "abcdefghijklmnopqrstuvwxyz0123456789"
	return s != "" && len(s) <= longest && strings.Contains(first, s[:1]) && strings.TrimLeft(s, first+"ABCDEFGHIJKLMNOPQRSTUVWXYZ_.*-") == ""
}

// parseAge reads kubectl's short ages, such as 3d1h. It returns -1 for an unknown age.
func parseAge(s string) time.Duration {
	const day = 24 * time.Hour
	units := [...]time.Duration{time.Second, time.Minute, time.Hour, day, 365 * day}
	parts := agePart().FindAllStringSubmatch(s, -1)
	if parts == nil {
		return -1
	}
	var age time.Duration
	for _, part := range parts {
		age += time.Duration(number(part[1])) * units[strings.Index("smhdy", part[2])]
	}
	return age
}
