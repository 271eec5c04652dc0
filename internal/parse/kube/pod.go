package kube

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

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
	// Described marks a pod from kubectl describe, which alone gives Request and Tolerated.
	Described bool
	Request   ci.Resources
	// Tolerated is the keys of the taints that a described pod tolerates. It is nil
	// where the listing omits them, or the pod tolerates every taint.
	Tolerated []string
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

// Untolerated returns a taint of the node that the pod is known not to tolerate.
// A taint for the node's state is left out, since it may have come after the pod.
func (p Pod) Untolerated(n Node) (key string, found bool) {
	for _, t := range n.Taints {
		if p.Tolerated != nil && t.Repels() && !t.FromCondition() && !slices.Contains(p.Tolerated, t.Key) {
			return t.Key, true
		}
	}
	return "", false
}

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
	letteredPod = lazy(`^(.+)-[a-z]-` + generated + `{6,10}-[a-z0-9]{5}$`)
	revision    = lazy(`-(?:` + generated + `{6,10}|\d{6,10})$`)
	// Before 1.6 they had vowels too, and then only a digit before a letter tells.
	generatedPod = lazy(`^(.+)-(?:` + generated + `{5}|\d[a-z0-9]{3}[a-z]|[a-z]\d[a-z0-9]{2}[a-z]|[a-z]{2}\d[a-z0-9][a-z]|[a-z]{3}\d[a-z])$`)
	// A name that is too long loses the end of its prefix, and with it the last dash.
	clippedPod = lazy(`^(.{58})` + generated + `{5}$`)
	// Operators make up suffixes of their own: ten generated letters, or the start of a UUID.
	operatorPod = lazy(`^(.+)-(?:` + generated + `{10}|[0-9a-f]{8})$`)
	ordinalPod  = lazy(`^(.*[^\d-].*)-\d{1,3}$`)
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
	for _, shape := range [...]func() *regexp.Regexp{letteredPod, replicaSetPod, ordinalPod, generatedPod, clippedPod, operatorPod} {
		if m := shape().FindStringSubmatch(p.Name); m != nil {
			return m[1]
		}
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
