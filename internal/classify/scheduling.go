package classify

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/parse/kube"
)

// schedulingRules are the placement and accounting rules. Of two verdicts that
// are equally sure the earlier wins, so causes stand before their symptoms.
var schedulingRules = slices.Concat(
	zoneRules, sumRules, countRules, bindingRules, deschedulerRules, misplacementRules, refusalRules, replicaRules,
)

// schedulingFacts caches what those rules parse out of one subject.
type schedulingFacts struct {
	log          cached[dossier]
	listed       cached[cluster]
	shown        cached[kube.Inventory]
	blocks       cached[[]kube.Block]
	bindings     cached[[]kube.Binding]
	descheduling cached[kube.Descheduling]
	spread       cached[*zoneSpread]
	refusal      cached[*refusalReading]
	crowding     cached[*crowding]
	failing      cached[passage]
	ending       cached[passage]
}

type cached[T any] struct {
	value T
	known bool
}

func (c *cached[T]) get(read func() T) T {
	if !c.known {
		c.value, c.known = read(), true
	}
	return c.value
}

// dossier is several texts end to end, so that a fact can span them: a report
// keeps a test's steps in its output and the assertion in its message.
type dossier struct {
	body   string
	texts  []ci.Text
	starts []int
}

// textBreak ends a table and a YAML document alike.
const textBreak = "\n---\n"

func newDossier(texts []ci.Text) dossier {
	d := dossier{texts: texts}
	bodies, at := make([]string, len(texts)), 0
	for i, text := range texts {
		bodies[i], d.starts = text.Body, append(d.starts, at)
		at += len(text.Body) + len(textBreak)
	}
	d.body = strings.Join(bodies, textBreak)
	return d
}

// mostCited bounds the pieces of evidence in one call to cite.
const mostCited = 8

// cite quotes the spans, those that nearly touch as one.
func (d dossier) cite(spans ...kube.Span) []ci.Evidence {
	const gap = 200
	var evidence []ci.Evidence
	for len(spans) > 0 && len(evidence) < mostCited {
		span := spans[0]
		i := d.textAt(span.Start)
		for spans = spans[1:]; len(spans) > 0; spans = spans[1:] {
			next := spans[0]
			if next.Start < span.Start || next.Start > span.End+gap || d.textAt(next.Start) != i ||
				strings.Count(d.body[min(span.End, next.Start):next.Start], "\n") > 1 {
				break
			}
			span.End = max(span.End, next.End)
		}
		size := len(d.texts[i].Body)
		evidence = append(evidence, d.texts[i].Cite(min(span.Start-d.starts[i], size), min(span.End-d.starts[i], size)))
	}
	return evidence
}

func (d dossier) textAt(offset int) int { return sort.SearchInts(d.starts, offset+1) - 1 }

// log returns the output and then the message, which is the order of events.
func (s *Subject) log() dossier {
	return s.facts.log.get(func() dossier {
		texts := s.Texts()
		slices.Reverse(texts)
		return newDossier(texts)
	})
}

func (s *Subject) blocks() []kube.Block {
	return s.facts.blocks.get(func() []kube.Block { return kube.Blocks(s.log().body) })
}

func (s *Subject) bindings() []kube.Binding {
	return s.facts.bindings.get(func() []kube.Binding { return kube.Bindings(s.log().body) })
}

func (s *Subject) descheduling() kube.Descheduling {
	return s.facts.descheduling.get(func() kube.Descheduling { return kube.ReadDescheduling(s.log().body) })
}

// shown returns the nodes and pods that the failure's own text lists.
func (s *Subject) shown() kube.Inventory {
	return s.facts.shown.get(func() kube.Inventory { return kube.ReadInventory(s.log().body) })
}

// cluster is what the failure's text and the run's lists show together. Its
// dossier begins with the log, so the log's spans hold in it too.
type cluster struct {
	dossier
	// nodes has each node once, as the listing nearest to the test shows it.
	nodes  []kube.Node
	pods   []kube.Pod
	byName map[string]int
}

// cluster fetches the run's lists, so a rule calls it only once it has a use for them.
func (s *Subject) cluster() cluster {
	return s.facts.listed.get(func() cluster {
		texts := slices.Clone(s.log().texts)
		for _, list := range s.ReadLists() {
			if list.Body != s.Output.Body {
				texts = append(texts, list)
			}
		}
		c := cluster{dossier: s.log(), byName: map[string]int{}}
		var inventory kube.Inventory
		if len(texts) > len(c.texts) {
			c.dossier = newDossier(texts)
			inventory = kube.ReadInventory(c.body)
		} else {
			inventory = s.shown()
		}
		c.pods = inventory.Pods
		for _, n := range inventory.Nodes {
			c.add(n)
		}
		return c
	})
}

func (c *cluster) add(n kube.Node) {
	i, known := c.byName[n.Name]
	switch {
	case !known:
		c.byName[n.Name], c.nodes = len(c.nodes), append(c.nodes, n)
	case c.textAt(n.Start) == c.textAt(c.nodes[i].Start):
		// Within one text, a second listing follows a change, such as a cordon.
		c.nodes[i] = n.FilledFrom(c.nodes[i])
	default:
		c.nodes[i] = c.nodes[i].FilledFrom(n)
	}
}

func (c cluster) node(name string) (kube.Node, bool) {
	if i, ok := c.byName[name]; ok {
		return c.nodes[i], true
	}
	return kube.Node{}, false
}

// counted writes a number with its noun, which takes an s in the plural.
func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// inWords lists the first few items as a sentence would.
func inWords[T any](items []T) string {
	const most = 6
	words := make([]string, 0, most+1)
	for _, item := range items[:min(len(items), most)] {
		words = append(words, fmt.Sprint(item))
	}
	if len(items) > most {
		words = append(words, fmt.Sprintf("%d more", len(items)-most))
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}

func nodeName(n kube.Node) string    { return n.Name }
func nodeSpan(n kube.Node) kube.Span { return n.Span }
func podSpan(p kube.Pod) kube.Span   { return p.Span }
