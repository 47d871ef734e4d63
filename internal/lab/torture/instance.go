package torture

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"

	"example.com/shelflife/internal/app"
)

// Serve is the life of an instance's process. It prints its URL, and serves
// until its standard input closes, which happens however the run ends.
func Serve(ctx context.Context, config app.Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()

	config.AllowMistakes = true
	config.Logger = slog.New(slog.DiscardHandler)
	served, err := app.Start(ctx, config)
	if err != nil {
		return err
	}
	fmt.Println(served.URL)
	return served.Wait(ctx)
}

// An instance is a process that runs Serve.
type instance struct {
	number       int
	command, env []string
	links        map[server]*link

	// addr is nil while the instance is down, as its old port may be someone else's by now.
	addr    atomic.Pointer[string]
	process *os.Process
	exited  chan struct{}
	stderr  bytes.Buffer // safe to read once exited is closed
}

// connect puts a link in front of a server, and names it in an environment variable.
func (in *instance) connect(to server, variable, serverURL string) error {
	u, err := url.Parse(serverURL)
	if err != nil {
		return err
	}
	l, err := openLink(u.Host)
	if err != nil {
		return err
	}
	in.links[to], u.Host = l, l.proxy.Listen
	in.env = append(in.env, variable+"="+u.String())
	return nil
}

// start returns once the instance serves.
func (in *instance) start(ctx context.Context) error {
	cmd := exec.Command(in.command[0], in.command[1:]...)
	in.stderr.Reset()
	cmd.Env, cmd.Stderr = in.env, &in.stderr
	// In a group of its own it does not hear Ctrl-C. And if we die while it is
	// frozen, the kernel wakes the orphaned group with SIGHUP.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start instance %d: %w", in.number, err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	line, err := bufio.NewReader(stdout).ReadString('\n')

	exited := make(chan struct{})
	in.process, in.exited = cmd.Process, exited
	if err == nil {
		in.addr.Store(new(strings.TrimPrefix(strings.TrimSpace(line), "http://")))
	}
	go func() {
		_ = cmd.Wait()
		in.addr.Store(nil)
		close(exited)
	}()
	if err != nil {
		<-exited
		return fmt.Errorf("instance %d did not start: %s", in.number, &in.stderr)
	}
	return nil
}

func (in *instance) kill() {
	if in.process != nil {
		in.addr.Store(nil)
		_ = in.process.Kill() // It fails only if the process is gone.
		<-in.exited
	}
}

func (in *instance) freeze() error { return in.process.Signal(syscall.SIGSTOP) }
func (in *instance) thaw() error   { return in.process.Signal(syscall.SIGCONT) }

// crash reports an instance that is not running. Call it while no fault is active.
func (in *instance) crash() error {
	select {
	case <-in.exited:
		return fmt.Errorf("instance %d has exited: %s", in.number, &in.stderr)
	default:
		return nil
	}
}
