//go:build compose

package blackbox_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// deploy finds a deployment that is running already. The suite flushes its Redis and stops its servers.
func deploy(t *testing.T) target {
	t.Helper()
	env := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			t.Fatalf("%s is not set: run make test-compose", name)
		}
		return value
	}
	urls := strings.Split(env("BLACKBOX_URLS"), ",")
	if len(urls) != 2 {
		t.Fatal("BLACKBOX_URLS must be two base URLs with a comma between them")
	}
	prefix := strings.Fields(env("BLACKBOX_COMPOSE"))
	compose := func(verb string) func(context.Context, string) error {
		return func(ctx context.Context, service string) error {
			cmd := exec.CommandContext(ctx, prefix[0], prefix[1:]...)
			cmd.Args = append(cmd.Args, verb, service)
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", cmd, err, out)
			}
			return nil
		}
	}
	return target{
		urls:       urls,
		token:      env("BLACKBOX_TOKEN"),
		primaryURL: env("BLACKBOX_DATABASE_URL"),
		replicaURL: env("BLACKBOX_REPLICA_URL"),
		redisURL:   env("BLACKBOX_REDIS_URL"),
		stop:       compose("stop"),
		start:      compose("start"),
	}
}
