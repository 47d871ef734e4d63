// Package apptest is the fixture of the catalog's tests. It starts real instances on a testkit.World,
// in the test's process or as processes of their own.
package apptest

import (
	"log/slog"
	"testing"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/migrations"
)

// Migrate gives a world the catalog's schema, on the replica too.
func Migrate(w *testkit.World) *testkit.World {
	w.Helper()
	w.OK(migrations.Up(w.Context(), w.PrimaryURL))
	w.AwaitReplica()
	return w
}

// Config returns the configuration of a new, empty catalog on s.
func Config(t *testing.T, s *stack.Stack) app.Config {
	t.Helper()
	return ConfigOf(testkit.On(t, s))
}

// ConfigOf returns the configuration of a world's catalog. Start it more than
// once for several instances.
//
// Its timeouts are long, so that a busy machine does not look like an outage.
// So is its lease, so that polls seldom hide a missing Sync.
func ConfigOf(w *testkit.World) app.Config {
	return app.Config{
		Servers: app.Servers{
			Database:           app.Database{DatabaseURL: w.PrimaryURL},
			DatabaseReplicaURL: w.ReplicaURL,
			RedisURL:           w.Redis.URL(),
			RedisCAFile:        w.Redis.CAFile(),
			RedisTimeout:       10 * time.Second,
		},
		Settings: app.Settings{
			ListenAddr:    "127.0.0.1:0",
			CacheStrategy: "guarded",
			CacheTTL:      10 * time.Minute,
			NearCacheTTL:  time.Second,
			RebuildWait:   30 * time.Second,
			MaxWaiting:    2048,
			Migrate:       true,
		},
		Logger: slog.New(slog.NewTextHandler(w.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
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

// Serve is Start for a test that needs only a client, which has the instance's token.
func Serve(t testing.TB, config app.Config) *apitest.Client {
	t.Helper()
	return apitest.New(t, Start(t, config).URL, config.APIToken)
}
