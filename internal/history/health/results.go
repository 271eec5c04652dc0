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
	// jobs holds each job's runs that say something about their tests.
	jobs [][]int32
	// rostersOf holds each job's rosters that list a test.
	rostersOf [][]int32
	// marks holds, for each test, the runs in which it failed or flaked.
	marks  [][]mark
	failed []failed
}

// failed counts a test's failures of every kind. byItself says that one of them is no wrapper.
type failed struct {
	times    int32
	byItself bool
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
	// crowded marks a run that many tests failed.
	crowded bool
	// share is the run's hours, divided among the failures that turned it red.
	share float32
	// attempts holds the job's runs of the same commits, where there are several.
	attempts []int32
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
		r.enterRuns()
		r.enterFailures()
		if s.Standings == nil {
			r.findAttempts()
			r.settle()
		} else {
			r.restore()
		}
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

// restore takes the standings from seals. Where a person has since withdrawn an excuse, it goes by the run alone.
func (r *results) restore() {
	for _, marks := range r.marks {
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
}

func (r *results) enterRuns() {
	for i, roster := range r.Rosters {
		if !roster.Listed.IsEmpty() {
			r.rostersOf[roster.Job] = append(r.rostersOf[roster.Job], int32(i))
		}
	}
	for i, run := range r.Runs {
		if !run.JudgesTests() {
			r.entries[i].roster = noRoster
			continue
		}
		r.entries[i] = entry{roster: run.RosterIndex, job: run.JobIndex, place: int32(len(r.jobs[run.JobIndex])), pull: run.PullNumber, unmerged: !run.Merged()}
		r.jobs[run.JobIndex] = append(r.jobs[run.JobIndex], int32(i))
	}
}

func (r *results) findAttempts() {
	for _, runs := range r.jobs {
		attempts, runsOfPull := map[string][]int32{}, map[int32]int{}
		for _, i := range runs {
			runsOfPull[r.entries[i].pull]++
			if code := codeUnderTest(r.Runs[i]); code != "" {
				attempts[code] = append(attempts[code], i)
			}
		}
		for _, i := range runs {
			e := &r.entries[i]
			e.once = e.pull > 0 && runsOfPull[e.pull] == 1
			if same := attempts[codeUnderTest(r.Runs[i])]; len(same) > 1 {
				e.attempts = same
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

func (r *results) enterFailures() {
	r.marks = make([][]mark, r.Len()+1)
	r.failed = make([]failed, r.Len()+1)
	for _, run := range r.Runs {
		for failure := range run.Failures() {
			of := &r.failed[r.Number(failure.Test)]
			of.times, of.byItself = of.times+1, of.byItself || failure.Counted()
		}
	}
	free := make([]mark, r.Failures)
	for number, of := range r.failed {
		r.marks[number], free = free[:0:of.times], free[of.times:]
	}
	for i, run := range r.Runs {
		if r.entries[i].roster == noRoster {
			continue
		}
		blocking := 0
		for failure := range run.Failures() {
			if failure.Blocks() {
				blocking++
			}
			if failure.Listed() {
				r.enter(r.Number(failure.Test), newMark(failure))
			}
		}
		r.entries[i].crowded = blocking >= history.MassFailure
		r.entries[i].share = float32(max(0, run.Finished.Sub(run.Started).Hours())) / float32(max(1, blocking))
	}
}

func newMark(failure history.Failure) mark {
	m := mark{run: failure.Run.Index, position: int32(failure.Position()), group: failure.Group.Index, outcome: ci.Failed, blocks: failure.Blocks()}
	if failure.Flaked {
		m.outcome = ci.Flaked
	}
	if failure.Infra() {
		m.standing = history.Excused
	}
	return m
}

// enter keeps the worst of a test's failures in one run.
func (r *results) enter(number int32, m mark) {
	marks := r.marks[number]
	if len(marks) == 0 || marks[len(marks)-1].run != m.run {
		r.marks[number] = append(marks, m)
		return
	}
	if last := &marks[len(marks)-1]; cmp.Or(cmp.Compare(m.outcome, last.outcome), cmp.Compare(last.standing, m.standing)) > 0 {
		*last = m
	}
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
