package bug

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

const (
	// MaxExamples bounds each of a bug's lists of failures.
	MaxExamples = 5
	// maxKept bounds the groups, tests and jobs that totals name. The rarest go.
	maxKept = 200
)

// Totals is what all days up to some point held on a bug. It refers to no snapshot, and never changes.
type Totals struct {
	Summary
	// Missing stands in for totals that are still being counted. No fix is verified without them.
	Missing bool

	// Matched lists groups that met the match. A correction on one of them puts the totals out of date.
	Matched []ci.GroupID
	Before  BeforeFix
	Groups  map[ci.GroupID]GroupTotals
	// Showings covers the Groups.
	Showings Showings
	// Own counts the failures that have the bug's cause.
	Own       int
	OwnByTest map[history.TestID]int
	Jobs      []JobRuns
	// Aggregators are the jobs that it struck, while it has shown in no plain run.
	Aggregators []string
	InPlainRuns bool
	Versioned   bool
	// SuspectPulls are the pull requests that hold every one of the Suspected failures since the fix.
	SuspectPulls []ci.PullRef
	Suspected    int
	Milestones   Milestones
}

// Summary is the part of totals that people read.
type Summary struct {
	Counts
	ByJob  map[string]int
	ByTest map[history.TestID]int
	// These are oldest first, and leave out what retention had taken.
	Earliest                                    history.FailureID
	Examples, RecurrenceExamples, OtherExamples []history.FailureID
}

// Counts says how often a bug has shown.
type Counts struct {
	Failures, Runs, Recurrences, Others int
	// First and Last are when its first and last runs finished, or zero.
	First, Last time.Time
}

// GroupTotals is one group's part in a bug.
type GroupTotals struct {
	Failures int32
	// Known marks a group that the match names, or that had shown when the bug was filed.
	Known   bool
	Example history.FailureID
}

// Counts returns the counts of all days, the snapshot's included.
func (e *Evidence) Counts() Counts {
	c := e.Past.Counts
	c.Failures, c.Runs, c.Others = c.Failures+e.Failures.Len(), c.Runs+len(e.Hits()), c.Others+e.Others.Len()
	if e.Recurrences.Len() > 0 {
		c.Recurrences += e.Past.Suspected + e.Recurrences.Len()
	}
	for _, hit := range e.Hits() {
		if c.First.IsZero() || hit.Finished.Before(c.First) {
			c.First = hit.Finished
		}
		if hit.Finished.After(c.Last) {
			c.Last = hit.Finished
		}
	}
	return c
}

// Summary returns the summary of all days, the snapshot's included.
func (e *Evidence) Summary() Summary {
	s := Summary{
		Counts: e.Counts(), ByJob: map[string]int{}, ByTest: map[history.TestID]int{}, Earliest: e.Past.Earliest,
		Examples:           newest(e.Past.Examples, e.Failures),
		RecurrenceExamples: newest(e.Past.RecurrenceExamples, e.Recurrences),
		OtherExamples:      newest(e.Past.OtherExamples, e.Others),
	}
	maps.Copy(s.ByJob, e.Past.ByJob)
	maps.Copy(s.ByTest, e.Past.ByTest)
	for _, hit := range e.Hits() {
		s.ByJob[hit.Run.Job] += hit.Failures
	}
	for failure := range e.Failures.All() {
		if s.ByTest[failure.Test]++; s.Earliest == 0 && !failure.Run.Expired {
			s.Earliest = failure.ID()
		}
	}
	return s
}

func newest(past []history.FailureID, failures history.Failures) []history.FailureID {
	var ids []history.FailureID
	for failure := range failures.Backward() {
		if !failure.Run.Expired {
			if ids = append(ids, failure.ID()); len(ids) == MaxExamples {
				break
			}
		}
	}
	slices.Reverse(ids)
	ids = slices.Concat(past, ids)
	return ids[max(0, len(ids)-MaxExamples):]
}

// Totals returns the past of the days that follow the snapshot's.
func (e *Evidence) Totals() *Totals {
	t := &Totals{
		Summary: e.Summary(), Before: e.cause.BeforeFix, Own: e.Past.Own + e.own.Len(),
		Groups:    largest(e.groups(), func(group GroupTotals) int { return int(group.Failures) }),
		OwnByTest: largest(e.ownByTest(), func(n int) int { return n }),
		Jobs:      e.runs().jobs, Versioned: e.runs().versioned, Aggregators: e.aggregators(), Milestones: e.Milestones(),
		InPlainRuns: e.Past.InPlainRuns || e.Failures.Any(func(f history.Failure) bool { return f.Run.JudgesTests() }),
	}
	t.Showings = e.showings(t.Groups, e.Past.Showings)
	matched := map[ci.GroupID]int{}
	for _, id := range e.Past.Matched {
		matched[id] = e.Past.Failures
	}
	for _, failures := range [...]history.Failures{e.Failures, e.Others} {
		for failure := range failures.All() {
			matched[failure.Group.ID]++
		}
	}
	t.Matched = slices.Sorted(maps.Keys(largest(matched, func(n int) int { return n })))
	t.ByJob = largest(t.ByJob, func(n int) int { return n })
	t.ByTest = largest(t.ByTest, func(n int) int { return n })
	t.Before.Sightings = largest(t.Before.Sightings, func(seen Sightings) int { return int(seen.Times) })
	if !e.Recurred() {
		if t.SuspectPulls, t.Suspected = e.Past.SuspectPulls, e.Past.Suspected+e.sinceFix.Len(); e.sinceFix.Len() > 0 {
			t.SuspectPulls = commonPulls(t.SuspectPulls, e.sinceFix)
		}
	}
	return t
}

func largest[Key cmp.Ordered, Value any](all map[Key]Value, size func(Value) int) map[Key]Value {
	if len(all) <= maxKept {
		return all
	}
	kept := make(map[Key]Value, maxKept)
	for _, key := range history.First(maxKept, slices.Collect(maps.Keys(all)), func(a, b Key) int {
		return cmp.Or(size(all[b])-size(all[a]), cmp.Compare(a, b))
	}) {
		kept[key] = all[key]
	}
	return kept
}
