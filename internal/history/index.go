package history

import (
	"slices"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

func (o *Overlay) index(records []*Record, tests Catalog) *Snapshot {
	s := &Snapshot{
		Catalog: tests, Overlay: o,
		byID: make(map[RunID]*Run, len(records)), byJob: map[string]int32{}, byPull: map[ci.PullRef][]*Run{},
	}
	s.forget()
	s.indexRuns(records)
	s.indexFailures()
	s.byTest = sync.OnceValue(s.indexTests)
	return s
}

func (s *Snapshot) indexRuns(records []*Record) {
	records = slices.DeleteFunc(slices.Clone(records), func(record *Record) bool { return record.Info.Excluded })
	if !slices.IsSortedFunc(records, CompareRecords) {
		slices.SortFunc(records, CompareRecords)
	}
	runs, rosters := make([]Run, len(records)), map[Roster]int32{}
	s.Runs = make([]*Run, len(records))
	for i, record := range records {
		run := &runs[i]
		*run = Run{
			Record: record, In: s, Started: record.Started, Finished: record.Finished, ID: record.ID, Job: record.Job, Result: record.Result,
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
	bits []bits
	// groups is filled as they are met, since a filter can leave some out.
	groups []*Group
}

// indexFailures counts before it fills, so that a few large arrays hold everything.
func (s *Snapshot) indexFailures() {
	all, readings := make([]Failure, s.Failures), map[*Dictionary]reading{}
	s.byGroup = make(map[ci.GroupID]*Group, s.Failures/24)
	for _, run := range s.Runs {
		if len(run.Stored) == 0 {
			continue
		}
		read, known := readings[run.Dictionary]
		if !known {
			read = reading{make([]bits, len(run.Dictionary.Classes)), make([]*Group, len(run.Dictionary.Groups))}
			for i := range read.bits {
				read.bits[i] = bitsOf(&run.Dictionary.Classes[i])
			}
			readings[run.Dictionary] = read
		}
		run.Failures = slices.Clip(all[run.firstFailure:][:len(run.Stored)])
		s.readFailures(run, read)
	}
	free := make([]*Failure, len(all))
	for _, group := range s.Groups {
		group.Failures, free = free[:0:group.size], free[group.size:]
	}
	for i := range all {
		if failure := &all[i]; failure.Counted() {
			failure.Group.Failures = append(failure.Group.Failures, failure)
		}
	}
}

func (s *Snapshot) readFailures(run *Run, read reading) {
	var unset bits
	if !run.red {
		unset = blocks
	}
	for position, row := range run.Stored {
		group, test := read.groups[row.Group], row.Test
		if group == nil {
			group = s.groupFor(run.Dictionary.Groups[row.Group])
			read.groups[row.Group] = group
		}
		if len(s.aliases) > 0 {
			test = s.CurrentTest(test)
		}
		if s.Number(test) == 0 {
			test = 0
		}
		run.renumbered = run.renumbered || int(row.Ordinal) != position
		failure := &run.Failures[position]
		*failure = Failure{&run.Dictionary.Classes[row.Class], run, group, test, read.bits[row.Class]&^unset | bits(position)<<positionShift}
		if !failure.Counted() {
			continue
		}
		if failure.Blocks() {
			group.Blocking, s.Blocking = group.Blocking+1, s.Blocking+1
		}
		if group.size++; group.size == 1 {
			group.Index, s.Groups = int32(len(s.Groups)), append(s.Groups, group)
		}
	}
	for _, position := range run.unlisted {
		run.Failures[position].bits &^= listed
	}
}

// groupFor keeps a merged group under each of its ids, which saves following the merges each time.
func (s *Snapshot) groupFor(id ci.GroupID) *Group {
	group := s.byGroup[id]
	if group == nil {
		current := s.CurrentGroup(id)
		if group = s.byGroup[current]; group == nil {
			group = &Group{ID: current}
		}
		s.byGroup[id], s.byGroup[current] = group, group
	}
	return group
}

func (s *Snapshot) indexTests() [][]*Failure {
	sizes := make([]int32, s.Len()+1)
	for _, run := range s.Runs {
		for i := range run.Failures {
			sizes[s.Number(run.Failures[i].Test)]++
		}
	}
	byTest, free := make([][]*Failure, len(sizes)), make([]*Failure, s.Failures)
	for number, size := range sizes {
		byTest[number], free = free[:0:size], free[size:]
	}
	for _, run := range s.Runs {
		for i := range run.Failures {
			number := s.Number(run.Failures[i].Test)
			byTest[number] = append(byTest[number], &run.Failures[i])
		}
	}
	byTest[0] = nil
	return byTest
}
