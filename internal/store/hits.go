package store

import (
	"cmp"
	"context"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store/search"
)

// LineQuery asks for the lines that a pattern matches in some parts of some runs.
type LineQuery struct {
	Parts   []ci.Part
	Runs    []SearchedRun
	Pattern *search.Pattern
	// Around is the lines to give before and after a match.
	Around int
	// Limit bounds the matching lines of one output, one build log, or all of one run's messages.
	Limit int
}

// Hit is an unbroken block of lines with a match in it. Its text is only lent.
type Hit struct {
	Run  history.RunID
	Part ci.Part
	// Failure owns the first match. It is zero for a build log.
	Failure history.FailureID
	// Summary marks a verdict's summary. A run has such hits only where its messages have none.
	Summary bool
	Text    string
	// Lines numbers the text's lines, which costs more than finding them. It has no number
	// for a line that is in no file: a summary, or a heading with a test's name.
	Lines func() ([]ci.Line, error)
}

// FindLines lends visit each hit, from several goroutines. One run's hits come from one, in the order of the parts.
func (s *Store) FindLines(ctx context.Context, q LineQuery, visit func(Hit) error) error {
	return s.scan(ctx, kindsOf(q.Parts), q.Runs, []*search.Pattern{q.Pattern}, func(ctx context.Context, pages []pageKey) error {
		found := map[history.RunID]int{}
		return s.readPages(ctx, pages, func(key pageKey, p *page) error {
			if key.kind != failurePage {
				return p.textHits(ctx, q, key, visit)
			}
			if left := q.Limit - found[key.run]; left > 0 {
				matches, err := p.messageHits(ctx, q, key.run, left, found[key.run] == 0, visit)
				found[key.run] += matches
				return err
			}
			return nil
		})
	})
}

func (p *page) textHits(ctx context.Context, q LineQuery, key pageKey, visit func(Hit) error) error {
	byStart := map[int][]search.Block{}
	for i := range p.textCount() {
		body := p.body(i)
		blocks, searched := byStart[body.start]
		if !searched {
			blocks = q.Pattern.Blocks(ctx, p.at(body), q.Around, q.Limit)
			byStart[body.start] = blocks
		}
		for _, block := range blocks {
			hit := Hit{
				Run: key.run, Part: searchedParts[key.kind], Text: p.at(body)[block.Start:block.End],
				Lines: func() ([]ci.Line, error) { return p.textLines(i, block.Span) },
			}
			if key.kind == outputPage {
				hit.Failure = history.NewFailureID(key.run, body.ordinal)
			}
			if err := visit(hit); err != nil {
				return err
			}
		}
	}
	return nil
}

// textLines numbers some lines of the page's i-th text.
func (p *page) textLines(i int, block search.Span) (lines []ci.Line, err error) {
	text, err := p.ownedText(i)
	if err != nil {
		return nil, err
	}
	part, offset := text.Slice(block.Start, block.End), 0
	for line := range strings.SplitSeq(part.Body, "\n") {
		lines, offset = append(lines, lineOf(part, offset, line)), offset+len(line)+1
	}
	return lines, nil
}

// lineOf numbers the line at an offset of a text, as a verdict would.
func lineOf(text ci.Text, offset int, content string) ci.Line {
	at := text.AnchorAt(offset)
	line := ci.Line{File: cmp.Or(at.File, text.File), Part: text.Part, Line: at.Line, Text: content}
	if at.ReportLine != 0 {
		line.Line, line.InnerLine = at.ReportLine, at.Line
	}
	return line
}

// messageHits visits the blocks around up to limit matching lines, and returns how many lines matched.
func (p *page) messageHits(ctx context.Context, q LineQuery, run history.RunID, limit int, orSummaries bool, visit func(Hit) error) (matches int, err error) {
	spans := p.blocks()
	for _, block := range q.Pattern.Blocks(ctx, p.at(section(spans)), q.Around, limit) {
		hit := Hit{
			Run: run, Part: ci.PartMessage, Failure: history.NewFailureID(run, spans[spanAt(spans, block.FirstMatch)].ordinal),
			Text: p.text[block.Start:block.End], Lines: func() ([]ci.Line, error) { return p.messageLines(block.Span) },
		}
		matches += block.Matches
		if err := visit(hit); err != nil {
			return matches, err
		}
	}
	if matches > 0 || !orSummaries || q.Pattern.InSummary() == nil {
		return matches, nil
	}
	for _, summary := range p.summaries() {
		if text := p.at(summary); matches < limit && q.Pattern.InSummary().MatchString(text) {
			matches++
			hit := Hit{
				Run: run, Part: ci.PartMessage, Failure: history.NewFailureID(run, summary.ordinal), Summary: true,
				Text: text, Lines: func() ([]ci.Line, error) { return []ci.Line{{Text: text}}, nil },
			}
			if err := visit(hit); err != nil {
				return matches, err
			}
		}
	}
	return matches, nil
}

// messageLines numbers some lines of the page's blocks.
func (p *page) messageLines(block search.Span) (lines []ci.Line, err error) {
	var failure ci.Failure
	spans, offset, decoded := p.blocks(), block.Start, -1
	for line := range strings.SplitSeq(p.text[block.Start:block.End], "\n") {
		if i := spanAt(spans, offset); i != decoded {
			if failure, err = p.failure(i); err != nil {
				return nil, err
			}
			decoded = i
		}
		lines = append(lines, lineInBlock(&failure, offset-p.belowHeading(spans[decoded]).start, line))
		offset += len(line) + 1
	}
	return lines, nil
}

// lineInBlock numbers the line of a failure's block that starts at an offset from its message.
func lineInBlock(failure *ci.Failure, offset int, content string) ci.Line {
	if offset < 0 {
		return ci.Line{Text: content}
	}
	if offset < len(failure.Message.Body) {
		return lineOf(failure.Message, offset, content)
	}
	offset -= len(appendLines(nil, failure.Message.Body))
	for _, evidence := range evidenceElsewhere(failure) {
		if size := len(appendLines(nil, evidence.Text)); offset >= size {
			offset -= size
			continue
		}
		line := evidence.FirstLine()
		if below := strings.Count(evidence.Text[:offset], "\n"); line.InnerLine != 0 {
			line.InnerLine += below
		} else {
			line.Line += below
		}
		line.Text = content
		return line
	}
	return ci.Line{Text: content}
}
