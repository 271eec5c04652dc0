package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// maxDrawn bounds the window of a chart, and keeps its arithmetic inside time.Duration.
const maxDrawn = 20 * 365 * 24 * time.Hour

// scope is history seen through a filter, for one request: a snapshot of the range's newest days, and the weeks before them.
type scope struct {
	*history.Snapshot
	filter history.Filter
	// from and to are the filter's window, closed at both ends for drawing.
	from, to time.Time

	ctx    context.Context
	view   *view
	window *window
	// older is newest first. It is empty where the snapshot holds the whole range.
	older []stretch
	// lastWeek is the one of them that was read last.
	lastWeek *window
	// olderTests holds names that the snapshot lacks.
	olderTests history.Catalog
	// leftOut counts the oldest runs that storedRuns did not return.
	leftOut int
}

// resolve returns the present, and a filter whose ages count back from it.
func (s *Service) resolve(ctx context.Context, f Filter) (*view, history.Filter, error) {
	v, err := s.view(ctx, maxStale)
	if err != nil {
		return nil, history.Filter{}, err
	}
	filter, err := f.resolve(v.now)
	return v, filter, err
}

func (s *Service) scope(ctx context.Context, f Filter) (*scope, error) {
	return s.scopeOnDays(ctx, f, nil)
}

// scopeOnDays is scope for a question about something that shows on few days. If days is not nil, no other older week is read.
func (s *Service) scopeOnDays(ctx context.Context, f Filter, days func(*view) ([]segment.Day, error)) (*scope, error) {
	s.questions.Add(1)
	v, filter, err := s.resolve(ctx, f)
	if err != nil {
		return nil, err
	}
	in, err := v.at(filter.Until).scope(ctx, filter, days)
	if err == nil && f.Since != "" && len(v.days) > 0 && in.from.Before(v.days[0].FirstStarted) {
		// A long window starts at the data, so that charts are not mostly empty. Its very moment can be a private run's.
		in.drawFrom(v.days[0].FirstStarted.Truncate(time.Hour))
	}
	return in, err
}

// scopeOf is scope for a filter that is already parsed.
func (s *Service) scopeOf(ctx context.Context, filter history.Filter) (*scope, error) {
	v, err := s.view(ctx, maxStale)
	if err != nil {
		return nil, err
	}
	return v.at(filter.Until).scope(ctx, filter, nil)
}

func (v *view) scope(ctx context.Context, filter history.Filter, days func(*view) ([]segment.Day, error)) (in *scope, err error) {
	in = &scope{filter: filter, to: v.now, ctx: ctx, view: v}
	in.drawFrom(filter.Since)
	weeks := slicex.Filter(v.olderWeeks(), func(week segment.Day) bool { return !v.lastFinished(week).Before(filter.Since) })
	if days != nil && len(weeks) > 0 {
		only, err := days(v)
		if err != nil {
			return nil, err
		}
		only = slicex.Map(only, segment.Day.Monday)
		weeks = slicex.Filter(weeks, func(week segment.Day) bool { return slices.Contains(only, week) })
	}
	// All older weeks count towards the width, so that a run shows in the same snapshot whatever else is asked.
	from := v.widen()
	left := slicex.Filter(weeks, func(week segment.Day) bool { return week < from })
	if len(left) == len(weeks) {
		in.window, err = v.live(ctx)
	} else {
		in.window, err = v.sealed(ctx, from, noEnd)
	}
	if err != nil {
		return nil, err
	}
	in.Snapshot = in.window.Snapshot
	if err := in.resolveJob(); err != nil {
		return nil, err
	}
	in.older, err = v.stretches(ctx, left, in.filter)
	return in, err
}

func (v *view) lastFinished(week segment.Day) (last time.Time) {
	for _, day := range v.between(week, week+segment.Week) {
		if day.LastFinished.After(last) {
			last = day.LastFinished
		}
	}
	return last
}

func (in *scope) drawFrom(from time.Time) {
	in.from = in.to.Add(-min(max(in.to.Sub(from), time.Hour), maxDrawn))
}

// resolveJob takes the filter's job for a part of a name, unless a job has just that name.
func (in *scope) resolveJob() error {
	job := in.filter.Job
	if job == "" || in.RunsOfJob(job) != nil {
		return nil
	}
	days, err := in.view.service.store.FirstDaysOf(in.ctx, []segment.Key{segment.JobKey(job)}, in.view.public)
	if len(days) == 0 {
		in.filter.Job, in.filter.JobPart = "", strings.ToLower(job)
	}
	return err
}

// keepWeeksOf drops the older weeks in which no stored run has a key. No sum may be asked for afterwards.
func (in *scope) keepWeeksOf(key segment.Key) error {
	if len(in.older) == 0 {
		return nil
	}
	days, err := in.view.daysOf(in.ctx, key)
	mondays := slicex.Map(days, segment.Day.Monday)
	for i := range in.older {
		in.older[i].weeks = slicex.Filter(in.older[i].weeks, func(week segment.Day) bool { return slices.Contains(mondays, week) })
	}
	return err
}

// withoutOlder narrows the scope to its snapshot.
func (in *scope) withoutOlder() {
	if len(in.older) > 0 {
		in.older, in.filter.Since = nil, in.window.from.Start()
		in.drawFrom(in.filter.Since)
	}
}

