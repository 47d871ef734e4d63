//go:build slow

// Package pooler_test runs the service behind PgBouncer.
package pooler_test

import (
	"os"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/migrations"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// pooled returns url as it reads through a new PgBouncer in front of server.
func pooled(t *testing.T, server *stack.Postgres, mode stack.PoolMode, url string) string {
	t.Helper()
	pooler, err := stacktest.Shared(t).PgBouncer(t.Context(), server, mode)
	stacktest.OK(t, err)
	return strings.Replace(url, server.Addr(), pooler.Addr(), 1)
}

func TestMigrationsNeedASession(t *testing.T) {
	t.Parallel()
	servers := stacktest.Shared(t)
	direct, _ := stacktest.Database(t, servers)
	byTransaction := pooled(t, servers.Primary, stack.TransactionMode, direct)

	if err := migrations.Up(t.Context(), byTransaction); err == nil || !strings.Contains(err.Error(), "DATABASE_DIRECT_URL") {
		t.Fatalf("got %v, want the advice to set DATABASE_DIRECT_URL", err)
	}
	stacktest.OK(t, migrations.Up(t.Context(), pooled(t, servers.Primary, stack.SessionMode, direct)))
	stacktest.OK(t, migrations.Up(t.Context(), byTransaction)) // There is nothing left to do.
}
