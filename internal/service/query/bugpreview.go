package query

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// patternTime bounds the search for a bug's pattern, which is repeated for every new run. Tests shorten it.
var patternTime = time.Minute

var errSlowPattern = invalid("match.pattern", "it takes over a minute to look for; give it a longer literal part")

// PreviewBug returns what a bug would match, and stores no bug. Where there is much
// history it covers only the last few weeks, and says that the rest is still to be counted.
func (s *Service) PreviewBug(ctx context.Context, fields history.BugFields) (*BugDetail, error) {
	v, err := s.view(ctx, maxStale)
	if err != nil {
		return nil, err
	}
	live, err := v.live(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := v.bugList(ctx)
	if err != nil {
		return nil, err
	}
	filed := &history.Bug{BugFields: fields, CreatedAt: v.now, UpdatedAt: v.now}
	list, err := stored.with(filed)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, patternTime, errSlowPattern)
	defer cancel()
	all := &pasts{}
	in, err := v.gatherer(limited, live, list, filed)
	if err == nil && v.quickToCount() {
		all, err = v.count(limited, all, list, list.bugs)
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(limited), err)
	}
	totals, err := v.totalsOf(ctx, all, list, filed)
	if err != nil {
		return nil, err
	}
	return v.bugDetail(ctx, knownBug{filed, newBugState(in.gather(filed, totals[0]), &live.Catalog, v.now)})
}

// with returns a list of one bug that is not stored. It keeps the others' patterns, so that their matches stay stored.
func (l *bugList) with(filed *history.Bug) (*bugList, error) {
	list := &bugList{bugs: []*history.Bug{filed}, stamps: map[int64]stamp{filed.ID: stampOfBug(filed)}, patterns: l.patterns, ofPatterns: l.ofPatterns}
	id := store.PatternIDOf(filed.Match.Pattern)
	if filed.Match.Pattern == "" || l.patterns[id] != nil {
		return list, nil
	}
	pattern, err := search.CompileText(filed.Match.Pattern)
	if err != nil {
		return nil, invalid("match.pattern", "%v", err)
	}
	list.patterns, list.ofPatterns = maps.Clone(l.patterns), l.ofPatterns+stamp(id)
	list.patterns[id] = pattern
	return list, nil
}
