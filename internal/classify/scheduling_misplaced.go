package classify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse/kube"
)

// misplacementRules read a test's own claim that a pod is in the wrong place.
var misplacementRules = []*Rule{
	{
		ID: "wrong-node", Label: ci.PlacementBug, Confidence: ci.Low,
		Doc: "A test finds its pod on another node, or in another zone, than it wants. A hard rule (selector, required affinity) makes that medium; " +
			"a preference, which other scores may outweigh, leaves it low.",
		Action:   "Compare the two nodes' scores in the scheduler's log at verbosity 10, and check how the test chose its node.",
		Literals: anyOf(`<string>: |actual  : "|actual : "|wrong node|unexpected node|expected node|on node|to node|nominated|in zone|scheduled on|scheduled to`), Check: checkWrongNode,
	},
	{
		ID: "spread-violated", Label: ci.PlacementBug, Confidence: ci.Medium,
		Doc:    "A test finds that pods break a topology spread constraint, or are not distributed as it asked.",
		Action: "Check the constraint's selector and topology key against the nodes' labels, then the scheduler's PodTopologySpread plugin.",
		Literals: anyOf("not distributed|properly distributed|evenly distributed|distributed evenly|evenly spread|well spread|equally spread|spread evenly|not spread|not balanced",
			"max skew|maxskew|spread constraint"),
		Check: checkSpreadClaim,
	},
	{
		ID: "finished-pod-counted", Label: ci.TestAccountingBug, Confidence: ci.Medium,
		Doc:      "A test finds two replicas on one node, but one of them had already failed or finished, or the cluster has one node.",
		Action:   "Make the test skip pods that are not running, and clusters of one node.",
		Literals: anyOf("on the same node"), Check: checkFinishedReplica,
	},
	{
		ID: "colocation-asserted", Label: ci.PlacementBug, Confidence: ci.Medium,
		Doc:      "A test fails because replicas that it wants apart share a node, host or zone.",
		Action:   "Check that the workload's anti-affinity is required and not only preferred, and that enough nodes were schedulable when it started.",
		Literals: anyOf("same node|same worker|same master|same host|same zone|same availability|same rack|same failure|distinct nodes|separate nodes|unique nodes|distinct zones|separate zones|different worker|different nodes|different hosts|different zones|not in host|not in node|not in zone|assert |anti-affinity|antiaffinity"),
		Check:    checkColocationClaim,
	},
	{
		ID: "wrong-victim", Label: ci.PlacementBug, Confidence: ci.Medium,
		Doc:      "A preemption test finds that the wrong pod was preempted, or none.",
		Action:   "Read the scheduler's log for the preemptor: which node it nominated, and which victims it chose.",
		Literals: anyOf("preempt|expected PodSet|<bool>: false|<*v1.Time|ReplicaSet"), Check: checkVictim,
	},
	{
		ID: "taint-eviction-wrong", Label: ci.PlacementBug, Confidence: ci.Low,
		Doc:      "A pod stays on a node whose NoExecute taint it does not tolerate, or is evicted although it does.",
		Action:   "Read the taint eviction controller's log for the pod; if it deleted the pod in time, the kubelet was slow.",
		Literals: anyOf("wasn't evicted|evicted despite|Failed to evict all|taint|tolerat"), Check: checkTaintEviction,
	},
	{
		ID: "scheduled-count-differs", Label: ci.PlacementBug, Confidence: ci.Low,
		Doc:      "A test finds a pod scheduled that should not fit, or unscheduled that should.",
		Action:   "Read the pods' scheduling events, and check the test's own count of the free room.",
		Literals: anyOf("scheduled Pods:|be scheduled|unschedulable|was scheduled|got scheduled"), Check: checkScheduledCount,
	},
	{
		ID: "placement-check-failed", Label: ci.PlacementBug, Confidence: ci.Low,
		Doc:      "A comparison fails in a source file that tests scheduling, spread or affinity, or a test of placement finds other nodes or zones than it wants.",
		Action:   "Read the test at that line for what it compares, then the scheduler's log for its pods.",
		Literals: anyOf("scheduling/p|ubernetes_lite|to be comparable|<[]string|<map[string]|Not equal:|-want|spread.go|spread_test.go|affinity_test.go|assert "), Check: checkPlacementComparison,
	},
}

