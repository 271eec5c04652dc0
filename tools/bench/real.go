package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/sample"
)

// realCopies makes the corpus large enough for start-up not to count. Each run is
// judged and stored by itself, so a copy costs as much as another run would.
const realCopies = 10

func (l *lab) hasCorpus() bool {
	_, err := os.Stat(l.Corpus)
	return err == nil
}

func (l *lab) real(ctx context.Context) error {
	if !l.hasCorpus() {
		l.tell("skipped: there is no %s", l.Corpus)
		return nil
	}
	if err := l.realCopies(ctx); err != nil {
		return err
	}
	return l.realRedRuns(ctx)
}

// realBucket has the corpus's own script lay its runs out as a bucket, the first time.
func (l *lab) realBucket(ctx context.Context) (string, error) {
	dir := l.path("real")
	_, err := os.Stat(dir)
	if err != nil {
		_, err = l.command(ctx, nil, filepath.Join(l.Corpus, "tools", "real-bucket"), dir)
	}
	return dir, err
}

// realCopies reads the corpus of real runs.
func (l *lab) realCopies(ctx context.Context) error {
	once, err := l.realBucket(ctx)
	if err != nil {
		return err
	}
	copies := l.path("real-copies")
	defer l.discard(copies)
	single, err := l.ingestAlone(ctx, nil, once)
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
		want = want.Plus(single.totals)
	}
	got, unmarshal, err := l.ingestBesideXML(ctx, copies)
	if err != nil {
		return err
	}
	t := l.ingestTable()
	l.tell("  %s, and the empty database %s", describe(want), megabytes(got.emptyBytes))
	t.atMost(fmt.Sprintf("%d real runs: CPU with Postgres", want.Runs), 2.3, sippy.realCPU, seconds(got.allCPU()))
	t.atMost("… against `encoding/xml`", 0.6, times(got.allCPU(), unmarshal))
	t.atMost("… database", 20, sippy.realSize, megabytes(got.bytes))
	t.note("… of which an empty one has", megabytes(got.emptyBytes))
	t.atMost("… peak memory", 200, sippy.realMemory, megabytes(got.peakBytes))
	if err := got.check(want); err != nil {
		return err
	}

	logs, err := filesBelow(once, "build-log.txt")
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
	return l.explainLargeLog(ctx, "real build logs", strings.Repeat(joined.String(), realCopies))
}

// realRedRuns reads the red runs of the corpus's release payloads, which are all distinct and have their logs.
func (l *lab) realRedRuns(ctx context.Context) error {
	dir := l.path("payloads")
	defer l.discard(dir)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if _, err := l.tool(ctx, "tar", "-xf", filepath.Join(l.Corpus, "payloads", "data.tar.xz"), "-C", dir, "bucket"); err != nil {
		return err
	}
	ends, err := filepath.Glob(filepath.Join(dir, "bucket", "logs", "*", "*", "finished.json"))
	if err != nil {
		return err
	}
	red := 0
	for _, path := range ends {
		var finished struct{ Passed bool }
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &finished)
		}
		if red++; err == nil && finished.Passed {
			red, err = red-1, os.RemoveAll(filepath.Dir(path))
		}
		if err != nil {
			return err
		}
	}
	got, unmarshal, err := l.ingestBesideXML(ctx, filepath.Join(dir, "bucket"), "--since=9000d")
	if err != nil {
		return err
	}
	t := l.ingestTable()
	t.note(fmt.Sprintf("%d distinct real red runs with their logs: CPU with Postgres", red), seconds(got.allCPU()))
	t.atMost("… against `encoding/xml`", 0.8, times(got.allCPU(), unmarshal))
	t.note("… database", megabytes(got.bytes))
	if got.totals.Runs != red {
		return fmt.Errorf("%d of %d runs were stored", got.totals.Runs, red)
	}
	return nil
}
