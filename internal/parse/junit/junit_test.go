package junit

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse"
	"github.com/flotsam-ci/flotsam/internal/parse/parsetest"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
	"github.com/flotsam-ci/flotsam/internal/testkit/sharedtest"
)

// seenCase is what a test keeps of a Case.
type seenCase struct {
	suite, name     string
	outcome         ci.Outcome
	message, output string
}

func readCases(r io.Reader) ([]seenCase, Report, error) {
	var cases []seenCase
	var texts []*ci.Attempt
	report, err := Read(parse.Open(r, "junit.xml", parse.MaxFileBytes), func(c *Case) {
		_, name := c.Names()
		cases, texts = append(cases, seenCase{suite: c.Suite, name: name, outcome: c.Outcome}), append(texts, c.Texts)
	})
	for i, text := range texts {
		if text != nil {
			cases[i].message, cases[i].output = text.Message.Body, text.Output.Body
		}
	}
	return cases, report, err
}

func TestADeclaredEncodingIsRead(t *testing.T) {
	cases, _, err := readCases(strings.NewReader("<?xml version='1.0' encoding='ISO-8859-1'?><testsuite><testcase name='caf\xe9'/></testsuite>"))
	if err != nil || len(cases) != 1 || cases[0].name != "café" {
		t.Errorf("%+v, %v", cases, err)
	}
}

func TestReport(t *testing.T) {
	passed := seenCase{"s", "a", ci.Passed, "", ""}
	for name, test := range map[string]struct {
		xml, damage string
		want        []seenCase
	}{
		"outcomes": {
			xml: `<testsuite name="s"><testcase name="a"><system-out>noise</system-out></testcase><testcase name="b"><skipped/></testcase>
				<testcase name="c" status="notrun"/><testcase name="d"><skipped/><error message="boom"/><system-err>log</system-err></testcase></testsuite>`,
			want: []seenCase{passed, {"s", "b", ci.Skipped, "", ""}, {"s", "c", ci.Skipped, "", ""}, {"s", "d", ci.Failed, "boom", "log"}},
		},
		"nested suites": {
			xml:  `<testsuites><testsuite name="s"><testsuite name="t"><testcase name="b"/></testsuite><testsuite><testcase name="a"/></testsuite></testsuite></testsuites>`,
			want: []seenCase{{"t", "b", ci.Passed, "", ""}, passed},
		},
		"reruns": {
			xml: `<testsuite name="s"><testcase name="a"><flakyFailure message="once"><stackTrace>at A</stackTrace></flakyFailure></testcase>
				<testcase name="b"><failure>first</failure><rerunFailure message="again"/></testcase></testsuite>`,
			want: []seenCase{{"s", "a", ci.Flaked, "once\nat A", ""}, {"s", "b", ci.Failed, "first", ""}},
		},
		"error under a suite": {
			xml:  `<testsuite name="s"><error>no class</error></testsuite>`,
			want: []seenCase{{"s", "", ci.Failed, "no class", ""}},
		},
		"a suite's output goes to its only case": {
			xml:  `<testsuite name="s"><testcase name="a"><error message="exit 1"/></testcase><system-out>log</system-out></testsuite>`,
			want: []seenCase{{"s", "a", ci.Failed, "exit 1", "log"}},
		},
		"an aggregator's YAML": {
			xml: `<testsuite name="s"><testcase name="a"><failure message="Failed: Passed 1 times, failed 9 times.">name: a&#xA;testsuitename: s</failure></testcase>
				<testcase name="b"><failure message="not enough data to aggregate"/><system-out>name: b&#xA;testsuitename: s</system-out></testcase></testsuite>`,
			want: []seenCase{{"s", "a", ci.Failed, "Failed: Passed 1 times, failed 9 times.", "name: a\ntestsuitename: s"}, {"s", "b", ci.Failed, "not enough data to aggregate", ""}},
		},
		"entities are not expanded": {
			xml:  `<!DOCTYPE t [<!ENTITY x "big">]><testsuite name="s"><testcase name="a &amp; b"><failure>&x; &#x1b;[31m<![CDATA[<&amp;>]]></failure></testcase></testsuite>`,
			want: []seenCase{{"s", "a & b", ci.Failed, "&x; <&amp;>", ""}},
		},
		"secrets": {
			xml:  `<testsuite name="s"><testcase name="get https://u:hunter2@h"><failure>password=&#34;hunter2&#34;</failure></testcase></testsuite>`,
			want: []seenCase{{"s", "get https://u:[REDACTED]@h", ci.Failed, `password="[REDACTED]"`, ""}},
		},
		"cut off in a passing case": {
			xml:  "<testsuite name=\"s\">\n<testcase name=\"a\"/>\n<testcase name=\"b\"><system-out>so far",
			want: []seenCase{passed}, damage: "junit.xml:3: the file ends inside an element; kept the 1 case before it",
		},
		"unescaped text": {
			xml:  `<testsuite name="s"><testcase name="b"><failure>got <nil></failure></testcase><testcase name="a"/></testsuite>`,
			want: []seenCase{{"s", "b", ci.Failed, "got <nil>", ""}, passed}, damage: "junit.xml:1: a text has an unescaped '<'; read past it and kept 2 cases",
		},
		"too deep": {
			xml:  `<testsuite name="s"><testcase name="a"/>` + strings.Repeat("<testsuite>", 100_000),
			want: []seenCase{passed}, damage: "junit.xml:1: elements nest more than 256 deep; kept the 1 case before it",
		},
		"empty":     {damage: "junit.xml: the report is empty"},
		"other XML": {xml: `<html><body/></html>`, damage: "junit.xml: this is not a JUnit report: it has no testsuite element"},
	} {
		t.Run(name, func(t *testing.T) {
			got, _, err := readCases(strings.NewReader(test.xml))
			if !slices.Equal(got, test.want) {
				t.Errorf("got  %v\nwant %v", got, test.want)
			}
			if damage, _ := errors.AsType[*parse.Damage](err); (err != nil || test.damage != "") && (damage == nil || damage.Error() != test.damage) {
				t.Errorf("got the error %v, want %q", err, test.damage)
			}
		})
	}
}

