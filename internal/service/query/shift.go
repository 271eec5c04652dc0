package query

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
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
	v, filter, err := s.resolve(ctx, q.Filter)
	if err != nil {
		return nil, err
	}
	if v = v.at(filter.Until); v.rewound {
		return v.pastShift(ctx, q, filter)
	}
	return s.newShift(ctx, q)
}

var errPending = errors.New("the answer is still to change")

// pastShift keeps the answer, which seldom changes, since the weeks that it comes from are too large to keep for long.
func (v *view) pastShift(ctx context.Context, q ShiftQuery, filter history.Filter) (*Shift, error) {
	type shiftKey struct {
		ShiftQuery
		filter history.Filter
		public bool
	}
	// Suspects that could not be looked up are tried again after a while.
	of := stamp(v.windowStamp(math.MinInt32, noEnd)).with(v.bugs.required.Load(), v.service.Now().Truncate(2*retryLookup).Unix())
	shift, err := remembered(v.sums, shiftKey{q, filter, IsPublicOnly(ctx)}, of, func() (*Shift, int, error) {
		var shift *Shift
		work := func() (err error) {
			shift, err = v.service.newShift(ctx, q)
			return err
		}
		var err error
		if filter.Since.Before(v.liveFrom.Start()) {
			// Older weeks can take too long to keep new runs and corrections waiting.
			err = work()
		} else {
			err = inTurn(ctx, v.service.largeWork, work)
		}
		if err != nil {
			return nil, 0, err
		}
		if slices.ContainsFunc(shift.Causes.Items, func(item Incident) bool { return item.Pending }) {
			err = errPending
		}
		return shift, 100 + 50*len(shift.Causes.Items), err
	})
	if err != nil && !errors.Is(err, errPending) {
		return nil, err
	}
	// Deleting any run can change a handoff's words.
	shown := *shift
	shown.Handoff, err = v.service.lastHandoff(ctx, v.now)
	return &shown, err
}

func (s *Service) newShift(ctx context.Context, q ShiftQuery) (*Shift, error) {
	in, err := s.scope(ctx, q.Filter)
	if err != nil {
		return nil, err
	}
	if err := in.prepareShift(); err != nil {
		return nil, err
	}
	d, err := in.withPeople()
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

// prepareShift works out on two cores what a shift needs of all its runs. Asking for that again costs next to nothing.
func (in *scope) prepareShift() (err error) {
	history.Together(func() { in.incidentRows() }, func() {
		streamsOf(in.Snapshot)
		_, chartErr := in.chart()
		_, totalsErr := in.allRunTotals()
		_, boardErr := in.view.board(in.ctx)
		err = errors.Join(chartErr, totalsErr, boardErr)
	})
	return err
}

// warmShift works out the first page of the shift ahead of its readers.
func (in *scope) warmShift() {
	rows := in.incidentRows().placed
	history.Each(min(len(rows), DefaultLimit), 1, func(i int) {
		in.spreadOfIncident(rows[i].Incident)
		onsetOf(in.Snapshot, rows[i].Incident)
	})
}
