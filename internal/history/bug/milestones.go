package bug

import (
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// Milestones says when a fix came to each state, so that a past moment's takes no counting. A zero time is never.
type Milestones struct {
	// Verified is when the fix had its clean runs, none of them from before the cause last showed in a run without it.
	Verified, Recurred time.Time
	// Clean counts such runs so far.
	Clean int
}

// StateAt returns the state of a fix at a moment after it was claimed.
func (m Milestones) StateAt(moment time.Time) history.FixState {
	switch reached := func(at time.Time) bool { return !at.IsZero() && at.Before(moment) }; {
	case reached(m.Recurred):
		return history.Recurred
	case reached(m.Verified):
		return history.Verified
	}
	return history.Verifying
}

// Milestones returns those of all days, the snapshot's included.
func (e *Evidence) Milestones() Milestones {
	m, runs := e.Past.Milestones, e.runs()
	if runs.shownUnfixed {
		m.Verified, m.Clean = time.Time{}, 0
	}
	if left := max(1, runs.NeededRuns-m.Clean); m.Verified.IsZero() && left <= len(runs.clean) && !e.Past.Missing {
		m.Verified = lastFinished(runs.clean[:left])
	}
	if m.Clean += len(runs.clean); m.Recurred.IsZero() && e.Recurrences.Len() > 0 {
		first := 1
		for !e.recurs(e.Recurrences.Slice(0, first)) {
			first++
		}
		m.Recurred = e.Recurrences.At(first - 1).Run.Finished
	}
	return m
}

func lastFinished(runs []*history.Run) time.Time {
	return slices.MaxFunc(runs, func(a, b *history.Run) int { return a.Finished.Compare(b.Finished) }).Finished
}
