package history

import "github.com/flotsam-ci/flotsam/internal/ci"

// StoredFailure is the part of a failure that aggregates need.
type StoredFailure struct {
	*Class
	Group   ci.GroupID
	Test    TestID
	Ordinal int32
	// Wraps is the position in the run of a wrapper's inner failure.
	Wraps int32
}

// Class holds the traits that many failures have in common, so that they can share it.
type Class struct {
	Kind  ci.FailureKind
	Stage ci.Stage
	Rule  string
	// RuleLabel and RuleConfidence come from the run's own text, before history and corrections.
	RuleLabel      ci.Label
	RuleConfidence ci.Confidence
	Subject        ci.Subject
	// These are as in ci.Failure and ci.Verdict.
	Flaked, Informing, Consequence              bool
	BeforeChange, External, OfCluster, InSource bool
}

// Row is a StoredFailure without pointers, which takes less room and none of the collector's time.
type Row struct {
	// Class and Group are places in a Dictionary.
	Class, Group   int32
	Test           TestID
	Ordinal, Wraps int32
}

// Dictionary lists the classes and groups that some runs' rows refer to.
type Dictionary struct {
	Classes []Class
	Groups  []ci.GroupID
}

// StoredAt returns the failure at a position in Stored.
func (r *Record) StoredAt(position int) StoredFailure {
	row := r.Stored[position]
	return StoredFailure{&r.Dictionary.Classes[row.Class], r.Dictionary.Groups[row.Group], row.Test, row.Ordinal, row.Wraps}
}

// Speller turns failures into rows of one dictionary. Its zero value is ready for use.
type Speller struct {
	Dictionary
	classes map[Class]int32
	groups  map[ci.GroupID]int32
	// Most failures share a class by pointer, which is far quicker to look up.
	shared map[*Class]int32
}

// Row returns a failure's row.
func (s *Speller) Row(f StoredFailure) Row {
	if s.shared == nil {
		s.classes, s.groups, s.shared = map[Class]int32{}, map[ci.GroupID]int32{}, map[*Class]int32{}
	}
	class, known := s.shared[f.Class]
	if !known {
		class = Intern(s.classes, &s.Classes, *f.Class)
		s.shared[f.Class] = class
	}
	return Row{class, Intern(s.groups, &s.Groups, f.Group), f.Test, f.Ordinal, f.Wraps}
}

// Add appends a failure to a record that has none but this speller's.
func (s *Speller) Add(to *Record, f StoredFailure) {
	to.Stored, to.Dictionary = append(to.Stored, s.Row(f)), &s.Dictionary
}

// Number gives each distinct key the next number, from 0.
func Number[Key comparable](numbers map[Key]int32, key Key) int32 {
	n, known := numbers[key]
	if !known {
		n = int32(len(numbers))
		numbers[key] = n
	}
	return n
}

// Intern is Number that also lists the keys.
func Intern[Key comparable](numbers map[Key]int32, keys *[]Key, key Key) int32 {
	n := Number(numbers, key)
	if int(n) == len(*keys) {
		*keys = append(*keys, key)
	}
	return n
}
