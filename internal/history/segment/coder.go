package segment

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// Coder packs values that are too small and too many for gob, which describes its types anew in each.
// It either writes or reads, so that one method of a type lists its fields for both.
type Coder struct {
	// Names lists the texts that were written. Values hold only their places, so it must be kept with them.
	Names []string

	numbers map[string]int32
	bytes   []byte
	reading bool
	damaged bool
}

// Coded is a type that a Coder can write and read.
type Coded interface{ Code(*Coder) }

// Write returns a value's bytes.
func (c *Coder) Write(value Coded) []byte {
	if c.numbers == nil {
		c.numbers = map[string]int32{}
	}
	c.bytes, c.reading = c.bytes[:0], false
	value.Code(c)
	return slices.Clone(c.bytes)
}

// Read fills a zero value from its bytes, and reports whether they were whole.
func (c *Coder) Read(bytes []byte, value Coded) bool {
	c.bytes, c.reading, c.damaged = bytes, true, false
	value.Code(c)
	return !c.damaged && len(c.bytes) == 0
}

// Int codes whole numbers.
func Int[N ~int | ~int32 | ~int64 | ~uint8 | ~uint32](c *Coder, numbers ...*N) {
	for _, n := range numbers {
		if !c.reading {
			c.bytes = binary.AppendVarint(c.bytes, int64(*n))
		} else if value, length := binary.Varint(c.bytes); length > 0 {
			*n, c.bytes = N(value), c.bytes[length:]
		} else {
			c.damaged = true
		}
	}
}

// Name codes texts, of which there must be few different ones.
func Name[Text ~string](c *Coder, texts ...*Text) {
	for _, text := range texts {
		var place int32
		if !c.reading {
			place = history.Intern(c.numbers, &c.Names, string(*text))
		}
		if Int(c, &place); uint(place) >= uint(len(c.Names)) {
			c.damaged = true
		} else if c.reading {
			*text = Text(c.Names[place])
		}
	}
}

// Flags codes several in one number.
func Flags(c *Coder, flags ...*bool) {
	var set int
	for i, flag := range flags {
		if *flag {
			set |= 1 << i
		}
	}
	if Int(c, &set); c.reading {
		for i, flag := range flags {
			*flag = set>>i&1 != 0
		}
	}
}

// Time codes a moment to the microsecond, and reads it in UTC.
func Time(c *Coder, at *time.Time) {
	micros := at.UnixMicro()
	if Int(c, &micros); c.reading {
		*at = time.UnixMicro(micros).UTC()
	}
}

// Float codes a fraction.
func Float(c *Coder, f *float32) {
	bits := math.Float32bits(*f)
	if Int(c, &bits); c.reading {
		*f = math.Float32frombits(bits)
	}
}

// Bytes codes them as they are. What it reads points into the coded bytes.
func Bytes(c *Coder, bytes *[]byte) {
	n := len(*bytes)
	switch Int(c, &n); {
	case !c.reading:
		c.bytes = append(c.bytes, *bytes...)
	case uint(n) > uint(len(c.bytes)):
		c.damaged = true
	case n > 0:
		*bytes, c.bytes = c.bytes[:n:n], c.bytes[n:]
	}
}

// List codes each item, which must take at least a byte.
func List[Item any](c *Coder, items *[]Item, code func(*Item)) {
	n := len(*items)
	if Int(c, &n); c.reading && uint(n) > uint(len(c.bytes)) {
		c.damaged = true
		return
	}
	if c.reading && n > 0 {
		*items = make([]Item, n)
	}
	for i := range *items {
		code(&(*items)[i])
	}
}
