package history

import "sync"

// maxMemos bounds the memory that readers with ever new filters can tie up.
const maxMemos = 64

type memo struct {
	mu      sync.Mutex
	answers map[any]any
}

// Memo computes an answer once per snapshot and key, however many readers ask at
// once. Give each question a key type of its own. Callers must not change the answer.
func Memo[Key comparable, Answer any](s *Snapshot, key Key, compute func() Answer) Answer {
	s.memo.mu.Lock()
	answer, known := s.memo.answers[key].(func() Answer)
	if !known {
		if s.memo.answers == nil || len(s.memo.answers) >= maxMemos {
			s.memo.answers = map[any]any{}
		}
		answer = sync.OnceValue(compute)
		s.memo.answers[key] = answer
	}
	s.memo.mu.Unlock()
	return answer()
}
