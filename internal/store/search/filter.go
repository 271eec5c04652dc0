package search

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// Filters are stored, so the gram length, the symbols and the hash never change.
const (
	gramLength     = 4
	minFilterWords = 4
	maxFilterWords = 1 << 13
	// textPerWord keeps a filter within a sixteenth of its text.
	textPerWord = 128
	// maxFill is the percentage of set bits up to which a filter may be halved.
	maxFill = 45
)

// NewFilter returns a bit set of the text's 4-grams, for Pattern.MayMatch. It
// takes at most a sixteenth of the text's size, and from 32 bytes to 64 KiB.
func NewFilter(text string) []byte {
	text = withoutOddFolds(text)
	size := min(max(len(text)/textPerWord, minFilterWords), maxFilterWords)
	words := make([]uint64, 1<<(bits.Len(uint(size))-1))
	mask := uint32(len(words) - 1)
	var gram uint32
	for i := range len(text) {
		gram = gram<<8 | uint32(symbols[text[i]])
		bit := hash(gram)
		words[bit>>6&mask] |= 1 << (bit & 63)
	}
	words = shrink(words)
	filter := make([]byte, 0, 8*len(words))
	for _, word := range words {
		filter = binary.LittleEndian.AppendUint64(filter, word)
	}
	return filter
}

// shrink halves a sparse bit set, which is what a repetitive text gives.
func shrink(words []uint64) []uint64 {
	for len(words) > minFilterWords {
		low, high := words[:len(words)/2], words[len(words)/2:]
		set := 0
		for i := range low {
			set += bits.OnesCount64(low[i] | high[i])
		}
		if 100*set > maxFill*64*len(low) {
			break
		}
		for i := range low {
			low[i] |= high[i]
		}
		words = low
	}
	return words
}

// gramBits returns the bits that a filter has if its text holds the literal.
func gramBits(literal string) []uint32 {
	set := make([]uint32, 0, max(len(literal)-gramLength+1, 0))
	var gram uint32
	for i := range len(literal) {
		gram = gram<<8 | uint32(symbols[literal[i]])
		if i >= gramLength-1 {
			set = append(set, hash(gram))
		}
	}
	return set
}

func hasBits(filter []byte, set []uint32) bool {
	mask := uint32(len(filter) - 1)
	for _, bit := range set {
		if filter[bit>>3&mask]&(1<<(bit&7)) == 0 {
			return false
		}
	}
	return true
}

func hash(gram uint32) uint32 { return uint32(uint64(gram) * 0x9e3779b97f4a7c15 >> 40) }

// symbols folds case, and makes all digits one: times and addresses would
// otherwise set most of a log's bits.
var symbols = func() (table [256]byte) {
	for i := range table {
		table[i] = lower(byte(i))
	}
	copy(table['0':], "0000000000")
	return table
}()

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

func lowerASCII(text string) string {
	lowered := []byte(text)
	for i, b := range lowered {
		lowered[i] = lower(b)
	}
	return string(lowered)
}

// These are the only letters outside ASCII whose case folds into it.
const (
	kelvin = "\u212a"
	longS  = "\u017f"
)

func withoutOddFolds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, kelvin, "k"), longS, "s")
}

func hasOddFold(text string) bool {
	return strings.Contains(text, kelvin) || strings.Contains(text, longS)
}
