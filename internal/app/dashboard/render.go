package dashboard

import (
	"bytes"
	"cmp"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/app/auth"
	"github.com/flotsam-ci/flotsam/internal/app/bot"
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/source/prow"
	"github.com/flotsam-ci/flotsam/web"
)

// newTemplates parses them on first use. All pages are in one set, since each set has its own copy of the partials.
func newTemplates(links prow.Links) func() *template.Template {
	functions := template.FuncMap{
		"asset": web.Asset, "labels": func() []ci.Label { return ci.Labels[:] }, "look": lookOf, "asLabel": func(text string) ci.Label { return ci.Label(text) },
		"confidences": func() []ci.Confidence { return []ci.Confidence{ci.High, ci.Medium, ci.Low} },
		"stateLook":   stateLook, "resultLook": resultLook,
		"number": ci.Number, "count": ci.Count, "percent": ci.Percent, "ratio": ratio, "along": along, "sentence": sentence,
		"ago": ago, "span": span, "stamp": stamp, "iso": iso, "milliCPU": milliCPU, "memory": memory, "shortCommit": shortCommit,
		"drawPlacement": drawPlacement, "drawSums": drawSums, "drawChart": drawChart, "drawSpark": drawSpark, "drawCells": drawCells,
		"side": side, "isDate": isDate,
		"incidentURL": incidentURL, "payloadURL": payloadURL, "phaseLook": phaseLook, "changeName": changeName, "join": strings.Join,
		"isPayload": func(version string) bool { return ci.ParsePayload(version).Tag != "" },
		"jobURL":    jobURL, "pullURL": pullURL, "pullOf": func(run ci.Run, pull ci.Pull) ci.PullRef { return run.PullRef(pull) },
		"nextStep": nextStep, "rerun": bot.Rerun, "bugName": bugName, "pieces": pieces,
		"decidingLine": decidingLine, "subjectKind": subjectKind, "seconds": seconds, "testTitle": testTitle, "fixWord": fixWord, "struck": struck,
		"snoozes": func() []option { return snoozes }, "fixStates": func() []history.FixState { return history.FixStates[:] },
		"prowURL":      func(run ci.Run) string { return links.Run(&run) },
		"artifactsURL": func(run ci.Run) string { return links.Artifacts(&run) },
	}
	return sync.OnceValue(func() *template.Template {
		// The files are embedded, so this cannot fail at run time alone.
		return template.Must(template.New("").Funcs(functions).ParseFS(web.Templates, "templates/layout.html", "templates/partials/*.html", "templates/pages/*.html"))
	})
}

// page is what a handler wants shown.
type page struct {
	// name is that of a file in web/templates/pages, which defines "NAME page".
	name  string
	title string
	// status defaults to 200, or to 422 for a form's mistake and 409 for its conflict.
	status  int
	mistake *formError
	data    any
}

// render fills a buffer first, so that an error never sends half a page.
func (s *site) render(w http.ResponseWriter, r *http.Request, p page) error {
	status, err := s.q.RecentStatus(r.Context())
	if err != nil {
		return err
	}
	v := view{
		Title: ci.Shorten(p.title, 120), Page: p.data, Mistake: p.mistake,
		Who: auth.From(r.Context()), Sample: s.Sample, Freshness: newFreshness(status), site: s, r: r, labels: labels{},
	}
	html := pageBuffers.Get().(*bytes.Buffer)
	defer pageBuffers.Put(html)
	if err := s.fill(html, p.name, v); err != nil {
		return err
	}
	if p.mistake != nil {
		// The mistake stands above the inputs whose labels it uses, so the first pass only collects those.
		if err := s.fill(html, p.name, v); err != nil {
			return err
		}
		if p.mistake.Conflict {
			p.status = http.StatusConflict
		}
		p.status = cmp.Or(p.status, http.StatusUnprocessableEntity)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = html.WriteTo(w) // It fails only when the client has left.
	return nil
}

func (s *site) fill(html *bytes.Buffer, name string, v view) error {
	html.Reset()
	for _, part := range [...]string{"above", name + " page", "below"} {
		if err := s.templates().ExecuteTemplate(html, part, v); err != nil {
			return err
		}
	}
	return nil
}

// Growing a buffer for each page would be a fifth of all that a page allocates.
var pageBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
