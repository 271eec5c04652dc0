package bug

import (
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// Former is what links to a bug need of how it stood until a person changed it. It is stored, and cannot be worked out again.
type Former struct {
	FormerFix
	Showings Showings
}

// FormerFix is the fix that was claimed, if any, and how it fared.
type FormerFix struct {
	history.Fix
	UpdatedAt time.Time `json:"updated_at"`
	Verified  time.Time `json:"verified,omitzero"`
	Recurred  time.Time `json:"recurred,omitzero"`
}

// FollowsLabels reports whether a label or an outage can change a bug's causes or the state of its fix.
func FollowsLabels(filed *history.Bug) bool {
	return filed.Fixed() || !namesCause(filed.Match) && filed.Match != history.Match{}
}
