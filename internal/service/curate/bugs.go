package curate

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// ErrBugExists is returned, wrapped, where another bug has the same URL.
var ErrBugExists = store.ErrBugExists

// BugVersion is the By.Seen of a change to a bug: its updated_at, as JSON writes it.
func BugVersion(bug *history.Bug) string { return bug.UpdatedAt.UTC().Format(time.RFC3339Nano) }

var errBugChanged = conflict("the bug was changed meanwhile")

// PreviewBug returns what a bug would match, and stores nothing. It needs no URL or title.
func (s *Service) PreviewBug(ctx context.Context, fields history.BugFields) (*query.BugDetail, error) {
	if err := checkScope(&fields); err != nil {
		return nil, err
	}
	preview, err := s.q.PreviewBug(ctx, fields)
	if err != nil || fields.Match.Pattern == "" || preview.Failures > 0 {
		return preview, err
	}
	// A pasted line need be no regular expression, but then it must be found somewhere.
	if pattern, _ := search.CompileText(fields.Match.Pattern); pattern.NotRegexp() != nil {
		return nil, invalid("match.pattern", "no failure that the bug would match has this text, and it is no regular expression either: %v", pattern.NotRegexp())
	}
	return preview, nil
}

// AddBug stores a bug. Sending the same bug again returns the stored one, so a retry is safe.
func (s *Service) AddBug(ctx context.Context, by By, fields history.BugFields) (*query.BugDetail, error) {
	if err := checkBug(&fields); err != nil {
		return nil, err
	}
	if err := s.checkAgainstRuns(ctx, history.BugFields{}, fields); err != nil {
		return nil, err
	}
	bug, err := s.store.AddBug(ctx, by.Actor, fields)
	if errors.Is(err, ErrBugExists) {
		existing, err := s.q.BugAt(ctx, fields.URL)
		if err != nil || reflect.DeepEqual(existing.BugFields, fields) {
			return existing, err
		}
		return nil, fmt.Errorf("%w: edit bug %d instead", ErrBugExists, existing.ID)
	} else if err != nil {
		return nil, err
	}
	return s.q.Bug(ctx, bug.ID)
}

// EditBug applies edit to a bug as it is stored, and saves the result. It calls edit twice.
func (s *Service) EditBug(ctx context.Context, by By, id int64, edit func(*history.BugFields)) (*query.BugDetail, error) {
	apply := func(bug *history.Bug) error {
		before := bug.BugFields
		bug.Groups, bug.FixBranches = slices.Clone(bug.Groups), slices.Clone(bug.FixBranches)
		edit(&bug.BugFields)
		if err := checkBug(&bug.BugFields); err != nil {
			return err
		}
		if by.missed(BugVersion(bug)) && !reflect.DeepEqual(before, bug.BugFields) {
			return errBugChanged
		}
		return nil
	}
	// The checks against the runs can take long, so they are made first, without the bug's lock.
	stored, err := s.q.Bug(ctx, id)
	if err != nil {
		return nil, err
	}
	edited := stored.Bug.Bug
	if err := apply(&edited); err != nil {
		return nil, err
	}
	if err := s.checkAgainstRuns(ctx, stored.BugFields, edited.BugFields); err != nil {
		return nil, err
	}
	if err := s.q.BeforeEdit(ctx, &edited); err != nil {
		return nil, err
	}
	if err := s.store.EditBug(ctx, by.Actor, id, apply); err != nil {
		return nil, err
	}
	return s.q.Bug(ctx, id)
}

// MarkFixedNow says that a bug's fix has just landed.
func (s *Service) MarkFixedNow(ctx context.Context, by By, id int64) (*query.BugDetail, error) {
	now := s.q.Now()
	return s.EditBug(ctx, by, id, func(bug *history.BugFields) {
		if bug.FixedIn = ""; bug.FixedAt == nil || bug.FixedAt.Sub(now).Abs() > doubleClick {
			bug.FixedAt = &now
		}
	})
}

