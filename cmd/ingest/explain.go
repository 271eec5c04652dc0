package main

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/flotsam-ci/flotsam/internal/explain"
	"github.com/flotsam-ci/flotsam/internal/triage"
)

type explainCommand struct {
	JSON   bool     `help:"Print JSON."`
	Test   string   `help:"Name of the test whose output the text is." placeholder:"NAME"`
	Inputs []string `arg:"" name:"input" help:"A file, a run's directory, a gs:// or Prow URL, or - for standard input."`
}

func (c *explainCommand) Run(ctx context.Context, triager *triage.Triager) error {
	var files []triage.File
	for _, name := range c.Inputs {
		files = append(files, triage.File{Name: name, Open: func(context.Context) (io.ReadCloser, error) {
			if name == "-" {
				return os.Stdin, nil
			}
			return os.Open(name)
		}})
	}
	analysis, err := triager.Loose(ctx, c.Test, files)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(explain.NewReport(analysis))
}
