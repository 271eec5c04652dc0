package kube

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Block is one ComputeCPUMemFraction report: how a scheduling test added up the
// requests on one node.
type Block struct {
	Span
	Node string
	Pods []PodRequest
	// Opened is false where the text begins after the block's header, so that pods may be missing.
	Opened bool
	CPU    Total
	Memory Total
}

// PodRequest is one pod's line in a Block.
type PodRequest struct {
	Span
	Name    string
	Request ci.Resources
}

// Total is the closing line of a Block for one resource, in millicores or bytes.
type Total struct {
	Span
	Requested   int64
	Allocatable int64
	Fraction    float64
}

// Logged reports whether the text holds the line.
func (t Total) Logged() bool { return t.End > 0 }

const totalRest = `(CPU|Cpu|Mem)Resource: +(\d+), +\w+: +(\d+), +\w+: +(\d+(?:\.\d+)?(?:e[-+]?\d+)?)`

var (
	blockHeader = NewPattern("MemFraction for node:", ` +`+objectName)
	blockPod    = NewPattern("Pod for on the node:", ` +`+objectName+`, +Cpu: +(\d+), +Mem: +(\d+)`)
	blockTotal  = NewPattern("totalRequested", totalRest)
)

// Blocks returns the ComputeCPUMemFraction blocks of a log, in order.
func Blocks(text string) []Block {
	type line struct {
		Match
		add func(*Block, Match)
	}
	var lines []line
	for m := range blockHeader.All(text) {
		lines = append(lines, line{m, nil})
	}
	for m := range blockPod.All(text) {
		lines = append(lines, line{m, (*Block).addPod})
	}
	for m := range blockTotal.All(text) {
		lines = append(lines, line{m, func(b *Block, m Match) { b.addTotal(text, m) }})
	}
	slices.SortFunc(lines, func(a, b line) int { return cmp.Compare(a.Start, b.Start) })

	var blocks []Block
	for _, l := range lines {
		if l.add == nil {
			blocks = append(blocks, Block{Span: l.Span, Node: l.Groups[1], Opened: true})
			continue
		}
		if len(blocks) == 0 || blocks[len(blocks)-1].Memory.Logged() {
			blocks = append(blocks, Block{Span: l.Span})
		}
		b := &blocks[len(blocks)-1]
		l.add(b, l.Match)
		b.End = l.End
	}
	return blocks
}

func (b *Block) addPod(m Match) {
	b.Pods = append(b.Pods, PodRequest{m.Span, m.Groups[1], ci.Resources{MilliCPU: number(m.Groups[2]), Memory: number(m.Groups[3])}})
}

func (b *Block) addTotal(text string, m Match) {
	// The pattern admits only a float, and one out of range comes back as infinity.
	fraction, _ := strconv.ParseFloat(m.Groups[4], 64)
	total := Total{m.Span, number(m.Groups[2]), number(m.Groups[3]), fraction}
	if m.Groups[1] == "Mem" {
		b.Memory = total
	} else {
		b.CPU = total
	}
	before := lineBefore(text, m.Start, 300)
	if node := wordBefore(before, len(before)).text; b.Node == "" && len(node) > 1 {
		b.Node = node[:len(node)-1]
	}
}
