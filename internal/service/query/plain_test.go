package query_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// These tests hold the service against a plain computation over all runs.

// plainNow is a Thursday.
var plainNow = time.Date(2026, 5, 14, 15, 30, 0, 0, time.UTC)

const plainDays = 75

var plainTests = []string{"apples", "bread", "cheese", "dates"}

// plainRun is a run and all that was stored with it.
type plainRun struct {
	ci.Run
	failures []ci.Failure
	skipped  string
	id       history.RunID
	expired  bool
}

func drawRun(random *rand.Rand, n int) *plainRun {
	job := []string{"e2e-aws", "e2e-gcp", "unit"}[random.IntN(3)]
	started := plainNow.Add(-time.Duration(6*60+random.IntN(plainDays*24*60)) * time.Minute)
	run := &plainRun{Run: ci.Run{
		Source: "gs://b", Path: fmt.Sprint("logs/", n), BuildID: fmt.Sprint(n), Job: job, Type: ci.Periodic, Result: ci.RunSuccess, Private: random.IntN(8) == 0,
		Started: started, Finished: started.Add(time.Duration(1+random.IntN(300)) * time.Minute), Repo: "org/repo", Branch: "main",
	}}
	if job == "unit" {
		// A pull request lives for some days.
		run.Type, run.Pulls = ci.Presubmit, []ci.Pull{{Number: 1 + started.YearDay()/4, SHA: fmt.Sprint(random.IntN(2))}}
	}
	for _, name := range plainTests {
		switch random.IntN(12) {
		case 0:
			run.skipped = name
		case 1, 2, 3:
			group := random.IntN(4)
			failure := cause(name, []ci.Label{ci.CodeFailure, ci.CodeFailure, ci.InfraError, ci.InfraTimeout}[group])
			failure.Signature, failure.Flaked = ci.Signature{Group: ci.GroupID(1 + group), Text: "x"}, random.IntN(4) == 0
			failure.Verdict.Confidence = []ci.Confidence{ci.Low, ci.Medium}[random.IntN(2)]
			if run.failures = append(run.failures, failure); !failure.Flaked {
				run.Result = ci.RunFailure
			}
		}
	}
	if random.IntN(15) == 0 {
		run.Result = ci.RunAborted
	}
	return run
}

func (r *plainRun) outcome(name string) ci.Outcome {
	switch at := slices.IndexFunc(r.failures, func(f ci.Failure) bool { return f.Verdict.Rule == name }); {
	case at >= 0 && r.failures[at].Flaked:
		return ci.Flaked
	case at >= 0:
		return ci.Failed
	case name == r.skipped:
		return ci.Skipped
	}
	return ci.Passed
}

func (d *fixture) store(run *plainRun) {
	d.Helper()
	analysis := &ci.Analysis{Failures: run.failures}
	for _, name := range plainTests {
		analysis.Results = append(analysis.Results, ci.Result{Test: cause(name, "").Test, Outcome: run.outcome(name)})
	}
	var err error
	run.id, err = d.db.SaveRun(d.Context(), new(run.Run), analysis, store.SaveOptions{})
	d.check(err)
}

func plainService(db *store.Store) *query.Service {
	return query.New(db, query.Options{Now: func() time.Time { return plainNow }})
}

func got[Answer any](answer Answer, err error) Answer {
	if err != nil {
		panic(err)
	}
	return answer
}

// allPages pages through a list.
func allPages[Item any](ask func(query.Page) (query.List[Item], error)) (items []Item, total int) {
	for page := (query.Page{Limit: 37}); ; {
		list := got(ask(page))
		if items, page.Cursor = append(items, list.Items...), list.NextCursor; page.Cursor == "" {
			return items, list.Total
		}
	}
}

// question is a filter, and the same as a plain test.
type question struct {
	query.Filter
	public       bool
	since, until time.Time
}

