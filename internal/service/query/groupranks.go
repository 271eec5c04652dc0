package query

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// harmSum holds what each group did, in the order of their ids.
type harmSum []groupHarm

type groupHarm struct {
	ID ci.GroupID
	history.Harm
}

var harmSums = keptSum[harmSum, *harmSum]{"harms", func(week *scope) *harmSum { return new(week.harms()) }}

// harms covers the snapshot.
func (in *scope) harms() harmSum {
	harms := slicex.Map(in.Impacts(in.filter), func(impact history.Impact) groupHarm { return groupHarm{impact.Group.ID, impact.Harm} })
	slices.SortFunc(harms, func(a, b groupHarm) int { return cmp.Compare(a.ID, b.ID) })
	return harms
}

func (s *harmSum) add(older *harmSum) {
	*s = slices.AppendSeq(make(harmSum, 0, len(*s)+len(*older)), addHarms(*s, *older))
}

func (s *harmSum) weight() int { return len(*s) / 2 }

// addHarms yields each group's harm in all of the sums together.
func addHarms(sums ...harmSum) iter.Seq[groupHarm] {
	return func(yield func(groupHarm) bool) {
		for left := slices.Clone(sums); ; {
			if left = slices.DeleteFunc(left, func(sum harmSum) bool { return len(sum) == 0 }); len(left) == 0 {
				return
			}
			next := groupHarm{ID: slices.MinFunc(left, func(a, b harmSum) int { return cmp.Compare(a[0].ID, b[0].ID) })[0].ID}
			for i, sum := range left {
				if sum[0].ID == next.ID {
					next.Add(sum[0].Harm)
					left[i] = sum[1:]
				}
			}
			if !yield(next) {
				return
			}
		}
	}
}

func worstFirst(a, b *groupHarm) int {
	return cmp.Or(history.CompareHarms(&a.Harm, &b.Harm), cmp.Compare(b.ID, a.ID))
}

// groupRanks is the worst of the groups that still have a failure to show, and how many there are in all.
type groupRanks struct {
	worst []*groupHarm
	total int
}

// rankGroups ranks at least the n worst groups of the whole range. A year has hundreds of thousands, most of them seen once.
func (in *scope) rankGroups(n int) (*groupRanks, error) {
	type ranksKey int
	n = 1 << bits.Len(uint(max(n, MaxLimit)))
	return remember(in, ranksKey(n), func() (*groupRanks, error) {
		older, err := harmSums.over(in)
		sums, ranks := []harmSum{in.harms()}, &groupRanks{}
		for _, sum := range older {
			sums = append(sums, *sum)
		}
		// Whenever twice as many as are wanted have come, the better half goes, and sets the bar for the rest.
		var bar *groupHarm
		for harm := range addHarms(sums...) {
			// Sums from before a merge still have its parts.
			if !harm.Stored || in.CurrentGroup(harm.ID) != harm.ID {
				continue
			}
			if ranks.total++; bar != nil && history.CompareHarms(&harm.Harm, &bar.Harm) > 0 {
				continue
			}
			if ranks.worst = append(ranks.worst, new(harm)); len(ranks.worst) == 2*n {
				slices.SortFunc(ranks.worst, worstFirst)
				ranks.worst, bar = ranks.worst[:n], ranks.worst[n-1]
			}
		}
		slices.SortFunc(ranks.worst, worstFirst)
		ranks.worst = ranks.worst[:min(n, len(ranks.worst))]
		return ranks, err
	})
}
