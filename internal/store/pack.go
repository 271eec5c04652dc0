package store

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
)

// failureDetail is what a failure holds beyond its entry, its message, its summary and its output.
type failureDetail struct {
	Name        string        `json:"name,omitempty"`
	Step        string        `json:"step,omitempty"`
	Suite       string        `json:"suite,omitempty"`
	Runner      ci.Runner     `json:"runner,omitempty"`
	Duration    time.Duration `json:"duration,omitempty"`
	Message     ci.Text       `json:"message,omitzero"`
	MessageSize int           `json:"message_size,omitempty"`
	// Output is set only where its body is empty. Any other is on an outputPage.
	Output       ci.Text    `json:"output,omitzero"`
	RetryMessage wholeText  `json:"retry_message,omitzero"`
	RetryOutput  wholeText  `json:"retry_output,omitzero"`
	Verdict      ci.Verdict `json:"verdict"`
	// Quotes gives, for each of quoting's strings, a start and a length in the failure's
	// block. Unless the length is zero, the string itself is left out.
	Quotes []int `json:"quotes,omitempty"`
}

// wholeText is a ci.Text whose JSON has its body too.
type wholeText struct {
	ci.Text
	Content string `json:"body,omitempty"`
}

func (t wholeText) text() ci.Text {
	t.Body = t.Content
	return t.Text
}

// quoting lists the strings that mostly repeat a part of the failure's block. Their order is stored.
func (d *failureDetail) quoting() []*string {
	all := []*string{&d.Name, &d.Verdict.Cause, &d.Verdict.DecidedBy.Text}
	for i := range d.Verdict.Evidence {
		all = append(all, &d.Verdict.Evidence[i].Text)
	}
	return all
}

// appendBlock appends what a search reads of a failure: the heading that ci-search's
// scripts expect, the message, and the evidence from elsewhere.
func appendBlock(text []byte, failure *ci.Failure) []byte {
	heading := failure.Name
	if failure.Suite != "" {
		heading = failure.Suite + "." + heading
	}
	text = appendLines(append(text, "# "...), strings.ReplaceAll(heading, "\n", " ")+"\n")
	text = appendLines(text, failure.Message.Body)
	for _, evidence := range evidenceElsewhere(failure) {
		text = appendLines(text, evidence.Text)
	}
	return text
}

// evidenceElsewhere returns the evidence that is not in a failure's message. A wrapper's is its inner failure's.
func evidenceElsewhere(failure *ci.Failure) []ci.Evidence {
	return slicex.Filter(failure.Verdict.Evidence, func(evidence ci.Evidence) bool {
		return failure.Kind != ci.KindWrapper && evidence.Part != ci.PartMessage && !strings.Contains(failure.Message.Body, evidence.Text)
	})
}

func appendLines(text []byte, lines string) []byte {
	if text = append(text, lines...); lines != "" && !strings.HasSuffix(lines, "\n") {
		text = append(text, '\n')
	}
	return text
}

func detailOf(failure *ci.Failure, block string) *failureDetail {
	detail := &failureDetail{
		Name: failure.Name, Step: failure.Step, Suite: failure.Suite, Runner: failure.Runner, Duration: failure.Duration,
		Message: failure.Message, MessageSize: len(failure.Message.Body), Verdict: failure.Verdict,
		RetryMessage: wholeText{failure.Retry.Message, failure.Retry.Message.Body},
		RetryOutput:  wholeText{failure.Retry.Output, failure.Retry.Output.Body},
	}
	if failure.Output.Body == "" {
		detail.Output = failure.Output
	}
	detail.Verdict.Summary, detail.Verdict.Evidence = "", slices.Clone(failure.Verdict.Evidence)
	for _, quote := range detail.quoting() {
		if start := strings.Index(block, *quote); start >= 0 {
			detail.Quotes, *quote = append(detail.Quotes, start, len(*quote)), ""
		} else {
			detail.Quotes = append(detail.Quotes, 0, 0)
		}
	}
	return detail
}

