// Package history answers questions that span runs. It works on a Snapshot, an
// immutable index of the runs of some days, so an answer never depends on the
// order in which runs arrived. Each of its folders has one further job.
package history

import (
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// RunID is a stored run's id.
type RunID int32

// TestID is a stored test's id. Ids start at 1 and are never used twice.
type TestID uint32

// FailureID is a stored failure's id. It survives a second reading of the run.
type FailureID int64

// MaxOrdinal bounds the failures that one run can ever have.
const MaxOrdinal = 1_000_000

// NewFailureID joins a run's id and a failure's ordinal in that run.
func NewFailureID(run RunID, ordinal int32) FailureID {
	return FailureID(int64(run)*MaxOrdinal + int64(ordinal))
}

// Run returns the run that holds the failure.
func (id FailureID) Run() RunID { return RunID(id / MaxOrdinal) }

// Ordinal returns the failure's number within its run.
func (id FailureID) Ordinal() int32 { return int32(id % MaxOrdinal) }

// Record is a run as stored. Snapshots share records, so they are never changed.
type Record struct {
	ID RunID
	// Revision orders the changes to stored runs by commit.
	Revision int64
	ci.Run
	// Info is what the job configuration says of this run's job.
	Info     ci.Job
	Cases    ci.Cases
	Warnings []string
	// Aggregated marks a run whose results sum up other runs. They stay out of test rates.
	Aggregated bool
	Children   []ci.ChildRun
	// Expired marks a run that retention took. It still counts, but has no page and no text.
	Expired bool
	// Listed holds every test in the run's reports, and Skipped those that did not run.
	// SetTests sets them. Runs with equal sets share one pointer. Aliases are not applied.
	Listed, Skipped       *roaring.Bitmap
	ListedSet, SkippedSet SetID
	// Results is the size of Listed.
	Results int32
	// Stored holds the failures, in the words of a Dictionary that the runs of a day share.
	Stored     []Row
	Dictionary *Dictionary
	// Unlisted holds the positions of the failures whose tests are not Listed.
	Unlisted []int32
}

// SetID is the hash under which a set of tests is stored.
type SetID = [16]byte

// Pull returns the pull request that a run tested. A batch has none.
func (r *Record) Pull() (ci.PullRef, bool) {
	if r.Type == ci.Batch || len(r.Pulls) == 0 {
		return ci.PullRef{}, false
	}
	return r.PullRef(r.Pulls[0]), true
}

// Holds reports whether a pull request is among the code that the run tested.
func (r *Record) Holds(pull ci.PullRef) bool {
	return slices.ContainsFunc(r.Pulls, func(held ci.Pull) bool {
		return held.Number == pull.Number && strings.EqualFold(r.PullRef(held).Repo, pull.Repo)
	})
}

// FoldPull drops the case of a repository's name, as GitHub does.
func FoldPull(pull ci.PullRef) ci.PullRef {
	return ci.PullRef{Repo: strings.ToLower(pull.Repo), Number: pull.Number}
}

// Test is a stored test.
type Test struct {
	ID    TestID `json:"id"`
	Scope string `json:"scope,omitempty"`
	Name  string `json:"name"`
	// SIG is the owning group that the name carries, such as "sig-node".
	SIG string `json:"sig,omitempty"`
}

// SetTests completes a record that has its failures.
func (r *Record) SetTests(listed, skipped *roaring.Bitmap) {
	r.Listed, r.Skipped, r.Unlisted = listed, skipped, nil
	for position, row := range r.Stored {
		if !listed.Contains(uint32(row.Test)) {
			r.Unlisted = append(r.Unlisted, int32(position))
		}
	}
}
