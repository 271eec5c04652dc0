package history

import (
	"slices"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
)

func (o *Overlay) index(records []*Record, tests Catalog) *Snapshot {
	s := &Snapshot{Catalog: tests, Overlay: o, table: &table{}}
	s.forget()
	s.listRuns(records)
	// The two fill different fields.
	Together(s.indexFailures, s.indexRuns)
	s.byTest = sync.OnceValue(s.indexTests)
	return s
}

func (s *Snapshot) listRuns(records []*Record) {
	records = slices.DeleteFunc(slices.Clone(records), func(record *Record) bool { return record.Info.Excluded })
	if !slices.IsSortedFunc(records, CompareRecords) {
		slices.SortFunc(records, CompareRecords)
	}
	s.table.runs, s.Runs = make([]Run, len(records)), make([]*Run, len(records))
	for i, record := range records {
		run := &s.table.runs[i]
		run.Record, run.In, run.table, run.Index, run.firstFailure, run.red = record, s, s.table, int32(i), int32(s.Failures), record.Result.Failed()
		s.Runs[i], s.Failures = run, s.Failures+len(record.Stored)
	}
}

func (s *Snapshot) indexRuns() {
	s.byID, s.byJob, s.byPull = make(map[RunID]int32, len(s.Runs)), map[string]int32{}, make(map[ci.PullRef][]*Run, len(s.Runs)/8)
	rosters := map[Roster]int32{}
	for i, run := range s.Runs {
		record := run.Record
		run.Started, run.Finished, run.ID, run.Job, run.Branch, run.Result = record.Started, record.Finished, record.ID, record.Job, record.Branch, record.Result
		run.Expired, run.merged, run.conclusive = record.Expired, record.Merged(), record.Result != ci.RunAborted && !record.Misdated
		run.judgesTests, s.private = run.conclusive && !record.Aggregated, s.private || record.Private
		if s.longest = max(s.longest, run.Finished.Sub(run.Started)); i == 0 || run.Finished.Before(s.firstFinished) {
			s.firstFinished = run.Finished
		}
		if s.byID[run.ID], run.JobIndex = run.Index, Number(s.byJob, run.Job); int(run.JobIndex) == len(s.Jobs) {
			s.Jobs = append(s.Jobs, nil)
		}
		s.Jobs[run.JobIndex] = append(s.Jobs[run.JobIndex], run)
		run.RosterIndex = Intern(rosters, &s.Rosters, Roster{run.Listed, run.Skipped, run.JobIndex})
		if pull, ok := run.Pull(); ok {
			pull = FoldPull(pull)
			earlier := s.byPull[pull]
			if run.PullNumber = int32(len(s.byPull) + 1); earlier != nil {
				run.PullNumber = earlier[0].PullNumber
			}
			s.byPull[pull] = append(earlier, run)
		}
	}
}

// reading is a dictionary as one snapshot reads it.
type reading struct {
	// firstClass is a place in the table.
	firstClass int32
	bits       []bits
	// groups holds one more than the Index of each that has been met.
	groups []int32
}

// groupCounter numbers groups as they are met. It counts apart from them, which keeps the pass within the processor's cache.
type groupCounter struct {
	ids           []ci.GroupID
	all, blocking []int32
}

func (s *Snapshot) indexFailures() {
	t, readings := s.table, map[*Dictionary]reading{}
	t.cells, s.byGroup = make([]Cell, s.Failures), make(map[ci.GroupID]int32, s.Failures/24)
	var met groupCounter
	for _, run := range s.Runs {
		if run.cells = t.cells[run.firstFailure:][:len(run.Stored)]; len(run.cells) == 0 {
			continue
		}
		read, known := readings[run.Dictionary]
		if classes := run.Dictionary.Classes; !known {
			read = reading{int32(len(t.classes)), slicex.Map(classes, bitsOf), make([]int32, len(run.Dictionary.Groups))}
			t.classes, readings[run.Dictionary] = append(t.classes, classes...), read
		}
		s.readFailures(run, read, &met)
	}
	// The groups that have only wrappers come after all others.
	s.Groups = make([]*Group, len(met.ids))
	for _, index := range s.wrappers {
		c := &t.cells[index]
		c.Group = s.meet(&met, s.Runs[c.Run].StoredAt(c.Position()).Group)
	}
	t.groups = slicex.Map(met.ids, func(id ci.GroupID) Group { return Group{ID: id} })
	byGroup := t.newLists(met.all)
	for i := range t.cells {
		if c := &t.cells[i]; c.Counted() {
			byGroup.add(c.Group, i)
		}
	}
	for i := range s.Groups {
		group := &t.groups[i]
		s.Groups[i], group.Index, group.Failures, group.Blocking = group, int32(i), byGroup.get(int32(i)), met.blocking[i]
		s.Blocking += int(group.Blocking)
	}
}

func (s *Snapshot) readFailures(run *Run, read reading, met *groupCounter) {
	var unset bits
	if !run.red {
		unset = blocks
	}
	for position, row := range run.Stored {
		c := Cell{Run: run.Index, class: read.firstClass + row.Class, traits: traits{row.Test, read.bits[row.Class]&^unset | bits(position)<<positionShift}}
		if len(s.aliases) > 0 {
			c.Test = s.CurrentTest(c.Test)
		}
		if s.Number(c.Test) == 0 {
			c.Test = 0
		}
		if int(row.Ordinal) != position {
			run.renumbered = true
		}
		if c.Counted() {
			if read.groups[row.Group] == 0 {
				read.groups[row.Group] = s.meet(met, run.Dictionary.Groups[row.Group]) + 1
			}
			c.Group = read.groups[row.Group] - 1
			met.all[c.Group]++
		} else {
			s.wrappers = append(s.wrappers, run.firstFailure+int32(position))
		}
		if run.cells[position] = c; c.Blocks() {
			met.blocking[c.Group]++
			run.blocking++
		}
	}
	for _, position := range run.Unlisted {
		run.cells[position].bits &^= listed
	}
}

// meet returns the number of the group that holds the failures stored under an id.
func (s *Snapshot) meet(met *groupCounter, id ci.GroupID) int32 {
	number := Intern(s.byGroup, &met.ids, s.CurrentGroup(id))
	if len(met.all) < len(met.ids) {
		met.all, met.blocking = append(met.all, 0), append(met.blocking, 0)
	}
	return number
}

func (s *Snapshot) indexTests() lists {
	cells, sizes := s.table.cells, make([]int32, s.Len()+1)
	for i := range cells {
		sizes[s.Number(cells[i].Test)]++
	}
	byTest := s.table.newLists(sizes)
	for i := range cells {
		byTest.add(s.Number(cells[i].Test), i)
	}
	return byTest
}

// storedAs returns the group that holds the failures stored under an id, or nil.
func (s *Snapshot) storedAs(id ci.GroupID) *Group {
	if place, known := s.byGroup[s.CurrentGroup(id)]; known {
		return &s.table.groups[place]
	}
	return nil
}
