package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history/cache"
)

// Snapshot indexes the runs of some days, with corrections and second-stage verdicts
// applied. Nothing in it changes once it is made, so any number of readers can share it.
type Snapshot struct {
	Catalog
	*Overlay
	// Runs is ordered by start time, oldest first, like every list of runs or failures here.
	Runs []*Run
	// Groups holds the groups that have a counted failure.
	Groups  []*Group
	Outages []*Outage
	// Jobs holds each job's runs, and Rosters the distinct sets of tests of each job. Runs index both.
	Jobs    [][]*Run
	Rosters []Roster
	// Failures counts those of all runs, and Blocking those that helped to turn one red.
	Failures, Blocking int
	// Standings holds each failure's standing, by its Index, if the days were restored from seals.
	Standings []Standing

	table *table
	// wrappers holds places in the table.
	wrappers []int32
	// private says that one of the runs is.
	private bool
	// longest is the time that the slowest took, and firstFinished when the first ended.
	longest       time.Duration
	firstFinished time.Time
	byID          map[RunID]int32
	byJob         map[string]int32
	byPull        map[ci.PullRef][]*Run
	// byGroup holds places in the table.
	byGroup map[ci.GroupID]int32
	// byTest goes by the catalog's numbers. Many snapshots are never asked for it.
	byTest func() lists

	memos, large, details *cache.Cache[any, any]
}

// Run is a stored run within a snapshot. It repeats some of the record's fields, the most used
// first, so that a pass over many failures stays within the processor's cache.
type Run struct {
	Finished time.Time
	// Index, JobIndex and RosterIndex are places in the snapshot's Runs, Jobs and Rosters.
	Index, JobIndex, RosterIndex int32
	// PullNumber tells the snapshot's pull requests apart, from 1. It is 0 for a run of none.
	PullNumber   int32
	firstFailure int32
	// blocking counts the failures that helped to turn it red.
	blocking int32
	// amidInfra marks a mass failure that is mostly plain infra.
	amidInfra bool
	// renumbered marks a run in which a failure's ordinal is not its position, as after a second reading.
	renumbered                           bool
	Expired                              bool
	merged, red, conclusive, judgesTests bool
	// Outage is the outage that the run fell into, if any.
	Outage *Outage

	table       *table
	cells       []Cell
	Job, Branch string
	Started     time.Time
	Result      ci.RunResult
	ID          RunID
	*Record
	// In is the snapshot that holds the run.
	In *Snapshot
}

// Roster is the tests that some runs of one job list and skip. There are far
// fewer rosters than runs, so passes are counted by roster.
type Roster struct {
	Listed, Skipped *roaring.Bitmap
	Job             int32
}

// Cause returns the failure that explains a red run, or none.
func (r *Run) Cause() Failure {
	if !r.HasCause() {
		return Failure{}
	}
	return r.FailureAt(0)
}

// HasCause reports whether Cause exists, and reads no failure for that.
func (r *Run) HasCause() bool { return r.red && len(r.cells) > 0 }

// Blocking counts the failures that helped to turn the run red.
func (r *Run) Blocking() int { return int(r.blocking) }

// Conclusive reports whether a run shows how things stood at its time. A new push
// cancels a run wherever it stands, and the time of one that was dated ahead is a guess.
func (r *Run) Conclusive() bool { return r.conclusive }

// Merged reports whether the run tested only code that has landed.
func (r *Run) Merged() bool { return r.merged }

// JudgesTests reports whether a run's results say anything about its tests. An aggregator reports on other runs.
func (r *Run) JudgesTests() bool { return r.judgesTests }

// Group is the failures with one cause.
type Group struct {
	ID ci.GroupID
	// Failures leaves out wrappers.
	Failures Failures
	// Reason says why the pattern of its onset changed its label, if it did.
	Reason string
	// Index is its place in the snapshot's Groups.
	Index int32
	// Blocking counts the failures that helped to turn a run red.
	Blocking int32

	// onlyInTrouble marks a group seen only in outages and in runs amid infra.
	onlyInTrouble bool
	// partlyReal marks a merged group with a part that is not infrastructure.
	partlyReal bool
	revised    bool
}

// Has reports whether the group has a failure or a flake in the run.
func (g *Group) Has(run *Run) bool {
	at, _ := slices.BinarySearch(g.Failures.indexes, run.firstFailure)
	return at < g.Failures.Len() && int(g.Failures.indexes[at]-run.firstFailure) < len(run.cells)
}

// New builds a snapshot, and judges each run by all the others. It leaves out the runs of excluded jobs.
func New(records []*Record, tests Catalog, curation Curation) *Snapshot {
	return NewOverlay(curation).Judge(records, tests)
}

// Judge is New for corrections that are already worked out.
func (o *Overlay) Judge(records []*Record, tests Catalog) *Snapshot {
	return o.index(records, tests).judge()
}

func (s *Snapshot) judge() *Snapshot {
	s.relabel()
	s.findOutages()
	s.adjustConfidence()
	s.finish()
	return s
}

// CompareRecords orders runs by start time. Ties go by path, not by id, because
// ids follow the order of arrival.
func CompareRecords(a, b *Record) int {
	if order := a.Started.Compare(b.Started); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Source, b.Source), cmp.Compare(a.ID, b.ID))
}

// CompareRuns is CompareRecords for runs, which may be of different snapshots.
func CompareRuns(a, b *Run) int { return CompareRecords(a.Record, b.Record) }

// finish derives what follows from the final verdicts.
func (s *Snapshot) finish() {
	for _, index := range s.wrappers {
		wrapper := s.table.at(index)
		wrapper.setVerdict(wrapper.Inner().bits & verdictBits)
	}
	for id := range s.mergedAt {
		if group := s.storedAs(id); group != nil {
			group.partlyReal = hasRealPart(group)
		}
	}
}

// hasRealPart reports whether most failures of one of the groups that were merged are not excused.
func hasRealPart(group *Group) bool {
	excusedBy := map[ci.GroupID]int{}
	for failure := range group.Failures.All() {
		if failure.Infra() {
			excusedBy[failure.StoredGroup()]++
		} else {
			excusedBy[failure.StoredGroup()]--
		}
	}
	for _, margin := range excusedBy {
		if margin <= 0 {
			return true
		}
	}
	return false
}
