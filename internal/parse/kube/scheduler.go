package kube

import (
	"cmp"
	"slices"
	"strings"
)

// Binding says that a pod was given a node.
type Binding struct {
	Span
	Pod, Node string
}

var bindings = [...]Pattern{
	NewPattern("Successfully assigned ", podRef+`\s+to\s+`+objectName),
	NewPattern("Attempting to bind ", `(?:pod to node`+quote+` pod=`+quote+`)?`+podRef+`(?: to |`+quote+` node=`+quote+`)`+objectName),
	NewPattern("Successfully bound pod to node", quote+` pod=`+quote+podRef+quote+` node=`+quote+objectName),
	NewPattern("ssumePod", `(?:: |Volumes for pod `+quote+`)`+podRef+`(?: |`+quote+`, node `+quote+`)`+objectName),
}

// Bindings returns the choices of node that the scheduler's log and events record, in order.
func Bindings(text string) []Binding {
	var found []Binding
	for _, pattern := range bindings {
		for m := range pattern.All(text) {
			// "Attempting to bind pod to node" with its fields cut off names neither.
			if m.Groups[1] != "pod" {
				found = append(found, Binding{m.Span, m.Groups[1], m.Groups[2]})
			}
		}
	}
	slices.SortFunc(found, func(a, b Binding) int { return cmp.Compare(a.Start, b.Start) })
	return found
}

// Obstacle is a kind of reason for which the scheduler passes over a node.
type Obstacle string

// The obstacles.
const (
	NoNodes        Obstacle = "no nodes"
	NoRoom         Obstacle = "no room"
	NodeDown       Obstacle = "node down"
	NodePressure   Obstacle = "node under pressure"
	Cordon         Obstacle = "cordon"
	Tainted        Obstacle = "taint"
	Selector       Obstacle = "node selector"
	PodAffinity    Obstacle = "pod affinity"
	AntiAffinity   Obstacle = "pod anti-affinity"
	TopologySpread Obstacle = "topology spread"
	HostPort       Obstacle = "host port"
	VolumeZone     Obstacle = "volume's zone"
	Volume         Obstacle = "volume"
	OtherObstacle  Obstacle = "other"
)

// obstacles maps wordings, current and from before 1.10, to their kind. The first that matches counts.
var obstacles = [...]struct {
	kind     Obstacle
	wordings []string
}{
	{NodeDown, []string{"unreachable", "not-ready", "not ready", "notready", "network-unavailable", "networkunavailable", "network unavailable", "/uninitialized", "/shutdown", "out-of-service"}},
	{NodePressure, []string{"pressure", "out of disk", "outofdisk"}},
	{Cordon, []string{"unschedulable"}},
	{Tainted, []string{"taint"}},
	{NoRoom, []string{"insufficient", "too many pods", "podfitsresources", "exceedsfree", "exceedsmaxpod"}},
	{VolumeZone, []string{"volume node affinity", "volume's node affinity", "volume zone", "volumezone", "volumenodeaffinity"}},
	{Volume, []string{"volume", "storage"}},
	{AntiAffinity, []string{"anti-affinity", "interpodaffinity"}},
	{PodAffinity, []string{"pod affinity"}},
	{TopologySpread, []string{"topology spread"}},
	{Selector, []string{"selector", "node affinity", "nodeaffinity"}},
	{HostPort, []string{"ports"}},
}

func obstacleOf(reason string) Obstacle {
	reason = strings.ToLower(reason)
	for _, o := range obstacles {
		if slices.ContainsFunc(o.wordings, func(w string) bool { return strings.Contains(reason, w) }) {
			return o.kind
		}
	}
	return OtherObstacle
}

// Refusal is one FailedScheduling message.
type Refusal struct {
	Span
	// Pod is empty where the line does not name it.
	Pod string
	// Nodes is the size of the cluster, or 0 in the old wording, which omits it.
	Nodes int
	// Reasons leaves out the second tally, about preemption. A node can count under several.
	Reasons []Reason
}

// Reason is one entry of a Refusal's tally.
type Reason struct {
	Nodes int
	Text  string
	Kind  Obstacle
}

// Count returns the most nodes that the tally can put down to the given obstacles.
func (r Refusal) Count(kinds ...Obstacle) int {
	n := 0
	for _, reason := range r.Reasons {
		if slices.Contains(kinds, reason.Kind) {
			// A reason without a count holds for one node at least.
			n += max(reason.Nodes, 1)
		}
	}
	return min(n, cmp.Or(r.Nodes, n))
}

const oldEntries = `((?:[\w /.-]+ \(\d+\)(?:, )?)+)`

var (
	tally      = NewPattern(" nodes are available", `:\s+`)
	oldTallies = [...]Pattern{
		NewPattern("No nodes are available that match all of the ", `(?:following )?predicates:+ `+oldEntries),
		NewPattern("fit failure summary on nodes", ` ?: `+oldEntries),
	}
	// An entry ends at a comma or full stop, except within a taint's braces or a resource's name.
	tallyEntry    = lazy(`^(?:(\d{1,6})\s+)?((?:\{[^}]{0,200}\}(?:,\s+that\s+the\s+pod)?|\.\w|\n +[a-z]|[^,.;\n{}\]"\\])+)(,\s+)?`)
	oldTallyEntry = lazy(`(\w[\w /.-]*) \((\d+)\)`)
	refusedPod    = lazy(`(?:\bpod[/:]|event for |Name = \[|[pP]od[= ]` + quote + `|Unable to schedule )` + podRef)
	clusterSize   = lazy(`\b0/(\d{1,6})$`)
)

