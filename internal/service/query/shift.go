package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// Queue is a view of the incidents on a shift.
type Queue string

// The queues. Open, Infra, Harmless, Stopped and Snoozed hold each incident once between
// them; New, NoBug and NoOwner are parts of Open.
const (
	QueueOpen     Queue = "open"
	QueueNew      Queue = "new"
	QueueNoBug    Queue = "no-bug"
	QueueNoOwner  Queue = "no-owner"
	QueueInfra    Queue = "infra"
	QueueHarmless Queue = "harmless"
	QueueStopped  Queue = "stopped"
	QueueSnoozed  Queue = "snoozed"
)

var queues = []Queue{QueueOpen, QueueNew, QueueNoBug, QueueNoOwner, QueueInfra, QueueHarmless, QueueStopped, QueueSnoozed}

// ShiftQuery picks a page of one queue.
type ShiftQuery struct {
	Filter
	Page
	Queue Queue `query:"queue" doc:"open (the default), new, no-bug, no-owner, infra, harmless, stopped or snoozed."`
}

// Shift is what a build cop needs at a glance.
type Shift struct {
	Queue       Queue          `json:"queue"`
	Queues      []QueueSize    `json:"queues"`
	Causes      List[Incident] `json:"causes" doc:"Incidents."`
	CausesSince time.Time      `json:"causes_since,omitzero" doc:"Set where the range is longer than the weeks that the queues cover. Give until for earlier incidents."`

	Runs       int `json:"runs" doc:"Not counting aborted ones."`
	FailedRuns int `json:"failed_runs"`
	InfraRuns  int `json:"infra_runs" doc:"Red runs whose verdict is surely infrastructure."`
	// Blocking counts the open causes that fail blocking jobs beyond one pull request.
	Blocking int `json:"blocking" doc:"Open causes that fail blocking jobs, beyond one pull request."`

	Chart   Chart          `json:"chart"`
	Outages []Outage       `json:"outages" doc:"Newest first."`
	At      time.Time      `json:"at" doc:"The moment shown: now, or the filter's until."`
	Since   time.Time      `json:"new_since" doc:"The last handoff, or else a day ago."`
	Handoff *store.Handoff `json:"last_handoff,omitempty"`
}

// QueueSize is the number of causes in a queue.
type QueueSize struct {
	Queue  Queue `json:"queue"`
	Causes int   `json:"causes"`
}

// Shift returns the shift's queue, worst first with blocking jobs on top.
func (s *Service) Shift(ctx context.Context, q ShiftQuery) (*Shift, error) {
	if q.Queue == "" {
		q.Queue = QueueOpen
	}
	if !slices.Contains(queues, q.Queue) {
		return nil, invalid("queue", "%q is not a queue; the queues are %v", q.Queue, queues)
	}
	d, err := s.shiftScope(ctx, q.Filter)
	if err != nil {
		return nil, err
	}
	sorted := d.sortIntoQueues()
	shift := &Shift{Queue: q.Queue, At: d.to, Since: d.shiftStart, Handoff: d.handoff}
	for _, queue := range queues {
		shift.Queues = append(shift.Queues, QueueSize{queue, len(sorted[queue])})
	}
	for _, row := range sorted[QueueOpen] {
		if urgency(row.Impact) == failsBlockingJobs {
			shift.Blocking++
		}
	}
	if shift.Chart, err = d.chart(); err != nil {
		return nil, err
	}
	totals, err := d.allRunTotals()
	if err != nil {
		return nil, err
	}
	if shift.Runs, shift.FailedRuns, shift.InfraRuns = totals.runs, totals.failed, totals.infra; len(d.older) > 0 {
		shift.CausesSince = d.window.from.Start()
	}
	if shift.Causes, err = s.pageOfIncidents(ctx, d, sorted[q.Queue], q.Page); err != nil {
		return nil, err
	}
	outages := d.outages()
	shift.Outages, err = s.outageItems(ctx, outages[:min(len(outages), DefaultLimit)])
	return shift, err
}