func drawQuestions(random *rand.Rand) []question {
	at := func(days int) time.Time {
		return plainNow.Add(-time.Duration(days*24*60+random.IntN(24*60)) * time.Minute)
	}
	all := []question{{since: plainNow.AddDate(0, 0, -14), until: plainNow}, {Filter: query.Filter{Since: query.AllTime}, until: plainNow}}
	all = append(all, question{Filter: query.Filter{Since: query.AllTime, Job: "unit"}, until: plainNow, public: true})
	all = append(all, question{Filter: query.Filter{Since: query.AllTime, Platform: "gcp"}, until: plainNow})
	for i := range 4 {
		q := question{public: i%2 == 0, since: at(20 + random.IntN(60)), until: plainNow}
		if q.Since = q.since.Format(time.RFC3339); i >= 2 {
			q.until = at(random.IntN(20))
			q.Until, q.Job = q.until.Format(time.RFC3339), []string{"e2e", "unit"}[i%2]
		}
		all = append(all, q)
	}
	return all
}

func (q question) has(run *plainRun) bool {
	return !run.Finished.Before(q.since) && run.Finished.Before(q.until) && strings.Contains(run.Job, q.Job) && strings.HasSuffix(run.Job, q.Platform) && (!q.public || !run.Private)
}

// plainAnswer counts by walking over every run.
func plainAnswer(runs []*plainRun, q question) (lines []string) {
	runs = slices.SortedFunc(slices.Values(slicex.Filter(runs, q.has)), func(a, b *plainRun) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.Path, a.Path))
	})
	counts, kept := map[string]int{}, map[ci.GroupID]bool{}
	for _, run := range runs {
		seen := map[ci.GroupID]bool{}
		for _, failure := range run.failures {
			group := failure.Signature.Group
			if kept[group] = kept[group] || !run.expired; !run.expired {
				lines = append(lines, fmt.Sprint("failure ", run.Path, " ", failure.Name))
			}
			if counts[fmt.Sprint("group ", group, " failures")]++; !seen[group] {
				seen[group] = true
				counts[fmt.Sprint("group ", group, " runs")]++
			}
		}
		if run.Result == ci.RunAborted {
			continue
		}
		for _, name := range plainTests {
			counts[fmt.Sprint("test ", name, " ", run.outcome(name))]++
		}
		if counts["job "+run.Job+" runs"]++; run.Result.Failed() {
			counts["job "+run.Job+" failed"]++
		}
	}
	for _, run := range runs {
		if !run.expired {
			lines = append(lines, "run "+run.Path)
		}
	}
	for group, shown := range kept {
		if !shown {
			delete(counts, fmt.Sprint("group ", group, " failures"))
			delete(counts, fmt.Sprint("group ", group, " runs"))
		}
	}
	return append(lines, countLines(counts)...)
}

func countLines(counts map[string]int) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		if counts[key] > 0 {
			lines = append(lines, fmt.Sprint(key, " ", counts[key]))
		}
	}
	return lines
}

