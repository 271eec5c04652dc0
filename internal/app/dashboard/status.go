package dashboard

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// freshness is how old the data is, as the head of every page says it.
type freshness struct {
	Tone         tone
	Text, Detail string
	// Notices say what keeps runs from arriving: the worst few, and MoreNotices counts the rest.
	Notices     []query.Notice
	MoreNotices int
	// BotStuck says that GitHub refuses the bot something.
	BotStuck bool
	// Empty says that no run is stored, Reading that some are on their way, and Sourced that there is a source.
	Empty, Reading, Sourced bool
}

// shownNotices is how many sentences on sources every page has room for.
const shownNotices = 3

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func newFreshness(status *query.Status) freshness {
	f := freshness{Tone: neutral, Text: "No runs yet", Detail: "No source is being followed", Empty: status.Runs == 0, Reading: status.Pending > 0}
	f.BotStuck, f.Sourced, f.Notices = len(status.GitHub) > 0, len(status.Sources) > 0, status.Notices
	alarmed := slices.ContainsFunc(status.Notices, func(notice query.Notice) bool { return notice.Alarm })
	if status.Stalled && !alarmed {
		behind := "Ingestion has stalled. It is " + span(seconds(status.LagSeconds)) + " behind, so newer failures are missing from every page."
		f.Notices = append([]query.Notice{{Text: behind, Alarm: true}}, f.Notices...)
	}
	if len(f.Notices) > shownNotices {
		f.Notices, f.MoreNotices = f.Notices[:shownNotices], len(f.Notices)-shownNotices
	}
	if !f.Empty {
		f.Text = "Newest run " + ago(status.NewestRun)
	}
	var failing bool
	for _, source := range status.Sources {
		if failing = failing || source.Error != ""; source.PollSeconds > 0 {
			f.Tone, f.Detail = good, "Every source is up to date"
		}
	}
	switch {
	case status.Stalled:
		f.Tone, f.Detail = bad, "Ingestion has stalled"
	case alarmed:
		f.Tone, f.Detail = bad, "Runs of a source are being missed"
	case failing:
		f.Tone, f.Detail = warn, "The last poll of a source failed"
	case status.SetAside > 0:
		f.Tone, f.Detail = warn, ci.Count(status.SetAside, "run")+" could not be read"
	case len(status.Notices) > 0:
		f.Tone, f.Detail = neutral, "A source has no run to read"
	case status.Backfilling:
		f.Tone, f.Text, f.Detail = info, f.Text+", reading more", "Older runs are still being read"
	case status.Recounting:
		f.Tone, f.Text, f.Detail = info, f.Text+", recounting", "Figures from over three weeks ago may lack the newest corrections for a few minutes"
	}
	return f
}

type statusPage struct {
	*query.Status
	Aside query.List[store.SetAsideRun]
}

func (s *site) status(w http.ResponseWriter, r *http.Request) (err error) {
	load := func(page query.Page) (query.List[store.SetAsideRun], error) { return s.q.SetAside(r.Context(), page) }
	if wantsCSV(r) {
		return export[store.SetAsideRun]{
			name:   "set-aside",
			header: []string{"source", "run", "found", "attempts", "next_try", "error"},
			row: func(run store.SetAsideRun) []string {
				return []string{run.Source, run.Path, iso(run.FoundAt), strconv.Itoa(run.Attempts), isoIfSet(run.NextTry), run.Error}
			},
		}.send(w, r, load)
	}
	var p statusPage
	if p.Status, err = s.q.RecentStatus(r.Context()); err != nil {
		return err
	}
	if p.Aside, err = load(pageOf(r)); err != nil {
		return err
	}
	return s.render(w, r, page{name: "status", title: "Status", data: p})
}

// retry queues the run that the form names, or else all that are set aside.
func (s *site) retry(r actionRequest) error {
	var ids []int64
	if text := r.FormValue("id"); text != "" {
		id, err := parseID[int64](text)
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}
	_, err := s.Curate.Retry(r.Context(), r.by(), ids...)
	return err
}
