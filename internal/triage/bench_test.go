package triage_test

import (
	"strings"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/classify"
	"github.com/flotsam-ci/flotsam/internal/sample"
	"github.com/flotsam-ci/flotsam/internal/triage"
)

func BenchmarkRun(b *testing.B) {
	classifier, err := classify.New()
	if err != nil {
		b.Fatal(err)
	}
	triager := triage.New(classifier)
	for name, options := range map[string]sample.BulkOptions{"3 failures": {}, "120 flakes": {Flakes: 120, OutputBytes: 2000}} {
		options.Now = time.Unix(1_800_000_000, 0)
		bulk := sample.NewBulk(options)
		runs, files := make([]*sample.Run, 20), make([]triage.Files, 20)
		for i := range runs {
			runs[i] = bulk.Run(i)
			for _, file := range runs[i].Files() {
				files[i].Add(triage.BytesFile(strings.TrimPrefix(file.Path, runs[i].Path+"/"), file.Body))
			}
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 1) % len(runs) {
				if _, err := triager.Run(b.Context(), &runs[i].Run, files[i]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
