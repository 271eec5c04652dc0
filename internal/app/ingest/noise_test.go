package ingest

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/triage"
	"github.com/flotsam-ci/flotsam/internal/sample"
	"github.com/flotsam-ci/flotsam/internal/source/bucket/gcs/gcstest"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/storetest"
)

const (
	// Every run of the job prints usualLine, which looks worse than the cause.
	usualLine = "ERROR: failed to upload coverage: fatal: could not read the token, error 401\n"
	causeLine = "the manifest is out of date, and cannot be used\n"
)

func noisyRun(age time.Duration, result ci.RunResult, pulls ...int) *sample.Run {
	meta := ci.Run{Job: "verify", Result: result, Started: ago(age)}
	for _, number := range pulls {
		meta.Pulls = append(meta.Pulls, ci.Pull{Number: number, SHA: sample.SHA("head")})
	}
	run := sample.NewRun(meta)
	if run.BuildLog = "checking\n" + usualLine; result.Failed() {
		run.BuildLog = "checking\n" + causeLine + usualLine
	}
	return run
}

func wantDecidingLine(t *testing.T, db *store.Store, want string) {
	t.Helper()
	if got := storedFailures(t, db)[0].Verdict.DecidedBy.Text; got != strings.TrimSpace(want) {
		t.Errorf("the deciding line is %q, want %q", got, want)
	}
}

func TestWhatPassingRunsPrintIsLearntFromAFewOfThem(t *testing.T) {
	t.Parallel()
	for _, pulls := range [][]int{nil, {5}} {
		bucket, db := bucketOf(t, noisyRun(5*day, ci.RunFailure, pulls...)), storetest.New(t)
		runOnce(t, db, bucket.URL(), Flags{})
		wantDecidingLine(t, db, usualLine)

		const passes, failures = 12, 4
		for i := range passes + failures {
			result := ci.RunSuccess
			if i < failures {
				result = ci.RunFailure
			}
			put(bucket, noisyRun(day+time.Duration(i)*time.Hour, result, pulls...))
		}
		var logs atomic.Int32
		bucket.Spoil(gcstest.Only("build-log", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			logs.Add(1)
			next.ServeHTTP(w, r)
		}))
		runOnce(t, db, bucket.URL(), Flags{})
		if wantDecidingLine(t, db, causeLine); logs.Load() != failures+passingLogs {
			t.Errorf("%d logs were read", logs.Load())
		}

		must(db.Pool().Exec(t.Context(), `DELETE FROM job_noise; UPDATE runs SET rules_revision = 0`))
		must(newIngester(db, Flags{}).Reclassify(t.Context(), nil))
		wantDecidingLine(t, db, causeLine)
	}
}

func TestNoiseInMemoryGivesWayToLaterPassingRuns(t *testing.T) {
	t.Parallel()
	bucket, db := bucketOf(t, noisyRun(5*day, ci.RunFailure), noisyRun(4*day, ci.RunFailure)), storetest.New(t)
	in := newIngester(db, Flags{Workers: 1})
	must(in.Run(t.Context(), bucket.URL(), nil))
	wantDecidingLine(t, db, usualLine)
	put(bucket, noisyRun(2*day, ci.RunSuccess))
	put(bucket, noisyRun(day, ci.RunFailure))
	must(in.Run(t.Context(), bucket.URL(), nil))
	wantDecidingLine(t, db, causeLine)
}

func TestNoiseIsLearntFromUploadsToo(t *testing.T) {
	t.Parallel()
	db := storetest.New(t)
	in := newIngester(db, Flags{})
	for _, run := range []*sample.Run{noisyRun(2*day, ci.RunSuccess), noisyRun(day, ci.RunFailure)} {
		files := []triage.File{triage.BytesFile("build-log.txt", []byte(run.BuildLog))}
		must(in.Upload(t.Context(), in.triager, store.Act{Actor: "ada", Action: "upload run"}, run.Run, files))
	}
	wantDecidingLine(t, db, causeLine)
}
