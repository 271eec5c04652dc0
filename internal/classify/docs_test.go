package classify

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

var update = flag.Bool("update", false, "rewrite docs/rules.md")

const rulesPage = "../../docs/rules.md"

const rulesPreface = "# Rules\n\n" +
	"These are the built-in rules. [Verdicts](verdicts.md) explains how they are applied, and how to add your own.\n" +
	"The page is generated from the rules by `go test ./internal/classify -run TestRulesPage -update`.\n\n" +
	"Confidence is the most that a rule gives; what surrounds the lines can lower it. A rule marked *before the change* names a cause\n" +
	"that no pull request can bring about.\n"

func renderRulesPage() string {
	var page strings.Builder
	page.WriteString(rulesPreface)
	for _, section := range []struct {
		title  string
		labels []ci.Label
	}{
		{"Placement", []ci.Label{ci.PlacementBug}},
		{"Test accounting", []ci.Label{ci.TestAccountingBug}},
		{"Code", []ci.Label{ci.CodeFailure}},
		{"Infrastructure", []ci.Label{ci.InfraError, ci.InfraTimeout}},
		{"Undecided, or decided by the evidence", []ci.Label{ci.Unclassified, ""}},
	} {
		fmt.Fprintf(&page, "\n## %s\n\n| Rule | Label | Confidence | Recognises | Next step |\n| --- | --- | --- | --- | --- |\n", section.title)
		for _, rule := range builtinRules() {
			if slices.Contains(section.labels, rule.Label) {
				page.WriteString(ruleRow(rule))
			}
		}
	}
	return page.String()
}

func ruleRow(rule *Rule) string {
	label, confidence := "`"+string(rule.Label)+"`", string(rule.Confidence)
	switch {
	case rule.Label == "":
		label = "varies, or a finding"
	case rule.MayTimeOut:
		label += " or `infra_timeout`"
	}
	if rule.BeforeChange {
		confidence += ", before the change"
	}
	cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", rule.ID, label, confidence, cell(rule.Doc), cell(rule.Action))
}

func TestRulesPage(t *testing.T) {
	want := renderRulesPage()
	if *update {
		if err := os.WriteFile(rulesPage, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(rulesPage)
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Error("docs/rules.md is out of date: run go test ./internal/classify -run TestRulesPage -update")
	}
}
