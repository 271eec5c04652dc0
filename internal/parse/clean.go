package parse

import (
	"strings"
	"unicode/utf8"

	"github.com/flotsam-ci/flotsam/internal/parse/redact"
)

// escapeSpellings are what becomes of the escape byte in XML, JSON, shells and pastes.
var escapeSpellings = []string{"\uFFFD", "␛", "^[", `\u001b`, `\u001B`, `\x1b`, `\x1B`, `\033`, `\e`, "#x1B", "&#27;", "&amp#27;", "ESC", "?"}

// Clean makes a short text, such as a name or a description, fit to store and
// show: as Source.Text would return it.
func Clean(s string) string { return redact.String(clean(s, false)) }

// clean returns s as valid UTF-8 with LF line ends and no colour codes. It
// keeps the number of lines, unless crEndsLines says that the file has no LF.
// Each step costs only a quick scan where it has nothing to do.
func clean(s string, crEndsLines bool) string {
	s = strings.ReplaceAll(s, "\x00", "")
	// The check is ten times faster than the repair.
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	if strings.Contains(s, "\r") {
		// A lone CR redraws a progress bar.
		lone := " "
		if crEndsLines {
			lone = "\n"
		}
		s = strings.ReplaceAll(s, "\r\r\n", "\n")
		s = strings.ReplaceAll(s, "\r\n", "\n")
		s = strings.ReplaceAll(s, "\r", lone)
	}
	// Browsers and editors leave these in a paste.
	s = strings.ReplaceAll(s, "\u00a0", " ")
	s = strings.ReplaceAll(s, "\u200b", "")
	s = strings.ReplaceAll(s, "\uFEFF", "")
	return stripSpelledColours(stripEscapes(s))
}

// stripEscapes removes a terminal's control sequences.
func stripEscapes(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	var plain strings.Builder
	plain.Grow(len(s))
	for more := true; more; {
		var text string
		text, s, more = strings.Cut(s, "\x1b")
		plain.WriteString(text)
		if n := parameterLength(s); n > 0 && n < len(s) && '@' <= s[n] && s[n] <= '~' {
			s = s[n+1:]
		} else if n := commandLength(s); n > 0 {
			s = s[n:]
		} else {
			s = strings.TrimPrefix(s, "(B") // what tput sgr0 prints
			if more && s != "" && strings.IndexByte("=>78", s[0]) >= 0 {
				s = s[1:] // the keypad's mode, or the cursor's place
			}
		}
	}
	return plain.String()
}

// commandLength returns the length of a window's title or of Buildkite's timestamp
// that s starts with, or zero. Both end in a bell.
func commandLength(s string) int {
	const longest = 200
	line, _, _ := strings.Cut(s[:min(len(s), longest)], "\n")
	return choose(strings.HasPrefix(s, "]") || strings.HasPrefix(s, "_"), strings.IndexByte(line, '\a')+1)
}

// parameterLength returns the length of the "[1;31" that s starts with, or zero.
func parameterLength(s string) int {
	if !strings.HasPrefix(s, "[") {
		return 0
	}
	n := 1
	for n < len(s) && ('0' <= s[n] && s[n] <= ';' || s[n] == '?') {
		n++
	}
	return n
}

// colourLength returns the length of the "[1;31m" that s starts with, or zero.
// Durations such as "[5m]" and "[2m30s]" are not colours.
func colourLength(s string) int {
	n := parameterLength(s)
	if n < 2 || n == len(s) || s[n] != 'm' {
		return 0
	}
	rest := s[n+1 : min(len(s), n+16)]
	if s[1] != '0' && (strings.HasPrefix(rest, "]") || strings.HasPrefix(strings.TrimLeft(rest, "0123456789."), "s]")) {
		return 0
	}
	return n + 1
}

func resetsColours(s string) bool {
	for i := strings.IndexByte(s, '['); i >= 0; i = strings.IndexByte(s, '[') {
		if s = s[i+1:]; strings.HasPrefix(s, "0m") || strings.HasPrefix(s, "00m") || strings.HasPrefix(s, "39m") {
			return true
		}
	}
	return false
}

// stripSpelledColours removes colour codes whose escape byte was lost or
// spelled out. Only a text that resets its colours is taken to have any.
func stripSpelledColours(s string) string {
	if !resetsColours(s) {
		return s
	}
	var plain strings.Builder
	plain.Grow(len(s))
	for {
		i := strings.IndexByte(s, '[')
		if i < 0 {
			plain.WriteString(s)
			return plain.String()
		}
		if i > 0 && s[i-1] == '^' && colourLength(s[i+1:]) > 0 {
			i++
		}
		n := colourLength(s[i:])
		if n == 0 {
			plain.WriteString(s[:i+1])
			s = s[i+1:]
			continue
		}
		text := s[:i]
		for _, spelling := range escapeSpellings {
			if before, ok := strings.CutSuffix(text, spelling); ok {
				text = before
				break
			}
		}
		plain.WriteString(text)
		s = s[i+n:]
	}
}
