package classify

import "github.com/flotsam-ci/flotsam/internal/ci"

var buildRules = []*Rule{
	{
		ID: "merge-conflict", Label: ci.CodeFailure, Confidence: ci.High, In: fromTool, InSource: true,
		Doc:      "The pull request does not merge into its branch.",
		Literals: anyOf("conflict (content)|conflict (modify/delete)|conflict (add/add)|conflict (rename|automatic merge failed|refusing to merge unrelated"),
		Summary:  "The change does not merge into its branch: {quote}.",
		Action:   "Rebase the pull request. A retest fails the same way.",
	},
	{
		ID: "go-compile", Label: ci.CodeFailure, Confidence: ci.High, InSource: true,
		Doc: "The Go compiler or `go vet` rejected the source.",
		Literals: anyOf(": undefined: | undefined (type|and not used|but not used|: cannot use |not enough arguments|too many arguments|redeclared in this",
			": missing return|: syntax error: |does not implement|: unknown field |assignment mismatch|: invalid operation: |import cycle not allowed",
			"return values|: cannot convert |: cannot assign |no new variables|: expected '|passes lock by value|format %|non-constant format string"),
		Pattern: lazily(`\.go:\d+:\d+: |\.go:\d+: (?:undefined:|\S+ undefined \(|cannot use|syntax error|imported and|\S+ (?:re)?declared|(?:not enough|too many) arg)|import cycle`),
		Unless:  anyOf("could not import"),
		Summary: "The code does not compile[ at {place}]: {quote}.",
		Action:  "Fix the source. If it builds for you, rebase and build for the job's platform.",
	},
	{
		ID: "compile", Label: ci.CodeFailure, Confidence: ci.High, In: fromTool, InSource: true,
		Doc: "A compiler or parser of C, Rust, Java, TypeScript, Python or shell rejected the source.",
		Literals: anyOf(": error: |error[e0|compilation error|cannot find symbol|error ts1|error ts2|syntaxerror: |indentationerror|undefined reference to",
			"syntax error near unexpected|: unbound variable|eof while looking for matching|syntax error: unexpected end"),
		Pattern: lazily(`\.(?:c|cc|cpp|h|hpp|java|m|proto):\d+(?::\d+)?: error: |error\[e0|compilation error|cannot find symbol|error ts\d|syntaxerror|` +
			`indentationerror|undefined reference|near unexpected|unbound variable|looking for matching|unexpected end`),
		Summary: "The source was rejected: {quote}.",
		Action:  "Fix the line that the error names.",
	},
	{
		ID: "go-modules", Label: ci.CodeFailure, Confidence: ci.High, In: fromTool, InSource: true,
		Doc: "go.mod, go.sum or the vendor directory disagrees with the source or the toolchain.",
		Literals: anyOf("missing go.sum entry|inconsistent vendoring|updates to go.mod needed|no required module provides|errors parsing go.mod",
			"go.mod requires go >=|is not in goroot|is not in std|import lookup disabled by|ambiguous import: |invalid version: unknown revision"),
		Summary: "The module files do not fit the source: {quote}.",
		Action:  "Run `go mod tidy`, and `go mod vendor` if the project vendors, and commit the result.",
	},
	{
		ID: "lint", Label: ci.CodeFailure, Confidence: ci.High, In: fromTool, InSource: true,
		Doc: "A linter or a format check reported findings.",
		Literals: anyOf("(errcheck)|(govet)|(staticcheck)|(unused)|(ineffassign)|(gosimple)|(revive)|(golint)|(gofmt)|(gofumpt)|(goimports)|(gosec)",
			"(gocritic)|(misspell)|(unparam)|(gocyclo)|(stylecheck)|(errorlint)|(nolintlint)|(ginkgolinter)|(unconvert)|(prealloc)|(depguard)|(gci)",
			"^-- sc1|^-- sc2|^ sc2|shellcheck.net/wiki|errors from golint|errors from staticcheck|would reformat|not properly formatted|not gofmt",
			"is a misspelling of|boilerplate header is wrong|files were modified by this hook|linting failed|lint errors"),
		Summary: "A linter objects[ to {place}]: {quote}.",
		Action:  "Run the linter locally and fix what it lists.",
	},
	{
		ID: "generated-files-stale", Label: ci.CodeFailure, Confidence: ci.High, In: fromTool, InSource: true,
		Doc:      "A verify script found that checked-in files differ from what their generator writes.",
		Literals: anyOf("out of date|not up to date|not up-to-date|out of sync|run hack/update|run ./hack/update|need to be updated|needs to be updated|uncommitted changes|tree is dirty"),
		With:     anyOf("run |generate|make |update-|commit"),
		Unless:   anyOf("pip version|npm version|browserslist|gcloud components"),
		Summary:  "Checked-in files are out of date: {quote}.",
		Action:   "Run the project's update or generate script and commit the result.",
	},
}

// checkRules are the weakest signs of a fault in the code. They yield to any known fault beside them.
var checkRules = []*Rule{
	{
		ID: "files-differ", Label: ci.CodeFailure, Confidence: ci.Medium, In: fromTool, InSource: true,
		Doc:      "A check printed a unified diff, as golden-file and verify checks do.",
		Literals: anyOf("+++ b/|+++ /|+++ ./|diff --git"),
		Pattern:  lazily(`@@ -\d+(?:,\d+)? \+\d+`),
		Summary:  "A file differs from its expected content: {quote}.",
		Action:   "Regenerate the file if the difference is meant; otherwise fix the code.",
	},
	{
		ID: "verify-failed", Label: ci.CodeFailure, Confidence: ci.Low, In: fromTool, InSource: true,
		Doc:      "One of Kubernetes' verify scripts failed, and its output is not in the text.",
		Literals: anyOf("verify-"),
		Pattern:  lazily(`failed (?:\S*/)?verify-\S+\.sh`),
		Summary:  "A verify script failed: {quote}.",
		Action:   "Run that script locally.",
		Missing:  "The script's own output.",
	},
	checkFailed,
}

var checkFailed = &Rule{
	ID: "check-failed", Label: ci.CodeFailure, Confidence: ci.Low, In: fromTool, InSource: true,
	Doc: "A runner lists failed tests or checks, without their reasons.",
	Literals: anyOf("--- fail: |[build failed]|[setup failed]|failing tests:|blocking test failures|fail! --|test failed!|tests failed",
		"there are test failures|failed (errors=|failed (failures=|short test summary info|npm err! test failed"),
	Unless:  anyOf(" 0 tests failed"),
	Summary: "Tests failed, and this text does not say why: {quote}.",
	Action:  "Read the output of the tests that it names.",
	Missing: "The failed tests' own output, or their JUnit report.",
}
