package classify

import (
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

// A log in which no test failed has no statement to judge. What counts there is
// the last fault before the first line at which a tool gives up.

// sign is a literal that shows where a tool's log went wrong.
type sign uint8

const (
	// signError is an error, which the tool may have survived.
	signError sign = iota + 1
	// signExit is a tool giving up.
	signExit
	// signTalk is a person writing.
	signTalk
	// signReply is a person answering, or a thread's heading for that.
	signReply
	// signPass is a suite that passed.
	signPass
)

var signWords = [...][]string{
	signError: anyOf(`error:|error |error]|erro[|error! |fatal:|fatal |fata[|level=error|"level":"error"|exception:|npm err`),
	signTalk:  talkWords,
	signReply: slices.Concat(replyWords, replyHeadings),
	signPass:  anyOf("success! -- "),
	signExit: anyOf(`: *** [|error executing test process|failed to execute wrapped command|something went wrong:`,
		`some steps failed|could not run steps|installer exit with code|error running up|process completed with exit code`,
		`process did not finish before|level=fatal|, exit code 1, reason error|exited with code |build did not complete successfully|build step 'execute shell' marked`),
}

// Distances are in bytes of a passage.
const (
	// nearExit is how long before the exit a fault can stand and be its cause.
	nearExit = 2000
	// pastExit covers a reason that is printed after the exit itself.
	pastExit = 600
	// faultReach is how much around a literal the rules read.
	faultReach = 320
)

// exit returns the offset at which the log's tool gave up: failing that, its last
// error or fault. It reports false for a log that shows none of these.
func (s scanned) exit() (at int, found bool) {
	for _, h := range s.hits {
		switch {
		case h.sign == signExit && s.isExit(h):
			return h.at, true
		case s.isError(h), h.isFault:
			at, found = h.at, true
		}
	}
	return at, found
}

// sinceLastPass drops the hits before a suite's success, since it survived them.
func (s scanned) sinceLastPass() scanned {
	for i, h := range slices.Backward(s.hits) {
		if h.sign == signPass {
			s.hits = s.hits[i+1:]
			break
		}
	}
	return s
}

// passed reports whether a suite succeeded and no tool gave up.
func (s scanned) passed() bool {
	return !s.givesUp() && slices.ContainsFunc(s.hits, func(h hit) bool { return h.sign == signPass })
}

func (s scanned) givesUp() bool {
	return slices.ContainsFunc(s.hits, func(h hit) bool { return h.sign == signExit })
}

func (s scanned) isExit(h hit) bool {
	after := s.Body[h.at:min(len(s.Body), h.at+120)]
	if code, ok := strings.CutPrefix(after, "exited with code "); ok {
		// ci-operator puts "exited with code 1, reason Error" before the log that it quotes.
		return !strings.HasPrefix(code, "0") && !strings.Contains(code, ", reason")
	}
	return !strings.Contains(after, "(ignored)")
}

// isError tells a line's severity from the same word in the middle of a sentence.
func (s scanned) isError(h hit) bool {
	if h.sign != signError || h.at > 0 && s.Body[h.at-1] > ' ' && !strings.ContainsRune(`[{,`, rune(s.Body[h.at-1])) {
		return false
	}
	word := s.Body[h.at : h.at+len(h.word)]
	return !strings.HasSuffix(word, " ") || word == strings.ToUpper(word)
}

// toolLog judges a log in which no test failed. Its match has no rule where none applies.
func (j *judge) toolLog(text scanned) match {
	m := j.knownFault(text)
	if m.rule != nil && m.rule != waitExpired || j.excerptOf != fromTool || text.passed() {
		return m
	}
	from := stepBack(text.Body, len(text.Body), faultReach)
	if m.says != "" {
		from = m.statement().Start
	}
	if fence := strings.Index(text.Body[from:min(len(text.Body), from+faultReach)], "```"); fence >= 0 && m.says == "" {
		// What stands before a thread's last block is talk.
		from += fence
	}
	last := readForward(text.Text, from, 3*faultReach, func(sofar []byte, word, rest string) bool {
		return len(sofar) > len(m.says) && m.says != "" && startsRecord(word, rest)
	})
	if guess := j.failure(failure{passage: last, from: fromLastWords}); guess.rule != testFailed {
		guess.whole = false
		return guess
	}
	return m
}

// knownFault returns the fault that best explains why a tool gave up or, without a rule, its last error.
func (j *judge) knownFault(text scanned) match {
	if since := text.sinceLastPass(); since.givesUp() || !text.givesUp() {
		text = since
	}
	exit, found := text.exit()
	if !found {
		return match{}
	}
	from := stepBack(text.Body, exit, nearExit)
	to := max(exit, readForward(text.Text, exit, pastExit, nil).statement().End)
	anyRule := func(*Rule) bool { return true }

	var best fault
	consider := func(f fault, near bool) {
		if j.weigh(text, &f, exit, near) && (best.rule == nil || f.outweighs(best)) {
			best = f
		}
	}
	for _, f := range j.faultsBetween(text, from, to, 6, anyRule) {
		consider(f, true)
	}
	if best.rule == nil || !best.confidence.Sure() {
		// An early fault is sure only where the run ended waiting for something, or setting it up.
		stalled := best.rule != nil && best.rule != jobTimeout && (best.rule.Label.Infra() || best.rule == waitExpired)
		for _, f := range j.faultsBetween(text, 0, from, 2, anyRule) {
			if f.rule.Label.Infra() && !stalled {
				f.confidence = ci.Low
			}
			consider(f, false)
		}
		// ci-operator and kubetest give their reason last, after the teardown.
		for _, f := range j.faultsBetween(text, to, len(text.Body), 2, func(r *Rule) bool { return r.BeforeChange }) {
			f.confidence = ci.Low
			consider(f, false)
		}
	}
	if best.rule != nil && best.rule.Label.Infra() && j.isInDoubt(text, best, from) {
		best.confidence = ci.Low
	}
	if best.rule == nil {
		return text.lastError(from, exit)
	}
	return best.match
}

// isInDoubt reports whether a log goes on long after an infrastructure fault with no
// tool giving up, lists failed tests, or shows a certain fault of the code before an offset.
func (j *judge) isInDoubt(text scanned, f fault, before int) bool {
	const longestAftermath = 16 << 10
	if !f.rule.Stalls && !text.givesUp() && stepBack(text.Body, len(text.Body), longestAftermath) > f.source {
		return true
	}
	// go test's "[build failed]" and "[setup failed]" follow from a lost download or a full disk too.
	ranTests := func(failed fault) bool { return failed.lower[failed.at] != '[' }
	if slices.ContainsFunc(j.faultsBetween(text, 0, len(text.Body), 1, func(r *Rule) bool { return r == checkFailed }), ranTests) {
		return true
	}
	certain := func(r *Rule) bool { return r.Label == ci.CodeFailure && r.Confidence == ci.High }
	return slices.ContainsFunc(j.faultsBetween(text, 0, before, 1, certain), func(bug fault) bool { return !bug.aside })
}

// outweighs prefers what is surer, then a fault of the code, then the more specific rule.
func (f fault) outweighs(other fault) bool {
	switch {
	case f.confidence.Sure() != other.confidence.Sure():
		return f.confidence.Sure()
	case f.confidence.Sure() && f.rule.Label.Infra() != other.rule.Label.Infra() && !f.quotes(other) && !other.quotes(f):
		return other.rule.Label.Infra()
	}
	return f.order < other.order
}

// quotes reports whether a fault of the code, such as a panic, gives the other for its reason.
func (f fault) quotes(other fault) bool {
	const longestReason = 250
	return !f.rule.Label.Infra() && f.source < other.source && f.offsetOf(other.source)-f.at < longestReason && other.source < f.statement().End
}

var (
	// relayWords mark an error that only passes on the failure of something else.
	relayWords = anyOf("exit status|exit code|exited with|returned status|non-zero|nonzero|is not recoverable|error 1|error 2",
		"error executing test process|steps failed|step failed|build failed|build aborted|did not complete successfully|failed after")
	// progress is how kubectl, a retry loop and an image build show that they went on.
	progress      = lazily(`\w/[\w.-]+ (?:created|configured|unchanged)|retrying in|will retry|step \d+/\d+`)
	recoveryWords = anyOf("succeeded|successfully pulled|retry successful|recovered|connection restored|now available")
)

// weigh lowers a fault's confidence by what the log shows between it and the exit.
// It reports false where the fault cannot be the cause.
func (j *judge) weigh(text scanned, f *fault, exit int, near bool) bool {
	if f.rule.Label == ci.CodeFailure && f.rule.In != fromTool && f.aside && !near {
		return false
	}
	if !f.rule.Label.Infra() {
		if !near && !f.confidence.Sure() {
			return false
		}
		if f.aside && text.errorsBetween(f.source, exit).unexplained {
			f.confidence = ci.Low
		}
		return true
	}
	after := readForward(text.Text, f.source, faultReach, nil)
	later := text.errorsBetween(f.source, exit)
	recovered := holdsAny(after.lower, recoveryWords)
	wentOn := later.any && stepBack(text.Body, later.first, pastExit) > f.source
	gotFurther := later.any && progress.get().MatchString(after.lower[:after.offsetOf(later.first)])
	switch {
	case recovered && (later.any || !near), later.unexplained && (f.aside || !near) && !f.rule.Stalls:
		return false
	case recovered, gotFurther, later.unexplained && (f.aside || !near || wentOn):
		f.confidence = ci.Low
	case f.rule.Stalls && (f.aside || !near):
		f.confidence = atMostMedium(f.confidence)
	case !near:
		f.confidence = ci.Low
	case f.aside && later.any && later.first <= after.statement().End && !holdsAny(f.lower, retryWords):
		// A warning at once followed by the tool's exit is the reason for that exit.
		f.confidence = atMostMedium(f.confidence)
	case f.aside:
		f.confidence = ci.Low
	}
	return true
}

// laterErrors describes the errors that a log shows after a fault.
type laterErrors struct {
	any   bool
	first int
	// unexplained marks one that neither relays a failure nor repeats a known fault.
	unexplained bool
}

func (s scanned) errorsBetween(from, to int) (later laterErrors) {
	const mostErrors = 20
	start, _ := slices.BinarySearchFunc(s.hits, from+1, func(h hit, at int) int { return h.at - at })
	var own string
	if start > 0 {
		own = s.hits[start-1].word
	}
	seen := 0
	for _, h := range s.hits[start:] {
		if h.at > to || later.unexplained {
			break
		}
		if h.sign != signExit && !s.isError(h) {
			continue
		}
		if !later.any {
			later.any, later.first = true, h.at
		}
		if h.sign == signError {
			seen++
			// make's own line relays any error at all, so it says nothing of this one.
			says := readForward(s.Text, h.at, faultReach, func(_ []byte, word, _ string) bool {
				return word == "make:" || strings.HasPrefix(word, "make[") || strings.HasPrefix(word, `{"component":"entrypoint"`)
			}).lower
			later.unexplained = seen > mostErrors || !holdsAny(says, relayWords) && !strings.Contains(says, own)
		}
	}
	return later
}

// lastError returns the place that best tells why a tool gave up: the last error
// before its exit that is more than a relay, or else the exit.
func (s scanned) lastError(from, exit int) match {
	place := func(source int) match {
		p, _ := recordAround(s, source)
		return match{passage: p, at: max(0, min(p.offsetOf(source), len(p.says)-1))}
	}
	for _, h := range slices.Backward(s.hits) {
		if h.at < from {
			break
		}
		if h.at > exit || !s.isError(h) {
			continue
		}
		if m := place(h.at); m.says != "" && !isRelay(m.lineAround(m.at)) {
			return m
		}
	}
	return place(exit)
}

// isRelay reports whether a line does no more than pass on the failure of something else.
func isRelay(line passage) bool {
	const longestRelay = 120
	return holdsAny(line.lower, relayWords) && (len(line.says) <= longestRelay || strings.Contains(line.says, "entrypoint"))
}
