package signature

import (
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// crashes are what Go's runtime says of a mistake, wherever it was made.
var crashes = []string{
	"nil pointer dereference", "index out of range", "slice bounds out of range", "integer divide by zero",
	"assignment to entry in nil map", "close of closed channel", "send on closed channel", "close of nil channel",
}

// causeOf returns a verdict's cause. That of a crash is the function that crashed,
// since the runtime's words and the signal's are the same for unrelated faults.
func causeOf(verdict *ci.Verdict) string {
	for _, crash := range crashes {
		if !strings.Contains(verdict.Cause, crash) {
			continue
		}
		for _, evidence := range verdict.Evidence {
			if function := crashedIn(evidence.Text); function != "" {
				return crash + " crashed " + function
			}
		}
		return "panic: runtime error: " + crash
	}
	return verdict.Cause
}

// crashedIn returns the first function below the panic in a Go stack trace that is not the runtime's.
func crashedIn(stack string) string {
	first, previous := "", ""
	for line := range strings.Lines(stack) {
		line = strings.TrimSpace(line)
		call, isPosition := previous, strings.Contains(line, ".go:")
		previous = line
		arguments := strings.LastIndexByte(call, '(')
		if !isPosition || arguments <= 0 || !strings.HasSuffix(call, ")") {
			continue
		}
		switch function := call[strings.LastIndexAny(call[:arguments], "/ \t")+1 : arguments]; {
		case function == "panic":
			first = "" // The frames so far only recovered from it.
		case first == "" && !strings.HasPrefix(function, "runtime.") && !strings.HasPrefix(function, "testing."):
			first = function
		}
	}
	return first
}
