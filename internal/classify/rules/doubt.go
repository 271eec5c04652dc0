package rules

import (
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/classify/phrase"
	"github.com/flotsam-ci/flotsam/internal/classify/rule"
)

// An outage's wording does not prove an outage. A tool may have survived it, and
// a test may have faked or provoked it. What shows that can take an excuse away, but never gives a label.

const (
	// instant is too soon for a test to have waited on anything, and quick too soon for most real clouds and clusters.
	instant, quick = 100 * time.Millisecond, 10 * time.Second
	// longestOpening is how far into a free-form message a fault can be its reason, in bytes.
	longestOpening = 600
)

var (
	// particulars are what a real server's error has and a mock's seldom does.
	particulars = with("dial tcp|read tcp|https://|request id|requestid|error from server|error response from daemon")
	// ofCluster shows that a unit test's error came from a cluster's API.
	ofCluster = with("from server|kubectl|namespace|pod |pods|deployment|configmap|secret|service account|serviceaccount|crd|failed to create|error creating|/api/v1/|/apis/")
	fetching  = with("download|rate limit|/releases|.yaml|.tar.gz|.tgz|/@v/|helm|clusterctl|pull|:53: ")
)

// Canned reports whether a fault's wording most likely came from a mock or a
// fixture: the test ended too soon to have met a server, and its error names none.
func (m Match) Canned() bool {
	p := m.Record
	soon := instant
	if p.Source&rule.FromUnit != 0 {
		soon = quick
	}
	return m.Rule.Label.Infra() && m.Rule.Tells >= rule.Fault && m.Rule.Origin != rule.OnMachine && p.Source != rule.FromTool &&
		0 < p.Duration && p.Duration < soon && !particulars(p)
}

// Doubt says what would have to be shown for an infrastructure fault to excuse
// the failure. It is empty where nothing speaks against that.
func (m Match) Doubt(in *rule.Input) string {
	if !m.Rule.Label.Infra() || !m.Rule.Confidence.Sure() {
		return ""
	}
	if m.Record.Source == rule.FromTool && m.survived() {
		return "Proof that this fault is what failed the run: the log goes on after it."
	}
	if m.Record.Source != rule.FromTool && m.mayBeOwn() {
		return "Proof that the test did not fake this fault, or cause it itself."
	}
	return m.provoked(in)
}

// mayBeOwn reports whether a test could have said the same with nothing wrong around it.
func (m Match) mayBeOwn() bool {
	p, origin := m.Record, m.Rule.Origin
	unit := p.Source&rule.FromUnit != 0
	switch {
	case origin == rule.OnMachine, p.Headed && m.At-p.Line > longestOpening, unit && 0 < p.Duration && p.Duration < instant:
		return true
	case origin == rule.InCluster:
		return unit && !ofCluster(p)
	case origin == rule.Outside && !fetching(p):
		// The test may be checking the way out of its cluster.
		return true
	}
	return unit && p.Duration < quick && !particulars(p)
}

var (
	retryWords    = anyOf("retrying|will retry|trying again|will try again|ignoring|ignored|continuing|non-fatal|falling back")
	recoveryWords = anyOf("succeeded|successfully pulled|retry successful|recovered|connection restored|now available")
	// progress is how kubectl and an image build show that they went on.
	progress   = rule.Lazily(`\w/[\w.-]+ (?:created|configured|unchanged)$|^step \d+/\d+`)
	laterError = rule.Lazily(`(?i) (?:error|fatal): `)
	// testResults show that tests ran after it.
	testResults   = anyOf("--- fail: |success! --")
	errorOpenings = anyOf("error|fatal|[error]|level=error|level=fatal")
)

// survived reports whether a tool's log goes on after a fault as if that had not stopped it.
func (m Match) survived() bool {
	// A tool gives its reason in a few lines, and may print a trace or its usage before it exits.
	const sameMessage, longestAftermath = 600, 2000
	line := m.Record.LineAround(m.At)
	aside := isAside(line.Says)
	// A full disk stays full, and fails whatever follows in other words.
	stalls := m.Rule.Tells == rule.Stall || m.Rule.Origin == rule.OnMachine && !aside && !rule.HoldsAny(line.Lower, retryWords)
	if !stalls && rule.HoldsAny(line.Lower, retryWords) {
		return true
	}
	// A paste that lost its line breaks shows only by distance that a later error is another event.
	if rest := m.Record.Text.Body[line.End:]; !stalls && !strings.Contains(strings.TrimSpace(m.Record.Text.Body), "\n") && laterError.Get().MatchString(rest) {
		return true
	}
	passed := 0
	for next := range strings.Lines(m.Record.Text.Body[line.End:]) {
		lower := strings.ToLower(strings.TrimSpace(next[:min(len(next), sameMessage)]))
		isError := opensWith(lower, errorOpenings)
		switch {
		case passed <= sameMessage && !isError && rule.HoldsAny(lower, recoveryWords), rule.HoldsAny(lower, testResults):
			return true
		case phrase.IsEcho(lower):
			return aside && !stalls && passed > sameMessage
		case rule.HoldsAny(lower, m.Rule.Literals):
			passed, aside = 0, isAside(strings.TrimSpace(next))
		case isError && passed <= sameMessage:
			// Errors that follow each other at once tell of one event.
			passed, aside = 0, false
		case strings.HasPrefix(lower, "at ") || strings.HasPrefix(lower, "caused"):
			continue
		case stalls && passed > longestAftermath:
			return false
		case !stalls && (isError || passed > longestAftermath || progress.Get().MatchString(lower)):
			return true
		}
		passed += len(lower) + 1
	}
	return aside && !stalls
}

