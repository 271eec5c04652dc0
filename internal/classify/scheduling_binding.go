package classify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse/kube"
)

// bindingRules find a pod that was given a node on which it cannot run.
var bindingRules = []*Rule{
	{
		ID: "volume-in-other-zone", Label: ci.PlacementBug, Confidence: ci.High, OverInfra: true,
		Doc:    "A volume cannot be attached or mounted, because its pod was bound to a node in another zone.",
		Action: "Check that the PersistentVolume has node affinity for its zone, and that its storage class binds with WaitForFirstConsumer.",
		Literals: anyOf("ZoneMismatch|same availability zone|same availability_zone|not in the same zone|must be in the same zone|is not in zone",
			"ZoneNotMatch|NotInSameZone|persistent disk not found|different availability|NodeAffinity check failed"),
		Check: checkVolumeZone,
	},
	{
		ID: "bound-to-full-node", Label: ci.PlacementBug, Confidence: ci.Medium, OverInfra: true,
		Doc:      "A pod is bound to a node that has no room for it: the scheduler logs so itself, or the kubelet rejects the pod with OutOfcpu or the like.",
		Action:   "Compare the scheduler's view of the node with the kubelet's: static pods, pods still terminating, a second scheduler.",
		Literals: anyOf("exceeds capacity|have enough resource|OutOfcpu|OutOfmemory|OutOfpods|OutOfephemeral|OutOfhugepages|OutOfnvidia|devices unavailable for"), Check: checkFullNode,
	},
	{
		ID: "kubelet-refused-binding", Label: ci.PlacementBug, Confidence: ci.Low,
		Doc:      "The kubelet rejects a pod that was bound to it, because the node's labels, taints or ports do not suit the pod.",
		Action:   "Check whether the node's labels changed or its kubelet restarted after the pod was bound.",
		Literals: anyOf("Predicate NodeAffinity|Predicate MatchNodeSelector|Predicate PodFitsHostPorts|Predicate NodePorts|Predicate TaintToleration"), Check: checkKubeletPredicate,
	},
	{
		ID: "bound-twice", Label: ci.PlacementBug, Confidence: ci.Medium,
		Doc:      "The scheduler assumes or binds one pod twice, or finds its cache at odds with where a pod is.",
		Action:   "Look for a retry that schedules a pod again while its first binding is under way, or for two schedulers of one name.",
		Literals: anyOf("assumePod|Attempting to bind|Successfully assigned|Successfully bound pod|is already assigned to node|was assumed |be assumed|get assumed|on a different node than|to a different node than|cache is corrupted"), Check: checkBoundTwice,
	},
	{
		ID: "bound-to-unfit-node", Label: ci.PlacementBug, Confidence: ci.Medium, OverInfra: true,
		Doc: "A pod is on a node that is not Ready, is cordoned or tainted, or lacks the labels that the pod selects. " +
			"A pod that may be older than the node's state is only a finding.",
		Action:   "Check the pod's tolerations and nodeName, then how fresh the scheduler's view of the node was.",
		Literals: anyOf("NotReady|SchedulingDisabled|NoSchedule|Node-Selectors:|nodeSelector"), Check: checkUnfitNode,
	},
	{
		ID: "daemonset-misplaced", Label: ci.PlacementBug, Confidence: ci.Medium,
		Doc:      "A DaemonSet without a node selector wants no node and deletes its pods, or has pods on nodes where they should not run.",
		Action:   "Read the DaemonSet controller's log for why it rules the nodes in or out.",
		Literals: anyOf("Desired Number of Nodes Scheduled|numberMisscheduled"), Check: checkDaemonSet,
	},
}

var zoneMismatches = []kube.Pattern{
	kube.NewPattern("InvalidVolume.ZoneMismatch", ``),
	kube.NewPattern("Code=ZoneNotMatch", ``),
	kube.NewPattern("NotInSameZone", ``),
	kube.NewPattern("different availability", `[ _]zone`),
	kube.NewPattern("not in the same availability", `[ _]zone`),
	kube.NewPattern("cannot be attached to the VM because it is not in ", `(?:the same )?zone`),
	kube.NewPattern("must be in the same zone", ``),
	kube.NewPattern("NodeAffinity check failed for volume", ``),
	// Google's driver looks for a disk only in the zone of the node.
	kube.NewPattern("persistent disk not found", `: diskName=\S+\s+zone=`),
}

var volumeName = lazily(`(?i)\b(?:volume|disk) \\*["']?((?:vol|pvc|pv|local-pv)-[\w-]+)`)

