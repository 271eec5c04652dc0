package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// Incident is the groups that one event explains. Its summary and label are those of its
// main group, its figures those of all its causes, and its owner and bugs those of any of them.
type Incident struct {
	ID incident.ID `json:"id" doc:"The id of any of its groups finds it too."`
	Group
	GroupID      ci.GroupID   `json:"group_id" doc:"Its main group."`
	GroupIDs     []ci.GroupID `json:"group_ids" doc:"Its causes. To claim, snooze, label or file the incident is to do that to these."`
	Consequences int          `json:"consequences" doc:"Groups that fail only where its causes do."`

	Subject        ci.Subject       `json:"subject,omitzero"`
	SuggestedOwner string           `json:"suggested_owner,omitempty"`
	Platforms      []string         `json:"platforms"`
	Releases       []string         `json:"releases" doc:"Empty where it also strikes jobs of no release."`
	Onset          *Onset           `json:"onset,omitempty" doc:"Absent where it has turned no run of merged code red."`
	Pattern        incident.Pattern `json:"pattern,omitzero" doc:"What the onset follows."`
	Suspects
}

// IncidentDetail is an incident with its groups.
type IncidentDetail struct {
	Incident
	Groups            []Group `json:"groups" doc:"Its causes, the main one first. At most 50."`
	ConsequenceGroups []Group `json:"consequence_groups" doc:"At most 50."`
	Breakdown
	Window      Window               `json:"window" doc:"The time that its counts and rates cover."`
	Narrowed    bool                 `json:"narrowed,omitempty" doc:"The window is shorter than the range asked for, since incidents cover only the last weeks."`
	Private     bool                 `json:"private,omitempty" doc:"Some of its runs are from a private source."`
	Corrections []history.Correction `json:"corrections" doc:"The splits and merges in force on it, newest first."`
	// Latest is nil where retention has taken the example's text.
	Latest *FailureDetail `json:"example,omitempty"`
}

// IncidentsQuery picks incidents.
type IncidentsQuery struct {
	Filter
	Page
}

// Incidents lists the incidents, worst first.
func (s *Service) Incidents(ctx context.Context, q IncidentsQuery) (List[Incident], error) {
	d, err := s.shiftScope(ctx, q.Filter)
	if err != nil {
		return List[Incident]{}, err
	}
	return s.pageOfIncidents(ctx, d, d.incidentRows().worstFirst, q.Page)
}

// Incident returns the incident with this id, or the one that holds the group with it.
// One that is over is shown over all time, unless the filter gives a time.
func (s *Service) Incident(ctx context.Context, id incident.ID, f Filter) (*IncidentDetail, error) {
	found, err := s.findIncident(ctx, id, f)
	if err != nil {
		return nil, err
	}
	detail, err := s.incidentDetail(ctx, found.in, found.row)
	if err != nil {
		return nil, err
	}
	detail.Narrowed = found.narrowed
	return detail, nil
}

// IncidentRow is Incident without a filter, and with only what a list shows.
func (s *Service) IncidentRow(ctx context.Context, id incident.ID) (*Incident, error) {
	found, err := s.findIncident(ctx, id, Filter{})
	if err != nil {
		return nil, err
	}
	items, err := s.incidentItems(ctx, found.in, []*ranked{found.row})
	return &items[0], err
}

type foundIncident struct {
	in  *shiftScope
	row *ranked
	// narrowed is as in IncidentDetail.
	narrowed bool
}

func (s *Service) findIncident(ctx context.Context, id incident.ID, f Filter) (*foundIncident, error) {
	group, at, ok := id.Parse()
	if !ok {
		return nil, notFound("incident", id)
	}
	if _, _, err := s.findGroup(ctx, group); err != nil {
		return nil, err
	}
	d, err := s.shiftScope(ctx, f)
	if err != nil {
		return nil, err
	}
	found := &foundIncident{in: d, narrowed: len(d.older) > 0}
	d.withoutOlder()
	if member := incident.In(d.Snapshot).Member(d.Group(group), at); member != nil {
		found.row = d.rowOf(member.Incident)
	}
	if (found.row == nil || found.row.Last == nil) && f.Since == "" {
		if f, err = s.whileItLasted(ctx, group, f); err != nil {
			return nil, err
		}
		return s.findIncident(ctx, id, f)
	}
	if found.row == nil {
		return nil, notFound("incident", id)
	}
	return found, nil
}

func (s *Service) incidentDetail(ctx context.Context, d *shiftScope, row *ranked) (*IncidentDetail, error) {
	items, err := s.incidentItems(ctx, d, []*ranked{row})
	if err != nil {
		return nil, err
	}
	detail := &IncidentDetail{Incident: items[0], Window: Window{d.filter.Since, d.to}, Corrections: []history.Correction{}}
	type breakdownKey int
	detail.Breakdown = recall(d.scope, breakdownKey(row.Index), detail.Failures, func() Breakdown {
		return d.breakDown(d.spreadOfIncident(row.Incident), detail.Failures)
	})
	causes := row.Causes()
	for list, members := range map[*[]Group][]*incident.Member{&detail.Groups: causes, &detail.ConsequenceGroups: row.Members[len(causes):]} {
		groups := slicex.Map(members[:min(len(members), maxBreakdown)], func(m *incident.Member) *history.Group { return m.Group })
		if *list, err = s.groupItems(ctx, d, groups); err != nil {
			return nil, err
		}
	}
	holds := func(id ci.GroupID) bool {
		return slices.ContainsFunc(row.Members, func(m *incident.Member) bool { return m.Group == d.Group(id) })
	}
	for _, c := range slices.Backward(d.Corrections()) {
		if c.Split != nil && holds(c.Split.Group) || c.Join != nil && holds(c.Join.Into) {
			detail.Corrections = append(detail.Corrections, *shownCorrection(ctx, &c))
		}
	}
	detail.Private = slices.ContainsFunc(row.Members, func(m *incident.Member) bool { return d.AnyPrivate(m.Failures) })
	if example := d.Failure(detail.Example); example.Exists() && !example.Run.Expired {
		detail.Latest, err = s.Failure(ctx, detail.Example)
	}
	return detail, err
}

