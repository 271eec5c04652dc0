// Package triage turns the files of one run into its results and labelled failures.
package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify"
	"github.com/flotsam-ci/flotsam/internal/classify/locate"
	"github.com/flotsam-ci/flotsam/internal/parse"
	"github.com/flotsam-ci/flotsam/internal/parse/openshift"
)

// maxWarnings bounds the warnings of one run.
const maxWarnings = 100

// Triager reads runs. It is safe for concurrent use.
type Triager struct {
	current      *atomic.Pointer[classify.Classifier]
	catalogs     *catalogs
	maxFileBytes int64
}

// New returns a Triager that labels failures with classifier.
func New(classifier *classify.Classifier) *Triager {
	t := &Triager{current: new(atomic.Pointer[classify.Classifier]), catalogs: &catalogs{}, maxFileBytes: parse.MaxFileBytes}
	t.Use(classifier)
	return t
}

// Use changes the rules of this Triager and its limited copies. Runs being read keep the old ones.
func (t *Triager) Use(classifier *classify.Classifier) { t.current.Store(classifier) }

// Limited returns a Triager that reads no file beyond maxFileBytes, counted after inflating.
func (t *Triager) Limited(maxFileBytes int64) *Triager {
	limited := *t
	limited.maxFileBytes = maxFileBytes
	return &limited
}

// Version identifies the rules behind the verdicts.
func (t *Triager) Version() string { return t.current.Load().Version() }

// reading is the work on one run.
type reading struct {
	*Triager
	classifier *classify.Classifier
	run        *ci.Run
	noise      locate.Noise
	analysis   *ci.Analysis
	tally      *tally
	failures   []*failure
	// reports counts those opened so far, and input is the kind of the one being read.
	reports int
	input   ci.InputKind
	// operatorTest is the job's test, and passedSteps its steps that passed, as ci-operator names them.
	operatorTest string
	passedSteps  []openshift.OperatorCase
}

// failure is a ci.Failure on its way into an analysis.
type failure struct {
	ci.Failure
	// inside holds the failures that a wrapper stands for.
	inside []*failure
	// report is the number of the report that has the case.
	report int
	input  ci.InputKind
	// located marks the test in which the best passage of its log lies.
	located bool
	// operator is set for one of ci-operator's cases.
	operator openshift.OperatorCase
	rank     rank
}

// decisive reports whether the failure can have failed the run.
func (f *failure) decisive() bool { return !f.Flaked && !f.Informing }

func (t *Triager) start(run *ci.Run, analysis *ci.Analysis) *reading {
	r := &reading{Triager: t, classifier: t.current.Load(), run: run, analysis: analysis}
	analysis.RulesVersion = r.classifier.Version()
	return r
}

// Run reads a run's files. A damaged file costs only itself and leaves a warning.
// An error means that a file could not be fetched, and that the run should be read again.
//
// Where run lacks a Result or a TestBinary, Run fills them in from the files. An
// unknown result becomes a failure if a test failed, and never a success.
func (t *Triager) Run(ctx context.Context, run *ci.Run, files Files) (*ci.Analysis, error) {
	return t.RunWith(ctx, run, files, "", nil)
}

// RunWith is Run with further files that someone brought, which it reads as Loose does.
func (t *Triager) RunWith(ctx context.Context, run *ci.Run, files Files, test string, loose []File) (*ci.Analysis, error) {
	r := t.start(run, &ci.Analysis{})
	r.tally, r.noise = t.newTally(), files.Noise
	defer r.tally.release()
	for _, file := range files.Reports {
		if err := r.open(ctx, file, r.readReport); err != nil {
			return nil, err
		}
	}
	outputs, err := r.readLoose(ctx, loose)
	if err != nil {
		return nil, err
	}
	r.settle(slices.Concat(files.Reports, files.BuildLogs))
	switch failed := slices.ContainsFunc(r.failures, (*failure).decisive); {
	case run.Result == "" && !failed && r.analysis.Cases.Total > 0:
		run.Result = ci.RunSuccess
	case run.Result == "", run.Result == ci.RunUnknown && failed:
		run.Result = ci.RunFailure
	case run.Result == ci.RunAborted:
		r.forgetFailures()
	}
	r.linkWrappers()
	if run.Result.Failed() {
		if err := r.readLogs(ctx, files.BuildLogs); err != nil {
			return nil, err
		}
	}
	r.addOutput(test, outputs)
	var listErr error
	r.judge(sync.OnceValue(func() []ci.Text {
		listErr = r.readLists(ctx, files.Lists)
		return r.analysis.Lists
	}))
	if listErr != nil {
		return nil, listErr
	}
	return r.analysis, nil
}

// open hands a file to read, and turns any damage to it into a warning.
func (r *reading) open(ctx context.Context, file File, read func(*parse.Source) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	name := parse.Clean(file.Name)
	content, err := file.Open(ctx)
	if err != nil {
		return fmt.Errorf("opening %s: %w", name, err)
	}
	defer content.Close()
	err = read(parse.Open(cancellable{ctx.Err, content}, name, r.maxFileBytes))
	if _, refused := errors.AsType[*InputError](err); refused {
		return err
	}
	if damage, ok := errors.AsType[*parse.Damage](err); ok {
		r.warn(damage.Error())
		return nil
	}
	return err
}

func (r *reading) warn(warning string) {
	if warnings := &r.analysis.Warnings; len(*warnings) < maxWarnings && !slices.Contains(*warnings, warning) {
		*warnings = append(*warnings, warning)
	}
}

// readLists reads the run's node lists, and then its pod and event lists while there is room.
func (r *reading) readLists(ctx context.Context, files []File) error {
	const maxLists, maxBytes = 8, 16 << 20
	files = slices.SortedStableFunc(slices.Values(files), func(a, b File) int { return cmp.Compare(listRank(a.Name), listRank(b.Name)) })
	for _, file := range files[:min(len(files), maxLists)] {
		if totalSize(r.analysis.Lists) > maxBytes {
			break
		}
		if err := r.open(ctx, file, r.readList); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) readList(source *parse.Source) error {
	if totalSize(r.analysis.Lists) > maxTextBytes {
		r.warn(fmt.Sprintf("%s: not read, since the lists before it take more than %d MiB", source.Name(), maxTextBytes>>20))
		return nil
	}
	list, err := source.Text(ci.PartList)
	if list.Body != "" {
		r.analysis.Lists = append(r.analysis.Lists, list)
	}
	return err
}

func totalSize(texts []ci.Text) (size int) {
	for _, text := range texts {
		size += len(text.Body)
	}
	return size
}
