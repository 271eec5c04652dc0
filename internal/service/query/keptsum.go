package query

import (
	"github.com/flotsam-ci/flotsam/internal/history"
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
		total, err := remembered(in.view.large, keyOfSum(in, of, q.name), of.stamp, func() (*Sum, int, error) {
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
	return keptTotals(in.ctx, in.view, "all "+q.name, 0, of.stamp, addUp)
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
	return keptTotals(in.ctx, in.view, q.name, of.weeks[i], of.stamps[i], compute)
}

func (q keptSum[Sum, Ref]) storeWeek(in *scope, of stretch, i int) error {
	_, err := q.ofWeek(in, of, i)
	return err
}

func (q keptSum[Sum, Ref]) storeAll(in *scope, of stretch) error {
	stored, err := in.view.service.store.HasTotals(in.ctx, store.TotalsKey{Kind: "all " + q.name, Public: in.view.public}, uint64(of.stamp))
	if err == nil && !stored {
		_, err = q.ofStretch(in, of)
	}
	return err
}
