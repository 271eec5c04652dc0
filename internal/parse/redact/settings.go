package redact

import "strings"

// form is the way in which a value is given to a name.
type form int

const (
	// spaced is a value that only follows its name.
	spaced form = iota
	// colon may be a mapping's, or a sentence's.
	colon
	// assigned is an equals sign, a flag, an element or a pair of name and value.
	assigned
)

// widestPadding is the most blanks between a name and its value, as in a table.
const widestPadding = 512

type assignment struct {
	value
	form form
	// key is where the name starts, with its quote.
	key int
}

// setting finds the value given to the name whose stem is at s[start:end].
func setting(s string, start, end int, level certainty) []span {
	n, place, ok := nameAround(s, start, end)
	if !ok || behind(s, place.start, 3) == "://" {
		return nil
	}
	if level = n.certainty(level); level == never {
		return nil
	}
	a, paired := readPair(s, place)
	if !paired {
		if a, ok = readAssignment(s, place.start, place.end); !ok {
			return nil
		}
	}
	if a.form != spaced && a.quote == "" && level > maybe {
		if bytes := byteList(s, a.start); bytes.end > 0 {
			return bytes.list()
		}
	}
	if a.form != spaced && a.quote == "" {
		if lines, isBlock := blockScalar(s, a); isBlock {
			if level == maybe && (len(lines) == 0 || !looksRandom(ahead(s, lines[0].start, min(sample, lines[0].end-lines[0].start)))) {
				return nil
			}
			return lines
		}
	}
	secrets := a.secret(s, n, level).list()
	if paired {
		if changed, ok := changedValue(s, a); ok {
			secrets = append(secrets, changed.secret(s, n, level).list()...)
		}
	}
	return secrets
}

// signs give a value to a name. The longer stand first.
var signs = []string{"=>", `=\u003e`, "=&gt;", ":=", "==", "=", `\u003d`, "%3D", "%3d", "%253D", "%3A", "%3a", "->"}

// readAssignment reads what follows the name at s[start:end].
func readAssignment(s string, start, end int) (assignment, bool) {
	closing := quoteAt(s, end)
	a := assignment{key: withQuote(s, start, closing), form: assigned}
	at := skip(s, end+len(closing), 1, oneOf("]"))
	sign := skip(s, at, widestPadding, isBlank)
	if dots := skip(s, sign, widestPadding, oneOf(". ")); dots > sign+3 {
		sign = dots
	}
	for _, text := range signs {
		if byteAt(s, sign) == text[0] && strings.HasPrefix(s[sign:], text) {
			after := sign + len(text)
			if sign > at || text != "=" {
				after = skip(s, after, widestPadding, isBlank)
			} else if next := skip(s, after, widestPadding, isBlank); !strings.Contains(value{start: next}.text(s), "=") && next > after+1 {
				after = next
			}
			a.value = openValue(s, after)
			a.encoded = text[0] == '%'
			return a, true
		}
	}
	switch next := byteAt(s, sign); {
	case next == ':' && byteAt(s, sign+1) != ':' && (sign == at || !isLetter(byteAt(s, sign+1))):
		a.form, a.value = colon, openValue(s, skip(s, sign+1, widestPadding, isBlank))
		if a.start == sign+1 && byteAt(s, a.start) == '[' && !strings.HasPrefix(s[a.start:], Mask) && byteList(s, a.start).end == 0 {
			// Go prints a map of lists so.
			a.form, a.start = assigned, a.start+1
		}
	case next == '>' && byteAt(s, start-1) != '/' && opensElement(s, start, sign):
		a.value = value{start: openValue(s, sign+1).start, quote: "<"}
	case s[start] == '-' && strings.Trim(s[start:end], "-") != "" && !isAlnum(byteAt(s, start-1)):
		v, ok := nextArgument(s, start, end+len(closing))
		a.value = v
		if v.quote == "" && v.start == sign && isMessage(v.text(s)) {
			a.form = spaced
		}
		return a, ok && (v.quote != "" || byteAt(s, v.start) != '-') && !strings.HasPrefix(s[v.start:], "--")
	case next == ',' && closing != "" && byteAt(s, a.key-1) == '(':
		a.value = openValue(s, skip(s, sign+1, 2, isBlank))
		return a, a.quote != "" && byteAt(s, a.end(s, sample)+len(a.quote)) == ')'
	case next == '|' && sign > at && strings.HasSuffix(behind(s, start, 2), "| "):
		a.value = openValue(s, skip(s, sign+1, widestPadding, isBlank))
		return a, byteAt(s, skip(s, a.end(s, sample), widestPadding, isBlank)) == '|'
	case sign > at && closing == "":
		a.form, a.value = spaced, openValue(s, sign)
		if rest := s[sign:]; strings.HasPrefix(rest, "is: ") {
			a.form, a.value = colon, openValue(s, sign+len("is: "))
		} else if strings.HasPrefix(rest, "is ") {
			a.value = openValue(s, sign+len("is "))
		} else if byteAt(s, start-1) == '{' && strings.HasPrefix(s[a.end(s, sample):], " nil}") {
			// Go prints a pod's variable so.
			a.form = assigned
		}
	default:
		return a, false
	}
	return a, true
}

// withQuote returns where a word starts together with the quote that closes it, if that also opens it.
func withQuote(s string, start int, closing string) int {
	if behind(s, start, len(closing)) == closing {
		return start - len(closing)
	}
	return start
}

// opensElement tells <password>…</password> from a usage line's <password>.
func opensElement(s string, start, closer int) bool {
	line, _, _ := strings.Cut(ahead(s, closer, 16*sample), "\n")
	return oneOf("<:")(byteAt(s, start-1)) && strings.Contains(line, "</")
}

