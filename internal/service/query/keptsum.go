package query

import (
	"errors"
	"fmt"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// sum is an answer about some weeks that those of older weeks can be added to. Its zero value is that of none.
// It is stored, which takes exported fields.
type sum[Sum any] interface {
	*Sum
	add(older *Sum)
	// weight is about a hundredth of its bytes.
	weight() int
}

// keptSum is a question about all jobs, groups or tests at once. Its unfiltered answer is stored for each older week,
// for all of them together, and in steps for the newest ones, so that any range adds up only a few.
type keptSum[Sum any, Ref sum[Sum]] struct {
	name string
	ask  func(week *scope) *Sum
}

var keptSums = [...]interface {
	storeWeek(in *scope, of stretch, i int) error
	storeAll(in *scope, of stretch) error
}{jobSums, harmSums, testSums, rosterSums}

// over returns the sum of each stretch of a scope's older weeks. Callers must not change them.
func (q keptSum[Sum, Ref]) over(in *scope) ([]*Sum, error) {
	sums, errs := make([]*Sum, len(in.older)), make([]error, len(in.older))
	history.Each(len(in.older), 1, func(i int) {
		of, own := in.older[i], *in
		sums[i], errs[i] = remembered(in.view.lists, keyOfSum(in, of, q.name), of.answersStamp(), func() (*Sum, int, error) {
			total, err := q.ofStretch(&own, of)
			if err != nil {
				return nil, 0, err
			}
			return total, 1 + Ref(total).weight(), nil
		})
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return sums, nil
}

// The sums of the newest weeks are stored in steps of sumStep, as far back as a year.
const sumStep, lastStep = 4, 52

func (q keptSum[Sum, Ref]) ofStretch(in *scope, of stretch) (*Sum, error) {
	if of.filter != (history.Filter{}) || in.view.rewound || of.weeks[0] != in.view.olderWeeks()[0] {
		return q.addWeeks(in, of, new(Sum), 0, len(of.weeks))
	}
	return q.ofFirst(in, of, len(of.weeks))
}

// ofFirst returns the sum of the n newest of all older weeks.
func (q keptSum[Sum, Ref]) ofFirst(in *scope, of stretch, n int) (*Sum, error) {
	if n == 0 {
		return new(Sum), nil
	}
	addUp := func() (*Sum, error) {
		step := min((n-1)/sumStep*sumStep, lastStep)
		newer, err := q.ofFirst(in, of, step)
		if err != nil {
			return nil, err
		}
		return q.addWeeks(in, of, newer, step, n)
	}
	switch {
	case n == len(in.view.olderWeeks()):
		return q.kept(in, of, "all "+q.name, 0, of.stamp, addUp)
	case n%sumStep == 0 && n <= lastStep:
		return q.kept(in, of, fmt.Sprint(q.name, " of weeks to ", n), 0, of.stampOfFirst(n), addUp)
	}
	return addUp()
}

// addWeeks adds a stretch's weeks from one place up to another.
func (q keptSum[Sum, Ref]) addWeeks(in *scope, of stretch, total *Sum, from, to int) (*Sum, error) {
	// The weeks together are far smaller than the total, which each addition copies.
	older := new(Sum)
	if err := askWeeks(in, of, from, to, func(in *scope, i int) (*Sum, error) { return q.ofWeek(in, of, i) }, func(_ int, week *Sum) error {
		Ref(older).add(week)
		return nil
	}); err != nil {
		return nil, err
	}
	Ref(total).add(older)
	return total, nil
}

func (q keptSum[Sum, Ref]) ofWeek(in *scope, of stretch, i int) (*Sum, error) {
	compute := func() (*Sum, error) {
		week, err := in.weekToCount(of, of.weeks[i])
		if err != nil {
			return nil, err
		}
		return q.ask(week), nil
	}
	if of.filter != (history.Filter{}) {
		return compute()
	}
	return q.kept(in, of, q.name, of.weeks[i], of.stamps[i], compute)
}

// kept is keptTotals that, while a stretch trails, takes those of the same runs under other corrections.
func (keptSum[Sum, Ref]) kept(in *scope, of stretch, kind string, day segment.Day, wanted stamp, compute func() (*Sum, error)) (*Sum, error) {
	if key := (store.TotalsKey{Kind: kind, Day: day, Public: in.view.public}); of.trails {
		stored, err := in.view.service.store.TotalsStamp(in.ctx, key)
		if err != nil {
			return nil, err
		}
		if wanted.sameRuns(stamp(stored)) {
			if sum, err := store.LoadTotals[Sum](in.ctx, in.view.service.store, key, stored); sum != nil || err != nil {
				return sum, err
			}
		}
		// A sum of several weeks may hold some that trail, and must not be stored as current.
		if day == 0 {
			return compute()
		}
	}
	return keptTotals(in.ctx, in.view, kind, day, wanted, compute)
}

func (q keptSum[Sum, Ref]) storeWeek(in *scope, of stretch, i int) error {
	_, err := q.ofWeek(in, of, i)
	return err
}

func (q keptSum[Sum, Ref]) storeAll(in *scope, of stretch) error {
	stored, err := in.view.service.store.TotalsStamp(in.ctx, store.TotalsKey{Kind: "all " + q.name, Public: in.view.public})
	if err == nil && stamp(stored) != of.stamp {
		_, err = q.ofStretch(in, of)
	}
	return err
}
