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
	"slices"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

// serveCmd is one instance of the service. It is the server's own assembly, and for any contender
// but guarded only the cache is another. It runs until its standard input closes.
type serveCmd struct {
	app.Config `embed:""`

	Contender contender `arg:""`
}

func (c *serveCmd) Run(ctx context.Context) error {
	c.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	right := c.Contender.isGuarded()
	if !right {
		c.OpenCache = func(catalog *app.Catalog) (pattern.Cache, error) {
			right = true
			return c.Contender.open(ctx, catalog, c.RedisURL)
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
	fmt.Printf("profiles at http://%s\nlistening on %s\n", profiler.Addr(), served.URL)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// An instance is a running process of the service.
type instance struct {
	*rig.Client
	process *rig.Process
}

var profilesAt = regexp.MustCompile(`profiles at (\S+)`)

func (in instance) profiler() string {
	return profilesAt.FindStringSubmatch(in.process.Log.String())[1]
}

// A setup is a contender and the servers that it uses.
type setup struct {
	contender contender
	database  string // default: the catalog of catalogSize products
	noReplica bool
	env       []string
	server    string // a build of cmd/server, to run in place of a contender
}

func (s setup) prefix() string { return fmt.Sprint(s.contender, s.database, s.noReplica) }

func setups(field []contender) (all []setup) {
	for _, c := range field {
		all = append(all, setup{contender: c})
	}
	return all
}

func (b *bench) start(ctx context.Context, s setup) (instance, error) {
	cmd := exec.Command(s.server, "serve")
	database := cmp.Or(s.database, stack.Database)
	env := []string{"LISTEN_ADDR=127.0.0.1:0", "DATABASE_URL=" + b.reach(b.stack.Primary.URL(database)), "REDIS_URL=" + b.reach(b.stack.Redis.URL())}
	if !s.noReplica {
		env = append(env, "DATABASE_REPLICA_URL="+b.reach(b.stack.Replica.URL(database)))
	}
	if s.server == "" {
		self, err := os.Executable()
		if err != nil {
			return instance{}, err
		}
		cmd, env = exec.Command(self, "serve", string(s.contender)), append(env, "CACHE_PREFIX="+s.prefix())
	}
	if lease := s.contender.lease(); lease != "" {
		env = append(env, "NEAR_CACHE_TTL="+lease)
	}
	cmd.Env = slices.Concat(env, s.env)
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
	in := instance{rig.NewClient(url, ""), process}
	if b.Profiles && s.server == "" {
		progress(fmt.Sprintf("%s: %s/debug/pprof", s.contender, in.profiler()))
	}
	return in, nil
}

var warning = regexp.MustCompile(`.*(level=|"level":")(WARN|ERROR).*`)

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
			in.process.Kill()
			if first := warning.FindString(in.process.Log.String()); first != "" {
				progress(fmt.Sprintf("%s warned: %.300s", cmp.Or(string(s.contender), "the server"), first))
			}
		}()
		instances[i] = in
	}
	return use(instances)
}

func (b *bench) flushRedis(ctx context.Context) error {
	return b.stack.Redis.Nodes()[0].Client().FlushAll(ctx).Err()
}
