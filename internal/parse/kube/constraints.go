package kube

import "strings"

// Constraint is a limit that a quoted manifest puts on where replicas go.
type Constraint struct {
	Span
	// ByZone is false for a limit among nodes.
	ByZone bool
	// MaxSkew is 0 for required anti-affinity, under which no place holds two replicas.
	MaxSkew int
}

const topologyKey = `[tT]opologyKey"?:\s*["']?[\w./-]*(hostname|zone)\b`

var (
	requiredApart = NewPattern("podAntiAffinity", `"?:[^a-z]{0,80}requiredDuringScheduling.{0,700}?`+topologyKey)
	maxSkew       = NewPattern("axSkew", `"?:\s*([1-9]\d{0,3}).{0,300}?`+topologyKey)
)

// Constraints returns the required anti-affinities and then the topology spread constraints of a text.
func Constraints(text string) []Constraint {
	var found []Constraint
	for m := range requiredApart.All(text) {
		if !strings.Contains(m.Groups[0], "preferredDuring") {
			found = append(found, Constraint{m.Span, m.Groups[1] == "zone", 0})
		}
	}
	for m := range maxSkew.All(text) {
		found = append(found, Constraint{m.Span, m.Groups[2] == "zone", m.Int(1)})
	}
	return found
}
