package bug

import (
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// Former is what links to a bug need of how it stood until a person changed it. It cannot be worked
// out again, so a stored one must stay readable: fields may be added, but not renamed.
type Former struct {
	Fix        history.Fix
	UpdatedAt  time.Time
	Showings   Showings
	Milestones Milestones
}

// FollowsLabels reports whether a label or an outage can change a bug's causes or the state of its fix.
func FollowsLabels(filed *history.Bug) bool {
	return filed.Fixed() || !namesCause(filed.Match) && filed.Match != history.Match{}
}
