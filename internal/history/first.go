package history

import "slices"

// First returns the n items that a sort would put first, in order, without sorting the rest.
func First[Item any](n int, items []Item, order func(a, b Item) int) []Item {
	first := make([]Item, 0, min(n, len(items)))
	for _, item := range items {
		if len(first) == n {
			if order(item, first[n-1]) >= 0 {
				continue
			}
			first = first[:n-1]
		}
		at, _ := slices.BinarySearchFunc(first, item, order)
		first = slices.Insert(first, at, item)
	}
	return first
}
