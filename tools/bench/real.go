package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/sample"
)

// realCopies makes the corpus large enough for start-up not to count.
const realCopies = 10

// real reads the corpus of real runs, which the corpus's own script lays out as a bucket.
func (l *lab) real(ctx context.Context) error {
	script := filepath.Join(l.Corpus, "tools", "real-bucket")
	if _, err := os.Stat(script); err != nil {
		l.tell("skipped: %v", err)
		return nil
	}
	once, copies := l.path("real"), l.path("real-copies")
	if _, err := l.command(ctx, nil, script, once); err != nil {
		return err
	}
	each, err := l.totalsOf(ctx, once)
	if err != nil {
		return err
	}
	jobs, err := os.ReadDir(filepath.Join(once, "logs"))
	if err != nil {
		return err
	}
	var want sample.Totals
	for n := range realCopies {
		for _, job := range jobs {
			to := filepath.Join(copies, "logs", fmt.Sprintf("%s-%d", job.Name(), n))
			if err := os.CopyFS(to, os.DirFS(filepath.Join(once, "logs", job.Name()))); err != nil {
				return err
			}
		}
		want = want.Plus(each)
	}
	unmarshal, reportBytes, err := unmarshalReports(copies)
	if err != nil {
		return err
	}
	used, _, err := l.ingestAlone(ctx, nil, func() sample.Totals { return want }, copies)
	if err != nil {
		return err
	}
	t := l.table("Real files, each %d times: %s, with %s of JUnit", realCopies, describe(want), megabytes(reportBytes))
	t.note("Ingest from a directory: CPU", "%s", used.cpuShares())
	t.note("… against `encoding/xml`", "%s", times(used.allCPU(), unmarshal))
	t.atMost("… peak memory of the ingester", megabytes(used.peakBytes), 200)

	logs, err := filesBelow(copies, "build-log.txt")
	if err != nil {
		return err
	}
	var joined strings.Builder
	for _, path := range logs {
		log, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		joined.Write(log)
	}
	if err := l.explainLargeLog(ctx, t, "`ingest explain` on the build logs, joined into one", joined.String()); err != nil || l.Keep {
		return err
	}
	return os.RemoveAll(copies)
}

// totalsOf returns the counts that a source gives, where no generator knows them.
func (l *lab) totalsOf(ctx context.Context, dir string) (sample.Totals, error) {
	db, err := l.newDatabase(ctx, "real-once")
	if err != nil {
		return sample.Totals{}, err
	}
	defer db.close()
	if _, err := db.runIngest(ctx, nil, "run", dir); err != nil {
		return sample.Totals{}, err
	}
	return db.totals(ctx)
}