// sourceLine is how far before a failing statement pytest prints the assertion's source.
const sourceLine = 200

// nodeMismatch is a comparison of two node names that failed.
type nodeMismatch struct {
	got, want string
	// avoided says that the test wanted any node but this one.
	avoided  bool
	evidence []ci.Evidence
}

const (
	nodeWord    = `\\?["'\[]?([a-zA-Z0-9][\w.-]*\w)\\?["'\]]?`
	placed      = `(?:scheduled|placed|landed|running|bound|assigned|nominated)`
	replicaNoun = `\b(?:pods?|replicas?|instances|members|vmi?s?|mons?|osds?|brokers|shards?)\b`
	domain      = `(?:\w+ )?(?:node|worker|host|zone|rack|domain)`
	onNode      = `(?:on|to|onto) (?:the |an? )?(?:wrong |unexpected )?(?:node:? )?`
)

var (
	gomegaNodes  = newPhrasing("expected <string>", `Expected <string>: `+nodeWord+` (not )?to (?:equal|be equivalent to|be identical to) <string>: `+nodeWord+`(?: |$)`)
	testifyNodes = newPhrasing("not equal:", `Not equal: expected: `+nodeWord+` actual ?: `+nodeWord)
	statedNodes  = newPhrasing(" node|scheduled ", `(?i)(?:was|got|is|pod \S+) (?:`+placed+` )`+onNode+nodeWord+
		`[,;.]? \(?(?:but |while )?(?:it )?(?:was )?(?:expected|expecting|wanted|want|instead of|rather than|should (?:be|have been))(?: it)?(?: to be)?(?: `+placed+`)?:? (?:(?:on|to) )?(?:node:? )?`+nodeWord)
	wantedNodes = newPhrasing(" node|scheduled ", `(?i)(?:expect\w*|should|want\w*) .{0,100}?\b(?:`+placed+` `+onNode+`|be on node:? )`+nodeWord+
		`[,;.]? (?:but |instead |it )*(?:got|found|was|is|landed)(?: `+placed+`)?(?: (?:on|to))?:? (?:node:? )?`+nodeWord)
	placesApart = newPhrasing("zone|node", `(?i)(?:expect\w*|should|want\w*) .{0,100}?\b(?:in|on|to) (?:the )?(?:zone|node):? `+nodeWord+
		`[,;.]? (?:but|instead|got|found)\b.{0,40}?\b(?:in|on|to) (?:the )?(?:(?:zone|node):? )?`+nodeWord)
	landingStep = kube.NewPattern("lands on node ", `\\*"([\w.-]+)`)

	placementTopics = anyOf("schedul|affinit|placement|topology|tolerat|taint|selector|spread|nodename")
)

// namesNodes tells a sentence about nodes from one about ports, volumes or dates.
func namesNodes(w wording) bool {
	return holdsAny(strings.ToLower(w.groups[0]), anyOf(" node|scheduled on|scheduled to")) && w.groups[1] != w.groups[2] &&
		!slices.Contains(anyOf("node|the|not|run"), w.groups[1]) && !slices.Contains(anyOf("node|the|not|run|error|nil"), w.groups[2])
}

