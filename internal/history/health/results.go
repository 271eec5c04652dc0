package health

import (
	"cmp"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// results arranges a snapshot by test. It refers to runs by their index, and to tests by their number in the catalog.
type results struct {
	*history.Snapshot
	entries []entry
	// attempts holds, for each run, its job's runs of the same commits, where there are several.
	attempts [][]int32
	// jobs holds each job's runs that say something about their tests.
	jobs [][]int32
	// rostersOf holds each job's rosters that list a test.
	rostersOf [][]int32
	// marks holds, for each test, the runs in which it failed or flaked.
	marks [][]mark
	// wrappers marks the tests that have failed, and only as wrappers.
	wrappers []bool
}

// entry is what results know of a run.
type entry struct {
	// roster is noRoster for a run that says nothing about its tests.
	roster int32
	job    int32
	// place is the run's position in its job.
	place int32
	// pull numbers the run's pull request from 1.
	pull int32
	// unmerged marks a run of code that has not landed.
	unmerged bool
	// once marks the only run of its pull request in its job.
	once bool
	// retested marks a run that has attempts.
	retested bool
	// crowded marks a run that many tests failed.
	crowded bool
	// share is the run's hours, divided among the failures that turned it red.
	share float32
}

const noRoster = -1

// mark is a test's failure or flake in one run.
type mark struct {
	run, position, group int32
	outcome              ci.Outcome
	standing             history.Standing
	blocks               bool
}

func resultsOf(s *history.Snapshot) *results {
	type resultsKey struct{}
	return history.Memo(s, resultsKey{}, func() *results {
		r := &results{Snapshot: s, entries: make([]entry, len(s.Runs)), jobs: make([][]int32, len(s.Jobs)), rostersOf: make([][]int32, len(s.Jobs))}
		history.Together(r.enterRuns, func() { s.FailuresOfTest(0) })
		r.enterTests()
		return r
	})
}

// Standings returns the standing of each failure of a snapshot, by its Index, for a seal.
func Standings(s *history.Snapshot) []history.Standing {
	r, standings := resultsOf(s), make([]history.Standing, s.Failures)
	for i := range standings {
		// Only the worst failure of a test in a run has a standing, but a label can make another the worst.
		standings[i] = history.Excused
	}
	for _, marks := range r.marks {
		for i := range marks {
			standings[r.failureOf(&marks[i]).Index()] = marks[i].standing
		}
	}
	return standings
}

// restore takes a test's standings from seals. Where a person has since withdrawn an excuse, it goes by the run alone.
func (r *results) restore(_ history.TestID, marks []mark) {
	for i := range marks {
		switch m, sealed := &marks[i], r.Standings[r.failureOf(&marks[i]).Index()]; {
		case m.standing == history.Excused:
		case sealed != history.Excused:
			m.standing = sealed
		case m.outcome == ci.Failed && r.entries[m.run].unmerged:
			m.standing = history.OnPullAlone
		}
	}
}

func (r *results) enterRuns() {
	for i, roster := range r.Rosters {
		if !roster.Listed.IsEmpty() {
			r.rostersOf[roster.Job] = append(r.rostersOf[roster.Job], int32(i))
		}
	}
	codes := make([]string, len(r.Runs))
	for i, run := range r.Runs {
		if !run.JudgesTests() {
			r.entries[i].roster = noRoster
			continue
		}
		r.entries[i] = entry{
			roster: run.RosterIndex, job: run.JobIndex, place: int32(len(r.jobs[run.JobIndex])), pull: run.PullNumber, unmerged: !run.Merged(),
			crowded: run.Blocking() >= history.MassFailure, share: float32(max(0, run.Finished.Sub(run.Started).Hours())) / float32(max(1, run.Blocking())),
		}
		r.jobs[run.JobIndex], codes[i] = append(r.jobs[run.JobIndex], int32(i)), codeUnderTest(run)
	}
	if r.Standings == nil {
		r.findAttempts(codes)
	}
}

// findAttempts takes each run's codeUnderTest.
func (r *results) findAttempts(codes []string) {
	r.attempts = make([][]int32, len(r.Runs))
	attempts, runsOfPull := map[string][]int32{}, map[int32]int{}
	for _, runs := range r.jobs {
		clear(attempts)
		clear(runsOfPull)
		for _, i := range runs {
			if runsOfPull[r.entries[i].pull]++; codes[i] != "" {
				attempts[codes[i]] = append(attempts[codes[i]], i)
			}
		}
		for _, i := range runs {
			e := &r.entries[i]
			e.once = e.pull > 0 && runsOfPull[e.pull] == 1
			if same := attempts[codes[i]]; len(same) > 1 {
				r.attempts[i], e.retested = same, true
			}
		}
	}
}

// codeUnderTest names the commits that a retest would test again. It is empty for
// a periodic run of merged code, whose commit does not pin what it tests.
func codeUnderTest(run *history.Run) (code string) {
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

func (r *results) enterTests() {
	r.marks, r.wrappers = make([][]mark, r.Len()+1), make([]bool, r.Len()+1)
	free := make([]mark, r.Failures)
	for number := 1; number <= r.Len(); number++ {
		size := r.FailuresOfTest(r.Numbered(number).ID).Len()
		r.marks[number], free = free[:0:size], free[size:]
	}
	history.InParts(r.Len(), testsAtOnce, func() func(int) {
		decide := r.restore
		if r.Standings == nil {
			decide = newSettler(r).settle
		}
		return func(i int) {
			test := r.Numbered(i + 1).ID
			r.enter(i+1, r.FailuresOfTest(test))
			decide(test, r.marks[i+1])
		}
	})
}

// enter keeps the worst of a test's failures in each run.
func (r *results) enter(number int, failures history.Failures) {
	marks, byItself := r.marks[number], false
	for i := range failures.Len() {
		c := failures.Cell(i)
		if byItself = byItself || c.Counted(); !c.Listed() || r.entries[c.Run].roster == noRoster {
			continue
		}
		m := mark{run: c.Run, position: int32(c.Position()), group: c.Group, outcome: c.Outcome(), blocks: c.Blocks()}
		if c.Infra() {
			m.standing = history.Excused
		}
		if len(marks) == 0 || marks[len(marks)-1].run != m.run {
			marks = append(marks, m)
		} else if last := &marks[len(marks)-1]; cmp.Or(cmp.Compare(m.outcome, last.outcome), cmp.Compare(last.standing, m.standing)) > 0 {
			*last = m
		}
	}
	r.marks[number], r.wrappers[number] = marks, failures.Len() > 0 && !byItself
}

func (r *results) marksOf(test history.TestID) []mark { return r.marks[r.Number(test)] }

// markAt returns a test's mark in a run, or nil.
func (r *results) markAt(test history.TestID, run int32) *mark {
	marks := r.marksOf(test)
	if i, found := slices.BinarySearchFunc(marks, run, func(m mark, run int32) int { return int(m.run - run) }); found {
		return &marks[i]
	}
	return nil
}

func (r *results) failureOf(m *mark) history.Failure { return r.Runs[m.run].FailureAt(int(m.position)) }

// presence is how a roster has a test.
type presence uint8

const (
	unasked presence = iota
	absent
	skipped
	ran
)

func (r *results) presenceIn(roster int32, test history.TestID) presence {
	switch listed, didRun := r.PresenceIn(roster, test); {
	case didRun:
		return ran
	case listed:
		return skipped
	}
	return absent
}
