package kube

import (
	"slices"
	"strings"
)

// A table made with custom-columns, jsonpath or awk often has no header, so
// only the shape of each cell says what it is.

// longestLoose bounds the text that is read so: such tables come in pastes, and every word has to be tried.
const longestLoose = 32 << 10

var nodeShape = lazy(`^(?:ip-\d+-|gke-|aks-)|(?:^|[-.])(?:minion|worker|master|node|control-plane|compute|nodepool|agentpool)s?(?:$|[-.\d])`)

// LooksLikeNode reports whether a name is of a kind that clouds and installers give to nodes.
func LooksLikeNode(name string) bool { return nodeShape().MatchString(name) }

// LooksLikeZone reports whether a name is of a kind that clouds give to zones.
func LooksLikeZone(name string) bool { return zoneShape().MatchString(name) }

// LooksLikePlace reports whether a word names one node or zone, which "node" and "zone" do not.
func LooksLikePlace(word string) bool {
	return strings.ContainsAny(word, "-0123456789") && isName(word) && (LooksLikeNode(word) || LooksLikeZone(word))
}

// PlacesNamed returns each node or zone that stands in a text as a value of its own, and not as part of a path or address.
func PlacesNamed(text string) []string {
	places := slices.DeleteFunc(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(` "',[]{}()`, r) }),
		func(w string) bool { return !LooksLikePlace(w) || replicaSetPod().MatchString(w) })
	slices.Sort(places)
	return slices.Compact(places)
}

// readLooseRows reads runs of words that are a replica's name and its node or zone, in any order.
func (inv *Inventory) readLooseRows(text string) {
	if len(inv.Pods) > 0 || len(text) > longestLoose || !namesReplicas(text) {
		return
	}
	var pods []Pod
	var row Pod
	flush := func() {
		if row.Name != "" && row.Node+row.Zone != "" {
			pods = append(pods, row)
		}
		row = Pod{}
	}
	for w := wordAfter(text, 0); w.text != ""; w = wordAfter(text, w.End) {
		cell := row.cellFor(w.text)
		if cell == nil || *cell != "" || w.broken {
			flush()
			cell = row.cellFor(w.text)
		}
		if cell != nil {
			if row.End == 0 {
				row.Start, row.Age = w.Start, -1
			}
			*cell, row.End = w.text, w.End
		}
	}
	if flush(); len(pods) > 1 {
		inv.Pods = pods
	}
}

// namesReplicas spares most texts the closer reading: few hold two words that end as a replica's name does.
func namesReplicas(text string) bool {
	found := 0
	for word := range strings.FieldsFuncSeq(text, isGap) {
		suffix := word[strings.LastIndexByte(word, '-')+1:]
		if suffix != word && (len(suffix) == len("abcde") || isNumber(suffix)) && isName(word) && (Pod{Name: word}).Replicated() {
			if found++; found == 2 {
				return true
			}
		}
	}
	return false
}

// cellFor returns the field that a word would fill, or nil.
func (p *Pod) cellFor(word string) *string {
	switch {
	case word == "Running" || word == "Pending" || word == "Succeeded" || word == "Failed" || word == "Terminating":
		return &p.Status
	case !strings.ContainsAny(word, "-.0123456789") || !isName(word):
		return nil
	case replicaSetPod().MatchString(word):
		return &p.Name
	case zoneShape().MatchString(word):
		return &p.Zone
	case addressShape().MatchString(word):
		return &p.IP
	case LooksLikeNode(word):
		return &p.Node
	case ordinalPod().MatchString(word):
		return &p.Name
	}
	return nil
}
