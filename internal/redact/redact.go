// Package redact removes credentials from text.
package redact

import (
	"regexp"
	"sync"
)

// Mask stands where a secret stood.
const Mask = "[REDACTED]"

var secrets = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`((?i:bearer) +)[\w.~+/=-]{16,}|\bgh[pousr]_\w{30,}|\bA[KS]IA[A-Z0-9]{16}\b`)
})

// String returns s with each secret replaced by Mask. It keeps every line
// break, so line numbers hold.
func String(s string) string {
	return secrets().ReplaceAllString(s, "${1}"+Mask)
}
