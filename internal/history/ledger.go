package history

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// ledger arranges a snapshot by test. It refers to runs by their place in Snapshot.Runs.
type ledger struct {
	*Snapshot
	entries []entry
	rosters []roster
	// jobs holds each job's runs that say something about their tests.
	jobs [][]int32
	// rostersOf holds each job's rosters that list a test.
	rostersOf [][]int32
	// marks holds, for each test, the runs in which it failed or flaked.
	marks [][]mark
}

// entry is what the ledger knows of a run.
type entry struct {
	// roster is noRoster for a run that says nothing about its tests.
	roster int32
	job    int32
	// place is the run's position in its job.
	place int32
	// pull numbers a presubmit's pull request from 1.
	pull int32
	// unmerged marks a run of code that has not landed.
	unmerged bool
	// once marks the only run of its pull request in its job.
	once bool
	// crowded marks a run that many tests failed.
	crowded bool
	// share is the run's hours, divided among the failures that turned it red.
	share float32
	// attempts holds the job's runs of the same commits, where there are several.
	attempts []int32
}

const noRoster = -1

// roster is the tests that some runs of one job list and skip. There are far
// fewer rosters than runs, so passes are counted by roster.
type roster struct {
	listed, skipped *roaring.Bitmap
	job             int32
}

// mark is a test's failure or flake in one run.
type mark struct {
	run, position, group int32
	outcome              ci.Outcome
	standing             Standing
	blocks               bool
}

func (s *Snapshot) ledger() *ledger {
	type ledgerKey struct{}
	return Memo(s, ledgerKey{}, func() *ledger {
		l := &ledger{Snapshot: s, entries: make([]entry, len(s.Runs))}
		l.enterRuns()
		l.enterFailures()
		l.settle()
		return l
	})
}

// judgesTests reports whether a run's results say anything about its tests. A new
// push cancels a run wherever it stands, and an aggregator reports on other runs.
func (r *Run) judgesTests() bool {
	return r.Result != ci.RunAborted && !r.Aggregated
}

func (r *Run) unmerged() bool {
	return r.Type == ci.Presubmit || r.Type == ci.Batch || len(r.Pulls) > 0
}

func (l *ledger) enterRuns() {
	type attempt struct {
		job  int32
		code string
	}
	jobs, pulls, rosters := map[string]int32{}, map[ci.PullRef]int32{}, map[roster]int32{}
	attempts, runsOfPull := map[attempt][]int32{}, map[[2]int32]int{}
	for i, run := range l.Runs {
		e := &l.entries[i]
		if !run.judgesTests() {
			e.roster = noRoster
			continue
		}
		if e.job = number(jobs, run.Job); int(e.job) == len(l.jobs) {
			l.jobs, l.rostersOf = append(l.jobs, nil), append(l.rostersOf, nil)
		}
		e.place, e.unmerged = int32(len(l.jobs[e.job])), run.unmerged()
		l.jobs[e.job] = append(l.jobs[e.job], int32(i))
		r := roster{run.Listed, run.Skipped, e.job}
		if e.roster = number(rosters, r); int(e.roster) == len(l.rosters) {
			if l.rosters = append(l.rosters, r); !r.listed.IsEmpty() {
				l.rostersOf[e.job] = append(l.rostersOf[e.job], e.roster)
			}
		}
		if pull, ok := run.Pull(); ok {
			e.pull = number(pulls, pull) + 1
			runsOfPull[[2]int32{e.job, e.pull}]++
		}
		if key := (attempt{e.job, codeUnderTest(run)}); key.code != "" {
			attempts[key] = append(attempts[key], int32(i))
		}
	}
	for i := range l.entries {
		e := &l.entries[i]
		e.once = runsOfPull[[2]int32{e.job, e.pull}] == 1
	}
	for _, runs := range attempts {
		for _, i := range runs {
			if len(runs) > 1 {
				l.entries[i].attempts = runs
			}
		}
	}
}

// number gives each distinct key the next number, from 0.
func number[Key comparable](numbers map[Key]int32, key Key) int32 {
	n, known := numbers[key]
	if !known {
		n = int32(len(numbers))
		numbers[key] = n
	}
	return n
}

// codeUnderTest names the commits that a retest would test again. It is empty for
// a periodic run, whose commit does not pin what it tests.
func codeUnderTest(run *Run) (code string) {
	if run.Type == ci.Postsubmit {
		return run.Commit
	}
	for _, pull := range run.Pulls {
		if pull.SHA == "" {
			return ""
		}
		code += pull.SHA
	}
	return code
}

func (l *ledger) enterFailures() {
	l.marks = make([][]mark, len(l.byTest))
	free := make([]mark, l.Failures)
	for test, failures := range l.byTest {
		l.marks[test], free = free[:0:len(failures)], free[len(failures):]
	}
	for i, run := range l.Runs {
		if l.entries[i].roster == noRoster {
			continue
		}
		blocking := 0
		for position := range run.Failures {
			failure := &run.Failures[position]
			if failure.Blocks() {
				blocking++
			}
			// Only a failed run's log is read, so a test found there alone has no passes to set against.
			if run.allListed || run.Listed.Contains(uint32(run.Stored[position].Test)) {
				l.enter(failure.Test, newMark(i, position, failure))
			}
		}
		l.entries[i].crowded = blocking >= massFailure
		l.entries[i].share = float32(max(0, run.Finished.Sub(run.Started).Hours())) / float32(max(1, blocking))
	}
}

func newMark(run, position int, failure *Failure) mark {
	m := mark{run: int32(run), position: int32(position), group: int32(failure.Group.index), outcome: ci.Failed, blocks: failure.Blocks()}
	if failure.Flaked {
		m.outcome = ci.Flaked
	}
	if failure.Infra() {
		m.standing = Excused
	}
	return m
}

// enter keeps the worst of a test's failures in one run.
func (l *ledger) enter(test TestID, m mark) {
	marks := l.marks[test]
	if len(marks) == 0 || marks[len(marks)-1].run != m.run {
		l.marks[test] = append(marks, m)
		return
	}
	if last := &marks[len(marks)-1]; cmp.Or(cmp.Compare(m.outcome, last.outcome), cmp.Compare(last.standing, m.standing)) > 0 {
		*last = m
	}
}

// markAt returns a test's mark in a run, or nil.
func (l *ledger) markAt(test TestID, run int32) *mark {
	marks := l.marks[test]
	if i, found := slices.BinarySearchFunc(marks, run, func(m mark, run int32) int { return int(m.run - run) }); found {
		return &marks[i]
	}
	return nil
}

func (l *ledger) failureOf(m *mark) *Failure { return &l.Runs[m.run].Failures[m.position] }

// presence is how a roster has a test.
type presence uint8

const (
	unasked presence = iota
	absent
	skipped
	ran
)

// presenceIn returns how a roster has a test, under any of its names.
func (l *ledger) presenceIn(rosterIndex int32, test TestID) presence {
	r := &l.rosters[rosterIndex]
	best := r.has(test)
	for _, former := range l.formerly[test] {
		best = max(best, r.has(former))
	}
	return best
}

func (r *roster) has(test TestID) presence {
	switch {
	case !r.listed.Contains(uint32(test)):
		return absent
	case r.skipped.Contains(uint32(test)):
		return skipped
	}
	return ran
}
