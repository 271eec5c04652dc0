// Package blame says whether a pull request's red checks are its own doing.
package blame

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// Pull is how a pull request stands at one commit.
type Pull struct {
	Head ci.Pull
	// Checks holds each job's latest run that was not aborted, by job name.
	Checks []*history.Run
	// Causes has one entry for each group that fails a check: the author's first, the excused last.
	Causes []*Cause
}

var blames = []history.Blame{history.Yours, history.Unclear, history.NotYours}

// IsCheck reports whether a run shows on its pull request.
func IsCheck(run *history.Run) bool { return run.Type == ci.Presubmit && !run.Unreported }

// Commits returns the commits of a pull request's runs that start with a prefix, in any case.
func Commits(runs []*history.Run, prefix string) (commits []string) {
	for _, run := range runs {
		if commit := run.Pulls[0].SHA; strings.HasPrefix(strings.ToLower(commit), strings.ToLower(prefix)) && !slices.Contains(commits, commit) {
			commits = append(commits, commit)
		}
	}
	return commits
}

// Judge judges a pull request at a whole commit, or at its newest if that is empty.
func Judge(s *history.Snapshot, pull ci.PullRef, commit string) Pull {
	runs := slicex.Filter(s.RunsOfPull(pull), IsCheck)
	state := Pull{Head: ci.Pull{Number: pull.Number, SHA: cmp.Or(commit, newestCommit(runs), newestCommit(s.RunsOfPull(pull)))}}
	latest := map[string]*history.Run{}
	for _, run := range s.RunsOfPull(pull) {
		if run.Pulls[0].SHA != state.Head.SHA {
			continue
		}
		if state.Head = run.Pulls[0]; IsCheck(run) && run.Result != ci.RunAborted && !run.Expired {
			latest[run.Job] = run
		}
	}
	for _, run := range latest {
		state.Checks = append(state.Checks, run)
	}
	slices.SortFunc(state.Checks, func(a, b *history.Run) int { return cmp.Compare(a.Job, b.Job) })

	causes := map[*history.Group]*Cause{}
	for _, run := range state.Checks {
		for failure := range run.Failures() {
			// What followed from an earlier failure is nobody's doing of its own.
			if !failure.Blocks() || failure.Consequence && failure.Position() > 0 {
				continue
			}
			if causes[failure.Group] == nil {
				causes[failure.Group] = &Cause{}
				state.Causes = append(state.Causes, causes[failure.Group])
			}
			causes[failure.Group].Failures = append(causes[failure.Group].Failures, failure)
		}
	}
	for _, cause := range state.Causes {
		change{s, pull, runs}.judge(cause)
	}
	slices.SortStableFunc(state.Causes, func(a, b *Cause) int {
		return cmp.Or(slices.Index(blames, a.Blame)-slices.Index(blames, b.Blame), len(b.Failures)-len(a.Failures))
	})
	return state
}

// newestCommit returns the commit of the newest run, which a push can have taken back to an earlier one.
// A job's first run proves no such push: it can have waited for its pod while the others moved on.
func newestCommit(runs []*history.Run) (newest string) {
	commits, jobs := map[string]bool{}, map[string]bool{}
	for _, run := range runs {
		commit := run.Pulls[0].SHA
		if commit != "" && (!commits[commit] || jobs[run.Job]) {
			newest = commit
		}
		commits[commit], jobs[run.Job] = true, true
	}
	return newest
}
