package classify

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/classify/openshift"
	"github.com/flotsam-ci/flotsam/internal/classify/rule"
	"github.com/flotsam-ci/flotsam/internal/classify/rules"
)

// reading is what a wording rule makes of a passage.
type reading struct {
	rules.Match
	candidate rule.Candidate
	// passage is nil for a stall outside the located passages.
	passage *passage
}

type readings []*reading

func (rs readings) candidates() []rule.Candidate {
	if len(rs) == 0 {
		return []rule.Candidate{noText}
	}
	return slicex.Map(rs, func(r *reading) rule.Candidate { return r.candidate })
}

// of returns the reading behind a candidate, or nil for a check's.
func (rs readings) of(c rule.Candidate) *reading {
	i := slices.IndexFunc(rs, func(r *reading) bool { return r.candidate.Rule == c.Rule && r.candidate.Rank == c.Rank })
	if i < 0 {
		return nil
	}
	return rs[i]
}

var noText = rule.Candidate{Verdict: ci.Verdict{
	Label: ci.Unclassified, Rule: "no-rule", Summary: "The failure left no text.", Action: "Read the job's log.",
}}

// anywhere indexes the rules that look beyond the located passages: checks and stalls.
var anywhere = sync.OnceValue(func() *rules.Index {
	return rules.NewIndex(slicex.Filter(builtinRules(), func(r *rule.Rule) bool { return r.Check != nil || r.Tells == rule.Stall }))
})

var reporting = sync.OnceValue(func() *rules.Index { return rules.NewIndex(openshift.Rules) })

// checkMessage returns what the checks of OpenShift's formats make of a test's
// message, if one of them proves the cause from that alone. Nothing that the other
// steps find could displace it, and most failures of a real run end here.
func checkMessage(f *rule.Failure) (facts []rule.Candidate) {
	if f.IsStep() || f.Message.Body == "" {
		return nil
	}
	f.InTest = true
	var tried []*rule.Rule
	for _, r := range reporting().Hits(f.Message.Body) {
		if slices.Contains(tried, r) {
			continue
		}
		tried = append(tried, r)
		if c := r.Check(f); c != nil {
			facts = append(facts, withRule(*c, r))
		}
	}
	proves := func(c rule.Candidate) bool { return c.Bearing == rule.Proven && c.Cause != "" && !c.Label.Infra() }
	if !slices.ContainsFunc(facts, proves) {
		f.InTest, f.Cache = false, rule.Cache{}
		return nil
	}
	return facts
}

// sighting is where a text last holds one of a rule's literals.
type sighting struct {
	text *ci.Text
	at   int
}

// judge gathers the candidates of all rules.
func judge(f *rule.Failure, found located) (rs readings, facts []rule.Candidate) {
	for _, p := range found.passages {
		p.Statement = withoutTestName(p.Statement, f.Test)
		p.OwnStep = f.Step != "" && (f.Stage == ci.StageTest || f.Stage == ci.StageBuild)
		rs = append(rs, readPassage(p, len(rs), &f.Input)...)
	}
	last := map[*rule.Rule]sighting{}
	for _, text := range [...]*ci.Text{&f.Message, &f.Output} {
		for at, r := range anywhere().Hits(text.Body) {
			last[r] = sighting{text, at}
		}
	}
	for _, r := range checks {
		if _, seen := last[r]; seen || len(r.Literals) == 0 {
			if c := r.Check(f); c != nil {
				facts = append(facts, withRule(*c, r))
			}
		}
		delete(last, r)
	}
	if len(rs) == 0 {
		return nil, facts
	}
	return append(rs, readStalls(last, found, rs, &f.Input)...), facts
}

// withRule fills in what a candidate takes from its rule.
func withRule(c rule.Candidate, r *rule.Rule) rule.Candidate {
	c.Rule, c.Origin, c.Tells = r.ID, r.Origin, r.Tells
	c.Label, c.Confidence, c.Action = cmp.Or(c.Label, r.Label), cmp.Or(c.Confidence, r.Confidence), cmp.Or(c.Action, r.Action)
	return c
}

func newReading(m rules.Match, rank int, in *rule.Input) *reading {
	c := rule.Candidate{Rank: rank, Bearing: rule.Possible, Doubt: m.Doubt(in), InTest: m.Record.Source != rule.FromTool}
	c.Label = m.Label()
	return &reading{Match: m, candidate: withRule(c, m.Rule)}
}

// readPassage reads a passage. Each of its lines has a rank of its own, from
// first on, with the deciding line's the best. A test's statement counts as one line.
func readPassage(p *passage, first int, in *rule.Input) (rs readings) {
	lines := []int{p.LineAround(p.Line).Start}
	for _, m := range rules.Read(&p.Passage) {
		rank := first
		if line := m.Record.LineAround(m.At); p.Source == rule.FromTool && !strings.HasPrefix(line.Lower, "caused by") {
			if !slices.Contains(lines, line.Start) {
				lines = append(lines, line.Start)
			}
			rank += slices.Index(lines, line.Start)
		}
		rs = append(rs, readMatch(m, p, rank, in))
	}
	return rs
}

func readMatch(m rules.Match, p *passage, rank int, in *rule.Input) *reading {
	r := newReading(m, rank, in)
	r.passage = p
	switch {
	case m.Canned():
		r.candidate.Bearing = rule.Present
	case p.contends, p.isReason && m.Rule.Tells >= rule.Comparison && !p.isHearsay:
		r.candidate.Bearing = rule.Likely
	}
	return r
}

// readStalls reads the faults that keep things from starting, wherever they stand.
// They are tied to the failure only where it tells of waiting: a tool's of any kind, a test's for a pod.
func readStalls(last map[*rule.Rule]sighting, found located, located readings, in *rule.Input) (stalls readings) {
	const reach = 400
	waited := slices.ContainsFunc(located, func(r *reading) bool {
		c := r.candidate
		return c.Rank == 0 && c.Label.Infra() && c.Tells >= rule.Wait && (!c.InTest || c.Tells == rule.Wait && c.Origin == rule.InCluster)
	})
	for _, r := range rules.All {
		seen, ok := last[r]
		if !ok || found.covers(*seen.text, seen.at) {
			continue
		}
		text := found.textOf(seen.text.Part)
		around := rule.ReadForward(text, rule.StepBack(text.Body, seen.at, reach), 2*reach, nil)
		for _, m := range rules.ReadStall(withoutTestName(around, in.Test), seen.at) {
			stall := newReading(m, len(located)+len(stalls), in)
			if waited {
				stall.candidate.Bearing = rule.Likely
			}
			stalls = append(stalls, stall)
		}
	}
	return stalls
}

// covers reports whether the rules have read an offset of a text as part of a passage.
func (l located) covers(text ci.Text, at int) bool {
	return slices.ContainsFunc(l.passages, func(p *passage) bool { return p.Text.Part == text.Part && p.Start <= at && at < p.End })
}

func (l located) textOf(part ci.Part) ci.Text {
	if message := l.texts[0]; message.Part == part && message.Body != "" {
		return message
	}
	return l.texts[1]
}

// withoutTestName keeps the words in a test's name from deciding anything.
func withoutTestName(s rule.Statement, test string) rule.Statement {
	const shortestTitle = 16
	for word := range strings.SplitSeq(s.Says, " ") {
		if isUnitTestName(word) && !strings.Contains(word, ".") {
			s = s.Without(strings.ToLower(word))
		}
	}
	if len(test) >= shortestTitle && strings.Contains(test, " ") {
		s = s.Without(strings.ToLower(test))
	}
	return s
}