func (s *Subject) nodeMismatch() (nodeMismatch, bool) {
	var m nodeMismatch
	if w, ok := s.said(statedNodes); ok && namesNodes(w) {
		return nodeMismatch{got: w.groups[1], want: w.groups[2], evidence: w.evidence}, true
	} else if w, ok := s.said(wantedNodes); ok && namesNodes(w) {
		return nodeMismatch{got: w.groups[2], want: w.groups[1], evidence: w.evidence}, true
	} else if w, ok := s.said(placesApart); ok && kube.LooksLikePlace(w.groups[1]) && kube.LooksLikePlace(w.groups[2]) && w.groups[1] != w.groups[2] {
		return nodeMismatch{got: w.groups[2], want: w.groups[1], evidence: w.evidence}, true
	} else if w, ok := s.said(gomegaNodes); ok {
		m = nodeMismatch{w.groups[1], w.groups[3], w.groups[2] != "", w.evidence}
	} else if w, ok := s.said(testifyNodes); ok {
		m = nodeMismatch{got: w.groups[2], want: w.groups[1], evidence: w.evidence}
	} else {
		return m, false
	}
	// Older versions of the topology spread spec swap the two sides.
	if step, ok := s.lastLogged(landingStep); ok && step.Groups[1] == m.got {
		m.got, m.want = m.want, m.got
	}
	bothNodes := kube.LooksLikePlace(m.got) && kube.LooksLikePlace(m.want)
	named := m.avoided || strings.ContainsAny(m.got, "-.0123456789") && strings.ContainsAny(m.want, "-.0123456789")
	return m, named && s.concerns(schedulerSuites...) || bothNodes && (s.Test == "" && !s.concerns(".go:") || s.concerns(placementTopics...))
}

func checkWrongNode(s *Subject) *ci.Verdict {
	m, ok := s.nodeMismatch()
	if !ok {
		return nil
	}
	v := &ci.Verdict{
		Summary: fmt.Sprintf("The pod is on node %s, and the test wants it on %s", m.got, m.want), Evidence: m.evidence,
		Cause:     "a pod is on another node than the test wants",
		Placement: drawPlacement(placeOnNodes([]kube.Binding{{Pod: "the test's pod", Node: m.got}}), []kube.Node{{Name: m.want}}, func(string) string { return "" }, kube.Node.Ineligible),
	}
	if kube.LooksLikeZone(m.got) {
		v.Summary, v.Placement = fmt.Sprintf("The test finds zone %s where it wants %s", m.got, m.want), nil
	}
	if m.avoided {
		v.Summary, v.Cause = fmt.Sprintf("The pod is on node %s, which the test wants it to avoid", m.got), "a pod is on the node that the test wants it to avoid"
	}
	switch {
	case s.concerns(preferenceSuite...):
		v.Summary += "; that is only a preference, which other scores can outweigh"
		v.Missing = []string{"The scheduler's scores for the nodes, or the test's ComputeCPUMemFraction blocks to show that their load was equal."}
	case s.concerns(predicateSuite...):
		v.Summary += " by a rule that the scheduler must obey"
		v.Confidence = ci.Medium
	default:
		v.Missing = []string{"The pod's selector, affinity and tolerations, to show whether it had to go there."}
	}
	v.Summary += "."
	return v
}

// claimed is the verdict that takes a test's word for a misplacement.
func (s *Subject) claimed(w wording, what string) *ci.Verdict {
	quote := w.groups[0]
	if s.inTest && strings.Contains(s.Failing.Says, quote) {
		quote = s.Plain.Cause
	}
	v := &ci.Verdict{Summary: what + ": “" + ci.Shorten(quote, longestQuote) + "”.", Evidence: w.evidence, Cause: strings.Clone(quote)}
	if !s.inTest {
		v.Confidence, v.Missing = ci.Low, []string{"A pod list with nodes, to check the claim."}
	}
	return v
}

