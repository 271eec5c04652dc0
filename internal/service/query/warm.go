package query

import (
	"context"
	"errors"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// warm works out what the usual pages need.
func (v *view) warm(ctx context.Context) error {
	if v.olderWaits() {
		wake(v.service.olderChanged)
	}
	if err := v.warmPages(ctx); err != nil {
		return err
	}
	return v.warmBugs(ctx)
}

func (v *view) defaultScope(ctx context.Context) (*scope, error) {
	filter, err := Filter{}.resolve(v.now)
	if err != nil {
		return nil, err
	}
	return v.scope(ctx, filter, nil)
}

// warmQueues works out what the shift needs of all incidents, which leaves a reader those on its page.
func (v *view) warmQueues(ctx context.Context) error {
	in, err := v.defaultScope(ctx)
	if err != nil {
		return err
	}
	history.Together(func() { in.incidentRows() }, func() {
		streamsOf(in.Snapshot)
		_, chartErr := in.chart()
		_, totalsErr := in.allRunTotals()
		_, boardErr := v.board(ctx)
		err = errors.Join(chartErr, totalsErr, boardErr)
	})
	return err
}

func (v *view) warmPages(ctx context.Context) error {
	if err := v.warmQueues(ctx); err != nil {
		return err
	}
	in, err := v.defaultScope(ctx)
	if err != nil {
		return err
	}
	in.warmShift()
	in.jobTotals()
	table, err := in.tests()
	if err == nil {
		table.Failing()
		table.Flakes()
	}
	return err
}

func (v *view) warmBugs(ctx context.Context) error {
	board, err := v.board(ctx)
	if err != nil {
		return err
	}
	live, err := v.live(ctx)
	if err == nil {
		_, err = v.cluesOfBugs(ctx, board, live.Snapshot)
	}
	return err
}
