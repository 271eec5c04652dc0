package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxStates holds a sieve's table to 256 KiB.
const maxStates = 1024

// The entries of a sieve's table that are no ordinary state.
const (
	unknown = iota
	// unsure is reached once a line may match, or is beyond the sieve.
	unsure
	matches
	firstState
)

// sieve decides most lines at one table look-up a byte, where package regexp takes
// dozens of steps. It is a DFA that grows as it is used, so one goroutine uses it
// at a time. It takes ^, $ and \b to hold everywhere, so with those it can only rule a line
// out. It is also unsure of a line that is not ASCII or needs too many states.
type sieve struct {
	program *syntax.Prog
	next    [][utf8.RuneSelf]uint16
	// threads holds, for each state, the instructions that wait for a character.
	threads [][]uint32
	states  map[string]uint16
	start   uint16
	// end is what the end of the program means.
	end uint16
}

func newSieve(program *syntax.Prog) *sieve {
	s := &sieve{
		program: program, states: map[string]uint16{}, end: matches,
		next: make([][utf8.RuneSelf]uint16, firstState), threads: make([][]uint32, firstState),
	}
	if slices.ContainsFunc(program.Inst, func(inst syntax.Inst) bool { return inst.Op == syntax.InstEmptyWidth }) {
		s.end = unsure
	}
	s.start = s.stateAt(nil)
	return s
}

// sift reports whether a line may match, and whether that answer is final.
func (s *sieve) sift(line string) (may, sure bool) {
	state := s.start
	for i := 0; i < len(line) && state >= firstState; i++ {
		char := line[i]
		if char >= utf8.RuneSelf {
			return true, false
		}
		next := s.next[state][char]
		if next == unknown {
			next = s.step(state, char)
			s.next[state][char] = next
		}
		state = next
	}
	return state < firstState, state != unsure
}

func (s *sieve) step(state uint16, char byte) uint16 {
	var moved []uint32
	for _, at := range s.threads[state] {
		if inst := &s.program.Inst[at]; inst.MatchRune(rune(char)) {
			moved = append(moved, inst.Out)
		}
	}
	return s.stateAt(moved)
}

// stateAt returns the state that waits at these instructions and, since a match may begin anywhere, at the first.
func (s *sieve) stateAt(pending []uint32) uint16 {
	var threads []uint32
	seen := make([]bool, len(s.program.Inst))
	for pending = append(pending, uint32(s.program.Start)); len(pending) > 0; {
		at := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[at] {
			continue
		}
		seen[at] = true
		switch inst := &s.program.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return s.end
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			threads = append(threads, at)
		case syntax.InstFail:
		}
	}
	slices.Sort(threads)
	var key []byte
	for _, at := range threads {
		key = binary.AppendUvarint(key, uint64(at))
	}
	if state, known := s.states[string(key)]; known {
		return state
	}
	if len(s.next) == maxStates {
		return unsure
	}
	state := uint16(len(s.next))
	s.states[string(key)], s.threads, s.next = state, append(s.threads, threads), append(s.next, [utf8.RuneSelf]uint16{})
	return state
}
