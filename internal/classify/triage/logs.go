package triage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/classify/locate"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/parse"
	"github.com/flotsam-ci/flotsam/internal/parse/runner"
)

const (
	// maxStepLogs bounds the logs fetched for a run's failed steps.
	maxStepLogs = 12
	// runFailureName names the failure that stands for a whole run.
	runFailureName = "Overall"
)

// Learn returns the noise of a passing run: what its own log prints. logs are its Files.BuildLogs.
func (t *Triager) Learn(ctx context.Context, logs []File) (locate.Noise, error) {
	log, err := t.start(&ci.Run{}, &ci.Analysis{}).readLog(ctx, slicex.Filter(logs, isRootLog))
	return locate.Learn(log), err
}

func isRootLog(file File) bool { return !strings.Contains(file.Name, "/") }

// readLogs reads a failed run's log and those of its failed steps, and makes sure
// that some failure explains the run.
func (r *reading) readLogs(ctx context.Context, files []File) error {
	log, err := r.readLog(ctx, slicex.Filter(files, isRootLog))
	if err != nil {
		return err
	}
	r.analysis.BuildLog = log
	steps := slicex.Filter(r.failures, func(f *failure) bool { return f.Kind == ci.KindStep && f.isPod() && !f.Flaked })
	slices.SortStableFunc(steps, compareStages)
	for i, step := range steps {
		own := slicex.Filter(files, func(file File) bool { return file.Name == "artifacts/"+step.Step+"/build-log.txt" })
		if i >= maxStepLogs && len(own) > 0 {
			r.warn(fmt.Sprintf("%s: not read, since %d steps failed before it", parse.Clean(own[0].Name), i))
			continue
		}
		stepLog, err := r.readLog(ctx, own)
		if err != nil {
			return err
		}
		r.explainStep(step, stepLog)
	}
	r.useBuildLog(log)
	if !slices.ContainsFunc(r.failures, (*failure).decisive) {
		r.addRunFailure(log)
	}
	return nil
}

// readLog reads logs as one text.
func (r *reading) readLog(ctx context.Context, files []File) (ci.Text, error) {
	var logs []ci.Text
	for _, file := range files {
		if totalSize(logs) > maxTextBytes {
			r.warn(fmt.Sprintf("%s: not read, since the logs before it take more than %d MiB", parse.Clean(file.Name), maxTextBytes>>20))
			continue
		}
		err := r.open(ctx, file, func(source *parse.Source) error {
			log, err := source.Text(ci.PartBuildLog)
			logs = append(logs, log)
			return err
		})
		if err != nil {
			return ci.Text{}, err
		}
	}
	return parse.Join(ci.PartBuildLog, logs...), nil
}

// explainStep gives a step in which no case failed its log, and the failed tests that the log shows.
func (r *reading) explainStep(step *failure, log ci.Text) {
	if log.Body == "" {
		return
	}
	if step.Stage == ci.StageTest {
		step.wrap(slicex.Filter(r.addLogFailures(log, r.failuresOf(log), step.Step), (*failure).decisive)...)
	}
	if step.Kind != ci.KindWrapper {
		step.Output = r.asOutput(log)
	}
}

// useBuildLog fills the reports' gaps from the job's own log.
func (r *reading) useBuildLog(log ci.Text) {
	if log.Body == "" || r.run.Result == ci.RunAborted {
		return
	}
	decisive := slicex.Filter(r.failures, (*failure).decisive)
	if len(decisive) == 0 {
		r.addLogFailures(log, r.failuresOf(log), "")
		return
	}
	bare := slicex.Filter(decisive, func(f *failure) bool { return f.Output.Body == "" && !f.isObserver() })
	// The log is about the step that failed first.
	if steps := slicex.Filter(bare, func(f *failure) bool { return f.Kind == ci.KindStep && f.isStep() }); len(steps) > 0 {
		if first := slices.MinFunc(steps, compareStages); compareStages(first, slices.MinFunc(decisive, compareStages)) <= 0 {
			r.explainStep(first, log)
		}
	}
	// Ginkgo can leave a spec's output out of its report. openshift-tests leaves out only what adds nothing.
	specs := slicex.Filter(bare, func(f *failure) bool {
		return f.Kind == ci.KindTest && (f.Runner == ci.RunnerGinkgo || f.Runner == "" && f.Stage != ci.StageTeardown && !runner.IsGoTest(f.Name))
	})
	if len(specs) > 0 {
		outputs := map[string]ci.Text{}
		found, _ := runner.Failures(log, maxFailures)
		for _, logged := range slices.Backward(found) {
			outputs[signature.TestName(logged.Name)] = logged.Output
		}
		for _, spec := range specs {
			spec.Output = r.withinBudget(outputs[spec.Test.Name])
		}
	}
}

