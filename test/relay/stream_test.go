package relay_test

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/relay"
)

func TestRawSQLReachesReaders(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.warm(4, 5) // as not found

	c.Exec(`UPDATE products SET price_minor = 1 WHERE id = 1`)
	c.Exec(`DELETE FROM products WHERE id = 2`)
	c.Exec(`INSERT INTO products (sku, name, price_minor, currency) VALUES ('4', 'cup', 4, 'USD')`)
	_, err := c.Connect().PgConn().CopyFrom(t.Context(), strings.NewReader("5,jug,5,USD\n"),
		`COPY products (sku, name, price_minor, currency) FROM STDIN (FORMAT csv)`)
	c.OK(err)
	c.Exec(`BEGIN; UPDATE products SET price_minor = 3 WHERE id = 3; ROLLBACK`)
	c.AwaitRelayed()

	if !c.cached(3) {
		t.Error("a product that did not change left the cache")
	}
	for id, price := range map[int]int{1: 1, 2: missing, 3: oldPrice, 4: 4, 5: 5} {
		c.wantPrice(id, price)
	}
	r.wantPurges()
}

func TestRelayWaitsUntilTheCommitIsVisible(t *testing.T) {
	c, _ := relayed(t)

	// A commit that waits for an absent standby is in the log, and not yet visible.
	c.SetServer("synchronous_standby_names", "absent")
	const waiting = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = current_database()`
	release := func() { c.Exec(`SELECT pg_cancel_backend(pid)` + waiting) }
	writer := c.Connect()
	var committed chan error
	// Until the checkpointer has heard of the setting, commits go through.
	stacktest.Eventually(t, "a commit to wait for the standby", func() bool {
		if committed == nil {
			c.AwaitRelayed()
			committed = make(chan error, 1)
			go func(done chan<- error) {
				_, err := writer.Exec(t.Context(), `UPDATE products SET price_minor = price_minor + 1 WHERE id = 1`)
				done <- err
			}(committed)
		}
		select {
		case err := <-committed:
			c.OK(err)
			committed = nil
			return false
		default:
			return testkit.Query[bool](c.World, `SELECT EXISTS (SELECT`+waiting+`)`)
		}
	})
	defer release()

	// The relay is sent the commit. A few reports later, it has done all that it will.
	sender := ` FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = '` + c.slot + `'`
	c.Await(`SELECT sent_lsn >= '` + testkit.Query[string](c.World, `SELECT pg_current_wal_flush_lsn()::text`) + `'` + sender)
	for range 4 {
		c.Await(`SELECT reply_time > '` + testkit.Query[string](c.World, `SELECT now()::text`) + `'` + sender)
	}

	// Redis evicts the entry, and a reader stores the row as the primary still shows it.
	c.OK(c.cache.Purge(t.Context()))
	c.warm(1)
	before := c.price(1)

	release()
	c.OK(<-committed)
	c.AwaitRelayed()
	c.wantPrice(1, before+1)
}

func TestBulkUpdateAfterScriptFlush(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.AddProducts(4, 1500)
	c.AwaitRelayed()
	ids := []int{1, 250, 251, 1000, 1001, 1500} // at the edges of pipelines and batches
	c.warm(ids...)

	c.OK(c.admin.ScriptFlush(t.Context()).Err())
	c.Exec(`UPDATE products SET price_minor = id`)
	c.AwaitRelayed()
	for _, id := range ids {
		c.wantPrice(id, id)
	}
	r.wantPurges()
}

func TestWritesToAnotherTableLeaveNoLag(t *testing.T) {
	c, r := relayed(t)
	const nearZero = 64 << 10
	c.Exec(`CREATE TABLE other AS SELECT repeat('x', 1000) FROM generate_series(1, 2000)`)
	c.AwaitRelayed()
	stacktest.Eventually(t, "the slot to let go of the WAL", func() bool {
		c.Exec(`CHECKPOINT`) // Postgres would else take 15 s to note a new place to restart from.
		lag := r.Status().Lag
		return lag != nil && lag.Unconfirmed < nearZero && lag.Retained < nearZero
	})
}

func TestReplicaIdentityFull(t *testing.T) {
	t.Parallel()
	c := newCatalog(testkit.New(t))
	// Dropping a column moves version, and the description is stored out of line, which an update does not send.
	c.Exec(`ALTER TABLE products REPLICA IDENTITY FULL, DROP COLUMN images`)
	c.Exec(`UPDATE products SET description = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 1000) AS i)`)
	r := c.startRelay(relay.Streaming)
	r.wantPurges(relay.NewRedisMaster, relay.NewSlot)
	c.warm(1, 2)

	c.Exec(`UPDATE products SET price_minor = 1 WHERE id = 1; DELETE FROM products WHERE id = 2`)
	c.AwaitRelayed()
	c.wantPrice(1, 1)
	c.wantPrice(2, missing)
	c.warm(1) // A misread version would leave a floor that refuses the row.
	r.wantPurges()
}

func TestReplicationRoleKeepsVersionsAndSearchInStep(t *testing.T) {
	t.Parallel()
	c, _ := relayed(t)
	c.Exec(`
		SET session_replication_role = replica;
		UPDATE products SET name = 'jug', price_minor = 1 WHERE id = 1;
		DELETE FROM products WHERE id = 2;
		INSERT INTO product_search VALUES (10, 'FROM A DUMP', '10');
		INSERT INTO products (id, sku, name, price_minor, currency) OVERRIDING SYSTEM VALUE VALUES (10, '10', 'cup', 4, 'USD');
		INSERT INTO products (sku, name, price_minor, currency) VALUES ('11', 'pot', 4, 'USD')`)
	c.AwaitRelayed()
	c.wantPrice(1, 1)
	got := testkit.Query[string](c.World, `
		SELECT string_agg(concat_ws(' ', id, version, s.name), ', ' ORDER BY id) FROM products FULL JOIN product_search s USING (id)`)
	if want := "1 2 JUG, 3 1 MUG, 10 1 CUP, 11 1 POT"; got != want {
		t.Errorf("ids, versions and searchable names are %q, want %q", got, want)
	}
}
