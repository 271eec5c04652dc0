package history

import (
	"reflect"
	"sync"
)

// These bound the memory that readers with ever new questions can tie up.
const (
	maxMemos   = 64
	maxDetails = 512
)

type memo struct {
	mu      sync.Mutex
	answers map[any]*memoised
	clock   uint64
}

type memoised struct {
	answer any
	// used is when it was last asked for, by the memo's clock.
	used uint64
}

// Memo computes an answer once per snapshot and key, however many readers ask at
// once. Give each question a key type of its own. Callers must not change the answer.
func Memo[Key comparable, Answer any](s *Snapshot, key Key, compute func() Answer) Answer {
	return recall(&s.memo, maxMemos, key, compute)
}

// MemoDetail is Memo for a small answer about one group, test or the like. However
// many of those are asked for, they push out none of Memo's.
func MemoDetail[Key comparable, Answer any](s *Snapshot, key Key, compute func() Answer) Answer {
	return recall(&s.details, maxDetails, key, compute)
}

func recall[Answer any](m *memo, limit int, key any, compute func() Answer) Answer {
	m.mu.Lock()
	entry := m.answers[key]
	if entry == nil {
		m.makeRoom(limit)
		entry = &memoised{answer: sync.OnceValue(compute)}
		m.answers[key] = entry
	}
	m.clock++
	entry.used = m.clock
	m.mu.Unlock()
	return entry.answer.(func() Answer)()
}

// makeRoom drops the answer that was not asked for longest. One whose key has
// no fields stays: there are few of those, and other answers build on them.
func (m *memo) makeRoom(limit int) {
	if m.answers == nil {
		m.answers = map[any]*memoised{}
	}
	if len(m.answers) < limit {
		return
	}
	var oldest any
	for key, entry := range m.answers {
		if reflect.TypeOf(key).Size() > 0 && (oldest == nil || entry.used < m.answers[oldest].used) {
			oldest = key
		}
	}
	delete(m.answers, oldest)
}
