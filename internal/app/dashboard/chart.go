package dashboard

import (
	"fmt"
	"html"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/service/query"
)

// Every position in a chart is a share of its plot, so that it fills any width and its text keeps its size.
type chartDrawing struct {
	Levels []chartTick
	Days   []chartTick
	Bands  []chartBox
	// Bars is SVG. Its hundreds of boxes are slow to write from a template.
	Bars  template.HTML
	Step  time.Duration
	Dates string
}

type chartTick struct {
	At    float64
	Text  string
	Minor bool
}

type chartBox struct {
	X, Y, Width, Height float64
}

const (
	// plotHeight leaves room for the dates beneath the bars.
	plotHeight = 0.86
	// letterHeight is the least height of a box that can carry its label's letter.
	letterHeight = 0.085
	maxDayTicks  = 8
)

func (b chartBox) svg(label ci.Label) string {
	svg := fmt.Sprintf(`<rect class="%s" x="%s" y="%s" width="%s" height="%s" rx="1.5"/>`, html.EscapeString(string(label)), along(b.X), along(b.Y), along(b.Width), along(b.Height))
	if b.Height >= letterHeight {
		svg += fmt.Sprintf(`<text class="initial" x="%s" y="%s" dy="3" text-anchor="middle">%s</text>`, along(b.X+b.Width/2), along(b.Y+b.Height/2), html.EscapeString(lookOf(label).Letter))
	}
	return svg
}

func drawChart(chart query.Chart, outages []query.Outage) chartDrawing {
	drawing := chartDrawing{Step: time.Duration(chart.StepSeconds) * time.Second}
	drawing.Dates = strings.Join(slices.Compact([]string{chart.From.UTC().Format("Jan 2"), chart.To.Add(-time.Second).UTC().Format("Jan 2")}), " to ")
	totals := make([]int, len(chart.Series[0].Counts))
	for _, series := range chart.Series {
		for i, n := range series.Counts {
			totals[i] += n
		}
	}
	half := roundUp((slices.Max(totals) + 1) / 2)
	for level := range 3 {
		drawing.Levels = append(drawing.Levels, chartTick{At: plotHeight * (1 - float64(level)/2), Text: ci.Number(level * half)})
	}
	slot := 1 / float64(len(totals))
	var bars strings.Builder
	for i := range totals {
		var boxes, parts []string
		top := plotHeight
		for _, series := range chart.Series {
			if n := series.Counts[i]; n > 0 {
				height := plotHeight * ratio(n, 2*half)
				top -= height
				boxes = append(boxes, chartBox{(float64(i) + 0.08) * slot, top, 0.84 * slot, height}.svg(series.Label))
				parts = append(parts, ci.Number(n)+" "+strings.ToLower(lookOf(series.Label).Name))
			}
		}
		if len(boxes) > 0 {
			title := stamp(chart.From.Add(time.Duration(i)*drawing.Step)) + ": " + strings.Join(parts, ", ")
			fmt.Fprintf(&bars, "<g><title>%s</title>%s</g>", html.EscapeString(title), strings.Join(boxes, ""))
		}
	}
	drawing.Bars = template.HTML(bars.String())
	place := func(t time.Time) float64 {
		return min(1, max(0, t.Sub(chart.From).Seconds()/chart.To.Sub(chart.From).Seconds()))
	}
	for _, outage := range outages {
		from, to := place(outage.Start.Truncate(drawing.Step)), place(outage.End.Truncate(drawing.Step).Add(drawing.Step))
		drawing.Bands = append(drawing.Bands, chartBox{X: from, Width: to - from, Height: plotHeight})
	}
	every, layout := tickInterval(chart.To.Sub(chart.From))
	for t := chart.From.Truncate(every).Add(every); place(t) < 0.98 && len(drawing.Days) <= maxDayTicks; t = t.Add(every) {
		drawing.Days = append(drawing.Days, chartTick{place(t), t.UTC().Format(layout), len(drawing.Days)%2 == 1})
	}
	return drawing
}

func tickInterval(window time.Duration) (every time.Duration, layout string) {
	for _, every := range []time.Duration{time.Hour, 3 * time.Hour, 6 * time.Hour} {
		if window/every <= maxDayTicks {
			return every, "15:04"
		}
	}
	return (window/day/maxDayTicks + 1) * day, "Jan 2"
}

// roundUp returns the least round number that is at least n, and at least 1.
func roundUp(n int) int {
	unit := max(1, int(math.Pow10(len(fmt.Sprint(n))-1))/5)
	return max(1, (n+unit-1)/unit*unit)
}

// sparkline is a trend as one path, since a page has fifty of them.
type sparkline struct {
	Width int
	Path  string
}

func drawSpark(counts []int) sparkline {
	const step, height = 4, 22
	// A floor on the scale keeps one failure from looking like a spike.
	most := slices.Max(append([]int{3}, counts...))
	var path strings.Builder
	for i, n := range counts {
		if n > 0 {
			fmt.Fprintf(&path, "M%d %dv-%dh%dV%dz", i*step, height, max(3, n*height/most), step-1, height)
		}
	}
	return sparkline{len(counts)*step - 1, path.String()}
}
