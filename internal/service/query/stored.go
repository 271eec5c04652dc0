package query

import (
	"cmp"
	"context"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// stored is how much the database holds, over all time.
type stored struct {
	runs, results, failures int
	// groups counts only those of the newest weeks that have a run.
	groups int
	newest time.Time
	// pending counts the work on history that is not done yet. It is known only where nothing was tolerated.
	pending int
	// recounting says that the older weeks are part of that.
	recounting bool
}

// stored can lack the runs of the last tolerated seconds.
func (s *Service) stored(ctx context.Context, tolerated time.Duration) (all stored, err error) {
	exact, behind := tolerated == 0, false
	// Where runs are slow to take in, that is left to Follow, and counts as pending.
	if have := s.current.Load(); exact && have != nil && s.following.Load() && s.slowToBuild(have.edition) {
		revision, err := s.store.Revision(ctx)
		if err != nil {
			return all, err
		}
		tolerated, behind = maxStale, !have.revision.Covers(revision)
	}
	v, err := s.view(ctx, tolerated)
	if err != nil {
		return all, err
	}
	var total segment.Counts
	for _, day := range v.days {
		counts, err := v.storedOn(ctx, day)
		if err != nil {
			return all, err
		}
		total = total.Plus(counts)
	}
	if all = (stored{runs: int(total.Runs), results: int(total.Results), failures: int(total.Failures)}); total.Newest > 0 {
		all.newest = time.UnixMicro(total.Newest).UTC()
	}
	newest, err := v.newestRuns(ctx)
	if err != nil {
		return all, err
	}
	type groupsKey struct{}
	all.groups = history.Memo(newest.Snapshot, groupsKey{}, func() int {
		return len(slicex.Filter(newest.Groups, func(group *history.Group) bool { return newestKept(group.Failures).Exists() }))
	})
	if all.recounting = v.olderWaits(); behind {
		all.pending = 1
	}
	if !exact || behind {
		return all, nil
	}
	board, err := v.board(ctx)
	if err != nil {
		return all, err
	}
	if all.pending = board.uncounted + s.pendingSuspects(newest.Snapshot); all.recounting {
		all.pending++
		wake(s.olderChanged)
	}
	if board.states.From != v.bugsStamp(board.pasts) {
		all.pending++
		wake(s.bugsAwaited)
	}
	return all, nil
}

// newestRuns returns the live window, or if that is empty the one that holds the newest day.
func (v *view) newestRuns(ctx context.Context) (*window, error) {
	if len(v.days) == 0 {
		return v.live(ctx)
	}
	return v.windowOf(ctx, v.days[len(v.days)-1].Day)
}

// storedOn reads a day's runs only where some of them may be of excluded jobs.
func (v *view) storedOn(ctx context.Context, day segment.Summary) (segment.Counts, error) {
	if v.service.jobs.Excludes() {
		type dayKey segment.Day
		var err error
		day, err = remembered(v.sums, dayKey(day.Day), stamp(day.Revision), func() (segment.Summary, int, error) {
			included, err := keptTotals(ctx, v, "included", day.Day, v.daysStamp(day.Day, day.Day+1), func() (*segment.Summary, error) {
				loaded, err := v.segments.Load(ctx, []segment.Summary{day})
				if err != nil {
					return nil, err
				}
				return new(segment.Summarise(slicex.Filter(loaded[0].Records, func(record *history.Record) bool { return !record.Info.Excluded }))), nil
			})
			return *cmp.Or(included, &day), 2, err
		})
		if err != nil {
			return segment.Counts{}, err
		}
	}
	if v.public {
		return day.StoredPublic, nil
	}
	return day.Stored, nil
}
