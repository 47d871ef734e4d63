// Package rig drives the service from outside: it runs processes, calls them over HTTP, disturbs
// their links and judges what they answer. Tests, torture runs and benchmarks all use it, so it
// knows neither package testing nor the service's code.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Process is one run of a program. Its Log has all that it has printed.
type Process struct {
	Log Log

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs cmd. Its standard input closes when the caller dies, however that happens, so a child
// that reads it to the end need not be left behind.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.Log, &p.Log
	cmd.WaitDelay = 5 * time.Second // Its own children may keep the output open.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // Our Wait gives the exit code.
		close(p.exited)
	}()
	return p, nil
}

// Build compiles a main package of the module in dir, with go build's flags. Without -race=true
// it builds as the long suites do, and so shares their compiled packages.
func Build(ctx context.Context, dir, pkg, binary string, flags ...string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-C", dir, "-o", binary)
	if !slices.Contains(flags, "-race=true") {
		cmd.Args, cmd.Env = append(cmd.Args, "-trimpath"), append(os.Environ(), "CGO_ENABLED=0")
	}
	cmd.Args = append(append(cmd.Args, flags...), pkg)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return nil
}

// Unpack writes a commit of the git repository that checkout is in to dir, which must exist.
func Unpack(ctx context.Context, checkout, commit, dir string) error {
	const script = `cd "$(git rev-parse --show-toplevel)"; git archive -o "$1/source.tar" --end-of-options "$2"; tar -xf "$1/source.tar" -C "$1"`
	cmd := exec.CommandContext(ctx, "sh", "-ec", script, "sh", dir, commit)
	cmd.Dir = checkout
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("unpack %s, which takes a clone with its history (git fetch --unshallow): %w\n%s", commit, err, output)
	}
	return nil
}

var listening = regexp.MustCompile(`listening.*(http://127\.0\.0\.1:\d+)\D`)

// Listening waits until the process prints that it is listening, and returns the URL on that line.
func (p *Process) Listening(ctx context.Context) (url string, err error) {
	for {
		if match := listening.FindStringSubmatch(p.Log.String()); match != nil {
			return match[1], nil
		}
		select {
		case <-p.exited:
			return "", fmt.Errorf("%v exited: %s", p.cmd.Args[1:], &p.Log)
		case <-ctx.Done():
			return "", fmt.Errorf("%v does not listen: %w", p.cmd.Args[1:], ctx.Err())
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Signal sends a signal: SIGSTOP freezes the process, and SIGCONT thaws it.
func (p *Process) Signal(signal syscall.Signal) error { return p.cmd.Process.Signal(signal) }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait returns the exit code, which is -1 if a signal killed the process.
func (p *Process) Wait(ctx context.Context) (code int, err error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%v does not exit: %w", p.cmd.Args[1:], ctx.Err())
	}
}

// Kill returns once the process has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process is gone.
	<-p.exited
}

// A Log keeps text that is read while it is still being written.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(text)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
