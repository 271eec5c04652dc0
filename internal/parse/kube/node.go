package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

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
