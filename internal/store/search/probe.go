package search

import "strings"

// commonBytes lists the bytes of CI logs, the most frequent first.
const commonBytes = " e0tosrani1-c2dlp:/.u3m45\"86f97gbkhv=y_,w"

// probe finds a literal, in any case, by one of its bytes in one case, since
// looking for a single byte is many times faster than looking for a string.
type probe struct {
	literal string
	index   int
	target  byte
}

func newProbes(literals []string) []probe {
	var probes []probe
	for _, literal := range literals {
		rarest := 0
		for i := range len(literal) {
			if rarity(literal[i]) > rarity(literal[rarest]) {
				rarest = i
			}
		}
		target := literal[rarest]
		probes = append(probes, probe{literal, rarest, target})
		if 'a' <= target && target <= 'z' {
			probes = append(probes, probe{literal, rarest, target - 'a' + 'A'})
		}
	}
	return probes
}

func rarity(b byte) int {
	if i := strings.IndexByte(commonBytes, b); i >= 0 {
		return i
	}
	return len(commonBytes)
}

// find returns where the literal first starts in text[from:], or len(text).
func (p probe) find(text string, from int) int {
	for last := len(text) - len(p.literal); from <= last; from++ {
		skip := strings.IndexByte(text[from+p.index:last+p.index+1], p.target)
		if skip < 0 {
			break
		}
		from += skip
		if hasLowerPrefix(text[from:], p.literal) {
			return from
		}
	}
	return len(text)
}

func hasLowerPrefix(text, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if lower(text[i]) != prefix[i] {
			return false
		}
	}
	return true
}

// sweep runs probes through one text, from its start to its end.
type sweep struct {
	text   string
	probes []probe
	found  []int
}

func newSweep(text string, probes []probe) *sweep {
	s := &sweep{text: text, probes: probes, found: make([]int, len(probes))}
	for i := range s.found {
		s.found[i] = -1
	}
	return s
}

// next returns the first offset, at or after from, on a line that may match.
func (s *sweep) next(from int) int {
	if len(s.probes) == 0 {
		return from
	}
	first := len(s.text)
	for i, p := range s.probes {
		if s.found[i] < from {
			s.found[i] = p.find(s.text, from)
		}
		first = min(first, s.found[i])
	}
	return first
}
