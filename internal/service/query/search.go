package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// The limits on what a page of hits shows.
const (
	maxExcerpts     = 10
	maxExcerptBytes = 64 << 20
	maxLineBytes    = 1000
	maxLineMarks    = 20
)

// enoughMatches is how many matching runs make the shares of count=newest worth reading.
const enoughMatches = 200

// SearchRequest asks which runs have a line that matches. Of the filter, SIG and Label do not apply.
type SearchRequest struct {
	Pattern string    `query:"q" required:"true" doc:"Text to find within a line, or a regular expression in Go's syntax. Case does not matter."`
	In      []ci.Part `query:"in" enum:"message,output,build_log" doc:"Where to look, separated by commas. The default is everywhere."`
	Filter
	Page
	Jobs        string `query:"jobs" doc:"A regular expression that a job's name must match."`
	ExcludeJobs string `query:"exclude_jobs" doc:"One that it must not."`
	Context     int    `query:"context" doc:"Lines to show before and after a match, up to 15."`
	MaxMatches  int    `query:"max_matches" doc:"Matching lines to show from each text, up to 500. The default is 1."`
	Count       string `query:"count" enum:"all,newest" doc:"With newest, a pattern that many runs have is answered at once: the shares then cover only the runs from counted_since on."`
}

// SearchResult is a page of the runs that match, newest first, and their share of all runs.
type SearchResult struct {
	List[SearchHit]
	Overall       SearchShare   `json:"overall"`
	Jobs          []SearchShare `json:"jobs" doc:"The jobs with a match, the most matches first."`
	CountedSince  time.Time     `json:"counted_since,omitzero" doc:"Set where count=newest left older runs out of the shares and the total."`
	Partial       bool          `json:"partial" doc:"The search hit a limit, so there may be more than it shows."`
	PartialReason string        `json:"partial_reason,omitempty"`
}

// SearchShare counts the runs that match, in one job or in all.
type SearchShare struct {
	Job           string  `json:"job,omitempty"`
	Runs          int     `json:"runs"`
	Matched       int     `json:"matched"`
	Share         float64 `json:"share" doc:"matched / runs."`
	FailedRuns    int     `json:"failed_runs"`
	MatchedFailed int     `json:"matched_failed" doc:"A green run can match too, through a flake."`
	ShareOfFailed float64 `json:"share_of_failed" doc:"matched_failed / failed_runs."`
}

// SearchHit is a run that matches.
type SearchHit struct {
	RunID        history.RunID `json:"run_id"`
	Run          string        `json:"run" doc:"The run's path in its bucket."`
	Job          string        `json:"job"`
	BuildID      string        `json:"build_id"`
	Finished     time.Time     `json:"finished"`
	Result       ci.RunResult  `json:"result"`
	Excerpts     []Excerpt     `json:"excerpts" doc:"The first ten."`
	MoreExcerpts int           `json:"more_excerpts,omitempty"`
}

// Excerpt is an unbroken block of lines with a match in it.
type Excerpt struct {
	In        ci.Part           `json:"in"`
	FailureID history.FailureID `json:"failure_id,omitempty" doc:"Absent for a build log."`
	Test      string            `json:"test,omitempty"`
	Summary   bool              `json:"summary,omitempty" doc:"The match is in the failure's summary, and in no file."`
	Lines     []SearchLine      `json:"lines"`
}

// SearchLine is a line of an excerpt. A very long one is cut around its first match.
type SearchLine struct {
	Text      string        `json:"text"`
	Matches   []search.Span `json:"matches,omitempty" doc:"Byte offsets in text."`
	File      string        `json:"file,omitempty"`
	Part      ci.Part       `json:"part,omitempty" doc:"The text that holds the line. A message's evidence can come from another."`
	Line      int           `json:"line,omitempty" doc:"The line in the file. Absent for a summary, and for the heading that names a test."`
	InnerLine int           `json:"inner_line,omitempty" doc:"The line within a message or output that a report holds on one line."`
}

