package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/sample"
)

// roundTrip is added to each request to stand for the way to GCS.
const roundTrip = 50 * time.Millisecond

// ingest runs the workload on which the peers were measured.
func (l *lab) ingest(ctx context.Context) error {
	bulk := sample.NewBulk(sample.BulkOptions{Runs: l.scaled(1000), Seed: l.Seed, Now: l.now})
	dir := l.path("bulk")
	want, err := bulk.Write(dir)
	if err != nil {
		return err
	}
	unmarshal, reportBytes, err := unmarshalReports(dir)
	if err != nil {
		return err
	}
	floor, err := l.downloadFloor(ctx, dir)
	if err != nil {
		return err
	}
	t := l.table("Ingest: %s, with %s of JUnit", describe(want), megabytes(reportBytes))
	t.note("Yardstick: CPU of `encoding/xml` Unmarshal over the reports", "%s", seconds(unmarshal))
	t.note("Yardstick: CPU of `curl` downloading the files on loopback", "%s", seconds(floor))

	used, size, err := l.ingestAlone(ctx, nil, func() sample.Totals { return want }, dir)
	if err != nil {
		return err
	}
	t.note("From a directory: CPU", "%s", used.cpuShares())
	t.atMost("… against `encoding/xml`", times(used.allCPU(), unmarshal), 0.6)
	t.note("… time", "%s", seconds(used.wall))
	t.atMost("… peak memory of the ingester", megabytes(used.peakBytes), 200)
	t.atMost("… database size", megabytes(size), 35)
	if !l.Keep {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}

	remote := newBucket(bulk.Runs, bulk.Run, bulk.Run, roundTrip)
	defer remote.Close()
	if used, _, err = l.ingestAlone(ctx, remote, remote.want, bucketURL); err != nil {
		return err
	}
	t.note("From GCS, with 50 ms added to each request: CPU", "%s", used.cpuShares())
	t.atMost("… against `encoding/xml`", times(used.allCPU(), unmarshal), 0.6)
	t.note("… against `curl`", "%s", times(used.allCPU(), floor))
	t.note("… time, with the default 32 workers", "%s", seconds(used.wall))
	t.atMost("… peak memory of the ingester", megabytes(used.peakBytes), 200)
	t.note("… for each run", "%.1f requests, %s", float64(remote.requests.Load())/float64(bulk.Runs), megabytes(remote.bytes.Load()/int64(bulk.Runs)))
	if err := l.workers(ctx, t); err != nil {
		return err
	}
	if err := l.manyArtifacts(ctx, t, bulk.Run(0)); err != nil {
		return err
	}
	return l.grouping(ctx, t)
}

func describe(totals sample.Totals) string {
	return fmt.Sprintf("%s, %s and %s", ci.Count(totals.Runs, "run"), ci.Count(totals.Results, "result"), ci.Count(totals.Failures, "failure"))
}

// ingestAlone reads a source into a database of its own, checks the counts and returns the database's size.
func (l *lab) ingestAlone(ctx context.Context, from *bucket, want func() sample.Totals, args ...string) (used usage, size int64, err error) {
	db, err := l.newDatabase(ctx, "scratch")
	if err != nil {
		return used, 0, err
	}
	defer os.RemoveAll(db.dataDir)
	defer db.close()
	if used, err = db.runIngest(ctx, from, append([]string{"run"}, args...)...); err != nil {
		return used, 0, err
	}
	if size, err = db.size(ctx); err != nil {
		return used, 0, err
	}
	return used, size, db.check(ctx, want())
}

func (l *lab) workers(ctx context.Context, t *table) error {
	few := sample.NewBulk(sample.BulkOptions{Runs: 32, Jobs: 4, Seed: l.Seed, Now: l.now})
	remote := newBucket(few.Runs, few.Run, few.Run, roundTrip)
	defer remote.Close()
	for _, workers := range []int{1, 2, 4} {
		used, _, err := l.ingestAlone(ctx, remote, remote.want, bucketURL, "--workers", strconv.Itoa(workers))
		if err != nil {
			return err
		}
		t.note(fmt.Sprintf("… time for %d runs, with %s", few.Runs, ci.Count(workers, "worker")), "%s", seconds(used.wall))
	}
	return nil
}

func (l *lab) manyArtifacts(ctx context.Context, t *table, run *sample.Run) error {
	const artifacts = 30_000
	run.Artifacts = map[string]string{}
	for i := range artifacts {
		run.Artifacts[fmt.Sprintf("artifacts/e2e/gather-extra/artifacts/pods/namespace-%d/pod-%d.log", i/100, i)] = "started\n"
	}
	only := func(int) *sample.Run { return run }
	remote := newBucket(1, only, only, roundTrip)
	defer remote.Close()
	if _, _, err := l.ingestAlone(ctx, remote, remote.want, bucketURL); err != nil {
		return err
	}
	t.note("… finding and reading one run with 30,000 artifacts", "%d requests", remote.requests.Load())
	return nil
}
