package kube

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// object holds the fields that matter of a Node or a Pod, or of a list of them.
type object struct {
	Kind     string   `json:"kind"  yaml:"kind"`
	Items    []object `json:"items" yaml:"items"`
	Metadata struct {
		Name      string            `json:"name"              yaml:"name"`
		Namespace string            `json:"namespace"         yaml:"namespace"`
		Labels    map[string]string `json:"labels"            yaml:"labels"`
		Deleted   string            `json:"deletionTimestamp" yaml:"deletionTimestamp"`
		Owners    []struct {
			Kind string `json:"kind" yaml:"kind"`
			Name string `json:"name" yaml:"name"`
		} `json:"ownerReferences" yaml:"ownerReferences"`
	} `json:"metadata" yaml:"metadata"`
	Spec struct {
		NodeName      string            `json:"nodeName"      yaml:"nodeName"`
		NodeSelector  map[string]string `json:"nodeSelector"  yaml:"nodeSelector"`
		Containers    []struct{}        `json:"containers"    yaml:"containers"`
		Unschedulable bool              `json:"unschedulable" yaml:"unschedulable"`
		Taints        []Taint           `json:"taints"        yaml:"taints"`
	} `json:"spec" yaml:"spec"`
	Status struct {
		Phase      string    `json:"phase"    yaml:"phase"`
		PodIP      string    `json:"podIP"    yaml:"podIP"`
		NodeInfo   *struct{} `json:"nodeInfo" yaml:"nodeInfo"`
		Conditions []struct {
			Type   string `json:"type"   yaml:"type"`
			Status string `json:"status" yaml:"status"`
		} `json:"conditions" yaml:"conditions"`
	} `json:"status" yaml:"status"`
}

// readObjects reads the JSON and YAML documents in text that hold nodes or pods.
func (inv *Inventory) readObjects(text string) {
	if !strings.Contains(text, "metadata") {
		return
	}
	for _, doc := range slices.Concat(jsonDocuments(text), yamlDocuments(text)) {
		at := doc.Start
		for _, o := range doc.objects {
			if o.Metadata.Name == "" {
				continue
			}
			span := nameField(text[:doc.End], at, o.Metadata.Name)
			at = span.End
			switch {
			case o.Kind == "Node" || o.Kind == "" && o.Status.NodeInfo != nil:
				inv.Nodes = append(inv.Nodes, o.node(span))
			case o.Kind == "Pod" || o.Kind == "" && o.Spec.Containers != nil:
				inv.Pods = append(inv.Pods, o.pod(span))
			}
		}
	}
}

// nameField finds the next field called name with the given value, which is
// what a verdict quotes of an object. Failing that it returns the end of text.
func nameField(text string, from int, name string) Span {
	for at := range occurrences(text[from:], name) {
		at += from
		key := strings.TrimRight(text[max(0, at-20):at], `"': `)
		if strings.HasSuffix(key, " name") || strings.HasSuffix(key, `"name`) {
			return Span{at, at + len(name)}
		}
	}
	return Span{len(text), len(text)}
}

func (o object) node(span Span) Node {
	n := Node{Span: span, Name: o.Metadata.Name, Cordoned: o.Spec.Unschedulable, Taints: o.Spec.Taints, TaintsListed: true}
	n.setLabels(o.Metadata.Labels)
	for _, c := range o.Status.Conditions {
		n.setCondition(c.Type, c.Status)
	}
	return n
}

func (n *Node) setCondition(kind, status string) {
	switch kind {
	case "Ready":
		n.NotReady = status != "True"
	case "NetworkUnavailable":
		n.NetworkUnavailable = status == "True"
	}
}

func (o object) pod(span Span) Pod {
	p := Pod{
		Span: span, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name, Node: o.Spec.NodeName,
		IP: o.Status.PodIP, Status: o.Status.Phase, NodeSelector: o.Spec.NodeSelector, Age: -1,
	}
	if o.Metadata.Deleted != "" {
		p.Status = "Terminating"
	}
	if owners := o.Metadata.Owners; len(owners) > 0 {
		p.Owner = owners[0].Kind + "/" + owners[0].Name
	}
	return p
}

