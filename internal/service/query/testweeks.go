package query

import (
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/health"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// A test's results in older weeks are not kept one by one. Each run that ran it is taken
// for a pass, by its roster, and the test's failures and flakes then correct that.

// runPlace is what a test's results are divided by.
type runPlace struct{ Job, Branch, Platform string }

func placeOf(run *history.Run) runPlace { return runPlace{run.Job, run.Branch, run.Info.Platform} }

// rosterSum counts the runs that say something about their tests.
type rosterSum map[roster][]rosterDay

type roster struct {
	Place           runPlace
	Listed, Skipped history.SetID
}

// rosterDay counts a week's runs that finished on one day, and those of them that retention has not taken.
type rosterDay struct {
	Week, Day    segment.Day
	Runs, Stored int32
}

func (s *rosterSum) add(older *rosterSum) {
	*s = addTo(*s, *older, func(sum, more []rosterDay) []rosterDay { return append(sum, more...) })
}

func (s *rosterSum) weight() (weight int) {
	for _, days := range *s {
		weight += 2 + len(days)/6
	}
	return weight
}

var rosterSums = keptSum[rosterSum, *rosterSum]{"rosters", func(week *scope) *rosterSum {
	sum := rosterSum{}
	for _, run := range week.RunsIn(week.filter) {
		if !run.JudgesTests() {
			continue
		}
		key, finished := roster{placeOf(run), run.ListedSet, run.SkippedSet}, segment.DayOf(run.Finished)
		days := sum[key]
		if len(days) == 0 || days[len(days)-1].Day != finished {
			days = append(days, rosterDay{Week: week.window.from, Day: finished})
		}
		if days[len(days)-1].Runs++; !run.Expired {
			days[len(days)-1].Stored++
		}
		sum[key] = days
	}
	return &sum
}}

// testWeek is how a test failed in one older week.
type testWeek struct {
	results []failedResult
	causes  []TestCause
	// listed is how many the list of its failures has.
	listed int
	// turned says that its rate moved.
	turned bool
}

type failedResult struct {
	runPlace
	health.Verdict
	day     segment.Day
	expired bool
}

func (w *testWeek) Code(c *segment.Coder) {
	segment.Int(c, &w.listed)
	segment.Flags(c, &w.turned)
	segment.List(c, &w.results, func(r *failedResult) {
		segment.Name(c, &r.Job, &r.Branch, &r.Platform)
		segment.Int(c, (*uint8)(&r.Outcome), (*uint8)(&r.Standing))
		segment.Int(c, &r.day)
		segment.Flags(c, &r.Retest, &r.expired)
		segment.Float(c, &r.Hours)
	})
	segment.List(c, &w.causes, func(cause *TestCause) {
		segment.Int(c, (*int64)(&cause.FailureID), (*int64)(&cause.GroupID))
		segment.Name(c, (*string)(&cause.Stage), (*string)(&cause.Label), (*string)(&cause.Confidence))
		segment.Int(c, &cause.Rate.Failures)
		segment.Time(c, &cause.LastSeen)
	})
}

var testWeeks = weekly[testWeek, *testWeek]{
	kind: ofTests,
	subjects: func(week *scope) (ids []int64) {
		for number := range week.Len() {
			ids = append(ids, int64(week.Numbered(number+1).ID))
		}
		return ids
	},
	ask: func(week *scope, subject int64) *testWeek {
		id, counted := history.TestID(subject), health.In(week.Snapshot, week.filter)
		if week.FailuresOfTest(id).Len() == 0 {
			return nil
		}
		results := counted.Failures(id)
		w := &testWeek{causes: slices.Collect(maps.Values(causesOf(results))), turned: len(counted.PastTurns(id)) > 0}
		w.results = slicex.Map(results, func(result health.TestResult) failedResult {
			return failedResult{placeOf(result.Run), result.Verdict, segment.DayOf(result.Run.Finished), result.Run.Expired}
		})
		for failure := range week.Within(&week.filter, week.FailuresOfTest(id)) {
			if !failure.Run.Expired {
				w.listed++
			}
		}
		return w
	},
}

// olderParts is a test's results in some older weeks. Its steps are days, and it has no changes yet.
type olderParts struct {
	testParts
	stored map[segment.Day]storedResults
	// turned lists the weeks in which its rate moved, newest first.
	turned []segment.Day
}

// storedResults counts what retention has left of one week: a test's runs by outcome, and its failures.
type storedResults struct {
	runs     [ci.Failed + 1]int
	failures int
}

// olderResults returns a test's parts in each stretch of older weeks. Callers must not change them.
func (in *scope) olderResults(id history.TestID) (all []*olderParts, err error) {
	type partsKey history.TestID
	in = in.withoutFailureFilter()
	for _, of := range in.older {
		parts, err := remembered(in.view.sums, keyOfSum(in, of, partsKey(id)), of.answersStamp(), func() (*olderParts, int, error) {
			one := *in
			one.older = []stretch{of}
			parts, err := one.readResults(of, id)
			return parts, 1 + parts.weight(), err
		})
		if err != nil {
			return nil, err
		}
		all = append(all, parts)
	}
	return all, nil
}

func (in *scope) readResults(of stretch, id history.TestID) (*olderParts, error) {
	p := &olderParts{stored: map[segment.Day]storedResults{}, testParts: testParts{
		byJob: map[string]Health{}, byBranch: map[string]Health{}, byPlatform: map[string]Health{}, byStep: map[int]health.Tally{}, causes: map[ci.GroupID]TestCause{},
	}}
	byPlace := map[runPlace]health.Tally{}
	count := func(place runPlace, day segment.Day, tally health.Tally) {
		byPlace[place], p.byStep[int(day)] = byPlace[place].Plus(tally), p.byStep[int(day)].Plus(tally)
	}
	store := func(week segment.Day, outcome ci.Outcome, runs int) {
		stored := p.stored[week]
		stored.runs[outcome] += runs
		p.stored[week] = stored
	}
	err := in.eachRoster(id, func(place runPlace, outcome ci.Outcome, day rosterDay) {
		if store(day.Week, outcome, int(day.Stored)); outcome == ci.Passed {
			count(place, day.Day, health.Tally{Passed: int(day.Runs)})
		} else {
			count(place, day.Day, health.Tally{Skipped: int(day.Runs)})
		}
	})
	if err != nil {
		return p, err
	}
	err = testWeeks.read(in, of, []int64{int64(id)}, everyWeek, func(week segment.Day, _ int64, failed *testWeek) error {
		p.stored[week] = storedResults{p.stored[week].runs, failed.listed}
		for _, result := range failed.results {
			tally := health.Tally{Passed: -1}
			tally.Count(result.Verdict)
			if count(result.runPlace, result.day, tally); !result.expired {
				store(week, ci.Passed, -1)
				store(week, result.Outcome, 1)
			}
		}
		for _, cause := range failed.causes {
			p.causes[cause.GroupID] = p.causes[cause.GroupID].plus(cause)
		}
		if failed.turned {
			p.turned = append(p.turned, week)
		}
		return nil
	})
	for place, tally := range byPlace {
		for parts, name := range map[*map[string]Health]string{&p.byJob: place.Job, &p.byBranch: place.Branch, &p.byPlatform: place.Platform} {
			(*parts)[name] = Health{Tally: (*parts)[name].Plus(tally)}
		}
	}
	return p, err
}

// eachRoster counts the older weeks' runs that list a test, as passed or as skipped.
func (in *scope) eachRoster(id history.TestID, count func(runPlace, ci.Outcome, rosterDay)) error {
	sums, err := rosterSums.over(in)
	if err != nil {
		return err
	}
	for _, sum := range sums {
		// A year can have more sets than are worth holding at once.
		for rosters := range slices.Chunk(slices.Collect(maps.Keys(*sum)), 1000) {
			sets, err := in.view.segments.Sets(in.ctx, slices.Concat(slicex.Map(rosters, func(r roster) []history.SetID { return []history.SetID{r.Listed, r.Skipped} })...))
			if err != nil {
				return err
			}
			for _, r := range rosters {
				listed, ran := in.PresenceAmong(sets[r.Listed], sets[r.Skipped], id)
				outcome := ci.Skipped
				if ran {
					outcome = ci.Passed
				}
				for i := 0; listed && i < len((*sum)[r]); i++ {
					count(r.Place, outcome, (*sum)[r][i])
				}
			}
		}
	}
	return nil
}

// olderParts is olderResults with the changes, for which it reads the runs of the weeks that have one.
func (in *scope) olderParts(id history.TestID) ([]*olderParts, error) {
	type changesKey history.TestID
	all, err := in.olderResults(id)
	in = in.withoutFailureFilter()
	for i, parts := range all {
		of, changed := in.older[i], *parts
		if changed.changes, err = remembered(in.view.sums, keyOfSum(in, of, changesKey(id)), of.answersStamp(), func() (changes []RateChange, _ int, _ error) {
			for _, monday := range parts.turned {
				week, err := in.week(of, monday)
				if err != nil {
					return nil, 0, err
				}
				changes = append(changes, rateChanges(health.In(week.Snapshot, week.filter).PastTurns(id))...)
			}
			return changes, 1 + 20*len(changes), nil
		}); err != nil {
			return nil, err
		}
		all[i] = &changed
	}
	return all, err
}

// countTest returns a counter of some of a test's results.
func (in *scope) countTest(id history.TestID, count func(storedResults) int) counter {
	return func() (counts, error) {
		olders, err := in.olderResults(id)
		all := counts{}
		for _, older := range olders {
			for week, stored := range older.stored {
				all[week] = count(stored)
			}
		}
		return all, err
	}
}