// loosened returns the scope with a part of its filter dropped, so that more questions share its sums.
func (in *scope) loosened(drop func(*history.Filter)) *scope {
	loose := *in
	loose.older = slices.Clone(in.older)
	drop(&loose.filter)
	for i := range loose.older {
		drop(&loose.older[i].filter)
	}
	return &loose
}

// recall computes a small answer about the snapshot once for all who ask the same question of a scope within a minute.
// One that looks at only a few failures or runs is not worth keeping.
func recall[Question comparable, Answer any](in *scope, question Question, looksAt int, compute func() Answer) Answer {
	if looksAt < 200 {
		return compute()
	}
	type key struct {
		question Question
		scopeKey
	}
	return history.MemoDetail(in.Snapshot, key{question, in.key()}, compute)
}

// scopeKey is the same for the scopes of one snapshot that have one filter within a minute.
type scopeKey struct {
	filter   history.Filter
	from, to time.Time
}

func (in *scope) key() scopeKey {
	return scopeKey{in.filter, in.from.Truncate(time.Minute), in.to.Truncate(time.Minute)}
}

// remember computes a large answer about the whole range once for all who ask the same question.
func remember[Question comparable, Answer any](in *scope, question Question, compute func() (Answer, error)) (Answer, error) {
	type key struct {
		question Question
		// oldest is the filter of the last stretch, in which the range starts.
		filter, oldest history.Filter
		weeks          int
	}
	asked, older := key{question: question, filter: in.Plainest(in.filter)}, stamp(0)
	for _, stretch := range in.older {
		asked.oldest, asked.weeks, older = stretch.filter, asked.weeks+len(stretch.weeks), older.with(int64(stretch.answersStamp()))
	}
	answer, err := in.window.answers.Get(asked, uint64(older), func() (any, int, error) {
		answer, err := compute()
		return answer, 1, err
	})
	typed, _ := answer.(Answer)
	return typed, err
}

// has reports whether a failure and its run pass the filter.
func (in *scope) has(failure history.Failure) bool {
	return in.filter.HasRun(failure.Run) && in.HasFailure(&in.filter, failure)
}

// hasAny reports whether has holds for one of the snapshot's failures.
func (in *scope) hasAny(failures history.Failures) bool {
	for range in.Within(&in.filter, failures) {
		return true
	}
	return false
}

// lists is has for a failure that retention has not taken.
func (in *scope) lists(failure history.Failure) bool { return in.has(failure) && !failure.Run.Expired }

// step returns which point of a sparkline a time falls in.
func (in *scope) step(at time.Time) int {
	length := max(1, (in.to.UnixMicro()-in.from.UnixMicro())/trendSteps)
	// Time.Sub takes several times as long, and this runs for every failure.
	return min(max(0, int((at.UnixMicro()-in.from.UnixMicro())/length)), trendSteps-1)
}

// stepOfDay is step for the counts of older weeks, which go by whole days.
func (in *scope) stepOfDay(day segment.Day) int { return in.step(day.Start().Add(12 * time.Hour)) }

// kept returns the snapshot's runs that pass the filter and that retention has not taken.
func (in *scope) kept() []*history.Run {
	runs := in.RunsIn(in.filter)
	if expired := func(run *history.Run) bool { return run.Expired }; slices.ContainsFunc(runs, expired) {
		return slices.DeleteFunc(slices.Clone(runs), expired)
	}
	return runs
}

// maxOlderRuns bounds the runs from before the snapshot that one search takes in. Each holds about a kilobyte.
const maxOlderRuns = 50_000

// storedRuns returns the runs that pass the filter and still have their text, oldest first.
// Those from before the snapshot hold only their first failure. It sets leftOut.
func (in *scope) storedRuns() ([]*history.Run, error) {
	runs := in.kept()
	newest := len(runs)
	counts, err := in.withoutFailureFilter().countRuns("")()
	if err != nil {
		return nil, err
	}
	for _, stretch := range in.older {
		for _, week := range stretch.weeks {
			if in.leftOut > 0 || len(runs)-newest >= maxOlderRuns || counts[week] == 0 {
				in.leftOut += counts[week]
				continue
			}
			part, err := in.week(stretch, week)
			if err != nil {
				return nil, err
			}
			runs = append(slicex.Map(part.kept(), func(run *history.Run) *history.Run { return run.Detached(1) }), runs...)
		}
	}
	return runs, nil
}

// learnTests makes test know those of the ids that the snapshot lacks. They must come from runs that the reader may see.
func (in *scope) learnTests(ids *roaring.Bitmap) (err error) {
	missing := roaring.New()
	for id := range roaring.Values(ids) {
		if in.test(history.TestID(id)) == nil {
			missing.Add(id)
		}
	}
	tests, err := in.view.service.store.Tests(in.ctx, missing)
	in.olderTests = in.olderTests.With(tests)
	return err
}

// test returns a test of the snapshot or one from learnTests. It is nil for one that retention took.
func (in *scope) test(id history.TestID) *history.Test {
	if id == 0 {
		return nil
	}
	return cmp.Or(in.Test(id), in.olderTests.Test(id))
}
