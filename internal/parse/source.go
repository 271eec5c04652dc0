// Package parse turns the files of a run into typed facts. It touches no
// network, database or clock, and its memory does not grow with a file's size.
package parse

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes is the default limit on a file's size, after inflating.
const MaxFileBytes = 4 << 30

// headBytes is how much of a file decides its kind.
const headBytes = 8 << 10

// declarationBytes is how much of a file decides its encoding.
const declarationBytes = 80

// readBytes is how much is asked of a file at once.
const readBytes = 32 << 10

// ErrTooLarge is the cause of the Damage of a file that passes its size limit.
var ErrTooLarge = errors.New("the file is too large")

// Damage is a fault in a file's content. Whatever could be read is returned
// beside it. Any other error from this package is the reader's own.
type Damage struct {
	File string
	// Line is zero where no line is to blame.
	Line  int
	Cause error
}

func (d *Damage) Error() string {
	if d.Line == 0 {
		return fmt.Sprintf("%s: %v", d.File, d.Cause)
	}
	return fmt.Sprintf("%s:%d: %v", d.File, d.Line, d.Cause)
}

func (d *Damage) Unwrap() error { return d.Cause }

// Source is a file being read as UTF-8, inflated if it is gzipped. Read it
// once, with Text or as an io.Reader.
type Source struct {
	name string
	// raw and decoded tell a failed read, which is worth a retry, from bad content.
	raw, decoded quietReader
	content      io.LimitedReader
	limit        int64
	reader       *bufio.Reader
}

// quietReader keeps a reader's error to itself, and just ends there.
type quietReader struct {
	r   io.Reader
	err error
}

func (q *quietReader) Read(p []byte) (n int, err error) {
	if q.err == nil {
		n, q.err = q.r.Read(p)
	}
	if q.err != nil {
		err = io.EOF
	}
	return n, err
}

func (q *quietReader) failed() bool { return q.err != nil && q.err != io.EOF } //nolint:errorlint // a wrapped EOF is a cut connection

// Open starts reading a file of at most limit bytes, counted after inflating.
func Open(r io.Reader, name string, limit int64) *Source {
	s := &Source{name: name, raw: quietReader{r: r}, limit: limit}
	// Larger reads go past this buffer, which is only for looking ahead.
	buffered := bufio.NewReaderSize(&s.raw, declarationBytes)
	// A bucket can gzip a file that was gzipped already.
	for range 2 {
		if head, _ := buffered.Peek(2); string(head) != "\x1f\x8b" {
			break
		}
		inflated, err := gzip.NewReader(bufio.NewReaderSize(buffered, readBytes))
		if err != nil {
			s.decoded.err = err
			break
		}
		buffered = bufio.NewReaderSize(inflated, declarationBytes)
	}
	s.decoded.r = asUTF8(buffered)
	s.content = io.LimitedReader{R: &s.decoded, N: limit + 1}
	s.reader = bufio.NewReaderSize(&s.content, readBytes)
	return s
}

// xmlCodePage matches an XML declaration that names a single-byte encoding.
var xmlCodePage = regexp.MustCompile(`(?i)^<\?xml[^>]* encoding=["']((?:iso-8859|windows)-\d+)`)

// asUTF8 decodes a file by its byte order mark, or as a report declares. Anything else is UTF-8 already.
func asUTF8(r *bufio.Reader) io.Reader {
	head, _ := r.Peek(declarationBytes)
	// No mark starts with an ASCII byte.
	if len(head) > 0 && head[0] >= utf8.RuneSelf {
		return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	}
	if match := xmlCodePage.FindSubmatch(head); match != nil {
		if named, err := htmlindex.Get(string(match[1])); err == nil {
			return named.NewDecoder().Reader(r)
		}
	}
	return r
}

// Name returns the file's name.
func (s *Source) Name() string { return s.name }

// Read gives the file's content, and just ends where Err has more to say.
func (s *Source) Read(p []byte) (int, error) { return s.reader.Read(p) }

// Empty reports, once the file is read, whether it had no content.
func (s *Source) Empty() bool { return s.content.N > s.limit }

// Err says why reading ended before the end of the file, if it did.
func (s *Source) Err() error {
	switch {
	case s.raw.failed():
		return fmt.Errorf("reading %s: %w", s.name, s.raw.err)
	case s.content.N <= 0:
		return &Damage{File: s.name, Cause: fmt.Errorf("%w: the limit is %d MiB, inflated", ErrTooLarge, s.limit>>20)}
	case s.decoded.failed():
		return &Damage{File: s.name, Cause: fmt.Errorf("the gzip data is damaged (%w); kept what came before", s.decoded.err)}
	}
	return nil
}
