package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	_ "net/http/pprof" // For tuning: every instance serves /debug/pprof.
	"os"
	"os/exec"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/httpapi"
	"example.com/shelflife/internal/metrics"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack"
)

// serveCmd is one instance of one contender. It prints its two addresses, and
// runs until its standard input closes.
type serveCmd struct {
	app.Servers `embed:""`

	Contender contender `arg:""`
}

func (c *serveCmd) Run(ctx context.Context) error {
	slog.SetLogLoggerLevel(slog.LevelError)
	counts := metrics.New()
	catalog, err := app.OpenCatalog(ctx, c.Servers, counts.ReplicaFallback)
	if err != nil {
		return err
	}
	strategy, err := c.Contender.open(ctx, catalog, c.RedisURL, counts.CacheEvent)
	if err != nil {
		return err
	}
	api := httpapi.New(httpapi.Options{
		Service: product.NewService(catalog.Store, counts.Cache(strategy)),
		Observe: counts.Request,
		Metrics: counts.Handler(),
	})
	for _, handler := range []http.Handler{api, http.DefaultServeMux} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}
		go func() { _ = server.Serve(listener) }() // If it fails, so does the first request.
		fmt.Println(listener.Addr())
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// An instance is a running serveCmd.
type instance struct {
	addr string
	stop func()
}

// A setup is a contender and the servers that it uses.
type setup struct {
	contender contender
	database  string // default: the catalog of catalogSize products
	noReplica bool
}

func (b *bench) start(ctx context.Context, s setup) (instance, error) {
	if s.database == "" {
		s.database = stack.Database
	}
	self, err := os.Executable()
	if err != nil {
		return instance{}, err
	}
	cmd := exec.CommandContext(ctx, self, "serve", string(s.contender))
	cmd.Stderr = os.Stderr
	cmd.Env = []string{
		"DATABASE_URL=" + b.stack.Primary.URL(s.database),
		"REDIS_URL=" + b.stack.Redis.URL(),
		fmt.Sprint("CACHE_PREFIX=", s.contender, s.database, s.noReplica),
	}
	if !s.noReplica {
		cmd.Env = append(cmd.Env, "DATABASE_REPLICA_URL="+b.stack.Replica.URL(s.database))
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return instance{}, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return instance{}, err
	}
	if err := cmd.Start(); err != nil {
		return instance{}, err
	}
	in := instance{stop: func() { _, _ = stdin.Close(), cmd.Wait() }}
	var profiler string
	if _, err := fmt.Fscan(stdout, &in.addr, &profiler); err != nil {
		in.stop()
		return instance{}, fmt.Errorf("start %s: %w", s.contender, err)
	}
	if b.Profiles {
		progress(fmt.Sprintf("%s: http://%s/debug/pprof", s.contender, profiler))
	}
	return in, nil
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
		defer in.stop()
		instances[i] = in
	}
	return use(instances)
}

func (b *bench) flushRedis(ctx context.Context) error {
	return b.stack.Redis.Nodes()[0].Client().FlushAll(ctx).Err()
}