func TestFailedCaseHasItsRunnerAndDuration(t *testing.T) {
	for want, report := range map[ci.Runner]string{
		ci.RunnerGinkgo:         `<testsuite name="e2e"><testcase name="[It] a" status="failed" time="1.5"><failure/>`,
		ci.RunnerOpenShiftTests: `<testsuite name="openshift-tests"><testcase name="a" time="1.5"><failure/>`,
		ci.RunnerGo:             `<testsuite name="example.com/p"><testcase name="TestA" time="1.500"><failure/>`,
		ci.RunnerPytest:         `<testsuite name="pytest"><testcase name="test_a" time="1.5"><failure/>`,
		ci.RunnerUnittest:       `<testsuite><testcase name="test_a" time="1.5"><error>Traceback (most recent call last):</error>`,
		ci.RunnerJUnit:          "<testsuite><testcase name=\"a\" time=\"1.5\"><error>E\n\tat A.a(A.java:1)</error>",
		ci.RunnerGoogleTest:     `<testsuites name="AllTests"><testsuite name="A"><testcase name="b" status="run" time="1.5"><failure/>`,
		ci.RunnerBazel:          `<testsuite name="p/p_test"><testcase name="p/p_test" status="run" time="1.5"><error/>`,
		ci.RunnerJest:           `<testsuites name="jest tests"><testsuite><testcase name="a" time="1.5"><failure/>`,
		ci.RunnerRust:           `<testsuites name="nextest-run"><testsuite><testcase name="a" time="1.5"><failure/>`,
		ci.RunnerBats:           `<testsuite name="a.bats"><testcase name="a" time="1.5"><failure/>`,
		ci.RunnerAnsible:        `<testsuite><testcase classname="/site.yml:4" name="a" time="1.5"><failure/>`,
		"":                      `<testsuite><testcase name="a" time="1.5"><failure/>`,
	} {
		var got Case
		_, _ = Read(parse.Open(strings.NewReader(report+"</testcase></testsuite>"), "", parse.MaxFileBytes), func(c *Case) { got = *c })
		if got.Runner != want || got.Duration != 1500*time.Millisecond {
			t.Errorf("%s: got %q after %v", report, got.Runner, got.Duration)
		}
	}
}

