package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const passwordFile = "password"

// A postgresHome is the folder that holds the data of the primary and the replica, and the way to run
// Postgres's programs on it.
type postgresHome struct {
	dir      *os.File
	binDir   string
	account  *syscall.Credential // nil unless we are root, which Postgres refuses to run as
	password string
}

func openPostgresHome(ctx context.Context, space *workspace, bin installation) (*postgresHome, error) {
	program, err := filepath.EvalSymlinks(bin.path) // initdb sits beside the real file
	if err != nil {
		return nil, err
	}
	h := &postgresHome{binDir: filepath.Dir(program)}
	path := space.path("postgres")
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if h.dir, err = os.Open(path); err != nil {
		return nil, err
	}
	space.onClose(h.dir.Close)
	if err := h.lock(ctx); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		if err := h.chooseAccount(); err != nil {
			return nil, err
		}
	}
	return h, h.loadPassword()
}

// lock waits out the servers of a run that was just killed: every Postgres process inherits this lock.
func (h *postgresHome) lock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	err := retry(ctx, func(context.Context) error { return syscall.Flock(int(h.dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) })
	if err != nil {
		return fmt.Errorf("an earlier Postgres is still running: stop the processes named in %s: %w", h.path("*/postmaster.pid"), err)
	}
	return nil
}

// chooseAccount leaves the folder to its owner, or hands it to an unprivileged account if that is root.
func (h *postgresHome) chooseAccount() (err error) {
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(h.dir.Fd()), &stat); err != nil {
		return err
	}
	if stat.Uid != 0 {
		h.account = &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}
		return nil
	}
	if h.account, err = unprivilegedAccount(); err != nil {
		return err
	}
	return h.dir.Chown(int(h.account.Uid), int(h.account.Gid))
}

func unprivilegedAccount() (*syscall.Credential, error) {
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf("find an account for Postgres, which does not run as root: %w", err)
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (h *postgresHome) loadPassword() error {
	saved, err := os.ReadFile(h.path(passwordFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if h.password = strings.TrimSpace(string(saved)); h.password != "" {
		return nil
	}
	h.password = rand.Text()
	return h.writeFile(passwordFile, h.password)
}

func (h *postgresHome) path(name string) string { return filepath.Join(h.dir.Name(), name) }

// childPath is path as Postgres's programs must spell it. Their account may have no right to cross the
// folders above ours, such as /root, so they enter by the descriptor that they inherit.
func (h *postgresHome) childPath(name string) string {
	if h.account != nil && runtime.GOOS == "linux" {
		return filepath.Join("/proc/self/fd/3", name)
	}
	return h.path(name)
}

// writeFile writes a file that only Postgres can read.
func (h *postgresHome) writeFile(name, content string) error {
	// The folder belongs to another account: follow no link out of it.
	root, err := os.OpenRoot(h.dir.Name())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.WriteFile(name, []byte(content), 0o600); err != nil || h.account == nil {
		return err
	}
	return root.Lchown(name, int(h.account.Uid), int(h.account.Gid))
}

func (h *postgresHome) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := detached(ctx, filepath.Join(h.binDir, program), args...)
	cmd.SysProcAttr.Credential = h.account
	cmd.Dir = "/"
	cmd.ExtraFiles = []*os.File{h.dir}
	// PGPORT and its kin describe the user's own servers.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") })
	cmd.Env = append(cmd.Env, "LC_ALL=C")
	return cmd
}

// run runs one of Postgres's tools to its end, as the superuser.
func (h *postgresHome) run(ctx context.Context, tool string, args ...string) error {
	cmd := h.command(ctx, tool, args...)
	cmd.Env = append(cmd.Env, "PGPASSWORD="+h.password)
	cmd.Cancel = func() error { return signal(-cmd.Process.Pid, syscall.SIGKILL) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", tool, errors.Join(ctx.Err(), err), out)
	}
	return nil
}
