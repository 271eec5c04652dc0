package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Inventory is the nodes and pods that a text lists, in the order of the text.
// One that is listed twice appears twice.
type Inventory struct {
	Nodes []Node
	Pods  []Pod
}

// ReadInventory reads tables, JSON, YAML, kubectl describe and the e2e
// framework's node dumps, wherever they stand in text.
func ReadInventory(text string) Inventory {
	var inv Inventory
	inv.readNodeRows(text)
	inv.readPodRows(text)
	inv.readOldPodRows(text)
	inv.readCustomTables(text)
	inv.readObjects(text)
	inv.readDescriptions(text)
	inv.readDumps(text)
	slices.SortStableFunc(inv.Nodes, func(a, b Node) int { return cmp.Compare(a.Start, b.Start) })
	slices.SortStableFunc(inv.Pods, func(a, b Pod) int { return cmp.Compare(a.Start, b.Start) })
	return inv
}

// Node is a node as one listing shows it.
type Node struct {
	Span
	Name   string
	Zone   string
	Roles  []string
	Labels map[string]string
	// NotReady is false where the listing says Ready, or says nothing.
	NotReady           bool
	Cordoned           bool
	NetworkUnavailable bool
	Taints             []Taint
	// TaintsListed is false for a table, which never shows taints.
	TaintsListed bool
	// Free is the allocatable less the requests. Only kubectl describe gives it.
	Free *ci.Resources
}

// FilledFrom returns the node with what only another listing of it shows.
func (n Node) FilledFrom(other Node) Node {
	n.Zone, n.Free = cmp.Or(n.Zone, other.Zone), cmp.Or(n.Free, other.Free)
	if !n.TaintsListed {
		n.Taints, n.TaintsListed = other.Taints, other.TaintsListed
	}
	if n.Labels == nil {
		n.Labels = other.Labels
	}
	if n.Roles == nil {
		n.Roles = other.Roles
	}
	return n
}

// Like reports whether a pod that runs on other can be taken to suit n as well:
// n serves the same purpose, and has no taint that other lacks.
func (n Node) Like(other Node) bool {
	bars := func(t Taint) bool { return t.Repels() && !slices.Contains(other.Taints, t) }
	return n.ControlPlane() == other.ControlPlane() && slices.Contains(n.Roles, "infra") == slices.Contains(other.Roles, "infra") &&
		!slices.ContainsFunc(n.Taints, bars)
}

// Lacks returns a label of a node selector that the node is known not to have.
func (n Node) Lacks(selector map[string]string) (label string, lacks bool) {
	// A listing without the label that every node has shows only some labels, or none.
	if _, complete := n.Labels["kubernetes.io/hostname"]; !complete {
		return "", false
	}
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if value, ok := n.Labels[key]; !ok || value != selector[key] {
			return key + "=" + selector[key], true
		}
	}
	return "", false
}

// Taint is one of a node's taints.
type Taint struct{ Key, Effect string }

// Repels reports whether the taint keeps away a pod that does not tolerate it.
func (t Taint) Repels() bool { return t.Effect == "NoSchedule" || t.Effect == "NoExecute" }

// FromCondition reports whether Kubernetes sets the taint for a node's state, and no person for its purpose.
func (t Taint) FromCondition() bool {
	return strings.HasPrefix(t.Key, "node.") || strings.HasSuffix(t.Key, "not-ready") || strings.HasPrefix(t.Key, "ToBeDeleted")
}

// Ineligible says why the e2e tests would put no pod on the node, or returns "".
func (n Node) Ineligible() string {
	switch {
	case n.NotReady:
		return "not Ready"
	case n.Cordoned:
		return "cordoned"
	case n.NetworkUnavailable:
		return "network unavailable"
	}
	if i := slices.IndexFunc(n.Taints, Taint.Repels); i >= 0 {
		return "tainted " + n.Taints[i].Key
	}
	return ""
}

// ControlPlane reports whether the node runs the control plane and is no
// worker too. Without roles it goes by the name.
func (n Node) ControlPlane() bool {
	return n.ControlPlaneToo() && !slices.Contains(n.Roles, "worker")
}

// ControlPlaneToo reports whether the node runs the control plane, whatever else it does.
func (n Node) ControlPlaneToo() bool {
	return len(n.Roles) == 0 && namesControlPlane(n.Name) || slices.ContainsFunc(n.Roles, namesControlPlane)
}

func namesControlPlane(name string) bool {
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r < 'a' || r > 'z' }) {
		if part == "cp" || part == "etcd" || part == "control" || strings.HasSuffix(part, "controlplane") || strings.Contains(part, "master") {
			return true
		}
	}
	return false
}

// setLabels also takes the zone and the roles from the labels.
func (n *Node) setLabels(labels map[string]string) {
	n.Labels = labels
	// The e2e tests prefer the old label, and ignore those of storage drivers.
	n.Zone = cmp.Or(labels["failure-domain.beta.kubernetes.io/zone"], labels["topology.kubernetes.io/zone"], n.Zone)
	for key := range labels {
		if role, ok := strings.CutPrefix(key, "node-role.kubernetes.io/"); ok && !slices.Contains(n.Roles, role) {
			n.Roles = append(n.Roles, role)
		}
	}
	slices.Sort(n.Roles)
}

var labelPair = lazy(`([\w./-]+)=([\w.-]*)`)

