package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
)

// Advice is what to do about an incident that fails a payload.
type Advice string

// The kinds of advice.
const (
	Revert Advice = "revert"
	Wait   Advice = "wait"
	Retry  Advice = "retry"
)

// PayloadDetail is a payload with the incidents behind its failed blocking jobs.
type PayloadDetail struct {
	Payload
	Previous  string            `json:"previous,omitempty"`
	Next      string            `json:"next,omitempty"`
	Incidents []PayloadIncident `json:"incidents" doc:"Behind the blocking jobs that failed their last try, the one with most jobs first."`
	Passed    []PayloadJob      `json:"passed" doc:"The other blocking jobs."`
}

// PayloadIncident is an incident as it bears on one payload.
type PayloadIncident struct {
	Incident Incident     `json:"incident"`
	Jobs     []PayloadJob `json:"jobs"`
	Streak   int          `json:"streak" doc:"Payloads in a row, up to this one, in which it failed a job."`
	Advice   Advice       `json:"advice" doc:"revert, wait or retry."`
	Because  string       `json:"because"`
}

// PayloadJob is one job's tries on a payload.
type PayloadJob struct {
	Job   string `json:"job"`
	Tries []Run  `json:"tries" doc:"Oldest first."`
}

// Payload returns one payload, by its tag.
func (s *Service) Payload(ctx context.Context, tag string) (*PayloadDetail, error) {
	named := ci.ParsePayload(tag)
	if named.Tag == "" {
		return nil, notFound("payload", tag)
	}
	f := Filter{Since: named.Built.AddDate(0, 0, -14).Format(time.RFC3339)}
	in, err := s.scope(ctx, f)
	if err != nil {
		return nil, err
	}
	// A payload from before the weeks in memory is shown as it stood once its retries were over.
	if len(in.older) > 0 && named.Built.Before(in.window.from.Start()) {
		f.Until = named.Built.AddDate(0, 0, 3).Format(time.RFC3339)
	}
	d, err := s.shiftScope(ctx, f)
	if err != nil {
		return nil, err
	}
	stream := streamsOf(d.Snapshot)[named.Stream]
	at := slices.IndexFunc(stream, func(p *tested) bool { return p.Tag == tag })
	if at < 0 {
		return nil, notFound("payload", tag)
	}
	item, blocking := s.newPayload(stream[at], s.phasesOf(named.Stream).value)
	detail := &PayloadDetail{Payload: item, Incidents: []PayloadIncident{}, Passed: []PayloadJob{}}
	if at > 0 {
		detail.Next = stream[at-1].Tag
	}
	if at+1 < len(stream) {
		detail.Previous = stream[at+1].Tag
	}

	names := slices.Sorted(slices.Values(blocking))
	runs, err := s.runItems(ctx, slices.Concat(slicex.Map(names, func(job string) []*history.Run { return stream[at].jobs[job] })...))
	if err != nil {
		return nil, err
	}
	set, failed := incident.In(d.Snapshot), map[*incident.Incident][]PayloadJob{}
	for _, name := range names {
		tries := stream[at].jobs[name]
		job := PayloadJob{name, runs[:len(tries)]}
		runs = runs[len(tries):]
		if cause := set.Cause(tries[len(tries)-1]); cause.Exists() {
			failed[set.Of(cause)] = append(failed[set.Of(cause)], job)
		} else {
			detail.Passed = append(detail.Passed, job)
		}
	}
	order := slices.SortedFunc(maps.Keys(failed), func(a, b *incident.Incident) int { return cmp.Or(len(failed[b])-len(failed[a]), a.Index-b.Index) })
	items, err := s.incidentItems(ctx, d, slicex.Map(order, d.rowOf))
	for i, of := range order {
		row := PayloadIncident{Incident: items[i], Jobs: failed[of], Streak: streak(set, of, stream[at:])}
		row.Advice, row.Because = advise(&row, stream[at].failedBy(set, of))
		detail.Incidents = append(detail.Incidents, row)
	}
	return detail, err
}

// toll counts the runs of a payload that an incident explains, and their jobs.
type toll struct {
	runs, jobs int
	// aggregated says that one of the runs stands for many.
	aggregated bool
}

func (p *tested) failedBy(set *incident.Set, of *incident.Incident) (t toll) {
	for _, runs := range p.jobs {
		failed := len(slicex.Filter(runs, func(run *history.Run) bool { return run.Cause().Exists() && set.Of(set.Cause(run)) == of }))
		t.runs, t.jobs = t.runs+failed, t.jobs+min(failed, 1)
		t.aggregated = t.aggregated || failed > 0 && runs[0].Aggregated
	}
	return t
}

func streak(set *incident.Set, of *incident.Incident, newestFirst []*tested) int {
	for n, payload := range newestFirst {
		if payload.failedBy(set, of).runs == 0 {
			return n
		}
	}
	return len(newestFirst)
}

func advise(row *PayloadIncident, failed toll) (Advice, string) {
	// One run can be a flake, which is no reason to revert anything.
	const repeated = 2
	of, tries := &row.Incident, failed.runs
	suspects, lasting := of.Suspects.Suspects, row.Streak >= repeated || tries > failed.jobs || failed.aggregated
	switch infra := of.Label.Infra() && of.Confidence.Sure(); {
	case len(suspects) > 0 && suspects[0].RevertedBy != "":
		return Wait, "The likeliest suspect has been reverted. A later payload has the revert."
	case slices.ContainsFunc(of.Bugs, func(bug BugLink) bool { return bug.Fixed && !bug.Recurred }):
		return Wait, "A fix is recorded. A later payload has it."
	case of.Pending:
		return Wait, "The changes are still being read."
	case len(suspects) > 0 && !suspects[0].Strong && (tries >= repeated || lasting):
		return Wait, "It keeps failing, but the evidence is too weak to revert on. Ask the suspects' authors."
	case len(suspects) > 0 && (tries >= repeated || lasting):
		return Revert, fmt.Sprintf("It failed %s of this payload, and the evidence points to a change.", ci.Count(tries, "run"))
	case len(suspects) > 0:
		return Retry, "The evidence points to a change, but one run can be a flake. Revert if it fails again."
	case infra && (of.Stopped || !lasting):
		return Retry, "The cause lies outside the code."
	case infra:
		return Wait, "The cause lies outside the code, and has outlasted a retry or a payload."
	case lasting || tries >= repeated:
		return Wait, "It keeps failing and no change stands out, so a retry won't help. It needs its owner."
	}
	return Retry, "It failed one run, and no change stands out."
}