func checkVolumeZone(s *Subject) *ci.Verdict {
	const reach = 300
	m, ok := s.lastLogged(zoneMismatches...)
	log := s.log().body
	around := log[max(0, m.Start-reach):min(len(log), m.End+reach)]
	// The same words are used of subnets, and in talk.
	if !ok || !holdsAny(strings.ToLower(around), anyOf("attach|mountvolume|invalidvolume")) {
		return nil
	}
	volume := "its volume"
	if named := volumeName.get().FindStringSubmatch(around); named != nil {
		volume = "volume " + named[1]
	}
	v := &ci.Verdict{
		Summary:  "A pod was bound to a node that " + volume + " cannot reach, since the two are in different zones.",
		Evidence: s.citeWithFailure(m.Span), Cause: "a pod is bound outside its volume's zone", Computed: true,
	}
	if strings.HasPrefix(log[m.Start:], "NodeAffinity") {
		v.Summary, v.Confidence = "A pod was bound to a node outside the node affinity of "+volume+".", ci.Medium
	}
	if strings.HasPrefix(log[m.Start:], "persistent disk") {
		v.Summary, v.Confidence = "A pod was bound to a node whose zone does not hold "+volume+".", ci.Low
		v.Missing = []string{"The disk's zone, to show that it is elsewhere and was not deleted."}
	}
	if s.waiting() && !s.Plain.Confidence.Sure() {
		v.Confidence = cmp.Or(v.Confidence, ci.Medium)
		return v
	}
	if !s.inTest && s.short() && s.Plain.Label.Infra() && !s.Plain.Confidence.Sure() {
		return v
	}
	return s.bearingOf(m.Span, "").settle(v)
}

var (
	overCapacity  = kube.NewPattern("requested resources ", `(\d+) from existing pods exceeds capacity (\d+) on node ([\w.-]*\w)`)
	kubeletNoRoom = kube.NewPattern("have enough resource: ", `([\w./-]+),\s+requested:\s+(\d+),[\s>\d:.TZ-]*?used:\s+(\d+),\s+capacity:\s+(\d+)`)
	noDevice      = kube.NewPattern("devices unavailable for ", `([\w./-]*\w)`)
	outOfResource = kube.NewPattern("OutOf", `(?i:(cpu|memory|pods|ephemeral-storage|hugepages-\w+|[a-z.]+/[\w-]+))(?:\s|$)`)
)

func checkFullNode(s *Subject) *ci.Verdict {
	const cycle = 4000
	v := &ci.Verdict{Cause: "a pod is bound to a node that has no room", Computed: true}
	bindings := s.bindings()
	for m := range overCapacity.All(s.log().body) {
		next, _ := slices.BinarySearchFunc(bindings, m.End, func(b kube.Binding, at int) int { return b.Start - at })
		if next < len(bindings) && bindings[next].Node == m.Groups[3] && bindings[next].Start-m.End < cycle {
			b := bindings[next]
			v.Summary = fmt.Sprintf("The scheduler found requests of %d against a capacity of %d on node %s, and bound pod %s there anyway.", m.Int(1), m.Int(2), b.Node, b.Pod)
			v.Evidence = s.citeWithFailure(m.Span, b.Span)
			return s.bearingOf(m.Span, b.Pod).settle(v)
		}
	}
	m, ok := s.lastLogged(kubeletNoRoom, noDevice, outOfResource)
	if !ok {
		return nil
	}
	v.Summary, v.Evidence = "The kubelet rejected a pod that was bound to its node, for lack of "+m.Groups[1], s.citeWithFailure(m.Span)
	if len(m.Groups) > 2 {
		v.Summary += fmt.Sprintf(": %d requested and %d in use make %d of %d", m.Int(2), m.Int(3), m.Int(2)+m.Int(3), m.Int(4))
	}
	if rejected := strings.Count(s.log().body, " OutOf"+m.Groups[1]+" "); rejected > 1 && len(m.Groups) == 2 {
		v.Summary += fmt.Sprintf(" (reported %d times)", rejected)
	}
	v.Summary += "."
	if len(bindings) == 0 {
		v.Confidence = ci.Low
		v.Missing = []string{"The pod's Scheduled event: a pod that names its node skips the scheduler, and then its maker asked for too much."}
	}
	bearing := s.bearingOf(m.Span, "")
	if len(m.Groups) > 2 && m.Int(4) == 0 {
		// A node that advertises none of a resource has lost its device plugin.
		bearing = unrelated
	}
	return bearing.settle(v)
}

