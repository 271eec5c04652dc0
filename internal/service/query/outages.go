package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// Outage is a time in which the infrastructure failed many unrelated runs.
type Outage struct {
	Start   time.Time           `json:"start"`
	End     time.Time           `json:"end"`
	Summary string              `json:"summary" doc:"The verdict of most of its runs, or the note of who marked it."`
	Subject ci.Subject          `json:"subject,omitzero" doc:"What failed."`
	Label   ci.Label            `json:"label,omitempty"`
	Runs    int                 `json:"runs" doc:"Runs that it failed."`
	Jobs    int                 `json:"jobs"`
	Example history.FailureID   `json:"example_id,omitempty"`
	GroupID ci.GroupID          `json:"group_id,omitempty" doc:"The group of its example."`
	Marked  *history.Correction `json:"marked,omitempty" doc:"Set where a person marked it."`
}

// code leaves out the summary and the mark.
func (o *Outage) code(c *segment.Coder) {
	segment.Time(c, &o.Start)
	segment.Time(c, &o.End)
	segment.Name(c, (*string)(&o.Subject.Kind), &o.Subject.Name, (*string)(&o.Label))
	segment.Int(c, &o.Runs, &o.Jobs)
	segment.Int(c, (*int64)(&o.Example), (*int64)(&o.GroupID))
}

// OutagesQuery picks outages.
type OutagesQuery struct {
	Filter
	Page
}

// Outages lists outages, newest first.
func (s *Service) Outages(ctx context.Context, q OutagesQuery) (List[Outage], error) {
	in, err := s.scope(ctx, q.Filter)
	if err != nil {
		return List[Outage]{}, err
	}
	overviews, err := in.overviews()
	if err != nil {
		return List[Outage]{}, err
	}
	all := slicex.Map(in.outages(), newOutage)
	for _, overview := range overviews {
		all = addOutages(all, overview.outages)
	}
	slices.SortStableFunc(all, func(a, b Outage) int { return b.Start.Compare(a.Start) })
	page, err := pageOf(all, q.Page)
	return page, cmp.Or(err, s.describeOutages(ctx, page.Items))
}

// addOutages appends older outages, and joins the halves of one that lies across two weeks.
func addOutages(all, older []Outage) []Outage {
	newer := len(all)
	for _, outage := range older {
		at := slices.IndexFunc(all[:newer], func(other Outage) bool {
			return other.Marked == nil && other.Subject == outage.Subject && !other.Start.After(outage.End) && (outage.Subject.Name != "" || other.GroupID == outage.GroupID)
		})
		if at < 0 {
			all = append(all, outage)
			continue
		}
		outage.End, outage.Runs, outage.Jobs = all[at].End, outage.Runs+all[at].Runs, max(outage.Jobs, all[at].Jobs)
		all[at] = outage
	}
	return all
}

// outages returns those that hit a run within the filter, and those marked within its time.
func (in *scope) outages() []*history.Outage {
	outages := slicex.Filter(in.Outages, func(outage *history.Outage) bool {
		if outage.Marked != nil {
			return !outage.End.Before(in.filter.Since) && (in.filter.Until.IsZero() || outage.Start.Before(in.filter.Until))
		}
		return outage.Failures.Any(in.lists)
	})
	slices.Reverse(outages)
	return outages
}

// foundOutages returns, newest first, those of an older week that nobody marked: every snapshot has the marked ones of all time.
func (in *scope) foundOutages() []Outage {
	if in.window.beyond != nil {
		return in.window.beyond.outagesIn(in)
	}
	return slicex.Map(slicex.Filter(in.outages(), func(outage *history.Outage) bool { return outage.Marked == nil }), newOutage)
}

// newOutage leaves out the summary.
func newOutage(outage *history.Outage) Outage {
	jobs := map[string]bool{}
	for failure := range outage.Failures.All() {
		jobs[failure.Run.Job] = true
	}
	item := Outage{Start: outage.Start, End: outage.End, Subject: outage.Subject, Runs: outage.Failures.Len(), Jobs: len(jobs), Marked: outage.Marked}
	runs, most := map[*history.Group]int{}, 0
	for failure := range outage.Failures.All() {
		if runs[failure.Group]++; runs[failure.Group] > most && !failure.Run.Expired {
			most, item.Example, item.GroupID, item.Label = runs[failure.Group], failure.ID(), failure.Group.ID, failure.Label()
		}
	}
	return item
}

func (s *Service) outageItems(ctx context.Context, outages []*history.Outage) ([]Outage, error) {
	items := slicex.Map(outages, newOutage)
	return items, s.describeOutages(ctx, items)
}

func (s *Service) describeOutages(ctx context.Context, items []Outage) error {
	headlines, err := s.headlines(ctx, slicex.Map(items, func(item Outage) history.FailureID { return item.Example }))
	for i := range items {
		items[i].Marked = shownCorrection(ctx, items[i].Marked)
		switch item := items[i]; {
		case item.Marked == nil:
			items[i].Summary = headlines[item.Example].Summary
		case item.Marked.Note != "":
			items[i].Summary = item.Marked.Note
		default:
			items[i].Summary = "Marked by " + item.Marked.Actor + "."
		}
	}
	return err
}