// secret returns the value if it is a secret, given how sure the name is.
func (a assignment) secret(s string, n name, level certainty) span {
	text := a.text(s)
	if isPlaceholder(text) || a.quote == "" && isCode(text) || a.quote != "" && oneOf(" ,)")(text[0]) {
		return span{}
	}
	bare := n.whole == n.stem
	if short := len(n.stem) <= len("pass") && level == sure; short {
		// Such a word also counts tests and names a directory.
		counts := isQuantity(text) && (len(text) < 4 || bare) || isMessage(text)
		if counts || text[0] == '/' || strings.Contains(text, "://") || bare && a.quote == "" && (a.form == spaced || a.form == colon && !hasByte(n.whole, isLower)) {
			return span{}
		}
	}
	var found bool
	switch {
	case a.form == spaced:
		found = a.followsAsSecret(s, n, text, level)
	case a.form == colon && a.quote == "":
		return a.afterColon(s, n, text, level)
	default:
		found = isSecret(n, text, level) || n.whole == "auth" && a.quote != "" && len(text) >= 12 && allBytes(text, isBase64)
	}
	if !found {
		return span{}
	}
	return a.span(s)
}

// isSecret judges a value that was surely given to the name.
func isSecret(n name, text string, level certainty) bool {
	// A shorter token is more likely a lexer's.
	const shortestToken = 8
	switch {
	case level == sure:
		return true
	case strings.Contains(text, " "), strings.HasSuffix(text, "{"), strings.Contains(text, "://"):
		return false
	case level == likely && n.isVariable():
		return len(text) >= shortestToken-2 && (len(text) > shortestToken || !isQuantity(text))
	case level == likely:
		return len(text) >= shortestToken || len(text) >= shortestToken-2 && hasByte(text, isDigit) && !isQuantity(text)
	}
	// An object's name has no capitals and no symbols.
	named := strings.EqualFold(n.stem, "secret") || strings.EqualFold(n.stem, "credential")
	return looksRandom(text) || named && n.after == "" && len(text) >= shortestToken && hasByte(text, isLower) && hasByte(text, isUpper) &&
		hasByte(text, isDigit) && !strings.ContainsAny(text, "/.:")
}

// followsAsSecret judges a value with only blanks before it, as in a netrc, a Dockerfile or SQL.
func (a assignment) followsAsSecret(s string, n name, text string, level certainty) bool {
	if level == maybe || text[0] == '-' {
		return false
	}
	if looksRandom(text) && allBytes(text, isTokenByte) && !strings.ContainsAny(strings.TrimRight(text, "="), ".=") {
		return true
	}
	before := behind(s, a.key, 64)
	before = before[strings.LastIndexByte(before, '\n')+1:]
	if strings.HasSuffix(before, "ENV ") || strings.HasSuffix(before, "setenv ") || strings.HasSuffix(before, " set ") && n.whole != n.stem {
		return !isMessage(text) && isSecret(n, text, level)
	}
	if level != sure || isMessage(text) {
		return false
	}
	last := endsLine(s, a.start+len(text))
	netrc := strings.Contains(before, "machine ") && strings.Contains(before, " login ") ||
		last && strings.TrimSpace(before) == "" && strings.Contains(behind(s, a.key, 128), "login ")
	column := last && n.isVariable() && behind(s, a.start, 2) == "  "
	mixed := len(text) >= 6 && hasByte(text, isDigit) && hasByte(text, isLetter) && !strings.ContainsAny(text, "/=:(")
	return netrc || column || mixed || a.quote != "" && (n.whole == n.stem || n.isVariable()) || n.whole == "requirepass"
}

// afterColon tells a mapping's value from the rest of an error, which has no quotes either.
func (a assignment) afterColon(s string, n name, text string, level certainty) span {
	const longestPhrase = 64
	rest, _, _ := strings.Cut(s[a.start:lineAt(s, a.start, len(text)+longestPhrase).end], " #")
	last := len(strings.TrimRight(rest, ` "',`)) <= len(text)
	indent := skipBack(s, a.key, widestPadding, oneOf(" \t-+>"))
	opensEntry := oneOf("\n{,[")(byteAt(s, indent-1)) || a.key-indent > 1 || strings.HasSuffix(behind(s, indent, 2), `\n`)
	if quote := byteAt(s, a.key-1); isQuote(quote) && byteAt(s, a.start+len(text)) == quote {
		// A header, as an argument.
		last, opensEntry = true, true
	}
	// Go prints structs and maps with no blank after the colon.
	printed := s[a.start-1] == ':' && !strings.ContainsAny(behind(s, a.key, 1), "/:")
	quotedName := isQuote(s[a.key]) && quoteAt(s, a.key+len(quoteAt(s, a.key))+len(n.whole)) != ""
	switch {
	case level > maybe && isMessage(text), strings.HasSuffix(text, ":"):
	case looksRandom(text) && !strings.Contains(text, "://") && !strings.HasSuffix(text, "{"):
		return a.span(s)
	case level == maybe && !isSecret(n, text, level), quotedName && !opensEntry && (!last || !hasByte(text, isDigit)):
	case last && (opensEntry || n.isVariable()), printed, !isWord(text) && (level == sure && len(text) >= 6 || n.isVariable() || last && hasByte(text, isDigit)):
		if isSecret(n, text, level) {
			return a.span(s)
		}
	case level == sure && last && !quotedName:
		return a.span(s)
	case level == sure && opensEntry && !isQuantity(text) && !isMessage(rest) && !strings.ContainsAny(rest, ":="):
		return span{a.start, a.start + len(strings.TrimRight(rest, " "))}
	}
	return span{}
}