// serviceAnswer asks for the same, and for what history makes of the runs, by their paths.
func serviceAnswer(t *testing.T, s *query.Service, q question) (lines []string, judged map[string]string) {
	ctx := t.Context()
	if q.public {
		ctx = query.PublicOnly(ctx)
	}
	judged, counts := map[string]string{}, map[string]int{}
	failures, total := allPages(func(page query.Page) (query.List[query.Failure], error) {
		return s.Failures(ctx, query.FailuresQuery{Filter: q.Filter, Page: page})
	})
	for _, failure := range failures {
		lines = append(lines, fmt.Sprint("failure ", failure.Run, " ", failure.Test))
		judged[lines[len(lines)-1]] = fmt.Sprint(failure.Label, failure.Confidence)
	}
	runs, runTotal := allPages(func(page query.Page) (query.List[query.Run], error) {
		return s.Runs(ctx, query.RunsQuery{Filter: q.Filter, Page: page})
	})
	if total != len(failures) || runTotal != len(runs) {
		t.Errorf("%+v: totals %d and %d, of %d failures and %d runs", q.Filter, total, runTotal, len(failures), len(runs))
	}
	for _, run := range runs {
		lines = append(lines, "run "+run.Path)
	}
	listedWhere := func(wanted func(query.Failure) bool) int { return len(slicex.Filter(failures, wanted)) }
	sum := func(trend []int) (n int) {
		for _, count := range trend {
			n += count
		}
		return n
	}
	for _, group := range got(s.Groups(ctx, query.GroupsQuery{Filter: q.Filter})).Items {
		counts[fmt.Sprint("group ", group.ID, " failures")], counts[fmt.Sprint("group ", group.ID, " runs")] = group.Failures, group.Runs
		detail, byTest := got(s.Group(ctx, group.ID, q.Filter)), 0
		for _, test := range detail.ByTest {
			byTest += test.Failures
		}
		if sum(group.Trend) != group.Failures || detail.Failures != group.Failures || byTest != group.Failures {
			t.Errorf("%+v: group %v has %d failures, %d in its trend, %d on its page, %d by test", q.Filter, group.ID, group.Failures, sum(group.Trend), detail.Failures, byTest)
		}
		if total := got(s.Failures(ctx, query.FailuresQuery{Filter: q.Filter, Group: group.ID.String()})).Total; total != listedWhere(func(f query.Failure) bool { return f.GroupID == group.ID }) {
			t.Errorf("%+v: group %v lists %d failures", q.Filter, group.ID, total)
		}
		judged[fmt.Sprint("group ", group.ID)] = fmt.Sprint(group.FirstSeen, group.LastSeen.Unix(), group.FailedRuns, detail.ByJob)
	}
	for _, test := range got(s.Tests(ctx, query.TestsQuery{Filter: q.Filter})).Items {
		key := "test " + strings.Fields(test.Name)[1] + " "
		counts[key+"passed"], counts[key+"failed"], counts[key+"flaked"], counts[key+"skipped"] = test.Passed, test.Failed, test.Flaked, test.Skipped
		detail, inJobs := got(s.Test(ctx, test.ID, q.Filter)), 0
		for _, job := range detail.ByJob {
			inJobs += job.Listed()
		}
		if sum(test.Trend) != test.Rate.Failures || inJobs != test.Listed() {
			t.Errorf("%+v: %s has %d own failures and %d in its trend; %d runs and %d by job", q.Filter, key, test.Rate.Failures, sum(test.Trend), test.Listed(), inJobs)
		}
		if total := got(s.Failures(ctx, query.FailuresQuery{Filter: q.Filter, TestID: test.ID})).Total; total != listedWhere(func(f query.Failure) bool { return f.TestID == test.ID }) {
			t.Errorf("%+v: %s lists %d failures", q.Filter, key, total)
		}
		for _, outcome := range []string{"", "flaked"} {
			if ran, total := allPages(func(page query.Page) (query.List[query.TestRun], error) {
				return s.TestRuns(ctx, test.ID, query.TestRunsQuery{Filter: q.Filter, Page: page, Outcome: outcome})
			}); total != len(ran) {
				t.Errorf("%+v: %s lists %d runs, and says %d", q.Filter, key, len(ran), total)
			}
		}
		judged[key] = fmt.Sprint(test.Rate, test.RetestFlakes, test.InfraFailures, test.PullFailures,
			slicex.Map(detail.ByPlatform, func(part query.PartHealth) string {
				return fmt.Sprint(part.Name, part.Rate, part.Skipped, part.Retests)
			}))
	}
	for _, job := range got(s.Jobs(ctx, query.JobsQuery{Filter: q.Filter})).Items {
		counts["job "+job.Name+" runs"], counts["job "+job.Name+" failed"], judged["job "+job.Name] = job.Failed.Runs, job.Failed.Failures, fmt.Sprint(job.Streak, job.Infra)
	}
	for _, narrowed := range []query.Filter{{}, {Label: ci.InfraError}, {Platform: "aws"}, {Platform: "gcp", Label: ci.CodeFailure}} {
		filter := q.Filter
		filter.Label, filter.Platform = narrowed.Label, cmp.Or(q.Platform, narrowed.Platform)
		shift := got(s.Shift(ctx, query.ShiftQuery{Filter: filter}))
		judged[fmt.Sprint("shift ", narrowed)] = fmt.Sprint(shift.Runs, shift.FailedRuns, shift.InfraRuns, slicex.Map(shift.Chart.Series, func(series query.ChartSeries) int { return series.Total }))
		if total := got(s.Failures(ctx, query.FailuresQuery{Filter: filter})).Total; total != listedWhere(func(f query.Failure) bool {
			return (filter.Label == "" || f.Label == filter.Label) && strings.HasSuffix(f.Job, filter.Platform)
		}) {
			t.Errorf("%+v: %d failures", filter, total)
		}
	}
	return append(lines, countLines(counts)...), judged
}

