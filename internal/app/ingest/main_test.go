package ingest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify"
	"github.com/flotsam-ci/flotsam/internal/classify/triage"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/sample"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/source/bucket/gcs/gcstest"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/postgres/pgtest"
)

const (
	testBeat = 25 * time.Millisecond
	// With these variables set, the test binary is an ingester for a test to kill.
	childDatabase, childSource = "INGEST_TEST_DATABASE", "INGEST_TEST_SOURCE"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(childDatabase); url != "" {
		ctx := context.Background()
		in := newIngester(must(store.Open(ctx, url)), Flags{})
		panic(must(in.Watch(ctx, []string{os.Getenv(childSource)}, WatchFlags{Poll: testBeat})).Run(ctx))
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	pgtest.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newIngester(db *store.Store, flags Flags, rules ...string) *Ingester {
	in := New(db, triage.New(must(classify.New())), Options{Flags: flags, RuleFiles: rules, Logger: slog.New(slog.DiscardHandler)})
	in.beat = testBeat
	return in
}

func runOnce(t *testing.T, db *store.Store, source string, flags Flags) Summary {
	t.Helper()
	summary, err := newIngester(db, flags).Run(t.Context(), source, nil)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

// watch follows a source until stop is called or the test ends.
func watch(t *testing.T, in *Ingester, source string) (stop func()) {
	t.Helper()
	return watchWith(t, in, source, WatchFlags{})
}

func watchWith(t *testing.T, in *Ingester, source string, flags WatchFlags) (stop func()) {
	t.Helper()
	flags.Poll = 2 * testBeat
	ctx, cancel := context.WithCancel(t.Context())
	watcher, err := in.Watch(ctx, []string{source}, flags)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := watcher.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(testBeat) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func awaitProgress(t *testing.T, db *store.Store, what string, holds func(store.Progress) bool) {
	t.Helper()
	eventually(t, what, func() bool {
		progress, err := db.Progress(t.Context())
		return err == nil && len(progress.Sources) > 0 && holds(progress)
	})
}

func awaitIdle(t *testing.T, db *store.Store) {
	t.Helper()
	awaitProgress(t, db, "nothing is pending", func(p store.Progress) bool { return p.Pending == 0 })
}

func snapshot(t *testing.T, db *store.Store) *history.Snapshot {
	return must(query.New(db, query.Options{}).Newest(t.Context()))
}

// storedRuns returns the runs by their paths.
func storedRuns(t *testing.T, db *store.Store) map[string]query.Run {
	runs := map[string]query.Run{}
	for _, run := range must(query.New(db, query.Options{}).Runs(t.Context(), query.RunsQuery{Page: query.Page{Limit: 500}})).Items {
		runs[run.Path] = run
	}
	return runs
}

// awaitNotice waits until the status has one notice with these words, or for no words until it has none.
func awaitNotice(t *testing.T, db *store.Store, words string) (notice query.Notice) {
	t.Helper()
	service := query.New(db, query.Options{})
	eventually(t, fmt.Sprintf("the notices say %q", words), func() bool {
		notices := must(service.Status(t.Context())).Notices
		if len(notices) != 1 || words == "" {
			return len(notices) == 0 && words == ""
		}
		notice = notices[0]
		return strings.Contains(notice.Text, words)
	})
	return notice
}

func totals(t *testing.T, db *store.Store) sample.Totals {
	s := must(query.New(db, query.Options{}).Status(t.Context()))
	return sample.Totals{Runs: s.Runs, Results: s.Results, Failures: s.Failures}
}

func sum(runs ...*sample.Run) (all sample.Totals) {
	for _, run := range runs {
		all = all.Plus(run.Totals())
	}
	return all
}

func wantRuns(t *testing.T, db *store.Store, runs ...*sample.Run) {
	t.Helper()
	if got, want := totals(t, db), sum(runs...); got != want {
		t.Fatalf("stored %+v, want %+v", got, want)
	}
}

func awaitRuns(t *testing.T, db *store.Store, runs ...*sample.Run) {
	t.Helper()
	eventually(t, fmt.Sprintf("%+v are stored", sum(runs...)), func() bool { return totals(t, db) == sum(runs...) })
}

// contents describes what is stored in a form that does not depend on the order of arrival.
func contents(t *testing.T, db *store.Store) string {
	var lines []string
	for _, run := range snapshot(t, db).Runs {
		lines = append(lines, fmt.Sprint(run.Path, " ", run.Type, " ", run.Result))
		for failure := range run.Failures() {
			lines = append(lines, fmt.Sprint(run.Path, " ", failure.ID().Ordinal(), " ", failure.Label(), " ", failure.Group.ID))
		}
	}
	slices.Sort(lines)
	return fmt.Sprintf("%+v\n%s", totals(t, db), strings.Join(lines, "\n"))
}

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

// failedRun has two passing tests and a failing one.
func failedRun(job string, age time.Duration, pulls ...int) *sample.Run {
	meta := ci.Run{Job: job, Started: ago(cmp.Or(age, 5*time.Minute))}
	for _, number := range pulls {
		meta.Pulls = append(meta.Pulls, ci.Pull{Number: number, SHA: sample.SHA(job)})
	}
	return sample.NewRun(meta, "starts", "stops").Fail("scales", sample.Assertion("replicas", 2, 3))
}

// put uploads a run's files, less those whose path holds one of the parts.
func put(bucket *gcstest.Bucket, run *sample.Run, without ...string) {
	for _, file := range run.Files() {
		if !slices.ContainsFunc(without, func(part string) bool { return strings.Contains(file.Path, part) }) {
			bucket.Put(file.Path, []byte(strings.ReplaceAll(string(file.Body), "gs://"+sample.Bucket, bucket.URL())))
		}
	}
}

func bucketOf(t *testing.T, runs ...*sample.Run) *gcstest.Bucket {
	bucket := gcstest.New(t)
	for _, run := range runs {
		put(bucket, run)
	}
	return bucket
}

func directoryOf(t *testing.T, runs ...*sample.Run) string {
	dir := t.TempDir()
	for _, run := range runs {
		if err := run.Write(dir); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
