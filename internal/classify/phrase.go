package classify

import (
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

const (
	longestCause = 600
	longestQuote = 200
)

// details pick the names and numbers for a summary out of a passage. The first
// group that matches is the detail.
var details = map[string]*pattern{
	"host":     lazily(`(?:lookup|resolve host:?|connect to(?: host)?|Connecting to|connection to the server) '?([\w-]+(?:\.[\w-]+)+)|https?://([\w.-]+(?::\d+)?)|dial tcp (\[?[\w.:-]+\]?:\d+)`),
	"image":    lazily(`(?:image|reference|metadata for|docker://) ?\\*["']?([\w.:-]+/[\w./-]+(?::[\w.-]+)?)`),
	"duration": lazily(`(?:after|within|before|in|more than|up to|timeout of) (\d[\d.]*(?:(?:h|ms|m|s)[\d.hms]*\b| (?:seconds|minutes|hours)))`),
	"node":     lazily(`(?:of node|[Nn]ode) \\*"?([a-z][\w]*[-.][\w.-]*\w)|nodes: \[\{\{ \} \{([\w.-]+)`),
	"nodes":    lazily(`\b(0/\d+) nodes`),
	"zone":     lazily(`\b([a-z]{2,12}-[a-z]+-?\d-?[a-f])\b`),
	"machine":  lazily(`\b([a-z]\d[a-z]{0,3}(?:-(?:standard|highmem|highcpu|highgpu)-\w+|\.\d*x?(?:large|metal|medium))|Standard_\w+)`),
	"lease":    lazily(`([\w-]+-quota-slice)|type[= ]([\w-]+-(?:project|account))\b`),
	"webhook":  lazily(`webhook \\*"([^"\\]+)`),
	"place":    lazily(`((?:[\w.-]+/)?[\w.-]+\.(?:go|py|java|c|cc|rs|ts|sh):\d+)`),
}

// fill completes a summary's template. {quote} stands for the cause, and {name}
// for a detail, sought in each passage in turn. A part in square brackets is left
// out where its detail is not found.
func fill(template, cause string, passages ...string) string {
	quote := strings.TrimRight(ci.Shorten(withoutGomegaTypes(cause), longestQuote), ".: ")
	if template == ownWords {
		return sentence(quote)
	}
	var summary strings.Builder
	for {
		before, rest, optional := strings.Cut(template, "[")
		summary.WriteString(strings.Replace(before, "{quote}", "“"+quote+"”", 1))
		if !optional {
			return summary.String()
		}
		var part string
		part, template, _ = strings.Cut(rest, "]")
		lead, rest, _ := strings.Cut(part, "{")
		name, trail, _ := strings.Cut(rest, "}")
		if value := detail(name, passages); value != "" {
			summary.WriteString(lead + value + trail)
		}
	}
}

// ownWords is the summary of a rule that can add nothing to what the test said.
const ownWords = "{quote}."

func sentence(quote string) string {
	if strings.Count(quote, " ") < 3 {
		return "The test failed with “" + quote + "”."
	}
	if first, _, _ := strings.Cut(quote, " "); first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") == "" {
		quote = strings.ToUpper(quote[:1]) + quote[1:]
	}
	return quote + "."
}

var gomegaType = lazily(`<[\w.*\[\]]+(?: \| [^<>]*)?>: `)

// withoutGomegaTypes turns "calls Expected <int>: 2 to equal <int>: 1" into "calls: expected 2 to equal 1".
func withoutGomegaTypes(cause string) string {
	note, values, ok := strings.Cut(cause, "Expected <")
	if !ok {
		return cause
	}
	values = gomegaType.get().ReplaceAllString("<"+values, "")
	if note = strings.TrimRight(note, ".: "); note == "" || note == "…" {
		return "Expected " + values
	}
	return note + ": expected " + values
}

func detail(name string, passages []string) string {
	for _, text := range passages {
		for found := details[name].get().FindStringSubmatchIndex(text); found != nil; found = details[name].get().FindStringSubmatchIndex(text) {
			for i := 2; i < len(found); i += 2 {
				if found[i] >= 0 && !isToolchainFrame(text[found[i]:]) {
					return strings.TrimRight(text[found[i]:found[i+1]], ".")
				}
			}
			text = text[found[1]:]
		}
	}
	return ""
}

func isToolchainFrame(place string) bool {
	dir, _, _ := strings.Cut(place, "/")
	return dir == "runtime" || dir == "testing" || dir == "debug"
}

// keepInView drops the start of a cause too long to quote whole, where
// shortening it would hide the words that decided the verdict.
func keepInView(cause, decisive string) string {
	const lead = longestQuote / 2
	at := strings.Index(cause, decisive)
	if len(cause) <= longestQuote || at < lead || at > len(cause)-longestQuote/4 {
		return cause
	}
	return "… " + cause[at-lead+strings.IndexByte(cause[at-lead:at], ' ')+1:]
}

