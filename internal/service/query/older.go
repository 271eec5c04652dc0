package query

import (
	"context"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/cache"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// stretch is some older weeks that one filter applies to. The weeks that a range
// covers whole make one, with no times in its filter, so that its sums last.
type stretch struct {
	// weeks holds their Mondays, newest first, and stamps each one's stamp. stamp is stampOfFirst all.
	weeks  []segment.Day
	stamps []stamp
	stamp  stamp
	filter history.Filter
	// trails says that Follow is renewing the stored totals of some. Those from before the newest corrections will do meanwhile.
	trails bool
}

// stampOfFirst covers the stretch's n newest weeks.
func (of stretch) stampOfFirst(n int) stamp {
	var runs, all stamp
	for _, week := range of.stamps[:n] {
		runs, all = runs.with(int64(week&runsPart)), all.with(int64(week))
	}
	return weekStamp(runs, all)
}

// answersStamp covers what is worked out from the stretch.
func (of stretch) answersStamp() stamp {
	if of.trails {
		return ^of.stamp
	}
	return of.stamp
}

// stretches divides weeks, which come newest first.
func (v *view) stretches(ctx context.Context, weeks []segment.Day, filter history.Filter) (all []stretch, err error) {
	if len(weeks) == 0 {
		return nil, nil
	}
	corrected, err := v.correctedWeeks(ctx)
	waits, summed := !v.rewound && v.olderWaits(), v.summed[v.audience()].Load()
	for _, week := range weeks {
		clipped := filter
		if !v.between(week, week+segment.Week)[0].FirstStarted.Before(filter.Since) {
			clipped.Since = time.Time{}
		}
		if v.lastFinished(week).Before(filter.Until) {
			clipped.Until = time.Time{}
		}
		if len(all) == 0 || all[len(all)-1].filter != clipped {
			all = append(all, stretch{filter: clipped})
		}
		last := &all[len(all)-1]
		runs := v.countsStamp(week-daysBefore, week+segment.Week+daysAfter).
			with(int64(v.daysStamp(week, week+segment.Week)), int64(len(v.curation.Respelled)), int64(len(v.curation.Successors)))
		own := weekStamp(runs, v.sealStamp(week).with(int64(corrected[week])))
		last.weeks, last.stamps, last.trails = append(last.weeks, week), append(last.stamps, own), last.trails || waits && summed.stamps[week] != own
	}
	for i := range all {
		all[i].stamp = all[i].stampOfFirst(len(all[i].weeks))
	}
	return all, err
}

func remembered[Key comparable, Answer any](in *cache.Cache[any, any], key Key, stamp stamp, compute func() (Answer, int, error)) (Answer, error) {
	answer, err := in.Get(key, uint64(stamp), func() (any, int, error) { return compute() })
	typed, _ := answer.(Answer)
	return typed, err
}

// week returns one older week as a scope of its own. Nothing that outlasts the request may point into it.
func (in *scope) week(of stretch, week segment.Day) (*scope, error) {
	if in.lastWeek == nil || in.lastWeek.from != week {
		read := in.view.restore
		if !of.filter.Since.IsZero() {
			// The week that a range cuts is asked about again whenever the range moves on.
			read = in.view.sealed
		}
		var err error
		in.lastWeek = nil
		if in.lastWeek, err = read(in.ctx, week, week+segment.Week); err != nil {
			return nil, err
		}
	}
	return in.on(in.lastWeek, of.filter), nil
}

func (in *scope) on(week *window, filter history.Filter) *scope {
	return &scope{Snapshot: week.Snapshot, filter: filter, from: in.from, to: in.to, ctx: in.ctx, view: in.view, window: week}
}

// askWeeks gives add the answers for a stretch's weeks from one place up to another, in order. Under
// a filter on runs, whose weeks are small, it asks about two at a time, each through a scope of its own.
func askWeeks[Answer any](in *scope, of stretch, from, to int, ask func(in *scope, i int) (Answer, error), add func(i int, answer Answer) error) error {
	scopes := []*scope{in}
	if onRuns(of.filter) != (history.Filter{}) {
		scopes = append(scopes, new(*in))
	}
	for ; from < to; from += len(scopes) {
		n := min(len(scopes), to-from)
		answers, errs := make([]Answer, n), make([]error, n)
		history.Each(n, 1, func(i int) { answers[i], errs[i] = ask(scopes[i], from+i) })
		for i, answer := range answers {
			if errs[i] != nil {
				return errs[i]
			}
			if err := add(from+i, answer); err != nil {
				return err
			}
		}
	}
	return nil
}

// onRuns returns a filter's choices of runs.
func onRuns(f history.Filter) history.Filter {
	f.Since, f.Until, f.Label, f.SIG = time.Time{}, time.Time{}, "", ""
	return f
}

type sumKey[Question comparable] struct {
	question Question
	filter   history.Filter
	public   bool
	// Ranges of different lengths must not replace each other's sums.
	oldest segment.Day
}

func keyOfSum[Question comparable](in *scope, of stretch, question Question) sumKey[Question] {
	return sumKey[Question]{question, of.filter, in.view.public, of.weeks[len(of.weeks)-1]}
}

// addTo adds the values of one map to those of another, which it returns. It makes that one if it is nil.
func addTo[Key comparable, Value any](sums, more map[Key]Value, plus func(sum, more Value) Value) map[Key]Value {
	if sums == nil {
		sums = make(map[Key]Value, len(more))
	}
	for key, value := range more {
		sums[key] = plus(sums[key], value)
	}
	return sums
}

func addCounts[Key comparable](sums, more map[Key]int) map[Key]int {
	return addTo(sums, more, func(a, b int) int { return a + b })
}

// counts holds a number for each week that has one.
type counts map[segment.Day]int

// counter counts the items of a list in each older week.
type counter func() (counts, error)

// countByReading counts in the runs of each older week. The question must tell what it counts from all else.
func countByReading[Question comparable](in *scope, question Question, count func(week *scope) (int, error)) (all counts, err error) {
	type countKey struct{ question Question }
	for _, of := range in.older {
		some, err := remembered(in.view.sums, keyOfSum(in, of, countKey{question}), of.stamp, func() (counts, int, error) {
			some := counts{}
			for _, week := range of.weeks {
				part, err := in.week(of, week)
				if err != nil {
					return nil, 0, err
				}
				if some[week], err = count(part); err != nil {
					return nil, 0, err
				}
			}
			return some, 1 + len(some)/4, nil
		})
		if err != nil {
			return nil, err
		}
		all = addCounts(all, some)
	}
	return all, nil
}
