package redact

import "strings"

// spelledQuotes are what URLs, XML and JSON make of a quote.
var spelledQuotes = []string{"%22", "%27", "&quot;", "&#34;", "&#39;", "&apos;", `\u0022`, `\u0027`}

// quoteAt returns the quote at s[at:], with the backslashes that escape it, or nothing.
func quoteAt(s string, at int) string {
	switch byteAt(s, at) {
	case '"', '\'', '`':
		return s[at : at+1]
	case '\\', '%', '&':
		if end := skip(s, at, 15, isBackslash); oneOf(`"'`)(byteAt(s, end)) {
			return s[at : end+1]
		}
		for _, quote := range spelledQuotes {
			if strings.HasPrefix(s[at:], quote) {
				return quote
			}
		}
	}
	return ""
}

// value is where a value starts, and what ends it.
type value struct {
	// start is after the quote, if there is one.
	start int
	quote string
	// encoded marks a value in a percent-encoded query.
	encoded bool
}

// openValue steps over what a language prints before a value: its type, a list's bracket, a quote.
func openValue(s string, at int) value {
	for _, opening := range [...]string{"[]string{", "[]byte(", "(string) ", "(len=", "<string>: ", "<string>", "Some(", "<![CDATA["} {
		if strings.HasPrefix(s[at:], opening) {
			at += len(opening)
			if opening == "(len=" {
				at = skip(s, skip(s, at, 8, isDigit), 2, oneOf(") "))
			}
		}
	}
	if oneOf("[bu$")(byteAt(s, at)) && quoteAt(s, at+1) != "" {
		at++
	}
	quote := quoteAt(s, at)
	if byteAt(s, at+len(quote)) == '\n' {
		// It closes a logger's message.
		quote = ""
	}
	return value{start: at + len(quote), quote: quote}
}

// text returns the start of the value, which is enough to judge it by.
func (v value) text(s string) string { return s[v.start:v.end(s, sample)] }

func (v value) span(s string) span { return span{v.start, v.end(s, len(s))} }

func (v value) end(s string, limit int) int {
	stop := min(len(s), v.start+limit)
	if v.quote != "" {
		return v.quotedEnd(s, stop)
	}
	at := v.start
	for ; at < stop && s[at] > ' '; at++ {
		if isDotted(s[at]) || s[at] == '/' {
			continue
		}
		if strings.HasPrefix(s[at:], Mask) {
			at += len(Mask) - 1
		} else if v.endsAt(s, at) {
			break
		}
	}
	return at
}

// quotedEnd finds the closing quote. Each level of escaping doubles the backslashes
// of the level within, so their number tells a closing quote from a quoted one.
func (v value) quotedEnd(s string, stop int) int {
	mark, escapes := v.quote[len(v.quote)-1], len(v.quote)-1
	spelled := !oneOf("\"'`<")(mark)
	for at := v.start; at < stop; at++ {
		switch {
		case s[at] == '\n':
			return at
		case spelled:
			if strings.HasPrefix(s[at:], v.quote) {
				return at
			}
		case mark == '<':
			if strings.HasPrefix(s[at:], "</") || strings.HasPrefix(s[at:], "]]>") {
				return at
			}
		case s[at] != mark:
		case mark == '\'' && strings.HasPrefix(s[at:], `'\''`):
			at += len(`\''`)
		case mark == '\'' && at > v.start && strings.HasPrefix(s[at:], "''"):
			at++
		default:
			before := at - skipBack(s, at, at-v.start, isBackslash)
			if before < escapes || (before-escapes)%(2*escapes+2) == 0 {
				return at - min(before, escapes)
			}
		}
	}
	return stop
}

// endsAt reports whether punctuation ends a value without quotes. A password may
// hold any, so it does only where another setting, or nothing, follows.
func (v value) endsAt(s string, at int) bool {
	rest := s[at:]
	if quote := quoteAt(s, at); quote != "" && s[at] != '%' {
		return !isAlnum(byteAt(s, at+len(quote)))
	}
	for _, separator := range [...]string{`\u0026`, "&amp;", "&", ";", ","} {
		if strings.HasPrefix(rest, separator) {
			next := at + len(separator)
			end := skip(s, next, 64, isDotted)
			return byteAt(s, next) <= ' ' || isQuote(s[next]) && quoteAt(s, next) != "" || oneOf("}])")(s[next]) ||
				end > next && oneOf("=:")(byteAt(s, end)) || separator == ";" && isUpper(s[next]) && byteAt(s, end) == ' ' && strings.Contains(ahead(s, end, 16), "=")
		}
	}
	switch s[at] {
	case '%':
		return v.encoded && (strings.HasPrefix(rest, "%26") || strings.HasPrefix(rest, "%2526"))
	case '}', ']', ')':
		next := byteAt(s, skip(s, at, 16, oneOf("}])")))
		return at > v.start && !oneOf("<[{($")(s[v.start]) && (next <= ' ' || oneOf(`,;:."'\`)(next))
	case '<':
		return strings.HasPrefix(rest, "</")
	case '\\':
		if letter := byteAt(s, skip(s, at, 8, isBackslash)); letter == 'n' || letter == 'r' {
			return inString(s, v.start) || byteAt(s, at+2) <= ' '
		}
	}
	return false
}

// inString reports whether an offset may lie in a quoted string, in which \n stands for a line break.
func inString(s string, at int) bool {
	before := behind(s, at, 2*sample)
	i := strings.LastIndexByte(before, '\n')
	return strings.ContainsAny(before[i+1:], `"'`) || strings.Contains(before[i+1:], `\n`) || i < 0 && at > len(before)
}

// byteList returns the numbers of a printed byte slice, such as [104 105] or []byte{0x68, 0x69}.
func byteList(s string, at int) span {
	for _, kind := range [...]string{"[]byte", "[]uint8"} {
		if strings.HasPrefix(s[at:], kind) {
			at += len(kind)
		}
	}
	if !oneOf("[{")(byteAt(s, at)) || !isDigit(byteAt(s, at+1)) {
		return span{}
	}
	end := skip(s, at+1, len(s), func(c byte) bool { return isHex(c) || c == 'x' || c == ',' || c == ' ' })
	if strings.Count(s[at:end], " ") < 3 {
		return span{}
	}
	return span{at + 1, end}
}

// quotedAfter finds a quoted value that follows a phrase.
func quotedAfter(s string, _, end int) span {
	if v := openValue(s, skip(s, end, 8, isBlank)); v.quote != "" && !isPlaceholder(v.text(s)) {
		return v.span(s)
	}
	return span{}
}
