package triage

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

func TestARunReadsTheSameWhateverTheCatalogHolds(t *testing.T) {
	used := newTriager(t)
	seeded.Check(t, func(rt *rapid.T) {
		var cases []string
		for range rapid.IntRange(1, 12).Draw(rt, "cases") {
			name := fmt.Sprint("test ", rapid.IntRange(0, 20).Draw(rt, "test"), rapid.SampledFrom([]string{"", " [Serial]"}).Draw(rt, "tag"))
			cases = append(cases, rapid.SampledFrom([]string{pass(name), fail(name, panicked)}).Draw(rt, "case"))
		}
		content := map[string]string{"artifacts/junit.xml": suite("s", cases...)}
		files := (&folder{content: content}).files()
		filled := used.catalogs.open()
		fills := rapid.Bool().Draw(rt, "fills")
		if fills {
			// Other runs fill the catalog, and begin another, while this one is read.
			open := files.Reports[0].Open
			files.Reports[0].Open = func(ctx context.Context) (io.ReadCloser, error) {
				filled.bytes = maxCatalogBytes + 1
				used.catalogs.open()
				return open(ctx)
			}
		}
		got, err := used.Run(t.Context(), new(failedRun), files)
		if want := readRun(t, failedRun, content); err != nil || !reflect.DeepEqual(got, want) {
			rt.Fatalf("got %s and %v, want %s", outcomes(got), err, outcomes(want))
		}
		if replaced := used.catalogs.open() != filled; replaced != fills {
			rt.Fatalf("full: %t, replaced: %t", fills, replaced)
		}
	})
}
