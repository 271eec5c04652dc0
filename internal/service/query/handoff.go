package query

import (
	"context"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// handoffItems bounds each part of a handoff, which is for pasting into a chat.
const handoffItems = 15

// HandoffDraft is what the next build cop should know.
type HandoffDraft struct {
	Since    time.Time      `json:"since" doc:"The last handoff, or else a day ago."`
	Last     *store.Handoff `json:"last_handoff,omitempty"`
	New      List[Incident] `json:"new"`
	Ongoing  List[Incident] `json:"ongoing"`
	Resolved List[Incident] `json:"resolved" doc:"Incidents that have stopped since then."`
	Snoozed  List[Incident] `json:"snoozed"`
	Outages  []Outage       `json:"outages"`

	queues map[Queue][]*ranked
}

// DraftHandoff returns the worst of what is new, ongoing and resolved since the last handoff.
func (s *Service) DraftHandoff(ctx context.Context, f Filter) (*HandoffDraft, error) {
	d, err := s.shiftScope(ctx, f)
	if err != nil {
		return nil, err
	}
	sorted := d.sortIntoQueues()
	fresh := map[*ranked]bool{}
	for _, row := range sorted[QueueNew] {
		fresh[row] = true
	}
	draft := &HandoffDraft{Since: d.shiftStart, Last: d.handoff, queues: sorted}
	for part, rows := range map[*List[Incident]][]*ranked{
		&draft.New:      sorted[QueueNew],
		&draft.Ongoing:  slicex.Filter(sorted[QueueOpen], func(row *ranked) bool { return !fresh[row] }),
		&draft.Resolved: slicex.Filter(sorted[QueueStopped], d.resolved),
		&draft.Snoozed:  sorted[QueueSnoozed],
	} {
		if *part, err = s.pageOfIncidents(ctx, d, rows, Page{Limit: handoffItems}); err != nil {
			return nil, err
		}
		part.NextCursor = ""
	}
	draft.Outages, err = s.outageItems(ctx, slicex.Filter(d.outages(), func(outage *history.Outage) bool { return outage.End.After(d.shiftStart) }))
	return draft, err
}

// resolved reports whether an incident that has stopped did so on this shift, and was a person's to deal with.
func (d *shiftScope) resolved(row *ranked) bool {
	byClock := row.QuietUntil().After(d.shiftStart) && !row.Infra() && !row.OnePull
	if d.handoff == nil || d.handoff.Groups == nil {
		return byClock
	}
	handedOver := slices.ContainsFunc(row.Causes(), func(m *incident.Member) bool {
		_, wasOpen := slices.BinarySearch(d.handoff.Groups.Open, m.Group.ID)
		return wasOpen && m.Current()
	})
	// Whether it is new is the slowest to tell, and seldom matters.
	if handedOver != byClock && d.isNewIncident(row.Incident) {
		return byClock
	}
	return handedOver
}

// Groups returns what a handoff of the draft would store.
func (draft *HandoffDraft) Groups() store.HandedGroups {
	ids := func(queues ...Queue) (all []ci.GroupID) {
		for _, queue := range queues {
			for _, row := range draft.queues[queue] {
				all = append(all, slicex.Map(row.Members, func(m *incident.Member) ci.GroupID { return m.Group.ID })...)
			}
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	return store.HandedGroups{Known: ids(QueueOpen, QueueInfra, QueueHarmless, QueueStopped, QueueSnoozed), Open: ids(QueueOpen, QueueSnoozed)}
}

// Handoffs lists the latest handoffs, newest first. The first says who is on duty.
func (s *Service) Handoffs(ctx context.Context, page Page) (List[store.Handoff], error) {
	handoffs, err := s.store.Handoffs(ctx, MaxLimit)
	if err != nil {
		return List[store.Handoff]{}, err
	}
	if IsPublicOnly(ctx) {
		// Whoever wrote these could see every run.
		for i := range handoffs {
			handoffs[i].Note, handoffs[i].Report = "", ""
		}
	}
	return pageOf(handoffs, page)
}
