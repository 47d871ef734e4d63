//go:build slow

// Package pooler_test runs the service behind PgBouncer.
package pooler_test

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/migrations"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// stock is Postgres as it comes.
var stock = stack.Options{PostgresSettings: map[string]string{"wal_level": "replica"}}

// pooled returns url as it reads through a new PgBouncer in front of server.
func pooled(w *testkit.World, server *stack.Postgres, mode stack.PoolMode, url string) string {
	w.Helper()
	pooler, err := w.PgBouncer(w.Context(), server, mode)
	w.OK(err)
	return strings.Replace(url, server.Addr(), pooler.Addr(), 1)
}

// configOf has the default lease.
func configOf(w *testkit.World) app.Config {
	config := apptest.ConfigOf(w)
	config.NearCacheTTL = 100 * time.Millisecond
	return config
}

func TestMigrationsNeedASession(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	byTransaction := pooled(w, w.Primary, stack.TransactionMode, w.PrimaryURL)

	if err := migrations.Up(t.Context(), byTransaction); err == nil || !strings.Contains(err.Error(), "DATABASE_DIRECT_URL") {
		t.Fatalf("got %v, want the advice to set DATABASE_DIRECT_URL", err)
	}
	stacktest.OK(t, migrations.Up(t.Context(), pooled(w, w.Primary, stack.SessionMode, w.PrimaryURL)))
	stacktest.OK(t, migrations.Up(t.Context(), byTransaction)) // There is nothing left to do.
}

// Each pooler tells its clients for ever what the first server that it met said of being a standby.
func TestFailoverWithAPoolerBesideEachServer(t *testing.T) {
	t.Parallel()
	w := apptest.Migrate(testkit.Private(t, stock))
	w.AddProducts(1, 12)
	first, second := pooled(w, w.Primary, stack.TransactionMode, w.PrimaryURL), pooled(w, w.Replica, stack.TransactionMode, w.ReplicaURL)
	other, err := url.Parse(second)
	w.OK(err)
	config := configOf(w)
	config.DatabaseURL, config.DatabaseReplicaURL = strings.Replace(first, "/"+stack.Database+"?", ","+other.Host+"/"+stack.Database+"?", 1), second
	a, b := apptest.Serve(t, config), apptest.Serve(t, config)
	a.AwaitCacheStatus(t, "/products", "detail=replica")

	for round := 1; round <= 2; round++ { // and back again
		w.OK(w.SwitchOver(t.Context()))
		w.PrimaryURL = w.Primary.URL(stack.Database)
		for _, c := range []*apitest.Client{a, b} {
			stacktest.Eventually(t, "a write", func() bool { return c.Do(t, "PATCH", "/products/1", `{"stock":1}`).Status == 200 })
		}

		// A demoted server that passed for the primary would now give old rows.
		w.OK(w.Replica.PauseReplay(t.Context()))
		w.StartTraffic(testkit.Load{Products: 12, Pace: 5 * time.Millisecond}, a.Client, b.Client).Finish(testkit.NoExcuse, a.Client, b.Client)
		a.Get(t, "/readyz").Want(200, `"primary":"up"`)
		w.OK(w.Replica.ResumeReplay(t.Context()))
		w.AwaitReplica()
	}
}

func TestPlainRoleOnStockPostgresInTransactionMode(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stock)
	w.Exec(`CREATE ROLE plain LOGIN PASSWORD 'plain'; ALTER DATABASE ` + stack.Database + ` OWNER TO plain`)
	w.AwaitReplica()
	plain := func(address string) string { return testkit.WithLogin(t, address, "plain", "plain") }
	config := configOf(w)
	config.DatabaseURL = plain(pooled(w, w.Primary, stack.TransactionMode, w.PrimaryURL))
	config.DatabaseReplicaURL = plain(pooled(w, w.Replica, stack.TransactionMode, w.ReplicaURL))
	config.DatabaseDirectURL = plain(w.PrimaryURL)
	a, b := apptest.Serve(t, config), apptest.Serve(t, config)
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
	time.Sleep(config.NearCacheTTL)
	b.Get(t, "/products/1").Want(200, `"price_minor":7,`)
	b.AwaitBody(t, "/readyz", `"status":"ready"`)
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
