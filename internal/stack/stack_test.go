package stack_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

// ownerDirEnv turns the test binary into a program that owns a stack, for a test to kill.
const ownerDirEnv = "STACK_TEST_OWNER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(ownerDirEnv); dir != "" {
		if err := own(dir); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(stacktest.Main(m))
}

// own starts a stack, leaves it in an awkward state, prints where it is, and waits for its input to end.
func own(dir string) error {
	ctx := context.Background()
	s, err := stack.Start(ctx, stack.Options{Dir: dir})
	if err != nil {
		return err
	}
	defer s.Close()
	node := s.Redis.Nodes()[0]
	if err := node.Client().Set(ctx, "stale", "entry", 0).Err(); err != nil {
		return err
	}
	if err := node.Client().Save(ctx).Err(); err != nil {
		return err
	}
	if err := node.Freeze(); err != nil {
		return err
	}
	fmt.Println(s.Primary.URL(stack.Database), s.Primary.Addr(), s.Replica.Addr(), node.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func TestKeptDirSurvivesItsOwnerBeingKilled(t *testing.T) {
	t.Parallel()
	// When the tests run as root, Postgres's account has no right to cross this folder.
	private := filepath.Join(t.TempDir(), "root's own")
	stacktest.OK(t, os.Mkdir(private, 0o700))
	dir := filepath.Join(private, "my data")

	owner := exec.CommandContext(t.Context(), os.Args[0])
	owner.Env = append(os.Environ(), ownerDirEnv+"="+dir)
	owner.Stderr = os.Stderr
	_, err := owner.StdinPipe()
	stacktest.OK(t, err)
	stdout, err := owner.StdoutPipe()
	stacktest.OK(t, err)
	stacktest.OK(t, owner.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	stacktest.OK(t, err)
	url, addrs, _ := strings.Cut(line, " ")
	run(t, url, "CREATE TABLE notes AS SELECT 1 AS n")

	_, err = stack.Start(t.Context(), stack.Options{Dir: dir})
	wantError(t, err, "another run is using")

	stacktest.OK(t, owner.Process.Kill())
	wantError(t, owner.Wait(), "killed")
	s := stacktest.New(t, stack.Options{Dir: dir})

	if n := countNotes(t, s.Replica.URL(stack.Database)); n != 1 {
		t.Errorf("the second run has %d notes, want the first run's 1", n)
	}
	if keys, err := s.Redis.Nodes()[0].Client().DBSize(t.Context()).Result(); keys != 0 || err != nil {
		t.Errorf("the second run's Redis has %d keys (%v), want none", keys, err)
	}
	for addr := range strings.FieldsSeq(addrs) {
		stacktest.Eventually(t, "the first run's server to leave "+addr, func() bool { return isFree(addr) })
	}
	info, err := os.Stat(private)
	stacktest.OK(t, err)
	if perm := info.Mode().Perm(); perm != 0o700 {
		t.Errorf("the folder above the data has mode %o, want it left at 700", perm)
	}
}

func TestCloseLeavesNothingBehind(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	t.Setenv("PGDATA", "/the/users/own/server")
	s := stacktest.New(t, stack.Options{NoReplica: true})
	node := s.Redis.Nodes()[0]
	stacktest.OK(t, s.Primary.Freeze())
	stacktest.OK(t, node.Freeze())

	stacktest.OK(t, s.Close())

	if left, err := os.ReadDir(tmp); len(left) > 0 || err != nil {
		t.Errorf("left in the temporary folder: %v (%v)", left, err)
	}
	if !isFree(s.Primary.Addr()) || !isFree(node.Addr()) {
		t.Error("a server still listens")
	}
}

func TestFailedStartGivesTheServersOwnWords(t *testing.T) {
	t.Parallel()
	_, err := stack.Start(t.Context(), stack.Options{PostgresSettings: map[string]string{"work_mem": "plenty"}})
	wantError(t, err, `invalid value for parameter "work_mem"`)
}

func isFree(addr string) bool {
	listener, err := net.Listen("tcp", addr)
	return err == nil && listener.Close() == nil
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
}
