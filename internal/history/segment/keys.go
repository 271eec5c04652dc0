package segment

import (
	"cmp"

	"github.com/cespare/xxhash/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// Key names a group, a pull request or a job, to find the days that have it.
type Key int64

// GroupKey is never negative, unlike the others.
func GroupKey(id ci.GroupID) Key { return Key(id) }

// PullKey ignores the case of the repository's name.
func PullKey(pull ci.PullRef) Key { return nameKey("pull " + history.FoldPull(pull).String()) }

// JobKey takes a job's whole name.
func JobKey(job string) Key { return nameKey("job " + job) }

func nameKey(name string) Key { return Key(xxhash.Sum64String(name) | 1<<63) }

// Sighting is how a key shows on one day.
type Sighting struct {
	// First is when the first run with it finished, in Unix microseconds, and FirstPublic the first public one, or 0.
	First, FirstPublic int64
	Marks              Marks
}

// Marks say what is true of at least one of a sighting's runs.
type Marks int16

// The marks. They are stored.
const (
	Stored Marks = 1 << iota
	Merged
	// The same marks follow for the public runs.
	publicShift = iota
)

// Among returns the same marks for the public runs, if public is set.
func (m Marks) Among(public bool) Marks {
	if public {
		return m << publicShift
	}
	return m
}

// Public returns the sighting among the public runs alone. Its First is 0 if there is none.
func (s Sighting) Public() Sighting {
	return Sighting{First: s.FirstPublic, FirstPublic: s.FirstPublic, Marks: s.Marks >> publicShift}
}

// Sightings returns the keys of a day's runs.
func Sightings(records []*history.Record) map[Key]Sighting {
	sightings := map[Key]Sighting{}
	for _, record := range records {
		var marks Marks
		if !record.Expired {
			marks |= Stored
		}
		if record.Merged() {
			marks |= Merged
		}
		at := max(1, record.Finished.UnixMicro())
		see := func(key Key) {
			s := sightings[key]
			if s.First, s.Marks = min(cmp.Or(s.First, at), at), s.Marks|marks; !record.Private {
				s.FirstPublic, s.Marks = min(cmp.Or(s.FirstPublic, at), at), s.Marks|marks<<publicShift
			}
			sightings[key] = s
		}
		for position := range record.Stored {
			if failure := record.StoredAt(position); failure.Kind != ci.KindWrapper {
				see(GroupKey(failure.Group))
			}
		}
		if record.Expired {
			continue
		}
		see(JobKey(record.Job))
		if pull, ok := record.Pull(); ok {
			see(PullKey(pull))
		}
	}
	return sightings
}
