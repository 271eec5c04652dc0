package blame

import (
	"math"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/flake"
)

const (
	// LookBack is how far before a run its cause is looked for.
	LookBack = 14 * 24 * time.Hour
	// minOtherPulls is how many other pull requests must have an outside fault before it is
	// unlikely that all are stacked on this one.
	minOtherPulls = 3
	// manyPulls takes its place where each could have made the same mistake.
	manyPulls = 8
	// manyPasses of merged code outweigh fewer than manyPulls, however rare the cause.
	manyPasses = 20
	// maxWidening is how many times more tests a cause may hit here than in a run that excuses it.
	maxWidening = 3
	// One sound sighting is proof only while it makes a recent rate of at least minLoneRate.
	minLoneRate = 0.02
	// A cause has stopped if chance would give its clean runs since less often than this.
	stoppedBelow = 0.02
)

// reach is how widely to look for runs without the change.
type reach struct {
	otherJobs bool
	// later admits runs that finished after the one in question. Without them an answer holds still.
	later bool
	// anyBase admits later runs that would hold the change, had it merged although red.
	anyBase bool
}

// reaches are tried in order until one excuses the failure.
var reaches = []reach{{}, {otherJobs: true}, {later: true}, {otherJobs: true, later: true}, {otherJobs: true, later: true, anyBase: true}}

// proof is how far another run's failure shows that the cause needs no change.
type proof int

const (
	// sound is merged code, or a pull request whose same commit also passed.
	sound proof = iota
	// doubtful is a pull request with no word either way.
	doubtful
	// suspect is a pull request that passed only after a push, or failed another test.
	suspect
	// repeated is a pull request that failed this way again.
	repeated
)

// sighting is a run without the change that has the cause.
type sighting struct {
	run   *history.Run
	proof proof
}

// baseline is what the runs without a change say of one cause.
type baseline struct {
	sightings []sighting
	// narrower counts the runs passed over because the cause hit far fewer of their tests.
	narrower int
	// runs counts all that could have had the cause, span those from the first sighting
	// to the last, and quiet those from then up to the run in question.
	runs, span, quiet int
	// early counts the runs before the first sighting.
	early int
	// onlyPulls says that merged code runs the test too often without the cause for it to be a flake.
	onlyPulls bool
	// repeats says that a pull request that was run again failed the same way, as a flake seldom does.
	repeats bool
	// soundBase says that merged code passed the test while the sightings failed it.
	soundBase bool
	// widespread says that most runs since the first sighting have the cause, on several pull requests.
	widespread bool
	// infra says that the failure in question is surely infrastructure.
	infra bool
}

// baselineOf gathers what other runs say of a failure whose cause hit width tests of its run.
func (c change) baselineOf(failure history.Failure, width int, within reach) baseline {
	found := baseline{infra: failure.Infra()}
	for all := failure.Group.Failures; all.Len() > 0; {
		run, n := all.At(0).Run, 1
		for n < all.Len() && all.At(n).Run == run {
			n++
		}
		switch {
		case !c.admits(run, failure, within):
		case n*maxWidening < width:
			found.narrower++
		default:
			proof := c.proofOf(all.At(0))
			// Other words can mask alike, and a flake of another test proves little of this one.
			if proof == doubtful && !failure.Infra() && !all.Slice(0, n).Any(func(f history.Failure) bool { return f.Test == failure.Test }) {
				proof = suspect
			}
			found.sightings = append(found.sightings, sighting{run, proof})
		}
		all = all.Slice(n, all.Len())
	}
	c.countRuns(&found, failure, within)
	if merged, pulls := found.sources(repeated); merged == 0 && pulls >= minOtherPulls && !failure.Infra() {
		found.soundBase = rulesOut(found.recentRate(), c.mergedPasses(failure, within, found.sightings[0].run.Started))
	}
	_, sources := found.sources(repeated)
	found.widespread = found.mostlyFailing() && sources >= minOtherPulls && !found.soundBase
	// A cause that came with the change, or has broken everything since, may be the change merged.
	if within.anyBase && (found.broken() || found.widespread || found.isNew(stoppedBelow)) {
		return baseline{}
	}
	// Unless nearly everything fails, a suspect may only have made the same mistake.
	if others := len(found.sightings); !found.broken() {
		found.repeats = slices.ContainsFunc(found.sightings, func(w sighting) bool { return w.proof == repeated })
		if found.sightings = slices.DeleteFunc(found.sightings, func(w sighting) bool { return w.proof >= suspect }); len(found.sightings) < others {
			c.countRuns(&found, failure, within)
		}
	}
	if past := found.untilLastSound(); len(past.sightings) < len(found.sightings) {
		// A pull request or two that bring a cause back do not show that it never stopped.
		if c.countRuns(&past, failure, within); past.stopped() {
			return past
		}
	}
	if merged, pulls := found.sources(doubtful); merged == 0 && pulls >= minOtherPulls {
		passes := c.mergedPasses(failure, within, time.Time{})
		found.onlyPulls = rulesOut(found.rate().Rate, passes) || pulls < manyPulls && passes >= manyPasses
	}
	return found
}

