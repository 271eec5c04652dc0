package notify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/query"
)

func (n *Notifier) backfilling(ctx context.Context) (bool, error) {
	status, err := n.q.Status(ctx)
	return err == nil && status.Pending > 100, err
}

// holding returns the events that are true now, the most important of each kind first.
func (n *Notifier) holding(ctx context.Context, now time.Time) ([]Event, error) {
	snapshot, err := n.q.Newest(ctx)
	if err != nil {
		return nil, err
	}
	return n.newGroups(snapshot, now), nil
}

func (n *Notifier) newGroups(snapshot *history.Snapshot, now time.Time) []Event {
	var events []Event
	for _, group := range snapshot.Groups {
		if since, spread := spreadAt(group); spread && now.Sub(since) <= newsFor {
			events = append(events, Event{
				Key: "group:" + group.ID.String(), Kind: NewGroup, At: since, GroupID: group.ID, URL: n.BaseURL + "/groups/" + group.ID.String(),
			})
		}
	}
	size := func(e Event) int { return len(snapshot.Group(e.GroupID).Failures) }
	slices.SortStableFunc(events, func(a, b Event) int { return size(b) - size(a) })
	return events
}

// spreadAt returns when a cause first struck merged code or a second pull request.
// Until then it is the business of one author, whom the bot tells.
func spreadAt(group *history.Group) (time.Time, bool) {
	first, _ := group.Failures[0].Run.Pull()
	for _, failure := range group.Failures {
		if pull, isPull := failure.Run.Pull(); !isPull || pull != first {
			return failure.Run.Finished, true
		}
	}
	return time.Time{}, false
}

// describe adds a group's text, which is read from Postgres only for the events that are sent.
func (n *Notifier) describe(ctx context.Context, event *Event) error {
	if event.Kind != NewGroup {
		return nil
	}
	group, err := n.q.Group(ctx, event.GroupID, query.Filter{})
	if err != nil {
		return err
	}
	event.Title = group.Summary
	event.Summary = fmt.Sprintf("%s (%s confidence) in %s, job %s. Failures so far: %d.",
		group.Label, group.Confidence, group.Test, group.Latest.Job, group.Failures)
	return nil
}
