package query

import (
	"cmp"
	"math"
	"net/url"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// Onset is where something began to fail.
type Onset struct {
	LastGood   *Run   `json:"last_good,omitempty"`
	FirstBad   Run    `json:"first_bad"`
	Commits    string `json:"commits,omitempty" doc:"GOOD...BAD, where the two runs tested different commits of one repository."`
	CompareURL string `json:"compare_url,omitempty"`
}

// newOnset takes a nil lastGood where no earlier run is known.
func newOnset(lastGood, firstBad *history.Run) *Onset {
	onset := &Onset{FirstBad: briefRun(firstBad)}
	if lastGood == nil {
		return onset
	}
	onset.LastGood = new(briefRun(lastGood))
	if good, bad := lastGood.Commit, firstBad.Commit; good != "" && bad != "" && good != bad && lastGood.Repo == firstBad.Repo {
		onset.Commits = good + "..." + bad
		if firstBad.Repo != "" {
			onset.CompareURL = (&url.URL{Scheme: "https", Host: "github.com", Path: firstBad.Repo + "/compare/" + onset.Commits}).String()
		}
	}
	return onset
}

// onsetIn returns nil for a group that only pull requests have.
func onsetIn(snapshot *history.Snapshot, group *history.Group) *Onset {
	if lastGood, firstBad := snapshot.Onset(group); firstBad != nil {
		return newOnset(lastGood, firstBad)
	}
	return nil
}

// groupOnset returns where a group first struck merged code, however long ago, or nil if it has not.
func (in *scope) groupOnset(id ci.GroupID) (*Onset, error) {
	v := in.view
	var recent *Onset
	if group := in.Group(id); group != nil {
		type recentKey ci.GroupID
		recent = history.MemoDetail(in.Snapshot, recentKey(group.ID), func() *Onset { return onsetIn(in.Snapshot, group) })
	}
	if len(v.between(math.MinInt32, in.window.from)) == 0 {
		return recent, nil
	}
	days, err := v.service.store.FirstMergedDaysOf(in.ctx, slicex.Map(v.overlay.Ancestry(id), segment.GroupKey), v.public)
	if len(days) == 0 || recent != nil && recent.LastGood != nil && days[0].Day >= in.window.from {
		return recent, err
	}
	first := days[0]
	type onsetKey struct {
		id     ci.GroupID
		public bool
	}
	stamp := stamp(v.windowStamp(first.Day-daysBefore, first.Day+1)).with(int64(first.Day))
	if v.rewound {
		stamp = stamp.with(v.now.Unix())
	}
	return remembered(v.sums, onsetKey{id, v.public}, stamp, func() (onset *Onset, _ int, _ error) {
		// Most jobs run daily, and two days are far quicker to read than two weeks.
		for _, back := range []segment.Day{1, daysBefore} {
			around, err := v.build(in.ctx, first.Day-back, first.Day+1, v.overlay.Judge)
			if err != nil {
				return nil, 0, err
			}
			if group := around.Group(ci.GroupID(first.Key)); group != nil {
				onset = cmp.Or(onsetIn(around.Snapshot, group), onset)
			}
			if onset == nil || onset.LastGood != nil {
				break
			}
		}
		return onset, 20, nil
	})
}
