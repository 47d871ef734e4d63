//go:build slow

package restore_test

import (
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/migrations"
)

const (
	addProduct = `INSERT INTO products (sku, name, price_minor, currency) VALUES (gen_random_uuid(), 'mug', 1, 'USD') RETURNING id`
	sellOne    = `UPDATE products SET stock = stock + 1 WHERE id = 1 RETURNING version`
)

// bareCatalog has product 1, and no instance.
func bareCatalog(t *testing.T, opts stack.Options) *testkit.World {
	t.Parallel()
	w := testkit.Private(t, opts)
	w.OK(migrations.Up(t.Context(), w.PrimaryURL))
	w.Exec(addProduct)
	return w
}

// killBackend kills the process behind a connection of its own, and waits until the server has recovered.
func killBackend(w *testkit.World) {
	w.Exec(`CREATE UNLOGGED TABLE IF NOT EXISTS canary (); INSERT INTO canary DEFAULT VALUES`)
	w.OK(syscall.Kill(int(w.Connect().PgConn().PID()), syscall.SIGKILL))
	stacktest.Eventually(w, "recovery", func() (recovered bool) {
		err := w.Primary.Session(w.Context(), stack.Database, func(conn *pgx.Conn) error {
			return conn.QueryRow(w.Context(), `SELECT NOT EXISTS (SELECT FROM canary)`).Scan(&recovered)
		})
		return err == nil && recovered
	})
}

func TestIDsAndVersionsGoOnAfterABackendIsKilled(t *testing.T) {
	w := bareCatalog(t, stack.Options{NoReplica: true})
	restart := func(w *testkit.World) {
		w.OK(w.Primary.Stop())
		w.OK(w.Primary.Start(t.Context()))
	}
	last := int64(1)
	for i, fault := range []func(*testkit.World){killBackend, killBackend, restart, killBackend} {
		fault(w)
		// Recovery skips the values that a sequence had set aside, 32 at most.
		id, version := testkit.Query[int64](w, addProduct), testkit.Query[int](w, sellOne)
		if id > last+33 || version != i+2 {
			t.Fatalf("after fault %d, id %d follows %d, and the version is %d", i, id, last, version)
		}
		last = id
	}
}

func TestAKilledBackendLosesNoAsynchronousWrite(t *testing.T) {
	w := bareCatalog(t, stack.Options{NoReplica: true, PostgresSettings: map[string]string{"synchronous_commit": "off", "wal_writer_delay": "10s"}})
	w.Exec(`CREATE UNLOGGED TABLE canary (); CHECKPOINT`)
	seen := testkit.Query[int](w, sellOne)
	killBackend(w)
	if next := testkit.Query[int](w, sellOne); next != seen+1 {
		t.Errorf("version %d follows version %d", next, seen)
	}
}

func TestALoadThatAFailoverLostRepeatsNoVersion(t *testing.T) {
	w := bareCatalog(t, stack.Options{})
	// One id is near the sequence, and the other beyond where that jumps to.
	const load = `WITH loaded AS (
		INSERT INTO products (id, sku, name, price_minor, currency) OVERRIDING SYSTEM VALUE
		SELECT id, id, 'cup', 1, 'USD' FROM unnest('{2, 9000000000000000}'::bigint[]) AS id RETURNING version)
		SELECT min(version) FROM loaded`
	w.AwaitReplica()
	w.OK(w.Replica.CutStreaming(t.Context()))
	lost := testkit.Query[int64](w, load)
	w.OK(w.Primary.Kill())
	w.OK(w.Replica.Promote(t.Context()))
	w.PrimaryURL = w.ReplicaURL
	if version := testkit.Query[int64](w, load); version <= lost {
		t.Errorf("the load has version %d, and the lost one had %d", version, lost)
	}
}
