package kube

import (
	"cmp"
	"slices"
	"strings"
)

// Operators' own commands and kubectl's custom columns print tables of any
// layout. Only the header says what their cells are.

var (
	nameColumns   = []string{"POD", "POD_NAME", "POD-NAME", "PODNAME", "NAME", "REPLICA", "INSTANCE"}
	nodeColumns   = []string{"NODE", "NODENAME", "NODE_NAME", "NODE-NAME", "HOST", "HOSTNAME"}
	zoneColumns   = []string{"ZONE", "AZ", "AVAILABILITY-ZONE", "AVAILABILITY_ZONE"}
	statusColumns = []string{"STATUS", "PHASE", "STATE"}
	twoWordColumn = strings.NewReplacer("POD NAME", "POD", "NODE NAME", "NODE", "POD IP", "IP", "HOST IP", "HOST_IP",
		"NOMINATED NODE", "NOMINATED", "DATA ENGINE", "ENGINE", "AVAILABILITY ZONE", "ZONE")
)

// layout is where a table's columns are; -1 for one that it lacks.
type layout struct{ width, namespace, name, node, zone, status int }

func layoutOf(h header) layout {
	columns := strings.Fields(twoWordColumn.Replace(strings.Join(h.columns, " ")))
	find := func(names ...string) int {
		return slices.IndexFunc(columns, func(c string) bool { return slices.Contains(names, c) })
	}
	return layout{len(columns), find("NAMESPACE"), find(nameColumns...), find(nodeColumns...), find(zoneColumns...), find(statusColumns...)}
}

func (inv *Inventory) readCustomTables(text string) {
	heads := slices.Concat(headers(text, "NODE"), headers(text, "ZONE"), headers(text, "HOST"))
	slices.SortFunc(heads, func(a, b header) int { return cmp.Compare(a.Start, b.Start) })
	heads = slices.CompactFunc(heads, func(a, b header) bool { return a.Start == b.Start })
	for i, h := range heads {
		l := layoutOf(h)
		standard := h.has("RESTARTS") && h.has("AGE") && h.has("READY") || h.has("ROLES")
		// The e2e framework dumps every pod of a failed test under GRACE, whatever the test is about.
		if standard || h.has("GRACE") || h.has("REGION") && h.has("TYPE") || (l.name < 0 || l.node < 0) && (l.zone < 0 || l.name+l.node == -2) {
			continue
		}
		limit := len(text)
		if i+1 < len(heads) {
			limit = heads[i+1].Start
		}
		inv.addRows(customRows(text[:limit], h, l), h, l)
	}
}

// row is a table row's cells, without the marks that drew its place in a tree.
type row struct {
	cells   []word
	primary bool
}

func (r row) cell(i int) string {
	if i < 0 || i >= len(r.cells) || !isName(r.cells[i].text) {
		return ""
	}
	return r.cells[i].text
}

var (
	clockShape = lazy(`\d\d:\d\d:\d\d`)
	ruleShape  = lazy(`^[^\pL\pN<]+$`)
)

// customRows splits the text after a header into rows: at line breaks if the
// header ends in one, and else before each word that begins as the first does.
func customRows(text string, h header, l layout) []row {
	prefix := 0
	if before := lineBefore(text, h.Start, 200); clockShape().MatchString(before) {
		prefix = len(restOfLine(before, 0))
	}
	lined := wordAfter(text, h.End).broken
	var rows []row
	var stem string
	skip, open, primary := 0, false, false
	for w := wordAfter(text, h.End); w.text != ""; w = wordAfter(text, w.End) {
		if w.broken {
			if open && len(rows[len(rows)-1].cells) <= max(l.name, l.node, l.zone) {
				break
			}
			skip, open = prefix, false
		}
		if skip--; skip >= 0 {
			continue
		}
		if ruleShape().MatchString(w.text) {
			primary = primary || w.text == "+"
			continue
		}
		if !lined && open {
			cells := len(rows[len(rows)-1].cells)
			open = cells <= max(l.name, l.node, l.zone) || !strings.HasPrefix(w.text, stem) && (cells < l.width || l.width > 3)
		}
		if !open {
			if !isName(w.text) || w.text == "kubectl" || w.text == "oc" {
				break
			}
			rows, open, stem = append(rows, row{primary: primary}), true, cmp.Or(stem, w.text[:min(len(w.text), 4)])
		}
		last := &rows[len(rows)-1]
		if last.cells, primary = append(last.cells, w), false; len(last.cells) > maxCells {
			break
		}
	}
	return rows
}

func (inv *Inventory) addRows(rows []row, h header, l layout) {
	shard := 0
	for _, r := range rows {
		span := r.cells[0].Through(r.cells[min(len(r.cells), l.width)-1].Span)
		pod := Pod{Span: span, Namespace: r.cell(l.namespace), Name: r.cell(l.name), Node: r.cell(l.node), Zone: r.cell(l.zone), Age: -1, Listing: h.Start}
		if r.primary {
			shard++
		}
		pod.Shard = shard
		if l.status >= 0 && l.status < len(r.cells) {
			pod.Status = r.cells[l.status].text
		}
		isPod := l.name >= 0 && (l.node >= 0 || h.has("POD") || replicaSetPod().MatchString(pod.Name))
		switch name := cmp.Or(pod.Node, pod.Name); {
		case isPod && pod.Workload() != "":
			inv.Pods = append(inv.Pods, pod)
		case !isPod && name != "" && pod.Zone != "":
			inv.Nodes = append(inv.Nodes, Node{Span: span, Name: name, Zone: pod.Zone, NotReady: strings.HasPrefix(pod.Status, "NotReady")})
		}
	}
}
