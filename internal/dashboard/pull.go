package dashboard

import (
	"fmt"
	"net/http"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/query"
)

type pullPage struct {
	Ref ci.PullRef
	// Head is the pull request at the newest commit that was tested.
	Head ci.Pull
	// Checks holds each job's latest run at that commit.
	Checks []query.Run
	Runs   query.List[query.Run]
}

func (s *site) pull(w http.ResponseWriter, r *http.Request) error {
	number, err := parseID[int](r.PathValue("number"))
	if err != nil {
		return err
	}
	p := pullPage{Ref: ci.PullRef{Repo: r.PathValue("org") + "/" + r.PathValue("repo"), Number: number}}
	q := query.RunsQuery{Filter: query.Filter{Since: query.AllTime, Repo: p.Ref.Repo}, Pull: number, Page: pageOf(r)}
	if wantsCSV(r) {
		return s.exportRuns(w, r, q)
	}
	if p.Runs, err = s.q.Runs(r.Context(), q); err != nil {
		return err
	}
	q.Page = query.Page{Limit: query.MaxLimit}
	newest, err := s.q.Runs(r.Context(), q)
	if err != nil {
		return err
	}
	if newest.Total == 0 {
		return notFound(fmt.Sprintf("Flotsam has read no run of %s. Its first job may still be going, or this server may not follow its bucket.", p.Ref))
	}
	p.Head = newest.Items[0].Pulls[0]
	seen := map[string]bool{}
	for _, run := range newest.Items {
		if run.Pulls[0].SHA == p.Head.SHA && !seen[run.Job] {
			seen[run.Job], p.Checks = true, append(p.Checks, run)
		}
	}
	return s.render(w, r, page{name: "pull", title: p.Ref.String(), data: p})
}
