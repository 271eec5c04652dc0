package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flotsam-ci/flotsam/internal/app/auth"
)

var quiet = slog.New(slog.DiscardHandler)

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

// service fills in the parts. Its guard has no database: the admin token needs none.
func service(t *testing.T, policy auth.Options, opts Options) http.Handler {
	t.Helper()
	policy.AdminToken = "admin-token"
	guard, err := auth.New(nil, policy)
	if err != nil {
		t.Fatal(err)
	}
	api := chi.NewRouter()
	api.Get("/api/v1/status", says("status"))
	api.Get("/api/v1/runs/{id}", says("run"))
	api.Get("/search", says("matches"))
	api.Get("/api/v1/large", says(strings.Repeat("text ", 1000)))
	api.Get("/api/v1/panic", func(http.ResponseWriter, *http.Request) { panic("internal detail") })
	opts.Guard, opts.API, opts.Dashboard, opts.Logger = guard, api, says("page"), quiet
	opts.Signed = map[string]http.Handler{"/hook": says("hooked")}
	opts.Guarded = map[string]http.Handler{"/metrics": promhttp.Handler()}
	if opts.Ready == nil {
		opts.Ready = func(context.Context) error { return nil }
	}
	return Handler(opts)
}

func expect(t *testing.T, handler http.Handler, r *http.Request, status int, text string) http.Header {
	t.Helper()
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		t.Errorf("%s: got %d %.200q, want %d with %q", r.URL, w.Code, w.Body, status, text)
	}
	return w.Header()
}

func get(path string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, path, nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return r
}

func TestOnlyHealthAssetsAndSignedPathsAreOpen(t *testing.T) {
	handler := service(t, auth.Options{}, Options{})
	for path, text := range map[string]string{"/healthz": "ok", "/readyz": "ok", "/static/style.css": "{", "/hook": "hooked"} {
		expect(t, handler, get(path), 200, text)
	}
	for path, text := range map[string]string{
		"/": "page", "/static/../groups": "page", "/hook/x": "page", "/api/v1/status": "status", "/search": "matches",
		"/metrics": `flotsam_http_requests_total{code="200",route="/healthz"}`,
	} {
		expect(t, handler, get(path), 401, "needs a token")
		header := expect(t, handler, get(path, "Authorization: Bearer admin-token"), 200, text)
		if policy := header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: policy %q", path, policy)
		}
	}
}

func TestForeignHostReachesOnlySignedPathsOnLoopback(t *testing.T) {
	handler := service(t, auth.Options{Loopback: true}, Options{})
	for _, path := range []string{"/", "/healthz", "/metrics", "/api/v1/status", "/static/style.css"} {
		expect(t, handler, get("http://other.example"+path), 403, "only to localhost")
	}
	expect(t, handler, get("http://other.example/hook"), 200, "hooked")
}

func TestUnreadyServerIsStillAlive(t *testing.T) {
	handler := service(t, auth.Options{}, Options{Ready: func(context.Context) error { return errors.New("down") }})
	expect(t, handler, get("/readyz"), 503, "not answering")
	expect(t, handler, get("/healthz"), 200, "ok")
}

func TestPanicIsAnsweredAndLargeAnswersAreCompressed(t *testing.T) {
	handler := service(t, auth.Options{Public: true}, Options{})
	expect(t, handler, get("/api/v1/panic", "Accept-Encoding: gzip"), 500, "Its log has the details")
	if header := expect(t, handler, get("/api/v1/large", "Accept-Encoding: gzip"), 200, ""); header.Get("Content-Encoding") != "gzip" {
		t.Errorf("headers: %v", header)
	}
}

func TestMetricsNameTheRouteAndNeverThePath(t *testing.T) {
	handler := service(t, auth.Options{Public: true}, Options{})
	expect(t, handler, get("/api/v1/runs/7"), 200, "run")
	expect(t, handler, get("/api/v1/made-up"), 404, "")
	expect(t, handler, get("/metrics"), 200, `{code="200",route="/api/v1/runs/{id}"}`)
	expect(t, handler, get("/metrics"), 200, `{code="404",route="/api/*"}`)
}