// claims is like said, but passes over a statement that quotes the scheduler's
// refusal or an API error: those name a constraint without saying that it was broken.
func (s *Subject) claims(p phrasing) (wording, bool) {
	w, ok := s.said(p)
	// Outside a failed test such words may be talk, and the pods themselves say more.
	if ok && !s.inTest && (!s.pasted() || mayBeTalk(w.statement) || len(s.shown().Pods)+len(s.descheduling().Evictions)+len(s.blocks()) > 0) {
		return w, false
	}
	// Reports quote the names of tests, their own and others', and a name says what should be so.
	if ok && (holdsAny(w.groups[0], anyOf("[sig-|[apigroup:|[Suite:|] should")) || strings.Contains(s.Test, w.groups[0])) {
		return w, false
	}
	return w, ok && !holdsAny(s.failing().lower, anyOf("nodes are available| is invalid|is forbidden|panic:"))
}

var spreadClaim = newPhrasing("distributed|spread|balanced|skew", `(?i)`+replicaNoun+`.{0,80}?\b(?:not|n't) (?:(?:properly|evenly|well|equally) (?:distributed|spread)|(?:distributed|spread|balanced) (?:as expected|evenly|equally|correctly|properly|across|over|among|between))`+
	`|(?:violat\w+|exceed\w*|greater than) (?:the )?max ?skew(?: of \d+)?(?: as it is \d+)?|spread constraints? (?:was |were |is |are )?(?:violated|not (?:satisfied|respected|met))`)

func checkSpreadClaim(s *Subject) *ci.Verdict {
	w, ok := s.claims(spreadClaim)
	if !ok || s.zoneSpread() != nil {
		return nil
	}
	if counts, ok := s.said(intMismatch); ok {
		v := s.claimed(w, fmt.Sprintf("The test counts %s where an even spread gives %d", counted(counts.number(1), "pod"), counts.number(2)))
		return v
	}
	return s.claimed(w, "The pods are not spread as the test requires")
}

var (
	replicaPair     = newPhrasing("the same node", `pod ([\w.-]+) and pod ([\w.-]+) are running on the same node: ([\w.-]*\w)`)
	colocationClaim = newPhrasing("same |different|distinct|separate|unique|affinity", `(?i)`+replicaNoun+`.{0,120}?\b(?:(?:are|were|is|was|got|both|found|`+placed+`|located) (?:\w+ ){0,2}?(?:on|in|to) (?:the )?same `+domain+
		`|(?:should|must|expected to|to) not (?:be |run |land |share )(?:\w+ ){0,2}?(?:the )?same `+domain+
		`|(?:should|must|expected to|to|not) (?:be |run |land )?(?:`+placed+` |spread )?(?:on|in|across|to) (?:different|distinct|separate|unique) `+domain+`s)`+
		`|anti-?affinity (?:rules? )?(?:was |is |were )?(?:violated|not (?:respected|honou?red|satisfied))`)
	// pytest prints the assertion's source, whose names say what it checks, and then its values.
	distinctHosts = newPhrasing("assert ", `(?i)assert (?:\S+ not in \w*(?:host|node|zone)\w*|len\((?:set\()?\w*(?:host|node|zone)\w*\)\)? (?:==|>=?) len\(\w*(?:replica|pod)\w*\)|\S*(?:host|node|zone)\S* != \S*(?:host|node|zone)\S*) E$`)
	// Some tests want their pods together, and say so in the same words.
	wantedTogether = lazily(`(?i)\b(?:not|n't) (?:\w+ ){0,1}?(?:on|in) (?:the )?same|(?:should|must|to) (?:be|run) (?:\w+ )?(?:on|in) (?:the )?same`)
)

