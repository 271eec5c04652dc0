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
	work, err := s.work(ctx, tolerated > 0)
	if err != nil {
		return nil, err
	}
	progress := work.Progress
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
	return &Status{
		Runs: all.runs, Results: all.results, Failures: all.failures, Groups: all.groups,
		NewestRun: all.newest, Stalled: progress.Stalled(), Recounting: all.recounting, Progress: progress, Notices: notices, GitHub: orEmpty(work.problems),
	}, nil
}

// workSeen is how ingestion and the bot were getting on at one time.
type workSeen struct {
	store.Progress
	problems []store.ThreadProblem
	at       time.Time
}

// work can answer from the last second on a large database, whose pages trail runs by longer, and for a long queue, which is slow to count.
func (s *Service) work(ctx context.Context, recentWillDo bool) (seen *workSeen, err error) {
	const long = 200
	last, have := s.workSeen.Load(), s.current.Load()
	if recentWillDo && last != nil && time.Since(last.at) < time.Second && (last.Pending >= long || have != nil && s.slowToBuild(have.edition)) {
		return last, nil
	}
	seen = &workSeen{at: time.Now()}
	if seen.Progress, err = s.store.Progress(ctx); err != nil {
		return nil, err
	}
	if seen.problems, err = s.store.ThreadProblems(ctx); err != nil {
		return nil, err
	}
	s.workSeen.Store(seen)
	return seen, nil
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
