package classify

import (
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// A test may bring a fault on itself. Its name and steps can show that, and so
// take away an excuse, but they never give a label.

const (
	disruptingVerb = `\b(?:restart|reboot|stop|kill|shut|crash|terminat|upgrad|downgrad|drain|disrupt|delet|remov|replac|recreat|resiz|remediat|isolat|block|power)[a-z]*\b`
	disruptedPart  = `\b(?:(?:kube-)?api[ -]?servers?|masters?|control[ -]?planes?|etcd|kubelets?|nodes?|machines?|cluster)\b`
)

// disruption matches a name or a step that takes down a part of the cluster. A pod
// that is deleted "on node a" or "from the cluster" is no such part.
var disruption = lazily(`\[disruptive\]|\b(?:reboot|chaos|failover|quorum|disaster|network partition)|` +
	disruptingVerb + `(?: (?:the|a|an|all|one|each|every|of|down|off|workload|worker|first|second))* ` + disruptedPart + `|` +
	disruptedPart + ` (?:is |are |was )?(?:restart|shut|crash|upgrad|downgrad|drain|disrupt|outage|failure|remediat|rollout)`)

var wordStart = lazily(`([a-z])([A-Z])|_`)

// doubtProvoked lowers a sure infrastructure verdict that the test may have provoked.
func (j *judge) doubtProvoked(m *match, texts ...scanned) {
	if m.rule == nil || !m.confidence.Sure() || !m.rule.Disruptable && m.rule.About == nil {
		return
	}
	name := strings.ToLower(wordStart.get().ReplaceAllString(j.test, "$1 $2"))
	switch {
	case holdsAny(name, m.rule.About):
		m.missing = "Proof that the test did not bring this about: its name shows that it exercises such faults."
	case m.rule.Disruptable && (disruption.get().MatchString(name) || m.whole && disruptsBefore(*m, texts)):
		m.missing = "Proof that this outage is not the test's own: it disrupts the cluster on purpose."
	default:
		return
	}
	m.confidence = ci.Low
}

// disruptsBefore reports whether a failing statement, the spec's heading or one of its last steps tells of a disruption.
func disruptsBefore(m match, texts []scanned) bool {
	const heading, longestStep, mostSteps, reach = 600, 160, 40, 256 << 10
	start := m.statement().Start
	if strings.Contains(m.source.Body[stepBack(m.source.Body, start, heading):start], "[Disruptive]") || disruption.get().MatchString(m.lower[:m.at]) {
		return true
	}
	for _, text := range texts {
		before := text.Body
		if text.Part == m.source.Part {
			before = before[:min(start, len(before))]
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
			if disruption.get().MatchString(readForward(ci.Text{Body: before}, at, longestStep, endsStatement).lower) {
				return true
			}
			before = before[:at]
		}
	}
	return false
}
