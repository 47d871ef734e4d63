//go:build slow

// Package release builds the earlier releases from git history, and checks that today's code keeps
// what they stored and promised.
package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

const (
	firstRelease, lastRelease = "0baa143", "0506ea3" // with the schemas 3 and 8
	checkout                  = "../../.."
)

// sources has the folder of each release, by its commit.
var sources = map[string]string{}

func serverOf(source string) string { return filepath.Join(source, "server") }

func TestMain(m *testing.M) {
	if err := buildAndTest(m); err != nil {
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
	ctx := context.Background()
	for _, commit := range []string{firstRelease, lastRelease} {
		source := filepath.Join(dir, commit)
		if err := errors.Join(os.Mkdir(source, 0o700), rig.Unpack(ctx, checkout, commit, source)); err != nil {
			return err
		}
		if err := rig.Build(ctx, source, "./cmd/server", serverOf(source)); err != nil {
			return err
		}
		sources[commit] = source
	}
	if code := apptest.Main(m); code != 0 {
		return fmt.Errorf("exit status %d", code)
	}
	return nil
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