// The tiers of a queue, most urgent first.
const (
	failsBlockingJobs = iota
	failsOtherJobs
	// One pull request's failure is its author's business before it is the build cop's.
	failsOnePull
	onlyFlakes
	tiers
)

func urgency(impact *history.Impact) int {
	switch {
	case impact.FailedRuns == 0:
		return onlyFlakes
	case impact.OnePull:
		return failsOnePull
	case impact.BlockingRuns > 0:
		return failsBlockingJobs
	}
	return failsOtherJobs
}

// placeCauses orders incidents by urgency, and keeps their order otherwise.
func placeCauses(rows []*ranked) []*ranked {
	// Within a tier, what holds a job red now comes before what has failed more runs.
	var byRank [2 * tiers][]*ranked
	for _, row := range rows {
		rank := 2 * urgency(row.Impact)
		if row.holding == 0 {
			rank++
		}
		byRank[rank] = append(byRank[rank], row)
	}
	return slices.Concat(byRank[:]...)
}

// warmShift works out the first page of the shift ahead of its readers.
func (in *scope) warmShift() {
	rows := in.incidentRows().placed
	for _, row := range rows[:min(len(rows), DefaultLimit)] {
		in.spreadOfIncident(row.Incident)
		onsetOf(in.Snapshot, row.Incident)
	}
}

// sortedQueues is some incidents' queues, and what they were sorted by.
type sortedQueues struct {
	by     queueInputs
	queues map[Queue][]*ranked
}

type queueInputs struct {
	bugs        *bugBoard
	assignments stamp
	// handoff is the last one's id, or 0 and the minute in which the shift starts.
	handoff, minute int64
}

// sortIntoQueues returns each queue's rows. Callers must not change them.
func (d *shiftScope) sortIntoQueues() map[Queue][]*ranked {
	by, rows := queueInputs{bugs: d.bugs, minute: d.shiftStart.Unix() / 60}, d.incidentRows()
	if d.handoff != nil {
		by.handoff = d.handoff.ID
	}
	for id, assignment := range d.assignments {
		by.assignments += stamp(xxhash.Sum64String(assignment.Owner)).with(int64(id), cmp.Or(assignment.SnoozedUntil, &time.Time{}).Unix())
	}
	last := rows.sorted.Load()
	if last == nil || last.by != by {
		last = &sortedQueues{by, d.fillQueues(rows.placed)}
		rows.sorted.Store(last)
	}
	return last.queues
}

func (d *shiftScope) fillQueues(rows []*ranked) map[Queue][]*ranked {
	sorted := map[Queue][]*ranked{}
	// Most incidents only flake, and appending to a slice in a map is slow.
	var harmless, stopped []*ranked
	for _, row := range rows {
		switch people, bugs := d.assignmentOf(row.Incident), d.fixesOf(row.Incident); {
		case people.SnoozedUntil != nil:
			sorted[QueueSnoozed] = append(sorted[QueueSnoozed], row)
		case row.stopped || bugs.verified():
			stopped = append(stopped, row)
		// Infrastructure needs a person once it holds a job red, or when asked for by label.
		case row.Infra() && row.holding == 0 && d.filter.Label == "":
			sorted[QueueInfra] = append(sorted[QueueInfra], row)
		case row.FailedRuns == 0 && !bugs.recurred():
			harmless = append(harmless, row)
		default:
			add := func(queue Queue, belongs bool) {
				if belongs {
					sorted[queue] = append(sorted[queue], row)
				}
			}
			add(QueueOpen, true)
			add(QueueNew, d.isNewIncident(row.Incident) || bugs.recurred())
			add(QueueNoBug, bugs == 0)
			add(QueueNoOwner, people.Owner == "")
		}
	}
	sorted[QueueHarmless], sorted[QueueStopped] = harmless, stopped
	return sorted
}

// isNewIncident reports whether an incident began on this shift, or the last handoff knew none of its causes.
func (d *shiftScope) isNewIncident(of *incident.Incident) bool {
	return firstSeen(of).After(d.shiftStart) || !slices.ContainsFunc(of.Causes(), func(m *incident.Member) bool { return !d.isNew(m.Group) })
}
