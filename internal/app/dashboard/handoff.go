package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/app/markdown"
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/service/curate"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// handedSuspects is how many of an incident's suspects a line of a handoff has room for.
const handedSuspects = 2

type handoffPage struct {
	*query.HandoffDraft
	// Signal and Markdown are the whole server's. A filter narrows only Parts.
	Signal   signal
	Markdown string
	Parts    []handoffPart
	Narrowed bool
	Seen     string
	Past     query.List[store.Handoff]
}

type handoffPart struct {
	Name string
	query.List[query.Incident]
}

func partsOf(draft *query.HandoffDraft) []handoffPart {
	return []handoffPart{{"New", draft.New}, {"Ongoing", draft.Ongoing}, {"Snoozed", draft.Snoozed}, {"Resolved", draft.Resolved}}
}

// draftHandoff takes no filter, since a handoff ends the whole server's shift.
func (s *site) draftHandoff(ctx context.Context) (p handoffPage, err error) {
	if p.HandoffDraft, err = s.q.DraftHandoff(ctx, query.Filter{}); err != nil {
		return p, err
	}
	shift, err := s.q.Shift(ctx, query.ShiftQuery{Page: query.Page{Limit: 1}})
	if err != nil {
		return p, err
	}
	p.Signal, p.Parts, p.Seen = signalOf(shift), partsOf(p.HandoffDraft), curate.HandoffVersion(p.Last)
	return p, nil
}

func (s *site) handoff(w http.ResponseWriter, r *http.Request) error {
	if !wantsCSV(r) {
		return s.showHandoff(w, r, nil)
	}
	return export[store.Handoff]{
		name:   "handoffs",
		header: []string{"at", "by", "on_duty", "note", "report"},
		row:    func(h store.Handoff) []string { return []string{iso(h.At), h.Actor, h.OnDuty, h.Note, h.Report} },
	}.send(w, r, func(page query.Page) (query.List[store.Handoff], error) { return s.q.Handoffs(r.Context(), page) })
}

func (s *site) showHandoff(w http.ResponseWriter, r *http.Request, mistake *formError) error {
	p, err := s.draftHandoff(r.Context())
	if err != nil {
		return err
	}
	p.Markdown = s.handoffMarkdown(p, "", "")
	if filter := filterOf(r); filter != (query.Filter{}) {
		narrowed, err := s.q.DraftHandoff(r.Context(), filter)
		if err != nil {
			return err
		}
		p.Parts, p.Narrowed = partsOf(narrowed), true
	}
	if p.Past, err = s.q.Handoffs(r.Context(), query.Page{Limit: examples, Cursor: pageOf(r).Cursor}); err != nil {
		return err
	}
	return s.render(w, r, page{name: "handoff", title: "Handoff", mistake: mistake, data: p})
}

func (s *site) handOff(w http.ResponseWriter, r *http.Request) error {
	// The report and the record of what it knew come from one view of the runs.
	ctx, release := query.Pinned(r.Context())
	defer release()
	p, err := s.draftHandoff(ctx)
	if err != nil {
		return err
	}
	onDuty, note := r.FormValue("on_duty"), r.FormValue("note")
	if _, err = s.Curate.HandOff(ctx, by(r), onDuty, s.handoffMarkdown(p, onDuty, note)); mistake(err) != nil {
		return s.showHandoff(w, r, mistake(err))
	}
	if err != nil {
		return err
	}
	return redirect(w, r, withParams(r.URL, "done", "handoff"))
}

// handoffMarkdown leaves what the build cop typed as it is, and makes code of all text from logs.
func (s *site) handoffMarkdown(p handoffPage, onDuty, note string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "## CI handoff, %s\n\n**%s**: %s.", stamp(s.q.Now()), p.Signal.Colour, p.Signal.Text)
	if onDuty = oneLine(onDuty); onDuty != "" {
		fmt.Fprintf(&text, " Now on duty: %s.", onDuty)
	}
	if note = strings.TrimSpace(note); note != "" {
		text.WriteString("\n\n" + note)
	}
	for _, part := range p.Parts {
		fmt.Fprintf(&text, "\n\n### %s (%s)\n", part.Name, ci.Number(part.Total))
		for _, cause := range part.Items {
			text.WriteString("\n- " + s.handoffLine(cause))
		}
		if more := part.Total - len(part.Items); more > 0 {
			fmt.Fprintf(&text, "\n- and [%s more](%s/)", ci.Number(more), s.BaseURL)
		}
		if part.Total == 0 {
			text.WriteString("\nNone.")
		}
	}
	if len(p.Outages) > 0 {
		text.WriteString("\n\n### Outages\n")
	}
	for _, outage := range p.Outages {
		fmt.Fprintf(&text, "\n- %s to %s, %s in %s: %s", stamp(outage.Start), stamp(outage.End),
			ci.Count(outage.Runs, "run"), ci.Count(outage.Jobs, "job"), markdown.Code(ci.Shorten(outage.Summary, 200)))
	}
	return text.String()
}

func (s *site) handoffLine(cause query.Incident) string {
	owner, bugs := "no owner", "no bug"
	if cause.Owner != "" {
		owner = "owner " + markdown.Code(cause.Owner)
	}
	if len(cause.Bugs) > 0 {
		bugs = strings.Join(slicex.Map(cause.Bugs, func(bug query.BugLink) string {
			return markdown.Link(markdown.Code(bugName(bug.URL)), bug.URL) + fixWord(bug)
		}), ", ")
	}
	reach := ci.Count(cause.Runs, "run") + " in " + ci.Count(cause.Jobs, "job")
	if cause.BlockingRuns > 0 {
		reach += ", blocking"
	}
	if cause.Holding > 0 {
		reach += ", holds " + ci.Number(cause.Holding) + " red"
	}
	if cause.SnoozedUntil != nil {
		reach += ", wakes " + stamp(*cause.SnoozedUntil)
	}
	for _, suspect := range cause.Suspects.Suspects[:min(len(cause.Suspects.Suspects), handedSuspects)] {
		if bugs += "; suspect " + markdown.Link(markdown.Code(changeName(suspect.Change)), suspect.URL); suspect.RevertedBy != "" {
			bugs += ", reverted"
		}
	}
	return fmt.Sprintf("[%s](%s) in %s: %s (%s; %s; %s)", lookOf(cause.Label).Name, s.BaseURL+incidentURL(cause.ID),
		markdown.Code(ci.Shorten(struck(cause.Group), 120)), markdown.Code(ci.Shorten(cause.Summary, 200)), reach, owner, bugs)
}