func firstDifference(got, want []string) string {
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			return fmt.Sprintf("got %q, want %q", got[min(i, len(got)):min(i+3, len(got))], want[min(i, len(want)):min(i+3, len(want))])
		}
	}
	return ""
}

func TestAnswersAreThoseOfAPlainComputation(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkAgainstPlain(t, rand.New(rand.NewPCG(seed, 14))) })
	}
}

func checkAgainstPlain(t *testing.T, random *rand.Rand) {
	runs := make([]*plainRun, 160)
	for n := range runs {
		runs[n] = drawRun(random, n)
	}
	questions := drawQuestions(random)

	// One database gets the runs in order, and is asked only at the end.
	tidy := newFixture(t)
	for _, run := range slices.SortedFunc(slices.Values(runs), func(a, b *plainRun) int { return a.Started.Compare(b.Started) }) {
		tidy.store(run)
	}
	reference, want := plainService(tidy.db), make([]map[string]string, len(questions))
	for i, q := range questions {
		_, want[i] = serviceAnswer(t, reference, q)
	}

	// The other gets them in any order, some after a wrong reading or beside a run that is then deleted, and is asked all along.
	d := newFixture(t)
	services := map[string]*query.Service{"in one snapshot": plainService(d.db), "week by week": plainService(d.db).Narrow()}
	filed := d.addBug(bugOn("1", history.Match{Pattern: "bread broke"}))
	for i, run := range runs {
		if other := drawRun(random, i); i%7 == 0 {
			other.Run = run.Run
			other.Started, other.Finished = run.Started.Add(-30*time.Hour), run.Started.Add(-29*time.Hour)
			d.store(other)
		} else if i%7 == 1 {
			other.Path, other.BuildID = "gone", "gone"
			d.store(other)
			got(services["week by week"].Status(t.Context()))
			d.check(d.db.DeleteRuns(t.Context(), []history.RunID{other.id}))
		}
		if i%40 == 7 {
			for _, s := range services {
				serviceAnswer(t, s, questions[1])
			}
		}
		d.store(run)
	}
	compare := func(when string) {
		// The first reads the runs of the weeks whose totals are out of date.
		for _, name := range []string{"week by week", "in one snapshot", "from stored totals"} {
			s := services[name]
			if s == nil {
				s = plainService(d.db).Narrow()
				d.check(s.StoreOlder(t.Context()))
			}
			for i, q := range questions {
				lines, judged := serviceAnswer(t, s, q)
				if difference := firstDifference(lines, plainAnswer(runs, q)); difference != "" {
					t.Fatalf("%s, %s, %+v: %s", when, name, q.Filter, difference)
				}
				for key, verdict := range judged {
					if verdict != want[i][key] {
						t.Fatalf("%s, %s, %+v: %s is %s, and %s for the runs in order", when, name, q.Filter, key, verdict, want[i][key])
					}
				}
			}
			d.check(s.CountBugs(t.Context()))
			kept := slicex.Filter(runs, func(run *plainRun) bool { return !run.expired })
			failing := slicex.Filter(runs, func(run *plainRun) bool { return run.outcome("bread") > ci.Passed })
			listed, _ := allPages(func(page query.Page) (query.List[query.Failure], error) {
				return s.BugFailures(t.Context(), filed.ID, page)
			})
			status, bug := got(s.Status(t.Context())), got(s.Bug(t.Context(), filed.ID))
			if status.Runs != len(kept) || status.Results != len(kept)*len(plainTests) || status.Pending != 0 || bug.Failures != len(failing) ||
				len(listed) != len(slicex.Filter(failing, func(run *plainRun) bool { return !run.expired })) {
				t.Errorf("%s, %s: status %+v of %d runs; the bug has %d of %d failures, and lists %d", when, name, status, len(kept), bug.Failures, len(failing), len(listed))
			}
		}
	}
	compare("as stored")

	var old []history.RunID
	for _, run := range runs {
		if run.expired = run.Finished.Before(plainNow.AddDate(0, 0, -9)); run.expired {
			old = append(old, run.id)
		}
	}
	got(plainService(d.db).CitedRuns(t.Context()))
	d.check(d.db.ExpireRuns(t.Context(), old))
	d.check(d.db.Prune(t.Context()))
	compare("after retention")

	for _, run := range runs[:20] {
		run.expired = false
		d.store(run)
	}
	compare("with expired runs read again")
}
