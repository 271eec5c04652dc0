package segment

import (
	"bytes"
	"encoding/gob"
	"errors"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// columns is a segment as it is stored. Gob goes by the names of fields, so
// renaming one here, in ci.Run or in history.Class loses what it held.
type columns struct {
	Runs    []run
	Classes []history.Class
	Groups  []ci.GroupID
	Sets    []history.SetID
	// These hold one entry for each failure, run after run. Class and Group index
	// the lists above, and Ordinal is the difference to the failure's position.
	Class, Group, Test, Ordinal, Wraps []int32
}

type run struct {
	ci.Run
	ID                  history.RunID
	Revision            int64
	Cases               ci.Cases
	Warnings            []string
	Aggregated, Expired bool
	Children            []ci.ChildRun
	Listed, Skipped     int32
	Results, Failures   int32
}

// Encode packs runs. It leaves out their jobs' configuration, and names their sets of tests by id.
func Encode(records []*history.Record) ([]byte, error) {
	n := 0
	for _, r := range records {
		n += len(r.Stored)
	}
	column := func() []int32 { return make([]int32, 0, n) }
	c := columns{Runs: make([]run, 0, len(records)), Class: column(), Group: column(), Test: column(), Ordinal: column(), Wraps: column()}
	var speller history.Speller
	sets := map[history.SetID]int32{}
	for _, r := range records {
		c.Runs = append(c.Runs, run{
			r.Run, r.ID, r.Revision, r.Cases, r.Warnings, r.Aggregated, r.Expired, r.Children,
			history.Intern(sets, &c.Sets, r.ListedSet), history.Intern(sets, &c.Sets, r.SkippedSet), r.Results, int32(len(r.Stored)),
		})
		for position := range r.Stored {
			row := speller.Row(r.StoredAt(position))
			c.Class, c.Group, c.Test = append(c.Class, row.Class), append(c.Group, row.Group), append(c.Test, int32(row.Test))
			c.Ordinal, c.Wraps = append(c.Ordinal, row.Ordinal-int32(position)), append(c.Wraps, row.Wraps)
		}
	}
	c.Classes, c.Groups = speller.Classes, speller.Groups
	return Pack(&c)
}

var errColumns = errors.New("the columns do not fit together")

// Decode unpacks what Encode packed.
func Decode(packed []byte) ([]*history.Record, error) {
	var c columns
	if err := Unpack(packed, &c); err != nil {
		return nil, err
	}
	n := len(c.Class)
	if len(c.Group) != n || len(c.Test) != n || len(c.Ordinal) != n || len(c.Wraps) != n || !within(c.Classes, c.Class...) || !within(c.Groups, c.Group...) {
		return nil, errColumns
	}
	failures, all, records := make([]history.Row, n), make([]history.Record, len(c.Runs)), make([]*history.Record, len(c.Runs))
	texts := map[string]string{}
	dictionary, at := &history.Dictionary{Classes: c.Classes, Groups: c.Groups}, 0
	for i, r := range c.Runs {
		if r.Failures < 0 || at+int(r.Failures) > n || !within(c.Sets, r.Listed, r.Skipped) {
			return nil, errColumns
		}
		stored := failures[at : at+int(r.Failures) : at+int(r.Failures)]
		for position := range stored {
			stored[position] = history.Row{Class: c.Class[at], Group: c.Group[at], Test: history.TestID(c.Test[at]), Ordinal: c.Ordinal[at] + int32(position), Wraps: c.Wraps[at]}
			at++
		}
		// Shared strings take less room.
		for _, text := range []*string{&r.Source, &r.Job, &r.Repo, &r.Branch, (*string)(&r.Result), (*string)(&r.Type), &r.RerunCommand, &r.Commit, &r.Payload, &r.Cluster, &r.Description} {
			if shared, known := texts[*text]; known {
				*text = shared
			} else {
				texts[*text] = *text
			}
		}
		all[i] = history.Record{
			Run: r.Run, ID: r.ID, Revision: r.Revision, Cases: r.Cases, Warnings: r.Warnings, Aggregated: r.Aggregated, Expired: r.Expired,
			Children: r.Children, ListedSet: c.Sets[r.Listed], SkippedSet: c.Sets[r.Skipped], Results: r.Results, Stored: stored, Dictionary: dictionary,
		}
		records[i] = &all[i]
	}
	return records, nil
}

func within[Value any](values []Value, indexes ...int32) bool {
	return !slices.ContainsFunc(indexes, func(i int32) bool { return uint(i) >= uint(len(values)) })
}

// Expire returns what is kept of a run once retention takes it: what counts, and no words but its address.
func Expire(record *history.Record) *history.Record {
	kept := *record
	kept.Expired, kept.Warnings, kept.Description, kept.RerunCommand = true, nil, "", ""
	kept.Pulls = slicex.Map(record.Pulls, func(pull ci.Pull) ci.Pull { return ci.Pull{Repo: pull.Repo, Number: pull.Number, SHA: pull.SHA} })
	return &kept
}

var (
	// Options that are valid give no error.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		return encoder
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30))
		return decoder
	})
)

// Pack returns a value as compressed gob, with a checksum.
func Pack[Value any](value *Value) ([]byte, error) {
	var plain bytes.Buffer
	err := gob.NewEncoder(&plain).Encode(value)
	return encoder().EncodeAll(plain.Bytes(), nil), err
}

// Unpack reads what Pack wrote.
func Unpack[Value any](packed []byte, value *Value) error {
	plain, err := decoder().DecodeAll(packed, nil)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(plain)).Decode(value)
}
