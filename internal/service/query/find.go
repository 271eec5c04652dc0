package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// find looks something up in the live window, and else on the days that the store gives for it, newest first.
// A link from another server can be seconds ahead of this one, so it then tries the newest edition.
// What the store does not know costs no more than asking it.
func find[Found comparable](ctx context.Context, s *Service, lookUp func(*history.Snapshot) Found, days func(*view) ([]segment.Day, error)) (*history.Snapshot, Found, error) {
	var none Found
	for _, tolerated := range []time.Duration{maxStale, 0} {
		v, err := s.view(ctx, tolerated)
		if err != nil {
			return nil, none, err
		}
		live, err := v.live(ctx)
		if err != nil {
			return nil, none, err
		}
		if found := lookUp(live.Snapshot); found != none {
			return live.Snapshot, found, nil
		}
		candidates, err := days(v)
		if err != nil || len(candidates) == 0 {
			return nil, none, err
		}
		for _, week := range slices.Compact(slicex.Map(candidates, segment.Day.Monday)) {
			window, err := v.windowOf(ctx, week)
			if err != nil {
				return nil, none, err
			}
			if found := lookUp(window.Snapshot); found != none {
				return window.Snapshot, found, nil
			}
		}
	}
	return nil, none, nil
}

// daysOfRuns returns a function that gives the days of some stored runs, newest first.
func daysOfRuns(ctx context.Context, keys store.RunKeys) func(*view) ([]segment.Day, error) {
	return func(v *view) ([]segment.Day, error) {
		runs, err := v.service.store.FindRuns(ctx, keys, IsPublicOnly(ctx))
		return slicex.Map(runs, func(run store.RunDay) segment.Day { return run.Day }), err
	}
}

// daysOf returns the days on which a stored run has one of the keys, newest first.
func (v *view) daysOf(ctx context.Context, keys ...segment.Key) (days []segment.Day, err error) {
	found, err := v.service.store.DaysOf(ctx, keys, v.public)
	for _, day := range slices.Backward(found) {
		if day.Marks&segment.Stored != 0 {
			days = append(days, day.Day)
		}
	}
	return slices.Compact(days), err
}

// keysOf returns the keys of every stored group that an id stands for.
func (v *view) keysOf(id ci.GroupID) (keys []segment.Key) {
	for _, successor := range v.overlay.Lineage(id) {
		keys = append(keys, slicex.Map(v.overlay.Parts(successor), segment.GroupKey)...)
	}
	return keys
}

// findRun follows a run that was merged into a copy of it.
func (s *Service) findRun(ctx context.Context, id history.RunID) (*history.Snapshot, *history.Run, error) {
	snapshot, run, err := find(ctx, s, func(snapshot *history.Snapshot) *history.Run {
		if run := snapshot.Run(id); run != nil && !run.Expired {
			return run
		}
		return nil
	}, daysOfRuns(ctx, store.RunKeys{ID: id}))
	if run != nil || err != nil {
		return snapshot, run, err
	}
	if current, err := s.store.CurrentRun(ctx, id); err == nil && current != id {
		return s.findRun(ctx, current)
	} else if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, nil, err
	}
	return nil, nil, notFound("run", id)
}

// findFailure follows a failure that a later reading replaced.
func (s *Service) findFailure(ctx context.Context, id history.FailureID) (*history.Snapshot, history.Failure, error) {
	current := id
	snapshot, failure, err := find(ctx, s, func(snapshot *history.Snapshot) history.Failure {
		if failure := snapshot.Failure(current); failure.Exists() && !failure.Run.Expired {
			return failure
		}
		return history.Failure{}
	}, func(v *view) (days []segment.Day, err error) {
		if current, err = s.store.CurrentFailure(ctx, id); errors.Is(err, ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return daysOfRuns(ctx, store.RunKeys{ID: current.Run()})(v)
	})
	if !failure.Exists() && err == nil {
		err = notFound("failure", id)
	}
	return snapshot, failure, err
}

// findGroup returns a group in the newest snapshot in which retention has left it a failure.
func (s *Service) findGroup(ctx context.Context, id ci.GroupID) (*history.Snapshot, *history.Group, error) {
	snapshot, group, err := find(ctx, s, func(snapshot *history.Snapshot) *history.Group {
		groups := snapshot.GroupsOf(id)
		if at := slices.IndexFunc(groups, func(group *history.Group) bool { return newestKept(group.Failures).Exists() }); at >= 0 {
			return groups[at]
		}
		return nil
	}, func(v *view) ([]segment.Day, error) {
		days, err := v.daysOf(ctx, v.keysOf(id)...)
		if len(days) > 0 || err != nil {
			return days, err
		}
		// Its first run may be in no segment yet.
		if stored, err := s.store.HasGroup(ctx, id); !stored {
			return nil, err
		}
		return []segment.Day{v.liveFrom}, nil
	})
	if group == nil && err == nil {
		err = notFound("group", id)
	}
	return snapshot, group, err
}

// newestKept returns the newest of the failures that retention has not taken, or none.
func newestKept(failures history.Failures) history.Failure {
	return history.Find(failures.Backward(), func(f history.Failure) bool { return !f.Run.Expired })
}

// whileItLasted returns the filter under which the snapshot of a scope holds a group that is over:
// all time, or where that is too much for one snapshot, the weeks up to the group's last run.
func (s *Service) whileItLasted(ctx context.Context, id ci.GroupID, f Filter) (Filter, error) {
	f.Since = AllTime
	snapshot, group, err := s.findGroup(ctx, id)
	if err != nil {
		return f, err
	}
	v, err := s.view(ctx, maxStale)
	if err != nil {
		return f, err
	}
	if segment.DayOf(snapshot.Runs[0].Started) < v.widen() && f.Until == "" {
		last := newestKept(group.Failures).Run
		f.Since, f.Until = DefaultSince, (segment.DayOf(last.Finished) + 1).Start().Format(time.DateOnly)
	}
	return f, nil
}

// CurrentGroups checks that groups exist, and returns a function that follows merges without the database.
func (s *Service) CurrentGroups(ctx context.Context, existing ...ci.GroupID) (store.CurrentGroup, error) {
	found := map[ci.GroupID]ci.GroupID{}
	for _, id := range existing {
		_, group, err := s.findGroup(ctx, id)
		if err != nil {
			return nil, err
		}
		found[id] = group.ID
	}
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	current := currentIn(snapshot)
	return func(id ci.GroupID) ci.GroupID { return cmp.Or(found[id], current(id)) }, nil
}

func currentIn(snapshot *history.Snapshot) store.CurrentGroup {
	return func(id ci.GroupID) ci.GroupID {
		if group := snapshot.Group(id); group != nil {
			return group.ID
		}
		return snapshot.CurrentGroup(id)
	}
}
