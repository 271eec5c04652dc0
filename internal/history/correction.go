package history

import (
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Correction is one change that a person made to what Flotsam worked out.
type Correction struct {
	ID      int64     `json:"id"`
	At      time.Time `json:"at"`
	Actor   string    `json:"actor"`
	Note    string    `json:"note,omitempty"`
	Summary string    `json:"summary,omitempty" doc:"What it changed, in words."`
	Change
	UndoneAt *time.Time `json:"undone_at,omitempty"`
	UndoneBy string     `json:"undone_by,omitempty"`
}

// Change holds exactly one of its fields.
type Change struct {
	Relabel *Relabel      `json:"relabel,omitempty"`
	Merge   *Merge        `json:"merge,omitempty"`
	Alias   *Alias        `json:"alias,omitempty"`
	Outage  *MarkedOutage `json:"outage,omitempty"`
	Split   *Split        `json:"split,omitempty"`
	// Join puts the incident of one group into that of another.
	Join *Merge `json:"join,omitempty"`
}

// Split takes a group out of its incident.
type Split struct {
	Group ci.GroupID `json:"group_id"`
}

// Relabel sets the label of a group, or of one of its failures.
type Relabel struct {
	Label ci.Label   `json:"label"`
	Group ci.GroupID `json:"group_id"`
	// Failure narrows the correction to one failure and, unless Only is set, to
	// the group's failures of the same Test in runs started at From or later.
	Failure FailureID `json:"failure_id,omitempty"`
	Only    bool      `json:"only,omitempty"`
	Test    TestID    `json:"test_id,omitempty"`
	From    time.Time `json:"from,omitzero"`
}

// Merge makes one group an alias of another.
type Merge struct {
	Group ci.GroupID `json:"group_id"`
	Into  ci.GroupID `json:"into"`
}

// Alias says that a test was renamed.
type Alias struct {
	Old TestID `json:"old_test_id"`
	New TestID `json:"new_test_id"`
}

// MarkedOutage is a time in which a person knows the infrastructure was down.
type MarkedOutage struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Jobs is a regular expression on job names. Empty means every job.
	Jobs string `json:"jobs,omitempty"`
}

// Overlaps reports whether a run with these times was under way in the outage, whatever its job.
func (o *MarkedOutage) Overlaps(started, finished time.Time) bool {
	return !started.After(o.End) && !finished.Before(o.Start)
}
