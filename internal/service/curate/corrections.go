package curate

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// maxOutage keeps a slip in a date from raising the verdicts of months.
const maxOutage = 14 * 24 * time.Hour

// RelabelGroups sets the label of every failure in the groups, past and future.
func (s *Service) RelabelGroups(ctx context.Context, by By, ids []ci.GroupID, label ci.Label) ([]history.Correction, error) {
	if err := checkLabel(label); err != nil {
		return nil, err
	}
	groups, err := s.selectGroups(ctx, ids)
	if err != nil {
		return nil, err
	}
	rows, err := s.rowsOf(ctx, groups)
	if err != nil {
		return nil, err
	}
	drafts := slicex.Map(groups.ids, func(id ci.GroupID) history.Correction {
		return draft(history.Change{Relabel: &history.Relabel{Label: label, Group: id}},
			"Changed the label of the cause %s from %s to %s.", quoted(rows[id].Summary), labelWords(rows[id].Label), labelWords(label))
	})
	return s.relabel(ctx, by, by.act("correct label", "groups %v to %s", groups.ids, label), groups, drafts)
}

// RelabelFailure sets a failure's label and, unless only is set, that of later
// failures of the same test with the same cause. A wrapper stands for what is inside it.
func (s *Service) RelabelFailure(ctx context.Context, by By, id history.FailureID, label ci.Label, only bool) (history.Correction, error) {
	if err := checkLabel(label); err != nil {
		return history.Correction{}, err
	}
	failure, err := s.q.Failure(ctx, id)
	if err == nil && failure.Wraps != 0 {
		failure, err = s.q.Failure(ctx, failure.Wraps)
	}
	if err != nil {
		return history.Correction{}, err
	}
	groups, err := s.selectGroups(ctx, []ci.GroupID{failure.GroupID})
	if err != nil {
		return history.Correction{}, err
	}
	reach := ", and of its later failures with that cause"
	if only {
		reach = ""
	}
	one := draft(history.Change{Relabel: &history.Relabel{
		Label: label, Group: failure.GroupID, Failure: failure.ID, Only: only, Test: failure.TestID, From: failure.InRun.Started.UTC(),
	}}, "Changed the label of %s in %s #%s%s, from %s to %s.", quoted(failure.Test), failure.Job, failure.BuildID, reach, labelWords(failure.Label), labelWords(label))
	return Single(s.relabel(ctx, by, by.act("correct label", "failure %d to %s", failure.ID, label), groups, []history.Correction{one}))
}

func checkLabel(label ci.Label) error {
	if !label.Valid() {
		return invalid("label", "%q is not a label; the labels are %v", label, ci.Labels)
	}
	return nil
}

// relabel stores one change for each of the groups, in their order.
func (s *Service) relabel(ctx context.Context, by By, act store.Act, groups selection, drafts []history.Correction) ([]history.Correction, error) {
	return s.correct(ctx, by, act, func(e *store.Edit, note string, inForce []history.Correction) (made []history.Correction, err error) {
		var missing []history.Correction
		for i, wanted := range drafts {
			// A second copy would outlast the undoing of the first.
			last := selection{groups.ids[i : i+1], groups.current}.newest(inForce)
			if last != nil && reflect.DeepEqual(last.Change, wanted.Change) && (note == "" || note == last.Note) {
				made = append(made, *last)
			} else {
				missing = append(missing, wanted)
			}
		}
		if len(missing) == 0 {
			return made, nil
		}
		if err := groups.checkCorrections(by, inForce); err != nil {
			return nil, err
		}
		added, err := e.AddCorrections(ctx, by.Actor, note, missing)
		return append(made, added...), err
	})
}

