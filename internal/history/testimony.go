package history

import (
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/flake"
)

const (
	// lookBack is how far before a run its cause is looked for.
	lookBack = 14 * 24 * time.Hour
	// minOtherPulls is how many other pull requests must have a cause before it is unlikely
	// that each made the same mistake, or that all are stacked on this one.
	minOtherPulls = 3
	// One failure of merged code is proof only where it makes a rate of at least minLoneRate.
	minLoneRate = 0.02
	// A cause has stopped if chance would give its clean runs since less often than this.
	stoppedBelow = 0.02
)

// reach is how widely a court looks for runs without the change.
type reach struct {
	otherJobs bool
	// later admits runs that finished after the one in question. Without them an answer holds still.
	later bool
}

// reaches are tried in order until one excuses the failure.
var reaches = []reach{{}, {otherJobs: true}, {later: true}, {otherJobs: true, later: true}}

// testimony is what the runs without a change say of one cause.
type testimony struct {
	failed, runs int
	// merged counts the failures in merged code.
	merged int
	// cleared holds the other pull requests whose same commit also passed, and
	// doubtful those with no word either way. The rest may have been at fault.
	pulls, cleared, doubtful map[ci.PullRef]bool
	// span counts the runs from the first failure to the last, and quiet those from then up to the run in question.
	span, quiet int
	// widest is the most failures with the cause in one run.
	widest int
}

func (c court) hear(failure *Failure, within reach) testimony {
	heard := testimony{pulls: map[ci.PullRef]bool{}, cleared: map[ci.PullRef]bool{}, doubtful: map[ci.PullRef]bool{}}
	jobs := map[string]bool{failure.Run.Job: true}
	var first, last *Run
	witnesses, inRun := map[*Run]bool{}, 0
	for _, other := range failure.Group.Failures {
		run := other.Run
		if run != last {
			if !c.admits(run, failure, within) {
				continue
			}
			if first == nil {
				first = run
			}
			last, inRun, witnesses[run], jobs[run.Job] = run, 0, true, true
			c.note(&heard, other)
		}
		inRun++
		heard.widest = max(heard.widest, inRun)
	}
	for job := range jobs {
		for _, run := range c.byJob[job] {
			if !witnesses[run] && (!c.admits(run, failure, within) || !couldShow(run, failure)) {
				continue
			}
			switch heard.runs++; {
			case first == nil, run.Started.Before(first.Started):
			case !run.Started.After(last.Started):
				heard.span++
			case !run.Started.After(failure.Run.Started):
				heard.quiet++
			}
		}
	}
	return heard
}

// admits reports whether a run is surely without the change, and like enough to the failure's own.
func (c court) admits(run *Run, failure *Failure, within reach) bool {
	own := failure.Run
	switch {
	case !within.otherJobs && run.Job != own.Job,
		run.Result == ci.RunAborted, run.Type == ci.Batch, c.holdsChange(run), !c.audience.sees(run),
		run.Finished.Before(own.Started.Add(-lookBack)):
		return false
	// A backport can bring another branch's regression with it.
	case !failure.Infra() && (run.Repo == own.Repo && differ(run.Branch, own.Branch) || differ(run.Info.Release, own.Info.Release)):
		return false
	case !run.Finished.After(own.Finished):
		return true
	}
	// The change may have merged since, unless the run overlapped this one or shares its base.
	return within.later && (run.Started.Before(own.Finished) || run.Repo == own.Repo && run.Commit != "" && run.Commit == own.Commit)
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }

// couldShow reports whether a run got far enough to have a failure's cause.
func couldShow(run *Run, failure *Failure) bool {
	cause := run.Cause()
	return cause == nil || failure.Stage != ci.StageTest || cause.Stage == ci.StageTest || cause.Stage == ci.StageTeardown
}

// note counts a run that has the cause.
func (c court) note(heard *testimony, failure *Failure) {
	run := failure.Run
	heard.failed++
	pull, ok := run.Pull()
	if !ok {
		heard.merged++
		return
	}
	heard.pulls[pull] = true
	passed, failedAgain := failure.Flaked, false
	for _, other := range c.RunsOfPull(pull) {
		if other != run && other.Job == run.Job {
			passed = passed || other.Result == ci.RunSuccess && other.Pulls[0].SHA == run.Pulls[0].SHA
			failedAgain = failedAgain || failure.Group.has(other)
		}
	}
	if passed {
		heard.cleared[pull] = true
	} else if !failedAgain {
		heard.doubtful[pull] = true
	}
}

func (t *testimony) rate() flake.Rate { return flake.NewRate(t.failed, t.runs) }

// broken reports whether most runs have had the cause since it began.
func (t *testimony) broken() bool { return 2*t.failed > t.span+t.quiet }

// proves reports whether the runs show that the cause needs no change to bring it about.
func (t *testimony) proves(failure *Failure) bool {
	sound := t.merged + len(t.cleared)
	switch {
	case t.merged+len(t.pulls) >= minOtherPulls && t.broken():
		return true
	// A step that failed without saying why looks the same whatever broke it.
	case failure.Kind != ci.KindTest && failure.Label() == ci.Unclassified:
		return false
	case readsSource(failure):
		return t.merged > 0 && t.broken()
	}
	return sound > 1 || sound == 1 && t.rate().Rate >= minLoneRate || sound+len(t.doubtful) >= minOtherPulls
}

// stopped works out the chance that, of all the runs since the first failure, only the early ones would fail.
func (t *testimony) stopped() bool {
	chance := 1.0
	for i := 1; i < t.failed && chance >= stoppedBelow; i++ {
		chance *= float64(t.span-i) / float64(t.span+t.quiet-i)
	}
	return chance < stoppedBelow
}

// highestRate is the most that the cause's rate can now be, also where it began only lately.
func (t *testimony) highestRate() float64 {
	if t.failed == 1 {
		return t.rate().High
	}
	return max(t.rate().High, flake.NewRate(t.failed-1, t.span+t.quiet-1).High)
}
