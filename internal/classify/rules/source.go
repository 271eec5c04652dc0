package rules

import (
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/rule"
)

var pointer = rule.Lazily(`^(?:.*\n){1,3}?[^\w\n]*(?:--> \S+:\d+|on \S+ line \d+|\^[-~^]*(?: |\n))`)

// pointsAtSource holds for a line under which a tool marks a place in the source.
func pointsAtSource(p *rule.Passage) bool {
	const reach = 400
	return pointer.Get().MatchString(p.Text.Body[p.End:min(len(p.Text.Body), p.End+reach)])
}

// sourceRules cover mistakes that show in the source text alone.
var sourceRules = []*rule.Rule{
	{
		ID: "merge-conflict", Label: ci.CodeFailure, Confidence: ci.High, Origin: rule.InSource, Tells: rule.Mistake,
		Doc:      "The pull request does not merge into its branch.",
		Literals: anyOf("conflict (content)|conflict (modify/delete)|conflict (add/add)|conflict (rename|automatic merge failed|refusing to merge unrelated"),
		When:     when(inTool),
		Summary:  "The change does not merge into its branch: {quote}.",
		Action:   "Rebase the pull request. A retest fails the same way.",
	},
	{
		ID: "go-compile", Label: ci.CodeFailure, Confidence: ci.High, Origin: rule.InSource, Tells: rule.Mistake,
		Doc: "The Go compiler or `go vet` rejected the source.",
		Literals: anyOf(": undefined: | undefined (type|and not used|but not used|: cannot use |not enough arguments|too many arguments|redeclared in this",
			": missing return|: syntax error: |does not implement|: unknown field |assignment mismatch|: invalid operation: |import cycle not allowed",
			"return values|: cannot convert |no new variables|: expected '|passes lock by value|format %|: cannot assign |non-constant format string"),
		When: when(unless("could not import"),
			matching(`\.go:\d+:\d+: |\.go:\d+: (?:undefined:|\S+ undefined \(|cannot use|syntax error|imported and|\S+ (?:re)?declared|(?:not enough|too many) arg)|import cycle`)),
		Summary: "The code does not compile[ at {place}]: {quote}.",
		Action:  "Fix the source. If it builds for you, rebase and build for the job's platform.",
	},
	{
		ID: "compile", Label: ci.CodeFailure, Confidence: ci.High, Origin: rule.InSource, Tells: rule.Mistake,
		Doc: "A compiler, a linker or a parser rejected the source, in any language that names the place and says \"error\".",
		Literals: anyOf(": error|: fatal error|[error] |error[e0|- error ts|compilation error|cannot find symbol|syntaxerror|indentationerror|parse error",
			"undefined reference to|undefined symbols for|syntax error near unexpected|eof while looking for matching"),
		When: when(inTool, onLine(unless("expected equality|error: value of|left on device|killed signal|cannot allocate memory|in json at|json input|jq: |.go:"),
			matching(`\w\.[a-z+]{1,6}(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\))(?: ?:| -) (?:fatal )?error\b|\[error\] \S+\.(?:java|scala|kt|groovy):\[?\d|error\[e0|`+
				`compilation error|cannot find symbol|syntaxerror|indentationerror|parse error(?: on|:)|undefined (?:reference|symbols)|near unexpected|looking for matching`))),
		Summary: "The source was rejected[ at {place}]: {quote}.",
		Action:  "Fix the line that the error names.",
	},
	{
		ID: "go-modules", Label: ci.CodeFailure, Confidence: ci.High, Origin: rule.InSource, Tells: rule.Mistake,
		Doc: "go.mod, go.sum or the vendor directory disagrees with the source or the toolchain.",
		Literals: anyOf("missing go.sum entry|inconsistent vendoring|updates to go.mod needed|no required module provides|errors parsing go.mod",
			"go.mod requires go >=|is not in goroot|is not in std|import lookup disabled by|ambiguous import: |invalid version: unknown revision"),
		When:    when(inTool),
		Summary: "The module files do not fit the source: {quote}.",
		Action:  "Run `go mod tidy`, and `go mod vendor` if the project vendors, and commit the result.",
	},
	{
		ID: "lint", Label: ci.CodeFailure, Confidence: ci.High, Origin: rule.InSource, Tells: rule.Mistake,
		Doc: "A linter or a format check reported findings, each with its place and the name of its check, or in its own words.",
		When: when(inTool, unless("could not import|(typecheck)|warning:"), either(
			matching(`^\S+\.\w+:\d+(?::\d+)?:? (?:.* (?:\([a-z][\w/@-]{2,}\)|\[[a-z][\w/-]{2,}\])(?: |$)|[a-z]{1,3}\d{3,4}\b|[cwef]: )`),
			matchingWith(" error |^", `(?:^| )\d+:\d+ error |\^-* sc\d{4}`),
			with("would reformat|not formatted|not gofmt|not properly formatted|not properly gofmt|is a misspelling of",
				"boilerplate header is wrong|files were modified by this hook|code style issues found"))),
		Summary: "A linter objects[ to {place}]: {quote}.",
		Action:  "Run the linter locally and fix what it lists.",
	},
	{
		ID: "generated-files-stale", Label: ci.CodeFailure, Confidence: ci.High, Origin: rule.InSource, Tells: rule.Mistake,
		Doc:      "A verify script found that checked-in files differ from what their generator writes.",
		Literals: anyOf("out of date|not up to date|not up-to-date|out of sync| is stale|hack/update-|to be updated|uncommitted changes|commit all changes|tree is dirty"),
		When: when(inTool, with("run |generate|make |commit"),
			unless("pip version|npm version|browserslist|gcloud components|+ hack/|running ")),
		Summary: "Checked-in files are out of date: {quote}.",
		Action:  "Run the project's update or generate script and commit the result.",
	},
	{
		ID: "files-differ", Label: ci.CodeFailure, Confidence: ci.Medium, Origin: rule.InSource, Tells: rule.Symptom,
		Doc:      "A check printed a unified diff, as golden-file and verify checks do.",
		Literals: anyOf("@@ -|diff --git|diff -u "),
		When:     when(inTool, matching(`@@ -\d+(?:,\d+)? \+\d+|--- \S`)),
		Summary:  "A file[, {file},] differs from its expected content.",
		Action:   "Regenerate the file if the difference is meant; otherwise fix the code.",
	},
	{
		ID: "source-complaint", Label: ci.CodeFailure, Confidence: ci.Medium, Origin: rule.InSource, Tells: rule.Outcome,
		Doc: "A tool's complaint names a line in a source file, as those of compilers and linters do.",
		When: when(inTool, either(pointsAtSource, matching(`\w\.[a-z]\w{0,5}:\d+:\d+: `), matchingWith(" line ", `\b(?:on|at) line \d`),
			matching(`^(?:(?:\S{1,9} )?\S*\w\.[a-z]\w{0,5}(?::\d+:\d+|[ (]\(?\d+,\d+\))|\S*\w\.[a-z]\w{0,5}: ?\d+: ?\S)`)),
			not(matching(`^\S*\.go:\d+: |^\S+:in |\.(?:bazel|bzl):|\.sh: line|dockerfile`))),
		Summary: "A tool objects[ to {place}]: {quote}.",
		Action:  "Fix the line that the complaint names.",
	},
	{
		ID: "build-failed", Label: ci.CodeFailure, Confidence: ci.Low, Origin: rule.InSource, Tells: rule.Stage,
		Doc:      "A build tool says that compiling failed, and the compiler's own error is not among the lines.",
		Literals: anyOf("could not compile|compilation failed|[build failed]"), When: when(inTool),
		Summary: "The code did not build: {quote}.",
		Action:  "Read the compiler's error above these lines.",
	},
	{
		ID: "dependency-unresolved", Label: ci.CodeFailure, Confidence: ci.Low, Tells: rule.Stage,
		Doc: "A build asks for a library or a version that it cannot find, or for versions that conflict.",
		Literals: anyOf("cmake error|configure: error|cannot find module|cannot find package|no matching distribution|no matching version|could not find a version that|eresolve",
			"could not find compatible versions|could not resolve dependencies|could not find artifact|could not be resolved to an installable|failed to select a version"),
		When:    when(inTool),
		Summary: "The build lacks a dependency: {quote}.",
		Action:  "Check whether the change, or a new release upstream, altered what the build asks for.",
	},
	{
		ID: "script-mistake", Label: ci.CodeFailure, Confidence: ci.Low, Tells: rule.Symptom,
		Doc: "A script asks for a flag, a command, a variable or a file that does not exist, or leaves out an argument.",
		Literals: anyOf("flag provided but not defined|unknown flag|unrecognized arg|unknown command|command not found|no such file or directory",
			"no rule to make target|: unbound variable|must specify|executable file not found"),
		When:    when(inTool),
		Summary: "A script asked for something that does not exist, or left something out: {quote}.",
		Action:  "Check whether the change, the job's configuration or its image renamed or dropped it.",
	},
}
