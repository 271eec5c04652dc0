package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/auth"
	"github.com/flotsam-ci/flotsam/internal/program"
	"github.com/flotsam-ci/flotsam/internal/query"
	"github.com/flotsam-ci/flotsam/internal/server"
)

type serveCommand struct {
	Demo   bool     `help:"Serve two weeks of sample runs from a database that is deleted at exit."`
	Source []string `help:"Follow gs://BUCKET[/PREFIX], or a directory laid out like a bucket." placeholder:"SOURCE"`
	Listen string   `help:"Address to listen on. Anywhere but loopback, reading needs sign-in." default:"127.0.0.1:8080"`

	Public       bool           `group:"Access" help:"Let everyone who can connect read without signing in."`
	ExternalURL  *url.URL       `group:"Access" help:"Where people reach the server through a proxy, for links and sign-in." placeholder:"URL"`
	OIDC         auth.OIDC      `group:"Access" embed:"" prefix:"oidc-"`
	RateLimit    uint32         `group:"Access" help:"Requests a minute from one address. Default: 12000, or 100 times that from loopback." placeholder:"N"`
	TrustedProxy []netip.Prefix `group:"Access" help:"Network of a proxy whose X-Forwarded-For names the client." placeholder:"CIDR"`
}

func (c *serveCommand) Run(ctx context.Context, shared *program.Flags) error {
	if c.Demo && len(c.Source) > 0 {
		return errors.New("sample data is kept apart from real data: give --demo or --source, not both")
	}
	// Whatever may be mistyped is checked before the database starts.
	listener, err := server.Listen(c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	policy := c.policy(listener)
	if err := policy.Validate(); err != nil {
		return err
	}
	jobs, err := shared.Jobs()
	if err != nil {
		return err
	}

	db, done, err := shared.Store(ctx)
	if err != nil {
		return err
	}
	defer done()
	guard, err := auth.New(db, policy)
	if err != nil {
		return err
	}
	logger := slog.Default()
	questions := query.New(db, query.Options{Jobs: jobs})
	follow := func(ctx context.Context) error {
		questions.Follow(ctx, logger)
		return nil
	}
	handler := server.Handler(server.Options{
		Guard: guard, Ready: db.Pool().Ping, Logger: logger,
		RateLimit: int(c.RateLimit), TrustedProxies: c.TrustedProxy,
		API:       http.NotFoundHandler(),
		Dashboard: http.NotFoundHandler(),
	})
	c.greet(listener, policy, guard)
	return listener.Serve(ctx, handler, logger, follow)
}

func (c *serveCommand) policy(listener server.Listener) auth.Options {
	oidc := c.OIDC
	oidc.ClientSecret = strings.TrimSpace(os.Getenv("FLOTSAM_OIDC_CLIENT_SECRET"))
	return auth.Options{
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
