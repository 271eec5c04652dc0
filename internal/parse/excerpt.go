package parse

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse/literal"
	"github.com/flotsam-ci/flotsam/internal/parse/redact"
)

const (
	pageBytes = 16 << 10
	// lookAhead is how many pages before leaving the tail a page is searched, so
	// that a marker can still claim the pages that lead up to it.
	lookAhead = 6
	// maxCutLine is the most that is dropped to make a cut fall between lines.
	maxCutLine = 1024
)

// page is a stretch of a text.
type page struct {
	data []byte
	// number is the page's place in the text, and breaks the line breaks before it.
	number, breaks int
	claimed        bool
}

var sparePages = sync.Pool{New: func() any { return &page{data: make([]byte, 0, pageBytes)} }}

// Collector is a writer that keeps a bounded part of a text of any length: its
// first page, its tail, and the pages around markers in between.
//
// Each marker has its own quota of pages, half for its first occurrences and
// half for its last. So a line that repeats a million times cannot crowd out
// one that is printed once.
type Collector struct {
	// TailBytes is how much of the end is kept. A text of up to WholeBytes is kept whole.
	TailBytes, WholeBytes int

	tail   []*page
	first  *page
	claims [][]*page // by marker
	// pages and breaks count all that was written, searched the pages looked at.
	pages, breaks, searched int
}

// Breaks counts the line breaks written so far.
func (e *Collector) Breaks() int { return e.breaks }

// Write never fails.
func (e *Collector) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(e.tail) == 0 || len(e.tail[len(e.tail)-1].data) == pageBytes {
			e.addPage()
		}
		last := e.tail[len(e.tail)-1]
		n := min(len(rest), pageBytes-len(last.data))
		last.data = append(last.data, rest[:n]...)
		e.breaks += bytes.Count(rest[:n], []byte("\n"))
		rest = rest[n:]
	}
	return len(p), nil
}

func (e *Collector) addPage() {
	for e.pages*pageBytes > e.WholeBytes && len(e.tail)*pageBytes > e.TailBytes {
		oldest := e.tail[0]
		for ; e.searched <= oldest.number+lookAhead; e.searched++ {
			e.search(e.searched - oldest.number)
		}
		e.tail = e.tail[1:]
		if oldest.number == 0 {
			e.first = oldest
		} else if !oldest.claimed {
			sparePages.Put(oldest)
		}
	}
	next := sparePages.Get().(*page)
	*next = page{data: next.data[:0], number: e.pages, breaks: e.breaks}
	e.tail = append(e.tail, next)
	e.pages++
}

// search lets each marker that starts in tail[i] claim the pages around it.
func (e *Collector) search(i int) {
	markers, words := markerSet()
	if e.claims == nil {
		e.claims = make([][]*page, len(markers))
	}
	const overlap = 64 // more than any marker's length
	seam := slices.Concat(e.tail[i].data[pageBytes-overlap:], e.tail[i+1].data[:overlap])
	for _, data := range [...][]byte{e.tail[i].data, seam} {
		for offset, index := range literal.Matches(words, data) {
			m, claims := markers[index], e.claims[index]
			if len(claims) > 0 && claims[len(claims)-1] == e.tail[i+1] || !m.anyCase && string(data[offset:offset+len(m.word)]) != m.word {
				continue
			}
			half := max(m.pagesBefore+2, e.TailBytes/pageBytes/m.share/2)
			for _, p := range e.tail[max(0, i-m.pagesBefore) : i+2] {
				if len(claims) > 0 && p.number <= claims[len(claims)-1].number {
					continue
				}
				if len(claims) == 2*half {
					claims = slices.Delete(claims, half, half+1)
				}
				claims, p.claimed = append(claims, p), true
			}
			e.claims[index] = claims
		}
	}
}

// keptPages returns the pages to keep, in order. Claims take at most half as
// much again as the tail, and the weightier markers choose first.
func (e *Collector) keptPages() []*page {
	if e.first == nil {
		return e.tail
	}
	earlier := map[int]*page{0: e.first}
	budget := max(e.TailBytes/2, MaxOutput) / pageBytes
	for _, claims := range e.claims {
		for _, p := range slices.Backward(claims) {
			if p.number < e.tail[0].number && len(earlier) < budget {
				earlier[p.number] = p
			}
		}
	}
	pages := slices.Clone(e.tail)
	for _, p := range earlier {
		pages = append(pages, p)
	}
	slices.SortFunc(pages, func(a, b *page) int { return cmp.Compare(a.number, b.number) })
	return pages
}

// stretches yields each run of kept pages that has no gap in it.
func (e *Collector) stretches() iter.Seq[[]*page] {
	return func(yield func([]*page) bool) {
		for pages := e.keptPages(); len(pages) > 0; {
			n := 1
			for n < len(pages) && pages[n].number == pages[n-1].number+1 {
				n++
			}
			if !yield(pages[:n]) {
				return
			}
			pages = pages[n:]
		}
	}
}

