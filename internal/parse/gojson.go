package parse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// goEvents unwraps `go test -json`. Packages and parallel tests print in turns
// there, and only an event's fields say whose a line is. So decode puts each
// line's text in its place, and regroup then brings each test's lines together.
type goEvents struct {
	// owners has an entry for each event, by the number of lines before it in the text.
	owners map[int]goOwner
	// firstLines has the first line of each package, and of each test in one.
	firstLines map[[2]string]int
}

// goOwner orders a line: by its package, then by its test.
type goOwner struct {
	inPackage, inTest int
	// silent marks an event that printed nothing.
	silent bool
}

// decode replaces each event in s by what it printed. linesBefore counts the text before s.
func (g *goEvents) decode(s string, linesBefore int) string {
	// A search goes by its first byte, and quotes are everywhere.
	if !strings.Contains(s, `Action":"`) {
		return s
	}
	if g.owners == nil {
		g.owners, g.firstLines = map[int]goOwner{}, map[[2]string]int{}
	}
	var decoded strings.Builder
	number := linesBefore - 1
	for line := range strings.Lines(s) {
		number++
		var event struct{ Action, Package, ImportPath, Test, Output string }
		if !strings.HasPrefix(line, `{"`) || json.Unmarshal([]byte(line), &event) != nil || event.Action == "" || event.Package+event.ImportPath == "" {
			decoded.WriteString(line)
			continue
		}
		name := event.Package + event.ImportPath
		// What a package prints by itself stays where it is among its tests.
		owner := goOwner{inPackage: g.firstLine(name, "", number), inTest: number, silent: event.Output == ""}
		if event.Test != "" {
			owner.inTest = g.firstLine(name, event.Test, number)
		}
		g.owners[number] = owner
		decoded.WriteString(strings.ReplaceAll(strings.TrimSuffix(clean(event.Output, false), "\n"), "\n", " "))
		if strings.HasSuffix(line, "\n") {
			decoded.WriteByte('\n')
		}
	}
	return decoded.String()
}

func (g *goEvents) firstLine(inPackage, test string, number int) int {
	key := [2]string{inPackage, test}
	if _, known := g.firstLines[key]; !known {
		g.firstLines[key] = number
	}
	return g.firstLines[key]
}

// regroup sorts the decoded text's lines by their owners. Each keeps its number.
func (g *goEvents) regroup(text ci.Text) ci.Text {
	if len(g.owners) == 0 {
		return text
	}
	type ownedLine struct {
		goOwner
		text   string
		number int
	}
	var lines []ownedLine
	indexed, index, offset := Index(text), 0, 0
	for line := range strings.Lines(text.Body) {
		owner, isEvent := g.owners[index]
		if !isEvent {
			owner.inPackage = index
		}
		if !owner.silent {
			lines = append(lines, ownedLine{owner, strings.TrimSuffix(line, "\n"), indexed.AnchorAt(offset).Line})
		}
		index, offset = index+1, offset+len(line)
	}
	slices.SortStableFunc(lines, func(a, b ownedLine) int {
		return cmp.Or(cmp.Compare(a.inPackage, b.inPackage), cmp.Compare(a.inTest, b.inTest))
	})
	var body strings.Builder
	var anchors []ci.Anchor
	for i, line := range lines {
		if i == 0 || line.number != lines[i-1].number+1 {
			anchors = append(anchors, ci.Anchor{Offset: body.Len(), Line: line.number})
		}
		body.WriteString(line.text + "\n")
	}
	return ci.Text{Body: body.String(), Anchors: anchors}
}
