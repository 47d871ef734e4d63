// Command bench compares the guarded cache with its peers, for speed and for
// staleness, on private servers. It prints the tables of docs/performance.md.
//
// Each contender runs in a process of its own, behind the service's own HTTP
// stack. They take turns in short rounds, and each figure is the median round,
// so that a machine that slows down slows them all.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/zeromicro/go-zero/core/logx"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

type runCmd struct {
	Parts  []string      `arg:"" optional:"" enum:"${parts},kafka" default:"${parts}" help:"What to measure: ${enum}. Default: all but kafka, which needs Java."`
	Rounds int           `default:"7" help:"Turns for each contender."`
	Turn   time.Duration `default:"1s" help:"The length of a turn."`

	Only    []contender     `placeholder:"NAME" help:"Run these beside a part's baseline: postgres, cache-aside, go-zero, go-redis-cache, rueidisaside, guarded, or guarded@LEASE."`
	Lease   []time.Duration `placeholder:"DURATION" help:"Run guarded with each of these leases, in place of the server's default."`
	Work    []string        `enum:"hot,zipf,uniform" default:"hot,zipf,uniform" help:"The workloads of reads."`
	Latency time.Duration   `default:"1ms" help:"The round trip to each server in far."`
	Load    []string        `enum:"${loads}" default:"${loads}" help:"The loads of overload: ${enum}."`
	Rows    int             `default:"50000" help:"The size of the file that import compares with COPY."`
	Sizes   []int           `default:"50000,250000" help:"The sizes of the files that import runs beside sales."`

	Chart    string `placeholder:"FILE" help:"Draw reads and stale as an SVG."`
	Profiles bool   `help:"Print where each instance serves pprof."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	logx.Disable() // Importing go-zero is enough to have it log.
	var cli struct {
		Run   runCmd   `cmd:"" default:"withargs" help:"Run the benchmarks."`
		Serve serveCmd `cmd:"" hidden:""`
	}
	parsed := kong.Parse(&cli, kong.Name("bench"), kong.BindTo(ctx, (*context.Context)(nil)), kong.Vars{
		"parts": "reads,mixed,stale,cold,writes,far,replica,storefront,overload,indexes,import,scale,memory",
		"loads": "cold,batches,locked,lists,growth,stalled,crowd,purge,drain",
	})
	parsed.FatalIfErrorf(parsed.Run())
}

// A bench is one run's servers and settings.
type bench struct {
	*runCmd
	stack    *stack.Stack
	dir      string
	catalogs map[int]string // databases, by their number of products
	chart    chart

	// While the servers are across a network: the proxies by their server's address, and the measured round trip.
	proxies map[string]*rig.Proxy
	latency time.Duration
}

func (c *runCmd) Run(ctx context.Context) (err error) {
	if c.Rounds < 1 || c.Rounds > 1000 || c.Turn <= 0 || c.Latency <= 0 {
		return errors.New("--rounds must be from 1 to 1000, and --turn and --latency positive")
	}
	for _, name := range c.Only {
		if err := name.check(); err != nil {
			return err
		}
	}
	if c.Chart != "" && (len(c.Only)+len(c.Lease) > 0 || !slices.Contains(c.Parts, "reads") || !slices.Contains(c.Parts, "stale")) {
		return errors.New("--chart needs the parts reads and stale, with every contender")
	}
	dir, err := os.MkdirTemp("", "shelflife-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// With a folder, commits are flushed to disk. With unbounded slots, the
	// relay's is temporary, and no contender inherits another's backlog.
	servers, err := stack.Start(ctx, stack.Options{Dir: dir, PostgresSettings: map[string]string{
		"max_slot_wal_keep_size": "-1", "shared_buffers": "512MB",
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Close()) }()

	b := &bench{runCmd: c, stack: servers, dir: dir, catalogs: map[int]string{catalogSize: stack.Database}}
	if err := b.addCatalog(ctx, stack.Database, catalogSize); err != nil {
		return err
	}
	parts := map[string]func(context.Context) error{
		"reads": b.reads, "mixed": b.mixed, "stale": b.stale, "cold": b.cold, "writes": b.writes,
		"far": b.far, "replica": b.replica, "storefront": b.storefront,
		"overload": b.overload, "indexes": b.indexes, "import": b.imports, "scale": b.scale, "memory": b.memory, "kafka": b.kafka,
	}
	for _, part := range c.Parts {
		progress("measuring " + part)
		if err := parts[part](ctx); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	if c.Chart == "" {
		return nil
	}
	return b.chart.save(c.Chart)
}

func progress(message string) { fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), message) }