// Text returns what was kept, cleaned, unwrapped and redacted, and empties the
// Collector. The text's first line is line firstLine of its file.
func (e *Collector) Text(firstLine int) ci.Text {
	if log, blankLines, ok := e.jsonString(); ok {
		e.Reset()
		_, _ = e.Write([]byte(log))
		return OnOneLine(e.Text(1), firstLine+blankLines)
	}
	var text ci.Text
	var body textBuilder
	stretches := slices.Collect(e.stretches())
	for _, pages := range stretches {
		body.size += sizeOf(pages) + 1
	}
	for i, pages := range stretches {
		if i > 0 {
			body.add("\n")
			body.lines++
		}
		anchor := ci.Anchor{Offset: len(body.text), Line: firstLine + pages[0].breaks}
		anchor.Line += e.writeStretch(&body, pages)
		text.Anchors = append(text.Anchors, anchor)
	}
	text.Body = body.text
	e.Reset()
	return body.events.regroup(text)
}

// textBuilder is a text on its way out of a Collector.
type textBuilder struct {
	text string
	// size is about how long the text will be.
	size   int
	pieces strings.Builder
	// lines counts the line breaks so far, those that wait to be written too.
	lines  int
	events goEvents
}

// add copies nothing while there is only one piece, as in most texts.
func (b *textBuilder) add(piece string) {
	if b.text == "" {
		b.text = piece
		return
	}
	if b.pieces.Len() == 0 {
		b.pieces.Grow(b.size)
		b.pieces.WriteString(b.text)
	}
	b.pieces.WriteString(piece)
	b.text = b.pieces.String()
}

// jsonString returns the text where all of it was written as one string of JSON,
// as it is when copied from an API's answer, and how many blank lines precede it.
func (e *Collector) jsonString() (text string, blankLines int, ok bool) {
	const mostBlankLines = 20
	if e.breaks > mostBlankLines || e.first != nil || len(e.tail) == 0 || !bytes.HasPrefix(bytes.TrimSpace(e.tail[0].data), []byte(`"`)) {
		return "", 0, false
	}
	written := concatenate("", e.tail)
	err := json.Unmarshal([]byte(clean(written, false)), &text, jsontext.AllowInvalidUTF8(true))
	before, _, _ := strings.Cut(written, `"`)
	return text, strings.Count(before, "\n"), err == nil && strings.Contains(text, "\n")
}

// OnOneLine marks a text as one whose line breaks are escaped in its file, which
// therefore holds all of it on one line.
func OnOneLine(text ci.Text, line int) ci.Text {
	for i := range text.Anchors {
		text.Anchors[i].ReportLine = line
	}
	return text
}

// writeStretch cleans, unwraps and redacts pages into body, and returns how many lines it
// dropped from their start. It goes a batch at a time, since each step may copy its input.
func (e *Collector) writeStretch(body *textBuilder, pages []*page) (droppedLines int) {
	const batchPages, overlap = 32, 32 << 10
	// unread is the unfinished line of the batch before. Its last lines wait in redacted,
	// to be redacted again with what follows: a secret's name and value may lie on two.
	var unread, redacted string
	for batch := range slices.Chunk(pages, batchPages) {
		raw := concatenate(unread, batch)
		if batch[0] == pages[0] && batch[0].number > 0 {
			whole := dropCutStart(raw)
			raw, droppedLines = whole, strings.Count(raw[:len(raw)-len(whole)], "\n")
		}
		switch last := batch[len(batch)-1]; {
		case last != pages[len(pages)-1]:
			end := wholeLength(raw)
			raw, unread = raw[:end], raw[end:]
		case last.number < e.pages-1:
			raw = dropCutEnd(raw)
		}
		done := max(0, len(redacted)-overlap)
		body.add(redacted[:done])
		plain := body.events.decode(unwrap(clean(raw, e.breaks == 0)), body.lines)
		body.lines += strings.Count(plain, "\n")
		redacted = redact.String(redacted[done:] + plain)
	}
	body.add(redacted)
	return droppedLines
}

// wholeLength returns how much of s is whole lines, or failing that whole words or characters.
func wholeLength(s string) int {
	from := len(s) - pageBytes
	end := cmp.Or(strings.LastIndexByte(s[from:], '\n')+1, strings.LastIndexByte(s[from:], ' ')+1)
	if end == 0 {
		return len(strings.TrimRightFunc(s[from:], isCutRune)) + from
	}
	return from + end
}

// Reset drops what was written.
func (e *Collector) Reset() {
	for _, p := range e.tail {
		sparePages.Put(p)
	}
	clear(e.tail)
	*e = Collector{TailBytes: e.TailBytes, WholeBytes: e.WholeBytes, tail: e.tail[:0]}
}

func sizeOf(pages []*page) int { return (len(pages)-1)*pageBytes + len(pages[len(pages)-1].data) }

func concatenate(start string, pages []*page) string {
	var all strings.Builder
	all.Grow(len(start) + sizeOf(pages))
	all.WriteString(start)
	for _, p := range pages {
		all.Write(p.data)
	}
	return all.String()
}

// dropCutStart drops the remains of a cut line from the start of s, or failing
// that of a cut word: half a secret is no longer recognised as one.
func dropCutStart(s string) string {
	start := s[:min(len(s), maxCutLine)]
	return strings.TrimLeftFunc(s[cmp.Or(strings.IndexByte(start, '\n')+1, strings.IndexByte(start, ' ')+1):], isCutRune)
}

// dropCutEnd does the same at the end of s.
func dropCutEnd(s string) string {
	from := max(0, len(s)-maxCutLine)
	if i := cmp.Or(strings.LastIndexByte(s[from:], '\n')+1, strings.LastIndexByte(s[from:], ' ')+1); i > 0 {
		return s[:from+i-1]
	}
	return strings.TrimRightFunc(s, isCutRune)
}

func isCutRune(r rune) bool { return r == '\uFFFD' }
