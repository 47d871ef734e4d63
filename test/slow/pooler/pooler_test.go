//go:build slow

// Package pooler_test runs the service behind PgBouncer.
package pooler_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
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

func TestWithoutADirectURLOnlyTheRelayIsMissing(t *testing.T) {
	t.Parallel()
	w := apptest.Migrate(testkit.New(t))
	w.AddProducts(1, 12)
	config := apptest.ConfigOf(w)
	config.DatabaseURL, config.Relay = pooled(t, w.Primary, stack.TransactionMode, w.PrimaryURL), true
	c := apitest.New(t, apptest.Start(t, config).URL, "")
	w.StartTraffic(testkit.Load{Products: 12}, c.Client).Finish(testkit.NoExcuse, c.Client)

	// From 1.23, PgBouncer passes on a replication connection in any mode.
	stacktest.Eventually(t, "the relay to stream, or to say what it needs", func() bool {
		readiness := c.Get(t, "/readyz").Want(200).Body
		return strings.Contains(readiness, "direct URL") || strings.Contains(readiness, `"relay":"streaming"`)
	})
}

func TestServiceWorksInTransactionMode(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	config.DatabaseURL = pooled(t, w.Primary, stack.TransactionMode, w.PrimaryURL)
	config.DatabaseReplicaURL = pooled(t, w.Replica, stack.TransactionMode, w.ReplicaURL)
	config.DatabaseDirectURL, config.Relay = w.PrimaryURL, true
	a, b := apitest.New(t, apptest.Start(t, config).URL, ""), apitest.New(t, apptest.Start(t, config).URL, "")
	w.AddProducts(1, 12)

	traffic := w.StartTraffic(testkit.Load{Products: 12, Quiet: 4}, a.Client, b.Client)
	for i := range 10 {
		sku := fmt.Sprint("new-", i)
		path := a.Do(t, "POST", "/products", `{"sku":"`+sku+`","name":"Teapot","price_minor":1,"currency":"USD"}`, "Idempotency-Key: "+sku).Want(201).Header.Get("Location")
		b.Get(t, "/products?q=teapot&sort=name").Want(200, sku)
		b.Do(t, "DELETE", path, "").Want(204)
		traffic.Flow()
	}
	a.AwaitCacheStatus(t, "/products", "detail=replica")
	b.AwaitCacheStatus(t, "/products/1", "hit")
	w.Exec(`UPDATE products SET price_minor = 7 WHERE id = 1`)
	b.AwaitBody(t, "/products/1", `"price_minor":7,`)
	traffic.Finish(testkit.NoExcuse, a.Client, b.Client)

	// A new client of the pooler is lent one of the sessions that the service has used. The pooler
	// resets the name, and each transaction its isolation level.
	conn, err := pgx.Connect(t.Context(), config.DatabaseURL+"&default_query_exec_mode=exec")
	w.OK(err)
	defer conn.Close(t.Context())
	var left string
	w.OK(conn.QueryRow(t.Context(), `SELECT concat(
		(SELECT string_agg(statement, '; ') FROM pg_prepared_statements),
		(SELECT string_agg(name, ', ') FROM pg_settings WHERE source = 'session' AND name <> ALL ('{application_name, transaction_isolation}')))`).Scan(&left))
	if left != "" {
		t.Errorf("the session holds %s", left)
	}
}
