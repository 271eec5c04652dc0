package history

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// bits keeps a million failures small, and lets a pass over them leave their runs and classes unread.
// From the top it holds a failure's place in its run, the flags, and its verdict: basis, confidence and label.
type bits uint32

const (
	labelBits      bits = 7
	confidenceBits bits = 3 << confidenceShift
	verdictBits    bits = 1<<8 - 1

	counted bits = 1 << 8
	blocks  bits = 1 << 9
	flaked  bits = 1 << 10
	listed  bits = 1 << 11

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
func bitsOf(class Class) bits {
	b := listed | verdictOf(labelIndex(class.RuleLabel), confidenceIndex(class.RuleConfidence), TextAlone)
	if class.Flaked {
		b |= flaked
	}
	if class.Kind != ci.KindWrapper {
		if b |= counted; !class.Flaked && !class.Informing {
			b |= blocks
		}
	}
	return b
}

func verdictOf(label, confidence uint8, basis Basis) bits {
	return bits(label) | bits(confidence)<<confidenceShift | bits(basis)<<basisShift
}

// setVerdict changes the snapshot, and no Failure that was read from it before.
func (f Failure) setVerdict(verdict bits) {
	f.Run.cells[f.Position()].bits = f.bits&^verdictBits | verdict
}

// setConfidence keeps the label.
func (f Failure) setConfidence(confidence uint8, basis Basis) {
	f.setVerdict(verdictOf(uint8(f.LabelIndex()), min(high, confidence), basis))
}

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

// Position returns the failure's place in its run.
func (b bits) Position() int { return int(b >> positionShift) }

// Label returns the label in force, a person's correction included.
func (b bits) Label() ci.Label { return ci.Labels[b.LabelIndex()] }

// LabelIndex returns the place of its Label in ci.Labels.
func (b bits) LabelIndex() int { return int(b & labelBits) }

func (b bits) labelledInfra() bool { return infraLabels>>b.LabelIndex()&1 != 0 }

// Basis says what, beyond the run's own text, settled the label and confidence.
func (b bits) Basis() Basis { return Basis(b & verdictBits >> basisShift) }

func (b bits) confidence() uint8 { return uint8(b & confidenceBits >> confidenceShift) }

// Confidence returns the confidence in force, after history and corrections.
func (b bits) Confidence() ci.Confidence { return confidences[b.confidence()] }

// Infra reports whether the failure is excused as infrastructure.
func (b bits) Infra() bool { return b.confidence() > low && b.labelledInfra() }

// Counted reports whether the failure stands for itself, which a wrapper does not.
func (b bits) Counted() bool { return b&counted != 0 }

// Blocks reports whether the failure helped to turn its run red.
func (b bits) Blocks() bool { return b&blocks != 0 }

// Outcome tells a flake from a failure.
func (b bits) Outcome() ci.Outcome {
	if b&flaked != 0 {
		return ci.Flaked
	}
	return ci.Failed
}
