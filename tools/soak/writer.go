package main

import (
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/sample"
)

// A run's files land in three steps: its start, its end, and, for some runs, a late report.
const (
	stageStart = iota
	stageEnd
	stageLate
	stagesPerRun

	lateEvery = 5
)

// writer plays Prow.
type writer struct {
	bucket  string
	burst   int
	runs    *sample.Bulk
	written sample.Totals
}

func newWriter(bucket string, bursts, burst int, seed uint64) *writer {
	return &writer{bucket: bucket, burst: burst, runs: sample.NewBulk(sample.BulkOptions{
		Runs: bursts * burst, TestsPerRun: 1000, Flakes: 2, Seed: seed, Now: time.Now(), Span: 24 * time.Hour,
	})}
}

// step starts one burst of runs, and takes each of the bursts before it one stage further.
func (w *writer) step(step int) error {
	for stage := stageLate; stage >= stageStart; stage-- {
		first := (step - stage) * w.burst
		for i := first; i >= 0 && i < min(first+w.burst, w.runs.Runs); i++ {
			if err := w.write(i, stage); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) write(i, stage int) error {
	run := w.runs.Run(i)
	if stage == stageEnd {
		w.written = w.written.Plus(run.Totals())
	}
	for _, file := range run.Files() {
		if stageOf(file.Path, i%lateEvery == 0) != stage {
			continue
		}
		if err := file.Write(w.bucket); err != nil {
			return err
		}
	}
	return nil
}

func stageOf(path string, late bool) int {
	switch {
	case strings.HasSuffix(path, "/started.json"), strings.HasPrefix(path, "pr-logs/directory/"):
		return stageStart
	case late && strings.HasSuffix(path, ".xml"):
		return stageLate
	}
	return stageEnd
}
