package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// Run is a run as lists show it.
type Run struct {
	ID history.RunID `json:"id"`
	ci.Run
	Blocking bool     `json:"blocking"`
	Platform string   `json:"platform,omitempty"`
	Cases    ci.Cases `json:"cases"`
	Failures int      `json:"failures" doc:"Not counting flakes and wrappers."`
	Flakes   int      `json:"flakes"`
	Warnings []string `json:"warnings" doc:"Each damaged file, with the cause."`
	Expired  bool     `json:"expired,omitempty" doc:"Retention took it, so it has no page. Only an onset names such a run."`
	InOutage bool     `json:"in_outage,omitempty"`
	Verdict  *Cause   `json:"verdict,omitempty" doc:"Why a red run is red."`
}

// Cause is a run's own verdict: that of the failure which best explains it.
type Cause struct {
	FailureID  history.FailureID `json:"failure_id"`
	GroupID    ci.GroupID        `json:"group_id"`
	IncidentID incident.ID       `json:"incident_id,omitempty"`
	Stage      ci.Stage          `json:"stage"`
	Label      ci.Label          `json:"label"`
	Confidence ci.Confidence     `json:"confidence"`
	Summary    string            `json:"summary,omitempty"`
}

// newRun gives only the opening words of the verdict's summary, if any. runItems reads the rest from Postgres.
func newRun(run *history.Run) Run {
	item := Run{
		ID: run.ID, Run: run.Run, Blocking: run.Info.Blocking, Platform: run.Info.Platform,
		Cases: run.Cases, Warnings: orEmpty(run.Warnings), InOutage: run.Outage != nil, Expired: run.Expired,
	}
	for failure := range run.Failures() {
		switch {
		case !failure.Counted():
		case failure.Flaked:
			item.Flakes++
		default:
			item.Failures++
		}
	}
	if cause, id, lead := runCause(run.In, run); cause.Exists() {
		item.Verdict = &Cause{
			FailureID: cause.ID(), GroupID: cause.Group.ID, IncidentID: id, Stage: cause.Stage, Label: cause.Label(), Confidence: cause.Confidence(), Summary: lead,
		}
	}
	return item
}

// briefRun is a run with no summary.
func briefRun(run *history.Run) Run {
	item := newRun(run)
	if item.Verdict != nil {
		item.Verdict.Summary = ""
	}
	return item
}

func (s *Service) runItems(ctx context.Context, runs []*history.Run) ([]Run, error) {
	items := slicex.Map(runs, newRun)
	return items, s.addSummaries(ctx, items)
}

func (s *Service) addSummaries(ctx context.Context, items []Run) error {
	red := slicex.Filter(items, func(item Run) bool { return item.Verdict != nil })
	headlines, err := s.headlines(ctx, slicex.Map(red, func(item Run) history.FailureID { return item.Verdict.FailureID }))
	for _, item := range red {
		item.Verdict.Summary += headlines[item.Verdict.FailureID].Summary
	}
	return err
}

// RunsQuery picks runs. The filter's label applies to each run's own verdict.
type RunsQuery struct {
	Filter
	Page
	Result  ci.RunResult `query:"result" doc:"success, failure, aborted, error or unknown."`
	Pull    int          `query:"pull" doc:"A pull request's number. Give repo with it."`
	BuildID string       `query:"build_id" doc:"It lifts the default of since."`
}

// runResults are those that a list can be narrowed to. The first stands for all.
var runResults = [...]ci.RunResult{"", ci.RunSuccess, ci.RunFailure, ci.RunAborted, ci.RunError, ci.RunUnknown}

// Runs lists runs, newest first.
func (s *Service) Runs(ctx context.Context, q RunsQuery) (List[Run], error) {
	if !slices.Contains(runResults[:], q.Result) {
		return List[Run]{}, invalid("result", "it must be success, failure, aborted, error or unknown")
	}
	if q.Since == "" && q.BuildID != "" {
		q.Since = AllTime
	}
	var days func(*view) ([]segment.Day, error)
	if q.BuildID != "" {
		days = daysOfRuns(ctx, store.RunKeys{BuildID: q.BuildID})
	} else if q.Pull != 0 && q.Repo != "" {
		days = func(v *view) ([]segment.Day, error) {
			return v.daysOf(ctx, segment.PullKey(ci.PullRef{Repo: q.Repo, Number: q.Pull}))
		}
	}
	in, err := s.scopeOnDays(ctx, q.Filter, days)
	if err != nil {
		return List[Run]{}, err
	}
	page := q.Page
	var countOlder counter
	if q.Filter, q.Page = (Filter{}), (Page{}); q == (RunsQuery{Result: q.Result}) {
		countOlder = in.countRuns(q.Result)
	}
	list, err := pageBack(in, q, countOlder, page, func(part *scope) (listing[Run], error) { return q.listing(part), nil })
	return list, cmp.Or(err, s.addSummaries(ctx, list.Items))
}

func (q RunsQuery) listing(in *scope) listing[Run] {
	byCause := in.filter.Label != "" || in.filter.SIG != ""
	return listing[Run]{runs: in.kept(), item: func(run *history.Run, _ int) Run { return newRun(run) }, wanted: func(run *history.Run, _ int) bool {
		if q.Pull != 0 {
			if pull, _ := run.Pull(); pull.Number != q.Pull {
				return false
			}
		}
		return (q.Result == "" || run.Result == q.Result) && (q.BuildID == "" || run.BuildID == q.BuildID) &&
			(!byCause || run.Cause().Exists() && in.HasFailure(&in.filter, run.Cause()))
	}}
}

// Run returns one run. Failures lists its failures.
func (s *Service) Run(ctx context.Context, id history.RunID) (Run, error) {
	_, run, err := s.findRun(ctx, id)
	if err != nil {
		return Run{}, err
	}
	items, err := s.runItems(ctx, []*history.Run{run})
	return items[0], err
}

// RunAt returns the run that holds a path, such as its folder or one of its files.
// Where several sources have the path, the named bucket wins.
func (s *Service) RunAt(ctx context.Context, bucket, path string) (history.RunID, error) {
	path = strings.Trim(path, "/")
	var folders []string
	for folder := path; folder != "" && len(folders) < maxDepth; folder = folder[:max(0, strings.LastIndex(folder, "/"))] {
		folders = append(folders, folder)
	}
	runs, err := s.store.FindRuns(ctx, store.RunKeys{Paths: folders}, IsPublicOnly(ctx))
	if err != nil {
		return 0, err
	}
	if len(runs) == 0 {
		return 0, notFound("run", path)
	}
	at := slices.IndexFunc(runs, func(run store.RunDay) bool { return strings.HasSuffix(run.Source, "://"+bucket) })
	_, run, err := s.findRun(ctx, runs[max(0, at)].ID)
	if err != nil {
		return 0, err
	}
	return run.ID, nil
}

// maxDepth bounds how far below its run's folder a file is looked for.
const maxDepth = 32
