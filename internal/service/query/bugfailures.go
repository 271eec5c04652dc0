package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// BugFailures lists a bug's failures, newest first.
func (s *Service) BugFailures(ctx context.Context, id int64, page Page) (List[Failure], error) {
	v, board, err := s.bugBoard(ctx)
	if err != nil {
		return List[Failure]{}, err
	}
	known, found := board.find(id)
	if !found {
		return List[Failure]{}, notFound("bug", id)
	}
	totals, err := v.totalsOf(ctx, board.pasts, board.list, known.Bug)
	if err != nil {
		return List[Failure]{}, err
	}
	past := totals[0]
	in, err := v.scope(ctx, history.Filter{}, func(v *view) (days []segment.Day, err error) {
		// A run can end some days after it starts.
		first, last := segment.DayOf(past.First)-segment.Week, segment.DayOf(past.Last)+1
		return slicex.Map(v.between(first, last), func(day segment.Summary) segment.Day { return day.Day }), nil
	})
	if err != nil {
		return List[Failure]{}, err
	}
	type question struct{ bug, pasts stamp }
	ofBug := question{board.list.stamps[id], board.pasts.Stamp}
	// Until retention takes a run, the older weeks have as many as the bug's own totals.
	var countOlder counter
	counted := !past.Missing && in.window.from == v.liveFrom && !slices.ContainsFunc(v.days, segment.Summary.HasExpired)
	if counted {
		countOlder = uncounted
	}
	list, err := pageBack(in, ofBug, countOlder, page, func(part *scope) (listing[Failure], error) {
		failures, err := remember(part, ofBug, func() (*bugFailures, error) {
			window, err := v.gatherer(ctx, part.window, board.list, known.Bug)
			if err != nil {
				return nil, err
			}
			return newBugFailures(window.gather(known.Bug, past)), nil
		})
		if err != nil {
			return listing[Failure]{}, err
		}
		return failureListing(failures.runs, func(f history.Failure) bool { return failures.indexes.Contains(uint32(f.Index())) }), nil
	})
	if counted {
		list.Total += past.Failures
	}
	return list, cmp.Or(err, s.addHeadlines(ctx, list.Items))
}

// bugFailures is a bug's failures in one snapshot, and those of their runs that retention has not taken.
type bugFailures struct {
	runs    []*history.Run
	indexes *roaring.Bitmap
}

func newBugFailures(e *bug.Evidence) *bugFailures {
	found := &bugFailures{indexes: roaring.New()}
	found.runs = slicex.Map(slicex.Filter(e.Hits(), func(hit bug.Hit) bool { return !hit.Run.Expired }), func(hit bug.Hit) *history.Run { return hit.Run })
	for failure := range e.Failures.All() {
		found.indexes.Add(uint32(failure.Index()))
	}
	return found
}
