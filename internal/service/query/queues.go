package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
)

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
