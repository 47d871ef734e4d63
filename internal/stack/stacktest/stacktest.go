// Package stacktest gives tests real servers. One that cannot start fails the test.
package stacktest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/shelflife/internal/stack"
)

// patience bounds every wait. It is long because only a failing test reaches it.
const patience = time.Minute

// shared is the test binary's one stack.
var shared struct {
	once  sync.Once
	stack *stack.Stack
	err   error
}

// Main runs the tests and then closes the shared stack. Use it as os.Exit(stacktest.Main(m)).
func Main(m *testing.M) int {
	code := m.Run()
	if shared.stack != nil {
		if err := shared.stack.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "close the shared stack:", err)
			return 1
		}
	}
	return code
}

// Shared returns the stack that all tests of this binary share, started on first use.
// TEST_REDIS chooses its Redis: single (the default), or sentinel or cluster, both with TLS.
func Shared(t testing.TB) *stack.Stack {
	t.Helper()
	shared.once.Do(func() {
		switch name := os.Getenv("TEST_REDIS"); name {
		case "", "single":
			shared.stack, shared.err = start(stack.Options{})
		case "sentinel":
			shared.stack, shared.err = start(stack.Options{Redis: stack.Sentinel, RedisTLS: true})
		case "cluster":
			shared.stack, shared.err = start(stack.Options{Redis: stack.Cluster, RedisTLS: true})
		default:
			shared.err = fmt.Errorf("TEST_REDIS is %q: use single, sentinel or cluster", name)
		}
	})
	OK(t, shared.err)
	return shared.stack
}

// New returns a stack that the test has to itself, and closes it when the test ends.
func New(t testing.TB, opts stack.Options) *stack.Stack {
	t.Helper()
	s, err := start(opts)
	OK(t, err)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("close the stack: %v", err)
		}
	})
	return s
}

func start(opts stack.Options) (*stack.Stack, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return stack.Start(ctx, opts)
}

// Database creates an empty database and waits until the replica has it, so replay must be running.
// Without a replica, replicaURL is empty.
func Database(t testing.TB, s *stack.Stack) (primaryURL, replicaURL string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	name := "test_" + strings.ToLower(rand.Text())
	OK(t, s.Primary.CreateDatabase(ctx, name))
	if s.Replica == nil {
		return s.Primary.URL(name), ""
	}
	OK(t, s.CatchUp(ctx))
	return s.Primary.URL(name), s.Replica.URL(name)
}

// OK ends the test if err is not nil.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls cond until it holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !cond() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %s waiting for: %s", patience, what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
