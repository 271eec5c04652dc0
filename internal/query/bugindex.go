package query

import (
	"context"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

type bugIndex struct{}

// BugLink names a known bug.
type BugLink struct {
	ID    int64  `json:"id"`
	URL   string `json:"url"`
	Title string `json:"title"`
}

// groupBugs returns the known bugs of each group that has one.
func (s *Service) groupBugs(context.Context, *history.Snapshot) (map[ci.GroupID][]BugLink, error) {
	return map[ci.GroupID][]BugLink{}, nil
}
