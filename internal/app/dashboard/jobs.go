package dashboard

import (
	"cmp"
	"fmt"
	"html"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/service/query"
)

func (s *site) jobs(w http.ResponseWriter, r *http.Request) error {
	load := func(page query.Page) (query.List[query.Job], error) {
		return s.q.Jobs(r.Context(), query.JobsQuery{Filter: filterOf(r), Page: page, Contains: r.URL.Query().Get("q")})
	}
	if wantsCSV(r) {
		return export[query.Job]{
			name:   "jobs",
			header: []string{"job", "type", "blocking", "platform", "owner", "runs", "failed", "infra", "aborted", "red_in_a_row"},
			row: func(job query.Job) []string {
				return append([]string{job.Name, string(job.Type), strconv.FormatBool(job.Blocking), job.Platform, job.Owner},
					slicex.Map([]int{job.Failed.Runs, job.Failed.Failures, job.Infra, job.Aborted, job.Streak}, strconv.Itoa)...)
			},
		}.send(w, r, load)
	}
	list, err := load(pageOf(r))
	if err != nil {
		return err
	}
	return s.render(w, r, page{name: "jobs", title: "Jobs", data: list})
}

type jobPage struct {
	*query.Grid
	// Days are the headings above the columns.
	Days []gridDay
}

type gridDay struct {
	Name    string
	Columns int
}

// drawCells writes a row's cells. A grid has thousands, which are slow to write from a template.
func drawCells(cells []query.Cell) template.HTML {
	var row strings.Builder
	for _, cell := range cells {
		switch {
		case cell.FailureID != 0:
			look, class := lookOf(cell.Label), string(cell.Label)
			if cell.Outcome == ci.Flaked.String() {
				class += " hollow"
			}
			fmt.Fprintf(&row, `<td><a class="letter %s" href="/failures/%d" title="%s">%s</a></td>`,
				html.EscapeString(class), cell.FailureID, html.EscapeString(look.Name+", "+cell.Outcome), html.EscapeString(look.Letter))
		case cell.Outcome == ci.Passed.String():
			row.WriteString(`<td class="pass"></td>`)
		case cell.Outcome == ci.Skipped.String():
			row.WriteString(`<td class="skip-mark" title="Skipped"></td>`)
		default:
			row.WriteString(`<td></td>`)
		}
	}
	return template.HTML(row.String())
}

func (s *site) job(w http.ResponseWriter, r *http.Request) error {
	q := query.GridQuery{Filter: filterOf(r), Page: pageOf(r), Contains: r.URL.Query().Get("q"), Older: r.URL.Query().Get("older")}
	q.Job = r.PathValue("name")
	if wantsCSV(r) {
		return s.exportGrid(w, r, q)
	}
	grid, err := s.q.Grid(r.Context(), q)
	if err != nil {
		return err
	}
	p := jobPage{Grid: grid}
	for _, run := range grid.Runs {
		if name := run.Started.UTC().Format("Jan 2"); len(p.Days) == 0 || p.Days[len(p.Days)-1].Name != name {
			p.Days = append(p.Days, gridDay{Name: name})
		}
		p.Days[len(p.Days)-1].Columns++
	}
	return s.render(w, r, page{name: "job", title: q.Job, data: p})
}

// maxExportedCells bounds the memory of a grid's export, at a byte each.
const maxExportedCells = 20_000_000

// outcomes are a cell's, by the byte that stands for each. The first is a test that the run lacks.
var outcomes = []string{"", "passed", "failed", "flaked", "skipped"}

// exportedRow is a test over all of a job's runs.
type exportedRow struct {
	query.GridRow
	outcomes []byte
}

// exportGrid has a column for every run within the filters, where the page shows a few dozen at a time.
func (s *site) exportGrid(w http.ResponseWriter, r *http.Request, q query.GridQuery) error {
	var runs []string
	var rows []*exportedRow
	byTest := map[history.TestID]*exportedRow{}
	for q.Older, q.Page = "", (query.Page{Limit: query.MaxLimit}); ; {
		grid, err := s.q.Grid(r.Context(), q)
		if err != nil {
			return err
		}
		for _, part := range grid.Tests.Items {
			row := byTest[part.ID]
			if row == nil {
				row = &exportedRow{GridRow: query.GridRow{Test: part.Test}}
				byTest[part.ID], rows = row, append(rows, row)
			}
			row.add(part, len(runs))
		}
		if len(rows) > maxExport || len(rows)*len(runs) > maxExportedCells {
			return cannotExport(r, "This grid has more tests and runs than a file takes. Choose a shorter time, or words in a test’s name.")
		}
		if q.Cursor = grid.Tests.NextCursor; q.Cursor != "" {
			continue
		}
		runs = append(runs, slicex.Map(grid.Runs, func(run query.Run) string { return run.Path })...)
		if q.Older = grid.OlderCursor; q.Older == "" {
			break
		}
	}
	slices.SortStableFunc(rows, func(a, b *exportedRow) int { return cmp.Or(b.Failed-a.Failed, b.Flaked-a.Flaked) })
	file := startCSV(w, "tests")
	defer file.Flush()
	_ = file.Write(slicex.Map(append([]string{"scope", "test", "ran", "failed", "flaked"}, runs...), inertCell))
	for _, row := range rows {
		record := append([]string{inertCell(row.Scope), inertCell(row.Name)}, slicex.Map([]int{row.Ran, row.Failed, row.Flaked}, strconv.Itoa)...)
		for _, outcome := range append(row.outcomes, make([]byte, len(runs)-len(row.outcomes))...) {
			record = append(record, outcomes[outcome])
		}
		_ = file.Write(record)
	}
	return nil
}

// add takes in a test's row of one grid, whose first run has the given column.
func (row *exportedRow) add(part query.GridRow, column int) {
	row.Ran, row.Failed, row.Flaked = row.Ran+part.Ran, row.Failed+part.Failed, row.Flaked+part.Flaked
	row.outcomes = append(row.outcomes, make([]byte, column-len(row.outcomes))...)
	for _, cell := range part.Cells {
		row.outcomes = append(row.outcomes, byte(slices.Index(outcomes, cell.Outcome)))
	}
}
