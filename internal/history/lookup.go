package history

import (
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
)

// Run returns the run with this id, or nil.
func (s *Snapshot) Run(id RunID) *Run {
	if index, known := s.byID[id]; known {
		return s.Runs[index]
	}
	return nil
}

// Failure returns the failure with this id, or none.
func (s *Snapshot) Failure(id FailureID) Failure {
	run := s.Run(id.Run())
	if run == nil || id < 0 || NewFailureID(run.ID, id.Ordinal()) != id {
		return Failure{}
	}
	return run.Failure(id.Ordinal())
}

// Failure returns the run's failure with this ordinal, or none.
func (r *Run) Failure(ordinal int32) Failure {
	if int(ordinal) < len(r.cells) && !r.renumbered {
		return r.FailureAt(int(ordinal))
	}
	return Find(r.Failures(), func(f Failure) bool { return f.stored().Ordinal == ordinal })
}

// Group returns the group with this id, the one that it was merged into, or else
// the largest that newer rules moved its failures to. It is nil if none has a failure.
func (s *Snapshot) Group(id ci.GroupID) *Group {
	if groups := s.GroupsOf(id); len(groups) > 0 {
		return groups[0]
	}
	return nil
}

// AllGroups also counts the groups that have only wrappers.
func (s *Snapshot) AllGroups() int { return len(s.table.groups) }

// GroupsOf returns every group that an id stands for.
func (s *Snapshot) GroupsOf(id ci.GroupID) (groups []*Group) {
	for _, id := range s.Lineage(id) {
		if group := s.storedAs(id); group != nil && group.Failures.Len() > 0 && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}

// JobNames returns every job that has a run, sorted.
func (s *Snapshot) JobNames() []string { return slices.Sorted(maps.Keys(s.byJob)) }

// RunsOfJob returns a job's runs.
func (s *Snapshot) RunsOfJob(job string) []*Run {
	if index, known := s.byJob[job]; known {
		return s.Jobs[index]
	}
	return nil
}

// RunsOfPull returns the runs that tested a pull request, at all of its commits.
func (s *Snapshot) RunsOfPull(pull ci.PullRef) []*Run { return s.byPull[FoldPull(pull)] }

// TestsNamed returns the current ids of the tests with this undecorated name.
func (s *Snapshot) TestsNamed(name string) []TestID {
	return slices.Compact(slices.Sorted(slices.Values(slicex.Map(s.Named(name), s.CurrentTest))))
}

// FailuresOfTest returns the failures of every kind under a current test id.
// A run can hold several, from different suites or steps.
func (s *Snapshot) FailuresOfTest(id TestID) Failures {
	if byTest, number := s.byTest(), s.Number(id); number > 0 {
		return byTest.get(number)
	}
	return Failures{}
}

// Presence reports whether a run's reports list a test, under any of its names,
// and whether the test ran there.
func (s *Snapshot) Presence(run *Run, id TestID) (listed, ran bool) {
	return s.PresenceAmong(run.Listed, run.Skipped, id)
}

// PresenceIn is Presence for all the runs of a roster.
func (s *Snapshot) PresenceIn(roster int32, id TestID) (listed, ran bool) {
	return s.PresenceAmong(s.Rosters[roster].Listed, s.Rosters[roster].Skipped, id)
}

// PresenceAmong is Presence for the sets of any run.
func (o *Overlay) PresenceAmong(all, skipped *roaring.Bitmap, id TestID) (listed, ran bool) {
	look := func(id TestID) {
		if all.Contains(uint32(id)) {
			listed, ran = true, ran || !skipped.Contains(uint32(id))
		}
	}
	look(id)
	for _, former := range o.formerly[id] {
		look(former)
	}
	return listed, ran
}

// NeedsNoChange reports whether a failure shows that its cause strikes sound code:
// it is on merged code, a flake, or on a pull request whose same commit passed the job too.
func (s *Snapshot) NeedsNoChange(failure Failure) bool {
	run := failure.Run
	pull, onPull := run.Pull()
	return run.Merged() || failure.Flaked || onPull && slices.ContainsFunc(s.RunsOfPull(pull), func(other *Run) bool {
		return other.Job == run.Job && other.Result == ci.RunSuccess && other.Pulls[0].SHA == run.Pulls[0].SHA
	})
}

// AnyPrivate reports whether one of the failures is in a private run.
func (s *Snapshot) AnyPrivate(failures Failures) bool {
	return s.private && failures.Any(func(f Failure) bool { return f.Run.Private })
}

// Detached returns a copy of the run and of its first few failures, which keeps no
// snapshot in memory. It is In none, and its groups have only their ids.
func (r *Run) Detached(failures int) *Run {
	run, record := *r, *r.Record
	failures = min(failures, len(r.cells))
	record.Stored = slices.Clone(r.Stored[:failures])
	t := &table{cells: slices.Clone(r.cells[:failures]), groups: make([]Group, failures), classes: make([]Class, failures)}
	for i := range t.cells {
		c := &t.cells[i]
		t.groups[i].ID, t.classes[i] = r.table.groups[c.Group].ID, r.table.classes[c.class]
		c.Run, c.Group, c.class = 0, int32(i), int32(i)
	}
	run.Record, run.In, run.Outage, run.table, run.cells, run.firstFailure = &record, nil, nil, t, t.cells, 0
	t.runs = []Run{run}
	return &t.runs[0]
}

// Detached returns a copy of the failure, in a detached run.
func (f Failure) Detached() Failure { return f.Run.Detached(f.Position() + 1).FailureAt(f.Position()) }