// untilLastSound drops the sightings after the last sound one, if they are too few to be proof themselves.
func (b *baseline) untilLastSound() baseline {
	for after := 0; after < min(minOtherPulls, len(b.sightings)); after++ {
		if kept := b.sightings[:len(b.sightings)-after]; kept[len(kept)-1].proof == sound {
			return baseline{sightings: kept, infra: b.infra}
		}
	}
	return *b
}

// mergedPasses counts the runs of merged code since a time that ran a failure's test, and none if one has its cause.
func (c change) mergedPasses(failure history.Failure, within reach, since time.Time) (passes int) {
	const enough = 300
	within.otherJobs = true
	for _, run := range slices.Backward(c.Runs) {
		if run.Started.Before(since) || passes == enough {
			break
		}
		if !run.Merged() || !c.admits(run, failure, within) {
			continue
		}
		if failure.Group.Has(run) {
			return 0
		}
		if _, ran := c.Presence(run, failure.Test); ran {
			passes++
		}
	}
	return passes
}

// rulesOut reports whether a fault of this rate would have shown in so many runs.
func rulesOut(rate float64, passes int) bool { return math.Pow(1-rate, float64(passes)) < unlikely }

func (c change) countRuns(found *baseline, failure history.Failure, within reach) {
	found.runs, found.early, found.span, found.quiet = len(found.sightings), 0, len(found.sightings), 0
	jobs, counted := map[string]bool{failure.Run.Job: true}, make(map[*history.Run]bool, len(found.sightings))
	for _, sighting := range found.sightings {
		jobs[sighting.run.Job], counted[sighting.run] = true, true
	}
	for job := range jobs {
		for _, run := range c.RunsOfJob(job) {
			if counted[run] || !c.admits(run, failure, within) || !couldShow(run, failure) {
				continue
			}
			switch found.runs++; {
			case len(counted) == 0, run.Started.Before(found.sightings[0].run.Started):
				found.early++
			case !run.Started.After(found.sightings[len(counted)-1].run.Started):
				found.span++
			case !run.Started.After(failure.Run.Started):
				found.quiet++
			}
		}
	}
}

// admits reports whether a run is surely without the change, and like enough to the failure's own.
func (c change) admits(run *history.Run, failure history.Failure, within reach) bool {
	own := failure.Run
	switch {
	case !within.otherJobs && run.Job != own.Job,
		!run.Conclusive(), run.Type == ci.Batch, run.Holds(c.pull),
		run.Finished.Before(own.Started.Add(-LookBack)):
		return false
	// An outage explains the runs that fell into it, whichever came first, and no others.
	case run.Outage != nil && failure.Label().Infra():
		return run.Outage == own.Outage && (within.later || !run.Finished.After(own.Finished))
	// A backport can bring another branch's regression with it.
	case !failure.Infra() && (run.Repo == own.Repo && differ(run.Branch, own.Branch) || differ(run.Info.Release, own.Info.Release)):
		return false
	case !run.Finished.After(own.Finished):
		return true
	}
	// The change may have merged since, unless the run overlapped this one or shares its base.
	return within.anyBase && own.Info.Blocking || within.later && (run.Started.Before(own.Finished) || run.Repo == own.Repo && run.Commit != "" && run.Commit == own.Commit)
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }

