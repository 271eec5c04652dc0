package query

import (
	"context"
	"time"

	"github.com/flotsam-ci/flotsam/internal/store"
)

// Status says how much is stored and how current it is.
type Status struct {
	Runs       int       `json:"runs"`
	Results    int       `json:"results" doc:"One for each test in each run's reports, skipped ones too."`
	Failures   int       `json:"failures" doc:"As many as the failures list holds over all time."`
	Groups     int       `json:"groups" doc:"The causes of the last few weeks."`
	NewestRun  time.Time `json:"newest_run,omitzero" doc:"When the newest stored run finished."`
	Stalled    bool      `json:"stalled" doc:"Some source has stopped delivering."`
	Recounting bool      `json:"recounting,omitempty" doc:"Older weeks are being summed up again. Until then a range that reaches them can lack the newest corrections there."`
	store.Progress
	Notices []Notice              `json:"notices" doc:"What keeps runs from arriving, in plain words, the worst first."`
	GitHub  []store.ThreadProblem `json:"github_problems" doc:"What keeps the GitHub bot from its work."`
}

// Status returns the totals over all time. When nothing is pending they are
// complete, and so is every later answer.
func (s *Service) Status(ctx context.Context) (*Status, error) {
	return s.status(ctx, 0)
}

// RecentStatus is Status for the head of a page. It does not wait for the runs of the last few seconds.
func (s *Service) RecentStatus(ctx context.Context) (*Status, error) {
	return s.status(ctx, maxStale)
}

func (s *Service) status(ctx context.Context, tolerated time.Duration) (*Status, error) {
	// Progress is read first: a run that it no longer counts is then in the snapshot.
	progress, err := s.progress(ctx, tolerated > 0)
	if err != nil {
		return nil, err
	}
	notices := Notices(progress, IsPublicOnly(ctx))
	if IsPublicOnly(ctx) {
		progress.Sources = publicSources(progress.Sources)
	}
	if progress.Sources = orEmpty(progress.Sources); progress.Pending > 0 {
		tolerated = maxStale
	}
	all, err := s.stored(ctx, tolerated)
	if err != nil {
		return nil, err
	}
	progress.Pending += all.pending
	problems, err := s.store.ThreadProblems(ctx)
	return &Status{
		Runs: all.runs, Results: all.results, Failures: all.failures, Groups: all.groups,
		NewestRun: all.newest, Stalled: progress.Stalled(), Recounting: all.recounting, Progress: progress, Notices: notices, GitHub: orEmpty(problems),
	}, err
}

// countedQueue is the progress of ingestion at one time.
type countedQueue struct {
	store.Progress
	at time.Time
}

// progress can answer from a recent count of a long queue, which is slow to count and soon wrong anyway.
func (s *Service) progress(ctx context.Context, recentWillDo bool) (store.Progress, error) {
	const long = 200
	if last := s.longQueue.Load(); recentWillDo && last != nil && last.Pending >= long && time.Since(last.at) < time.Second {
		return last.Progress, nil
	}
	progress, err := s.store.Progress(ctx)
	if err == nil {
		s.longQueue.Store(&countedQueue{progress, time.Now()})
	}
	return progress, err
}

// maxSetAside bounds the list of runs that are set aside. Status counts them all.
const maxSetAside = 5000

// SetAside lists the runs that keep failing to be read, each with its error.
func (s *Service) SetAside(ctx context.Context, page Page) (List[store.SetAsideRun], error) {
	runs, err := s.store.SetAsideRuns(ctx, maxSetAside)
	if err != nil {
		return List[store.SetAsideRun]{}, err
	}
	return pageOf(runs, page)
}
