package store

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store/search"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

func typed(t *testing.T, text string) *search.Pattern {
	t.Helper()
	pattern, err := search.CompileText(text)
	must(t, err)
	return pattern
}

func TestPatternsMatchMessagesEvidenceAndSummariesButNotNamesOrNoise(t *testing.T) {
	db := emptyStore(t)
	id := mustSave(t, db, runNumbered(1), analysisFailing("a", "b"))
	a, b := history.NewFailureID(id, 0), history.NewFailureID(id, 1)
	for text, want := range map[string][]history.FailureID{
		"Message of B": {b}, "proof of a": {a}, "^message": {a, b}, "B is wrong.": {b}, "wrong": nil, `suite\.b`: nil, "noise": nil,
	} {
		if got, err := db.MatchFailures(t.Context(), []history.RunID{id}, []*search.Pattern{typed(t, text)}); err != nil || !slices.Equal(got[0], want) {
			t.Errorf("%q matched %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestHitsCarryTheirFileAndLine(t *testing.T) {
	db := emptyStore(t)
	analysis := analysisFailing("a", "b", "c")
	analysis.BuildLog.Body, analysis.BuildLog.Anchors = "head\ntail (1)\n", []ci.Anchor{{Offset: 5, Line: 7000, File: "step/build-log.txt"}}
	analysis.Failures[1].Message.Anchors = []ci.Anchor{{Line: 1, ReportLine: 40}}
	analysis.Failures[2].Output.Body, analysis.Failures[2].Output.Anchors = analysis.Failures[0].Output.Body, []ci.Anchor{{Line: 90}}
	id := mustSave(t, db, runNumbered(1), analysis)

	for _, c := range []struct {
		part       ci.Part
		text, want string
	}{
		{ci.PartBuildLog, "tail (1)", "0 step/build-log.txt:7000:0"},
		{ci.PartMessage, "message of b", "1000001 junit.xml:40:1"},
		{ci.PartMessage, "proof of b", "1000001 junit.xml:10:0"},
		{ci.PartMessage, "suite.c", "1000002 :0:0"},
		{ci.PartMessage, "c is wrong", "1000002 :0:0 summary"},
		{ci.PartOutput, "proof of a", "1000000 junit.xml:10:0, 1000002 junit.xml:91:0"},
		{ci.PartOutput, "absent", ""},
	} {
		var got []string
		must(t, db.FindLines(t.Context(), LineQuery{Parts: []ci.Part{c.part}, Runs: []SearchedRun{{ID: id}}, Pattern: typed(t, c.text), Limit: 5}, func(hit Hit) error {
			lines, err := hit.Lines()
			must(t, err)
			line := lines[0]
			if got = append(got, fmt.Sprintf("%d %s:%d:%d", hit.Failure, line.File, line.Line, line.InnerLine)); hit.Summary {
				got[len(got)-1] += " summary"
			}
			return nil
		}))
		runs, err := db.SearchRuns(t.Context(), []ci.Part{c.part}, []SearchedRun{{ID: id}}, typed(t, c.text))
		must(t, err)
		if strings.Join(got, ", ") != c.want || len(runs) != min(1, len(got)) {
			t.Errorf("%q in %s gave %q and the runs %v, want %q", c.text, c.part, got, runs, c.want)
		}
	}
}

func TestASearchReadsEveryPageAndKeepsItsLimitAcrossThem(t *testing.T) {
	db := emptyStore(t)
	analysis := analysisFailing("a", "b", "c")
	for i := range analysis.Failures {
		f := &analysis.Failures[i]
		f.Message.Body += strings.Repeat("\nfiller", pageBytes(i)/7+1)
		f.Output.Body += strings.Repeat("\nfiller", pageBytes(i)/7+1)
	}
	runs := []SearchedRun{{ID: mustSave(t, db, runNumbered(1), analysis)}}
	for _, part := range []ci.Part{ci.PartMessage, ci.PartOutput} {
		if found, err := db.SearchRuns(t.Context(), []ci.Part{part}, runs, typed(t, "proof of c")); err != nil || len(found) != 1 {
			t.Errorf("the last page of %s: %v, %v", part, found, err)
		}
	}
	hits := 0
	must(t, db.FindLines(t.Context(), LineQuery{Parts: []ci.Part{ci.PartMessage}, Runs: runs, Pattern: typed(t, "message of"), Limit: 2}, func(Hit) error { hits++; return nil }))
	if hits != 2 {
		t.Errorf("%d hits", hits)
	}
}

func TestARunThatIsReadAgainIsSearchedByItsNewTexts(t *testing.T) {
	db := emptyStore(t)
	for revision, name := range []string{"first", "second", "third"} {
		run := SearchedRun{mustSave(t, db, runNumbered(1), analysisFailing(name)), 1, int64(revision)}
		for range 2 {
			if found, err := db.SearchRuns(t.Context(), []ci.Part{ci.PartOutput}, []SearchedRun{run}, typed(t, "proof of "+name)); err != nil || len(found) != 1 {
				t.Errorf("the %s reading: %v, %v", name, found, err)
			}
		}
	}
}

func TestScansAgreeWithReadingEveryText(t *testing.T) {
	db, words := emptyStore(t), []string{"disk ", "Quota ", "is full", "exceeded ", "pod-7 ", "\n"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(words), 1, 6), func(words []string) string { return strings.Join(words, "") })
	var runs []SearchedRun
	texts := map[history.RunID]map[ci.Part]string{}
	for n := range 3*minBatch + 1 {
		analysis := analysisFailing("a")
		failure := &analysis.Failures[0]
		failure.Message.Body, failure.Output.Body, analysis.BuildLog.Body = text.Example(3*n), text.Example(3*n+1), text.Example(3*n+2)
		id := mustSave(t, db, runNumbered(n), analysis)
		runs = append(runs, SearchedRun{ID: id, Day: segment.Day(n % 3)})
		texts[id] = map[ci.Part]string{ci.PartMessage: failure.Message.Body, ci.PartOutput: failure.Output.Body, ci.PartBuildLog: analysis.BuildLog.Body}
	}
	ids := slicex.Map(runs, func(run SearchedRun) history.RunID { return run.ID })
	pieces := rapid.SampledFrom(append([]string{".*disk", `pod-\d`}, words[:len(words)-1]...))

	seeded.Check(t, func(t *rapid.T) {
		source := "(?i)" + strings.Join(rapid.SliceOfN(pieces, 1, 3).Draw(t, "pattern"), "")
		parts := rapid.SliceOfNDistinct(rapid.SampledFrom(searchedParts), 1, 3, rapid.ID).Draw(t, "parts")
		pattern, _ := search.Compile(source)
		re := regexp.MustCompile(source)
		var wantRuns []history.RunID
		var wantFailures []history.FailureID
		for _, id := range ids {
			if slices.ContainsFunc(parts, func(part ci.Part) bool { return re.MatchString(texts[id][part]) }) {
				wantRuns = append(wantRuns, id)
			}
			if re.MatchString(texts[id][ci.PartMessage]) {
				wantFailures = append(wantFailures, history.NewFailureID(id, 0))
			}
		}
		found, err := db.SearchRuns(t.Context(), parts, runs, pattern)
		if slices.Sort(found); err != nil || !slices.Equal(found, wantRuns) {
			t.Fatalf("the runs are %v, %v; want %v", found, err, wantRuns)
		}
		failures, err := db.MatchFailures(t.Context(), ids, []*search.Pattern{pattern})
		if err != nil || !slices.Equal(failures[0], wantFailures) {
			t.Fatalf("the failures are %v, %v; want %v", failures, err, wantFailures)
		}
	})
}
