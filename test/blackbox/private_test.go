//go:build !compose

package blackbox_test

import (
	"context"
	"testing"
	"time"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

// deploy starts a private stack and two instances, set up as docker-compose.yml sets up its own.
func deploy(t *testing.T) target {
	t.Helper()
	servers := stacktest.New(t, stack.Options{PostgresSettings: map[string]string{"wal_level": "replica"}})
	config := apptest.Config(t, servers)
	config.APIToken, config.Seed, config.NearCacheTTL = "black-box-test-token", true, lease
	config.RedisTimeout = 3 * time.Second
	config.DatabaseURL += "&connect_timeout=30" // a burst opens a whole pool at once, which takes seconds on a busy machine

	services := map[string]interface {
		Stop() error
		Start(context.Context) error
	}{"redis": servers.Redis.Nodes()[0], "replica": servers.Replica}
	return target{
		urls:       []string{apptest.Start(t, config).URL, apptest.Start(t, config).URL},
		token:      config.APIToken,
		primaryURL: config.DatabaseURL,
		replicaURL: config.DatabaseReplicaURL,
		redisURL:   config.RedisURL,
		stop:       func(_ context.Context, service string) error { return services[service].Stop() },
		start:      func(ctx context.Context, service string) error { return services[service].Start(ctx) },
	}
}
