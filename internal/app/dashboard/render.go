package dashboard

import (
	"bytes"
	"cmp"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/app/auth"
	"github.com/flotsam-ci/flotsam/internal/app/bot"
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/source/prow"
	"github.com/flotsam-ci/flotsam/web"
)

// templates holds each page joined with the layout and the partials, parsed on first use.
type templates map[string]func() *template.Template

func newTemplates(links prow.Links) templates {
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
	parsed := templates{}
	// The pattern is fixed and the files are embedded, so neither step can fail at run time alone.
	files, _ := fs.Glob(web.Templates, "templates/pages/*.html")
	for _, file := range files {
		parsed[strings.TrimSuffix(path.Base(file), ".html")] = sync.OnceValue(func() *template.Template {
			return template.Must(template.New("layout.html").Funcs(functions).
				ParseFS(web.Templates, "templates/layout.html", "templates/partials/*.html", file))
		})
	}
	return parsed
}

// page is what a handler wants shown.
type page struct {
	// name is the template in web/templates/pages.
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
	html.Reset()
	if err := s.templates[p.name]().Execute(html, v); err != nil {
		return err
	}
	if p.mistake != nil {
		// The mistake stands above the inputs whose labels it uses, so the first pass only collects those.
		html.Reset()
		if err := s.templates[p.name]().Execute(html, v); err != nil {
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

// Growing a buffer for each page would be a fifth of all that a page allocates.
var pageBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
