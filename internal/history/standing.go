package history

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Standing says how a test's failure or flake bears on its rate and state.
type Standing uint8

// The standings.
const (
	// Counts is a result that is the test's own.
	Counts Standing = iota
	// PassedOnRetest is a failure that counts as a flake, since the same commits also passed.
	PassedOnRetest
	// Excused is a failure that the infrastructure caused.
	Excused
	// OnPullAlone is a failure that the pull request under test may have caused.
	OnPullAlone
)

func (s Standing) String() string {
	return [...]string{"counts", "passed_on_retest", "infra", "pull_request"}[s]
}

const (
	// pullsInRow is how many pull requests must fail one after another to show that their base is broken.
	pullsInRow = 3
	// maxWalk bounds the search for them.
	maxWalk = 40
	// minProven is how often a cause must be seen apart from any pull request to be
	// taken for the test's own. minScattered pull requests, each tested once, do as well.
	minProven, minScattered = 2, 5
)

// sightings is what one test's failures say of one cause.
type sightings struct{ proven, scattered int32 }

// settle decides the standing of each failure that is not infra.
func (l *ledger) settle() {
	causes := make([]sightings, len(l.Groups)+1)
	// scatteredFor and countedFor hold, for each pull request, the last test for which it did so.
	scatteredFor, countedFor := make([]TestID, len(l.Runs)+1), make([]TestID, len(l.Runs)+1)
	for id, marks := range l.marks {
		test := TestID(id)
		for i := range marks {
			m := &marks[i]
			l.settleAlone(test, m)
			if e := &l.entries[m.run]; m.standing < Excused {
				causes[m.group].proven++
			} else if m.standing == OnPullAlone && e.once && scatteredFor[e.pull] != test {
				causes[m.group].scattered++
				scatteredFor[e.pull] = test
			}
		}
		for i := range marks {
			m := &marks[i]
			if m.standing != OnPullAlone {
				continue
			}
			e, cause := &l.entries[m.run], causes[m.group]
			known := cause.proven >= minProven || e.once && cause.scattered >= minScattered
			// A known cause counts once for each pull request, which may break the test with the same words.
			if known && e.pull > 0 && countedFor[e.pull] != test {
				m.standing, countedFor[e.pull] = Counts, test
			} else if len(marks) >= pullsInRow && l.onBrokenBase(test, m) {
				m.standing = Counts
			}
		}
		for i := range marks {
			causes[marks[i].group] = sightings{}
		}
	}
}

// settleAlone goes by a failure's own run and its retests.
func (l *ledger) settleAlone(test TestID, m *mark) {
	switch {
	case m.standing == Excused, m.outcome != ci.Failed:
	case l.passedOnRetest(test, m):
		m.standing = PassedOnRetest
	case l.entries[m.run].unmerged:
		m.standing = OnPullAlone
	}
}

// passedOnRetest reports whether another run of the job passed the test with the same commits.
func (l *ledger) passedOnRetest(test TestID, m *mark) bool {
	for _, other := range l.entries[m.run].attempts {
		if other == m.run {
			continue
		}
		if again := l.markAt(test, other); again != nil && again.outcome == ci.Failed || !l.ranBeside(test, m, other) {
			continue
		}
		// A retest merges into the newest base, which may have been broken or mended meanwhile.
		if l.Runs[other].Commit == l.Runs[m.run].Commit || other > m.run && !l.onBrokenBase(test, m) {
			return true
		}
	}
	return false
}

// ranBeside reports whether the test behind a mark also ran in another run.
func (l *ledger) ranBeside(test TestID, m *mark, other int32) bool {
	roster := l.entries[other].roster
	return roster == l.entries[m.run].roster || l.presenceIn(roster, test) == ran
}

// onBrokenBase reports whether a failure is one of a row in its job, all with one
// cause, that spans several pull requests.
func (l *ledger) onBrokenBase(test TestID, m *mark) bool {
	e := &l.entries[m.run]
	job := l.jobs[e.job]
	pulls := make([]int32, 0, pullsInRow)
	note := func(pull int32) {
		if pull > 0 && len(pulls) < pullsInRow && !slices.Contains(pulls, pull) {
			pulls = append(pulls, pull)
		}
	}
	note(e.pull)
	for _, step := range [...]int{-1, 1} {
		for at, left := int(e.place)+step, maxWalk; 0 <= at && at < len(job) && left > 0 && len(pulls) < pullsInRow; at, left = at+step, left-1 {
			other := l.markAt(test, job[at])
			if other != nil && other.outcome == ci.Failed && other.group == m.group {
				note(l.entries[other.run].pull)
			} else if (other == nil || other.standing != Excused) && l.ranBeside(test, m, job[at]) {
				break
			}
		}
	}
	return len(pulls) == pullsInRow
}