// couldShow reports whether a run got far enough to have a failure's cause.
func couldShow(run *history.Run, failure history.Failure) bool {
	cause := run.Cause()
	return !cause.Exists() || failure.Stage != ci.StageTest || cause.Stage == ci.StageTest || cause.Stage == ci.StageTeardown
}

func (c change) proofOf(failure history.Failure) proof {
	if c.NeedsNoChange(failure) {
		return sound
	}
	run, proof := failure.Run, doubtful
	pull, _ := run.Pull()
	for _, other := range c.RunsOfPull(pull) {
		switch {
		case other == run || other.Job != run.Job:
		case other.Result.Failed() && failure.Group.Has(other):
			proof = repeated
		case other.Result == ci.RunSuccess && other.Started.After(run.Started):
			proof = max(proof, suspect)
		}
	}
	return proof
}

func (b *baseline) rate() flake.Rate { return flake.NewRate(len(b.sightings), b.runs) }

// recentRate is the rate since the first sighting. One is added to the runs, since that one was bound to fail.
func (b *baseline) recentRate() float64 {
	return float64(len(b.sightings)) / float64(b.span+b.quiet+1)
}

// sources counts the sightings of at most this proof, each pull request once.
func (b *baseline) sources(worst proof) (merged, all int) {
	pulls := map[int32]bool{}
	for _, sighting := range b.sightings {
		if sighting.run.PullNumber == 0 {
			merged++
		} else if sighting.proof <= worst {
			pulls[sighting.run.PullNumber] = true
		}
	}
	return merged, merged + len(pulls)
}

func (b *baseline) mostlyFailing() bool { return 2*len(b.sightings) > b.span+b.quiet }

// broken reports whether most runs have had the cause since it began, and enough of them to show that their base
// has it. A few pull requests that ran once each may only have made one mistake.
func (b *baseline) broken() bool {
	merged, all := b.sources(repeated)
	enough := all >= manyPulls || all >= minOtherPulls && (b.infra || len(b.sightings) >= 2*minOtherPulls)
	return b.mostlyFailing() && (merged > 0 || enough && !b.soundBase)
}

// proves reports whether the runs show that the cause needs no change to bring it about.
func (b *baseline) proves(failure history.Failure) bool {
	_, sure := b.sources(sound)
	switch {
	// A step that gives no reason looks the same whatever broke it.
	case failure.Kind != ci.KindTest && failure.Label() == ci.Unclassified:
		return b.broken() && len(b.sightings) >= minOtherPulls
	// Many pull requests trip over the same linter.
	case readsSource(failure):
		return b.broken()
	}
	return b.broken() || sure > 1 || sure == 1 && b.recentRate() >= minLoneRate || b.scattered(failure)
}

// scattered reports whether pull requests with no word either way have the cause as they would a flake.
func (b *baseline) scattered(failure history.Failure) bool {
	_, pulls := b.sources(doubtful)
	switch {
	case failure.Infra() && failure.Run.Outage != nil:
		return pulls >= minOtherPulls
	case pulls < minOtherPulls, b.onlyPulls, b.repeats:
		return false
	}
	// No mistake in a change looks like an outside fault. Any other cause needs many.
	return failure.Infra() && !failure.OfCluster || pulls >= manyPulls
}

// isNew reports whether a steady rate would spare the early runs with less than this chance.
func (b *baseline) isNew(chance float64) bool {
	late := 1 - float64(b.early)/float64(b.runs+1)
	return math.Pow(late, float64(len(b.sightings)+1)) < chance
}

// stopped works out the chance that, of all the runs since the first sighting, only the early ones would fail.
func (b *baseline) stopped() bool {
	chance := 1.0
	for i := 1; i < len(b.sightings) && chance >= stoppedBelow; i++ {
		chance *= float64(b.span-i) / float64(b.span+b.quiet-i)
	}
	return chance < stoppedBelow
}