// Search finds runs by their failure messages, test output and build logs.
func (s *Service) Search(ctx context.Context, request SearchRequest) (*SearchResult, error) {
	pattern, parts, err := request.check()
	if err != nil {
		return nil, err
	}
	in, err := s.scope(ctx, request.Filter)
	if err != nil {
		return nil, err
	}
	runs, err := in.runsOfJobs(request.Jobs, request.ExcludeJobs)
	if err != nil {
		return nil, err
	}

	result := &SearchResult{}
	matched, counted, err := s.matchEnough(ctx, request, pattern, parts, runs, &result.PartialReason)
	if err != nil {
		return nil, err
	}
	if len(counted) < len(runs) {
		runs, result.CountedSince = counted, counted[0].Started
	}
	if in.leftOut > 0 && result.CountedSince.IsZero() {
		result.PartialReason = cmp.Or(result.PartialReason, tooManyRuns(in.leftOut))
	}
	if mistake := pattern.NotRegexp(); mistake != nil && len(matched) == 0 && result.PartialReason == "" {
		return nil, invalid("q", "no line holds this text, and it is no regular expression either: %v", mistake)
	}
	result.Overall, result.Jobs = searchShares(runs, matched)
	page, err := pageThrough(slicex.Filter(runs, func(run *history.Run) bool { return matched[run.ID] }), request.Page)
	if err != nil {
		return nil, err
	}

	limited, cancel := context.WithTimeoutCause(ctx, searchTime/4, errSearchTime)
	defer cancel()
	hits, err := s.searchHits(limited, store.LineQuery{Parts: parts, Pattern: pattern, Around: request.Context, Limit: max(request.MaxMatches, 1)}, page.Items)
	reason, err := limitHit(limited, err)
	if err != nil {
		return nil, err
	}
	result.PartialReason = cmp.Or(result.PartialReason, reason)
	result.Partial = result.PartialReason != ""
	result.List = withItems(page, hits)
	return result, s.nameTests(ctx, hits)
}

func (r SearchRequest) check() (*search.Pattern, []ci.Part, error) {
	parts := []ci.Part{ci.PartMessage, ci.PartOutput, ci.PartBuildLog}
	pattern, err := search.CompileText(r.Pattern)
	switch {
	case err != nil:
		return nil, nil, invalid("q", "%v", err)
	case slices.ContainsFunc(r.In, func(part ci.Part) bool { return !slices.Contains(parts, part) }):
		return nil, nil, invalid("in", "choose from %v", parts)
	case r.Context < 0 || r.Context > MaxSearchContext:
		return nil, nil, invalid("context", "it must be between 0 and %d", MaxSearchContext)
	case r.MaxMatches < 0 || r.MaxMatches > MaxSearchMatches:
		return nil, nil, invalid("max_matches", "it must be between 1 and %d", MaxSearchMatches)
	case r.Label != "" || r.SIG != "":
		return nil, nil, invalid("label", "a search finds runs, so it takes neither label nor sig")
	}
	_, err = r.size()
	return pattern, slicex.Filter(parts, func(part ci.Part) bool { return len(r.In) == 0 || slices.Contains(r.In, part) }), err
}

// matchEnough returns the runs that match, of those that it counted: all, or for
// count=newest the newest that hold enough matches and more than the page.
func (s *Service) matchEnough(ctx context.Context, request SearchRequest, pattern *search.Pattern, parts []ci.Part, runs []*history.Run, partial *string) (map[history.RunID]bool, []*history.Run, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTime, errSearchTime)
	defer cancel()
	matched, step := map[history.RunID]bool{}, len(runs)
	if request.Count == "newest" {
		step = enoughMatches * 5 / 4
	}
	for end := len(runs); end > 0 && *partial == ""; step = nextStep(len(runs)-end, len(matched)) {
		start := max(0, end-step)
		found, err := s.matchRuns(ctx, pattern, parts, runs[start:end], partial)
		if err != nil {
			return nil, nil, err
		}
		for _, run := range found {
			matched[run] = true
		}
		if end = start; len(matched) >= enoughMatches {
			page, err := pageThrough(slicex.Filter(runs[start:], func(run *history.Run) bool { return matched[run.ID] }), request.Page)
			if err != nil || page.NextCursor != "" {
				return matched, runs[start:], err
			}
		}
	}
	return matched, runs, nil
}

// nextStep returns how many more runs to count: as many as should make the
// matches enough at their rate so far, and at most four times those counted.
func nextStep(counted, matched int) int {
	const least = 32
	if matched == 0 || matched >= enoughMatches {
		return 4 * counted
	}
	return min(4*counted, least+(enoughMatches-matched)*counted/matched*5/4)
}

// matchRuns sets partial if time runs out.
func (s *Service) matchRuns(ctx context.Context, pattern *search.Pattern, parts []ci.Part, runs []*history.Run, partial *string) ([]history.RunID, error) {
	found, err := s.store.SearchRuns(ctx, parts, withText(runs), pattern)
	*partial, err = limitHit(ctx, err)
	return found, err
}

