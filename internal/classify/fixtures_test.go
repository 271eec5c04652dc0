package classify

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// fixture is one section of a file in testdata/rules, under a header of the form
//
//	-- RULE match|finding|miss [LABEL [CONFIDENCE]] [# why] --
//
// With "match" the rule gives the verdict, with "finding" it gives a finding, and
// with "miss" it gives neither. A first line "test: NAME" names the test, and each
// line "== list" starts a node, pod or event list.
type fixture struct {
	name, rule, want string
	label            ci.Label
	confidence       ci.Confidence
	test, log        string
	lists            []string
}

var fixtureHeader = regexp.MustCompile(`(?m)^-- (\S+) (match|finding|miss)(?: (\w+))?(?: (\w+))?(?: #.*)? --\n`)

func loadFixtures(t testing.TB) []fixture {
	t.Helper()
	paths, err := filepath.Glob("testdata/rules/*.txt")
	if err != nil {
		t.Fatal(err)
	}
	var fixtures []fixture
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		bodies := fixtureHeader.Split(string(data), -1)[1:]
		for i, header := range fixtureHeader.FindAllStringSubmatch(string(data), -1) {
			f := fixture{
				name: header[1] + "/" + header[2], rule: header[1], want: header[2],
				label: ci.Label(header[3]), confidence: ci.Confidence(header[4]),
			}
			body := bodies[i]
			if rest, ok := strings.CutPrefix(body, "test: "); ok {
				f.test, body, _ = strings.Cut(rest, "\n")
			}
			parts := strings.Split(body, "== list\n")
			f.log, f.lists = parts[0], parts[1:]
			fixtures = append(fixtures, f)
		}
	}
	return fixtures
}

func (f fixture) input() Input {
	return Input{
		Test:   f.test,
		Output: ci.Text{File: "log.txt", Part: ci.PartOutput, Body: f.log},
		Lists: func() (lists []ci.Text) {
			for _, list := range f.lists {
				lists = append(lists, ci.Text{File: "list.txt", Part: ci.PartList, Body: list})
			}
			return lists
		},
	}
}

func builtin(t testing.TB) *Classifier {
	t.Helper()
	c, err := New()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestFixtures(t *testing.T) {
	c := builtin(t)
	for _, f := range loadFixtures(t) {
		t.Run(f.name, func(t *testing.T) {
			v := c.Classify(f.input())
			got := "miss"
			if v.Rule == f.rule {
				got = "match"
			} else if slices.ContainsFunc(v.Findings, func(found ci.Finding) bool { return found.Rule == f.rule }) {
				got = "finding"
			}
			if got != f.want || f.label != "" && v.Label != f.label || f.confidence != "" && v.Confidence != f.confidence {
				t.Errorf("got %s: %s %s by %s: %s\nwant %s %s %s", got, v.Label, v.Confidence, v.Rule, v.Summary, f.want, f.label, f.confidence)
			}
			if v.Summary == "" || v.Action == "" {
				t.Errorf("no summary or no action: %+v", v)
			}
			if v.Label == ci.Unclassified && len(v.Missing) == 0 || v.Label != ci.Unclassified && len(v.Evidence) == 0 {
				t.Errorf("neither evidence nor what is missing: %+v", v)
			}
		})
	}
}

func TestEveryRuleIsComplete(t *testing.T) {
	fires, misses := map[string]bool{}, map[string]bool{}
	for _, f := range loadFixtures(t) {
		if f.want == "miss" {
			misses[f.rule] = true
		} else {
			fires[f.rule] = true
		}
	}
	seen := map[string]bool{}
	for _, rule := range builtinRules() {
		if seen[rule.ID] {
			t.Errorf("%s: the id is used twice", rule.ID)
		}
		seen[rule.ID] = true
		if rule.Doc == "" {
			t.Errorf("%s: no doc", rule.ID)
		}
		if !fires[rule.ID] || !misses[rule.ID] {
			t.Errorf("%s: needs a fixture that it matches and a near miss", rule.ID)
		}
	}
	for id := range misses {
		if !seen[id] {
			t.Errorf("a fixture names the unknown rule %s", id)
		}
	}
}

func TestWordingRulesAreWellFormed(t *testing.T) {
	for _, rule := range builtinRules() {
		if rule.Check != nil {
			continue
		}
		for _, word := range slices.Concat(rule.Literals, rule.With, rule.Unless) {
			if word == "" || word != strings.ToLower(word) || strings.Contains(word, "  ") {
				t.Errorf("%s: %q can never match, or always does", rule.ID, word)
			}
		}
		if !rule.Confidence.Sure() || rule.WeakIn != 0 {
			if rule.Missing == "" {
				t.Errorf("%s: does not say what would make it sure", rule.ID)
			}
		}
	}
}
