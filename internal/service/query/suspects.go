package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/history/suspect"
	"github.com/flotsam-ci/flotsam/internal/store"
)

const (
	// maxLookedAhead is how many incidents, the newest first, get their suspects before anyone asks.
	maxLookedAhead = 200
	// maxWithFiles bounds the changes of one range whose files are read, each at a request's cost.
	maxWithFiles = 400
	// evidenceGroups is how many of an incident's groups give the evidence.
	evidenceGroups = 4
	maxTrace       = 64 << 10
)

// Suspects is the changes that may have brought an incident in.
type Suspects struct {
	Suspects []suspect.Suspect `json:"suspects" doc:"The likeliest first. Empty where no change is suspected."`
	Changes  int               `json:"changes" doc:"Changes between the last good run and the first bad one."`
	Pending  bool              `json:"suspects_pending,omitempty" doc:"The changes are still being read."`
	Note     string            `json:"suspects_note,omitempty" doc:"Why there is no suspect, or what could not be read."`
}

func noSuspects(note string) Suspects { return Suspects{Suspects: []suspect.Suspect{}, Note: note} }

// suspectsKey holds all that an answer depends on.
type suspectsKey struct {
	examples  [evidenceGroups]history.FailureID
	good, bad history.RunID
	// latest is the code up to which reverts are looked for.
	latest      string
	failedAlike int
}

// onset is where an incident began, and what that shows.
type onset struct {
	lastGood, firstBad *history.Run
	pattern            incident.Pattern
	sudden             bool

	// The rest is what its suspects are looked up by. It holds no pointer into a snapshot.
	key               suspectsKey
	good, bad, latest ci.Run
	failedAlike       []ci.PullRef
}

func onsetOf(snapshot *history.Snapshot, of *incident.Incident) *onset {
	type onsetKey int
	return history.MemoDetail(snapshot, onsetKey(of.Index), func() *onset {
		tracks := incident.Tracks(snapshot, of)
		o := &onset{pattern: incident.PatternOf(snapshot, tracks), sudden: incident.Sudden(tracks)}
		if o.lastGood, o.firstBad = incident.Onset(snapshot, tracks); o.lastGood == nil {
			return o
		}
		track := tracks[slices.IndexFunc(tracks, func(t incident.Track) bool { return t.FirstBad == o.firstBad })]
		o.good, o.bad, o.latest, o.failedAlike = o.lastGood.Run, o.firstBad.Run, track.Latest.Run, pullsFailedAlike(of, o.firstBad)
		o.key = suspectsKey{good: o.lastGood.ID, bad: o.firstBad.ID, latest: o.latest.Payload + o.latest.Commit, failedAlike: len(o.failedAlike)}
		for i, member := range of.Members[:min(len(of.Members), evidenceGroups)] {
			if example := history.Find(member.Failures.All(), func(f history.Failure) bool { return f.Blocks() && !f.Consequence && !f.Run.Expired }); example.Exists() {
				o.key.examples[i] = example.ID()
			}
		}
		return o
	})
}

// pullsFailedAlike returns the pull requests that had the cause before merged code did.
// Where many had it, it is no one's own.
func pullsFailedAlike(of *incident.Incident, firstBad *history.Run) (pulls []ci.PullRef) {
	const most = 2
	for _, member := range of.Causes() {
		for failure := range member.Failures.All() {
			pull, isPull := failure.Run.Pull()
			pull.Repo = strings.ToLower(pull.Repo)
			if isPull && failure.Run.Started.Before(firstBad.Started) && !slices.Contains(pulls, pull) {
				if pulls = append(pulls, pull); len(pulls) > most {
					return nil
				}
			}
		}
	}
	return pulls
}

// suspectsOf answers at once, with what has been looked up so far.
func (s *Service) suspectsOf(snapshot *history.Snapshot, of *incident.Incident) Suspects {
	o, example := onsetOf(snapshot, of), of.Members[0].Example()
	switch {
	case example.Infra() || example.External || o.pattern.Kind == incident.Outside:
		return noSuspects("The cause lies outside the code, so no change is suspected.")
	case o.firstBad == nil:
		return noSuspects("It has turned no run of merged code red.")
	case o.lastGood == nil:
		return noSuspects("No earlier run is known that passed.")
	case !o.sudden:
		return noSuspects("It fails only now and then, and may be older than its first run here.")
	case s.lookups == nil:
		return noSuspects("This server reads no changes.")
	}
	plain := *o
	plain.lastGood, plain.firstBad = nil, nil
	found := s.lookups.suspects.get(s.lookups, o.key, 0, func(ctx context.Context) (Suspects, error) { return s.findSuspects(ctx, &plain) })
	if !found.known {
		found.value = noSuspects("The changes are being read.")
		found.value.Pending = true
	}
	return found.value
}

