package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/storetest"
)

// searchable stores red runs a minute apart, each with one failure whose message is given.
func searchable(t *testing.T, messages []string) *query.Service {
	t.Helper()
	db := storetest.New(t)
	for n, message := range messages {
		started := time.Now().Add(-time.Duration(n+2) * time.Minute)
		run := &ci.Run{Path: fmt.Sprint("logs/job/", n), Job: "job", Result: ci.RunFailure, Started: started, Finished: started.Add(time.Minute)}
		failure := ci.Failure{
			Name: "mounts", Test: new(signature.Identify("", "", "mounts")), Kind: ci.KindTest, Signature: ci.Signature{Group: 1},
			Message: ci.Text{File: "junit.xml", Part: ci.PartMessage, Anchors: []ci.Anchor{{Line: 30}}, Body: message},
			Verdict: ci.Verdict{Label: ci.CodeFailure, Summary: "The volume (ext4) did not mount."},
		}
		if _, err := db.SaveRun(t.Context(), run, &ci.Analysis{Failures: []ci.Failure{failure}}, store.SaveOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	return query.New(db, query.Options{})
}

func TestTextCopiedFromALogOrARowIsFoundAndMatchesAsABug(t *testing.T) {
	q := searchable(t, []string{"attaching\nopen C:\\data\\vol[0: Access (5) denied"})
	for text, line := range map[string]int{`Open C:\data\vol[0: access (5)`: 31, "The volume (ext4) did not mount.": 0} {
		found, err := q.Search(t.Context(), query.SearchRequest{Pattern: text})
		if err != nil || len(found.Items) != 1 {
			t.Fatalf("%s: %+v, %v", text, found, err)
		}
		if excerpt := found.Items[0].Excerpts[0]; excerpt.Lines[0].Line != line || excerpt.Summary != (line == 0) || len(excerpt.Lines[0].Matches) != 1 {
			t.Errorf("%s was found as %+v", text, excerpt)
		}
		bug, err := q.PreviewBug(t.Context(), history.BugFields{Match: history.Match{Pattern: text}})
		if err != nil || bug.Failures != 1 {
			t.Errorf("as a bug's pattern, %s gives %+v, %v", text, bug, err)
		}
	}
}

func TestCountingTheNewestRunsListsTheSameHits(t *testing.T) {
	q := searchable(t, slices.Repeat([]string{"disk full", "disk full", "disk full", "disk full", "other"}, 60))
	list := func(count string) (runs []history.RunID, first *query.SearchResult) {
		for request := (query.SearchRequest{Pattern: "disk", Count: count, Page: query.Page{Limit: 70}}); ; {
			page, err := q.Search(t.Context(), request)
			if err != nil {
				t.Fatal(err)
			}
			if first == nil {
				first = page
			}
			for _, hit := range page.Items {
				runs = append(runs, hit.RunID)
			}
			if request.Cursor = page.NextCursor; request.Cursor == "" {
				return runs, first
			}
		}
	}
	all, exact := list("")
	newest, quick := list("newest")
	if len(all) != 240 || !slices.Equal(newest, all) || exact.Overall.Runs != 300 || !exact.CountedSince.IsZero() {
		t.Errorf("%d hits in all, and %d from the newest on; %+v", len(all), len(newest), exact.Overall)
	}
	if quick.Overall.Runs >= 300 || quick.Overall.Share != 0.8 || quick.CountedSince.IsZero() {
		t.Errorf("the first page counted %+v, since %v", quick.Overall, quick.CountedSince)
	}
}

func TestAHitShowsTenExcerptsAndCountsTheRest(t *testing.T) {
	q := searchable(t, []string{strings.Repeat("disk full\nretrying\n", 13)})
	found, err := q.Search(t.Context(), query.SearchRequest{Pattern: "disk", MaxMatches: 20})
	if err != nil || len(found.Items) != 1 {
		t.Fatalf("%+v, %v", found, err)
	}
	hit := found.Items[0]
	if len(hit.Excerpts) != 10 || hit.MoreExcerpts != 3 || hit.Excerpts[9].Lines[0].Line != 48 || hit.Excerpts[9].Test != "mounts" {
		t.Errorf("%d more after %+v", hit.MoreExcerpts, hit.Excerpts)
	}
}

func TestCountingTheNewestRunsStopsSoonAfterEnoughMatches(t *testing.T) {
	q := searchable(t, slices.Repeat([]string{"disk full", "disk full", "disk full", "other"}, 90))
	found, err := q.Search(t.Context(), query.SearchRequest{Pattern: "disk", Count: "newest"})
	if err != nil || found.Overall.Matched < 200 || found.Overall.Runs > 320 || found.CountedSince.IsZero() {
		t.Errorf("%+v, %v", found, err)
	}
}
