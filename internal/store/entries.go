package store

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// FailureEntry is a failure without its texts.
type FailureEntry struct {
	*Traits
	Group ci.GroupID
	Test  history.TestID
	// Ordinal makes, with the run's id, the failure's lasting id.
	Ordinal int32
	// Inner is, for a wrapper, the index in the run's failures of the one that it wraps.
	Inner int32
}

// Traits are what many failures have in common, and share. They never change.
type Traits struct {
	Kind         ci.FailureKind `json:"kind"`
	Stage        ci.Stage       `json:"stage,omitempty"`
	Rule         string         `json:"rule,omitempty"`
	Label        ci.Label       `json:"label"`
	Confidence   ci.Confidence  `json:"confidence"`
	Subject      ci.Subject     `json:"subject,omitzero"`
	Flaked       bool           `json:"flaked,omitempty"`
	Informing    bool           `json:"informing,omitempty"`
	Consequence  bool           `json:"consequence,omitempty"`
	BeforeChange bool           `json:"before_change,omitempty"`
	External     bool           `json:"external,omitempty"`
	OfCluster    bool           `json:"of_cluster,omitempty"`
	InSource     bool           `json:"in_source,omitempty"`
}

// entriesOf returns the entries of failures with these tests, numbered in order.
func entriesOf(failures []ci.Failure, tests []history.TestID) []FailureEntry {
	entries, shared := make([]FailureEntry, len(failures)), map[Traits]*Traits{}
	for i := range failures {
		f, v := &failures[i], &failures[i].Verdict
		traits := Traits{
			Kind: f.Kind, Stage: f.Stage, Flaked: f.Flaked, Informing: f.Informing, Consequence: f.Consequence,
			Rule: v.Rule, Label: v.Label, Confidence: v.Confidence, Subject: v.Subject,
			BeforeChange: v.BeforeChange, External: v.External, OfCluster: v.OfCluster, InSource: v.InSource,
		}
		if shared[traits] == nil {
			shared[traits] = new(traits)
		}
		entries[i] = FailureEntry{Traits: shared[traits], Group: f.Signature.Group, Test: tests[i], Ordinal: int32(i), Inner: int32(f.Inner)}
	}
	return entries
}

// fill gives a failure from a page the fields that only its entry holds.
func (e FailureEntry) fill(f *ci.Failure) {
	f.Kind, f.Stage, f.Inner, f.Signature.Group = e.Kind, e.Stage, int(e.Inner), e.Group
	f.Flaked, f.Informing, f.Consequence = e.Flaked, e.Informing, e.Consequence
}

// groupsOf returns the entries' distinct groups, sorted.
func groupsOf(entries []FailureEntry) []int64 {
	groups := make([]int64, len(entries))
	for i, entry := range entries {
		groups[i] = int64(entry.Group)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// packEntries returns a page with a span of JSON for each distinct Traits, and a last
// span of five varints for each entry. They name a group by its index in groups.
func packEntries(entries []FailureEntry, groups []int64) ([]byte, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var page pageBuilder
	var numbers []byte
	var previous history.TestID
	indexes := map[*Traits]int{}
	for i, entry := range entries {
		if _, known := indexes[entry.Traits]; !known {
			indexes[entry.Traits] = len(indexes)
			if err := page.addJSON(0, entry.Traits); err != nil {
				return nil, err
			}
		}
		group, _ := slices.BinarySearch(groups, int64(entry.Group))
		for _, number := range []int{indexes[entry.Traits], group, int(entry.Test) - int(previous), int(entry.Ordinal) - i, int(entry.Inner)} {
			numbers = binary.AppendVarint(numbers, int64(number))
		}
		previous = entry.Test
	}
	page.add(0, asString(numbers))
	return page.compress(), nil
}

// entryReader decodes the entries of many runs, and lets them share their traits.
type entryReader struct {
	page   page
	traits map[string]*Traits
}

func (r *entryReader) read(packed []byte, groups []int64) ([]FailureEntry, error) {
	if packed == nil {
		return nil, nil
	}
	page := &r.page
	if page.open(packed) != nil || len(page.spans) == 0 {
		return nil, errDamaged
	}
	traits := make([]*Traits, len(page.spans)-1)
	for i := range traits {
		if traits[i] = r.traits[page.at(page.spans[i])]; traits[i] == nil {
			if decodeSpan(page, page.spans[i], &traits[i]) != nil || traits[i] == nil {
				return nil, errDamaged
			}
			r.traits[strings.Clone(page.at(page.spans[i]))] = traits[i]
		}
	}

	var entries []FailureEntry
	last, test := page.spans[len(traits)], 0
	for numbers := (varints{rest: page.plain[last.start:last.end]}); len(numbers.rest) > 0; {
		trait, group := numbers.next(), numbers.next()
		test += numbers.next()
		ordinal, inner := len(entries)+numbers.next(), numbers.next()
		if numbers.bad || uint(trait) >= uint(len(traits)) || uint(group) >= uint(len(groups)) {
			return nil, errDamaged
		}
		entries = append(entries, FailureEntry{traits[trait], ci.GroupID(groups[group]), history.TestID(test), int32(ordinal), int32(inner)})
	}
	if slices.ContainsFunc(entries, func(e FailureEntry) bool { return uint(e.Inner) >= uint(len(entries)) }) {
		return nil, errDamaged
	}
	return entries, nil
}
