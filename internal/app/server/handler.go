// Package server assembles the product's handlers into one HTTP service and runs it.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/flotsam-ci/flotsam/internal/app/auth"
	"github.com/flotsam-ci/flotsam/web"
)

const readyTimeout = 2 * time.Second

// Options holds the parts of the service.
type Options struct {
	Guard     *auth.Guard
	API       http.Handler
	Dashboard http.Handler
	// Guarded holds, by path, further handlers that need the right to read.
	Guarded map[string]http.Handler
	// Signed holds, by path, the handlers that check a signature of their own and so need no sign-in.
	Signed map[string]http.Handler
	// Turns is for sharing them with background work. It may be nil.
	Turns *Turns
	// Ready returns an error while requests cannot be served.
	Ready func(context.Context) error

	// RateLimit is the requests a minute that one client may make. Zero selects the defaults.
	RateLimit int
	// TrustedProxies may name the client in X-Forwarded-For.
	TrustedProxies []netip.Prefix
	Logger         *slog.Logger
}

// Handler routes requests to the parts.
func Handler(opts Options) http.Handler {
	router := chi.NewRouter()
	router.Use(web.KeepForm, observe(opts.Logger), secureHeaders, limitBody, findClient(opts.TrustedProxies))
	limit := limitRate(opts.RateLimit)
	for path, handler := range opts.Signed {
		router.With(limit).Handle(path, handler)
	}

	addressed := router.With(opts.Guard.CheckHost)
	addressed.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	addressed.HandleFunc("/readyz", readiness(opts))

	open := addressed.With(limit, compress)
	// The sign-in page needs these, and they hold no data.
	open.HandleFunc("/static/{name}", func(w http.ResponseWriter, r *http.Request) { web.ServeAsset(w, r, chi.URLParam(r, "name")) })
	// A badge's address holds a key of its own.
	open.Handle("/badges/*", detached(opts.API))

	guarded := open.With(opts.Guard.Protect, cmp.Or(opts.Turns, NewTurns()).admit)
	for path, handler := range opts.Guarded {
		guarded.Handle(path, handler)
	}
	for _, pattern := range []string{"/api/*", "/search", "/v2/search"} {
		guarded.Handle(pattern, detached(opts.API))
	}
	guarded.Handle("/*", detached(opts.Dashboard))
	return router
}

// LensHandler serves the lens and nothing else, on a port that asks for no credentials.
// Deck passes on its own Host, and shows the answer in a frame.
func LensHandler(lens http.Handler, opts Options) http.Handler {
	router := chi.NewRouter()
	router.Use(observe(opts.Logger), findClient(nil), limitRate(opts.RateLimit))
	router.Handle("/", lens)
	return router
}

// detached hides this router from a handler, whose own router then starts afresh from the whole path.
// Metrics name the request by the route that it takes there.
func detached(next http.Handler) http.Handler {
	routes, isRouter := next.(chi.Routes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isRouter {
			if route := routes.Find(chi.NewRouteContext(), r.Method, r.URL.EscapedPath()); route != "" {
				chi.RouteContext(r.Context()).RoutePatterns = []string{route}
			}
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, nil)))
	})
}

func readiness(opts Options) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if err := opts.Ready(ctx); err != nil {
			opts.Logger.Warn("not ready", "error", err)
			auth.Refuse(w, r, http.StatusServiceUnavailable, "The database is not answering, or its runs are still being loaded.")
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