func searchShares(runs []*history.Run, matched map[history.RunID]bool) (overall SearchShare, jobs []SearchShare) {
	byJob := map[string]*SearchShare{}
	for _, run := range runs {
		job, matches, failed := byJob[run.Job], matched[run.ID], run.Result.Failed()
		if job == nil {
			job = &SearchShare{Job: run.Job}
			byJob[run.Job] = job
		}
		overall.count(matches, failed)
		job.count(matches, failed)
	}
	for _, job := range byJob {
		if job.Matched > 0 {
			jobs = append(jobs, job.withShares())
		}
	}
	slices.SortFunc(jobs, func(a, b SearchShare) int { return cmp.Or(b.Matched-a.Matched, strings.Compare(a.Job, b.Job)) })
	return overall.withShares(), jobs
}

func (s *SearchShare) count(matched, failed bool) {
	s.Runs++
	if matched {
		s.Matched++
	}
	if failed {
		if s.FailedRuns++; matched {
			s.MatchedFailed++
		}
	}
}

func (s SearchShare) withShares() SearchShare {
	s.Share, s.ShareOfFailed = float64(s.Matched)/float64(max(s.Runs, 1)), float64(s.MatchedFailed)/float64(max(s.FailedRuns, 1))
	return s
}

// searchHits returns a hit for each run. With an error, they hold the excerpts found until then.
func (s *Service) searchHits(ctx context.Context, lines store.LineQuery, runs []*history.Run) ([]SearchHit, error) {
	hits, byRun := make([]SearchHit, len(runs)), make(map[history.RunID]*SearchHit, len(runs))
	for i, run := range runs {
		hits[i] = SearchHit{RunID: run.ID, Run: run.Path, Job: run.Job, BuildID: run.BuildID, Finished: run.Finished, Result: run.Result}
		byRun[run.ID] = &hits[i]
	}
	// The page has the newest first already.
	lines.Runs = withText(runs)
	slices.Reverse(lines.Runs)
	var size atomic.Int64
	return hits, s.store.FindLines(ctx, lines, func(found store.Hit) error {
		hit := byRun[found.Run]
		if len(hit.Excerpts) == maxExcerpts {
			hit.MoreExcerpts++
			return nil
		}
		excerpt, err := newExcerpt(lines.Pattern, found)
		if err != nil {
			return err
		}
		if size.Add(excerpt.size()) > maxExcerptBytes {
			return errSearchSize
		}
		hit.Excerpts = append(hit.Excerpts, excerpt)
		return nil
	})
}

func newExcerpt(pattern *search.Pattern, hit store.Hit) (Excerpt, error) {
	if hit.Summary {
		pattern = pattern.InSummary()
	}
	lines, err := hit.Lines()
	marked := slicex.Map(lines, func(line ci.Line) SearchLine { return markLine(pattern, line) })
	return Excerpt{In: hit.Part, FailureID: hit.Failure, Summary: hit.Summary, Lines: marked}, err
}

// size is about the memory that an excerpt takes.
func (e Excerpt) size() (bytes int64) {
	for _, line := range e.Lines {
		bytes += int64(100 + len(line.Text) + 16*len(line.Matches))
	}
	return bytes
}

// nameTests gives each excerpt of a failure its test.
func (s *Service) nameTests(ctx context.Context, hits []SearchHit) error {
	var failures []history.FailureID
	for _, hit := range hits {
		for _, excerpt := range hit.Excerpts {
			failures = append(failures, excerpt.FailureID)
		}
	}
	headlines, err := s.store.Headlines(ctx, failures)
	for _, hit := range hits {
		for i := range hit.Excerpts {
			hit.Excerpts[i].Test = headlines[hit.Excerpts[i].FailureID].Name
		}
	}
	return err
}

func markLine(pattern *search.Pattern, at ci.Line) SearchLine {
	line := at.Text
	if len(line) > maxLineBytes {
		start := 0
		if first := pattern.Locate(line, 1); len(first) > 0 {
			start = max(0, first[0].Start-maxLineBytes/4)
		}
		end := min(start+maxLineBytes, len(line))
		part := strings.ToValidUTF8(line[start:end], "")
		if start > 0 {
			part = "…" + part
		}
		if end < len(line) {
			part += "…"
		}
		line = part
	}
	return SearchLine{Text: strings.Clone(line), Matches: pattern.Locate(line, maxLineMarks), File: at.File, Part: at.Part, Line: at.Line, InnerLine: at.InnerLine}
}

// HasLog reports whether any of a run's build log is kept, without reading it.
func (s *Service) HasLog(ctx context.Context, id history.RunID) (bool, error) {
	if _, _, err := s.findRun(ctx, id); err != nil {
		return false, err
	}
	return s.store.HasLog(ctx, id)
}