// checkAgainstRuns refuses what a change adds to a bug, where the stored runs show that it cannot work.
func (s *Service) checkAgainstRuns(ctx context.Context, before, after history.BugFields) error {
	had := append(slices.Clip(before.Groups), before.Match.Group, 0)
	added := slicex.Filter(append(slices.Clip(after.Groups), after.Match.Group), func(id ci.GroupID) bool { return !slices.Contains(had, id) })
	if _, err := s.q.CurrentGroups(ctx, added...); errors.Is(err, query.ErrNotFound) {
		return invalid("group_id", "no stored cause has that id")
	} else if err != nil {
		return err
	}
	if after.FixedAt != nil && !reflect.DeepEqual(before.FixedAt, after.FixedAt) && after.FixedAt.Sub(s.q.Now()) > maxFixAhead {
		return invalid("fixed_at", "a time that is still to come cannot count, since no run has such a fix; give it once the fix has landed")
	}
	newPattern := after.Match != before.Match && after.Match.Pattern != ""
	versionAlone := after.FixedIn != before.FixedIn && after.FixedIn != "" && after.FixedAt == nil
	if !newPattern && !versionAlone {
		return nil
	}
	// The preview also refuses a pattern that is too slow to look for.
	preview, err := s.PreviewBug(ctx, after)
	if err == nil && versionAlone && preview.Failures > 0 && preview.Progress.Problem != "" {
		return invalid("fixed_in", "a version alone cannot count here, since the bug's runs do not say which version they tested; give the time that the fix landed as fixed_at")
	}
	return err
}

// maxFixAhead allows for a local time that is given as UTC.
const maxFixAhead = 24 * time.Hour

// DeleteBug removes a bug.
func (s *Service) DeleteBug(ctx context.Context, by By, id int64) error {
	err := s.store.DeleteBug(ctx, by.Actor, id, func(bug *history.Bug) error {
		if by.missed(BugVersion(bug)) {
			return errBugChanged
		}
		return nil
	})
	if errors.Is(err, query.ErrNotFound) {
		return fmt.Errorf("bug %d: %w", id, err)
	}
	return err
}

// LinkGroups adds groups to the bug with a URL. If there is none, it makes one,
// which takes the first group's summary where title is empty.
func (s *Service) LinkGroups(ctx context.Context, by By, bugURL, title string, ids []ci.GroupID) (*query.BugDetail, error) {
	groups, err := s.selectGroups(ctx, ids)
	if err != nil {
		return nil, err
	}
	existing, err := s.q.BugAt(ctx, bugURL)
	if errors.Is(err, query.ErrNotFound) {
		if strings.TrimSpace(title) == "" {
			if title, err = s.defaultTitle(ctx, ids[0]); err != nil {
				return nil, err
			}
		}
		added, addErr := s.AddBug(ctx, by, history.BugFields{URL: bugURL, Title: title, Groups: groups.ids})
		if !errors.Is(addErr, ErrBugExists) {
			return added, addErr
		}
		existing, err = s.q.BugAt(ctx, bugURL) // Someone else added it just now.
	}
	if err != nil {
		return nil, err
	}
	return s.EditBug(ctx, By{Actor: by.Actor}, existing.ID, func(fields *history.BugFields) { fields.Groups = append(fields.Groups, groups.ids...) })
}

// defaultTitle quotes no private run, since a bug's title reaches webhooks and anonymous readers.
func (s *Service) defaultTitle(ctx context.Context, id ci.GroupID) (string, error) {
	group, err := s.q.Group(query.PublicOnly(ctx), id, query.Filter{})
	if errors.Is(err, query.ErrNotFound) {
		return "Cause " + id.String(), nil
	} else if err != nil {
		return "", err
	}
	return ci.Shorten(group.Summary, maxName), nil
}

// BadgeKey returns the secret that shows a bug's badge, over public runs, without a sign-in.
func (s *Service) BadgeKey(ctx context.Context, bug int64) (string, error) {
	return s.store.BadgeKey(ctx, bug, false)
}
