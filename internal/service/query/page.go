package query

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// The sizes of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 500
)

// Page asks for one page of a list.
type Page struct {
	Limit  int    `query:"limit" doc:"Items on a page, up to 500. The default is 50."`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
}

// List is one page of a list.
type List[Item any] struct {
	Items      []Item `json:"items"`
	NextCursor string `json:"next_cursor,omitempty" doc:"Absent on the last page."`
	Total      int    `json:"total" doc:"Items on all pages."`
}

func (p Page) size() (int, error) {
	if p.Limit < 0 || p.Limit > MaxLimit {
		return 0, invalid("limit", "it must be between 1 and %d", MaxLimit)
	}
	return cmp.Or(p.Limit, DefaultLimit), nil
}

func badCursor() error {
	return invalid("cursor", "pass the next_cursor of an earlier page of this list, unchanged")
}

// pageOf cuts a page out of a ranked list, by offset.
func pageOf[Item any](all []Item, page Page) (List[Item], error) {
	start, end, err := page.bounds()
	return cutPage(all, len(all), start, end), err
}

// bounds returns the places in a ranked list at which a page starts and ends.
func (p Page) bounds() (start, end int, err error) {
	size, err := p.size()
	if err != nil {
		return 0, 0, err
	}
	offset, err := strconv.ParseInt(cmp.Or(p.Cursor, "0"), 10, 32)
	if err != nil || offset < 0 {
		return 0, 0, badCursor()
	}
	return int(offset), int(offset) + size, nil
}

// cutPage takes the first items of a list, at least as far as the page goes.
func cutPage[Item any](first []Item, total, start, end int) List[Item] {
	start, end = min(start, total), min(end, total)
	list := List[Item]{Items: orEmpty(first[start:end:end]), Total: total}
	if end < total {
		list.NextCursor = strconv.Itoa(end)
	}
	return list
}

// withItems returns the same page with its items in another form.
func withItems[From, To any](list List[From], items []To) List[To] {
	return List[To]{Items: orEmpty(items), NextCursor: list.NextCursor, Total: list.Total}
}

// orEmpty makes JSON show an empty list as [], not null.
func orEmpty[Item any](items []Item) []Item {
	if items == nil {
		return []Item{}
	}
	return items
}

// A run cursor names a place in time, so runs that arrive between two pages
// neither repeat nor hide an item. position counts within the run.
func runCursor(run *history.Run, position int) string {
	return fmt.Sprintf("%d_%d_%d", run.Started.UnixMicro(), run.ID, position)
}

// cursor is a parsed runCursor. Its zero value starts at the newest run.
type cursor struct {
	set      bool
	started  int64
	run      history.RunID
	position int
}

func parseCursor(text string) (c cursor, err error) {
	if c.set = text != ""; c.set {
		if _, err := fmt.Sscanf(text, "%d_%d_%d", &c.started, &c.run, &c.position); err != nil || c.position < 0 {
			return c, badCursor()
		}
	}
	return c, nil
}

// left returns the runs that are still to list, newest last, and the position to go on from in the last.
func (c cursor) left(runs []*history.Run) ([]*history.Run, int) {
	if !c.set {
		return runs, 0
	}
	end := sort.Search(len(runs), func(i int) bool { return runs[i].Started.UnixMicro() > c.started })
	for at := end - 1; at >= 0 && runs[at].Started.UnixMicro() == c.started; at-- {
		if runs[at].ID == c.run {
			return runs[:at+1], c.position
		}
	}
	return runs[:end], 0
}

// listing is the items of a list within one snapshot. Each is at a position of a run.
type listing[Item any] struct {
	// runs is oldest first, and holds none that has expired.
	runs []*history.Run
	// positions is how many a run has, and wanted says which hold an item. Without them each run is one item.
	positions func(*history.Run) int
	wanted    func(run *history.Run, position int) bool
	// item must keep no pointer into the snapshot.
	item func(run *history.Run, position int) Item
}

// each yields the items' places, newest run first, from a cursor on.
func (l listing[Item]) each(from cursor) iter.Seq2[*history.Run, int] {
	return func(yield func(*history.Run, int) bool) {
		runs, position := from.left(l.runs)
		for _, run := range slices.Backward(runs) {
			positions := 1
			if l.positions != nil {
				positions = l.positions(run)
			}
			for ; position < positions; position++ {
				if (l.wanted == nil || l.wanted(run, position)) && !yield(run, position) {
					return
				}
			}
			position = 0
		}
	}
}

func (l listing[Item]) count() (n int) {
	if l.wanted == nil && l.positions != nil {
		for _, run := range l.runs {
			n += l.positions(run)
		}
		return n
	}
	for range l.each(cursor{}) {
		n++
	}
	return n
}

// fill adds items to a page, and reports whether the page is complete.
func (l listing[Item]) fill(list *List[Item], from cursor, size int) bool {
	for run, position := range l.each(from) {
		if len(list.Items) == size {
			list.NextCursor = runCursor(run, position)
			return true
		}
		list.Items = append(list.Items, l.item(run, position))
	}
	return false
}

// uncounted is the counter of a list whose total need not cover the older weeks, which saves reading them all.
func uncounted() (counts, error) { return nil, nil }

// pageBack cuts a page out of a list that runs back through the whole range. The question must tell it from
// every other list. Without a counter, the older weeks' runs are read to count it.
func pageBack[Question comparable, Item any](in *scope, question Question, countOlder counter, page Page, listOf func(*scope) (listing[Item], error)) (list List[Item], err error) {
	size, err := page.size()
	if err != nil {
		return list, err
	}
	from, err := parseCursor(page.Cursor)
	if err != nil {
		return list, err
	}
	newest, err := listOf(in)
	if err != nil {
		return list, err
	}
	if countOlder == nil {
		countOlder = func() (counts, error) {
			return countByReading(in, question, func(week *scope) (int, error) {
				older, err := listOf(week)
				return older.count(), err
			})
		}
	}
	inWeek, err := countOlder()
	if err != nil {
		return list, err
	}
	list.Items, list.Total = []Item{}, recall(in, question, len(newest.runs), newest.count)
	full := newest.fill(&list, from, size)
	for _, stretch := range in.older {
		for _, week := range stretch.weeks {
			if list.Total += inWeek[week]; full || inWeek != nil && inWeek[week] == 0 || from.set && week.Start().UnixMicro() > from.started {
				continue
			}
			part, err := in.week(stretch, week)
			if err != nil {
				return list, err
			}
			older, err := listOf(part)
			if err != nil {
				return list, err
			}
			full = older.fill(&list, from, size)
		}
	}
	return list, nil
}

// pageThrough cuts a page out of runs that come oldest first, and lists it newest first.
func pageThrough(runs []*history.Run, page Page) (list List[*history.Run], err error) {
	size, err := page.size()
	if err != nil {
		return list, err
	}
	from, err := parseCursor(page.Cursor)
	listing[*history.Run]{runs: runs, item: func(run *history.Run, _ int) *history.Run { return run }}.fill(&list, from, size)
	list.Total = len(runs)
	return list, err
}
