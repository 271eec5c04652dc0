package rules

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

func TestTheWordsOfADisruptionHideNoMatchOfItsPattern(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(disruption.Source).Draw(t, "text")
		if !disrupts(text) {
			t.Fatalf("%q is passed over", text)
		}
	})
}
