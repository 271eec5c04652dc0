package history

import (
	"slices"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
)

func (o *Overlay) index(records []*Record, tests Catalog) *Snapshot {
	s := &Snapshot{
		Catalog: tests, Overlay: o, table: &table{},
		byID: make(map[RunID]*Run, len(records)), byJob: map[string]int32{}, byPull: map[ci.PullRef][]*Run{},
	}
	s.forget()
	s.indexRuns(records)
	s.indexFailures()
	s.byTest = sync.OnceValue(func() func(int) Failures {
		return s.table.listsBy(s.Len(), func(c *cell) int32 { return s.Number(c.Test) - 1 })
	})
	return s
}

func (s *Snapshot) indexRuns(records []*Record) {
	records = slices.DeleteFunc(slices.Clone(records), func(record *Record) bool { return record.Info.Excluded })
	if !slices.IsSortedFunc(records, CompareRecords) {
		slices.SortFunc(records, CompareRecords)
	}
	runs, rosters := make([]Run, len(records)), map[Roster]int32{}
	s.table.runs, s.Runs = runs, make([]*Run, len(records))
	for i, record := range records {
		run := &runs[i]
		*run = Run{
			Record: record, In: s, table: s.table, Started: record.Started, Finished: record.Finished, ID: record.ID, Job: record.Job, Result: record.Result,
			Expired: record.Expired, merged: record.Merged(), red: record.Result.Failed(),
			Index: int32(i), JobIndex: Number(s.byJob, record.Job), firstFailure: int32(s.Failures),
		}
		run.conclusive = record.Result != ci.RunAborted && !record.Misdated
		run.judgesTests = run.conclusive && !record.Aggregated
		if s.longest = max(s.longest, run.Finished.Sub(run.Started)); i == 0 || run.Finished.Before(s.firstFinished) {
			s.firstFinished = run.Finished
		}
		s.Runs[i], s.byID[run.ID] = run, run
		if int(run.JobIndex) == len(s.Jobs) {
			s.Jobs = append(s.Jobs, nil)
		}
		s.Jobs[run.JobIndex] = append(s.Jobs[run.JobIndex], run)
		roster := Roster{run.Listed, run.Skipped, run.JobIndex}
		if run.RosterIndex = Number(rosters, roster); int(run.RosterIndex) == len(s.Rosters) {
			s.Rosters = append(s.Rosters, roster)
		}
		if pull, ok := run.Pull(); ok {
			pull = FoldPull(pull)
			earlier := s.byPull[pull]
			if run.PullNumber = int32(len(s.byPull) + 1); earlier != nil {
				run.PullNumber = earlier[0].PullNumber
			}
			s.byPull[pull] = append(earlier, run)
		}
		s.Failures, s.private = s.Failures+len(run.Stored), s.private || record.Private
	}
}

// reading is a dictionary as one snapshot reads it.
type reading struct {
	// firstClass and groups are places in the table.
	firstClass int32
	groups     []int32
	bits       []bits
}

func (s *Snapshot) indexFailures() {
	t, readings := s.table, s.readDictionaries()
	t.cells = make([]cell, s.Failures)
	// Counting apart from the groups keeps the pass within the processor's cache.
	counts := make([]struct{ all, blocking int32 }, len(t.groups))
	for _, run := range s.Runs {
		if run.cells = t.cells[run.firstFailure:][:len(run.Stored)]; len(run.cells) > 0 {
			s.readFailures(run, readings[run.Dictionary])
		}
		for i := range run.cells {
			c := &run.cells[i]
			if count := &counts[c.group]; c.Counted() {
				if count.all++; count.all == 1 {
					t.groups[c.group].Index, s.Groups = int32(len(s.Groups)), append(s.Groups, &t.groups[c.group])
				}
				if c.Blocks() {
					count.blocking++
				}
			}
		}
	}
	failuresOf := t.listsBy(len(t.groups), func(c *cell) int32 {
		if !c.Counted() {
			return -1
		}
		return c.group
	})
	for i := range t.groups {
		t.groups[i].Failures, t.groups[i].Blocking, s.Blocking = failuresOf(i), counts[i].blocking, s.Blocking+int(counts[i].blocking)
	}
}

// readDictionaries fills the table's classes and groups. A group can be left with no failure, since a filter can leave runs out.
func (s *Snapshot) readDictionaries() map[*Dictionary]reading {
	t, readings := s.table, map[*Dictionary]reading{}
	s.byGroup = make(map[ci.GroupID]int32, s.Failures/24)
	var ids []ci.GroupID
	placeOf := func(id ci.GroupID) int32 { return Intern(s.byGroup, &ids, s.CurrentGroup(id)) }
	for _, run := range s.Runs {
		if len(run.Stored) == 0 || readings[run.Dictionary].groups != nil {
			continue
		}
		read := reading{int32(len(t.classes)), slicex.Map(run.Dictionary.Groups, placeOf), make([]bits, len(run.Dictionary.Classes))}
		for i := range read.bits {
			read.bits[i] = bitsOf(&run.Dictionary.Classes[i])
		}
		t.classes, readings[run.Dictionary] = append(t.classes, run.Dictionary.Classes...), read
	}
	t.groups = slicex.Map(ids, func(id ci.GroupID) Group { return Group{ID: id} })
	return readings
}

func (s *Snapshot) readFailures(run *Run, read reading) {
	var unset bits
	if !run.red {
		unset = blocks
	}
	for position, row := range run.Stored {
		test := row.Test
		if len(s.aliases) > 0 {
			test = s.CurrentTest(test)
		}
		if s.Number(test) == 0 {
			test = 0
		}
		run.renumbered = run.renumbered || int(row.Ordinal) != position
		run.cells[position] = cell{run.Index, read.groups[row.Group], read.firstClass + row.Class, traits{test, read.bits[row.Class]&^unset | bits(position)<<positionShift}}
	}
	for _, position := range run.unlisted {
		run.cells[position].bits &^= listed
	}
}

// storedAs returns the group that holds the failures stored under an id, or nil.
func (s *Snapshot) storedAs(id ci.GroupID) *Group {
	if place, known := s.byGroup[s.CurrentGroup(id)]; known {
		return &s.table.groups[place]
	}
	return nil
}
