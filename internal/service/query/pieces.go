package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/health"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// An older week is also stored in pieces of a few jobs each, with their final verdicts. Filters have too many
// combinations for totals, but one on runs then reads only the jobs that it can pass, and judges nothing.

// pieceWeight is small enough for one job's filter, and large enough that a platform's unpacks few.
const pieceWeight = 5000

// piece is some jobs' runs of one week.
type piece struct {
	// records is as in a segment, without what no count needs. runs is in the same order.
	records []byte
	runs    []finalRun
	outages []pieceOutage
}

type finalRun struct {
	verdicts []byte
	infra    bool
}

// pieceOutage is one of the week's, with its place among those and its failures in one piece.
type pieceOutage struct {
	Outage
	place    int
	failures []history.FailureID
}

func (p *piece) Code(c *segment.Coder) {
	segment.Bytes(c, &p.records)
	segment.List(c, &p.runs, func(run *finalRun) {
		segment.Bytes(c, &run.verdicts)
		segment.Flags(c, &run.infra)
	})
	segment.List(c, &p.outages, func(outage *pieceOutage) {
		outage.code(c)
		segment.Int(c, &outage.place)
		segment.List(c, &outage.failures, func(id *history.FailureID) { segment.Int(c, id) })
	})
}

// pieceList says what each of a week's pieces holds. It is stored as subject 0, and they from 1.
type pieceList []pieceContents

type pieceContents struct {
	kinds    []runKind
	payloads []string
}

type runKind struct{ job, repo, branch, platform, release string }

func (l *pieceList) Code(c *segment.Coder) {
	segment.List(c, (*[]pieceContents)(l), func(has *pieceContents) {
		segment.List(c, &has.kinds, func(k *runKind) { segment.Name(c, &k.job, &k.repo, &k.branch, &k.platform, &k.release) })
		segment.List(c, &has.payloads, func(payload *string) { segment.Name(c, payload) })
	})
}

// wantedBy returns the subjects of the pieces in which a run may pass a filter without times.
func (l *pieceList) wantedBy(f history.Filter) (subjects []int64) {
	run := &history.Run{Record: &history.Record{Run: ci.Run{Payload: f.Payload}}}
	for i, has := range *l {
		if (f.Payload == "" || slices.Contains(has.payloads, f.Payload)) && slices.ContainsFunc(has.kinds, func(k runKind) bool {
			run.Job, run.Repo, run.Branch, run.Info.Platform, run.Info.Release = k.job, k.repo, k.branch, k.platform, k.release
			return f.HasRun(run)
		}) {
			subjects = append(subjects, int64(i+1))
		}
	}
	return subjects
}

// writePieces adds those of an older week, and their list.
func (in *scope) writePieces(coder *segment.Coder, totals []store.WeekTotal) ([]store.WeekTotal, error) {
	var list pieceList
	standings, byInfra, outages := health.Standings(in.Snapshot), in.window.failedByInfra(), slicex.Map(in.Outages, newOutage)
	for _, runs := range cutIntoPieces(in.Jobs) {
		var one piece
		var err error
		if one.records, err = segment.Encode(slicex.Map(runs, bareRecord)); err != nil {
			return nil, err
		}
		kinds, payloads, has := map[runKind]bool{}, map[string]bool{}, map[*history.Run]bool{}
		for _, run := range runs {
			one.runs = append(one.runs, finalRun{run.FinalVerdicts(standings), byInfra(run)})
			kinds[runKind{run.Job, run.Repo, run.Branch, run.Info.Platform, run.Info.Release}], payloads[run.Payload], has[run] = true, true, true
		}
		for place, found := range in.Outages {
			if own := found.Failures.Only(func(f history.Failure) bool { return has[f.Run] }); found.Marked == nil && own.Len() > 0 {
				one.outages = append(one.outages, pieceOutage{outages[place], place, slicex.Map(slices.Collect(own.All()), history.Failure.ID)})
			}
		}
		list = append(list, pieceContents{slices.Collect(maps.Keys(kinds)), slices.Collect(maps.Keys(payloads))})
		totals = append(totals, store.WeekTotal{Kind: ofPieces, Subject: int64(len(list)), Body: coder.Write(&one)})
	}
	return append(totals, store.WeekTotal{Kind: ofPieces, Body: coder.Write(&list)}), nil
}

// cutIntoPieces keeps a job's runs together, and the jobs of a platform and a release close.
func cutIntoPieces(jobs [][]*history.Run) (pieces [][]*history.Run) {
	weight, platform := 0, ""
	for _, runs := range slices.SortedFunc(slices.Values(jobs), func(x, y []*history.Run) int {
		a, b := x[0], y[0]
		return cmp.Or(cmp.Compare(a.Info.Platform, b.Info.Platform), cmp.Compare(a.Info.Release, b.Info.Release), cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Job, b.Job))
	}) {
		if pieces == nil || weight >= pieceWeight || runs[0].Info.Platform != platform {
			pieces, weight, platform = append(pieces, nil), 0, runs[0].Info.Platform
		}
		pieces[len(pieces)-1] = append(pieces[len(pieces)-1], runs...)
		weight += segment.Summarise(slicex.Map(runs, func(run *history.Run) *history.Record { return run.Record })).Weight
	}
	return pieces
}

// bareRecord has no address, which also keeps that of a deleted run out of the totals. Its path only holds its place in the order.
func bareRecord(run *history.Run) *history.Record {
	bare := segment.Expire(run.Record)
	bare.Expired, bare.Children = run.Expired, nil
	bare.Source, bare.BuildID, bare.URL, bare.Path = "", "", "", fmt.Sprintf("%07d", run.Index)
	return bare
}
