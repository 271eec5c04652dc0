package query

import (
	"context"
	"encoding/binary"
	"runtime"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
	"golang.org/x/sync/errgroup"
)

// dayMatches is store.Matches in a quarter of the room: each pattern's failures in order, as the varints of their differences.
type dayMatches map[store.PatternID][]byte

func packMatches(matches store.Matches) (packed dayMatches, size int) {
	packed = make(dayMatches, len(matches))
	var list []byte
	for id, failures := range matches {
		slices.Sort(failures)
		list = list[:0]
		var before history.FailureID
		for _, failure := range failures {
			list, before = binary.AppendUvarint(list, uint64(failure-before)), failure
		}
		if len(list) > 0 {
			packed[id], size = slices.Clone(list), size+50+len(list)
		}
	}
	return packed, size
}

func (m dayMatches) appendTo(failures []history.FailureID, pattern store.PatternID) []history.FailureID {
	var id history.FailureID
	for list := m[pattern]; len(list) > 0; {
		step, length := binary.Uvarint(list)
		id += history.FailureID(step)
		failures, list = append(failures, id), list[length:]
	}
	return failures
}

// gatherer applies bugs to one window.
type gatherer struct {
	*window
	matches []dayMatches
}

// gatherer is for some of a list's bugs. It reads the matches of the list's patterns only if one of those bugs has one.
func (v *view) gatherer(ctx context.Context, in *window, list *bugList, bugs ...*history.Bug) (*gatherer, error) {
	g := &gatherer{window: in}
	if !slices.ContainsFunc(bugs, func(filed *history.Bug) bool { return filed.Match.Pattern != "" }) {
		return g, nil
	}
	g.matches = make([]dayMatches, len(in.segments))
	var days errgroup.Group
	days.SetLimit(runtime.GOMAXPROCS(0))
	for i, day := range in.segments {
		// Older weeks are read one after another, and must not push the live window's matches out.
		kept := v.matches
		if day.Day < segment.DayOf(v.service.Now()).Monday()-liveDays {
			kept = v.olderMatches
		}
		days.Go(func() (err error) {
			g.matches[i], err = kept.Get(day.Day, uint64(list.ofPatterns.with(day.Revision)), func() (dayMatches, int, error) {
				matches, err := v.service.store.Matches(ctx, day, list.patterns)
				packed, size := packMatches(matches)
				return packed, 1 + size/100, err
			})
			return err
		})
	}
	return g, days.Wait()
}

func (g *gatherer) gather(filed *history.Bug, past *bug.Totals) *bug.Evidence {
	found := bug.Found{Tests: testsNamed(g.Snapshot, filed.Match.Test)}
	if pattern := filed.Match.Pattern; pattern != "" {
		id := store.PatternIDOf(pattern)
		size := 0
		for _, day := range g.matches {
			size += len(day[id])
		}
		// None takes less than a byte.
		found.Lines = make([]history.FailureID, 0, size)
		for _, day := range g.matches {
			found.Lines = day.appendTo(found.Lines, id)
		}
	}
	return bug.Gather(g.Snapshot, filed, found, past)
}