// LastRefusals returns the FailedScheduling messages after an offset, in order.
// It reads only the last few of a longer series, and no fewer than most of those.
func LastRefusals(text string, from, most int) []Refusal {
	var starts []int
	for _, p := range [...]Pattern{tally, noNodes, noFit} {
		for at := range occurrences(text[from:], p.literal) {
			starts = append(starts, from+at)
		}
	}
	slices.Sort(starts)
	// A message may hold a second tally, and the name of its pod stands before it.
	if len(starts) > 2*most {
		from = max(from, starts[len(starts)-2*most]-window)
	}
	found := refusals(text[from:])
	for i := range found {
		found[i].Span = Span{from + found[i].Start, from + found[i].End}
	}
	return found
}

func refusals(text string) []Refusal {
	var found []Refusal
	end := 0
	for m := range tally.All(text) {
		near := text[max(0, m.Start-30):m.Start]
		size := clusterSize().FindStringSubmatch(near)
		if size == nil || m.Start < end || strings.Contains(near, "preemption:") {
			continue
		}
		r := Refusal{Span: Span{m.Start - len(size[0]), m.End}, Nodes: int(number(size[1]))}
		r.readReasons(text[:min(len(text), m.End+4*window)])
		r.Pod = podBefore(text[min(end, r.Start):r.Start])
		found, end = append(found, r), r.End
	}
	for _, m := range slices.AppendSeq(slices.Collect(oldTallies[0].All(text)), oldTallies[1].All(text)) {
		r := Refusal{Span: m.Span, Pod: podBefore(text[:m.Start])}
		for _, entry := range oldTallyEntry().FindAllStringSubmatch(m.Groups[1], -1) {
			r.Reasons = append(r.Reasons, Reason{int(number(entry[2])), entry[1], obstacleOf(entry[1])})
		}
		found = append(found, r)
	}
	for m := range noFit.All(text) {
		if r := nodeByNode(text, m); len(r.Reasons) > 0 {
			found = append(found, r)
		}
	}
	for m := range noNodes.All(text) {
		found = append(found, Refusal{Span: m.Span, Pod: podBefore(text[:m.Start]), Reasons: []Reason{{Text: noNodes.literal, Kind: NoNodes}}})
	}
	if len(found) == 0 {
		found = quotedReason(text)
	}
	slices.SortFunc(found, func(a, b Refusal) int { return cmp.Compare(a.Start, b.Start) })
	return found
}

var (
	noNodes    = NewPattern("no nodes available to schedule pods", ``)
	noFit      = NewPattern("failed to fit in any node", ``)
	fitFailure = NewPattern("fit failure on node (", `[\w.-]+\): (Insufficient [\w./-]+|\w+)`)
)

var loneReasons = [...]Pattern{
	NewPattern("node(s) ", `had volume node affinity conflict|didn't (?:match pod topology spread constraints|(?:match pod|satisfy existing pods) anti-affinity rules)`),
	NewPattern("unsatisfiable topology constraint for ", `topology spread|pod anti-affinity`),
}

// quotedReason reads a constraint that an autoscaler or a console gives without the scheduler's tally.
func quotedReason(text string) []Refusal {
	for _, p := range loneReasons {
		if m, ok := p.First(text); ok {
			wording := text[m.Start:m.End]
			return []Refusal{{Span: m.Span, Pod: podBefore(text[:m.Start]), Reasons: []Reason{{Text: wording, Kind: obstacleOf(wording)}}}}
		}
	}
	return nil
}

// nodeByNode adds up a refusal from before 1.5, which gives each node a line.
func nodeByNode(text string, opening Match) Refusal {
	const linePrefix = 60
	r := Refusal{Span: opening.Span}
	for {
		m, ok := fitFailure.First(text[r.End:min(len(text), r.End+window/2)])
		if !ok || m.Start > linePrefix {
			return r
		}
		i := slices.IndexFunc(r.Reasons, func(reason Reason) bool { return reason.Text == m.Groups[1] })
		if i < 0 {
			i, r.Reasons = len(r.Reasons), append(r.Reasons, Reason{Text: m.Groups[1], Kind: obstacleOf(m.Groups[1])})
		}
		r.Reasons[i].Nodes++
		r.End += m.End
	}
}

func (r *Refusal) readReasons(text string) {
	for {
		entry := tallyEntry().FindStringSubmatch(text[r.End:min(len(text), r.End+400)])
		if entry == nil || entry[1] == "" && len(r.Reasons) > 0 {
			return
		}
		// YAML folds the message and doubles its apostrophes.
		wording := strings.ReplaceAll(strings.Join(strings.Fields(entry[2]), " "), "''", "'")
		// A reason without a count is about the pod, and so holds for every node.
		r.Reasons = append(r.Reasons, Reason{cmp.Or(int(number(entry[1])), r.Nodes), wording, obstacleOf(wording)})
		r.End += len(entry[0])
		if entry[3] == "" {
			return
		}
	}
}

var involvedPod = NewPattern("involvedObject", `"?:.{0,120}?\bname"?: "?`+objectName)

// podBefore returns the last pod that the final line of text names, or that an event in JSON or YAML is about.
func podBefore(text string) string {
	named := refusedPod().FindAllStringSubmatch(lineBefore(text, len(text), 300), -1)
	if named == nil {
		return involvedPod.group(text[max(0, len(text)-window/2):])
	}
	return named[len(named)-1][1]
}