func TestReportNumbersItsLines(t *testing.T) {
	report := "<testsuite>\n<testcase name=\"a\"><failure>\none\ntwo</failure></testcase>\n<testcase name=\"b\"><failure>one&#xA;two</failure></testcase></testsuite>"
	var got [][2]int
	_, err := Read(parse.Open(strings.NewReader(report), "junit.xml", parse.MaxFileBytes), func(c *Case) {
		message := c.Texts.Message
		cited := message.Cite(strings.Index(message.Body, "two"), len(message.Body))
		got = append(got, [2]int{cited.StartLine, cited.InnerStart})
	})
	if want := [][2]int{{4, 0}, {5, 2}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestARepeatedTextIsTakenAsIfItWereNew(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"", "one", "\n", "&#xA;", "password=hunter22", `"a\nb"`, "&amp;"})
	seeded.Check(t, func(t *rapid.T) {
		written := rapid.SliceOfN(rapid.SliceOfN(pieces, 0, 4), 1, 2).Draw(t, "texts")
		var reused xmlText
		for range 4 {
			text := strings.Join(rapid.SampledFrom(written).Draw(t, "text"), "")
			line, file := rapid.IntRange(1, 50).Draw(t, "line"), rapid.SampledFrom([]string{"a.xml", "b.xml"}).Draw(t, "file")
			var fresh xmlText
			for _, into := range []*xmlText{&reused, &fresh} {
				into.begin(line)
				into.addEscaped([]byte(text))
			}
			if got, want := reused.take(file), fresh.finish(file); !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
	})
}

func TestFailedReadIsNoDamage(t *testing.T) {
	for _, start := range []string{"", `<testsuite><testcase name="a"/>`, string(parsetest.Gzipped(strings.Repeat(`<testcase name="a"/>`, 99))[:30])} {
		_, _, err := readCases(io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF)))
		if _, damage := errors.AsType[*parse.Damage](err); damage || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("after %q: got %v, want the reader's error", start, err)
		}
	}
}

// xmlSuite is a report as encoding/xml reads and writes it.
type xmlSuite struct {
	Name   string     `xml:"name,attr"`
	Suites []xmlSuite `xml:"testsuite"`
	Cases  []xmlCase  `xml:"testcase"`
}

type xmlCase struct {
	Name    string  `xml:"name,attr"`
	Failure *string `xml:"failure"`
	Skipped *string `xml:"skipped"`
	Output  string  `xml:"system-out,omitempty"`
}

// drawReport returns a report and the cases in it.
func drawReport(t *rapid.T) ([]byte, []seenCase) {
	text := rapid.StringMatching(`[a-c]([a-c <>&"'é•/=\n]{0,20}[a-c])?`)
	suite := xmlSuite{Name: text.Draw(t, "suite")}
	var want []seenCase
	for range rapid.IntRange(1, 12).Draw(t, "cases") {
		// Long outputs move the tags across the scanner's buffer.
		written := xmlCase{Name: text.Draw(t, "name"), Output: strings.Repeat("x&", rapid.SampledFrom([]int{0, 1, 3000, 10_900}).Draw(t, "output"))}
		seen := seenCase{suite: suite.Name, name: written.Name, outcome: rapid.SampledFrom([]ci.Outcome{ci.Passed, ci.Skipped, ci.Failed}).Draw(t, "outcome")}
		if seen.outcome == ci.Failed {
			seen.message, seen.output = text.Draw(t, "message"), written.Output
			written.Failure = &seen.message
		}
		if seen.outcome == ci.Skipped {
			written.Skipped = new(string)
		}
		suite.Cases, want = append(suite.Cases, written), append(want, seen)
	}
	var report bytes.Buffer
	if err := xml.NewEncoder(&report).EncodeElement(suite, xml.StartElement{Name: xml.Name{Local: "testsuite"}}); err != nil {
		t.Fatal(err)
	}
	return report.Bytes(), want
}

func TestReportReadsWhatEncodingXMLWrites(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		report, want := drawReport(t)
		form := rapid.SampledFrom(parsetest.SavedForms).Draw(t, "form")
		got, counted, err := readCases(iotest.HalfReader(bytes.NewReader(form.Save(string(report)))))
		if err != nil || !slices.Equal(got, want) || counted.Cases.Total != len(want) {
			t.Fatalf("%s: got %.40v and %v, want %.40v", form.Name, got, err, want)
		}
	})
}

func TestCutReportKeepsTheCasesBefore(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		report, want := drawReport(t)
		report = report[:rapid.IntRange(1, len(report)-1).Draw(t, "cut")]
		whole := bytes.Count(report, []byte("</testcase>"))
		got, _, err := readCases(bytes.NewReader(report))
		if _, damaged := errors.AsType[*parse.Damage](err); !damaged || len(got) < whole || !slices.Equal(got[:whole], want[:whole]) {
			t.Fatalf("got %.40v and %v, want %.40v", got, err, want[:whole])
		}
		if len(got) > whole && (len(got) > whole+1 || got[whole].outcome != ci.Failed || want[whole].outcome != ci.Failed) {
			t.Fatalf("the cut case counts as %v", got[whole].outcome)
		}
	})
}

