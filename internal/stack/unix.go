package stack

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// detached prepares a command in a process group of its own. Ctrl-C at a terminal then reaches only
// the application, which can drain before it stops the servers.
func detached(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// leaveWill has a shell run the script, with arg as $1, if this process dies before it calls revoke.
// The shell waits on a pipe that the kernel closes however we die, kill -9 included.
func leaveWill(script, arg string) (revoke func(), err error) {
	cmd := detached(context.Background(), "/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; "+script, "sh", arg)
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

// signal treats a process that is already gone as signalled.
func signal(pid int, sig syscall.Signal) error {
	if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal process %d: %w", pid, err)
	}
	return nil
}

func children(parent int) ([]int, error) {
	out, err := detached(context.Background(), "pgrep", "-P", strconv.Itoa(parent)).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list child processes with pgrep (package procps): %w", err)
	}
	var pids []int
	for field := range strings.FieldsSeq(string(out)) {
		pid, err := strconv.Atoi(field)
		if err != nil {
			return nil, fmt.Errorf("read the output of pgrep: %w", err)
		}
		pids = append(pids, pid)
	}
	return pids, nil
}
