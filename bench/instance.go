package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	_ "net/http/pprof" // For tuning: every instance serves /debug/pprof.
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/testkit/rig"
)

// serveCmd is one instance of the service. It is the server's own assembly, and for any contender
// but guarded only the cache is another. It runs until SIGTERM, or until its standard input closes.
type serveCmd struct {
	app.Config `embed:""`

	Contender contender `arg:""`
}

func (c *serveCmd) Run(ctx context.Context) error {
	c.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	right := c.Contender == guarded
	if !right {
		c.OpenCache = func(catalog *app.Catalog) (pattern.Cache, error) {
			right = true
			return c.Contender.open(ctx, catalog, c.Servers)
		}
	}
	served, err := app.Start(ctx, c.Config)
	if err != nil {
		return err
	}
	if !right {
		return errors.New("the service did not take the contender's cache")
	}
	profiler, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(profiler, nil) }() // If it fails, so does the first request.
	fmt.Printf("profiles at http://%s/debug/pprof\nlistening on %s\n", profiler.Addr(), served.URL)

	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return served.Wait(ctx)
}

// An instance is a running process of the service.
type instance struct {
	*rig.Client
	process *rig.Process
}

// A setup is a contender and the servers that it uses.
type setup struct {
	contender contender
	products  int // default: the small catalog
	noReplica bool
	counted   bool // Postgres counts its statements on the primary.
}

func setups(field []contender) (all []setup) {
	for _, c := range field {
		all = append(all, setup{contender: c})
	}
	return all
}

var (
	profilesAt = regexp.MustCompile(`profiles at \S+`)
	warning    = regexp.MustCompile(`.*level=(WARN|ERROR).*`)
)

func (b *bench) start(ctx context.Context, s setup) (instance, error) {
	database, err := b.catalog(ctx, cmp.Or(s.products, b.small), s.contender == guarded)
	if err != nil {
		return instance{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return instance{}, err
	}
	primary := b.reach(b.stack.Primary.URL(database))
	if s.counted {
		primary += countStatements
	}
	cmd := exec.Command(self, "serve", string(s.contender))
	cmd.Env = []string{
		"LISTEN_ADDR=127.0.0.1:0", "DRAIN_DELAY=0s", "DATABASE_URL=" + primary, "REDIS_URL=" + b.reach(b.stack.Redis.URL()),
		fmt.Sprintf("CACHE_PREFIX=%s:%s:%t", strings.ReplaceAll(string(s.contender), " ", "-"), database, s.noReplica),
	}
	if !s.noReplica {
		cmd.Env = append(cmd.Env, "DATABASE_REPLICA_URL="+b.reach(b.stack.Replica.URL(database)))
	}
	process, err := rig.Start(cmd)
	if err != nil {
		return instance{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	url, err := process.Listening(ctx)
	if err != nil {
		process.Kill()
		return instance{}, err
	}
	if b.Profiles {
		progress(fmt.Sprint(s.contender, " has ", profilesAt.FindString(process.Log.String())))
	}
	return instance{rig.NewClient(url, ""), process}, nil
}

// stop lets the instance give up its lease. A killed one would slow the next part's writes until it was evicted.
func (in instance) stop() {
	if in.process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-in.process.Exited():
		case <-time.After(3 * time.Second):
		}
	}
	in.process.Kill()
}

// with runs use on an instance of each setup, starting from an empty Redis.
func (b *bench) with(ctx context.Context, setups []setup, use func([]instance) error) error {
	if err := b.flushRedis(ctx); err != nil {
		return err
	}
	instances := make([]instance, len(setups))
	for i, s := range setups {
		in, err := b.start(ctx, s)
		if err != nil {
			return err
		}
		defer func() {
			if first := warning.FindString(in.process.Log.String()); first != "" {
				progress(fmt.Sprintf("%s warned: %.300s", s.contender, first))
			}
			in.stop()
		}()
		instances[i] = in
	}
	if err := b.stack.CatchUp(ctx); err != nil {
		return err
	}
	return use(instances)
}

func (b *bench) flushRedis(ctx context.Context) error {
	return b.stack.Redis.Nodes()[0].Client().FlushAll(ctx).Err()
}

const residentMemory = "process_resident_memory_bytes"

// peakMemory runs jobs together, and returns the instance's greatest resident size meanwhile.
func peakMemory(ctx context.Context, in instance, jobs ...func() error) (peak float64, err error) {
	done := make(chan error, 1)
	go func() { done <- together(jobs...) }()
	for {
		resident, failed := in.Metric(ctx, residentMemory)
		peak, err = max(peak, resident), cmp.Or(err, failed)
		select {
		case failed := <-done:
			return peak, cmp.Or(failed, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