// failuresOf returns the failed tests of a log, as many as the run has room for.
func (r *reading) failuresOf(log ci.Text) []runner.Failure {
	found, more := runner.Failures(log, max(0, maxFailures-len(r.failures)))
	if more > 0 {
		r.warnLeftOut(more)
	}
	return found
}

// addLogFailures adds those of a log's failed tests that no report lists, and returns them.
func (r *reading) addLogFailures(log ci.Text, found []runner.Failure, step string) []*failure {
	known := map[ci.TestKey]bool{}
	reported := map[string]bool{}
	for _, f := range r.failures {
		reported[f.Test.Name] = true
	}
	var added []*failure
	for _, logged := range found {
		test := signature.Identify(logged.Suite, "", logged.Name)
		// A report that has the test as passed knows of a retry that the log may not show.
		i, listed := r.tally.resultOf(test.Key)
		if known[test.Key] || reported[test.Name] || listed && r.analysis.Results[i].Outcome != ci.Skipped {
			continue
		}
		known[test.Key] = true
		kind := ci.KindTest
		if logged.Runner == ci.RunnerAggregator {
			kind = ci.KindAggregated
		}
		added = append(added, &failure{input: r.input, Failure: ci.Failure{
			Name: logged.Name, Test: &test, Step: step, Suite: logged.Suite, Kind: kind,
			Stage: testStages.stage(logged.Name, ci.StageTest), Flaked: logged.Flaked, Runner: logged.Runner, Duration: logged.Duration,
			Message: r.withinBudget(logged.Message), Output: r.withinBudget(logged.Output),
		}})
	}
	linkParents(added)
	if len(added) > 1 {
		r.putLocatedFirst(log, added)
	}
	r.failures = append(r.failures, added...)
	return added
}

// putLocatedFirst orders a log's failures by the passages that explain the log as a whole.
func (r *reading) putLocatedFirst(log ci.Text, failures []*failure) {
	passages := locate.Rank(r.noise.Mark(log)).Passages
	lines := slicex.Map(passages, func(p locate.Passage) int { return log.LineAt(p.LineStart) })
	places := make(map[*failure]int, len(failures))
	for _, f := range failures {
		places[f] = len(lines)
		for _, text := range [...]ci.Text{f.Message, f.Output} {
			first, last := text.LineAt(0), text.LineAt(len(text.Body))
			if i := slices.IndexFunc(lines, func(line int) bool { return first <= line && line <= last }); i >= 0 && text.Body != "" {
				places[f] = min(places[f], i)
			}
		}
	}
	slices.SortStableFunc(failures, func(a, b *failure) int { return cmp.Compare(places[a], places[b]) })
	failures[0].located = len(lines) > 0 && places[failures[0]] == 0
}

// addRunFailure adds the failure of a run in which no test failed.
func (r *reading) addRunFailure(log ci.Text) {
	test := signature.Identify(r.run.Job, "", runFailureName)
	r.failures = append(r.failures, &failure{Failure: ci.Failure{
		Name: runFailureName, Test: &test, Kind: ci.KindRun, Stage: stageOfRun(r.run.Description, log.Body), Output: r.asOutput(log),
	}})
}

// asOutput makes a whole log the output of one failure, with its noise marked.
func (r *reading) asOutput(log ci.Text) ci.Text { return r.noise.Mark(parse.AsOutput(log)) }
