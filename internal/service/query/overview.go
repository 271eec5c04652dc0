package query

import (
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// overview is what the lists of groups, jobs and outages, and the chart, need of older weeks.
type overview struct {
	Harms map[ci.GroupID]history.Harm
	Jobs  map[string]jobTotals
	// Hours counts causes by label, under Unix hours.
	Hours map[int64][len(ci.Labels)]int32
	// Outages is newest first.
	Outages []Outage
}

func (o *overview) add(older *overview) {
	o.Harms = addTo(o.Harms, older.Harms, func(sum, more history.Harm) history.Harm {
		sum.Add(more)
		return sum
	})
	o.Jobs = addTo(o.Jobs, older.Jobs, jobTotals.plus)
	o.Hours = addTo(o.Hours, older.Hours, func(sum, more [len(ci.Labels)]int32) [len(ci.Labels)]int32 {
		for i := range sum {
			sum[i] += more[i]
		}
		return sum
	})
	o.Outages = addOutages(o.Outages, older.Outages)
}

func (o *overview) weight() int {
	return len(o.Harms) + 12*len(o.Jobs) + len(o.Hours)/2 + 2*len(o.Outages)
}

func (in *scope) loadOverviews() (err error) {
	in.overviews, err = olderSums(in, keptOverview, sumUpOverview)
	return err
}

func sumUpOverview(week *scope) (*overview, error) {
	o := &overview{Harms: map[ci.GroupID]history.Harm{}, Jobs: week.jobTotals(), Hours: map[int64][len(ci.Labels)]int32{}}
	for _, impact := range week.Impacts(week.filter) {
		o.Harms[impact.Group.ID] = impact.Harm
	}
	for failure := range week.CausesIn(week.filter) {
		hour := failure.Run.Finished.Unix() / 3600
		counts := o.Hours[hour]
		counts[failure.LabelIndex()]++
		o.Hours[hour] = counts
	}
	// Every snapshot has the marked outages of all time.
	o.Outages = slicex.Map(slicex.Filter(week.outages(), func(outage *history.Outage) bool { return outage.Marked == nil }), newOutage)
	return o, nil
}

// olderRuns returns the totals of all jobs in the older weeks. It needs the overviews.
func (in *scope) olderRuns() (all jobTotals) {
	for _, overview := range in.overviews {
		for _, job := range overview.Jobs {
			all.Runs, all.Failed, all.Infra, all.Aborted = all.Runs+job.Runs, all.Failed+job.Failed, all.Infra+job.Infra, all.Aborted+job.Aborted
		}
	}
	return all
}