var kubeletPredicate = kube.NewPattern("Predicate ", `(NodeAffinity|MatchNodeSelector|PodFitsHostPorts|NodePorts|TaintToleration) failed`)

func checkKubeletPredicate(s *Subject) *ci.Verdict {
	m, ok := s.lastLogged(kubeletPredicate)
	if !ok {
		return nil
	}
	return s.bearingOf(m.Span, "").settle(&ci.Verdict{
		Summary:  "The kubelet rejected a pod that was bound to its node, because the " + m.Groups[1] + " check failed there.",
		Evidence: s.citeWithFailure(m.Span), Cause: "the kubelet rejects a bound pod by " + m.Groups[1], Computed: true,
		Missing: []string{"The node's labels, taints and pods at the time of the binding."},
	})
}

var (
	wrongCache = []kube.Pattern{
		kube.NewPattern("was assumed ", `(?:to be )?on \S+ but (?:assigned|got added) to \S+`),
		kube.NewPattern("different node than ", `(?:it was assumed|previously added)`),
		kube.NewPattern("cheduler", ` ?cache is corrupted`),
	}
	secondBinding = []kube.Pattern{
		kube.NewPattern("already assigned to node ", `\\*"[\w.-]+`),
		kube.NewPattern("is in the cache, so can't be assumed", ``),
		kube.NewPattern("state wasn't initial but get assumed", ``),
	}
)

func checkBoundTwice(s *Subject) *ci.Verdict {
	if !s.short() && !s.waiting() {
		return nil
	}
	v := &ci.Verdict{Cause: "the scheduler places one pod twice", Computed: true}
	first := map[string]kube.Binding{}
	for _, b := range s.bindings() {
		earlier, again := first[b.Pod]
		first[b.Pod] = b
		// A StatefulSet's pod or a test's comes back under its name, and a failed binding is rightly tried again.
		if !again || earlier.Node == b.Node || !kube.HasGeneratedName(b.Pod) || retried(s.log().body[earlier.End:max(earlier.End, b.Start)]) {
			continue
		}
		v.Summary = fmt.Sprintf("The scheduler placed pod %s on node %s and then again on %s.", b.Pod, earlier.Node, b.Node)
		v.Evidence = s.citeWithFailure(earlier.Span, b.Span)
		v.Placement = drawPlacement(placeOnNodes([]kube.Binding{earlier, b}), nil, func(string) string { return "" }, nil)
		return s.bearingOf(b.Span, b.Pod).settle(v)
	}
	if m, ok := s.lastLogged(wrongCache...); ok {
		v.Summary, v.Evidence = "The scheduler's cache has a pod on another node than the one that it is bound to.", s.citeWithFailure(m.Span)
		return s.bearingOf(m.Span, "").settle(v)
	}
	m, ok := s.lastLogged(secondBinding...)
	if !ok {
		return nil
	}
	v.Summary, v.Evidence = "The scheduler tried to place a pod that it had already placed.", s.citeWithFailure(m.Span)
	v.Confidence, v.Missing = ci.Low, []string{"The scheduler's log for the first binding: a retry after a lost reply is harmless."}
	return s.bearingOf(m.Span, "").settle(v)
}

func retried(between string) bool {
	const reach = 16 << 10
	return len(between) > reach || holdsAny(between, anyOf("Failed to bind|Binding rejected|orgetPod|Error scheduling|binding failed"))
}

const (
	// nodeGrace is how long a node is silent before it is marked NotReady. A younger pod was bound after the node fell silent.
	nodeGrace = 40 * time.Second
	// recently is the age up to which a pod in a paste is taken to be the one that the paste is about.
	recently = 10 * time.Minute
)

var silentNode = kube.NewPattern(" hasn't been updated for ", `([\dhms.]+s)`)

func checkUnfitNode(s *Subject) *ci.Verdict {
	// Word of a node that is down does not explain why it got a pod.
	aboutNode := !s.inTest && s.short() && s.Plain.Label.Infra() && strings.Contains(s.Plain.Rule, "node")
	if !s.showsPlacement() && !aboutNode {
		return nil
	}
	c := s.cluster()
	var best *ci.Verdict
	for _, pod := range s.podsInQuestion() {
		node, listed := c.node(pod.Node)
		if !listed || !pod.Active() {
			continue
		}
		if v := s.unfit(pod, node); v != nil && (best == nil || best.Label == findingOnly && v.Label != findingOnly) {
			v.Evidence = append(c.cite(pod.Span, node.Span), v.Evidence...)
			v.Placement = drawPlacement(placeOnNodes([]kube.Binding{{Pod: pod.Name, Node: pod.Node}}), c.nodes, c.zoneOf, kube.Node.Ineligible)
			v.Computed, best = true, v
		}
	}
	return best
}

