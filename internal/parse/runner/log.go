package runner

import (
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse"
	"github.com/flotsam-ci/flotsam/internal/parse/literal"
)

// Failure is a failed test that a runner announced in its log.
type Failure struct {
	// Suite is the test's package, class or file, where the log gives one.
	Suite, Name string
	Runner      ci.Runner
	// Duration is zero where the log does not say.
	Duration time.Duration
	// Flaked is set where the log goes on to show the test passing.
	Flaked bool
	ci.Attempt
}

// format is the log of one runner.
type format struct {
	runner ci.Runner
	// signs are words of which a log with a failure holds one.
	signs []string
	read  func(*log)
}

// formats has openshift-tests first, since it prints Ginkgo's output too and knows better how each test ended.
var formats = []format{
	{ci.RunnerOpenShiftTests, []string{"failed: ("}, readOpenShiftTests},
	{ci.RunnerAggregator, []string{aggregatorFail}, readAggregator},
	{ci.RunnerGinkgo, []string{" seconds]"}, readGinkgo},
	{ci.RunnerGo, []string{goFail, gotestsumFail, goTimeout}, readGo},
	{ci.RunnerPytest, []string{"= FAILURES =", "= ERRORS =", "short test summary"}, readPytest},
	{ci.RunnerUnittest, []string{"=====\nFAIL: ", "=====\nERROR: "}, readUnittest},
	{ci.RunnerJUnit, []string{"<<< FAILURE!", "<<< ERROR!"}, readSurefire},
	{ci.RunnerJUnit, []string{" FAILED\n"}, readGradle},
	{ci.RunnerGoogleTest, []string{googleTestFailed}, readGoogleTest},
	{ci.RunnerRust, []string{"... FAILED", " stdout ----"}, readRust},
	{ci.RunnerJest, []string{"  ● ", "  \uFFFD "}, readJest},
	{ci.RunnerBats, []string{"not ok "}, readBats},
	{ci.RunnerAnsible, []string{"FAILED! =>", "UNREACHABLE! =>", "failed: ["}, readAnsible},
}

// signSet searches for all formats' signs at once. Its second result gives each sign's format.
var signSet = sync.OnceValues(func() (*literal.Set, []int) {
	var signs []string
	var owners []int
	for i, f := range formats {
		for _, sign := range f.signs {
			signs, owners = append(signs, sign), append(owners, i)
		}
	}
	return literal.NewSet(signs...), owners
})

// Failures finds the failed tests in a log. It returns at most limit, and how many more there are.
func Failures(text ci.Text, limit int) (found []Failure, more int) {
	signs, owners := signSet()
	shown := make([]bool, len(formats))
	for _, sign := range literal.Matches(signs, text.Body) {
		shown[owners[sign]] = true
	}
	l := &log{Indexed: parse.Index(text), limit: limit}
	for i, f := range formats {
		if l.runner = f.runner; shown[i] {
			f.read(l)
		}
		if f.runner == ci.RunnerOpenShiftTests && len(l.failures) > 0 {
			break
		}
	}
	return l.failures, l.more
}

// log is a text that is being read, with the failures found in it so far.
type log struct {
	parse.Indexed
	runner      ci.Runner
	failures    []Failure
	limit, more int
}

// add records a failure, unless there are too many.
func (l *log) add(f Failure, message ci.Text, output ...ci.Text) {
	if len(l.failures) == l.limit {
		l.more++
		return
	}
	f.Runner, f.Suite, f.Name = l.runner, shortName(f.Suite), shortName(f.Name)
	if len(message.Body) > parse.MaxMessage {
		output = append(output, message)
	}
	f.Message = parse.Shorten(parse.TrimBlankLines(message), parse.MaxMessage)
	f.Message.Part = ci.PartMessage
	f.Output = parse.Shorten(parse.Join(ci.PartOutput, output...), parse.MaxOutput)
	l.failures = append(l.failures, f)
}

func shortName(name string) string {
	return strings.Clone(ci.Shorten(strings.TrimSpace(name), parse.MaxName))
}

// line is the line at Body[start:end], line break included.
type line struct {
	start, end int
	// text is the line without the space around it, and indent the length of that before it.
	text   string
	indent int
}

// lines yields the lines of Body[from:to].
func (l *log) lines(from, to int) iter.Seq[line] {
	return func(yield func(line) bool) {
		for raw := range strings.Lines(l.Body[from:to]) {
			// strings.Trim would build its set of bytes anew for each line.
			start, end := 0, len(raw)
			for start < end && (raw[start] == ' ' || raw[start] == '\t') {
				start++
			}
			for start < end && (raw[end-1] == ' ' || raw[end-1] == '\t' || raw[end-1] == '\n') {
				end--
			}
			if !yield(line{from, from + len(raw), raw[start:end], start}) {
				return
			}
			from += len(raw)
		}
	}
}

// section is a heading, and the lines below it up to the offset end.
type section struct {
	heading line
	end     int
}

// sections yields each line that opens a section, with the lines up to the next that opens or closes one.
func (l *log) sections(opens, closes func(line) bool) iter.Seq[section] {
	return func(yield func(section) bool) {
		var open *line
		for next := range l.lines(0, len(l.Body)) {
			opening := opens(next)
			if open != nil && (opening || closes(next)) {
				if !yield(section{*open, next.start}) {
					return
				}
				open = nil
			}
			if opening {
				open = new(next)
			}
		}
		if open != nil {
			yield(section{*open, len(l.Body)})
		}
	}
}

// whole returns a section with its heading.
func (l *log) whole(s section) ci.Text { return l.Slice(s.heading.start, s.end) }
