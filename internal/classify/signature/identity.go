// Package signature gives stable identities to tests and to the causes of failures.
package signature

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Identify returns the identity of a report's test case.
func Identify(suite, class, name string) ci.Test {
	name = TestName(name)
	if rest, ok := strings.CutPrefix(name, suite+"."); ok && suite != "" && strings.Contains(rest, " ") {
		name = TestName(rest)
	}
	scope := scopeOf(strings.TrimSpace(suite), strings.TrimSpace(class), name)
	return ci.Test{Key: ci.TestKey(hash(scope, name)), Scope: scope, Name: name}
}

// TestName returns a test's name without its decorations.
func TestName(spelling string) string {
	name := squeeze(spelling)
	// Brackets in a name without spaces are parameters, as in test_mode[Serial].
	if !strings.Contains(name, " ") {
		return name
	}
	// openshift-tests 4.4 repeats a test's containers in front of this tag.
	if _, rest, ok := strings.Cut(name, "[Top Level] "); ok {
		name = rest
	}
	if plain := squeeze(withoutDecorations(withoutSuitePrefix(name))); plain != "" {
		return plain
	}
	return name
}

// SIG returns the special interest group that a test's name gives, such as "sig-node".
func SIG(name string) string {
	start := strings.Index(name, "[sig-")
	if start < 0 {
		return ""
	}
	sig, _, closed := strings.Cut(name[start+1:], "]")
	if !closed {
		return ""
	}
	return sig
}

// isDecoration reports whether a bracketed tag says how or where a test runs.
// Any other tag, such as [Driver: nfs] or [Late], may be all that tells two tests apart.
func isDecoration(tag string) bool {
	if key, _, ok := strings.Cut(tag, ":"); ok {
		return slices.Contains([]string{"Suite", "Monitor", "Skipped", "Timeout"}, key)
	}
	switch tag {
	case "It", "Conformance", "NodeConformance", "LinuxOnly", "Serial", "Slow", "Disruptive", "Flaky", "QUARANTINE":
		return true
	}
	return false
}

func withoutDecorations(name string) string {
	var kept []byte
	copied := 0
	for i, open := 0, -1; i < len(name); i++ {
		switch name[i] {
		case '[':
			open = i
		case ']':
			if open >= 0 && isDecoration(name[open+1:i]) {
				kept = append(kept, name[copied:open]...)
				copied = i + 1
			}
			open = -1
		}
	}
	if copied == 0 {
		return name
	}
	return string(append(kept, name[copied:]...))
}

// withoutSuitePrefix removes the "SUITE." that TestGrid and ci-search put before
// a name, and the "SUITE: " and "SUITE " of Deck.
func withoutSuitePrefix(name string) string {
	i := strings.IndexAny(name, ".:[")
	if i <= 0 {
		return name
	}
	prefix, rest := strings.TrimSpace(name[:i]), name[i:]
	if !isRunnerSuite(prefix) && !strings.HasPrefix(rest, ".[") {
		return name
	}
	return strings.TrimLeft(rest, ".:")
}

// isRunnerSuite reports whether a name is that of a Ginkgo or openshift-tests
// suite. Those say which binary ran a test, and a test moves between them.
func isRunnerSuite(name string) bool {
	return strings.HasPrefix(name, "openshift-tests") || strings.HasPrefix(name, "openshift/conformance") ||
		strings.HasSuffix(name, " suite") || strings.HasSuffix(name, " Suite")
}

func scopeOf(suite, class, name string) string {
	scope := class
	// go-junit-report 1 gives only the package's last element as the class.
	if class == "" || strings.HasSuffix(suite, "/"+class) {
		scope = suite
	}
	isPackage := strings.ContainsAny(scope, "./") && !strings.Contains(scope, " ")
	isTagged := strings.HasPrefix(name, "[") || strings.Contains(name, "[sig-")
	switch {
	case isSuiteNode(name):
		return scope
	case isRunnerSuite(scope), isTagged && !isPackage:
		return ""
	}
	return scope
}

// isSuiteNode reports whether name is a Ginkgo node such as [BeforeSuite], which every suite has.
func isSuiteNode(name string) bool {
	first, _, _ := strings.Cut(name, " ")
	return strings.HasSuffix(strings.TrimSuffix(first, "]"), "Suite")
}

// squeeze trims s and makes each run of white space one space.
func squeeze(s string) string {
	for i := range len(s) {
		if c := s[i]; c < ' ' || i > 0 && (c == ' ' && s[i-1] == ' ' || s[i-1:i+1] == "\u00a0") {
			return strings.Join(strings.Fields(s), " ")
		}
	}
	return strings.TrimSpace(s)
}

func hash(parts ...string) uint64 {
	var digest xxhash.Digest
	digest.Reset()
	for _, part := range parts {
		_, _ = digest.WriteString(part)
		_, _ = digest.WriteString("\x00")
	}
	return digest.Sum64()
}
