package history

import (
	"cmp"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// PullState is how a pull request stands at one commit.
type PullState struct {
	Head ci.Pull
	// Checks holds each job's latest run that was not aborted, by job name.
	Checks []*Run
	// Charges has one entry for each cause that fails a check: the author's first, the excused last.
	Charges []*Charge
}

// Audience limits the runs that an answer may draw on.
type Audience bool

// The audiences.
const (
	Members Audience = false
	// Public sees nothing of runs from a private source.
	Public Audience = true
)

func (a Audience) sees(run *Run) bool { return a == Members || !run.Private }

// PullState judges a pull request at a commit, or at its newest if that is empty.
func (s *Snapshot) PullState(pull ci.PullRef, commit string, audience Audience) PullState {
	runs := slices.DeleteFunc(slices.Clone(s.RunsOfPull(pull)), func(run *Run) bool { return !audience.sees(run) })
	state := PullState{Head: ci.Pull{Number: pull.Number, SHA: cmp.Or(commit, newestCommit(runs))}}
	latest := map[string]*Run{}
	for _, run := range runs {
		if run.Pulls[0].SHA != state.Head.SHA {
			continue
		}
		if state.Head = run.Pulls[0]; run.Result != ci.RunAborted {
			latest[run.Job] = run
		}
	}
	for _, run := range latest {
		state.Checks = append(state.Checks, run)
	}
	slices.SortFunc(state.Checks, func(a, b *Run) int { return cmp.Compare(a.Job, b.Job) })

	charges := map[*Group]*Charge{}
	for _, run := range state.Checks {
		for i := range run.Failures {
			failure := &run.Failures[i]
			if !failure.Blocks() {
				continue
			}
			if charges[failure.Group] == nil {
				charges[failure.Group] = &Charge{}
				state.Charges = append(state.Charges, charges[failure.Group])
			}
			charges[failure.Group].Failures = append(charges[failure.Group].Failures, failure)
		}
	}
	court := court{s, pull, runs, audience}
	for _, charge := range state.Charges {
		court.judge(charge)
	}
	slices.SortStableFunc(state.Charges, func(a, b *Charge) int {
		return cmp.Or(slices.Index(blames, a.Blame)-slices.Index(blames, b.Blame), len(b.Failures)-len(a.Failures))
	})
	return state
}

// newestCommit goes by each commit's first run, since a run of an older one can wait long for its pod.
func newestCommit(runs []*Run) (newest string) {
	seen := map[string]bool{}
	for _, run := range runs {
		if commit := run.Pulls[0].SHA; !seen[commit] && commit != "" {
			seen[commit], newest = true, commit
		}
	}
	return newest
}

// has reports whether the group has a failure or a flake in the run.
func (g *Group) has(run *Run) bool {
	_, found := slices.BinarySearchFunc(g.Failures, run, func(f *Failure, run *Run) int { return CompareRuns(f.Run, run) })
	return found
}
