package kube

import (
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

var (
	describedName = NewPattern("Name:", `\s+`+objectName+`\s.{0,60}?\b(Roles?|Namespace|Labels):(?:[ \t]+([\w,.-]+))?`)

	describedTaints   = NewPattern("Taints:", `(.*?)(?:Unschedulable:|CreationTimestamp:|Conditions:|$)`)
	describedTaint    = lazy(`([\w./-]+)(?:=[\w.-]*)?:(NoSchedule|NoExecute|PreferNoSchedule)`)
	describedCordon   = NewPattern("Unschedulable:", `\s+(true)`)
	describedReady    = NewPattern("Ready", `[ \t]+(True|False|Unknown)\s`)
	describedNetwork  = NewPattern("NetworkUnavailable", `[ \t]+(True|False|Unknown)\s`)
	describedNode     = NewPattern("Node:", `[ \t]+(?:`+objectName+`/|<none>)`)
	describedStatus   = NewPattern("Status:", `[ \t]+([A-Z]\w+)`)
	describedOwner    = NewPattern("Controlled By:", `\s+(\w+/[\w.-]+)`)
	describedSelector = NewPattern("Node-Selectors:", `(.*?)(?:Tolerations:|Events:|$)`)
)

// readDescriptions reads the output of kubectl describe for nodes and pods.
func (inv *Inventory) readDescriptions(text string) {
	starts := slices.DeleteFunc(slices.Collect(describedName.All(text)), func(m Match) bool { return !startsWord(text, m.Start) })
	for i, m := range starts {
		end := len(text)
		if i+1 < len(starts) {
			end = starts[i+1].Start
		}
		body := text[m.Start:end]
		switch {
		case m.Groups[2] == "Namespace":
			if node, ok := describedNode.First(body); ok {
				inv.Pods = append(inv.Pods, Pod{
					Span: Span{m.Start, m.Start + node.End}, Namespace: m.Groups[3], Name: m.Groups[1], Node: node.Groups[1],
					Status: describedStatus.group(body), Owner: describedOwner.group(body),
					NodeSelector: labelsIn(describedSelector.group(body)), Age: -1, Described: true, Request: describedRequest(body),
					Tolerated: toleratedKeys(body),
				})
			}
		case m.Groups[2] != "Labels" || strings.Contains(body, "Taints:"):
			inv.Nodes = append(inv.Nodes, describeNode(m, body))
		}
	}
}

var (
	describedTolerations = NewPattern("Tolerations:", `(.*?)(?:Events:|Topology Spread|$)`)
	// The key opens each entry, so an entry that opens otherwise is for every key.
	keyedToleration = lazy(`([a-zA-Z][\w./-]*)(?:=[\w.-]*)?(?::(?:NoSchedule|NoExecute|PreferNoSchedule))?(?:\s+op=Exists)?`)
)

func toleratedKeys(body string) []string {
	list, ok := describedTolerations.First(body)
	if !ok {
		return nil
	}
	keys := []string{}
	for _, entry := range keyedToleration().FindAllStringSubmatch(list.Groups[1], -1) {
		if entry[1] == "op" || (Taint{Effect: entry[1]}).Repels() {
			return nil
		}
		keys = append(keys, entry[1])
	}
	return keys
}

func describeNode(m Match, body string) Node {
	n := Node{Span: m.Span, Name: m.Groups[1], Cordoned: describedCordon.group(body) != ""}
	if _, rest, ok := strings.Cut(body, "Labels:"); ok {
		labels, _, _ := strings.Cut(rest, "Annotations:")
		labels, _, _ = strings.Cut(labels, "Taints:")
		n.setLabels(labelsIn(labels[:min(len(labels), 16*window)]))
	}
	if taints, ok := describedTaints.First(body); ok {
		n.TaintsListed = true
		n.Taints = taintsOf(describedTaint().FindAllStringSubmatch(taints.Groups[1], -1))
	}
	if status := describedReady.group(body); status != "" {
		n.setCondition("Ready", status)
	}
	n.setCondition("NetworkUnavailable", describedNetwork.group(body))
	n.Free = describedFree(body)
	return n
}

func describedFree(body string) *ci.Resources {
	_, allocatable, _ := strings.Cut(body, "Allocatable:")
	_, allocated, _ := strings.Cut(allocatable, "Allocated resources:")
	all, used := resourcesIn(allocatable), resourcesIn(allocated)
	// Before 1.11 the sums stand in one row: CPU requests and limits, then memory requests.
	if sums := describedSum().FindAllStringSubmatch(allocated[:min(len(allocated), window)], 3); len(sums) == 3 && strings.Contains(allocated, "CPU Requests") {
		used = resourcesIn("cpu " + sums[0][1] + " memory " + sums[2][1] + " ")
	} else if !strings.Contains(allocated, "cpu") {
		return nil
	}
	return &ci.Resources{MilliCPU: all.MilliCPU - used.MilliCPU, Memory: all.Memory - used.Memory}
}

var (
	describedSum      = lazy(`(\d[\w.]*)\s+\(\d+%\)`)
	describedCPU      = NewPattern("cpu", `:?[ \t]+`+quantityRest)
	describedMemory   = NewPattern("memory", `:?[ \t]+`+quantityRest)
	describedRequests = NewPattern("Requests:", `(.{0,300}?)(?:Liveness:|Readiness:|Environment|Mounts:|Limits:|Conditions:|Events:|$)`)
)

// resourcesIn reads the first amounts of CPU and memory in text.
func resourcesIn(text string) ci.Resources {
	var r ci.Resources
	if m, ok := describedCPU.First(text); ok {
		r.MilliCPU = amount(m, 1e-3)
	}
	if m, ok := describedMemory.First(text); ok {
		r.Memory = amount(m, 1)
	}
	return r
}

// describedRequest adds up a pod's containers. Init containers count too, which can only overstate the request.
func describedRequest(body string) ci.Resources {
	var sum ci.Resources
	for m := range describedRequests.All(body) {
		r := resourcesIn(m.Groups[1])
		sum.MilliCPU, sum.Memory = sum.MilliCPU+r.MilliCPU, sum.Memory+r.Memory
	}
	return sum
}

func taintsOf(matches [][]string) []Taint {
	var taints []Taint
	for _, m := range matches {
		taints = append(taints, Taint{m[1], m[2]})
	}
	return taints
}

var (
	dumpOpening = NewPattern("&Node{ObjectMeta:", `(?:[\w.]*\{Name:|\{)`+objectName)
	dumpTaints  = NewPattern("Taints:", `(?:\[\]Taint\{|\[)(.*?)(?:ConfigSource|Status:|Nonblocking|NonBlocking|\n|$)`)
	// Taints print with field names from 1.19, and without them before that and in the suite's wait.
	dumpTaint     = lazy(`\{(?:Key:)?([\w./-]+)[ ,][^{}]*?\b(NoSchedule|NoExecute|PreferNoSchedule)`)
	dumpCondition = [...]Pattern{
		NewPattern("{Type:", `(Ready|NetworkUnavailable),Status:(\w+)`),
		NewPattern("{", `(Ready|NetworkUnavailable) (True|False|Unknown) `),
	}
	awaitedNode = NewPattern("-> ", `(?:Node )?`+objectName+` (?:\[\[\[ )?Ready=(true|false),? Network(?:\(available\))?=\w+(?:,? Taints=\[([^\]]*)\])?`)
)

// readDumps reads the Node Info lines that the e2e framework logs after a failure.
func (inv *Inventory) readDumps(text string) {
	dumps := slices.Collect(dumpOpening.All(text))
	for i, m := range dumps {
		end := len(text)
		if i+1 < len(dumps) {
			end = dumps[i+1].Start
		}
		meta, rest, whole := strings.Cut(text[m.End:end], "Spec:NodeSpec{")
		if !whole {
			continue
		}
		rest, _, _ = strings.Cut(rest, "Addresses:")
		n := Node{Span: m.Span, Name: m.Groups[1], Cordoned: strings.Contains(rest, "Unschedulable:true"), TaintsListed: true}
		// The labels are the first map; the annotations and managed fields after it repeat their keys.
		_, labels, _ := strings.Cut(strings.Replace(meta, "map[string]string{", "map[", 1), "map[")
		if stop := strings.IndexAny(labels, "]}"); stop >= 0 {
			n.setLabels(dumpedLabels(labels[:stop]))
		}
		n.Taints = taintsOf(dumpTaint().FindAllStringSubmatch(dumpTaints.group(rest), -1))
		_, conditions, _ := strings.Cut(rest, "Conditions:")
		for _, pattern := range dumpCondition {
			for c := range pattern.All(conditions) {
				n.setCondition(c.Groups[1], c.Groups[2])
			}
		}
		inv.Nodes = append(inv.Nodes, n)
	}
}

// dumpedLabels reads "k:v k:v" or "k: v,k: v,". A value may be empty.
func dumpedLabels(list string) map[string]string {
	separator := " "
	if strings.Contains(list, ",") {
		separator = ","
	}
	labels := map[string]string{}
	for label := range strings.SplitSeq(list, separator) {
		if key, value, ok := strings.Cut(label, ":"); ok {
			labels[key] = strings.TrimSpace(value)
		}
	}
	return labels
}

// AwaitedNodes returns the nodes that the e2e suite lists while it waits for all nodes to be schedulable.
// Their Network field is left out: it is false for a node without that condition too.
func AwaitedNodes(text string) []Node {
	if !strings.Contains(text, "Ready=") {
		return nil
	}
	var nodes []Node
	for m := range awaitedNode.All(text) {
		nodes = append(nodes, Node{
			Span: m.Span, Name: m.Groups[1], NotReady: m.Groups[2] == "false",
			Taints: taintsOf(dumpTaint().FindAllStringSubmatch(m.Groups[3], -1)), TaintsListed: true,
		})
	}
	return nodes
}
