package health

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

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

// settler decides standings test after test, in buffers that it reuses.
type settler struct {
	*results
	// causes goes by the index of a group.
	causes []sightings
	// scatteredFor and countedFor hold, for each pull request, the last test for which it did so.
	scatteredFor, countedFor []history.TestID
}

func newSettler(r *results) *settler {
	return &settler{r, make([]sightings, r.AllGroups()), make([]history.TestID, len(r.Runs)+1), make([]history.TestID, len(r.Runs)+1)}
}

// settle decides the standing of each of a test's failures that is not infra.
func (s *settler) settle(test history.TestID, marks []mark) {
	for i := range marks {
		m := &marks[i]
		s.settleAlone(test, m)
		if e := &s.entries[m.run]; m.standing < history.Excused {
			s.causes[m.group].proven++
		} else if m.standing == history.OnPullAlone && e.once && s.scatteredFor[e.pull] != test {
			s.causes[m.group].scattered++
			s.scatteredFor[e.pull] = test
		}
	}
	for i := range marks {
		m := &marks[i]
		if m.standing != history.OnPullAlone {
			continue
		}
		e, cause := &s.entries[m.run], s.causes[m.group]
		known := cause.proven >= minProven || e.once && cause.scattered >= minScattered
		// A known cause counts once for each pull request, which may break the test with the same words.
		if known && e.pull > 0 && s.countedFor[e.pull] != test {
			m.standing, s.countedFor[e.pull] = history.Counts, test
		} else if len(marks) >= pullsInRow && s.onBrokenBase(test, m) {
			m.standing = history.Counts
		}
	}
	for i := range marks {
		s.causes[marks[i].group] = sightings{}
	}
}

// settleAlone goes by a failure's own run and its retests.
func (r *results) settleAlone(test history.TestID, m *mark) {
	switch {
	case m.standing == history.Excused, m.outcome != ci.Failed:
	case r.entries[m.run].retested && r.passedOnRetest(test, m):
		m.standing = history.PassedOnRetest
	case r.entries[m.run].unmerged:
		m.standing = history.OnPullAlone
	}
}

// passedOnRetest reports whether another run of the job passed the test with the same commits.
func (r *results) passedOnRetest(test history.TestID, m *mark) bool {
	for _, other := range r.attempts[m.run] {
		if other == m.run {
			continue
		}
		if again := r.markAt(test, other); again != nil && again.outcome == ci.Failed || !r.ranBeside(test, m, other) {
			continue
		}
		// A retest merges into the newest base, which may have been broken or mended meanwhile.
		if r.Runs[other].Commit == r.Runs[m.run].Commit || other > m.run && !r.onBrokenBase(test, m) {
			return true
		}
	}
	return false
}

// ranBeside reports whether the test behind a mark also ran in another run.
func (r *results) ranBeside(test history.TestID, m *mark, other int32) bool {
	roster := r.entries[other].roster
	return roster == r.entries[m.run].roster || r.presenceIn(roster, test) == ran
}

// onBrokenBase reports whether a failure is one of a row in its job, all with one
// cause, that spans several pull requests.
func (r *results) onBrokenBase(test history.TestID, m *mark) bool {
	e := &r.entries[m.run]
	job := r.jobs[e.job]
	pulls := make([]int32, 0, pullsInRow)
	note := func(pull int32) {
		if pull > 0 && len(pulls) < pullsInRow && !slices.Contains(pulls, pull) {
			pulls = append(pulls, pull)
		}
	}
	note(e.pull)
	for _, step := range [...]int{-1, 1} {
		for at, left := int(e.place)+step, maxWalk; 0 <= at && at < len(job) && left > 0 && len(pulls) < pullsInRow; at, left = at+step, left-1 {
			other := r.markAt(test, job[at])
			if other != nil && other.outcome == ci.Failed && other.group == m.group {
				note(r.entries[other.run].pull)
			} else if (other == nil || other.standing != history.Excused) && r.ranBeside(test, m, job[at]) {
				break
			}
		}
	}
	return len(pulls) == pullsInRow
}
