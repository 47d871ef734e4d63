// Command server runs the Shelflife product catalog, and looks after its schema and cache.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	Serve    serveCmd    `cmd:"" default:"withargs" help:"Serve the catalog from your own Postgres and Redis. This is the default."`
	Dev      devCmd      `cmd:"" set:"seed=true" set:"drain=0s" help:"Serve sample products from a private primary, replica and Redis."` //nolint:staticcheck // Kong reads every set tag.
	Migrate  migrateCmd  `cmd:"" help:"Look after the schema."`
	Import   importCmd   `cmd:"" help:"Create and update products from a CSV or NDJSON file, by SKU."`
	Export   exportCmd   `cmd:"" help:"Write every product to a CSV or NDJSON file."`
	Audit    auditCmd    `cmd:"" help:"Compare the cache with the primary. Fails if they differ."`
	Purge    purgeCmd    `cmd:"" help:"Outdate every cached entry, on all instances."`
	DropSlot dropSlotCmd `cmd:"" help:"Remove the replication slot of a cdc strategy, or of an earlier release."`
	Health   healthCmd   `cmd:"" help:"Succeed if the instance on this machine is ready."`

	LogLevel slog.Level       `env:"LOG_LEVEL" default:"info" help:"debug, info, warn or error. Successful reads are logged at debug."`
	Version  kong.VersionFlag `help:"Print the version."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal does not wait for the drain.
	logging.Disable()            // go-redis would print each failed dial; the cache reports the cause.

	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	var commands cli
	parsed := kong.Parse(&commands,
		kong.Name("server"),
		kong.Description("Shelflife: a product catalog whose cache is never older than the last acknowledged write.\n\n`server serve --help` lists the settings. Each is a flag and an environment variable."),
		kong.Vars{"version": fmt.Sprint("shelflife server ", version)},
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	err := parsed.Run(&slog.HandlerOptions{Level: commands.LogLevel})
	if errors.Is(err, context.Canceled) {
		parsed.Fatalf("interrupted")
	}
	parsed.FatalIfErrorf(err)
}
