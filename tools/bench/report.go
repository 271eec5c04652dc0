package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// report gathers the tables.
type report struct {
	postgresVersion string
	tables          []*table
	installations   []*installation
}

// table is a list of figures under one heading.
type table struct {
	title string
	rows  [][]string
}

func (r *report) table(format string, args ...any) *table {
	t := &table{title: fmt.Sprintf(format, args...)}
	r.tables = append(r.tables, t)
	return t
}

// quantity is a figure that can be held against a goal in the same unit.
type quantity struct {
	value float64
	unit  string
}

func seconds(d time.Duration) quantity { return quantity{d.Seconds(), " s"} }
func millis(d time.Duration) quantity  { return quantity{d.Seconds() * 1000, " ms"} }
func megabytes(bytes int64) quantity   { return quantity{float64(bytes) / 1e6, " MB"} }

func times[N ~int64 | ~int](a, b N) quantity { return quantity{float64(a) / float64(b), "×"} }

func (q quantity) number() string {
	switch {
	case q.value >= 10:
		return ci.Number(int(q.value + 0.5))
	case q.value >= 1:
		return strconv.FormatFloat(q.value, 'f', 1, 64)
	}
	return strconv.FormatFloat(q.value, 'f', 2, 64)
}

func (q quantity) String() string { return q.number() + q.unit }

// note adds a figure that has no goal.
func (t *table) note(what, format string, args ...any) {
	t.rows = append(t.rows, []string{what, fmt.Sprintf(format, args...), "", ""})
}

func (t *table) atMost(what string, got quantity, goal float64) {
	t.goal(what, got, fmt.Sprint("≤ ", goal), got.value <= goal)
}

func (t *table) atLeast(what string, got quantity, goal float64) {
	t.goal(what, got, fmt.Sprint("≥ ", goal), got.value >= goal)
}

func (t *table) goal(what string, got quantity, goal string, met bool) {
	verdict := "**no**"
	if met {
		verdict = "yes"
	}
	t.rows = append(t.rows, []string{what, got.String(), goal + got.unit, verdict})
}

func writeTable(out *strings.Builder, title string, head []string, rows [][]string) {
	fmt.Fprintf(out, "\n### %s\n\n", title)
	for _, row := range slices.Concat([][]string{head, slices.Repeat([]string{"---"}, len(head))}, rows) {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
}

func (r *report) markdown(command string, took time.Duration) string {
	var out strings.Builder
	fmt.Fprintf(&out, "`%s` took %.0f minutes on %s, with %s and PostgreSQL %s.\n", command, took.Minutes(), hardware(), runtime.Version(), r.postgresVersion)
	for _, t := range r.tables {
		writeTable(&out, t.title, []string{"Measure", "Result", "Goal", "Met"}, t.rows)
	}
	writeRequests(&out, r.installations)
	return out.String()
}

func hardware() string {
	described := ci.Count(runtime.NumCPU(), "core")
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return described
	}
	if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
		described += " (" + cpus[0].ModelName + ")"
	}
	if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
		described += fmt.Sprintf(" and %.0f GB", float64(*memory.MemTotalBytes)/1e9)
	}
	return described
}

const (
	docPath            = "docs/performance.md"
	docBegins, docEnds = "<!-- tools/bench writes from here -->\n", "<!-- to here -->\n"
)

func rewriteDoc(tables string) error {
	doc, err := os.ReadFile(docPath)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(doc), docBegins)
	_, after, found := strings.Cut(rest, docEnds)
	if !found {
		return errors.New(docPath + " lacks the two comments that mark the tables")
	}
	return os.WriteFile(docPath, []byte(before+docBegins+"\n"+tables+"\n"+docEnds+after), 0o644)
}

// percentile returns the smallest time that the given share of the times do not exceed.
func percentile(took []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(took))[(len(took)*percent+99)/100-1]
}
