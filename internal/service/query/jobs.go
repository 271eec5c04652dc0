package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

// recentRuns is the length of a job's strip of runs.
const recentRuns = 20

// Job is a job's health within a filter.
type Job struct {
	ci.Job
	Type    ci.RunType `json:"type"`
	Failed  flake.Rate `json:"failed" doc:"Red runs, out of those that were not aborted."`
	Infra   int        `json:"infra" doc:"Red runs whose verdict is surely infrastructure."`
	Aborted int        `json:"aborted"`
	Streak  int        `json:"streak" doc:"Red runs in a row, up to the newest."`
	Recent  []RunMark  `json:"recent" doc:"The newest runs, oldest first."`
}

// RunMark is a run as a strip of runs shows it.
type RunMark struct {
	ID       history.RunID `json:"id"`
	Finished time.Time     `json:"finished"`
	Result   ci.RunResult  `json:"result"`
	Label    ci.Label      `json:"label,omitempty"`
}

// JobsQuery picks jobs. The filter's label and SIG keep the jobs that have such a failure, and count only the runs that one turned red.
type JobsQuery struct {
	Filter
	Page
	Contains string `query:"q" doc:"Words that the name contains."`
}

// Jobs lists the jobs that ran: those now red first, blocking before informing, then by failure rate.
func (s *Service) Jobs(ctx context.Context, q JobsQuery) (List[Job], error) {
	in, err := s.scope(ctx, q.Filter)
	if err != nil {
		return List[Job]{}, err
	}
	type jobsKey struct{}
	jobs, err := remember(in, jobsKey{}, func() (jobs []Job, err error) {
		all, err := in.allJobTotals()
		for _, totals := range all {
			if totals.Wanted {
				jobs = append(jobs, totals.job())
			}
		}
		slices.SortFunc(jobs, func(a, b Job) int {
			return cmp.Or(trueFirst(a.Streak > 0, b.Streak > 0), trueFirst(a.Blocking, b.Blocking), cmp.Compare(b.Failed.Rate, a.Failed.Rate), cmp.Compare(a.Name, b.Name))
		})
		return jobs, err
	})
	if err != nil {
		return List[Job]{}, err
	}
	contains := wordMatcher(q.Contains)
	return pageOf(slicex.Filter(jobs, func(job Job) bool { return contains(job.Name) }), q.Page)
}

// jobTotals sums up some runs of one job.
type jobTotals struct {
	Info ci.Job
	Type ci.RunType
	// Runs leaves out the Aborted ones.
	Runs, Aborted, Failed, Infra int
	// Streak counts the red runs at the end, and Ended says that a green one comes before them.
	Streak int
	Ended  bool
	// Wanted says that one of the runs has a failure with the filter's label and SIG, or that it has neither.
	Wanted bool
	Recent []RunMark
}

func (t jobTotals) plus(older jobTotals) jobTotals {
	if t.Info.Name == "" {
		return older
	}
	t.Runs, t.Aborted, t.Failed, t.Infra = t.Runs+older.Runs, t.Aborted+older.Aborted, t.Failed+older.Failed, t.Infra+older.Infra
	if t.Wanted = t.Wanted || older.Wanted; !t.Ended {
		t.Streak, t.Ended = t.Streak+older.Streak, older.Ended
	}
	if len(t.Recent) < recentRuns {
		t.Recent = slices.Concat(older.Recent[max(0, len(older.Recent)+len(t.Recent)-recentRuns):], t.Recent)
	}
	return t
}

func (t jobTotals) job() Job {
	return Job{Job: t.Info, Type: t.Type, Failed: flake.NewRate(t.Failed, t.Runs), Infra: t.Infra, Aborted: t.Aborted, Streak: t.Streak, Recent: orEmpty(t.Recent)}
}

// jobSum holds the totals of each job.
type jobSum map[string]jobTotals