// findSuspects returns what it has also with an error, which then means to try again later.
func (s *Service) findSuspects(ctx context.Context, o *onset) (Suspects, error) {
	changes, err := s.lookups.Between(ctx, &o.good, &o.bad)
	if err != nil {
		return noSuspects(fmt.Sprintf("The changes could not be read: %v.", err)), err
	}
	if len(changes) == 0 {
		return noSuspects("No change is known between the last good run and the first bad one."), nil
	}
	evidence, err := s.evidenceOf(ctx, o.key.examples[:]...)
	if err != nil {
		return noSuspects("The incident's failures could not be read."), err
	}
	evidence.FailedAlike = o.failedAlike
	unread := max(0, len(changes)-maxWithFiles)
	for i := range changes[:len(changes)-unread] {
		var failure error
		if changes[i].Files, failure = s.lookups.Files(ctx, changes[i], o.good.Private || o.bad.Private); failure != nil {
			unread, err = unread+1, failure
		}
	}
	found := Suspects{Suspects: orEmpty(suspect.Rank(evidence, changes)), Changes: len(changes)}
	var notes []string
	if len(found.Suspects) == 0 {
		notes = append(notes, fmt.Sprintf("The evidence points to none of the %s in the range.", ci.Count(len(changes), "change")))
	} else if later, failure := s.lookups.Between(ctx, &o.bad, &o.latest); failure != nil {
		notes, err = append(notes, "Later reverts could not be looked for."), cmp.Or(err, failure)
	} else {
		for i := range found.Suspects {
			found.Suspects[i].RevertedBy = suspect.RevertOf(found.Suspects[i].Change, later)
		}
	}
	if unread > 0 {
		notes = append(notes, fmt.Sprintf("The files of %s were not read: %v.", ci.Count(unread, "change"), cmp.Or(err, errors.New("the range is too long"))))
	}
	found.Note = strings.Join(notes, " ")
	return found, err
}

// evidenceOf gathers what some failures say. The first is the one that matters most.
func (s *Service) evidenceOf(ctx context.Context, ids ...history.FailureID) (e suspect.Evidence, err error) {
	for i, id := range ids {
		if id == 0 {
			continue
		}
		failure, err := s.store.Failure(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return e, err
		}
		verdict := failure.Verdict
		if verdict.Subject.Kind != "" {
			e.Subjects = append(e.Subjects, verdict.Subject)
		}
		if failure.Kind == ci.KindTest || failure.Kind == ci.KindAggregated {
			e.Tests += failure.Name + "\n"
		}
		e.Error += verdict.Cause + "\n" + verdict.DecidedBy.Text + "\n"
		if i > 0 {
			continue
		}
		for _, evidence := range verdict.Evidence[:min(len(verdict.Evidence), 1)] {
			e.Trace += evidence.Text + "\n"
		}
		e.MaybeOutside = verdict.Label.Infra()
		e.Scope, e.Trace = failure.Test.Scope, e.Trace+afterLine(failure.Message.Body, verdict.DecidedBy.Text)+afterLine(failure.Output.Body, verdict.DecidedBy.Text)
	}
	return e, nil
}

// afterLine returns what follows the deciding line, where its trace is. Earlier output names files that did no harm.
func afterLine(text, line string) string {
	at := strings.Index(text, line[:min(len(line), 60)])
	if at < 0 {
		return ""
	}
	return text[at:min(len(text), at+maxTrace)] + "\n"
}

// pendingSuspects starts the lookups that the newest incidents lack, and counts those that are unanswered.
func (s *Service) pendingSuspects(snapshot *history.Snapshot) int {
	if s.lookups == nil {
		return 0
	}
	type newestKey struct{}
	newest := history.Memo(snapshot, newestKey{}, func() []*incident.Incident {
		leading := slices.DeleteFunc(slices.Clone(incident.In(snapshot).Incidents), func(i *incident.Incident) bool {
			return !i.Leads() || !i.Members[0].Failures.Any(func(f history.Failure) bool { return f.Run.Merged() })
		})
		return history.First(maxLookedAhead, leading, func(a, b *incident.Incident) int {
			return cmp.Or(history.CompareRuns(b.Members[0].Example().Run, a.Members[0].Example().Run), a.Index-b.Index)
		})
	})
	for _, of := range newest {
		s.suspectsOf(snapshot, of)
	}
	return int(s.lookups.pending.Load())
}

// PointedFiles returns the files of its pull request that a failure's evidence points to.
// It may wait for GitHub, so give a request's context a short deadline: the answer is kept for the next.
func (s *Service) PointedFiles(ctx context.Context, id history.FailureID) ([]string, error) {
	_, failure, err := s.findFailure(ctx, id)
	if err != nil || s.lookups == nil {
		return nil, err
	}
	pull, isPull := failure.Run.Pull()
	if !isPull {
		return nil, nil
	}
	files, err := s.lookups.Files(ctx, ci.Change{Repo: pull.Repo, Number: pull.Number, Commit: failure.Run.Pulls[0].SHA}, failure.Run.Private)
	if err != nil {
		return nil, err
	}
	evidence, err := s.evidenceOf(ctx, failure.Inner().ID())
	return suspect.Pointed(evidence, pull.Repo, files), err
}
