package signature

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// Of returns the signature of a failure whose verdict is set.
func Of(f *ci.Failure) ci.Signature {
	text := Mask(cmp.Or(f.Verdict.Cause, f.Message.Body))
	if f.Verdict.Computed {
		return sign(text, f.Verdict.Rule)
	}
	if strings.Count(text, " ") < 6 {
		return sign(text, f.Test.Scope, f.Test.Name)
	}
	return sign(text, "")
}

// Mask replaces the particulars of a text.
func Mask(text string) string {
	return regexp.MustCompile(`[\w.-]*\d[\w.-]*`).ReplaceAllString(squeeze(ci.Shorten(text, 500)), "#")
}

func sign(text string, scope ...string) ci.Signature {
	return ci.Signature{Group: ci.GroupID(max(1, hash(append(scope, text)...)>>1)), Text: text}
}
