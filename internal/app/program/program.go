// Package program holds what the server and the ingester share as programs:
// their common flags, and how they start and end.
package program

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/alecthomas/kong"

	"github.com/flotsam-ci/flotsam/internal/app/logging"
)

// Main parses the command line into cli, and runs the chosen command. Each flag
// may also be given as FLOTSAM_<FLAG>. The command's Run method may take a
// context.Context, which ends at SIGINT or SIGTERM, and the *Flags that cli embeds.
func Main(name, description string, cli interface{ shared() *Flags }, options ...kong.Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program without waiting for the drain.
	context.AfterFunc(ctx, stop)

	// Compose files and unit files pass a setting that was left out as an empty variable.
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "FLOTSAM_") {
			os.Unsetenv(name)
		}
	}

	flags := cli.shared()
	command := kong.Parse(cli, append([]kong.Option{
		kong.Name(name), kong.Description(description), kong.DefaultEnvars("FLOTSAM"),
		kong.Vars{"version": Version()}, kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(flags),
		kong.Help(help), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	}, options...)...)
	flags.Setup()
	if err := command.Run(); err != nil {
		logging.Fatal(name, err)
	}
}

// help lists a default command's flags as the program's own, since that is how they are typed.
func help(options kong.HelpOptions, command *kong.Context) error {
	if app := command.Model; command.Selected() == nil && app.DefaultCmd != nil {
		app.Flags = append(app.DefaultCmd.Flags, app.Flags...)
	}
	return kong.DefaultHelpPrinter(options, command)
}

// Version returns the tag or commit that the program was built from.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(devel)"
}

// NewTable lines up columns that tabs separate, once it is flushed.
func NewTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// LimitMemory has Go collect garbage once the heap has grown by percent, and sooner
// as the program nears limit bytes. GOGC or GOMEMLIMIT in the environment overrules both.
func LimitMemory(percent int, limit int64) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
		go raiseLimit(limit)
	}
}

// raiseLimit keeps the limit a fifth above the data in use. Under that, the collector would run without a pause and free nothing.
// It goes by the least of the last few seconds, since what a busy program drops during a collection counts as in use.
func raiseLimit(least int64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var recent [4]int64
	for now := range time.Tick(time.Second) {
		metrics.Read(live)
		recent[now.Unix()%int64(len(recent))] = int64(live[0].Value.Uint64())
		debug.SetMemoryLimit(max(least, slices.Min(recent[:])*6/5+least/16))
	}
}
