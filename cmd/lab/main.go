// Command lab races the caching strategies on real servers.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"
)

// version is set by `make dist`. Other builds take it from the Go toolchain.
var version string

type cli struct {
	Race            raceCmd            `cmd:"" help:"Run every race against every strategy, and print the table."`
	Serve           serveCmd           `cmd:"" help:"Serve a web page that steps through the races."`
	Export          exportCmd          `cmd:"" help:"Write that page and its recorded runs as static files, for any web host or a disk."`
	Cost            costCmd            `cmd:"" help:"Measure each strategy's round trips, its write latency and the servers that it needs."`
	Torture         tortureCmd         `cmd:"" help:"Run three servers under load and faults, and check the promises. Fails on a violation."`
	TortureInstance tortureInstanceCmd `cmd:"" hidden:""`

	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // A second signal does not wait for the servers to stop.
	logging.Disable()

	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	parsed := kong.Parse(&cli{},
		kong.Name("lab"),
		kong.Description("Shelflife's lab: it races caching strategies on a private Postgres primary, replica and Redis."),
		kong.Vars{"version": "shelflife lab " + version},
		kong.Vars(raceNames()),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	parsed.FatalIfErrorf(parsed.Run())
}