var quotedField = lazily(`\b(?:msg|message|err|error)"?[=:] ?"((?:[^"\\]|\\.)*)(?:"|$)`)

// fieldAround narrows a structured log line to the message or error that holds an offset.
func fieldAround(line string, at int) string {
	if !strings.Contains(line, `="`) && !strings.Contains(line, `":"`) {
		return line
	}
	for _, found := range quotedField.get().FindAllStringSubmatchIndex(line, -1) {
		if found[2] <= at && at < found[3] {
			return strings.Join(strings.Fields(unescaper.Replace(line[found[2]:found[3]])), " ")
		}
	}
	return line
}

var unescaper = strings.NewReplacer(`\"`, `"`, `\n`, " ", `\t`, " ", `\\`, `\`)

var (
	recordPrefix = lazily(`^(?:(?:[IWEF]\d{4} \d+ \S+\.go:\d+\]|\S+\.go:\d+:(?:\d+:)?|time="[^"]*"|level=\w+|(?:INFO|WARN|ERRO|FATA)\[\S*\]|INFO:|#\d+(?: \d+\.\d+)?|[*-]) |\.{4,})+`)
	panicPlace   = lazily(`^Test Panicked In \[[^\]]+\] at: \S+ (?:@ \S+ )?`)
	errorLeads   = anyOf("Unexpected error:|Expected error:|Expected success, but got an error:")
)

// gist reduces a statement to what says why it failed, without the framework's trimmings.
func gist(says string) string {
	if prefix := recordPrefix.get().FindStringIndex(says[:min(len(says), 160)]); prefix != nil {
		says = says[prefix[1]:]
	}
	if _, rest, ok := strings.Cut(says, `"msg":"`); ok && strings.HasPrefix(says, "{") {
		says = fieldAround(says, len(says)-len(rest))
	}
	if strings.HasPrefix(says, "Error Trace:") {
		if _, rest, ok := strings.Cut(says, " Error: "); ok {
			reason, rest, _ := strings.Cut(rest, " Test: ")
			_, note, _ := strings.Cut(rest, " Messages:")
			says = reason + note
		}
	}
	for _, lead := range errorLeads {
		if note, dump, ok := strings.Cut(says, lead); ok {
			message := gomegaError(dump)
			// Kubernetes' framework repeats the error before Gomega's dump of it.
			if says = note; !strings.Contains(note, message) {
				says = note + message
			}
			break
		}
	}
	if strings.HasPrefix(says, "Test Panicked") {
		says, _, _ = strings.Cut(panicPlace.get().ReplaceAllString(says, "Test Panicked "), " Full Stack Trace")
	}
	says = withoutCommand(says)
	says, _, _ = strings.Cut(says, " goroutine ")
	if i := strings.LastIndexByte(says, ' '); i > 0 && isLocation(says[i+1:]) {
		says = says[:i]
	}
	says = strings.TrimSpace(says)
	return strings.Clone(strings.ToValidUTF8(says[:min(len(says), longestCause)], ""))
}

// withoutCommand reduces the e2e frameworks' report of a failed kubectl or oc to what it printed.
func withoutCommand(says string) string {
	if !strings.Contains(says, "rror running ") {
		return says
	}
	for _, heading := range []string{" stderr: ", " StdErr> "} {
		if _, stderr, ok := strings.Cut(says, heading); ok {
			if stderr, _, _ = strings.Cut(stderr, " error: exit status"); len(stderr) > len("error: exit status 255") {
				return stderr
			}
		}
	}
	return says
}

func isLocation(word string) bool {
	return strings.HasSuffix(strings.TrimRight(word, "0123456789"), ".go:")
}

// gomegaError returns the message from Gomega's dump of an error, which prints
// the type, then the message and the fields in either order.
func gomegaError(dump string) string {
	dump = strings.TrimSpace(dump)
	if _, rest, ok := strings.Cut(dump, ">:"); ok && strings.HasPrefix(dump, "<") {
		dump = strings.TrimSpace(rest)
	}
	if strings.HasPrefix(dump, "{") {
		depth, end := 0, len(dump)
		for i := 0; i < end; i++ {
			switch dump[i] {
			case '{':
				depth++
			case '}':
				if depth--; depth == 0 {
					end = i + 1
				}
			}
		}
		if message := strings.TrimSpace(dump[end:]); len(message) > len("not to have occurred") {
			dump = message
		}
	} else {
		dump, _, _ = strings.Cut(dump, " { ")
	}
	dump, _, _ = strings.Cut(dump, " not to have occurred")
	if i := strings.LastIndex(dump, " occurred"); i >= 0 && !strings.HasSuffix(dump[:i], "error") && !strings.HasSuffix(dump[:i], "errors") {
		dump = dump[:i]
	}
	return dump
}
