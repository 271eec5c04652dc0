package kube

import (
	"math"
	"strconv"
)

// quantityRest matches an amount such as 3500m, 0.5 or 15268408Ki.
const quantityRest = `(\d+(?:\.\d+)?)(m|[kMGT]|[KMGT]i)?\b`

var quantityScales = map[string]float64{
	"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
}

// amount returns a match of quantityRest in units of the given size.
func amount(m Match, unit float64) int64 {
	const largest = 1 << 56
	value, _ := strconv.ParseFloat(m.Groups[1], 64)
	return int64(min(math.Round(value*quantityScales[m.Groups[2]]/unit), largest))
}