const (
	disruptingEvents = "reboot|chaos|failover|quorum|disaster|network partition|rotate|rotating|rotation"
	disruptingVerbs  = "restart|reboot|stop|kill|shut|crash|terminat|upgrad|downgrad|drain|disrupt|delet|remov|replac|recreat|resiz|remediat|isolat|block|power"
	disruptedStates  = "restart|shut|crash|upgrad|downgrad|drain|disrupt|outage|failure|remediat|rollout"
	disruptedPart    = `\b(?:(?:kube-)?api[ -]?servers?|masters?|control[ -]?planes?|etcd|kubelets?|nodes?|machines?|cluster)\b`
)

var (
	// disruption matches a name or a step that takes down a part of the cluster, as new certificates
	// or keys do too. A pod that is deleted "on node a" or "from the cluster" is no such part.
	disruption = rule.Lazily(`\[disruptive\]|\b(?:` + disruptingEvents + `)|` +
		`\b(?:` + disruptingVerbs + `)[a-z]*\b(?: (?:the|a|an|all|one|each|every|of|down|off|workload|worker|first|second))* ` + disruptedPart + `|` +
		disruptedPart + ` (?:is |are |was )?(?:` + disruptedStates + `)`)
	// disruptionWords has a word of whatever disruption matches, which is far slower to try.
	disruptionWords = anyOf(disruptingEvents, disruptingVerbs, disruptedStates)

	wordStart = rule.Lazily(`([a-z])([A-Z])|_`)

	// topics are words in the names of tests that bring about the faults of each origin.
	topics = map[rule.Origin][]string{
		rule.InCluster: anyOf("etcd|leader|retr|timeout|fairness|flow control|flowcontrol|shutdown"),
		rule.Outside:   anyOf("egress|internet|connectivity|outbound|proxy|firewall|network polic|dns|resolv|registry|image pull|pull image|pull an image|pull from|expir|renew"),
		rule.InCloud:   anyOf("egress|outbound|proxy|firewall|credential"),
		rule.OnMachine: anyOf("evict|pressure|oom|disk full|full disk|out of space|no space|size limit|quota"),
	}
)

func disrupts(lower string) bool {
	return rule.HoldsAny(lower, disruptionWords) && disruption.Get().MatchString(lower)
}

func (m Match) provoked(in *rule.Input) string {
	name := strings.ToLower(wordStart.Get().ReplaceAllString(in.Test, "$1 $2"))
	switch {
	case in.IsStep():
		// A step is named after its job.
	case rule.HoldsAny(name, topics[m.Rule.Origin]):
		return "Proof that the test did not bring this about: its name shows that it exercises such faults."
	case m.Rule.Origin == rule.InCluster && (disrupts(name) || m.Record.Source != rule.FromTool && m.disruptedBefore(in)):
		return "Proof that this outage is not the test's own: it disrupts the cluster on purpose."
	}
	return ""
}

// disruptedBefore reports whether a failing statement, the spec's heading or one of its last steps tells of a disruption.
func (m Match) disruptedBefore(in *rule.Input) bool {
	const heading, longestStep, mostSteps, reach = 600, 160, 40, 256 << 10
	p := m.Record
	if strings.Contains(p.Text.Body[max(0, p.Start-heading):p.Start], "[Disruptive]") || disrupts(p.Lower[:m.At]) {
		return true
	}
	for _, text := range in.Texts() {
		before := text.Body
		if text.Part == p.Text.Part {
			before = before[:min(p.Start, len(before))]
		}
		before = before[max(0, len(before)-reach):]
		if summary := strings.LastIndex(before, "• ["); summary >= 0 && !strings.HasPrefix(before[summary:], "• [FAILED]") {
			// The steps above a spec's result are that spec's.
			before = before[summary:]
		}
		for range mostSteps {
			at := strings.LastIndex(before, "STEP: ")
			if at < 0 {
				break
			}
			step, _, _ := strings.Cut(before[at:min(len(before), at+longestStep)], "\n")
			if disrupts(strings.ToLower(step)) {
				return true
			}
			before = before[:at]
		}
	}
	return false
}