func FuzzReport(f *testing.F) {
	f.Add(`<?xml version="1.0"?><testsuites><testsuite name="s"><error>e</error><testcase name='a' classname="c"><failure message="m&#xA;">t<![CDATA[x]]></failure>` +
		`<flakyFailure><stackTrace>s</stackTrace><system-out>o</system-out></flakyFailure><!-- c --><skipped/></testcase><system-err>e</system-err></testsuite></testsuites>`)
	f.Fuzz(func(t *testing.T, report string) {
		elements := 0
		got, _ := Read(parse.Open(strings.NewReader(report), "junit.xml", 1<<20), func(c *Case) {
			if !c.WholeSuite {
				elements++
			}
			if (c.Texts != nil) != (c.Outcome >= ci.Flaked) {
				t.Errorf("a case that %v has the texts %v", c.Outcome, c.Texts)
			}
			if c.Texts != nil {
				parsetest.CheckText(t, c.Texts.Message)
				parsetest.CheckText(t, c.Texts.Output)
			}
		})
		if c := got.Cases; c.Total != elements || c.Total != c.Passed+c.Failed+c.Skipped {
			t.Errorf("visited %d cases and counted %+v", elements, c)
		}
	})
}

// realReport is a report of the corpus with the counts of a strict parser, which are nil if it refused.
type realReport struct {
	name    string
	content []byte
	want    *ci.Cases
}

func realReports(t testing.TB) []realReport {
	table := sharedtest.Path(t, "real/junit-expected.tsv")
	rows, err := os.ReadFile(table)
	if err != nil {
		t.Fatal(err)
	}
	var reports []realReport
	for _, row := range strings.Split(strings.TrimSpace(string(rows)), "\n")[1:] {
		fields := strings.Split(row+"\t", "\t")
		report, c, note := realReport{name: fields[0]}, &ci.Cases{}, fields[5]
		if report.content, err = os.ReadFile(filepath.Join(filepath.Dir(table), report.name)); err != nil {
			t.Fatal(err)
		}
		counts, format := strings.Join(fields[1:5], " "), "%d %d %d %d"
		if _, lenient, ok := strings.Cut(note, "declaration removed: "); ok {
			counts, format = lenient, "%d cases, %d failed, %d skipped, %d passed"
		}
		if _, err := fmt.Sscanf(counts, format, &c.Total, &c.Failed, &c.Skipped, &c.Passed); err == nil {
			report.want = c
		}
		if strings.Contains(note, "status=") {
			notRun, _ := strconv.Atoi(note[strings.LastIndexByte(note, ':')+1:])
			c.Passed, c.Skipped = c.Passed-notRun, c.Skipped+notRun
		}
		reports = append(reports, report)
	}
	return reports
}

func TestRealReports(t *testing.T) {
	for _, real := range realReports(t) {
		if kind := parse.Open(bytes.NewReader(real.content), real.name, parse.MaxFileBytes).Kind(); kind != parse.KindReport {
			t.Errorf("%s is taken for kind %d", real.name, kind)
		}
		_, got, err := readCases(bytes.NewReader(real.content))
		switch {
		case real.want == nil && (err == nil || got.Cases.Total == 0):
			t.Errorf("%s: got %+v and %v, want some cases and a warning", real.name, got.Cases, err)
		case real.want != nil && (got.Cases != *real.want || err != nil && real.want.Total > 0):
			t.Errorf("%s: got %+v and %v, want %+v", real.name, got.Cases, err, *real.want)
		}
	}
}

func BenchmarkRealReports(b *testing.B) {
	reports := realReports(b)
	for name, read := range map[string]func([]byte){
		"scanner": func(content []byte) {
			_, _ = Read(parse.Open(bytes.NewReader(content), "", parse.MaxFileBytes), func(*Case) {})
		},
		"Unmarshal": func(content []byte) { _ = xml.Unmarshal(content, new(xmlSuite)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				size := 0
				for _, report := range reports {
					read(report.content)
					size += len(report.content)
				}
				b.SetBytes(int64(size))
			}
		})
	}
}
