package curate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
)

const maxReport = 100_000

// Claim gives groups an owner. An empty owner releases them.
func (s *Service) Claim(ctx context.Context, by By, ids []ci.GroupID, owner string) error {
	owner, err := typed("owner", owner, maxName)
	if err != nil {
		return err
	}
	groups, err := s.selectGroups(ctx, ids)
	if err != nil {
		return err
	}
	return s.store.Edit(ctx, by.act("set owner", "groups %v to %s", groups.ids, cmp.Or(owner, "nobody")), func(e *store.Edit) error {
		assignments, err := e.Assignments(ctx, groups.current)
		if err != nil || !slices.ContainsFunc(groups.ids, func(id ci.GroupID) bool { return assignments[id].Owner != owner }) {
			return err
		}
		switch owners := groups.owners(assignments); {
		case !by.missed(owners), owners == owner && owner != "":
			return e.SetOwner(ctx, groups.ids, owner)
		case owners == "":
			return conflict("it was released meanwhile")
		default:
			return conflict("it is claimed by %s", owners)
		}
	})
}

// Snooze takes groups off the shift until a time. A time that has passed wakes them.
func (s *Service) Snooze(ctx context.Context, by By, ids []ci.GroupID, until time.Time) error {
	groups, err := s.selectGroups(ctx, ids)
	if err != nil {
		return err
	}
	// "For ever" is often written as the end of 9999, which a time zone takes past what JSON can write.
	if latest := s.q.Now().AddDate(100, 0, 0); until.After(latest) {
		until = latest
	}
	wake := !until.After(s.q.Now())
	return s.store.Edit(ctx, by.act("snooze", "groups %v until %s", groups.ids, until.UTC().Format(time.RFC3339)), func(e *store.Edit) error {
		assignments, err := e.Assignments(ctx, groups.current)
		differs := func(id ci.GroupID) bool {
			if have := assignments[id].SnoozedUntil; have != nil {
				return wake || have.Sub(until).Abs() > doubleClick
			}
			return !wake
		}
		if err != nil || !slices.ContainsFunc(groups.ids, differs) {
			return err
		}
		if snoozes := groups.snoozes(assignments); by.missed(snoozes) && snoozes == "" {
			return conflict("it was woken meanwhile")
		} else if by.missed(snoozes) {
			return conflict("it was snoozed meanwhile, until %s", snoozes)
		}
		if err := e.Wake(ctx, groups.has, 0); err != nil || wake {
			return err
		}
		return e.Snooze(ctx, groups.ids, until)
	})
}

// HandoffVersion is the By.Seen of the handoff that follows last, which may be nil.
func HandoffVersion(last *store.Handoff) string {
	if last == nil {
		return ""
	}
	return strconv.FormatInt(last.ID, 10)
}

// HandOff ends the whole server's shift. report is the text that was handed over.
func (s *Service) HandOff(ctx context.Context, by By, onDuty, report string) (handoff store.Handoff, err error) {
	handoff.Actor = by.Actor
	if handoff.OnDuty, err = typed("on_duty", onDuty, maxName); err != nil {
		return handoff, err
	}
	if handoff.OnDuty == "" {
		return handoff, invalid("on_duty", "name who takes the next shift")
	}
	if handoff.Note, err = typed("note", by.Note, maxNote); err != nil {
		return handoff, err
	}
	if handoff.Report, err = typed("report", report, maxReport); err != nil {
		return handoff, err
	}
	draft, err := s.q.DraftHandoff(ctx, query.Filter{})
	if err != nil {
		return handoff, err
	}
	handoff.Groups = new(draft.Groups())
	err = s.store.Edit(ctx, by.act("hand off", "to %s", handoff.OnDuty), func(e *store.Edit) error {
		last, err := e.LastHandoff(ctx)
		if err != nil {
			return err
		}
		stale := last != nil && by.missed(HandoffVersion(last))
		switch {
		case sameHandoff(last, handoff) && (stale || by.Seen == nil && time.Since(last.At) < doubleClick && sameGroups(last.Groups, handoff.Groups)):
			handoff = *last
			return nil
		case stale:
			return conflict("the shift was handed to %s meanwhile, by %s", last.OnDuty, last.Actor)
		}
		handoff, err = e.AddHandoff(ctx, handoff)
		return err
	})
	return handoff, err
}

func sameHandoff(last *store.Handoff, next store.Handoff) bool {
	return last != nil && last.Actor == next.Actor && last.OnDuty == next.OnDuty && last.Note == next.Note
}

func sameGroups(a, b *store.HandedGroups) bool {
	return a != nil && slices.Equal(a.Known, b.Known) && slices.Equal(a.Open, b.Open)
}
