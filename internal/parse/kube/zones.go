package kube

import "strings"

// ZoneSpread is one failed attempt of a Multi-AZ spreading spec.
type ZoneSpread struct {
	// Span is the assertion.
	Span
	// Attempt and Until are where the text of this attempt begins and ends.
	Attempt, Until int
	// Min and Max are the pods in the emptiest and the fullest zone.
	Min, Max int
	// Tolerance is the skew that the test allows, or -1 if the text omits it.
	Tolerance int
	// Zones is the count from the opening step, or 0 if the text omits it.
	Zones int
	// SchedulableZones says that the test counted only zones with an eligible node.
	SchedulableZones bool
	// Steps has each pod once.
	Steps []Binding
}

var (
	zoneAssertion = NewPattern("were not evenly spread across zones.", `\s+(\d+) in one zone and (\d+) in another zone(?:.{0,300}?to be within (\d+) of ~.{0,80}?<int>: \d+)?`)
	zoneOpening   = NewPattern("Checking for multi-zone cluster.", `\s+(Schedulable zone|Zone) count = (\d+)`)
	zoneStep      = NewPattern("Getting zone name for pod ", objectName+`, on node `+objectName)
)

// ZoneSpreads returns the failed zone spreads of a log, in order. Ginkgo prints
// a failure more than once; a repeat with no steps of its own is left out.
func ZoneSpreads(text string) []ZoneSpread {
	var spreads []ZoneSpread
	from := 0
	for m := range zoneAssertion.All(text) {
		spread := ZoneSpread{Span: m.Span, Attempt: from, Min: m.Int(1), Max: m.Int(2), Tolerance: -1}
		if m.Groups[3] != "" {
			spread.Tolerance = m.Int(3)
		}
		spread.readAttempt(text[:m.Start])
		from = m.End
		if n := len(spreads); n > 0 && len(spread.Steps) == 0 && spreads[n-1].Min == spread.Min && spreads[n-1].Max == spread.Max {
			spreads[n-1].Tolerance = max(spreads[n-1].Tolerance, spread.Tolerance)
			continue
		}
		// A report may quote the failure first and the log after it.
		if n := len(spreads); n > 0 && len(spreads[n-1].Steps) == 0 && spreads[n-1].Min == spread.Min && spreads[n-1].Max == spread.Max {
			spread.Tolerance = max(spreads[n-1].Tolerance, spread.Tolerance)
			spreads = spreads[:n-1]
		}
		spreads = append(spreads, spread)
	}
	// A person may quote the failure and then the steps that led to it.
	if len(spreads) == 1 && len(spreads[0].Steps) == 0 {
		if after := (ZoneSpread{Span: spreads[0].Span, Min: spreads[0].Min, Max: spreads[0].Max, Tolerance: spreads[0].Tolerance}); after.readAttempt(text) {
			spreads[0] = after
		}
	}
	return spreads
}

// readAttempt reads the opening step and the pods from the text before the assertion, and reports whether it found any pods.
func (z *ZoneSpread) readAttempt(text string) bool {
	base := z.Attempt
	z.Until = len(text)
	for m := range zoneOpening.All(text[base:]) {
		z.Attempt, z.Zones, z.SchedulableZones = base+m.Start, m.Int(2), strings.HasPrefix(m.Groups[1], "Schedulable")
	}
	nodes := map[string]string{}
	for m := range zoneStep.All(text[z.Attempt:]) {
		pod, node := m.Groups[1], m.Groups[2]
		if _, again := nodes[pod]; again {
			// The spec names each pod once, so these steps belong to a later attempt.
			z.Steps = nil
			clear(nodes)
		}
		nodes[pod] = node
		z.Steps = append(z.Steps, Binding{Span{z.Attempt + m.Start, z.Attempt + m.End}, pod, node})
	}
	return len(z.Steps) > 0
}
