package query

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/health"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// olderTests is how each test fared in older weeks, in the order of their ids.
type olderTests []olderTest

type olderTest struct {
	ID history.TestID
	health.Tally
	// Labels has a bit for the label of each of its failures.
	Labels uint8
	// Own counts its own failures and flakes by day. Last is the newest, which is 0 if retention took it.
	Own        dayCounts
	Last       history.FailureID
	LastFailed int64
}

// dayCounts holds pairs of a day and a count, as varints: a year of all tests' would take tens of megabytes otherwise.
type dayCounts []byte

func (d dayCounts) with(day segment.Day, count int) dayCounts {
	return binary.AppendUvarint(binary.AppendUvarint(d, uint64(day)), uint64(count))
}

func (d dayCounts) each(yield func(day segment.Day, count int) bool) {
	for reader := bytes.NewReader(d); ; {
		day, _ := binary.ReadUvarint(reader)
		if count, err := binary.ReadUvarint(reader); err != nil || !yield(segment.Day(day), int(count)) {
			return
		}
	}
}

func (t *olderTests) add(older *olderTests) {
	known, at := len(*t), 0
	for _, more := range *older {
		for at < known && (*t)[at].ID < more.ID {
			at++
		}
		if at == known || (*t)[at].ID != more.ID {
			more.Own = slices.Clip(more.Own)
			*t = append(*t, more)
			continue
		}
		sum := &(*t)[at]
		if sum.LastFailed == 0 {
			sum.Last, sum.LastFailed = more.Last, more.LastFailed
		}
		sum.Tally, sum.Labels, sum.Own = sum.Plus(more.Tally), sum.Labels|more.Labels, append(sum.Own, more.Own...)
	}
	if known > 0 && len(*t) > known {
		slices.SortFunc(*t, func(a, b olderTest) int { return cmp.Compare(a.ID, b.ID) })
	}
}

// of returns the zero value for a test that did not run.
func (t *olderTests) of(id history.TestID) olderTest {
	if at := sort.Search(len(*t), func(i int) bool { return (*t)[i].ID >= id }); at < len(*t) && (*t)[at].ID == id {
		return (*t)[at]
	}
	return olderTest{}
}

func (t *olderTests) weight() (weight int) {
	for _, test := range *t {
		weight += 2 + len(test.Own)/100
	}
	return weight
}

func labelBit(label ci.Label) uint8 { return 1 << slices.Index(ci.Labels[:], label) }

var testSums = keptSum[olderTests, *olderTests]{"tests", sumUpTests}

func sumUpTests(week *scope) *olderTests {
	all, counted := make(olderTests, 0, week.Len()), health.In(week.Snapshot, week.filter)
	for number := range week.Len() {
		id := week.Numbered(number + 1).ID
		test := olderTest{ID: id, Tally: counted.Tally(id)}
		if test.Listed() == 0 {
			continue
		}
		for failure := range week.Within(&week.filter, week.FailuresOfTest(id)) {
			test.Labels |= 1 << failure.LabelIndex()
		}
		for failure := range counted.OwnFailures(id) {
			test.Last, test.LastFailed = keptID(failure), failure.Run.Finished.UnixMicro()
		}
		for _, day := range talliesByDay(counted.OwnFailures(id)) {
			test.Own = test.Own.with(day.of, int(day.n))
		}
		all = append(all, test)
	}
	return &all
}

// keptID returns a failure's id, or 0 if retention has taken it.
func keptID(failure history.Failure) history.FailureID {
	if failure.Run.Expired {
		return 0
	}
	return failure.ID()
}

// testTable is how the tests fared over the whole range.
type testTable struct {
	*health.Table
	// older is for one request. The table that is kept leaves it to the cache, which can drop it.
	older []*olderTests
	// names has no runs. It looks tests up by name.
	names *history.Snapshot
}

func (in *scope) tests() (*testTable, error) {
	type tableKey struct{}
	all := in.withoutFailureFilter()
	table, err := remember(all, tableKey{}, func() (*testTable, error) { return all.newTestTable(health.In(in.Snapshot, in.filter)) })
	if err != nil {
		return nil, err
	}
	withOlder := *table
	withOlder.older, err = testSums.over(all)
	return &withOlder, err
}

func (in *scope) newTestTable(recent *health.Health) (*testTable, error) {
	table := &testTable{names: in.Snapshot}
	older, err := testSums.over(in)
	if err != nil {
		return nil, err
	}
	missing := roaring.New()
	for _, tests := range older {
		for i := range *tests {
			if id := (*tests)[i].ID; in.Test(id) == nil {
				missing.Add(uint32(id))
			}
		}
	}
	if !missing.IsEmpty() {
		more, err := in.view.service.store.Tests(in.ctx, missing)
		if err != nil {
			return nil, err
		}
		table.names = in.Judge(nil, in.With(more))
	}
	var earlier []health.Tally
	if len(older) > 0 {
		earlier = make([]health.Tally, table.names.Len()+1)
	}
	for _, tests := range older {
		for _, test := range *tests {
			if number := table.names.Number(test.ID); number > 0 {
				earlier[number] = earlier[number].Plus(test.Tally)
			}
		}
	}
	table.Table = health.NewTable(table.names.Catalog, recent, earlier)
	return table, nil
}
