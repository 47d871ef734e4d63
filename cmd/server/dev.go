package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/stack"
)

type devCmd struct {
	app.Settings `embed:""`

	DataDir      string        `env:"DATA_DIR" placeholder:"DIR" help:"Where the data is kept between runs. Default: shelflife in your user cache folder."`
	RedisTimeout time.Duration `env:"REDIS_TIMEOUT" default:"200ms" help:"How long a call to Redis may take before the request goes on without it."`
	CachePrefix  string        `env:"CACHE_PREFIX" placeholder:"PREFIX" help:"Starts every Redis key. By default it comes from the database."`
}

func (c *devCmd) Run(ctx context.Context, logs *slog.HandlerOptions) (err error) {
	if err := errors.Join(c.Check(), app.CheckStrategy(c.CacheStrategy, true)); err != nil {
		return err
	}
	if c.DataDir == "" {
		parent, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("set DATA_DIR: %w", err)
		}
		c.DataDir = filepath.Join(parent, "shelflife")
	}

	fmt.Println("Starting a private Postgres primary, replica and Redis in", c.DataDir)
	servers, err := stack.Start(ctx, stack.Options{Dir: c.DataDir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Close()) }()

	config := app.Config{
		Servers: app.Servers{
			Database:           app.Database{DatabaseURL: servers.Primary.URL(stack.Database)},
			DatabaseReplicaURL: servers.Replica.URL(stack.Database),
			RedisURL:           servers.Redis.URL(),
			RedisTimeout:       c.RedisTimeout,
			CachePrefix:        c.CachePrefix,
		},
		Settings:      c.Settings,
		AllowMistakes: true,
		Logger:        slog.New(slog.NewTextHandler(os.Stderr, logs)),
	}
	if err := startPipeline(ctx, servers, &config); err != nil {
		return err
	}
	envFile := filepath.Join(c.DataDir, "env")
	if err := writeEnv(envFile, config.Servers); err != nil {
		return err
	}
	flush, err := trace(ctx, &config)
	if err != nil {
		return err
	}
	defer flush()
	instance, err := app.Start(ctx, config)
	if err != nil {
		return err
	}
	c.welcome(instance.URL, envFile)
	return instance.Wait(ctx)
}

// writeEnv puts the URLs in a file, as their passwords must stay out of the terminal and the logs.
func writeEnv(path string, servers app.Servers) error {
	return os.WriteFile(path, fmt.Appendf(nil,
		"export DATABASE_URL='%s'\nexport DATABASE_REPLICA_URL='%s'\nexport REDIS_URL='%s'\nexport CACHE_PREFIX='%s'\n",
		servers.DatabaseURL, servers.DatabaseReplicaURL, servers.RedisURL, strings.ReplaceAll(servers.CachePrefix, "'", `'\''`)), 0o600)
}

func (c *devCmd) welcome(url, envFile string) {
	auth := ""
	if c.APIToken != "" {
		auth = ` -H "Authorization: Bearer $API_TOKEN"`
	}
	fmt.Printf(`
Shelflife is up. In another terminal, try:

  curl -i %[1]s/products/1     # twice, and watch Cache-Status
  curl -X PATCH%[2]s %[1]s/products/1 -d '{"price_minor": 999}'
  curl '%[1]s/products?sort=-price&limit=3'

Or change a price behind the cache's back:

  . '%[3]s'
  psql "$DATABASE_URL" -c 'UPDATE products SET price_minor = 500 WHERE id = 1'

The API is described at %[1]s/docs. Ctrl-C stops everything and keeps the data.

`, url, auth, envFile)
}
