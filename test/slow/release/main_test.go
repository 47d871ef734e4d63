//go:build slow

// Package release builds the last release from git history, and checks that today's code keeps
// what that one stored and promised, and can run beside it.
package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

const (
	releasedCommit = "0baa143"
	checkout       = "../../.."
)

var (
	releasedSource string
	// The two builds of cmd/server.
	released, today string
)

func TestMain(m *testing.M) {
	run := buildAndTest
	if os.Getenv(switchboardEnv) != "" {
		run = actAsCompose
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndTest(m *testing.M) error {
	dir, err := os.MkdirTemp("", "shelflife-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	releasedSource, released, today = filepath.Join(dir, "source"), filepath.Join(dir, "released"), filepath.Join(dir, "today")

	if err := errors.Join(os.Mkdir(releasedSource, 0o700), rig.Unpack(context.Background(), checkout, releasedCommit, releasedSource)); err != nil {
		return err
	}
	err = errors.Join(
		rig.Build(context.Background(), releasedSource, "./cmd/server", released),
		rig.Build(context.Background(), checkout, "./cmd/server", today, testkit.Race()),
	)
	if err == nil {
		m.Run()
	}
	return err
}

// A world is private servers, on which either build runs at its default settings.
type world struct{ *testkit.World }

func newWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	return world{testkit.Private(t, stack.Options{})}
}

func (w world) run(server string, args ...string) *testkit.Process {
	w.Helper()
	return testkit.Spawn(w.T, server, w.Env(), args...)
}

func (w world) serve(server string, flags ...string) *testkit.Process {
	w.Helper()
	return w.run(server, append([]string{"serve"}, flags...)...).Serving()
}
