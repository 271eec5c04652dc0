package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/query"
)

// reportItems bounds each list in a bug report.
const reportItems = 5

type reportPage struct {
	Group    *query.GroupDetail
	Dialects []dialect
	Dialect  dialect
	Subject  string
	Body     string
	// Pages are the trackers' new-bug pages with the report filled in.
	Pages []trackerPage
}

type trackerPage struct {
	Host, URL string
}

func (s *site) bugReport(w http.ResponseWriter, r *http.Request) error {
	group, err := s.groupOf(r)
	if err != nil {
		return err
	}
	trackers := s.Trackers
	// A private run's text goes to no host that the operator did not name.
	if len(trackers) == 0 && group.Repo != "" && !group.Latest.InRun.Private {
		trackers = []Tracker{{url.URL{Scheme: "https", Host: "github.com", Path: "/" + group.Repo + "/issues/new"}, dialects[0].ID}}
	}
	wanted := r.URL.Query().Get("for")
	if len(trackers) > 0 {
		wanted = cmp.Or(wanted, trackers[0].dialect)
	}
	d := dialects[max(0, slices.IndexFunc(dialects, func(d dialect) bool { return d.ID == wanted }))]
	p := reportPage{Group: group, Dialects: dialects, Dialect: d, Subject: reportSubject(group), Body: s.reportBody(d, group)}
	for _, tracker := range trackers {
		if tracker.dialect == d.ID {
			p.Pages = append(p.Pages, trackerPage{tracker.url.Host, tracker.link(d, p.Subject, p.Body)})
		}
	}
	return s.render(w, r, page{name: "report", title: "Bug report", data: p})
}

func reportSubject(group *query.GroupDetail) string {
	if group.Tests > 1 || group.Latest.Kind == ci.KindRun {
		return ci.Shorten(oneLine(group.Summary), 200)
	}
	return ci.Shorten(oneLine(group.Test), 120) + ": " + ci.Shorten(oneLine(group.Summary), 120)
}

func (s *site) reportBody(d dialect, group *query.GroupDetail) string {
	var body strings.Builder
	section := func(heading string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(&body, "%s\n\n%s\n\n", d.heading(heading), strings.Join(lines, "\n"))
		}
	}
	section("What happens", d.block(group.Summary), "",
		fmt.Sprintf("Verdict: %s, with %s confidence.", strings.ToLower(lookOf(group.Label).Name), group.Confidence),
		"Current counts and every failure: "+s.BaseURL+groupURL(group.ID))
	section("Jobs", bullets(d, group.ByJob, group.Jobs, func(job query.Share) string {
		return fmt.Sprintf("%s: %d of %s (%s)", d.inline(job.Name), job.Failures, count(job.Runs, "run"), percent(job.Rate.Rate))
	})...)
	section("Tests", bullets(d, group.ByTest, group.Tests, func(test query.TestCount) string {
		return d.inline(test.Name) + ": " + count(test.Failures, "failure")
	})...)
	since := []string{d.bullet + "First seen " + iso(group.FirstSeen), d.bullet + "Last seen " + iso(group.LastSeen)}
	if onset := group.Onset; onset != nil && onset.Commits != "" {
		since = append(since, d.bullet+"Commits between the last good and the first bad run: "+cmp.Or(onset.CompareURL, d.inline(onset.Commits)))
	}
	section("Since when", since...)
	example := group.Latest
	evidence := each(example.Evidence[:min(len(example.Evidence), 2)], func(e ci.Evidence) string { return d.block(ci.Shorten(e.Text, 1000)) })
	section("Evidence", append(evidence, "", fmt.Sprint("From ", s.BaseURL, "/failures/", example.ID))...)
	if group.SIG != "" {
		section("Suggested owner", d.inline(group.SIG))
	}
	return strings.TrimSpace(body.String())
}

// bullets lists the first few of total items.
func bullets[Item any](d dialect, items []Item, total int, write func(Item) string) []string {
	lines := each(items[:min(len(items), reportItems)], func(item Item) string { return d.bullet + write(item) })
	if more := total - len(lines); more > 0 {
		lines = append(lines, d.bullet+"and "+number(more)+" more")
	}
	return lines
}
