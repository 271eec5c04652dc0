package query

import (
	"errors"
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// beyondPieces is what some pieces' runs owe to the rest of their week.
type beyondPieces struct {
	runs    map[history.RunID]finalRun
	outages []pieceOutage
}

// outagesIn returns those that hit a run within a scope's filter, newest first.
func (b *beyondPieces) outagesIn(in *scope) []Outage {
	hit := slicex.Filter(b.outages, func(outage pieceOutage) bool {
		return slices.ContainsFunc(outage.failures, func(id history.FailureID) bool { return in.Failure(id).Exists() && in.lists(in.Failure(id)) })
	})
	slices.SortFunc(hit, func(a, b pieceOutage) int { return b.place - a.place })
	hit = slices.CompactFunc(hit, func(a, b pieceOutage) bool { return a.place == b.place })
	return slicex.Map(hit, func(outage pieceOutage) Outage { return outage.Outage })
}

// weekToCount is week for sums and totals. It may lack runs that the filter does not pass, and every run's address.
func (in *scope) weekToCount(of stretch, week segment.Day) (*scope, error) {
	if onRuns(of.filter) == (history.Filter{}) && of.filter.Label == "" && of.filter.SIG == "" {
		return in.week(of, week)
	}
	one := stretch{weeks: []segment.Day{week}, stamps: of.stamps[slices.Index(of.weeks, week):], filter: onRuns(of.filter)}
	totals, err := in.storedWeeks(one, ofPieces, []int64{0})
	if err != nil {
		return nil, err
	}
	var found *window
	if lists, _ := decodeWeek[pieceList](totals[week]); lists[0] != nil {
		wanted := lists[0].wantedBy(one.filter)
		if found, err = in.view.inRoom(in.ctx, len(wanted)*pieceWeight, func() (*window, error) { return in.readPieces(one, wanted) }); err != nil {
			return nil, err
		}
	}
	if found == nil {
		return in.week(of, week)
	}
	return in.on(found, of.filter), nil
}

// readPieces returns the filter's jobs in some pieces of a stretch's one week, or nil unless those are current and whole.
func (in *scope) readPieces(one stretch, wanted []int64) (*window, error) {
	v, week := in.view, one.weeks[0]
	totals, err := in.storedWeeks(one, ofPieces, wanted)
	pieces, current := decodeWeek[piece](totals[week])
	records, beyond, whole := openPieces(slices.Collect(maps.Values(pieces)))
	if err != nil || !current || !whole || len(pieces) != len(wanted) {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(record *history.Record) bool { return !one.filter.HasJob(record.Job) })
	if err := v.segments.Complete(in.ctx, records); err != nil {
		return nil, err
	}
	found, err := v.windowFrom(in.ctx, week, week+segment.Week, []*segment.Segment{{Records: records}}, func(records []*history.Record, tests history.Catalog) *history.Snapshot {
		return v.overlay.WithFinal(records, tests, func(id history.RunID) []byte { return beyond.runs[id].verdicts })
	})
	if err == nil {
		found.beyond = beyond
	}
	return found, err
}

// openPieces reports whether they were whole.
func openPieces(pieces []*piece) (all []*history.Record, beyond *beyondPieces, whole bool) {
	records, errs := make([][]*history.Record, len(pieces)), make([]error, len(pieces))
	history.Each(len(pieces), 1, func(i int) { records[i], errs[i] = segment.Decode(pieces[i].records) })
	all = slices.Concat(records...)
	beyond = &beyondPieces{runs: make(map[history.RunID]finalRun, len(all))}
	for i, one := range pieces {
		if len(records[i]) != len(one.runs) {
			return nil, nil, false
		}
		for at, record := range records[i] {
			beyond.runs[record.ID] = one.runs[at]
		}
		beyond.outages = append(beyond.outages, one.outages...)
	}
	return all, beyond, errors.Join(errs...) == nil
}
