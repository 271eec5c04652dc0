package query

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/bug"
	"github.com/flotsam-ci/flotsam/internal/history/segment"
)

// Whatever changes a bug's links stores how they stood, since counting it again without that change could take all of history.

// standingBugs is each audience's board from just before a change.
type standingBugs struct {
	service  *Service
	curation history.Curation
	boards   map[bool]*bugBoard
}

func (s *Service) standingBugs(ctx context.Context) (*standingBugs, error) {
	present, err := s.view(ctx, maxStale)
	if err != nil {
		return nil, err
	}
	before := &standingBugs{s, present.curation, map[bool]*bugBoard{}}
	for _, v := range s.audiences(present.edition) {
		if before.boards[v.public], err = v.board(ctx); err != nil {
			return nil, err
		}
	}
	return before, nil
}

func (before *standingBugs) keep(ctx context.Context, until time.Time, changes func(*bugBoard, knownBug) bool) (err error) {
	for public, board := range before.boards {
		formers := map[int64]bug.Former{}
		for _, known := range board.bugs {
			if !known.state.Counting && changes(board, known) {
				reached := known.state.Milestones
				fix := bug.FormerFix{Fix: known.Fix, UpdatedAt: known.UpdatedAt, Verified: reached.Verified, Recurred: reached.Recurred}
				formers[known.ID] = bug.Former{FormerFix: fix, Showings: known.state.Showings}
			}
		}
		err = errors.Join(err, before.service.store.SaveFormerBugs(ctx, public, until, formers))
	}
	return err
}

// BeforeEdit stores how a bug stands, if the edit that is about to be stored changes its match or its fix.
func (s *Service) BeforeEdit(ctx context.Context, edited *history.Bug) error {
	before, err := s.standingBugs(ctx)
	if err != nil {
		return err
	}
	return before.keep(ctx, s.Now(), func(board *bugBoard, known knownBug) bool {
		return known.ID == edited.ID && board.list.stamps[known.ID] != stampOfBug(edited)
	})
}

// keepCorrected stores the bugs that the corrections since then can change.
func (before *standingBugs) keepCorrected(ctx context.Context) error {
	if len(before.boards[false].bugs) == 0 {
		return nil
	}
	after, err := before.service.load(ctx, 0)
	if err != nil {
		return err
	}
	v, changed := before.service.present(after.edition, false), changedRuns{judged: map[ci.GroupID]bool{}, merged: map[ci.GroupID]bool{}}
	var until time.Time
	for i, c := range v.curation.Corrections {
		switch known := before.curation.Corrections; {
		case i >= len(known):
			until = c.At
		case c.UndoneAt != nil && known[i].UndoneAt == nil:
			until = *c.UndoneAt
		default:
			continue
		}
		if err := changed.add(ctx, v, &c); err != nil {
			return err
		}
	}
	return before.keep(ctx, until, changed.bearsOn)
}

// changedRuns is what some corrections change.
type changedRuns struct {
	// judged holds the groups whose failures can get other verdicts, and merged those that get other parts.
	judged, merged map[ci.GroupID]bool
	renamed        []history.Test
}

func (changed *changedRuns) add(ctx context.Context, v *view, c *history.Correction) error {
	for _, id := range v.overlay.Touched(c) {
		if changed.judged[id] = true; c.Merge != nil {
			changed.merged[id] = true
		}
	}
	switch {
	case c.Alias != nil:
		ids := roaring.New()
		for _, id := range [...]history.TestID{v.overlay.CurrentTest(c.Alias.Old), v.overlay.CurrentTest(c.Alias.New)} {
			for _, named := range slices.Concat(v.overlay.FormerTests(id), []history.TestID{id}) {
				ids.Add(uint32(named))
			}
		}
		tests, err := v.service.store.Tests(ctx, ids)
		changed.renamed = append(changed.renamed, tests...)
		return err
	case c.Outage != nil:
		return changed.addOutage(ctx, v, c.Outage)
	}
	return nil
}

func (changed *changedRuns) addOutage(ctx context.Context, v *view, outage *history.MarkedOutage) error {
	// A run's day is that of its start.
	days := slicex.Filter(v.between(segment.DayOf(outage.Start)-segment.Week, segment.DayOf(outage.End)+1),
		func(day segment.Summary) bool { return !day.LastFinished.Before(outage.Start) })
	loaded, err := v.segments.Load(ctx, days)
	if err != nil {
		return err
	}
	for _, day := range loaded {
		for _, record := range day.Records {
			if !outage.Overlaps(record.Started, record.Finished) {
				continue
			}
			for _, row := range record.Stored {
				changed.judged[v.overlay.CurrentGroup(record.Dictionary.Groups[row.Group])] = true
			}
		}
	}
	return nil
}

func (changed *changedRuns) bearsOn(board *bugBoard, known knownBug) bool {
	groups := changed.merged
	if bug.FollowsLabels(known.Bug) {
		groups = changed.judged
	}
	for _, ids := range [...][]ci.GroupID{{known.Match.Group}, known.Groups, known.state.Causes, known.state.Strays, board.pasts.ByID[known.ID].Matched} {
		if slices.ContainsFunc(ids, func(id ci.GroupID) bool { return groups[id] }) {
			return true
		}
	}
	return slices.ContainsFunc(changed.renamed, func(test history.Test) bool {
		return strings.HasSuffix(signature.TestName(known.Match.Test), test.Name)
	})
}
