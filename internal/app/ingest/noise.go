package ingest

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/locate"
	"github.com/flotsam-ci/flotsam/internal/classify/triage"
	"github.com/flotsam-ci/flotsam/internal/source/prow"
	"github.com/flotsam-ci/flotsam/internal/store"
)

const (
	// passingLogs is how many of a job's passing logs make its noise. One would miss what only some runs print.
	passingLogs = 3
	// noiseLife is how long a job's noise is used before newer passing runs are looked for.
	noiseLife = day
	// noiseKept is how long it outlasts the job's last failure.
	noiseKept = 30 * day
	// noisesAtHand is for how many jobs it stays in memory, at up to 50 KB each.
	noisesAtHand = 64
)

type keptNoise struct {
	store.JobNoise
	joined locate.Noise
}

// noise returns what the job's passing runs print. It is learnt when a run fails, from the bucket: so a job
// that only passes costs nothing, and a verdict does not depend on the order in which runs are read.
func (r *reading) noise(ctx context.Context, folder *prow.Folder, job string) (locate.Noise, error) {
	if kept, ok := r.noises.Get(job); ok && !r.outdated(kept.JobNoise) {
		return kept.joined, nil
	}
	noise, err, _ := r.learning.Do(job, func() (any, error) {
		var known store.JobNoise
		if err := r.inTurn(ctx, func() (err error) { known, err = r.db.JobNoise(ctx, job); return err }); err != nil {
			return nil, databaseError{err}
		}
		if r.outdated(known) {
			logs, err := r.learn(ctx, folder, known.Logs)
			if err != nil {
				// The run is judged with what is known, since other runs' trouble must not hold it up.
				r.logger.Debug("a job's passing logs could not be read", "job", job, "error", err)
			} else if err := r.inTurn(ctx, func() error { return r.db.SaveJobNoise(ctx, job, logs) }); err != nil {
				return nil, databaseError{err}
			}
			known.Logs = newestNoise(logs, known.Logs)
		}
		kept := keptNoise{known, known.Joined()}
		r.noises.Add(job, kept)
		return kept.joined, nil
	})
	if err != nil {
		return nil, err
	}
	return noise.(locate.Noise), nil
}

// outdated reports whether newer passing runs are to be looked for.
func (r *reading) outdated(known store.JobNoise) bool {
	return time.Since(known.LearnedAt) > noiseLife || len(known.Logs) < passingLogs && known.LearnedAt.Before(r.found.FoundAt)
}

// learn reads those of the job's latest passing logs that are not known.
func (r *reading) learn(ctx context.Context, folder *prow.Folder, known []store.LogNoise) (logs []store.LogNoise, err error) {
	passing, err := folder.PassingLogs(ctx, passingLogs)
	if err != nil {
		return nil, err
	}
	for _, log := range passing {
		if i := withBuild(known, log.BuildID); i >= 0 {
			logs = append(logs, known[i])
			continue
		}
		noise, err := r.triager.Learn(ctx, []triage.File{log.File})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return logs, err
		}
		if err == nil {
			logs = append(logs, store.LogNoise{BuildID: log.BuildID, Noise: noise})
		}
	}
	return newestNoise(logs, known), nil
}

// learnFromUpload takes a passing log as it comes, since no bucket will have it later.
func (in *Ingester) learnFromUpload(ctx context.Context, triager *triage.Triager, run *ci.Run, logs []triage.File, known store.JobNoise) error {
	if len(logs) == 0 || len(known.Logs) >= passingLogs && time.Since(known.LearnedAt) < noiseLife {
		return nil
	}
	noise, err := triager.Learn(ctx, logs)
	if err != nil || len(noise) == 0 {
		return err
	}
	return in.db.SaveJobNoise(ctx, run.Job, newestNoise([]store.LogNoise{{BuildID: run.BuildID, Noise: noise}}, known.Logs))
}

// newestNoise fills up newer with older, so that a job that has long been red keeps its noise.
func newestNoise(newer, older []store.LogNoise) []store.LogNoise {
	for _, log := range older {
		if len(newer) < passingLogs && withBuild(newer, log.BuildID) < 0 {
			newer = append(newer, log)
		}
	}
	return newer
}

func withBuild(logs []store.LogNoise, buildID string) int {
	return slices.IndexFunc(logs, func(log store.LogNoise) bool { return log.BuildID == buildID })
}
