package store

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/cespare/xxhash/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// packedRun is an analysis in its stored form. It is made before the
// transaction opens, so that no lock is held while texts are compressed.
type packedRun struct {
	sets                  map[contentID][]byte
	listedSet, skippedSet contentID
	aggregated            bool
	texts                 textBatch
	failureText           *contentID
	fileTexts             []contentID
	files                 []ci.Text
	failures              []packedFailure
}

type packedFailure struct {
	*ci.Failure
	slot               int64
	ordinal            int32
	group              ci.GroupID
	test               history.TestID
	textStart, textEnd int
	output             *contentID
	detail             []byte
}

// failureDetail is what a failure holds beyond its columns and texts.
type failureDetail struct {
	Step        string     `json:"step,omitempty"`
	Suite       string     `json:"suite,omitempty"`
	Message     ci.Text    `json:"message,omitzero"`
	MessageSize int        `json:"message_size,omitempty"`
	Output      ci.Text    `json:"output,omitzero"`
	Verdict     ci.Verdict `json:"verdict"`
}

func (s *Store) pack(ctx context.Context, analysis *ci.Analysis) (*packedRun, error) {
	tests := make([]*ci.Test, 0, len(analysis.Results)+len(analysis.Failures))
	for _, result := range analysis.Results {
		tests = append(tests, result.Test)
	}
	for i := range analysis.Failures {
		tests = append(tests, analysis.Failures[i].Test)
	}
	ids, err := s.resolveTests(ctx, tests)
	if err != nil {
		return nil, err
	}

	packed := &packedRun{sets: map[contentID][]byte{}, texts: textBatch{}}
	if err := packed.addResults(analysis.Results, ids); err != nil {
		return nil, err
	}
	packed.addFile(analysis.BuildLog, ci.PartBuildLog)
	for _, list := range analysis.Lists {
		packed.addFile(list, ci.PartList)
	}
	return packed, packed.addFailures(analysis.Failures, ids[len(analysis.Results):])
}

func (p *packedRun) addFile(file ci.Text, part ci.Part) {
	if id := p.texts.add(file.Body); id != nil {
		file.Part = part
		p.fileTexts, p.files = append(p.fileTexts, *id), append(p.files, file)
	}
}

func (p *packedRun) addResults(results []ci.Result, ids []history.TestID) (err error) {
	var highest history.TestID
	for _, id := range ids {
		highest = max(highest, id)
	}
	// Plain bit arrays, because roaring is slow to take ids out of order.
	listed, skipped := make([]uint64, highest/64+1), make([]uint64, highest/64+1)
	for i, result := range results {
		word, bit := ids[i]/64, uint64(1)<<(ids[i]%64)
		listed[word] |= bit
		p.aggregated = p.aggregated || result.Aggregated
		if result.Outcome == ci.Skipped {
			skipped[word] |= bit
		}
	}
	if p.listedSet, err = p.addSet(listed); err != nil {
		return err
	}
	p.skippedSet, err = p.addSet(skipped)
	return err
}

func (p *packedRun) addSet(bits []uint64) (contentID, error) {
	set := roaring.FromDense(bits, false)
	set.RunOptimize()
	bitmap, err := set.ToBytes()
	id := hashContent(bitmap)
	p.sets[id] = bitmap
	return id, err
}

func (p *packedRun) addFailures(failures []ci.Failure, ids []history.TestID) error {
	var text strings.Builder
	taken := map[int64]bool{}
	for i := range failures {
		failure := &failures[i]
		detail, err := json.Marshal(failureDetail{
			Step: failure.Step, Suite: failure.Suite, Verdict: failure.Verdict,
			Message: failure.Message, MessageSize: len(failure.Message.Body), Output: failure.Output,
		})
		if err != nil {
			return err
		}
		packed := packedFailure{
			Failure: failure, slot: slotOf(failure), group: failure.Signature.Group, test: ids[i],
			output: p.texts.add(failure.Output.Body), detail: compress(detail),
		}
		for taken[packed.slot] {
			packed.slot++
		}
		taken[packed.slot] = true
		packed.textStart, packed.textEnd = writeFailureText(&text, failure)
		p.failures = append(p.failures, packed)
	}
	p.failureText = p.texts.add(text.String())
	return nil
}

func slotOf(failure *ci.Failure) int64 {
	return int64(xxhash.Sum64String(failure.Step + "\x00" + failure.Suite + "\x00" + strconv.FormatUint(uint64(failure.Test.Key), 16)))
}

// writeFailureText appends a failure to its run's searchable text, under the
// heading that ci-search's scripts expect, and returns the span below the heading.
func writeFailureText(text *strings.Builder, failure *ci.Failure) (start, end int) {
	heading := failure.Name
	if failure.Suite != "" {
		heading = failure.Suite + "." + heading
	}
	text.WriteString("# " + strings.ReplaceAll(heading, "\n", " ") + "\n")
	start = text.Len()
	writeLines := func(lines string) {
		text.WriteString(lines)
		if lines != "" && !strings.HasSuffix(lines, "\n") {
			text.WriteByte('\n')
		}
	}
	writeLines(failure.Message.Body)
	if failure.Kind != ci.KindWrapper {
		for _, evidence := range failure.Verdict.Evidence {
			if evidence.Part != ci.PartMessage && !strings.Contains(failure.Message.Body, evidence.Text) {
				writeLines(evidence.Text)
			}
		}
	}
	return start, text.Len()
}
