package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// stopTimeout is how long a server may take to shut down before it is killed.
	stopTimeout = 30 * time.Second
)

// A process is one server: a child that can be ended and started again.
type process struct {
	name    string
	logFile string
	command func() *exec.Cmd
	ready   func(context.Context) error
	// stopSignal asks for a clean shutdown. crashSignal ends the server at once, with nothing saved.
	stopSignal, crashSignal syscall.Signal

	mu     sync.Mutex
	pid    int
	exited chan struct{} // closed once the server and all its children are gone
	frozen bool
}

// Start starts a stopped or killed server again, on the same port and data, and waits until it answers.
func (p *process) Start(ctx context.Context) error {
	exited, err := p.spawn()
	if err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-exited:
			cancel(errors.New("it exited"))
		case <-ctx.Done():
		}
	}()
	if err := retry(ctx, p.ready); err != nil {
		return fmt.Errorf("start %s: %w\n%s", p.name, err, p.logTail())
	}
	return nil
}

func (p *process) spawn() (exited <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running() {
		return p.exited, nil
	}
	log, err := os.OpenFile(p.logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	cmd := p.command()
	// Hiding the file behind a plain writer makes the output a pipe, and Wait then lasts until the
	// server's children have closed it too. Postgres will not start again while one of them lives.
	cmd.Stdout = struct{ io.Writer }{log}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	// CONT lets a frozen server act on the first signal.
	revoke, err := leaveWill(fmt.Sprintf(`kill -%d "$1"; kill -CONT "$1"`, p.crashSignal), strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait(), log.Close())
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer log.Close()
		defer revoke()
		if err := cmd.Wait(); err != nil {
			fmt.Fprintln(log, err)
		}
	}()
	p.pid, p.exited, p.frozen = cmd.Process.Pid, done, false
	return done, nil
}

// Stop shuts the server down cleanly and waits until it is gone.
func (p *process) Stop() error { return p.end(p.stopSignal) }

// discard is Stop without the clean shutdown.
func (p *process) discard() error { return p.end(p.crashSignal) }

func (p *process) end(sig syscall.Signal) error {
	if err := p.Thaw(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running() {
		return nil
	}
	if err := signal(p.pid, sig); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		return errors.Join(fmt.Errorf("%s did not stop within %s and was killed", p.name, stopTimeout), p.kill())
	}
}

// Kill crashes the server: its connections drop without a word, and nothing is saved.
// It waits until the server is gone.
func (p *process) Kill() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running() {
		return nil
	}
	return p.kill()
}

func (p *process) kill() error {
	if err := p.signalFamily(syscall.SIGKILL, p.crashSignal); err != nil {
		return err
	}
	if err := signal(p.pid, syscall.SIGCONT); err != nil {
		return err
	}
	<-p.exited
	return nil
}

// Freeze suspends the server and all its children: connections stay open and get no answer.
func (p *process) Freeze() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running() {
		return fmt.Errorf("cannot freeze %s: it is not running", p.name)
	}
	p.frozen = true
	return p.signalFamily(syscall.SIGSTOP, syscall.SIGSTOP)
}

// Thaw undoes Freeze.
func (p *process) Thaw() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running() || !p.frozen {
		return nil
	}
	p.frozen = false
	return p.signalFamily(syscall.SIGCONT, syscall.SIGCONT)
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.exited != nil
	}
}

// signalFamily signals the server's children, then the server. A process group would not reach
// them, as each Postgres backend leads its own. The server is suspended first so that it forks no more.
func (p *process) signalFamily(toChildren, toServer syscall.Signal) error {
	if err := signal(p.pid, syscall.SIGSTOP); err != nil {
		return err
	}
	pids, err := children(p.pid)
	for _, pid := range pids {
		err = errors.Join(err, signal(pid, toChildren))
	}
	return errors.Join(err, signal(p.pid, toServer))
}

func (p *process) logTail() string {
	log, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}
