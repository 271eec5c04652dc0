package triage

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/classify/locate"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/parse"
	"github.com/flotsam-ci/flotsam/internal/parse/runner"
)

// longestPaste is the size past which a text is taken for a whole log, which no person wrote in.
const longestPaste = 256 << 10

// InputError says why files that someone brought cannot be read. It is theirs to mend.
type InputError struct{ Cause error }

func (e *InputError) Error() string { return e.Cause.Error() }

func (e *InputError) Unwrap() error { return e.Cause }

// Loose reads files that someone brought, as one run, and tells their kinds from
// their content. Text that is no report is the output of the test with the given
// name, and lists are evidence for every failure.
//
// The error is an *InputError for a file past the size limit, or where no file is text.
func (t *Triager) Loose(ctx context.Context, test string, files []File) (*ci.Analysis, error) {
	return t.LooseWith(ctx, test, files, nil)
}

// LooseWith is Loose for a job whose passing runs print noise.
func (t *Triager) LooseWith(ctx context.Context, test string, files []File, noise locate.Noise) (*ci.Analysis, error) {
	r := t.start(&ci.Run{}, &ci.Analysis{})
	r.tally, r.noise, r.input = t.newTally(), noise, ci.InputReport
	defer r.tally.release()
	outputs, err := r.readLoose(ctx, files)
	if err != nil {
		return nil, err
	}
	r.settle(files)
	r.linkWrappers()
	// With nothing else to explain, a listing is itself the complaint.
	if len(outputs) == 0 && r.analysis.Cases.Total == 0 {
		outputs = r.analysis.Lists
	}
	r.addOutput(test, outputs)
	r.judge(func() []ci.Text { return r.analysis.Lists })
	return r.analysis, nil
}

// readLoose reads the reports and lists among files, and returns the other texts.
func (r *reading) readLoose(ctx context.Context, files []File) ([]ci.Text, error) {
	var outputs []ci.Text
	var binaries []error
	read := func(source *parse.Source) error {
		kind := source.Kind()
		switch kind {
		case parse.KindReport:
			return r.readReport(source)
		case parse.KindList:
			return r.readList(source)
		case parse.KindText, parse.KindBinary:
		}
		output, err := source.Text(ci.PartOutput)
		switch {
		case kind == parse.KindBinary:
			binaries = append(binaries, err)
		case strings.TrimSpace(output.Body) != "":
			outputs = append(outputs, r.withinBudget(output))
		case err == nil:
			r.warn(source.Name() + ": the file is empty")
		}
		return err
	}
	for _, file := range files {
		err := r.open(ctx, file, func(source *parse.Source) error {
			err := read(source)
			if errors.Is(err, parse.ErrTooLarge) {
				return &InputError{err}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(binaries) > 0 && len(binaries) == len(files) {
		return nil, &InputError{binaries[0]}
	}
	return outputs, nil
}

// addOutput finds the failures that some texts are the output of.
func (r *reading) addOutput(test string, texts []ci.Text) {
	if len(texts) == 0 {
		return
	}
	test, output := parse.Clean(test), parse.Join(ci.PartOutput, texts...)
	r.input = ci.InputPaste
	if len(output.Body) > longestPaste || Role(strings.TrimSuffix(output.File, ".gz")) == RoleBuildLog {
		r.input = ci.InputRun
	}
	found := r.failuresOf(output)
	name := signature.TestName(test)
	switch i := slices.IndexFunc(r.failures, func(f *failure) bool { return f.Test.Name == name && f.Kind != ci.KindWrapper }); {
	case test != "" && i >= 0:
		r.failures[i].Output = parse.Join(ci.PartOutput, r.failures[i].Output, r.ownPart(output, found, name).Output)
	case test != "":
		r.addLooseFailure(test, r.ownPart(output, found, name))
	case r.isOwnBuildLog(found):
		r.useBuildLog(output)
	default:
		r.addLoggedTests(output, found)
	}
}

// addLoggedTests adds the failed tests that a text shows or, where it shows none, the text itself.
func (r *reading) addLoggedTests(output ci.Text, found []runner.Failure) {
	before := len(r.failures)
	added := slicex.Filter(r.addLogFailures(output, found, ""), func(f *failure) bool { return f.Kind != ci.KindWrapper && f.decisive() })
	switch {
	case len(added) == 0:
		r.addLooseFailure("", runner.Failure{Attempt: ci.Attempt{Output: r.asOutput(output)}})
	case len(added) == 1 && r.input == ci.InputPaste:
		// A paste about one test has its evidence anywhere, so it is judged whole.
		r.failures = r.failures[:before]
		only := added[0]
		only.Message, only.Output = ci.Text{}, r.asOutput(output)
		r.failures = append(r.failures, only)
	}
}

// isOwnBuildLog reports whether a log with these failures is that of the reports already read.
func (r *reading) isOwnBuildLog(found []runner.Failure) bool {
	names := map[string]bool{}
	for _, logged := range found {
		names[signature.TestName(logged.Name)] = true
	}
	return slices.ContainsFunc(r.failures, func(f *failure) bool { return f.decisive() && (f.isStep() || names[f.Test.Name]) })
}

// ownPart returns a named test with all that a text has of it as its output.
// That is the whole text, unless most of it is about other tests.
func (r *reading) ownPart(output ci.Text, found []runner.Failure, name string) runner.Failure {
	i := slices.IndexFunc(found, func(f runner.Failure) bool { return signature.TestName(f.Name) == name })
	if i < 0 {
		return runner.Failure{Attempt: ci.Attempt{Output: r.asOutput(output)}}
	}
	own := found[i]
	hasSubtests := slices.ContainsFunc(found, func(f runner.Failure) bool { return strings.HasPrefix(f.Name, name+"/") })
	hasOthers := slices.ContainsFunc(found, func(f runner.Failure) bool {
		return signature.TestName(f.Name) != name && !strings.HasPrefix(name, f.Name+"/")
	})
	if !hasSubtests && (hasOthers || r.input != ci.InputPaste) {
		output = parse.Join(ci.PartOutput, own.Output, own.Message)
	}
	own.Attempt = ci.Attempt{Output: r.asOutput(output)}
	return own
}

func (r *reading) addLooseFailure(name string, logged runner.Failure) {
	test := signature.Identify("", "", name)
	f := &failure{input: r.input, Failure: ci.Failure{
		Name: name, Test: &test, Kind: ci.KindTest, Stage: testStages.stage(name, ci.StageTest),
		Runner: logged.Runner, Duration: logged.Duration, Output: logged.Output,
	}}
	if name == "" {
		f.Stage = stageOfRun("", f.Output.Body)
	}
	r.failures = append(r.failures, f)
}
