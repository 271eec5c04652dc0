package store

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/classify/locate"
)

// JobNoise is what a job's passing runs print.
type JobNoise struct {
	// LearnedAt is when passing runs were last looked for, and zero if never.
	LearnedAt time.Time
	// Logs has the newest first.
	Logs []LogNoise
}

// LogNoise is what one passing run printed.
type LogNoise struct {
	BuildID string
	Noise   locate.Noise
}

// Joined returns the noise of all the logs together.
func (j JobNoise) Joined() locate.Noise {
	var all []locate.Noise
	for _, log := range j.Logs {
		all = append(all, log.Noise)
	}
	return locate.Join(all...)
}

// JobNoise returns what is known of a job's noise, which may be nothing.
func (s *Store) JobNoise(ctx context.Context, job string) (known JobNoise, err error) {
	var builds []string
	var shapes [][]byte
	err = s.pool.QueryRow(ctx, `SELECT learned_at, builds, shapes FROM job_noise WHERE job = $1`, job).Scan(&known.LearnedAt, &builds, &shapes)
	if errors.Is(err, pgx.ErrNoRows) {
		return known, nil
	}
	for i := range min(len(builds), len(shapes)) {
		noise := make(locate.Noise, len(shapes[i])/4)
		for j := range noise {
			noise[j] = binary.BigEndian.Uint32(shapes[i][4*j:])
		}
		known.Logs = append(known.Logs, LogNoise{BuildID: builds[i], Noise: noise})
	}
	return known, err
}

// SaveJobNoise replaces a job's noise.
func (s *Store) SaveJobNoise(ctx context.Context, job string, logs []LogNoise) error {
	builds, shapes := make([]string, len(logs)), make([][]byte, len(logs))
	for i, log := range logs {
		builds[i] = log.BuildID
		for _, shape := range log.Noise {
			shapes[i] = binary.BigEndian.AppendUint32(shapes[i], shape)
		}
	}
	// The commit need not wait for the disk: noise that is lost is learnt again.
	_, err := s.pool.Exec(ctx, `INSERT INTO job_noise (job, learned_at, builds, shapes)
		SELECT $1, now(), $2, $3 FROM set_config('synchronous_commit', 'off', true)
		ON CONFLICT (job) DO UPDATE SET (learned_at, builds, shapes) = (now(), $2, $3)`, job, builds, shapes)
	return err
}

// PruneNoise drops the noise that nothing has needed for so long.
func (s *Store) PruneNoise(ctx context.Context, unused time.Duration) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM job_noise WHERE now() - learned_at > $1`, unused)
	return err
}