func TestOversizedBodyIsRefusedUnread(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/explain", nil)
	r.ContentLength = maxBodyBytes + 1
	expect(t, service(t, auth.Options{Public: true}, Options{}), r, 413, "256 MiB")
}

func TestRateLimitIsPerClient(t *testing.T) {
	handler := service(t, auth.Options{Public: true}, Options{RateLimit: 2, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/28")}})
	from := func(peer, forwardedFor string) *http.Request {
		r := get("/api/v1/status", "X-Forwarded-For: "+forwardedFor)
		r.RemoteAddr = peer + ":1234"
		return r
	}
	const proxy, direct = "192.0.2.1", "203.0.113.1"
	expect(t, handler, from(direct, "198.51.100.1"), 200, "")
	expect(t, handler, from(proxy, direct), 200, "")
	if header := expect(t, handler, from(direct, "198.51.100.2"), 429, "2 requests a minute"); header.Get("Retry-After") == "" {
		t.Errorf("headers: %v", header)
	}
	expect(t, handler, from(proxy, "198.51.100.2"), 200, "")
	probe := get("/healthz")
	probe.RemoteAddr = direct + ":1234"
	expect(t, handler, probe, 200, "ok")
}

func listen(t *testing.T) Listener {
	t.Helper()
	listener, err := Listen("--listen", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func TestStopWaitsForRequestsAndTasks(t *testing.T) {
	listener := listen(t)
	ctx, stop := context.WithCancel(t.Context())
	stopping, served := make(chan struct{}), make(chan error)
	slow := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stop()
		<-stopping
		fmt.Fprint(w, "finished, context error ", r.Context().Err())
	})
	go func() {
		served <- listener.Serve(ctx, slow, quiet, func(ctx context.Context) error {
			<-ctx.Done()
			close(stopping)
			return ctx.Err()
		})
	}()

	response, err := http.Get(listener.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "finished, context error <nil>" {
		t.Errorf("the request in flight got %q", body)
	}
	if err := <-served; err != nil {
		t.Error(err)
	}
}

func TestFailedTaskStopsTheServer(t *testing.T) {
	listener, broken := listen(t), errors.New("no such bucket")
	if _, err := Listen("--listen", listener.Addr().String()); err == nil || !strings.Contains(err.Error(), "--listen") {
		t.Errorf("listening twice: %v", err)
	}
	if err := listener.Serve(t.Context(), says(""), quiet, func(context.Context) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestASlowReaderKeepsNobodyWaitingForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waits []time.Duration
		began, release := time.Now(), make(chan struct{})
		handler := newTurns(1).admit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if waits = append(waits, time.Since(began)); r.URL.Path == "/slow" {
				<-release
			}
		}))
		go handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/slow", nil))
		synctest.Wait()
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodGet} {
			handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(method, "/", nil))
		}
		if close(release); !slices.Equal(waits, []time.Duration{0, 0, longestTurn, longestTurn}) {
			t.Errorf("the requests began after %v", waits)
		}
	})
}

func TestBackgroundWorkWaitsOnlyBehindReadersAndAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const page = 10 * time.Millisecond
		turns, began := newTurns(1), time.Now()
		if turns.GiveWay(t.Context()); time.Since(began) != 0 {
			t.Errorf("without readers it waited %v", time.Since(began))
		}
		handler := turns.admit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(page) }))
		var all sync.WaitGroup
		for range 2 {
			all.Go(func() {
				for range 10 {
					handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
				}
			})
		}
		synctest.Wait()
		waits := make([]time.Duration, 4)
		for i := range waits {
			all.Go(func() {
				turns.GiveWay(t.Context())
				waits[i] = time.Since(began)
			})
		}
		all.Wait()
		if slices.Sort(waits); waits[0] != 2*page || len(slices.Compact(slices.Clone(waits))) != len(waits) || time.Since(began) != 20*page {
			t.Errorf("the workers went on after %v, and the readers ended after %v", waits, time.Since(began))
		}
	})
}
