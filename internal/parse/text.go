// Package parse turns the files of a run into typed facts. It touches no
// network, database or clock.
package parse

import (
	"io"
	"regexp"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/redact"
)

// ReadText reads a log, cleaned and redacted.
func ReadText(r io.Reader, file string, part ci.Part) (ci.Text, error) {
	raw, err := io.ReadAll(io.LimitReader(r, 20<<20))
	body := strings.ToValidUTF8(strings.TrimPrefix(string(raw), "\uFEFF"), "\uFFFD")
	body = regexp.MustCompile(`[\x1b\x{FFFD}]?\[[0-9;]+m|\x1b\[[0-9;]*[A-Za-z]|[\r\x00]`).ReplaceAllString(body, "")
	return ci.Text{File: file, Part: part, Body: redact.String(body)}, err
}
