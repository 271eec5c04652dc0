package search

import (
	"context"
	"strings"
)

// Blocks returns the first limit matching lines, each with around lines before
// and after it. Lines that touch or overlap share a block.
func (p *Pattern) Blocks(ctx context.Context, text string, around, limit int) []Span {
	text = strings.TrimSuffix(text, "\n")
	var blocks []Span
	for block := range p.Lines(ctx, text) {
		for range around {
			if block.Start > 0 {
				block.Start = lineAt(text, block.Start-1).Start
			}
			if block.End < len(text) {
				block.End = lineAt(text, block.End+1).End
			}
		}
		if last := len(blocks) - 1; last >= 0 && block.Start <= blocks[last].End+1 {
			blocks[last].End = block.End
		} else {
			blocks = append(blocks, block)
		}
		if limit--; limit <= 0 {
			break
		}
	}
	return blocks
}
