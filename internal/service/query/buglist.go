package query

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// bugIndex holds the bugs, and what is known of their older days. Its zero value is ready for use.
type bugIndex struct {
	// required is the highest revision of the bugs that a request has seen.
	required atomic.Int64
	mu       sync.Mutex
	list     *bugList

	// pasts, boards and clues go by a view's audience.
	pasts    [2]atomic.Pointer[pasts]
	counting sync.Mutex
	boards   [2]keptBoard

	clues [2]clueCache
}

// bugList is the bugs as of one revision, newest first.
type bugList struct {
	revision int64
	bugs     []*history.Bug
	// stamps covers, by id, what each bug's totals depend on.
	stamps   map[int64]stamp
	patterns map[store.PatternID]*search.Pattern
	// ofPatterns covers which patterns there are.
	ofPatterns stamp
}

func (index *bugIndex) require(revision int64) {
	for have := index.required.Load(); have < revision; have = index.required.Load() {
		index.required.CompareAndSwap(have, revision)
	}
}

func (v *view) bugList(ctx context.Context) (*bugList, error) {
	index, required := &v.bugs, v.bugs.required.Load()
	index.mu.Lock()
	defer index.mu.Unlock()
	earlier := cmp.Or(index.list, &bugList{revision: -1})
	if earlier.revision >= required {
		return earlier, nil
	}
	bugs, err := v.service.store.Bugs(ctx)
	if err != nil {
		return nil, err
	}
	list := &bugList{revision: required, bugs: bugs, stamps: map[int64]stamp{}, patterns: map[store.PatternID]*search.Pattern{}}
	for _, filed := range bugs {
		list.stamps[filed.ID] = stampOfBug(filed)
		id := store.PatternIDOf(filed.Match.Pattern)
		pattern := cmp.Or(list.patterns[id], earlier.patterns[id])
		if pattern == nil {
			// One that does not compile, such as the empty one, matches nothing.
			pattern, _ = search.CompileText(filed.Match.Pattern)
		}
		if pattern != nil && list.patterns[id] == nil {
			list.patterns[id], list.ofPatterns = pattern, list.ofPatterns+stamp(id)
		}
	}
	index.list = list
	return list, nil
}

func stampOfBug(filed *history.Bug) stamp {
	// These types always marshal.
	text, _ := json.Marshal(struct {
		history.Match
		history.Fix
		Groups []ci.GroupID
	}{filed.Match, filed.Fix, filed.Groups})
	return stamp(xxhash.Sum64(text)).with(filed.CreatedAt.Unix())
}
