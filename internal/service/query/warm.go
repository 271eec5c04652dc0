package query

import (
	"context"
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

func (v *view) warmPages(ctx context.Context) error {
	filter, err := Filter{}.resolve(v.now)
	if err != nil {
		return err
	}
	in, err := v.scope(ctx, filter, nil)
	if err != nil {
		return err
	}
	if err := in.prepareShift(); err != nil {
		return err
	}
	in.warmShift()
	in.jobTotals()
	table, err := in.tests()
	// Judging the tests takes every core from a correction, which is about to put it out of date.
	if err == nil && v.service.applying.Load() == 0 {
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