// assignmentOf returns what people have set on any cause of an incident.
func (d *shiftScope) assignmentOf(of *incident.Incident) (a store.Assignment) {
	for i, member := range of.Causes() {
		own := d.assignments[member.Group.ID]
		a.Owner = cmp.Or(a.Owner, own.Owner)
		// A cause that nobody snoozed wakes the incident that it joins.
		if i == 0 || a.SnoozedUntil != nil && (own.SnoozedUntil == nil || own.SnoozedUntil.Before(*a.SnoozedUntil)) {
			a.SnoozedUntil = own.SnoozedUntil
		}
	}
	return a
}

// bugsOf returns the bugs of all of an incident's causes, newest first.
func (d *shiftScope) bugsOf(of *incident.Incident) []BugLink {
	bugs := slices.Concat(slicex.Map(of.Causes(), func(m *incident.Member) []BugLink { return d.bugs.linksOf(m.Group.ID) })...)
	slices.SortStableFunc(bugs, func(x, y BugLink) int { return cmp.Compare(y.ID, x.ID) })
	return slices.CompactFunc(bugs, func(x, y BugLink) bool { return x.ID == y.ID })
}

func (d *shiftScope) fixesOf(of *incident.Incident) (all fixes) {
	for _, member := range of.Causes() {
		all |= d.bugs.fixesOf(member.Group.ID)
	}
	return all
}

func firstSeen(of *incident.Incident) time.Time {
	first := func(m *incident.Member) time.Time { return m.Failures.At(0).Run.Finished }
	return first(slices.MinFunc(of.Causes(), func(a, b *incident.Member) int { return first(a).Compare(first(b)) }))
}

func (s *Service) pageOfIncidents(ctx context.Context, d *shiftScope, rows []*ranked, page Page) (List[Incident], error) {
	list, err := pageOf(rows, page)
	if err != nil {
		return List[Incident]{}, err
	}
	items, err := s.incidentItems(ctx, d, list.Items)
	return withItems(list, items), err
}

func (s *Service) incidentItems(ctx context.Context, d *shiftScope, rows []*ranked) ([]Incident, error) {
	items := make([]Incident, len(rows))
	history.Each(len(rows), 2, func(i int) { items[i] = s.newIncident(d, rows[i]) })
	return items, s.addGroupHeadlines(ctx, len(items), func(i int) *Group { return &items[i].Group })
}

func (s *Service) newIncident(d *shiftScope, row *ranked) Incident {
	spread, causes := d.spreadOfIncident(row.Incident), row.Causes()
	example := d.Failure(spread.example.id)
	item := Incident{
		ID: row.ID(), Group: d.newGroup(row.Impact, spread), GroupID: example.Group.ID, Consequences: len(row.Members) - len(causes),
		GroupIDs: slicex.Map(causes, func(m *incident.Member) ci.GroupID { return m.Group.ID }),
		Subject:  example.Subject, Suspects: s.suspectsOf(d.Snapshot, row.Incident),
	}
	item.FirstSeen, item.New, item.Holding = firstSeen(row.Incident), d.isNewIncident(row.Incident), row.holding
	item.Assignment, item.Bugs, item.Stopped = d.assignmentOf(row.Incident), orEmpty(d.bugsOf(row.Incident)), row.stopped || d.fixesOf(row.Incident).verified()
	// Where nobody knows what failed, the test that noticed says nothing of whose it is.
	if !example.Infra() && (example.Kind != ci.KindAggregated || example.Label() != ci.Unclassified) {
		item.SuggestedOwner = incident.Owner(example.Subject, d.Test(example.Test), example.Run.Info)
	}
	for _, job := range spread.jobs {
		info := &d.RunsOfJob(job.of)[0].Info
		item.Platforms, item.Releases = appendNew(item.Platforms, info.Platform), appendNew(item.Releases, info.Release)
	}
	// To list the named releases alone would say that the others are spared.
	if slices.Contains(item.Releases, "") {
		item.Releases = nil
	}
	item.Platforms, item.Releases = distinct(item.Platforms), distinct(item.Releases)
	if o := onsetOf(d.Snapshot, row.Incident); o.firstBad != nil {
		// An outage also begins with whichever payload is under test.
		if item.Onset = newOnset(o.lastGood, o.firstBad); o.pattern.Kind != incident.Regression || !example.Label().Infra() {
			item.Pattern = o.pattern
		}
	}
	return item
}

// distinct sorts names, and drops repeats and the empty one.
func distinct(names []string) []string {
	slices.Sort(names)
	return orEmpty(slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }))
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
