// Package apptest starts real instances of the service, in process, for tests.
package apptest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

// Config returns the configuration of a new, empty catalog on s. Start it more
// than once for several instances.
//
// Its timeouts are long, so that a busy machine does not look like an outage.
// The relay is off, so that it hides no missing invalidation.
func Config(t testing.TB, s *stack.Stack) app.Config {
	t.Helper()
	primaryURL, replicaURL := stacktest.Database(t, s)
	t.Cleanup(func() { dropSlots(primaryURL) })
	return app.Config{
		Servers: app.Servers{
			Database:           app.Database{DatabaseURL: primaryURL},
			DatabaseReplicaURL: replicaURL,
			RedisURL:           s.Redis.URL(),
			RedisCAFile:        s.Redis.CAFile(),
			RedisTimeout:       10 * time.Second,
		},
		Settings: app.Settings{
			ListenAddr:    "127.0.0.1:0",
			CacheStrategy: "guarded",
			CacheTTL:      10 * time.Minute,
			NearCacheTTL:  10 * time.Millisecond,
			RebuildWait:   30 * time.Second,
			MaxWaiting:    2048,
			Migrate:       true,
		},
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

// Start runs an instance until the test ends.
func Start(t testing.TB, config app.Config) *app.App {
	t.Helper()
	instance, err := app.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := instance.Close(); err != nil {
			t.Error(err)
		}
	})
	return instance
}

// dropSlots frees slots for the other tests on a shared server, which a test may also have killed.
func dropSlots(url string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if conn, err := pgx.Connect(ctx, url); err == nil {
		_, _ = conn.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()`)
		_ = conn.Close(ctx)
	}
}
