package junit

import (
	"bytes"
	"io"
)

const (
	scanBytes = 64 << 10
	// maxTagBytes bounds one tag. A longer attribute loses its middle.
	maxTagBytes = 4 << 20
)

// xmlScanner splits XML into text and tags, where they lie in its buffer. It
// decodes nothing and reads past faults, which is what makes it many times
// faster than encoding/xml and lets it keep a damaged report.
type xmlScanner struct {
	r   io.Reader
	buf []byte
	pos int
	eof bool
	// lineNumber is the line of buf[counted].
	lineNumber, counted int
	// lostLines are the line breaks squeezed out of the current tag.
	lostLines int
	tag       xmlTag
}

// xmlTag is a start or end tag. Its slices last until the scanner moves on.
type xmlTag struct {
	attributes []xmlAttribute
	// empty marks a tag that closes itself.
	empty     bool
	malformed bool
	// openValue is the length of the value in which the buffer ended, if it did.
	openValue int
}

type xmlAttribute struct{ name, value []byte }

// attribute returns a value as it is written.
func (t *xmlTag) attribute(name string) []byte {
	for _, a := range t.attributes {
		if string(a.name) == name {
			return a.value
		}
	}
	return nil
}

func (s *xmlScanner) reset(r io.Reader) {
	if cap(s.buf) != scanBytes {
		s.buf = make([]byte, scanBytes)
	}
	*s = xmlScanner{r: r, buf: s.buf[:0], lineNumber: 1, tag: xmlTag{attributes: s.tag.attributes}}
}

// line returns the line that the scanner has reached.
func (s *xmlScanner) line() int {
	s.lineNumber += bytes.Count(s.buf[s.counted:s.pos], []byte("\n"))
	s.counted = s.pos
	return s.lineNumber
}

// fill drops what was scanned and reads more. It reports whether there was more.
func (s *xmlScanner) fill() bool {
	if s.eof {
		return false
	}
	s.line()
	rest := s.buf[s.pos:]
	if len(rest) == cap(s.buf) {
		s.buf = make([]byte, 2*len(rest))
	}
	s.buf = s.buf[:cap(s.buf)]
	kept := copy(s.buf, rest)
	n, err := io.ReadFull(s.r, s.buf[kept:])
	s.buf, s.pos, s.counted, s.eof = s.buf[:kept+n], 0, 0, err != nil
	return n > 0
}

// ahead returns what follows, at least n bytes of it unless the file ends.
func (s *xmlScanner) ahead(n int) []byte {
	if len(s.buf)-s.pos < n {
		s.fill()
	}
	return s.buf[s.pos:]
}

// text moves to the next '<' and gives the text before it to into, which may be
// nil. It reports false at the end of the file.
func (s *xmlScanner) text(into *xmlText) bool {
	for {
		rest := s.buf[s.pos:]
		i := bytes.IndexByte(rest, '<')
		n := i
		if i < 0 {
			n = len(rest)
			// An entity must not be split.
			from := max(0, n-maxEntityBytes)
			if amp := bytes.LastIndexByte(rest[from:], '&'); amp >= 0 && !s.eof {
				n = from + amp
			}
		}
		into.addEscaped(rest[:n])
		s.pos += n
		if i >= 0 {
			return true
		}
		if !s.fill() && s.pos == len(s.buf) {
			return false
		}
	}
}

// through moves past the next end and gives what precedes it to into, which may
// be nil. It reports false at the end of the file.
func (s *xmlScanner) through(end string, into *xmlText) bool {
	for {
		rest := s.buf[s.pos:]
		if i := bytes.Index(rest, []byte(end)); i >= 0 {
			into.addLiteral(rest[:i])
			s.pos += i + len(end)
			return true
		}
		n := len(rest)
		if !s.eof {
			n = max(0, n-len(end)+1)
		}
		into.addLiteral(rest[:n])
		s.pos += n
		if s.eof {
			return false
		}
		s.fill()
	}
}

// readTag reads the tag at the scanner into s.tag. Its name ends at nameEnd. It
// reports false if the file ends in the tag, or the tag is too long to be one.
func (s *xmlScanner) readTag(nameEnd int) bool {
	for {
		rest := s.buf[s.pos:]
		if n := s.tag.parse(rest, nameEnd); n > 0 {
			s.pos += n
			s.lineNumber, s.lostLines = s.lineNumber+s.lostLines, 0
			return true
		}
		if len(rest) >= maxTagBytes && !s.squeeze() || !s.fill() {
			return false
		}
	}
}

// squeeze makes room by dropping the middle of the value that fills the buffer.
func (s *xmlScanner) squeeze() bool {
	const keep = maxTagBytes / 8
	if s.tag.openValue < 4*keep {
		return false
	}
	from, to := len(s.buf)-s.tag.openValue+keep, len(s.buf)-keep
	s.lostLines += bytes.Count(s.buf[from:to], []byte("\n"))
	s.buf = append(append(s.buf[:from], ' '), s.buf[to:]...)
	return true
}

// parse reads the attributes in b from i on. It returns the tag's length, or
// zero if b ends first.
func (t *xmlTag) parse(b []byte, i int) int {
	const maxAttributes = 64
	t.attributes, t.empty, t.malformed, t.openValue = t.attributes[:0], false, false, 0
	var name []byte
	for i < len(b) {
		switch c := b[i]; {
		case c <= ' ', c == '=':
			i++
		case c == '>':
			t.empty = b[i-1] == '/'
			t.malformed = t.malformed || bytes.IndexByte(b[1:i], '<') >= 0
			return i + 1
		case c == '/':
			i++
		case c == '"', c == '\'':
			n := t.valueLength(b[i+1:], c)
			if n < 0 {
				t.openValue = len(b) - i - 1
				return 0
			}
			if len(t.attributes) < maxAttributes {
				// Set in place: copying a struct that was just built stalls the processor.
				t.attributes = append(t.attributes, xmlAttribute{})
				added := &t.attributes[len(t.attributes)-1]
				added.name, added.value = name, b[i+1:i+1+n]
			}
			name, i = nil, i+n+2
		case c == '<':
			// The tag was cut, and the next one starts here.
			t.malformed = true
			return i
		default:
			t.malformed = t.malformed || name != nil
			n := max(1, nameLength(b[i:]))
			name, i = b[i:i+n], i+n
		}
	}
	return 0
}

// valueLength returns the offset of the quote that ends a value, or -1. A quote
// that nothing of a tag follows was left unescaped, and is part of the value.
func (t *xmlTag) valueLength(b []byte, quote byte) int {
	for n := 0; ; n++ {
		i := bytes.IndexByte(b[n:], quote)
		if n += i; i < 0 || n+1 == len(b) {
			return -1
		}
		if next := b[n+1]; next <= ' ' || next == '>' || next == '/' {
			return n
		}
		if end := n + 1 + nameLength(b[n+1:]); end > n+1 && bytes.HasPrefix(b[end:], []byte{'=', quote}) {
			return n
		}
		t.malformed = true
	}
}

var isNameByte = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= 0x80 || 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= ':' || c == '_' || c == '-' || c == '.'
	}
	return table
}()

// nameLength returns the length of the XML name that b starts with.
func nameLength(b []byte) int {
	for i, c := range b {
		if !isNameByte[c] {
			return i
		}
	}
	return len(b)
}

// localName drops a namespace's prefix.
func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }
