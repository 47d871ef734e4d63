//go:build slow

// Package ops_test runs the server with the tools that operators have: a collector of traces,
// Prometheus, nginx, and its own import and export commands.
package ops_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

const root = "../../.."

func TestMain(m *testing.M) { os.Exit(apptest.Main(m)) }

// patient is a timeout that a busy machine does not reach.
var patient = []string{"REDIS_TIMEOUT=10s"}

func serve(w *testkit.World, settings ...string) (*testkit.Process, *apitest.Client) {
	w.Helper()
	p := apptest.Serving(w, apptest.Run(w, append(settings, patient...), "serve"))
	return p.Process, p.Client
}

const mug = `{"sku":"MUG","name":"Stoneware mug","price_minor":100,"currency":"USD"}`

// freeAddr is for a program that cannot say which port it was given.
func freeAddr(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	stacktest.OK(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// launch runs a program that serves at addr until the test ends, and waits until path answers 200.
func launch(t *testing.T, addr, path, program string, args ...string) *rig.Client {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		program = "/usr/sbin/" + program
	}
	process := testkit.Spawn(t, program, nil, args...)
	client := rig.NewClient("http://"+addr, testkit.Token)
	t.Cleanup(client.Close)
	stacktest.Eventually(t, program+" to serve", func() bool {
		select {
		case <-process.Exited():
			t.Fatal(program, " has exited")
		default:
		}
		answer, _ := client.Do(t.Context(), "GET", path, "")
		return answer.Status == 200
	})
	return client
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	stacktest.OK(t, err)
	return string(text)
}

func writeFile(t *testing.T, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	stacktest.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
