package history

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Failure is a stored failure within a snapshot.
type Failure struct {
	*Class
	Run   *Run
	Group *Group
	// Test is the current id, after renames.
	Test TestID
	bits bits
}

// bits keeps a million failures small, and lets a pass over them leave their runs and classes unread.
// From the top it holds a failure's place in its run, the flags, and its verdict: basis, confidence and label.
type bits uint32

const (
	labelBits      bits = 7
	confidenceBits bits = 3 << confidenceShift
	verdictBits    bits = 1<<8 - 1

	counted bits = 1 << 8
	blocks  bits = 1 << 9
	// infraByText marks a failure that its own text shows to be infra.
	infraByText bits = 1 << 10
	listed      bits = 1 << 11

	confidenceShift, basisShift, positionShift = 3, 5, 12
)

// infraLabels has a bit for the index of each label that is infra.
var infraLabels = func() (set uint8) {
	for i, label := range ci.Labels {
		if label.Infra() {
			set |= 1 << i
		}
	}
	return set
}()

// Indexes into confidences.
const (
	low = iota
	medium
	high
)

var confidences = [...]ci.Confidence{low: ci.Low, medium: ci.Medium, high: ci.High}

// bitsOf returns those of a class's failures, as far as they don't depend on the run.
func bitsOf(class *Class) bits {
	f := Failure{Class: class, bits: listed}
	if f.setVerdict(labelIndex(class.RuleLabel), confidenceIndex(class.RuleConfidence), TextAlone); f.Infra() {
		f.bits |= infraByText
	}
	if class.Kind != ci.KindWrapper {
		if f.bits |= counted; !class.Flaked && !class.Informing {
			f.bits |= blocks
		}
	}
	return f.bits
}

func (f *Failure) setVerdict(label, confidence uint8, basis Basis) {
	f.bits = f.bits&^verdictBits | bits(label) | bits(confidence)<<confidenceShift | bits(basis)<<basisShift
}

// setConfidence keeps the label.
func (f *Failure) setConfidence(confidence uint8, basis Basis) {
	f.setVerdict(uint8(f.LabelIndex()), min(high, confidence), basis)
}

func (f *Failure) confidence() uint8 { return uint8(f.bits & confidenceBits >> confidenceShift) }

func (f *Failure) position() int32 { return int32(f.bits >> positionShift) }

func confidenceIndex(confidence ci.Confidence) uint8 {
	return uint8(max(low, slices.Index(confidences[:], confidence)))
}

// labelIndex takes a label that it doesn't know for the last, unclassified.
func labelIndex(label ci.Label) uint8 {
	if i := slices.Index(ci.Labels[:], label); i >= 0 {
		return uint8(i)
	}
	return uint8(len(ci.Labels) - 1)
}

// ID returns the failure's lasting id.
func (f *Failure) ID() FailureID { return NewFailureID(f.Run.ID, f.stored().Ordinal) }

func (f *Failure) stored() *Row { return &f.Run.Stored[f.position()] }

// storedGroup is the failure's group before any merge.
func (f *Failure) storedGroup() ci.GroupID { return f.Run.Dictionary.Groups[f.stored().Group] }

// Index returns the failure's place among all of its snapshot's.
func (f *Failure) Index() int32 { return f.Run.firstFailure + f.position() }

// CompareFailures orders the failures of one snapshot.
func CompareFailures(a, b *Failure) int { return int(a.Index() - b.Index()) }

// Listed reports whether the failure is of a test in its run's reports. Only a failed run's
// log is read, so a test found there alone has no passes to set against its failures.
func (f *Failure) Listed() bool { return f.Test != 0 && f.bits&listed != 0 }

// Label returns the label in force, a person's correction included.
func (f *Failure) Label() ci.Label { return ci.Labels[f.LabelIndex()] }

// LabelIndex returns the place of its Label in ci.Labels.
func (f *Failure) LabelIndex() int { return int(f.bits & labelBits) }

func (f *Failure) labelledInfra() bool { return infraLabels>>f.LabelIndex()&1 != 0 }

// Basis says what, beyond the run's own text, settled the label and confidence.
func (f *Failure) Basis() Basis { return Basis(f.bits & verdictBits >> basisShift) }

// Confidence returns the confidence in force, after history and corrections.
func (f *Failure) Confidence() ci.Confidence { return confidences[f.confidence()] }

// Infra reports whether the failure is excused as infrastructure.
func (f *Failure) Infra() bool { return f.confidence() > low && f.labelledInfra() }

// Counted reports whether the failure stands for itself, which a wrapper does not.
func (f *Failure) Counted() bool { return f.bits&counted != 0 }

// Blocks reports whether the failure helped to turn its run red.
func (f *Failure) Blocks() bool { return f.bits&blocks != 0 }

// Inner returns the failure that a wrapper stands for, and any other failure itself.
func (f *Failure) Inner() *Failure {
	inner := f
	for range f.Run.Failures {
		if inner.Counted() || uint(inner.stored().Wraps) >= uint(len(f.Run.Failures)) {
			break
		}
		inner = &f.Run.Failures[inner.stored().Wraps]
	}
	return inner
}