// packPages lays out all texts of a run. entries gives each failure's ordinal.
func packPages(analysis *ci.Analysis, entries []FailureEntry) (*pageRows, error) {
	rows := &pageRows{}
	if err := rows.addFailures(analysis.Failures, entries); err != nil {
		return nil, err
	}
	var outputs, lists []ownedText
	for i := range analysis.Failures {
		outputs = append(outputs, ownedText{entries[i].Ordinal, analysis.Failures[i].Output})
	}
	for _, list := range analysis.Lists {
		list.Part = ci.PartList
		lists = append(lists, ownedText{Text: list})
	}
	log := ownedText{Text: analysis.BuildLog}
	log.Part = ci.PartBuildLog
	for kind, texts := range [][]ownedText{outputPage: outputs, logPage: {log}, listPage: lists} {
		if err := rows.addTexts(pageKind(kind), texts); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Write lets a JSON encoder append to the page.
func (b *pageBuilder) Write(p []byte) (int, error) {
	b.text = append(b.text, p...)
	return len(p), nil
}

func (b *pageBuilder) addJSON(ordinal int32, value any) error {
	start, encoder := len(b.text), json.NewEncoder(b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	b.spans = append(b.spans, span{ordinal, start, len(b.text)})
	return err
}

func (r *pageRows) addFailures(failures []ci.Failure, entries []FailureEntry) error {
	blocks, summaries, details := newPageBuilder(), newPageBuilder(), newPageBuilder()
	defer blocks.release()
	defer summaries.release()
	defer details.release()
	number := 0
	for i := range failures {
		failure, ordinal, start := &failures[i], entries[i].Ordinal, len(blocks.text)
		blocks.text = appendBlock(blocks.text, failure)
		blocks.spans = append(blocks.spans, span{ordinal, start, len(blocks.text)})
		summaries.add(ordinal, failure.Verdict.Summary)
		summaries.text = append(summaries.text, '\n')
		if err := details.addJSON(ordinal, detailOf(failure, asString(blocks.text[start:]))); err != nil {
			return err
		}
		if searched := len(blocks.text) + len(summaries.text); i == len(failures)-1 || searched+len(details.text) >= pageBytes(number) {
			blocks.join(summaries)
			blocks.join(details)
			r.add(failurePage, number, blocks, searched)
			number++
			blocks.reset()
			summaries.reset()
			details.reset()
		}
	}
	return nil
}

// addTexts stores each distinct body once, and leaves out texts that have none.
func (r *pageRows) addTexts(kind pageKind, texts []ownedText) error {
	type place struct {
		page *pageBuilder
		span
	}
	var pages []*pageBuilder
	placed := map[string]place{}
	for _, text := range texts {
		if text.Body == "" {
			continue
		}
		at, known := placed[text.Body]
		if !known {
			if last := len(pages) - 1; last < 0 || len(pages[last].text) >= pageBytes(last) {
				pages = append(pages, newPageBuilder())
			}
			at.page = pages[len(pages)-1]
		}
		if err := at.page.addJSON(text.ordinal, text.Text); err != nil {
			return err
		}
		if known {
			at.page.spans = append(at.page.spans, span{text.ordinal, at.start, at.end})
		} else {
			placed[text.Body] = place{at.page, at.page.add(text.ordinal, text.Body)}
		}
	}
	for number, page := range pages {
		r.add(kind, number, page, len(page.text))
		page.release()
	}
	return nil
}

// The three sections of a failurePage have a span for each of its failures.
func (p *page) blocks() []span    { return p.spans[:len(p.spans)/3] }
func (p *page) summaries() []span { return p.spans[len(p.spans)/3:][:len(p.spans)/3] }
func (p *page) details() []span   { return p.spans[len(p.spans)/3*2:][:len(p.spans)/3] }

// belowHeading narrows the span of a block to its message and evidence.
func (p *page) belowHeading(block span) span {
	block.start += strings.IndexByte(p.at(block), '\n') + 1
	return block
}

// failure decodes the page's i-th failure, but for its output and what its entry holds. It keeps nothing of the page.
func (p *page) failure(i int) (ci.Failure, error) {
	var detail failureDetail
	if err := decodeSpan(p, p.details()[i], &detail); err != nil {
		return ci.Failure{}, err
	}
	block, quoting := strings.Clone(p.at(p.blocks()[i])), detail.quoting()
	quotes := slices.Concat(detail.Quotes, []int{strings.IndexByte(block, '\n') + 1, detail.MessageSize})
	if quoting = append(quoting, &detail.Message.Body); len(quotes) != 2*len(quoting) {
		return ci.Failure{}, errDamaged
	}
	for n, quote := range quoting {
		start, size := quotes[2*n], quotes[2*n+1]
		if start < 0 || size < 0 || start+size > len(block) {
			return ci.Failure{}, errDamaged
		}
		if size > 0 {
			*quote = block[start : start+size]
		}
	}
	detail.Verdict.Summary = strings.Clone(p.at(p.summaries()[i]))
	return detail.failure(), nil
}

func (d *failureDetail) failure() ci.Failure {
	return ci.Failure{
		Name: d.Name, Step: d.Step, Suite: d.Suite, Runner: d.Runner, Duration: d.Duration,
		Message: d.Message, Output: d.Output, Verdict: d.Verdict,
		Retry: ci.Attempt{Message: d.RetryMessage.text(), Output: d.RetryOutput.text()},
	}
}
