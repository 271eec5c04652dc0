package query

import (
	"context"
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// CitedRuns returns the runs that bugs cite, which retention keeps: each bug's first failure and its
// examples. It also stores every bug's matches, which must happen while the texts exist. It reads
// a week at a time and judges each by itself, so it needs neither a live window nor the job configuration.
func (s *Service) CitedRuns(ctx context.Context) ([]history.RunID, error) {
	v, err := s.view(ctx, 0)
	if err != nil {
		return nil, err
	}
	list, err := v.bugList(ctx)
	if err != nil {
		return nil, err
	}
	totals := slices.Repeat([]*bug.Totals{noPast}, len(list.bugs))
	for _, week := range slices.Compact(slicex.Map(v.days, func(day segment.Summary) segment.Day { return day.Day.Monday() })) {
		window, err := v.build(ctx, week, week+segment.Week, v.overlay.Judge)
		if err != nil {
			return nil, err
		}
		if _, err := v.addToTotals(ctx, totals, window, list, list.bugs); err != nil {
			return nil, err
		}
	}
	cited := map[history.RunID]bool{}
	for _, summary := range totals {
		for _, id := range slices.Concat(summary.Examples, summary.RecurrenceExamples, []history.FailureID{summary.Earliest}) {
			cited[id.Run()] = true
		}
	}
	delete(cited, 0)
	return slices.Sorted(maps.Keys(cited)), nil
}
