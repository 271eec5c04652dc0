package query

import (
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// overview is what the chart, the shift's totals and the lists of outages, runs and failures need of one older week.
type overview struct {
	week segment.Day
	runTotals
	// storedRuns and storedFailures are the lengths of the lists. The first goes by runResults.
	storedRuns     [len(runResults)]int
	storedFailures int
	hours          []hourCount
	// outages is newest first.
	outages []Outage
}

// hourCount counts the causes with one label in one Unix hour.
type hourCount struct{ hour, label, causes int32 }

// runTotals leaves out aborted runs. The filter's label and SIG play no part in it.
type runTotals struct{ runs, failed, infra int }

func (o *overview) Code(c *segment.Coder) {
	segment.Int(c, &o.runs, &o.failed, &o.infra, &o.storedFailures)
	for i := range o.storedRuns {
		segment.Int(c, &o.storedRuns[i])
	}
	segment.List(c, &o.hours, func(n *hourCount) { segment.Int(c, &n.hour, &n.label, &n.causes) })
	segment.List(c, &o.outages, func(outage *Outage) { outage.code(c) })
}

func overviewOf(week *scope) *overview {
	o := &overview{runTotals: week.runTotals(), storedFailures: FailuresQuery{}.listing(week, 0).count()}
	for i, result := range runResults {
		o.storedRuns[i] = RunsQuery{Result: result}.listing(week).count()
	}
	causes := map[hourCount]int32{}
	for failure := range week.CausesIn(week.filter) {
		causes[hourCount{hour: int32(failure.Run.Finished.Unix() / 3600), label: int32(failure.LabelIndex())}]++
	}
	for count, n := range causes {
		o.hours = append(o.hours, hourCount{count.hour, count.label, n})
	}
	o.outages = week.foundOutages()
	return o
}

// runTotals covers the snapshot.
func (in *scope) runTotals() (totals runTotals) {
	byInfra := in.window.failedByInfra()
	for _, run := range in.RunsIn(in.filter) {
		if run.Result != ci.RunAborted {
			totals.runs++
		}
		if run.Result.Failed() {
			totals.failed++
		}
		if byInfra(run) {
			totals.infra++
		}
	}
	return totals
}

// failedByInfra returns a test for the runs whose verdict is surely infrastructure. An aggregated run has that of its children.
func (w *window) failedByInfra() func(*history.Run) bool {
	if w.beyond != nil {
		return func(run *history.Run) bool { return w.beyond.runs[run.ID].infra }
	}
	incidents := incident.In(w.Snapshot)
	return func(run *history.Run) bool {
		cause := incidents.Cause(run)
		return cause.Exists() && cause.Infra()
	}
}

// simpleFilters returns the filters with at most one choice, and no time, that something in the snapshot passes. Their overviews are stored.
func (in *scope) simpleFilters() []history.Filter {
	filters := map[history.Filter]bool{{}: true}
	for _, run := range in.Runs {
		for _, f := range [...]history.Filter{
			{Job: run.Job}, {Repo: run.Repo}, {Branch: run.Branch}, {Platform: run.Info.Platform}, {Payload: run.Payload}, {Release: run.Info.Release},
		} {
			filters[f] = true
		}
	}
	for number := range in.Len() {
		filters[history.Filter{SIG: in.Numbered(number + 1).SIG}] = true
	}
	for _, label := range ci.Labels {
		filters[history.Filter{Label: label}] = true
	}
	return slices.Collect(maps.Keys(filters))
}

func choicesOf(f history.Filter) []string {
	return []string{f.Job, f.Repo, f.Branch, f.Platform, f.Payload, f.Release, f.SIG, string(f.Label)}
}

func isSimple(f history.Filter) bool {
	return f.Since.IsZero() && f.Until.IsZero() && f.JobPart == "" && len(slicex.Filter(choicesOf(f), func(choice string) bool { return choice != "" })) <= 1
}

func subjectOf(simple history.Filter) int64 {
	return int64(xxhash.Sum64String(strings.Join(choicesOf(simple), "\x00")))
}

// overviews returns that of each older week, newest first. Callers must not change them.
func (in *scope) overviews() (all []*overview, err error) {
	type overviewsKey struct{}
	for _, of := range in.older {
		some, err := remembered(in.view.sums, keyOfSum(in, of, overviewsKey{}), of.answersStamp(), func() (some []*overview, weight int, err error) {
			filter := of.filter
			// The filter is the subject of what is stored.
			if isSimple(filter) {
				of.filter = history.Filter{}
			}
			question := weekly[overview, *overview]{kind: ofFilters, ask: func(week *scope, _ int64) *overview {
				week.filter = filter
				return overviewOf(week)
			}}
			err = question.read(in, of, []int64{subjectOf(filter)}, everyWeek, func(week segment.Day, _ int64, o *overview) error {
				o.week, some, weight = week, append(some, o), weight+len(o.hours)/8+2*len(o.outages)
				return nil
			})
			return some, 1 + weight, err
		})
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// countOverviews returns a counter of what the overviews count.
func (in *scope) countOverviews(count func(*overview) int) counter {
	return func() (counts, error) {
		overviews, err := in.overviews()
		all := counts{}
		for _, o := range overviews {
			all[o.week] = count(o)
		}
		return all, err
	}
}

// countRuns counts the stored runs with one of runResults.
func (in *scope) countRuns(result ci.RunResult) counter {
	return in.countOverviews(func(o *overview) int { return o.storedRuns[slices.Index(runResults[:], result)] })
}

// withoutFailureFilter drops the label and the SIG, which narrow failures and change no count of runs or of a test's results.
func (in *scope) withoutFailureFilter() *scope {
	return in.loosened(func(f *history.Filter) { f.Label, f.SIG = "", "" })
}

// allRunTotals covers the whole range.
func (in *scope) allRunTotals() (runTotals, error) {
	type totalsKey struct{}
	every := in.withoutFailureFilter()
	all := recall(every, totalsKey{}, len(in.Runs), every.runTotals)
	overviews, err := every.overviews()
	for _, o := range overviews {
		all = runTotals{all.runs + o.runs, all.failed + o.failed, all.infra + o.infra}
	}
	return all, err
}
