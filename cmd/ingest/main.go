// Command ingest reads Prow runs and labels their failures.
package main

import (
	"context"

	"github.com/alecthomas/kong"

	"github.com/flotsam-ci/flotsam/internal/app/ingest"
	"github.com/flotsam-ci/flotsam/internal/app/program"
	"github.com/flotsam-ci/flotsam/internal/store"
)

type cli struct {
	program.Flags

	Run        runCommand        `cmd:"" help:"Read a source once, finish all its work, and exit."`
	Watch      watchCommand      `cmd:"" help:"Follow sources. Run any number of copies."`
	Explain    explainCommand    `cmd:"" help:"Say why a log, a report or a run failed. Needs no database."`
	Reclassify reclassifyCommand `cmd:"" help:"Apply the current rules to stored runs, and print what changed."`
	Redact     redactCommand     `cmd:"" help:"Mask in stored runs what today's rules take for secrets."`
	Status     statusCommand     `cmd:"" help:"Show each source's progress, and the runs that were set aside."`
	Retry      retryCommand      `cmd:"" help:"Queue runs that were set aside again."`
	Forget     forgetCommand     `cmd:"" help:"Drop the status of a source that is no longer followed. Its stored runs stay."`
}

func main() {
	var flags cli
	program.Main("ingest", "Reads Prow runs and labels their failures.", &flags, kong.BindToProvider(flags.Triager))
}

// withIngester opens the database for the length of use.
func withIngester(ctx context.Context, shared *program.Flags, flags ingest.Flags, use func(*ingest.Ingester, *store.Store) error) error {
	triager, err := shared.Triager()
	if err != nil {
		return err
	}
	tuneCollector()
	return shared.WithStore(ctx, func(db *store.Store) error {
		program.YieldCores()
		return use(ingest.New(db, triager, ingest.Options{Flags: flags, RuleFiles: shared.Rules}), db)
	})
}

// tuneCollector trades a fixed amount of memory for CPU: reading makes much
// garbage and keeps little, so by default Go would collect all the time.
func tuneCollector() { program.LimitMemory(400, 130<<20) }
