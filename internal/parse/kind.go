package parse

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/parse/kube"
)

// Kind is what a file holds, going by its content.
type Kind int

// The kinds of file.
const (
	KindText Kind = iota
	KindReport
	// KindList is a list of nodes, pods or events.
	KindList
	// KindBinary is an archive, an image or the like.
	KindBinary
)

// maxPreamble is how many lines, such as a prompt or a code fence, may precede a pasted report.
const maxPreamble = 3

var binaryFormats = []struct {
	offset      int
	magic, name string
}{
	{0, "PK\x03\x04", "a zip archive"},
	{257, "ustar\x00", "a tar archive"},
	{257, "ustar  \x00", "a tar archive"},
	{0, "\x28\xb5\x2f\xfd", "zstd data"},
	{0, "\xfd7zXZ\x00", "xz data"},
	{4, "1AY&SY", "bzip2 data"},
	{0, "7z\xbc\xaf", "a 7z archive"},
	{0, "\x1f\x8b\x08", "gzipped over and over"},
	{0, "\x89PNG", "an image"},
	{0, "\xff\xd8\xff", "an image"},
	{0, "%PDF-", "a PDF"},
	{0, "\x7fELF", "a program"},
}

// Kind tells what the file holds from its first few kilobytes.
func (s *Source) Kind() Kind {
	if s.binary() != nil {
		return KindBinary
	}
	whole, _ := s.reader.Peek(headBytes)
	head := whole
	for line := 0; line <= maxPreamble; line++ {
		root, declared := xmlRoot([]byte(withoutPrefix(string(head))))
		if slices.Contains([]string{"testsuites", "testsuite", "testcase", "testrun"}, root) || declared && line == 0 {
			return KindReport
		}
		_, head, _ = bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	}
	if i := bytes.LastIndexByte(whole, '\n'); i > 0 && len(whole) == headBytes {
		whole = whole[:i]
	}
	if kube.IsList(clean(string(whole), !bytes.Contains(whole, []byte("\n")))) {
		return KindList
	}
	return KindText
}

// binary returns a Damage that names the file's format, if it is no text.
func (s *Source) binary() error {
	head, _ := s.reader.Peek(headBytes)
	for _, format := range binaryFormats {
		if len(head) > format.offset && bytes.HasPrefix(head[format.offset:], []byte(format.magic)) {
			return &Damage{File: s.name, Cause: fmt.Errorf("this is %s; give a log, a JUnit report or a node list, plain or gzipped", format.name)}
		}
	}
	return nil
}

// xmlRoot returns the name of the element that head opens with, if any, and
// whether an XML declaration precedes it.
func xmlRoot(head []byte) (root string, declared bool) {
	for {
		head = bytes.TrimSpace(head)
		switch {
		case bytes.HasPrefix(head, []byte("<!--")):
			_, head, _ = bytes.Cut(head, []byte("-->"))
		case bytes.HasPrefix(head, []byte("<?")), bytes.HasPrefix(head, []byte("<!DOCTYPE")):
			declared = declared || bytes.HasPrefix(head, []byte("<?xml"))
			_, head, _ = bytes.Cut(head, []byte(">"))
		case bytes.HasPrefix(head, []byte("<")):
			return string(localName(head[1 : 1+nameLength(head[1:])])), declared
		default:
			return "", declared
		}
	}
}
