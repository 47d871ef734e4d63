package apptest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

// Server is the path of cmd/server, as Main has built it.
var Server string

// Main is stacktest.Main for tests that run the server's binary. Use it as os.Exit(apptest.Main(m)).
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "shelflife-server-")
	if err == nil {
		defer os.RemoveAll(dir)
		Server = filepath.Join(dir, "server")
		err = rig.Build(context.Background(), ".", "example.com/shelflife/cmd/server", Server, testkit.Race())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return stacktest.Main(m)
}

// Run starts one of the server's commands on a world, with these settings and otherwise the defaults.
func Run(w *testkit.World, settings []string, args ...string) *testkit.Process {
	w.Helper()
	return testkit.Spawn(w, Server, slices.Concat(w.Env(), settings), args...)
}

// A Process is an instance that runs apart from the test, and a client of it.
type Process struct {
	*testkit.Process
	*apitest.Client
}

// Serving waits until p listens.
func Serving(t testing.TB, p *testkit.Process) *Process {
	t.Helper()
	return &Process{p, apitest.New(t, p.Serving().Client.URL, testkit.Token)}
}
