// Package dashboard serves the pages that a build cop works in. It asks package
// query every question, and only lays the answers out.
package dashboard

import (
	"html/template"
	"log/slog"
	"net/http"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/classify/triage"
	"github.com/flotsam-ci/flotsam/internal/service/curate"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/service/rules"
	"github.com/flotsam-ci/flotsam/internal/source/prow"
)

// Options configures the dashboard.
type Options struct {
	// Curate makes the changes that people ask for.
	Curate *curate.Service
	// Rules keeps the team's own rules.
	Rules *rules.Service
	// Triager reads what people paste into the Explain page.
	Triager *triage.Triager
	Links   prow.Links
	// Trackers are the pages that a prefilled bug report opens.
	Trackers []Tracker
	// Filer, if set, files reports as GitHub issues.
	Filer Filer
	// BaseURL is where people reach the server, for links in text that is pasted elsewhere.
	BaseURL string
	// Sample marks every page as showing made-up runs.
	Sample bool
	Logger *slog.Logger
}

type site struct {
	Options
	q         *query.Service
	templates func() *template.Template
	// explaining holds a token for each upload that is in memory.
	explaining chan struct{}
}

// handler answers a request, or returns the error to answer it with.
type handler func(http.ResponseWriter, *http.Request) error

// New returns the dashboard. It expects the request's identity in its context,
// and leaves cross-site checks and /static/ to the server around it.
func New(q *query.Service, options Options) http.Handler {
	options.BaseURL = strings.TrimSuffix(options.BaseURL, "/")
	s := &site{Options: options, q: q, templates: newTemplates(options.Links), explaining: make(chan struct{}, maxExplaining)}
	mux := http.NewServeMux()
	for pattern, serve := range s.routes() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				if plain, other := plainAddress(r); other && pattern != "/" {
					http.Redirect(w, r, plain, http.StatusSeeOther)
					return
				}
				ctx, release := query.Pinned(r.Context())
				defer release()
				r = r.WithContext(ctx)
			}
			if err := serve(w, r); err != nil {
				s.fail(w, r, err)
			}
		})
	}
	return mux
}

func (s *site) routes() map[string]handler {
	return map[string]handler{
		"GET /{$}":                         s.shift,
		"GET /failures":                    s.failures,
		"GET /failures/{id}":               s.failure,
		"GET /failures/{id}/texts/{text}":  s.failureText,
		"GET /failures/{id}/hit":           s.hitLine,
		"GET /groups/{id}":                 s.group,
		"GET /groups/{id}/report":          s.bugReport(s.reportedGroup),
		"POST /groups/{id}/report":         writer(s.bugReport(s.reportedGroup)),
		"GET /incidents/{id}":              s.incident,
		"GET /incidents/{id}/report":       s.bugReport(s.reportedIncident),
		"POST /incidents/{id}/report":      writer(s.bugReport(s.reportedIncident)),
		"GET /payloads":                    s.payloads,
		"GET /payloads/{tag}":              s.payload,
		"GET /jobs":                        s.jobs,
		"GET /jobs/{name...}":              s.job,
		"GET /runs":                        s.runs,
		"GET /runs/{id}":                   s.run,
		"GET /runs/{id}/log":               s.runLog,
		"GET /view/":                       s.prowPage,
		"GET /pr-history":                  s.prowPage,
		"GET /pr-history/":                 s.prowPage,
		"GET /log":                         s.prowPage,
		"GET /job-history/":                s.prowPage,
		"GET /pulls/{org}/{repo}/{number}": s.pull,
		"GET /compare":                     s.compare,
		"GET /compare/cell":                s.compareCell,
		"GET /flakes":                      s.flakes,
		"GET /tests":                       s.tests,
		"GET /tests/{id}":                  s.test,
		"GET /bugs":                        s.bugs,
		"GET /bugs/{id}":                   s.bug,
		"GET /bugs/new":                    writer(s.editBug),
		"POST /bugs/new":                   writer(s.editBug),
		"GET /bugs/{id}/edit":              writer(s.editBug),
		"POST /bugs/{id}/edit":             writer(s.editBug),
		"GET /find":                        s.find,
		"GET /explain":                     s.explainForm,
		"POST /explain":                    s.explain,
		"GET /handoff":                     s.handoff,
		"POST /handoff":                    writer(s.handOff),
		"GET /corrections":                 s.corrections,
		"GET /rules":                       s.rules,
		"GET /rules/new":                   writer(s.newRule),
		"POST /rules/new":                  writer(s.newRule),
		"GET /status":                      s.status,
		"GET /actions/{action}":            writer(s.actionForm),
		"POST /actions/{action}":           writer(s.act),
		"/":                                func(http.ResponseWriter, *http.Request) error { return query.ErrNotFound },
	}
}
