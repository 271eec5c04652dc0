package query

import (
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// maxBars bounds the bars of a chart.
const maxBars = 60

// Chart is failures by label over time. A cause counts once in each run that it
// failed, so that one run with thousands of failures does not flatten the rest.
type Chart struct {
	From        time.Time     `json:"from"`
	To          time.Time     `json:"to"`
	StepSeconds int           `json:"step_seconds"`
	Series      []ChartSeries `json:"series"`
}

// ChartSeries is one label's count in each step, oldest first.
type ChartSeries struct {
	Label  ci.Label `json:"label"`
	Total  int      `json:"total"`
	Counts []int    `json:"counts"`
}

// barLength returns the shortest round step that covers a span in maxBars.
func barLength(span time.Duration) time.Duration {
	const day = 24 * time.Hour
	for _, step := range []time.Duration{5 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour} {
		if span/step < maxBars {
			return step
		}
	}
	return (span/maxBars/day + 1) * day
}

func (in *scope) chart() (Chart, error) {
	type chartKey struct {
		history.Filter
		from, to time.Time
	}
	step := barLength(in.to.Sub(in.from))
	from := in.from.Truncate(step)
	bars := max(1, int(in.to.Sub(from)/step)+1)
	to := from.Add(time.Duration(bars) * step)
	bar := func(at time.Time) int { return min(max(0, int(at.Sub(from)/step)), bars-1) }
	recent := history.Memo(in.Snapshot, chartKey{in.filter, from, to}, func() (counts [len(ci.Labels)][]int) {
		for label := range counts {
			counts[label] = make([]int, bars)
		}
		for failure := range in.CausesIn(in.filter) {
			counts[failure.LabelIndex()][bar(failure.Run.Finished)]++
		}
		return counts
	})
	chart := Chart{From: from, To: to, StepSeconds: int(step.Seconds())}
	for i, label := range ci.Labels {
		chart.Series = append(chart.Series, ChartSeries{Label: label, Counts: slices.Clone(recent[i])})
	}
	overviews, err := in.overviews()
	for _, overview := range overviews {
		for _, count := range overview.hours {
			chart.Series[count.label].Counts[bar(time.Unix(int64(count.hour)*3600, 0))] += int(count.causes)
		}
	}
	for i, series := range chart.Series {
		for _, count := range series.Counts {
			chart.Series[i].Total += count
		}
	}
	return chart, err
}
