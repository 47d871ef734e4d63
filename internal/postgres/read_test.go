package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"
	"testing"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A counter is one row, and what its fresh reads have to see.
type counter struct {
	*postgres.DB

	t       *testing.T
	written int
	reason  postgres.Reason // of the last read
}

const createCounter = `CREATE TABLE counter AS SELECT 0 AS n`

func openCounter(t *testing.T, primaryURL, replicaURL string) *counter {
	t.Helper()
	c := &counter{t: t}
	var err error
	c.DB, err = postgres.Open(t.Context(), postgres.Options{
		PrimaryURL: primaryURL, ReplicaURL: replicaURL, OnFallback: func(r postgres.Reason) { c.reason = r },
	})
	stacktest.OK(t, err)
	t.Cleanup(c.Close)
	return c
}

func (c *counter) exec(sql string) {
	c.t.Helper()
	_, err := c.Primary.Exec(c.t.Context(), sql)
	stacktest.OK(c.t, err)
}

func (c *counter) raise() {
	c.exec(`UPDATE counter SET n = n + 1`)
	c.written++
}

func (c *counter) read(route postgres.Route) (n int, source postgres.Source) {
	c.t.Helper()
	c.reason = ""
	source, err := route(c.t.Context(), func(ctx context.Context, q postgres.Querier) error {
		return q.QueryRow(ctx, `SELECT n FROM counter`).Scan(&n)
	})
	stacktest.OK(c.t, err)
	return n, source
}

func (c *counter) readFresh() postgres.Source {
	c.t.Helper()
	n, source := c.read(c.Fresh)
	if n != c.written {
		c.t.Fatalf("stale read: the %s gave %d after the write of %d", source, n, c.written)
	}
	return source
}

// awaitReplica and awaitFallback repeat the read, as on a busy machine the replica can seem down for a moment.
func (c *counter) awaitReplica() {
	c.t.Helper()
	stacktest.Eventually(c.t, "the replica to serve", func() bool { return c.readFresh() == postgres.Replica })
}

func (c *counter) awaitFallback(reason postgres.Reason) {
	c.t.Helper()
	stacktest.Eventually(c.t, "a fallback for: "+reason.Error(), func() bool {
		return c.readFresh() == postgres.Primary && c.reason == reason
	})
}

func TestFreshUsesTheReplicaOnlyOnceItHasCaughtUp(t *testing.T) {
	servers := stacktest.Shared(t)
	primaryURL, replicaURL := stacktest.Database(t, servers)
	c := openCounter(t, primaryURL, replicaURL)
	c.exec(createCounter)
	c.awaitReplica()

	stacktest.OK(t, servers.Replica.PauseReplay(t.Context()))
	defer func() { stacktest.OK(t, servers.Replica.ResumeReplay(t.Context())) }()
	c.raise()
	c.awaitFallback(postgres.ReplicaBehind)
	stacktest.Eventually(t, "the old row, marked unverified, and the lag", func() bool {
		n, source := c.read(c.OnReplica)
		lag, _ := c.ReplicaLag(t.Context())
		return n == 0 && source == postgres.Unverified && lag > 0
	})

	stacktest.OK(t, servers.Replica.ResumeReplay(t.Context()))
	c.awaitReplica()
}

func TestFreshWithUnhelpfulDefaultsAndAPlainRole(t *testing.T) {
	t.Parallel()
	servers := stacktest.Shared(t)
	primaryURL, replicaURL := stacktest.Database(t, servers)
	admin := openCounter(t, primaryURL, "")
	admin.exec(createCounter)

	for _, defaults := range []string{
		"default_transaction_isolation = 'repeatable read'",
		"default_transaction_isolation = 'serializable'", // which a replica refuses
		"synchronous_commit = off",
	} {
		role := "r" + strings.ToLower(rand.Text())
		admin.exec(strings.ReplaceAll(`UPDATE counter SET n = 0;
			CREATE ROLE {} LOGIN PASSWORD '{}'; GRANT ALL ON counter TO {}; ALTER ROLE {} SET `+defaults, "{}", role))
		stacktest.OK(t, servers.CatchUp(t.Context()))
		as := func(superuserURL string) string {
			u, err := url.Parse(superuserURL)
			stacktest.OK(t, err)
			u.User = url.UserPassword(role, role)
			return u.String()
		}
		c := openCounter(t, as(primaryURL), as(replicaURL))
		for range 10 {
			c.raise()
			c.awaitReplica()
		}
	}
}

func TestFreshPassesOverAReplicaOfAnotherHistory(t *testing.T) {
	t.Parallel()
	shared, own := stacktest.Shared(t), stacktest.New(t, stack.Options{})
	c := openCounter(t, own.Primary.URL(stack.Database), own.Replica.URL(stack.Database))
	c.exec(createCounter)
	// By position alone, this replica is far ahead of the shared primary.
	for range 16 {
		c.exec(`SELECT pg_logical_emit_message(false, '', ''); SELECT pg_switch_wal()`)
	}
	c.awaitReplica()

	foreignURL, _ := stacktest.Database(t, shared)
	foreign := openCounter(t, foreignURL, own.Replica.URL(stack.Database))
	foreign.exec(createCounter)
	foreign.raise()
	foreign.awaitFallback(postgres.ReplicaDiverged)

	stacktest.OK(t, own.Replica.Promote(t.Context()))
	c.raise()
	c.awaitFallback(postgres.ReplicaDiverged)
	if _, err := c.ReplicaLag(t.Context()); !errors.As(err, new(postgres.Reason)) {
		t.Errorf("the lag of a promoted replica has the error %v, want a Reason", err)
	}

	stacktest.OK(t, own.Replica.Kill())
	c.awaitFallback(postgres.ReplicaDown)
	stacktest.OK(t, own.Primary.Kill())
	_, err := c.Fresh(t.Context(), func(context.Context, postgres.Querier) error { return nil })
	if !postgres.Unavailable(err) {
		t.Errorf("with no server up, a read gave %v, want an error that is Unavailable", err)
	}
}

func TestOpenRefusesAReplicaForThePrimary(t *testing.T) {
	t.Parallel()
	_, err := postgres.Open(t.Context(), postgres.Options{PrimaryURL: stacktest.Shared(t).Replica.URL(stack.Database)})
	if err == nil || !strings.Contains(err.Error(), "read only") {
		t.Fatalf("got %v, want an error that says the server is read only", err)
	}
}
