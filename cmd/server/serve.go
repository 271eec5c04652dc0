package main

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/flotsam-ci/flotsam/internal/app/auth"
	"github.com/flotsam-ci/flotsam/internal/app/bot"
	"github.com/flotsam-ci/flotsam/internal/app/dashboard"
	"github.com/flotsam-ci/flotsam/internal/app/demo"
	"github.com/flotsam-ci/flotsam/internal/app/ingest"
	"github.com/flotsam-ci/flotsam/internal/app/program"
	"github.com/flotsam-ci/flotsam/internal/app/server"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/source/change"
	"github.com/flotsam-ci/flotsam/internal/source/release"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/postgres"
)

// memoryGoal leaves room for all but the heap in a server of 512 MB.
const memoryGoal = 390 << 20

type serveCommand struct {
	Demo       bool     `help:"Serve two weeks of sample runs from a database that is deleted at exit."`
	Source     []string `help:"Follow gs://BUCKET[/PREFIX], s3://BUCKET[/PREFIX], or a directory laid out like a bucket." placeholder:"SOURCE"`
	Listen     string   `help:"Address to listen on. Anywhere but loopback, reading needs sign-in." default:"127.0.0.1:8080"`
	LensListen string   `help:"Also serve a Spyglass lens for Deck here. It needs no sign-in, and shows public runs only." placeholder:"HOST:PORT"`

	Reading  ingest.Flags      `group:"Sources" embed:""`
	Watching ingest.WatchFlags `group:"Sources" embed:""`

	DeckURL   string              `group:"Links" help:"Prow's front end, for runs whose metadata names no page." placeholder:"URL"`
	GCSWebURL string              `group:"Links" name:"gcsweb-url" help:"A gcsweb to open artifacts in, in place of Google's console." placeholder:"URL"`
	Tracker   []dashboard.Tracker `group:"Links" sep:"none" help:"The new-bug page of a GitHub, Jira or Bugzilla, for prefilled reports." placeholder:"URL"`

	GitHub bot.Flags `group:"GitHub" embed:"" prefix:"github-"`

	ReleaseController *url.URL `group:"Payloads" help:"An OpenShift release controller, for each payload's phase and changes." placeholder:"URL"`

	Public       bool           `group:"Access" help:"Let everyone who can connect read the public runs without signing in."`
	ExternalURL  *url.URL       `group:"Access" help:"Where people reach the server through a proxy, for links and sign-in." placeholder:"URL"`
	OIDC         auth.OIDC      `group:"Access" embed:"" prefix:"oidc-"`
	RateLimit    uint32         `group:"Access" help:"Requests a minute from one address. Default: 12000, or 100 times that from loopback." placeholder:"N"`
	TrustedProxy []netip.Prefix `group:"Access" help:"Network of a proxy whose X-Forwarded-For names the client." placeholder:"CIDR"`
}

func (c *serveCommand) Run(ctx context.Context, shared *program.Flags) error {
	if c.Demo && len(c.Source) > 0 {
		return errors.New("sample data is kept apart from real data: give --demo or --source, not both")
	}
	program.LimitMemory(100, memoryGoal)
	// Whatever may be mistyped is checked before the database starts.
	listener, err := server.Listen("--listen", c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	policy := c.policy(listener)
	if err := policy.Validate(); err != nil {
		return err
	}
	app := &app{serveCommand: c, ruleFiles: shared.Rules, baseURL: c.baseURL(listener), logger: slog.Default()}
	if c.LensListen != "" {
		lens, err := server.Listen("--lens-listen", c.LensListen)
		if err != nil {
			return err
		}
		defer lens.Close()
		app.lensListener = &lens
	}
	if app.changes, err = c.changes(); err != nil {
		return err
	}
	if app.jobs, err = shared.Jobs(); err != nil {
		return err
	}
	if app.triager, err = shared.Triager(); err != nil {
		return err
	}

	open := shared.Store
	if c.Demo {
		open = openTemporaryStore
	}
	db, done, err := open(ctx)
	if err != nil {
		return err
	}
	defer done()
	guard, err := auth.New(db, policy)
	if err != nil {
		return err
	}
	app.routes = server.Options{
		Guard: guard, Logger: app.logger, RateLimit: int(c.RateLimit), TrustedProxies: c.TrustedProxy,
	}
	if err := app.wire(ctx, db); err != nil {
		return err
	}
	app.greet(listener, policy, guard)
	return listener.Serve(ctx, server.Handler(app.routes), app.logger, app.tasks...)
}

// changes returns where suspects come from. Sample data reaches no outside service.
func (c *serveCommand) changes() (query.Changes, error) {
	if c.Demo {
		return demo.Changes(), nil
	}
	var finder change.Finder
	var err error
	if finder.GitHub, err = c.GitHub.Reader(); err == nil && c.ReleaseController != nil {
		finder.Releases, err = release.New(c.ReleaseController)
	}
	return finder, err
}

func openTemporaryStore(ctx context.Context) (*store.Store, func(), error) {
	temporary, err := postgres.OpenTemporary(ctx)
	if err != nil {
		return nil, nil, err
	}
	return program.OpenStore(ctx, temporary)
}

func (c *serveCommand) policy(listener server.Listener) auth.Options {
	oidc := c.OIDC
	oidc.ClientSecret = strings.TrimSpace(os.Getenv("FLOTSAM_OIDC_CLIENT_SECRET"))
	// The link is a secret, so it stays out of a service's captured output.
	watched := listener.Loopback() && term.IsTerminal(int(os.Stdout.Fd()))
	return auth.Options{
		Link:     oidc.Issuer == "" && (c.Demo || watched),
		Loopback: listener.Loopback(), Public: c.Public, ExternalURL: c.ExternalURL,
		AdminToken: os.Getenv("FLOTSAM_ADMIN_TOKEN"), OIDC: oidc, Logger: slog.Default(),
	}
}

// baseURL is what links in comments and webhooks start with.
func (c *serveCommand) baseURL(listener server.Listener) string {
	if c.ExternalURL != nil {
		return strings.TrimSuffix(c.ExternalURL.String(), "/")
	}
	return listener.URL()
}
