package ci

// Placement is where pods landed, for drawing a verdict.
type Placement struct {
	Zones []Zone `json:"zones"`
}

// Zone is a set of nodes. Its name is empty where the evidence gives none.
type Zone struct {
	Name string `json:"name"`
	// Inferred marks a grouping worked out from the test's counts, not read from labels.
	Inferred bool         `json:"inferred,omitempty"`
	Nodes    []PlacedNode `json:"nodes"`
}

// PlacedNode is a node with the pods that the verdict is about.
type PlacedNode struct {
	Name string   `json:"name"`
	Pods []string `json:"pods"`
	// Ineligible says why the node could take no pod; empty if it could.
	Ineligible string `json:"ineligible,omitempty"`
}

// Resources is an amount of CPU and memory.
type Resources struct {
	MilliCPU int64 `json:"milli_cpu"`
	Memory   int64 `json:"memory_bytes"`
}

// NodeSum sets a node's requests as the test counted them beside the sum redone.
type NodeSum struct {
	Node        string    `json:"node"`
	Allocatable Resources `json:"allocatable"`
	Claimed     Resources `json:"claimed"`
	// Recomputed is the test's baseline plus its lines, a repeated pod taken once.
	Recomputed Resources    `json:"recomputed"`
	Pods       []CountedPod `json:"pods"`
}

// CountedPod is one pod of a NodeSum and how often the test counted it.
type CountedPod struct {
	Name    string    `json:"name"`
	Request Resources `json:"request"`
	Times   int       `json:"times"`
}
