package query

import (
	"cmp"
	"context"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// TestNamed returns the id of the one test that a name stands for. field names the input in an error.
func (s *Service) TestNamed(ctx context.Context, field, name string) (history.TestID, error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return 0, err
	}
	if !IsPublicOnly(ctx) {
		// The test may not have run for weeks.
		var names []string
		for rest, more := name, true; more; _, rest, more = strings.Cut(rest, ".") {
			names = append(names, signature.TestName(rest))
		}
		tests, err := s.store.TestsNamed(ctx, names)
		if err != nil {
			return 0, err
		}
		snapshot = snapshot.Judge(nil, history.Catalog{}.With(tests))
	}
	switch ids := testsNamed(snapshot, name); len(ids) {
	case 0:
		return 0, invalid(field, "no stored test is named %q", name)
	case 1:
		return ids[0], nil
	default:
		return 0, invalid(field, "%d tests have that name; put the package or class first, as in %q", len(ids), snapshot.Numbered(1).Scope+"."+name)
	}
}

// Corrections lists every correction, undone ones too, newest first.
func (s *Service) Corrections(ctx context.Context, page Page) (List[history.Correction], error) {
	corrections, err := s.store.Corrections(ctx)
	if err != nil {
		return List[history.Correction]{}, err
	}
	if IsPublicOnly(ctx) {
		snapshot, err := s.Snapshot(ctx)
		if err != nil {
			return List[history.Correction]{}, err
		}
		corrections = slicex.Filter(corrections, func(c history.Correction) bool { return isOnRunsOf(snapshot, &c) })
	}
	return pageOf(slicex.Map(corrections, func(c history.Correction) history.Correction { return *shownCorrection(ctx, &c) }), page)
}

// isOnRunsOf reports whether all that a correction names is in a snapshot.
func isOnRunsOf(snapshot *history.Snapshot, c *history.Correction) bool {
	switch merge := cmp.Or(c.Merge, c.Join); {
	case merge != nil:
		return snapshot.Group(merge.Group) != nil && snapshot.Group(merge.Into) != nil
	case c.Relabel != nil:
		return snapshot.Group(c.Relabel.Group) != nil && (c.Relabel.Failure == 0 || snapshot.Failure(c.Relabel.Failure).Exists())
	case c.Split != nil:
		return snapshot.Group(c.Split.Group) != nil
	case c.Alias != nil:
		return snapshot.Test(c.Alias.New) != nil
	}
	return true
}