func (s *jobSum) add(older *jobSum) { *s = addTo(*s, *older, jobTotals.plus) }
func (s *jobSum) weight() int       { return 15 * len(*s) }

var jobSums = keptSum[jobSum, *jobSum]{"jobs", func(week *scope) *jobSum { return new(jobSum(week.jobTotals())) }}

// olderJobs returns the sums of the older weeks. Where the filter names only jobs or a platform, which goes by the name, they are the stored ones of every job.
func (in *scope) olderJobs() ([]*jobSum, error) {
	if f := in.filter; f != (history.Filter{Since: f.Since, Until: f.Until, Job: f.Job, JobPart: f.JobPart, Platform: f.Platform}) {
		return jobSums.over(in)
	}
	return jobSums.over(in.loosened(func(f *history.Filter) { f.Job, f.JobPart, f.Platform = "", "", "" }))
}

// allJobTotals covers the whole range.
func (in *scope) allJobTotals() (map[string]jobTotals, error) {
	all := maps.Clone(in.jobTotals())
	sums, err := in.olderJobs()
	for _, older := range sums {
		addTo(all, *older, jobTotals.plus)
	}
	maps.DeleteFunc(all, func(job string, totals jobTotals) bool {
		return !in.filter.HasJob(job) || in.filter.Platform != "" && in.filter.Platform != totals.Info.Platform
	})
	return all, err
}

// jobTotals covers the snapshot. Callers must not change it.
func (in *scope) jobTotals() map[string]jobTotals {
	type totalsKey history.Filter
	return history.Memo(in.Snapshot, totalsKey(in.Plainest(in.filter)), in.countJobs)
}

func (in *scope) countJobs() map[string]jobTotals {
	all := map[string]jobTotals{}
	for _, runs := range in.Jobs {
		if !in.filter.HasJob(runs[0].Job) {
			continue
		}
		if runs = slicex.Filter(runs, in.filter.HasRun); len(runs) > 0 {
			all[runs[0].Job] = in.totalsOf(runs)
		}
	}
	return all
}

func (in *scope) totalsOf(runs []*history.Run) jobTotals {
	newest, narrowed := runs[len(runs)-1], in.filter.Label != "" || in.filter.SIG != ""
	t := jobTotals{Info: newest.Info, Type: newest.Type, Wanted: !narrowed}
	for _, run := range runs {
		counts := !narrowed
		for i := 0; narrowed && i < run.FailureCount(); i++ {
			if failure := run.FailureAt(i); failure.Counted() && in.HasFailure(&in.filter, failure) {
				t.Wanted, counts = true, counts || failure.Blocks()
			}
		}
		switch {
		case run.Result == ci.RunAborted:
			t.Aborted++
		case run.Misdated:
		case run.Result.Failed() && counts:
			t.Runs, t.Failed, t.Streak = t.Runs+1, t.Failed+1, t.Streak+1
		case run.Result == ci.RunUnknown:
			t.Runs++
		default:
			t.Runs, t.Streak, t.Ended = t.Runs+1, 0, true
		}
		if cause := run.Cause(); cause.Exists() && cause.Infra() && counts && !run.Misdated {
			t.Infra++
		}
	}
	for _, run := range runs[max(0, len(runs)-recentRuns):] {
		mark := RunMark{ID: run.ID, Finished: run.Finished, Result: run.Result}
		if cause := run.Cause(); cause.Exists() {
			mark.Label = cause.Label()
		}
		if !run.Expired {
			t.Recent = append(t.Recent, mark)
		}
	}
	return t
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// wordMatcher returns a test for names that contain each of the words, in any case.
func wordMatcher(words string) func(name string) bool {
	wanted := foldedWords(words)
	return func(name string) bool { return len(wanted) == 0 || holdsAll(strings.ToLower(name), wanted) }
}

func foldedWords(words string) []string { return strings.Fields(strings.ToLower(words)) }

func holdsAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
