// Command ingest reads Prow runs and labels their failures.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/flotsam-ci/flotsam/internal/classify"
	"github.com/flotsam-ci/flotsam/internal/triage"
)

type cli struct {
	Rules []string `help:"YAML file of your team's own rules." placeholder:"FILE"`

	Explain explainCommand `cmd:"" help:"Say why a log, a report or a run failed. Needs no database."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var flags cli
	command := kong.Parse(&flags, kong.Name("ingest"), kong.DefaultEnvars("FLOTSAM"),
		kong.Description("Reads Prow runs and labels their failures."),
		kong.BindTo(ctx, (*context.Context)(nil)))
	classifier, err := classify.New(flags.Rules...)
	command.FatalIfErrorf(err)
	command.FatalIfErrorf(command.Run(triage.New(classifier)))
}
