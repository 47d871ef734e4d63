package testkit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit/rig"
)

// Token is the API token of every process that Spawn starts.
const Token = "the-api-token"

// Race returns go build's flag for the race detector, set as it is for this test.
func Race() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

// Build compiles a main package of the module that dir is in, and returns the program's path.
func Build(t testing.TB, dir, pkg string, flags ...string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), filepath.Base(pkg))
	stacktest.OK(t, rig.Build(t.Context(), dir, pkg, binary, flags...))
	return binary
}

// Run runs a tool in dir, with env added to the test's own, and returns what it printed. It must succeed.
func Run(t testing.TB, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// A Process is one run of a program, which ends with the test at the latest.
type Process struct {
	*rig.Process
	// Client is set by Serving.
	Client *rig.Client

	t testing.TB
}

// Spawn passes on none of the caller's settings, so all but env and DRAIN_DELAY are the defaults.
// It fails the test if the process ever prints a panic, a data race, the token or a password.
func Spawn(t testing.TB, binary string, env []string, args ...string) *Process {
	t.Helper()
	cmd := exec.Command(binary, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "LISTEN_ADDR=127.0.0.1:0", "DRAIN_DELAY=0s", "API_TOKEN=" + Token}, env...)
	started, err := rig.Start(cmd)
	stacktest.OK(t, err)
	t.Cleanup(func() {
		started.Kill()
		checkLog(t, cmd, started.Log.String())
	})
	return &Process{Process: started, t: t}
}

var (
	password    = regexp.MustCompile(`://[^:/@]*:([^@ ]+)@`)
	requestLine = regexp.MustCompile(`(?m)^.*"level":"INFO","msg":"request".*\n`)
)

func checkLog(t testing.TB, cmd *exec.Cmd, log string) {
	forbidden := []string{"DATA RACE", "panic", Token}
	for _, match := range password.FindAllStringSubmatch(strings.Join(cmd.Env, " "), -1) {
		forbidden = append(forbidden, match[1])
	}
	for _, text := range forbidden {
		if strings.Contains(log, text) {
			t.Errorf("the log has %q", text)
		}
	}
	if t.Failed() {
		t.Logf("log of %v:\n%.8000s", cmd, requestLine.ReplaceAllString(log, ""))
	}
}

// Serving waits until the process listens.
func (p *Process) Serving() *Process {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	url, err := p.Listening(ctx)
	stacktest.OK(p.t, err)
	p.Client = rig.NewClient(url, Token)
	p.t.Cleanup(p.Client.Close)
	return p
}

// AwaitReadiness waits until /readyz has text.
func (p *Process) AwaitReadiness(text string) {
	p.t.Helper()
	stacktest.Eventually(p.t, "/readyz to say "+text, func() bool {
		answer, _ := p.Client.Do(p.t.Context(), "GET", "/readyz", "")
		return strings.Contains(answer.Body, text)
	})
}

// WantExit waits for the process to end with this code, having printed each of the texts.
func (p *Process) WantExit(code int, texts ...string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	got, err := p.Wait(ctx)
	stacktest.OK(p.t, err)
	if got != code {
		p.t.Fatalf("the process exited with %d, want %d", got, code)
	}
	for _, text := range texts {
		if !strings.Contains(p.Log.String(), text) {
			p.t.Fatalf("the process did not print %q", text)
		}
	}
}

// Stop sends SIGTERM, and wants a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	stacktest.OK(p.t, p.Signal(syscall.SIGTERM))
	p.WantExit(0)
}