// unfit judges one pod on its node. DaemonSets' and static pods belong on every node.
func (s *Subject) unfit(pod kube.Pod, node kube.Node) *ci.Verdict {
	if label, lacks := node.Lacks(pod.NodeSelector); lacks {
		return &ci.Verdict{
			Summary: fmt.Sprintf("Pod %s selects %s and is on node %s, which lacks that label.", pod.Name, label, node.Name),
			Cause:   "a pod is on a node that its selector excludes",
		}
	}
	if taint, found := pod.Untolerated(node); found && !pod.OnEveryNode() {
		return &ci.Verdict{
			Summary: fmt.Sprintf("Pod %s is on node %s, whose taint %s it does not tolerate.", pod.Name, node.Name, taint),
			Cause:   "a pod is on a node whose taint it does not tolerate", Confidence: ci.Low,
			Missing: []string{"Whether the node had the taint before the pod was bound."},
		}
	}
	why := node.Ineligible()
	young := 0 <= pod.Age && pod.Age <= recently || pod.Status == justBound
	if why == "" || pod.OnEveryNode() || !pod.Replicated() && !young {
		return nil
	}
	age := ""
	if pod.Age >= 0 {
		age = fmt.Sprintf(", %s old,", strings.Replace(strings.Replace(pod.Age.String(), "m0s", "m", 1), "h0m", "h", 1))
	}
	v := &ci.Verdict{
		Summary: fmt.Sprintf("Pod %s%s is on node %s, which is %s.", pod.Name, age, node.Name, why),
		Cause:   "a new pod is bound to a node that is " + strings.Fields(strings.Replace(why, "not ", "un", 1))[0],
	}
	if node.NotReady {
		silence, ok := s.lastLogged(silentNode)
		var silent time.Duration
		if ok && strings.HasSuffix(s.log().body[:silence.Start], node.Name) {
			silent, _ = time.ParseDuration(silence.Groups[1])
			v.Evidence = s.log().cite(silence.Span)
		}
		if pod.Status != "Running" && 0 <= pod.Age && pod.Age < max(silent, nodeGrace) {
			return v
		}
		young = young && pod.Status == "Pending"
	}
	if !young || !node.NotReady && !node.Cordoned && node.ControlPlane() {
		if node.NotReady || !node.Cordoned {
			return nil
		}
		return finding(v.Summary)
	}
	if !s.showsPlacement() {
		return finding(v.Summary)
	}
	v.Confidence, v.Missing = ci.Low, []string{"The pod's tolerations, and whether the node was in that state before the pod was bound."}
	return v
}

var (
	wantedDaemons  = kube.NewPattern("Desired Number of Nodes Scheduled:", `\s+(\d+)`)
	strayDaemons   = kube.NewPattern("Misscheduled", `"?:\s+([1-9]\d*)`)
	noNodeSelector = kube.NewPattern("Node-Selector:", `\s+<none>`)
	podDeleted     = kube.NewPattern("Deleted pod: ", `([\w.-]*)`)
)

func checkDaemonSet(s *Subject) *ci.Verdict {
	m, strays := s.lastLogged(strayDaemons)
	if !strays {
		var ok bool
		if m, ok = s.lastLogged(wantedDaemons); !ok {
			return nil
		}
	}
	v := &ci.Verdict{Evidence: s.citeWithFailure(m.Span), Computed: true}
	_, everywhere := s.lastLogged(noNodeSelector)
	deleted, deletes := s.lastLogged(podDeleted)
	switch {
	case strays:
		v.Summary = fmt.Sprintf("A DaemonSet has pods on %s where they should not run.", counted(m.Int(1), "node"))
		v.Cause = "a DaemonSet has misscheduled pods"
	case m.Int(1) == 0 && everywhere:
		v.Summary, v.Cause = "A DaemonSet with no node selector wants 0 nodes", "a DaemonSet without a selector wants no node"
		if deletes {
			v.Summary, v.Evidence = v.Summary+" and deletes its own pods", s.citeWithFailure(m.Span, deleted.Span)
		}
		v.Summary += "."
	default:
		return nil
	}
	if !deletes {
		v.Confidence, v.Missing = ci.Low, []string{"The nodes' taints and the DaemonSet's tolerations and affinity."}
	}
	return s.bearingOf(m.Span, "").settle(v)
}
