package query

import (
	"context"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// Status says how much is stored and how current it is.
type Status struct {
	Runs       int       `json:"runs"`
	Results    int       `json:"results" doc:"One for each test in each run's reports, skipped ones too."`
	Failures   int       `json:"failures" doc:"As many as the failures list holds over all time."`
	Groups     int       `json:"groups"`
	Pending    int       `json:"pending" doc:"Work that is found and not yet done."`
	LagSeconds float64   `json:"lag_seconds" doc:"How far the slowest source is behind its bucket."`
	Stalled    bool      `json:"stalled" doc:"Some source has stopped delivering."`
	NewestRun  time.Time `json:"newest_run,omitzero" doc:"When the newest stored run finished."`
}

// Status returns the totals over all time.
func (s *Service) Status(ctx context.Context) (*Status, error) {
	snapshot, err := s.Newest(ctx)
	if err != nil {
		return nil, err
	}
	return &Status{
		Runs: len(snapshot.Runs), Results: snapshot.Results, Failures: snapshot.Failures, Groups: len(snapshot.Groups),
		NewestRun: newestRun(snapshot),
	}, nil
}

func newestRun(snapshot *history.Snapshot) time.Time {
	type newestKey struct{}
	return history.Memo(snapshot, newestKey{}, func() (newest time.Time) {
		for _, run := range snapshot.Runs {
			if run.Finished.After(newest) {
				newest = run.Finished
			}
		}
		return newest
	})
}
