package ci

import (
	"fmt"
	"strconv"
)

// Number writes n with thousands separators.
func Number(n int) string {
	if n < 0 {
		return "−" + Number(-n)
	}
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Count writes n with its noun, which takes an s for any number but one.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Percent writes a share, and never rounds "some" to none or "most" to all.
func Percent(share float64) string {
	switch {
	case share > 0 && share < 0.001:
		return "<0.1%"
	case share > 0 && share < 0.0995, share >= 0.995 && share < 1:
		return fmt.Sprintf("%.1f%%", min(share*100, 99.9))
	}
	return fmt.Sprintf("%.0f%%", share*100)
}
