package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/klauspost/compress/zstd"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// errDamaged marks stored bytes that cannot be decoded.
var errDamaged = errors.New("the stored data is damaged")

// pageKind says what a page holds. Its values are stored.
type pageKind int16

const (
	// failurePage holds, for some failures, all their messages, then their summaries, then their details.
	failurePage pageKind = iota
	// The others hold, for each ci.Text, a span of JSON and a span of its body.
	outputPage
	logPage
	listPage
)

// A run's first page of a kind is small, since lists and searches mostly need no
// other. Each further one is larger, which compresses better.
const (
	firstPageBytes = 64 << 10
	maxPageBytes   = 1 << 20
)

func pageBytes(number int) int { return min(firstPageBytes<<(2*min(number, 4)), maxPageBytes) }

// span is a part of a page's text, and the ordinal of the failure that it belongs to.
type span struct {
	ordinal    int32
	start, end int
}

// page is texts that are compressed together. Its stored form is the text, each
// span as three varints, and the text's length in four bytes.
type page struct {
	text  string
	spans []span
	// plain is the stored form, which text is a part of.
	plain []byte
}

func (p *page) at(s span) string { return p.text[s.start:s.end] }

// pageBuilder gathers a page.
type pageBuilder struct {
	text   []byte
	spans  []span
	packed []byte
}

// spareBuilders saves growing a page's text anew for each run.
var spareBuilders = sync.Pool{New: func() any { return new(pageBuilder) }}

func newPageBuilder() *pageBuilder { return spareBuilders.Get().(*pageBuilder) }

func (b *pageBuilder) reset() { b.text, b.spans = b.text[:0], b.spans[:0] }

func (b *pageBuilder) release() {
	b.reset()
	spareBuilders.Put(b)
}

func (b *pageBuilder) add(ordinal int32, text string) span {
	added := span{ordinal, len(b.text), len(b.text) + len(text)}
	b.text, b.spans = append(b.text, text...), append(b.spans, added)
	return added
}

// join appends another builder's text and spans.
func (b *pageBuilder) join(other *pageBuilder) {
	for _, s := range other.spans {
		b.spans = append(b.spans, span{s.ordinal, s.start + len(b.text), s.end + len(b.text)})
	}
	b.text = append(b.text, other.text...)
}

// Both constructors fail only on bad options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(2*maxPageBytes))
		return encoder
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(1<<30))
		return decoder
	})
)

func (b *pageBuilder) compress() []byte {
	plain, previous := b.text, 0
	for _, s := range b.spans {
		plain = binary.AppendVarint(plain, int64(s.ordinal))
		plain = binary.AppendVarint(plain, int64(s.start-previous))
		plain = binary.AppendVarint(plain, int64(s.end-s.start))
		previous = s.end
	}
	plain = binary.LittleEndian.AppendUint32(plain, uint32(len(b.text)))
	// Given no room, the encoder would allocate as much as the page has.
	b.text, b.packed = plain[:len(b.text)], encoder().EncodeAll(plain, b.packed[:0])
	return bytes.Clone(b.packed)
}

func decompress(buffer, packed []byte) ([]byte, error) {
	plain, err := decoder().DecodeAll(packed, buffer[:0])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return plain, nil
}

// open decodes a page, and overwrites what p held.
func (p *page) open(packed []byte) error {
	plain, err := decompress(p.plain, packed)
	if err != nil {
		return err
	}
	end := len(plain) - 4
	if end < 0 || int(binary.LittleEndian.Uint32(plain[end:])) > end {
		return errDamaged
	}
	size := int(binary.LittleEndian.Uint32(plain[end:]))
	p.plain, p.text, p.spans = plain, asString(plain[:size]), p.spans[:0]
	for numbers, previous := (varints{rest: plain[size:end]}), 0; len(numbers.rest) > 0; {
		s := span{ordinal: int32(numbers.next()), start: previous + numbers.next()}
		s.end = s.start + numbers.next()
		if numbers.bad || s.start < 0 || s.end < s.start || s.end > size {
			return errDamaged
		}
		p.spans, previous = append(p.spans, s), s.end
	}
	return nil
}

var durationsAsNumbers = jsonv1.FormatDurationAsNano(true)

// decodeSpan reads the JSON in a span. The value keeps nothing of the page.
func decodeSpan[Value any](p *page, s span, value *Value) error {
	if err := json.Unmarshal(p.plain[s.start:s.end], value, durationsAsNumbers); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}

// asString saves a copy of bytes that do not change while the string is in use.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// varints reads numbers until they end or one is bad.
type varints struct {
	rest []byte
	bad  bool
}

func (v *varints) next() int {
	number, size := binary.Varint(v.rest)
	if size <= 0 {
		v.rest, v.bad = nil, true
		return 0
	}
	v.rest = v.rest[size:]
	return int(number)
}

// ownedText is a text of a page. Its ordinal counts only for an output.
type ownedText struct {
	ordinal int32
	ci.Text
}

// textCount and the next two methods are for any page but a failurePage.
func (p *page) textCount() int  { return len(p.spans) / 2 }
func (p *page) body(i int) span { return p.spans[2*i+1] }

func (p *page) ownedText(i int) (text ownedText, err error) {
	err = decodeSpan(p, p.spans[2*i], &text.Text)
	text.ordinal, text.Body = p.body(i).ordinal, p.at(p.body(i))
	return text, err
}

// pageRows holds the columns of one run's pages, for unnest.
type pageRows struct {
	kinds                []int16
	numbers, lows, highs []int32
	filters, bodies      [][]byte
}

// add seals a page, of which a search reads the given number of bytes.
func (r *pageRows) add(kind pageKind, number int, b *pageBuilder, searched int) {
	low, high := b.spans[0].ordinal, b.spans[0].ordinal
	for _, s := range b.spans {
		low, high = min(low, s.ordinal), max(high, s.ordinal)
	}
	r.kinds, r.numbers = append(r.kinds, int16(kind)), append(r.numbers, int32(number))
	r.lows, r.highs = append(r.lows, low), append(r.highs, high)
	r.filters, r.bodies = append(r.filters, search.NewFilter(asString(b.text[:searched]))), append(r.bodies, b.compress())
}

// pageKey names a page.
type pageKey struct {
	run    history.RunID
	kind   pageKind
	number int32
}

// querier is a pool or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

var sparePages = sync.Pool{New: func() any { return new(page) }}

// eachPage lends visit the pages that a query gives as run, kind, number and body. The next
// page overwrites one, so visit must clone what it keeps. A damaged page is passed
// over, so that it spoils no list and no search.
func eachPage(rows pgx.Rows, visit func(pageKey, *page) error) error {
	p := sparePages.Get().(*page)
	defer sparePages.Put(p)
	var key pageKey
	var body pgtype.DriverBytes
	_, err := pgx.ForEachRow(rows, []any{(*int32)(&key.run), (*int16)(&key.kind), &key.number, &body}, func() error {
		err := p.open(body)
		if err == nil {
			err = visit(key, p)
		}
		if errors.Is(err, errDamaged) {
			logDamage(key.run, err)
			return nil
		}
		return err
	})
	return err
}
