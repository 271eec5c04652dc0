package history

import (
	"reflect"

	"github.com/flotsam-ci/flotsam/internal/history/cache"
)

// These bound the memory that readers with ever new questions can tie up.
const (
	maxMemos   = 64
	maxLarge   = 6
	maxDetails = 2048
)

// Memo computes an answer once per snapshot and key, however many readers ask at once.
// Give each question a key type of its own. Callers must not change the answer. One whose
// key has no fields is never dropped: there are few of those, and other answers build on them.
func Memo[Key comparable, Answer any](s *Snapshot, key Key, compute func() Answer) Answer {
	return recall(s.memos, key, compute)
}

// MemoLarge is Memo for an answer with an entry for every group, incident or test.
func MemoLarge[Key comparable, Answer any](s *Snapshot, key Key, compute func() Answer) Answer {
	return recall(s.large, key, compute)
}

// MemoDetail is Memo for a small answer about one group, test or the like. However
// many of those are asked for, they push out none of Memo's.
func MemoDetail[Key comparable, Answer any](s *Snapshot, key Key, compute func() Answer) Answer {
	return recall(s.details, key, compute)
}

func recall[Key comparable, Answer any](answers *cache.Cache[any, any], key Key, compute func() Answer) Answer {
	answer, _ := answers.Get(key, 0, func() (any, int, error) { return compute(), min(1, int(reflect.TypeFor[Key]().Size())), nil })
	return answer.(Answer)
}

func (s *Snapshot) forget() {
	s.memos, s.large, s.details = cache.New[any, any](maxMemos), cache.New[any, any](maxLarge), cache.New[any, any](maxDetails)
}
