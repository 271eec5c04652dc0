package main

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotsam-ci/flotsam/internal/app/api"
	"github.com/flotsam-ci/flotsam/internal/app/bot"
	"github.com/flotsam-ci/flotsam/internal/app/dashboard"
	"github.com/flotsam-ci/flotsam/internal/app/demo"
	"github.com/flotsam-ci/flotsam/internal/app/ingest"
	"github.com/flotsam-ci/flotsam/internal/app/lens"
	"github.com/flotsam-ci/flotsam/internal/app/mcp"
	"github.com/flotsam-ci/flotsam/internal/app/notify"
	"github.com/flotsam-ci/flotsam/internal/app/server"
	"github.com/flotsam-ci/flotsam/internal/classify/triage"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
	"github.com/flotsam-ci/flotsam/internal/service/curate"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/source/prow"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// app is the product's parts, joined into the routes and tasks of one server.
type app struct {
	*serveCommand
	baseURL   string
	logger    *slog.Logger
	jobs      *flake.Jobs
	triager   *triage.Triager
	ruleFiles []string
	changes   query.Changes
	// lensListener is nil without --lens-listen.
	lensListener *server.Listener

	routes server.Options
	tasks  []server.Task
}

func (a *app) wire(ctx context.Context, db *store.Store) error {
	questions := query.New(db, query.Options{Jobs: a.jobs, Changes: a.changes})
	a.tasks = append(a.tasks, func(ctx context.Context) error {
		questions.Follow(ctx, a.logger)
		return nil
	}, func(ctx context.Context) error {
		questions.FollowChanges(ctx)
		return nil
	})
	// A new server takes no traffic until it has loaded the history.
	a.routes.Ready = func(ctx context.Context) error {
		_, err := questions.RecentStatus(ctx)
		return err
	}
	if a.Demo {
		if err := demo.Load(ctx, db, questions, a.triager); err != nil {
			return err
		}
	}

	a.routes.Turns = server.NewTurns()
	ingester := ingest.New(db, a.triager, ingest.Options{
		Flags: a.Reading, RuleFiles: a.ruleFiles, History: questions, GiveWay: a.routes.Turns.GiveWay, Logger: a.logger,
	})
	watcher, err := ingester.Watch(ctx, a.Source, a.Watching)
	if err != nil {
		return err
	}
	prometheus.MustRegister(ingest.NewCollector(db))

	notifier, err := notify.New(ctx, db, questions, notify.Options{BaseURL: a.baseURL, Logger: a.logger})
	if err != nil {
		return err
	}
	a.tasks = append(a.tasks, watcher.Run, notifier.Run)

	github, err := a.wireBot(db, questions)
	if err != nil {
		return err
	}

	links := prow.Links{Deck: a.DeckURL, GCSWeb: a.GCSWebURL}
	a.routes.API = api.New(questions, api.Options{
		Store: db, Triager: a.triager, Ingester: ingester, Notifier: notifier, Links: links, BaseURL: a.baseURL, Logger: a.logger,
	})
	a.routes.Dashboard = dashboard.New(questions, dashboard.Options{
		Curate: curate.New(db, questions), Rules: ingester.Rules(), Triager: a.triager, Links: links, Trackers: a.Tracker,
		Filer: github, BaseURL: a.baseURL, Sample: a.Demo, Logger: a.logger,
	})
	a.routes.Guarded = map[string]http.Handler{
		"/metrics": server.Metrics(questions),
		"/mcp":     mcp.New(questions, mcp.Options{Triager: a.triager, BaseURL: a.baseURL, Logger: a.logger}),
	}
	if a.lensListener != nil {
		handler := server.LensHandler(lens.New(questions, lens.Options{ReadNow: ingester.ReadNow, BaseURL: a.baseURL, Logger: a.logger}), a.routes)
		a.tasks = append(a.tasks, func(ctx context.Context) error { return a.lensListener.Serve(ctx, handler, a.logger) })
	}
	return nil
}

// wireBot returns nil where no repository asks for a bot. Sample data never reaches GitHub.
func (a *app) wireBot(db *store.Store, questions *query.Service) (*bot.Bot, error) {
	if a.Demo || len(a.GitHub.Repo)+len(a.GitHub.Issues) == 0 {
		return nil, nil
	}
	github, err := bot.New(db, questions, bot.Options{Flags: a.GitHub, BaseURL: a.baseURL, Logger: a.logger})
	if err != nil {
		return nil, err
	}
	a.tasks = append(a.tasks, github.Run)
	if webhook := github.Webhook(); webhook != nil {
		a.routes.Signed = map[string]http.Handler{bot.WebhookPath: webhook}
	}
	return github, nil
}