// MergeGroups makes groups aliases of another. Their ids keep working. by.Seen is about ids, not into.
func (s *Service) MergeGroups(ctx context.Context, by By, ids []ci.GroupID, into ci.GroupID) ([]history.Correction, error) {
	all, err := s.selectGroups(ctx, append(slices.Clip(ids), into))
	if err != nil {
		return nil, err
	}
	asked, err := s.selectGroups(ctx, ids)
	if err != nil {
		return nil, err
	}
	rows, err := s.rowsOf(ctx, all)
	if err != nil {
		return nil, err
	}
	into = all.current(into)
	merged := slicex.Filter(all.ids, func(id ci.GroupID) bool { return id != into })
	act := by.act("merge groups", "groups %v into %s", merged, into)
	return s.correct(ctx, by, act, func(e *store.Edit, note string, inForce []history.Correction) ([]history.Correction, error) {
		earlier := slicex.Filter(inForce, func(c history.Correction) bool {
			return c.Merge != nil && slices.Contains(ids, c.Merge.Group) && all.current(c.Merge.Into) == into
		})
		merged = slicex.Filter(merged, func(id ci.GroupID) bool {
			return !slices.ContainsFunc(earlier, func(c history.Correction) bool { return c.Merge.Group == id })
		})
		switch {
		case len(merged) == 0 && len(earlier) == 0:
			return nil, invalid("into", "those are one group already")
		case len(merged) == 0:
			return earlier, nil
		}
		if err := asked.checkCorrections(by, inForce); err != nil {
			return nil, err
		}
		added, err := e.AddCorrections(ctx, by.Actor, note, slicex.Map(merged, func(id ci.GroupID) history.Correction {
			return draft(history.Change{Merge: &history.Merge{Group: id, Into: into}}, "Merged the cause %s into %s.", quoted(rows[id].Summary), quoted(rows[into].Summary))
		}))
		if err != nil {
			return nil, err
		}
		return added, joinAssignments(ctx, e, all, into, added)
	})
}

// joinAssignments wakes a merged group as soon as any part would have, and lets it keep an owner that any part has.
func joinAssignments(ctx context.Context, e *store.Edit, parts selection, into ci.GroupID, merges []history.Correction) error {
	assignments, err := e.Assignments(ctx, parts.current)
	if err != nil {
		return err
	}
	wakes := func(id ci.GroupID) (at time.Time) {
		if until := assignments[id].SnoozedUntil; until != nil {
			at = *until
		}
		return at
	}
	first := slices.MinFunc(parts.ids, func(a, b ci.GroupID) int { return wakes(a).Compare(wakes(b)) })
	for _, part := range parts.ids {
		if part == first || wakes(part).IsZero() {
			continue
		}
		// The group that lives on gets its snooze back once the part that woke it is split off.
		splits := part
		if part == into {
			splits = first
		}
		merge := merges[max(0, slices.IndexFunc(merges, func(c history.Correction) bool { return c.Merge.Group == splits }))]
		if err := e.Wake(ctx, func(id ci.GroupID) bool { return parts.current(id) == part }, merge.ID); err != nil {
			return err
		}
	}
	return e.ForgetRelease(ctx, into)
}

// AliasTest says that a test was renamed, so that its history continues under the new name.
func (s *Service) AliasTest(ctx context.Context, by By, old, renamed history.TestID) (history.Correction, error) {
	var current [2]*history.Test
	for i, id := range []history.TestID{old, renamed} {
		test, err := s.q.CurrentTest(ctx, id)
		if err != nil {
			return history.Correction{}, err
		}
		current[i] = test
	}
	act := by.act("alias test", "test %d to test %d", old, renamed)
	if current[0].ID != current[1].ID {
		return s.correctOnce(ctx, by, act, draft(history.Change{Alias: &history.Alias{Old: old, New: renamed}},
			"Continued the history of the test %s under its new name, %s.", quoted(current[0].Name), quoted(current[1].Name)))
	}
	// Once joined, the former name stands for the new test too, so a form that is sent twice ends here.
	return Single(s.correct(ctx, by, act, func(_ *store.Edit, _ string, inForce []history.Correction) ([]history.Correction, error) {
		if last := len(inForce) - 1; last >= 0 && inForce[last].Alias != nil && inForce[last].Alias.New == renamed &&
			inForce[last].Actor == by.Actor && justMade(inForce[last]) {
			return inForce[last:], nil
		}
		return nil, invalid("new", "those are one test already")
	}))
}