func checkFinishedReplica(s *Subject) *ci.Verdict {
	w, ok := s.said(replicaPair)
	if !ok {
		return nil
	}
	c := s.cluster()
	v := &ci.Verdict{Cause: "the test counts replicas that could not be apart", Computed: true}
	opening := fmt.Sprintf("The test finds %s and %s on node %s, but ", w.groups[1], w.groups[2], w.groups[3])
	ended := func(p kube.Pod) bool {
		// A pod that is terminating in a later list was running at test time.
		return (p.Name == w.groups[1] || p.Name == w.groups[2]) && !p.Active() && p.Status != "Terminating"
	}
	if i := slices.IndexFunc(c.pods, ended); i >= 0 {
		v.Summary = opening + fmt.Sprintf("%s is %s and so is no replica.", c.pods[i].Name, c.pods[i].Status)
		v.Evidence = slices.Concat(w.evidence, c.cite(c.pods[i].Span))
		return v
	}
	if len(c.nodes) == 1 && c.nodes[0].Name == w.groups[3] && c.nodes[0].ControlPlaneToo() {
		v.Summary, v.Evidence = opening+"that is the cluster's only node.", slices.Concat(w.evidence, c.cite(c.nodes[0].Span))
		return v
	}
	return nil
}

func checkColocationClaim(s *Subject) *ci.Verdict {
	if w, ok := s.said(replicaPair); ok {
		if checkFinishedReplica(s) != nil {
			return nil
		}
		c, node := s.cluster(), w.groups[3]
		return &ci.Verdict{
			Summary:  fmt.Sprintf("Replicas %s and %s share node %s.", w.groups[1], w.groups[2], node),
			Evidence: w.evidence, Cause: sharedNodeCause(kube.Pod{Name: w.groups[1]}.Workload()), Computed: true,
			Placement: drawPlacement(placeOnNodes([]kube.Binding{{Pod: w.groups[1], Node: node}, {Pod: w.groups[2], Node: node}}), c.nodes, c.zoneOf, kube.Node.Ineligible),
		}
	}
	if w, ok := s.saidBefore(distinctHosts, sourceLine); ok && s.concerns("replica", "affinity") {
		return &ci.Verdict{
			Summary:  "The test finds two replicas on one host: “" + ci.Shorten(s.Plain.Cause, longestQuote) + "”.",
			Evidence: append(w.evidence, s.Failing.Cite()),
		}
	}
	w, ok := s.claims(colocationClaim)
	if c := s.crowding(); !ok && c != nil && c.kind == noOtherNode && !c.nodesListed {
		// A reporter's word is all that shows another node.
		w, ok = s.said(colocationClaim)
	}
	if !ok || wantedTogether.get().MatchString(w.groups[0]) && !strings.Contains(w.groups[0], "not be") {
		return nil
	}
	return s.claimed(w, "Replicas that should be apart are together")
}

var (
	victimClaim = newPhrasing("preempt|podset|victim|pods created", `(?i)conflicted with expected PodSet|pods? .{0,80}?(?:(?:was|were|is|are) not|n't|never|unexpectedly|should (?:not )?(?:have )?(?:be|been)|(?:not )?to (?:be|get)) preempted`+
		`|expected pod to be preempted|unexpected (?:victim|preemption)|pods created for ReplicaSet\d+:? .{0,40}|rs\d had more than \d+ pods created`)
	victimComparison = newPhrasing("<bool>: false|<*v1.time", `Expected <bool>: false to (?:equal <bool>: true|be true)|Expected <\*v1\.Time.{0,400}? to be nil`)
)

func checkVictim(s *Subject) *ci.Verdict {
	if w, ok := s.claims(victimClaim); ok && s.inTest {
		v := s.claimed(w, "Preemption did not take the victims that the test expects")
		if s.waiting() {
			v.Confidence, v.Missing = ci.Low, []string{"The preemptor's scheduling events, to tell a wrong choice from a slow one."}
		}
		return v
	}
	w, ok := s.said(victimComparison)
	if !ok || !s.concerns(preemptionSuite...) {
		return nil
	}
	v := &ci.Verdict{Summary: "The scheduler preempted a pod that the test expects to survive.", Evidence: w.evidence}
	if strings.Contains(w.groups[0], "<bool>") {
		v.Summary, v.Confidence = "A preemption test's check is false, as when the pod of lowest priority is not preempted.", ci.Low
		v.Missing = []string{"The test's line at this location, and the preemptor's scheduling events."}
	}
	return v
}