// labelsIn reads the k=v pairs of text.
func labelsIn(text string) map[string]string {
	return pairs(labelPair().FindAllStringSubmatch(text, -1))
}

func pairs(matches [][]string) map[string]string {
	labels := make(map[string]string, len(matches))
	for _, m := range matches {
		labels[m[1]] = m[2]
	}
	return labels
}

// Pod is a pod as one listing shows it.
type Pod struct {
	Span
	Namespace string
	Name      string
	// Node is empty for a pod that is not bound, or whose listing omits it.
	Node string
	// Zone is set only by a listing that has a column for it.
	Zone string
	IP   string
	// Status is kubectl's STATUS column, or the phase.
	Status string
	// Owner is the controller as Kind/name, where the listing gives it.
	Owner string
	// Shard numbers the primary that the pod belongs to, from 1, in a table that marks primaries.
	Shard int
	// Age is -1 where the listing gives none.
	Age time.Duration
	// Listing is where the table or document begins that the pod is part of.
	Listing      int
	NodeSelector map[string]string
	// Described marks a pod from kubectl describe, which alone gives Request.
	Described bool
	Request   ci.Resources
}

// Failing reports whether the pod's containers cannot start or keep crashing.
func (p Pod) Failing() bool {
	return strings.Contains(p.Status, "BackOff") || strings.Contains(p.Status, "Err") && p.Active()
}

// OnEveryNode reports whether the pod is a DaemonSet's or a static pod, or has the name of one.
func (p Pod) OnEveryNode() bool {
	if p.Owner != "" {
		return strings.HasPrefix(p.Owner, "DaemonSet/") || strings.HasPrefix(p.Owner, "Node/")
	}
	return p.static() || !p.Replicated() && (daemonName().MatchString(p.Name) || p.Status != "Pending" && generatedPod().MatchString(p.Name))
}

var daemonName = lazy(`proxy|flannel|calico|cilium|weave|kindnet|multus|node|daemon|agent|-ds-|fluent`)

// static reports whether the pod is named after its node.
func (p Pod) static() bool {
	host, _, _ := strings.Cut(p.Node, ".")
	return host != "" && (strings.HasSuffix(p.Name, "-"+p.Node) || strings.HasSuffix(p.Name, "-"+host))
}

// Active reports whether the pod holds its place: it has not finished, failed or begun to terminate.
func (p Pod) Active() bool { return !goneStatus().MatchString(p.Status) }

var goneStatus = lazy(`(?i)^(?:Completed|Succeeded|Failed|Error|Evicted|Terminat|Unknown|NodeLost|NodeAffinity|Shutdown|NodeShutdown|ContainerStatusUnknown|UnexpectedAdmissionError|OutOf|Preempting|DeadlineExceeded|stopped)`)

// Generated names draw on an alphabet without vowels, which tells them from words.
const generated = `[bcdfghjklmnpqrstvwxz24-9]`

var (
	replicaSetPod = lazy(`^(.+-(?:` + generated + `{6,10}|\d{6,10}))-[a-z0-9]{5}$`)
	// Some operators, such as Rook, run each replica as a Deployment of its own, named by a letter.
	letteredPod  = lazy(`^(.+)-[a-z]-` + generated + `{6,10}-[a-z0-9]{5}$`)
	revision     = lazy(`-(?:` + generated + `{6,10}|\d{6,10})$`)
	generatedPod = lazy(`^(.+)-` + generated + `{5}$`)
	// A name that is too long loses the end of its prefix, and with it the last dash.
	clippedPod = lazy(`^(.{58})` + generated + `{5}$`)
	ordinalPod = lazy(`^(.*[^\d-].*)-\d{1,3}$`)
)

// WithoutRevision returns a workload's name less the hash that changes with each rollout.
func WithoutRevision(workload string) string { return revision().ReplaceAllString(workload, "") }

// HasGeneratedName reports whether no second pod is likely ever to have the name.
func HasGeneratedName(pod string) bool {
	return replicaSetPod().MatchString(pod) || generatedPod().MatchString(pod)
}

// Workload names the set of replicas that the pod is one of, or returns "" for
// a pod that stands alone, as a static pod does.
func (p Pod) Workload() string {
	if kind, name, ok := strings.Cut(p.Owner, "/"); ok {
		if kind == "Node" || kind == "ConfigMap" {
			return ""
		}
		return name
	}
	if p.static() {
		return ""
	}
	if m := letteredPod().FindStringSubmatch(p.Name); m != nil {
		return m[1]
	}
	if m := replicaSetPod().FindStringSubmatch(p.Name); m != nil {
		return m[1]
	}
	if m := ordinalPod().FindStringSubmatch(p.Name); m != nil {
		return m[1]
	}
	if m := generatedPod().FindStringSubmatch(p.Name); m != nil {
		return m[1]
	}
	if m := clippedPod().FindStringSubmatch(p.Name); m != nil {
		return m[1]
	}
	return ""
}

// Replicated reports whether the pod is known to be a Deployment's or a
// StatefulSet's, and so is neither a DaemonSet's nor a static pod.
func (p Pod) Replicated() bool {
	if kind, _, ok := strings.Cut(p.Owner, "/"); ok {
		return kind == "ReplicaSet" || kind == "StatefulSet" || kind == "ReplicationController"
	}
	return p.Workload() != "" && (replicaSetPod().MatchString(p.Name) || ordinalPod().MatchString(p.Name))
}
