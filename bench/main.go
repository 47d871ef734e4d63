// Command bench compares the guarded cache with its peers, for speed and for
// staleness, on private servers. It prints the figures of docs/performance.md.
//
// Each contender runs in a process of its own, behind the service's own HTTP
// stack. They take turns in short rounds and are compared within each round,
// so that a machine that slows down slows them all.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/zeromicro/go-zero/core/logx"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

type part struct {
	name    string
	measure func(*bench, context.Context) error
}

var parts = []part{
	{"reads", (*bench).reads}, {"far", (*bench).far}, {"mixed", (*bench).mixed}, {"stale", (*bench).stale},
	{"cold", (*bench).cold}, {"writes", (*bench).writes}, {"herd", (*bench).herd}, {"polls", (*bench).polls},
	{"get", (*bench).get}, {"watch", (*bench).watch}, {"fleet", (*bench).fleet},
	{"pages", (*bench).pages}, {"overload", (*bench).overload}, {"import", (*bench).imports}, {"scale", (*bench).scale},
}

type runCmd struct {
	Parts  []string      `arg:"" optional:"" enum:"${parts}" help:"What to measure: ${enum}. Default: all."`
	Rounds int           `default:"15" help:"Turns for each contender."`
	Turn   time.Duration `default:"100ms" help:"The length of a turn."`

	Products int `default:"1000000" help:"The largest catalog. The others are a tenth and a hundredth of it."`
	Rows     int `default:"20000" help:"The size of the file in import."`
	Hubs     int `default:"100" help:"The largest fleet."`

	Profiles bool `help:"Print where each instance serves pprof."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	logx.Disable() // Importing go-zero is enough to have it log.
	var cli struct {
		Run   runCmd   `cmd:"" default:"withargs" help:"Run the benchmarks."`
		Serve serveCmd `cmd:"" hidden:""`
	}
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	parsed := kong.Parse(&cli, kong.Name("bench"), kong.BindTo(ctx, (*context.Context)(nil)), kong.Vars{"parts": strings.Join(names, ",")})
	parsed.FatalIfErrorf(parsed.Run())
}

// A bench is one run's servers and settings.
type bench struct {
	*runCmd
	stack *stack.Stack
	dir   string

	small, medium int // the sizes of the catalogs below Products
	databases     map[string]bool
	// While the servers are across a network, proxies has one for each server's address.
	proxies map[string]*rig.Proxy
	targets [][]string
}

func (c *runCmd) Run(ctx context.Context) (err error) {
	if c.Rounds < 1 || c.Rounds > 100 || c.Turn <= 0 || c.Products < 20_000 || c.Rows < 1 || c.Hubs < 1 {
		return errors.New("--rounds must be from 1 to 100, --products at least 20000, and --turn, --rows and --hubs positive")
	}
	dir, err := os.MkdirTemp("", "shelflife-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// With a folder, commits are flushed to disk. Statements are counted only on connections that ask for it.
	servers, err := stack.Start(ctx, stack.Options{Dir: dir, PostgresSettings: map[string]string{
		"shared_buffers": "512MB", "max_wal_size": "4GB", "max_connections": fmt.Sprint(500 + 4*c.Hubs),
		"shared_preload_libraries": "pg_stat_statements", "pg_stat_statements.track": "none",
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Close()) }()

	b := &bench{runCmd: c, stack: servers, dir: dir, small: c.Products / 100, medium: c.Products / 10, databases: map[string]bool{}}
	for _, p := range parts {
		if (len(c.Parts) == 0 || slices.Contains(c.Parts, p.name)) && ctx.Err() == nil {
			progress("measuring " + p.name)
			if failed := p.measure(b, ctx); failed != nil {
				progress(fmt.Sprintf("%s failed: %v", p.name, failed))
				err = errors.Join(err, fmt.Errorf("%s: %w", p.name, failed))
			}
		}
	}
	b.printTargets()
	return errors.Join(err, ctx.Err())
}

// spell is how long a load lasts that is not taken in turns.
func (b *bench) spell() time.Duration { return 2 * time.Duration(b.Rounds) * b.Turn }

func progress(message string) { fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), message) }