var taintClaim = newPhrasing("evict|tainted", `(?i)Pod wasn't evicted(?: |$)|Pod was evicted despite toleration|Failed to evict all Pods\. \d+ pod\(s\) is not evicted`+
	`|pods? .{0,80}?(?:scheduled|running|placed) (?:on|to|onto) (?:a |the )?tainted node|evicted (?:before|despite) (?:its |the )?toleration`)

func checkTaintEviction(s *Subject) *ci.Verdict {
	w, ok := s.claims(taintClaim)
	if !ok || !s.inTest && !strings.HasPrefix(w.groups[0], "Pod wa") && !strings.HasPrefix(w.groups[0], "Failed") {
		return nil
	}
	v := s.claimed(w, "A taint did not have the effect that the pod's tolerations call for")
	v.Missing = []string{"The controller manager's log, to show whether and when it evicted the pod."}
	return v
}

var (
	scheduledCount = newPhrasing("scheduled pods:", `(Not scheduled|Scheduled) Pods: `)
	fitClaim       = newPhrasing("schedul", `(?i)pod .{0,80}?(?:should not (?:be|have been|get) scheduled|(?:was|got) scheduled (?:unexpectedly|but|although|despite)|expected to be unschedulable)`)
)

func checkScheduledCount(s *Subject) *ci.Verdict {
	missing := []string{"The pods' scheduling events and the nodes' free room, to tell the scheduler's mistake from the test's."}
	if w, ok := s.said(scheduledCount); ok {
		v := &ci.Verdict{Summary: "The number of pods that were scheduled is not what the test expects.", Evidence: w.evidence, Missing: missing}
		if counts, ok := s.said(intMismatch); ok {
			v.Summary = fmt.Sprintf("The test finds %s %s where it expects %d.", counted(counts.number(1), "pod"), strings.ToLower(w.groups[1]), counts.number(2))
		}
		v.Cause = "the count of " + strings.ToLower(w.groups[1]) + " pods differs"
		return v
	}
	if w, ok := s.claims(fitClaim); ok && s.inTest {
		v := s.claimed(w, "A pod was scheduled that the test expects to fit nowhere")
		v.Missing = missing
		return v
	}
	return nil
}

var (
	comparison       = newPhrasing("expected|assert|want|diff", `(?i)expected <(?:int|bool|string|map|v1\.|\[\])|to be comparable|not equal:|assert|-want|\bwant:? `)
	schedulerSources = anyOf("scheduling/predicates.go|scheduling/priorities.go|scheduling/preemption.go|ubernetes_lite|spread.go|spread_test.go|affinity_test.go")
	assertedPlaces   = newPhrasing("assert ", `(?i)assert [^=]{0,60}(?:hosts|zones|nodes)\b.{0,60} E$`)
)

func checkPlacementComparison(s *Subject) *ci.Verdict {
	// A longer statement dumps whole objects, which name their nodes whatever is compared.
	const longest = 1000
	if !s.inTest || s.Plain.Label != ci.CodeFailure {
		return nil
	}
	w, ok := s.said(comparison)
	if !ok || s.zoneSpread() != nil {
		return nil
	}
	_, asserted := s.saidBefore(assertedPlaces, sourceLine)
	var what string
	switch {
	case len(s.Failing.Says) <= longest && s.concerns(placementTopics...) && len(kube.PlacesNamed(s.Failing.Says)) > 1:
		what = "The nodes or zones are not those that the test wants"
	case holdsAny(s.aroundFailure(), schedulerSources):
		what = "A check in a test of scheduling failed"
	case asserted && s.concerns("replica") && s.concerns(placementTopics...):
		what = "A check of the replicas' hosts failed"
	default:
		return nil
	}
	v := s.claimed(w, what)
	v.Missing = []string{"A pod list with nodes, to tell the scheduler's mistake from the test's."}
	return v
}
