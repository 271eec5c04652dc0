// Package triage turns the files of one run into its results and labelled failures.
package triage

import (
	"context"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify"
	"github.com/flotsam-ci/flotsam/internal/parse"
)

// Triager reads runs. It is safe for concurrent use.
type Triager struct {
	classifier *classify.Classifier
}

// New returns a Triager that labels failures with classifier.
func New(classifier *classify.Classifier) *Triager { return &Triager{classifier: classifier} }

// Loose reads files that someone brought, as one run.
func (t *Triager) Loose(ctx context.Context, test string, files []File) (*ci.Analysis, error) {
	var texts []ci.Text
	for _, file := range files {
		r, err := file.Open(ctx)
		if err != nil {
			return nil, err
		}
		text, err := parse.ReadText(r, file.Name, ci.PartOutput)
		r.Close()
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	failure := ci.Failure{Name: test, Test: &ci.Test{Name: test}, Kind: ci.KindTest, Output: texts[0]}
	failure.Verdict = t.classifier.Classify(classify.Input{Test: test, Output: texts[0], Lists: func() []ci.Text { return texts[1:] }})
	return &ci.Analysis{Failures: []ci.Failure{failure}, RulesVersion: t.classifier.Version()}, nil
}
