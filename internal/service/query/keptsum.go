package query

import (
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

// keptSum is a question about all jobs, groups or tests at once. Its unfiltered answer is stored for each older week, and for all of them together.
type keptSum[Sum any, Ref sum[Sum]] struct {
	name string
	ask  func(week *scope) *Sum
}

var keptSums = [...]interface {
	storeWeek(in *scope, of stretch, i int) error
	storeAll(in *scope, of stretch) error
}{jobSums, harmSums, testSums, rosterSums}

// over returns the sum of each stretch of a scope's older weeks. Callers must not change them.
func (q keptSum[Sum, Ref]) over(in *scope) (sums []*Sum, err error) {
	for _, of := range in.older {
		total, err := remembered(in.view.large, keyOfSum(in, of, q.name), of.answersStamp(), func() (*Sum, int, error) {
			total, err := q.ofStretch(in, of)
			if err != nil {
				return nil, 0, err
			}
			return total, 1 + Ref(total).weight(), nil
		})
		if err != nil {
			return nil, err
		}
		sums = append(sums, total)
	}
	return sums, nil
}

func (q keptSum[Sum, Ref]) ofStretch(in *scope, of stretch) (*Sum, error) {
	addUp := func() (*Sum, error) {
		total := Ref(new(Sum))
		for i := range of.weeks {
			older, err := q.ofWeek(in, of, i)
			if err != nil {
				return nil, err
			}
			total.add(older)
		}
		return total, nil
	}
	if of.filter != (history.Filter{}) || in.view.rewound || len(of.weeks) < len(in.view.olderWeeks()) {
		return addUp()
	}
	return q.kept(in, of, "all "+q.name, 0, of.stamp, addUp)
}

func (q keptSum[Sum, Ref]) ofWeek(in *scope, of stretch, i int) (*Sum, error) {
	compute := func() (*Sum, error) {
		week, err := in.week(of, of.weeks[i])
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
		// The sum of all may be of weeks that trail, and must not be stored as current.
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
