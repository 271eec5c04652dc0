package kube

import "strings"

// NodeTally is one row of a count of pods by node.
type NodeTally struct {
	Span
	Node string
	Pods int
}

var hostShape = lazy(`^(?:[a-z][a-z0-9.-]*\d[a-z0-9.-]*|[a-z0-9.-]*(?:node|worker|minion)[a-z0-9.-]*|\d+(?:\.\d+){3})$`)

// NodeTallies reads the rows that follow the first `uniq -c` in a text, if they count hosts.
func NodeTallies(text string) []NodeTally {
	_, rest, ok := strings.Cut(text, "uniq -c")
	if !ok {
		return nil
	}
	var rows []NodeTally
	// Between rows stand line prefixes, and before the first the rest of the command.
	const mostSkipped = 12
	skipped := 0
	for w := wordAfter(text, len(text)-len(rest)); w.text != "" && skipped < mostSkipped; w = wordAfter(text, w.End) {
		host := wordAfter(text, w.End)
		if skipped++; isNumber(w.text) && !host.broken && hostShape().MatchString(host.text) {
			rows = append(rows, NodeTally{w.Through(host.Span), host.text, int(number(w.text))})
			w, skipped = host, 0
		}
	}
	if len(rows) < 2 {
		return nil
	}
	return rows
}
