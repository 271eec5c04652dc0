package query

import (
	"context"
	"fmt"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/blame"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// provenCauses is how many of a pull request's causes come with their evidence.
const provenCauses = 50

// Pull says whose fault a pull request's red checks are.
type Pull struct {
	ci.PullRef
	Commit   string        `json:"commit"`
	Title    string        `json:"title,omitempty"`
	Author   string        `json:"author,omitempty"`
	Yours    int           `json:"yours" doc:"Failures that need the author."`
	NotYours int           `json:"not_yours"`
	Unclear  int           `json:"unclear"`
	Checks   []Run         `json:"checks" doc:"Each job's latest run at the commit."`
	Causes   []PullCause   `json:"causes" doc:"The author's first, the excused last."`
	Failures []PullFailure `json:"failures" doc:"Those of the checks, without flakes and wrappers."`
}

// PullFailure is a failure and whose it is.
type PullFailure struct {
	Failure
	Blame  history.Blame `json:"blame" enum:"yours,not_yours,unclear"`
	Reason string        `json:"reason"`
}

// PullCause is one cause of a pull request's failures.
type PullCause struct {
	PullFailure
	Failures     int           `json:"failures" doc:"How many failures have this cause. The other fields describe the first."`
	Jobs         []string      `json:"jobs"`
	InARow       int           `json:"in_a_row" doc:"Runs of one job in a row on this pull request that have it."`
	Without      flake.Rate    `json:"without_change" doc:"The cause's rate in runs without this change."`
	Rerun        []string      `json:"rerun" doc:"The commands that run its jobs again."`
	Action       string        `json:"action,omitempty" doc:"Given, with the evidence, for the first 50 causes."`
	DecidedBy    ci.Line       `json:"decided_by,omitzero"`
	Evidence     []ci.Evidence `json:"evidence"`
	ChangedFiles []string      `json:"changed_files,omitempty" doc:"For the author's own failure, the changed files that its evidence points to, once GitHub has named them."`
	Bugs         []BugLink     `json:"bugs"`
}

// PullQuery picks a pull request at a commit, or at the newest that was tested.
type PullQuery struct {
	ci.PullRef
	// Commit may be the start of one.
	Commit string
}

// minCommit is the shortest start of a commit that Git takes.
const minCommit = 4

// Pull judges a pull request's red checks. Its repository may be given in any case.
func (s *Service) Pull(ctx context.Context, q PullQuery) (*Pull, error) {
	snapshot, err := s.findPull(ctx, q)
	if err != nil {
		return nil, err
	}
	runs := snapshot.RunsOfPull(q.PullRef)
	// Its runs have the repository's own spelling.
	ref := new(runs[0].PullRef(runs[0].Pulls[0]))
	if q.Commit, err = wholeCommit(runs, q); err != nil {
		return nil, err
	}
	state := history.MemoDetail(snapshot, q, func() blame.Pull { return blame.Judge(snapshot, *ref, q.Commit) })
	pull := &Pull{PullRef: *ref, Commit: state.Head.SHA, Title: state.Head.Title, Author: state.Head.Author}
	if pull.Checks, err = s.runItems(ctx, state.Checks); err != nil {
		return nil, err
	}
	var failures []history.Failure
	for _, judged := range state.Causes {
		failures = append(failures, judged.Failures...)
	}
	items, err := s.failureItems(ctx, failures)
	if err != nil {
		return nil, err
	}
	proven := state.Causes[:min(len(state.Causes), provenCauses)]
	verdicts, err := s.store.Verdicts(ctx, slicex.Map(proven, func(judged *blame.Cause) history.FailureID { return judged.Failures[0].ID() }))
	if err != nil {
		return nil, err
	}
	_, bugs, err := s.bugBoard(ctx)
	if err != nil {
		return nil, err
	}
	pull.Causes, pull.Failures = []PullCause{}, make([]PullFailure, 0, len(items))
	for _, judged := range state.Causes {
		first, reason := len(pull.Failures), blameReason(judged)
		for _, item := range items[first : first+len(judged.Failures)] {
			pull.Failures = append(pull.Failures, PullFailure{item, judged.Blame, reason})
		}
		*pull.countOf(judged.Blame) += len(judged.Failures)
		cause := newPullCause(judged, pull.Failures[first])
		cause.Action, cause.Evidence, cause.Bugs = verdicts[cause.ID].Action, orEmpty(verdicts[cause.ID].Evidence), orEmpty(bugs.linksOf(cause.GroupID))
		cause.DecidedBy = verdicts[cause.ID].DecidedBy
		pull.Causes = append(pull.Causes, cause)
	}
	return pull, nil
}

// wholeCommit returns the tested commit that a query names, or nothing for the newest.
func wholeCommit(runs []*history.Run, q PullQuery) (string, error) {
	switch commits := blame.Commits(runs, q.Commit); {
	case q.Commit == "", slices.Contains(commits, q.Commit):
		return q.Commit, nil
	case len(commits) > 1, len(q.Commit) < minCommit:
		return "", invalid("commit", "%q could be the start of several commits; give more of it", q.Commit)
	default:
		return commits[0], nil
	}
}

// findPull returns a snapshot that has the runs at a query's commit, and enough days before them to judge them by.
func (s *Service) findPull(ctx context.Context, q PullQuery) (*history.Snapshot, error) {
	v, err := s.view(ctx, maxStale)
	if err != nil {
		return nil, err
	}
	newestIn := func(w *window) (newest *history.Run) {
		for _, run := range w.RunsOfPull(q.PullRef) {
			if !run.Expired && blame.Commits([]*history.Run{run}, q.Commit) != nil {
				newest = run
			}
		}
		return newest
	}
	live, err := v.live(ctx)
	if err != nil {
		return nil, err
	}
	if run := newestIn(live); run != nil && (segment.DayOf(run.Started) >= v.liveFrom+segment.Week || len(v.between(v.liveFrom-daysBefore, v.liveFrom)) == 0) {
		return live.Snapshot, nil
	}
	days, err := v.daysOf(ctx, segment.PullKey(q.PullRef))
	if err != nil {
		return nil, err
	}
	for _, week := range slices.Compact(slicex.Map(days, segment.Day.Monday)) {
		// The live window has shown that its later weeks lack the commit.
		if week > v.liveFrom {
			continue
		}
		around, err := v.judged(ctx, week-daysBefore, week+segment.Week+daysAfter)
		if err != nil {
			return nil, err
		}
		if newestIn(around) != nil {
			return around.Snapshot, nil
		}
	}
	if q.Commit != "" && len(days) > 0 {
		return nil, notFound("a run of "+q.String()+" at commit", q.Commit)
	}
	return nil, notFound("pull request", q.PullRef)
}

func (p *Pull) countOf(whose history.Blame) *int {
	switch whose {
	case history.Yours:
		return &p.Yours
	case history.NotYours:
		return &p.NotYours
	default:
		return &p.Unclear
	}
}

func newPullCause(judged *blame.Cause, first PullFailure) PullCause {
	cause := PullCause{PullFailure: first, Failures: len(judged.Failures), InARow: judged.InARow, Without: judged.Without, Rerun: []string{}}
	for i, failure := range judged.Failures {
		if run := failure.Run; i == 0 || run != judged.Failures[i-1].Run {
			if cause.Jobs = append(cause.Jobs, run.Job); run.RerunCommand != "" {
				cause.Rerun = append(cause.Rerun, run.RerunCommand)
			}
		}
	}
	return cause
}

// blameReason is one sentence of Flotsam's own words and numbers. It quotes nothing, so it is safe to post.
func blameReason(judged *blame.Cause) string {
	rate := fmt.Sprintf("%d of %s", judged.Without.Failures, ci.Count(judged.Without.Runs, "run"))
	never := "in none of " + ci.Count(judged.Without.Runs, "run") + " without this change"
	if judged.Without.Runs == 0 {
		never = "the job has no run without this change to compare"
	}
	switch judged.Ground {
	case blame.BeforeChange:
		return "The infrastructure failed before any of this change could act."
	case blame.FailsWithout:
		return fmt.Sprintf("It fails the same way in %s (%s) without this change.", rate, ci.Percent(judged.Without.Rate))
	case blame.InSource:
		return "The source itself is at fault, and merged code does not fail this way."
	case blame.OnlyHere:
		return fmt.Sprintf("It failed this way %d times in a row here, and %s.", judged.InARow, never)
	case blame.TooLittleProof:
		if judged.Without.Failures == 0 {
			return "It shows elsewhere too, but only where this change or a like mistake may be the cause."
		}
		return fmt.Sprintf("It looks the same in %s without this change, which is too little proof.", rate)
	case blame.StoppedElsewhere:
		return fmt.Sprintf("It failed this way in %s without this change, but had stopped before this run.", rate)
	case blame.TooOften:
		return fmt.Sprintf("It failed %d times in a row here, but only in %s without this change.", judged.InARow, rate)
	case blame.Outside:
		return "The fault lies outside the code, but no run without this change has shown it. Run the job again."
	case blame.TooWide:
		return "It shows without this change too, but never in nearly so many tests at once."
	default:
		return fmt.Sprintf("It failed this way here, and %s.", never)
	}
}