// MarkOutage records a time in which the infrastructure was down.
func (s *Service) MarkOutage(ctx context.Context, by By, outage history.MarkedOutage) (history.Correction, error) {
	if err := checkOutage(outage); err != nil {
		return history.Correction{}, err
	}
	outage.Start, outage.End = outage.Start.UTC(), outage.End.UTC()
	act := by.act("mark outage", "%s to %s", outage.Start.Format(time.RFC3339), outage.End.Format(time.RFC3339))
	jobs := "every job"
	if outage.Jobs != "" {
		jobs = "the jobs that match " + quoted(outage.Jobs)
	}
	const minute = "2006-01-02 15:04"
	return s.correctOnce(ctx, by, act, draft(history.Change{Outage: &outage},
		"Marked an outage of %s, from %s to %s UTC.", jobs, outage.Start.Format(minute), outage.End.Format(minute)))
}

func checkOutage(outage history.MarkedOutage) error {
	switch {
	case !ci.Plausible(outage.Start):
		return invalid("start", "give the time at which the outage began")
	case !outage.End.After(outage.Start):
		return invalid("end", "it must be later than the start")
	case outage.End.Sub(outage.Start) > maxOutage:
		return invalid("end", "an outage can last 14 days at most")
	case len(outage.Jobs) > maxJobPattern:
		return invalid("jobs", "the limit is %d bytes", maxJobPattern)
	case strings.ContainsRune(outage.Jobs, 0):
		return invalid("jobs", "it holds a NUL character")
	}
	if _, err := regexp.Compile(outage.Jobs); err != nil {
		return invalid("jobs", "%v", err)
	}
	return nil
}

func draft(change history.Change, summary string, args ...any) history.Correction {
	return history.Correction{Change: change, Summary: fmt.Sprintf(summary, args...)}
}

func justMade(c history.Correction) bool { return time.Since(c.At) < doubleClick }

func quoted(text string) string { return "“" + ci.Shorten(text, maxName) + "”" }

// correctOnce stores a change, unless the same is in force.
func (s *Service) correctOnce(ctx context.Context, by By, act store.Act, wanted history.Correction) (history.Correction, error) {
	return Single(s.correct(ctx, by, act, func(e *store.Edit, note string, inForce []history.Correction) ([]history.Correction, error) {
		if same := slicex.Filter(inForce, func(c history.Correction) bool { return reflect.DeepEqual(c.Change, wanted.Change) }); len(same) > 0 {
			return same, nil
		}
		return e.AddCorrections(ctx, by.Actor, note, []history.Correction{wanted})
	}))
}

// corrector returns the corrections that hold a change, and stores those that are missing.
type corrector func(e *store.Edit, note string, inForce []history.Correction) ([]history.Correction, error)

func (s *Service) correct(ctx context.Context, by By, act store.Act, apply corrector) (made []history.Correction, err error) {
	note, err := typed("note", by.Note, maxNote)
	if err != nil {
		return nil, err
	}
	err = s.editHistory(ctx, act, func(e *store.Edit) error {
		inForce, err := e.Corrections(ctx)
		if err == nil {
			made, err = apply(e, note, inForce)
		}
		return err
	})
	return made, err
}

// editHistory makes the writer wait while history takes the change in, so that no reader has to.
func (s *Service) editHistory(ctx context.Context, act store.Act, change func(*store.Edit) error) error {
	return s.q.Apply(ctx, func() error { return s.store.Edit(ctx, act, change) })
}

// Single returns the one correction that a change to one subject makes.
func Single(corrections []history.Correction, err error) (history.Correction, error) {
	if err != nil {
		return history.Correction{}, err
	}
	return corrections[0], nil
}

// Undo takes a correction out of force and keeps its record.
func (s *Service) Undo(ctx context.Context, by By, id int64) (undone history.Correction, err error) {
	err = s.editHistory(ctx, by.act("undo correction", "correction %d", id), func(e *store.Edit) (err error) {
		undone, err = e.UndoCorrection(ctx, by.Actor, id)
		return err
	})
	return undone, err
}