// document is the objects of one JSON or YAML document, with lists opened.
type document struct {
	Span
	objects []object
}

func (d *document) add(o object) {
	d.objects = append(append(d.objects, o), o.Items...)
}

// linePrefix matches the quoting marks and the timestamp that a paste or a CI system puts before a line.
var linePrefix = lazy(`^(?:> ?|\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*Z?\]?(?: |$))+`)

func withoutPrefix(line string) string {
	if line == "" || line[0] != '>' && line[0] != '[' && !isDigit(line[0]) {
		return line
	}
	return line[len(linePrefix().FindString(line)):]
}

var jsonOpening = NewPattern(`{`, `[^"{}]{0,80}"(?:apiVersion|kind|metadata)": ?["{]`)

// jsonDocuments decodes each object that opens as a Kubernetes object does. A
// list that is cut off fails as a whole, and its items are then found one by one.
func jsonDocuments(text string) []document {
	if !strings.Contains(text, `"metadata"`) {
		return nil
	}
	plain := blankPrefixes(text)
	var docs []document
	// Damaged text could make every opening read to the end.
	budget, end := 4*len(text), 0
	for m := range jsonOpening.All(plain) {
		if m.Start < end {
			continue
		}
		var raw json.RawMessage
		rest := strings.NewReader(plain[m.Start:])
		if err := json.NewDecoder(rest).Decode(&raw); err != nil {
			if budget -= int(rest.Size()) - rest.Len(); budget < 0 {
				break
			}
			continue
		}
		end = m.Start + len(raw)
		doc := document{Span: Span{m.Start, end}}
		var o object
		// A field of another type, as other kinds of object have, leaves the rest decoded.
		_ = json.Unmarshal(raw, &o)
		doc.add(o)
		docs = append(docs, doc)
	}
	return docs
}

// blankPrefixes overwrites line prefixes with spaces, which keeps offsets as they are.
func blankPrefixes(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for line := range strings.Lines(text) {
		rest := withoutPrefix(line)
		b.WriteString(strings.Repeat(" ", len(line)-len(rest)))
		b.WriteString(rest)
	}
	return b.String()
}

var yamlTopKey = lazy(`^( *)(?:- )?(?:apiVersion|kind|items|metadata|spec|status):`)

// yamlDocuments decodes each run of lines that begins with a top-level key of
// a Kubernetes object and goes on with such keys and what is indented under them.
func yamlDocuments(text string) []document {
	if !strings.Contains(text, "metadata:") {
		return nil
	}
	var docs []document
	var body strings.Builder
	var indent string
	start, at := 0, 0
	flush := func() {
		if strings.Contains(body.String(), "metadata:") {
			docs = append(docs, decodeYAML(body.String(), Span{start, at}))
		}
		body.Reset()
	}
	for raw := range strings.Lines(text) {
		line := withoutPrefix(raw)
		if body.Len() > 0 && !continuesYAML(line, indent) {
			flush()
		}
		if body.Len() > 0 {
			body.WriteString(cmp.Or(strings.TrimPrefix(line, indent), "\n"))
		} else if m := yamlTopKey().FindStringSubmatch(line); m != nil {
			start, indent = at, m[1]
			body.WriteString(line[len(indent):])
		}
		at += len(raw)
	}
	flush()
	return docs
}

func continuesYAML(line, indent string) bool {
	rest, indented := strings.CutPrefix(line, indent)
	return strings.TrimSpace(line) == "" || indented && (rest[0] == ' ' || rest[0] == '\t' || strings.HasPrefix(rest, "- ") || yamlTopKey().MatchString(rest))
}

// decodeYAML gives no objects for text that is not YAML: most text that only
// looks like it is an excerpt in a log, and nothing is lost with it.
func decodeYAML(body string, span Span) document {
	doc := document{Span: span}
	if strings.HasPrefix(body, "- ") {
		body = "items:\n" + body
	}
	// An editor may have turned kubectl's indent of two spaces into tabs, which YAML forbids.
	body = strings.ReplaceAll(body, "\t", "  ")
	var o object
	_ = yaml.Unmarshal([]byte(body), &o)
	doc.add(o)
	return doc
}
