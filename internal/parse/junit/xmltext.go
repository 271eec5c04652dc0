package junit

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse"
)

const (
	maxEntityBytes = len("&#x0010FFFF;")
	// maxPendingBytes is how much text waits undecoded in the hope that its case passes.
	maxPendingBytes = 256 << 10
	// maxRepeatedBytes bounds the texts that are kept in case the next one is the same.
	maxRepeatedBytes = 4 << 10
)

// xmlText gathers the text of one or more elements. Most text belongs to cases
// that pass, so it is decoded as late as can be. A nil *xmlText discards.
type xmlText struct {
	pending []byte
	kept    parse.Collector
	// line is where the text starts in the file, or zero while there is none.
	line int
	// escapedBreaks is set once a line break was written as an entity.
	escapedBreaks bool
	// decoded is set once any of the text has moved from pending to kept.
	decoded bool
	last    takenText
}

// takenText is a short text as it was written at a line, and as it was taken.
// Thousands of cases in a row can fail with the same message.
type takenText struct {
	written []byte
	line    int
	text    ci.Text
}

// at returns the text as it is taken where it starts at another line.
func (t *takenText) at(line int, file string) ci.Text {
	text := t.text
	text.File, text.Anchors = file, slices.Clone(text.Anchors)
	for i := range text.Anchors {
		if anchor := &text.Anchors[i]; anchor.ReportLine != 0 {
			anchor.ReportLine += line - t.line
		} else {
			anchor.Line += line - t.line
		}
	}
	return text
}

// begin starts another element's text, at a line of the file.
func (t *xmlText) begin(line int) {
	if t.line == 0 {
		t.line, t.kept.TailBytes = line, parse.MaxOutput
		return
	}
	t.addEscaped([]byte("&#10;"))
}

func (t *xmlText) addEscaped(p []byte) {
	if t == nil {
		return
	}
	if t.pending = append(t.pending, p...); len(t.pending) > maxPendingBytes {
		t.decode()
	}
}

func (t *xmlText) addLiteral(p []byte) {
	if t == nil {
		return
	}
	t.decode()
	_, _ = t.kept.Write(p)
}

func (t *xmlText) decode() {
	literalBreaks := t.kept.Breaks() + bytes.Count(t.pending, []byte("\n"))
	_, _ = t.kept.Write(unescape(t.pending))
	t.escapedBreaks = t.escapedBreaks || t.kept.Breaks() > literalBreaks
	t.pending, t.decoded = t.pending[:0], true
}

// repeats reports whether two texts were written alike, and are still undecoded.
func (t *xmlText) repeats(other *xmlText) bool {
	return !t.decoded && !other.decoded && bytes.Equal(t.pending, other.pending)
}

// take returns the text, and starts afresh.
func (t *xmlText) take(file string) ci.Text {
	if t.line == 0 {
		return ci.Text{}
	}
	defer t.drop()
	if t.decoded || len(t.pending) > maxRepeatedBytes {
		return t.finish(file)
	}
	if t.last.text.Body == "" || !bytes.Equal(t.pending, t.last.written) {
		t.last.written, t.last.line = append(t.last.written[:0], t.pending...), t.line
		t.last.text = t.finish(file)
	}
	return t.last.at(t.line, file)
}

func (t *xmlText) finish(file string) ci.Text {
	t.decode()
	var text ci.Text
	if t.escapedBreaks {
		text = parse.OnOneLine(t.kept.Text(1), t.line)
	} else {
		text = t.kept.Text(t.line)
	}
	text.File = file
	return parse.TrimBlankLines(text)
}

func (t *xmlText) drop() {
	if t.line != 0 {
		t.kept.Reset()
		t.pending, t.line, t.escapedBreaks, t.decoded = t.pending[:0], 0, false, false
	}
}

// unescape decodes entities in place. It leaves alone those that it does not
// know, a document's own among them, so that no text can expand.
func unescape(p []byte) []byte {
	out := p[:0]
	for {
		i := bytes.IndexByte(p, '&')
		if i < 0 {
			return append(out, p...)
		}
		out, p = append(out, p[:i]...), p[i:]
		r, n := entity(p[:min(len(p), maxEntityBytes)])
		out, p = utf8.AppendRune(out, r), p[n:]
	}
}

// entity returns the character that p opens with, and the length of its spelling.
func entity(p []byte) (rune, int) {
	end := bytes.IndexByte(p, ';')
	if end < 0 {
		return '&', 1
	}
	switch name := p[1:end]; string(name) {
	case "#xA":
		return '\n', end + 1
	case "quot", "#34":
		return '"', end + 1
	case "apos", "#39":
		return '\'', end + 1
	case "lt":
		return '<', end + 1
	case "gt":
		return '>', end + 1
	case "amp":
		return '&', end + 1
	default:
		digits, numeric := bytes.CutPrefix(name, []byte("#"))
		base := 10
		if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
			digits, base = hex, 16
		}
		if code, err := strconv.ParseUint(string(digits), base, 21); numeric && err == nil {
			return rune(code), end + 1
		}
		return '&', 1
	}
}
