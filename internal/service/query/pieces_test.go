package query_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/service/query"
)

func TestAFilterOnRunsGetsFromAWeeksPiecesWhatTheWholeWeekGives(t *testing.T) {
	d, ctx, random := newFixture(t), t.Context(), rand.New(rand.NewPCG(14, 2))
	for n := range 200 {
		run := drawRun(random, n)
		run.Branch, run.Payload = []string{"main", "release-4.20"}[random.IntN(2)], fmt.Sprint("4.20.", n%3)
		d.store(run)
	}
	// An outage, across jobs that lie in different pieces.
	for n := range 12 {
		run := drawRun(random, 200+n)
		run.Job, run.Type, run.Pulls, run.Private = fmt.Sprint("other-", n, []string{"-aws", "-gcp"}[n%2]), ci.Periodic, nil, false
		run.Finished = plainNow.AddDate(0, 0, -40).Add(time.Duration(n) * time.Minute)
		run.Started, run.Result, run.skipped, run.failures = run.Finished.Add(-time.Minute), ci.RunFailure, "", []ci.Failure{cause("dates", ci.InfraError)}
		run.failures[0].Verdict.External, run.failures[0].Verdict.Subject = true, ci.Subject{Kind: ci.SubjectHost, Name: "registry.example.com"}
		d.store(run)
	}
	got(d.curate.MergeGroups(ctx, cop, []ci.GroupID{1}, 3))
	got(d.curate.RelabelGroups(ctx, cop, []ci.GroupID{2}, ci.InfraError))

	answers := func(s *query.Service) map[query.Filter]string {
		all := map[query.Filter]string{}
		for _, f := range []query.Filter{
			{Job: "unit"}, {Job: "E2E"}, {Platform: "aws"}, {Payload: "4.20.1"}, {Branch: "main", Platform: "gcp"}, {Repo: "no/such"},
			{Platform: "aws", Label: ci.InfraError}, {Job: "e2e-gcp", SIG: "sig-node"}, {Label: ci.CodeFailure},
		} {
			f.Since = "60d"
			shift, test := got(s.Shift(ctx, query.ShiftQuery{Filter: f})), got(s.Test(ctx, d.testOf("bread"), f))
			all[f] = string(got(json.Marshal([]any{
				got(s.Groups(ctx, query.GroupsQuery{Filter: f})), got(s.Tests(ctx, query.TestsQuery{Filter: f})), got(s.Jobs(ctx, query.JobsQuery{Filter: f})),
				got(s.Outages(ctx, query.OutagesQuery{Filter: f})), shift.Chart, shift.Runs, shift.InfraRuns, test.ByJob, test.Causes, test.Steps,
			})))
		}
		if outages := got(s.Outages(ctx, query.OutagesQuery{Filter: query.Filter{Since: "60d", Platform: "aws", Label: ci.InfraError}})).Items; len(outages) != 1 || outages[0].Runs != 12 {
			t.Errorf("outages: %+v", outages)
		}
		return all
	}
	want := answers(plainService(d.db).Narrow())
	d.check(plainService(d.db).Narrow().StoreOlder(ctx))
	// Whoever reads these days now finds no run. The week that the range cuts is read for the totals of no filter.
	got(d.db.Pool().Exec(ctx, `UPDATE segments SET body = $1 WHERE day >= $2 AND day < $3`,
		got(segment.Encode(nil)), (segment.DayOf(plainNow)-60).Monday()+segment.Week, segment.DayOf(plainNow).Monday()-21))
	for f, answer := range answers(plainService(d.db).Narrow()) {
		if answer != want[f] {
			t.Errorf("%+v:\n%s\nand from whole weeks:\n%s", f, answer, want[f])
		}
	}
}
