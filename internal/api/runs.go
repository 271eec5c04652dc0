package api

import (
	"context"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/query"
)

func (s *server) runRoutes() {
	runs := s.section("Runs", "What has been read, and what is still to read.")
	answer(runs, operation{route: "GET /status", id: "getStatus", summary: "Get the totals, and how current they are"},
		func(ctx context.Context, _ *noInput) (*query.Status, error) { return s.q.Status(ctx) })
	answer(runs, operation{route: "GET /runs", id: "listRuns", summary: "List runs, newest first"}, asking(s.q.Runs))
	answer(runs, operation{route: "GET /runs/{id}", id: "getRun", summary: "Get a run", details: "`/failures?run_id=` lists its failures."}, fetching(s.q.Run))
	render(runs, operation{route: "GET /runs/{id}/build-log", id: "getBuildLog", produces: plainText, summary: "Get what is kept of a failed run's build log"},
		fetching(s.buildLog))
	answer(runs, operation{route: "GET /jobs", id: "listJobs", summary: "List jobs, those now red first"}, asking(s.q.Jobs))
	answer(runs, operation{route: "GET /grid", id: "getGrid", summary: "Get one job's tests by its runs", details: "`job` is required."}, asking(s.q.Grid))
	answer(runs, operation{route: "GET /choices", id: "getChoices", summary: "Get the values that filters can take"},
		func(ctx context.Context, _ *noInput) (query.Choices, error) { return s.q.Choices(ctx) })
}

func (s *server) buildLog(ctx context.Context, id history.RunID) (string, error) {
	log, _, err := s.q.Files(ctx, id)
	return log.Body, err
}
