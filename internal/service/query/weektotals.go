package query

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// weekly is a question that can be put to an older week about any one of many subjects. Follow stores
// the unfiltered answer for every subject, so that a long range reads a few rows and no runs.
type weekly[Answer any, Ref coded[Answer]] struct {
	kind store.SubjectKind
	// subjects lists those that show in a week, and ask returns nil for any other.
	subjects func(week *scope) []int64
	ask      func(week *scope, subject int64) *Answer
}

type coded[Answer any] interface {
	*Answer
	segment.Coded
}

// The kinds of subject. The numbers are stored.
const (
	ofGroups store.SubjectKind = iota + 1
	ofTests
	ofFilters
	ofPieces
)

// write adds a week's answer for every subject.
func (q weekly[Answer, Ref]) write(week *scope, coder *segment.Coder, totals []store.WeekTotal) []store.WeekTotal {
	for _, subject := range q.subjects(week) {
		if answer := q.ask(week, subject); answer != nil {
			totals = append(totals, store.WeekTotal{Kind: q.kind, Subject: subject, Body: coder.Write(Ref(answer))})
		}
	}
	return totals
}

// read gives add the answers for some subjects, from a stretch's newest week to its oldest. For a week
// whose answers are not stored, or where the stretch has a filter, it reads the runs, if the week is worth it.
func (q weekly[Answer, Ref]) read(in *scope, of stretch, subjects []int64, worthIt func(week segment.Day) (bool, error), add func(week segment.Day, subject int64, answer *Answer) error) (err error) {
	var stored map[segment.Day]*store.WeekTotals
	if of.filter == (history.Filter{}) {
		if stored, err = in.storedWeeks(of, q.kind, subjects); err != nil {
			return err
		}
	}
	return askWeeks(in, of, 0, len(of.weeks), func(in *scope, i int) (map[int64]*Answer, error) {
		if answers, whole := decodeWeek[Answer, Ref](stored[of.weeks[i]]); whole {
			return answers, nil
		}
		return q.askRuns(in, of, of.weeks[i], subjects, worthIt)
	}, func(i int, answers map[int64]*Answer) error {
		for subject, answer := range answers {
			if err := add(of.weeks[i], subject, answer); err != nil {
				return err
			}
		}
		return nil
	})
}

func decodeWeek[Answer any, Ref coded[Answer]](stored *store.WeekTotals) (answers map[int64]*Answer, whole bool) {
	if stored == nil {
		return nil, false
	}
	answers, coder := make(map[int64]*Answer, len(stored.Totals)), segment.Coder{Names: stored.Names}
	for _, total := range stored.Totals {
		if answers[total.Subject] = new(Answer); !coder.Read(total.Body, Ref(answers[total.Subject])) {
			return nil, false
		}
	}
	return answers, true
}

func (q weekly[Answer, Ref]) askRuns(in *scope, of stretch, week segment.Day, subjects []int64, worthIt func(segment.Day) (bool, error)) (map[int64]*Answer, error) {
	if worth, err := worthIt(week); !worth {
		return nil, err
	}
	part, err := in.weekToCount(of, week)
	if err != nil {
		return nil, err
	}
	answers := map[int64]*Answer{}
	for _, subject := range subjects {
		if answer := q.ask(part, subject); answer != nil {
			answers[subject] = answer
		}
	}
	return answers, nil
}

func everyWeek(segment.Day) (bool, error) { return true, nil }

// quickWeeks is how many a request reads to show a correction in them at once.
const quickWeeks = 2

// storedWeeks returns the totals of some subjects, for each of a stretch's weeks whose stored ones will do.
func (in *scope) storedWeeks(of stretch, kind store.SubjectKind, subjects []int64) (map[segment.Day]*store.WeekTotals, error) {
	stored, err := in.view.service.store.WeekTotals(in.ctx, of.weeks, in.view.public, kind, subjects)
	var behind []segment.Day
	for i, week := range of.weeks {
		if totals := stored[week]; totals == nil || !of.stamps[i].sameRuns(stamp(totals.Stamp)) {
			delete(stored, week)
		} else if stamp(totals.Stamp) != of.stamps[i] {
			behind = append(behind, week)
		}
	}
	if !of.trails || len(behind) <= quickWeeks {
		maps.DeleteFunc(stored, func(week segment.Day, _ *store.WeekTotals) bool { return slices.Contains(behind, week) })
	}
	return stored, err
}

// summedWeeks is how the older weeks stood when all of them last had their totals stored.
type summedWeeks struct {
	// as is the view's weeksStamp.
	as     uint64
	stamps map[segment.Day]stamp
}

// olderWaits reports whether Follow has older weeks to sum up that a request would take long over.
func (v *view) olderWaits() bool {
	return v.service.following.Load() && !v.quickToCount() && v.summed[v.audience()].Load().as != v.weeksStamp()
}

// weeksStamp changes whenever the totals of any older week may have.
func (v *view) weeksStamp() uint64 {
	return v.windowStamp(math.MinInt32, v.liveFrom+daysAfter) + uint64(v.liveFrom)
}

// storeOlder stores the totals of the older weeks that changed, newest first, and then the sums of all.
// It gives up once a newer correction has come, which would put them out of date.
func (v *view) storeOlder(ctx context.Context) error {
	all, err := v.stretches(ctx, v.olderWeeks(), history.Filter{})
	if err != nil || len(all) == 0 {
		return err
	}
	of, in := all[0], &scope{ctx: ctx, view: v, older: all}
	of.trails = false
	stored, err := in.storedWeeks(of, ofGroups, nil)
	if err != nil {
		return err
	}
	summed := &summedWeeks{v.weeksStamp(), map[segment.Day]stamp{}}
	for i, week := range of.weeks {
		if have := v.service.current.Load(); have != nil && have.revision.Curation > v.revision.Curation {
			return nil
		}
		if summed.stamps[week] = of.stamps[i]; stored[week] == nil {
			// The correction can be undone halfway, and the weeks that were stored by then must trail too.
			v.summed[v.audience()].Store(&summedWeeks{})
			giveWay := v.service.noteReaders()
			if err := in.storeWeek(of, i); err != nil {
				return err
			}
			giveWay(ctx)
		}
	}
	in.lastWeek = nil
	for _, sum := range keptSums {
		if err := sum.storeAll(in, of); err != nil {
			return err
		}
	}
	v.summed[v.audience()].Store(summed)
	return nil
}

func (in *scope) storeWeek(of stretch, i int) error {
	in.lastWeek = nil
	if err := inTurn(in.ctx, in.view.service.largeWork, func() error {
		_, err := in.view.seal(in.ctx, of.weeks[i])
		return err
	}); err != nil {
		return err
	}
	week, err := in.week(of, of.weeks[i])
	if err != nil {
		return err
	}
	for _, sum := range keptSums {
		if err := sum.storeWeek(in, of, i); err != nil {
			return err
		}
	}
	var coder segment.Coder
	totals := groupWeeks.write(week, &coder, nil)
	totals = testWeeks.write(week, &coder, totals)
	for _, filter := range week.simpleFilters() {
		narrowed := *week
		narrowed.filter = filter
		totals = append(totals, store.WeekTotal{Kind: ofFilters, Subject: subjectOf(filter), Body: coder.Write(overviewOf(&narrowed))})
	}
	if totals, err = week.writePieces(&coder, totals); err != nil {
		return err
	}
	return in.view.service.store.SaveWeekTotals(in.ctx, of.weeks[i], in.view.public, store.WeekTotals{Stamp: uint64(of.stamps[i]), Names: coder.Names, Totals: totals})
}
