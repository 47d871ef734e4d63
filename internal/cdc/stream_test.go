package cdc_test

import (
	"context"
	"strings"
	"testing"

	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestRawSQLReachesReaders(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.warm(4, 5) // as not found

	c.exec(`UPDATE products SET price_minor = 1 WHERE id = 1`)
	c.exec(`DELETE FROM products WHERE id = 2`)
	c.exec(`INSERT INTO products (sku, name, price_minor, currency) VALUES ('4', 'cup', 4, 'USD')`)
	conn, err := c.db.Primary.Acquire(t.Context())
	c.ok(err)
	defer conn.Release()
	_, err = conn.Conn().PgConn().CopyFrom(t.Context(), strings.NewReader("5,jug,5,USD\n"),
		`COPY products (sku, name, price_minor, currency) FROM STDIN (FORMAT csv)`)
	c.ok(err)
	c.exec(`BEGIN; UPDATE products SET price_minor = 3 WHERE id = 3; ROLLBACK`)
	c.awaitRelayed()

	if !c.cached(3) {
		t.Error("a product that did not change left the cache")
	}
	for id, price := range map[int64]int64{1: 1, 2: missing, 3: oldPrice, 4: 4, 5: 5} {
		c.wantPrice(id, price)
	}
	r.wantPurges()
}

func TestRelayWaitsUntilTheCommitIsVisible(t *testing.T) {
	c, _ := relayed(t)

	// A commit that waits for an absent standby is in the log, and not yet visible.
	c.setServer("synchronous_standby_names", "absent")
	const waiting = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = current_database()`
	release := func() {
		_, err := c.db.Primary.Exec(context.Background(), `SELECT pg_cancel_backend(pid)`+waiting)
		c.ok(err)
	}
	var committed chan error
	// Until the checkpointer has heard of the setting, commits go through.
	stacktest.Eventually(t, "a commit to wait for the standby", func() bool {
		if committed == nil {
			c.awaitRelayed()
			committed = make(chan error, 1)
			go func(done chan<- error) {
				_, err := c.db.Primary.Exec(t.Context(), `UPDATE products SET price_minor = price_minor + 1 WHERE id = 1`)
				done <- err
			}(committed)
		}
		select {
		case err := <-committed:
			c.ok(err)
			committed = nil
			return false
		default:
			return query[bool](c, `SELECT EXISTS (SELECT`+waiting+`)`)
		}
	})
	defer release()

	// The relay is sent the commit. A few reports later, it has done all that it will.
	sender := ` FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = '` + c.name + `'`
	c.await(`sent_lsn >= '` + query[string](c, `SELECT pg_current_wal_flush_lsn()::text`) + `'` + sender)
	for range 4 {
		c.await(`reply_time > '` + query[string](c, `SELECT now()::text`) + `'` + sender)
	}

	// Redis evicts the entry, and a reader stores the row as the primary still shows it.
	c.ok(c.cache.Purge(t.Context()))
	c.warm(1)
	before := c.price(1)

	release()
	c.ok(<-committed)
	c.awaitRelayed()
	c.wantPrice(1, before+1)
}

func TestBulkUpdateAfterScriptFlush(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.exec(`INSERT INTO products (sku, name, price_minor, currency) SELECT i, 'a', 100, 'USD' FROM generate_series(4, 1500) AS i`)
	c.awaitRelayed()
	ids := []int64{1, 250, 251, 1000, 1001, 1500} // at the edges of pipelines and batches
	c.warm(ids...)

	c.ok(c.admin.ScriptFlush(t.Context()).Err())
	c.exec(`UPDATE products SET price_minor = id`)
	c.awaitRelayed()
	for _, id := range ids {
		c.wantPrice(id, id)
	}
	r.wantPurges()
}

func TestWritesToAnotherTableLeaveNoLag(t *testing.T) {
	c, r := relayed(t)
	const nearZero = 64 << 10
	c.exec(`CREATE TABLE other AS SELECT repeat('x', 1000) FROM generate_series(1, 2000)`)
	c.awaitRelayed()
	stacktest.Eventually(t, "the slot to let go of the WAL", func() bool {
		c.exec(`CHECKPOINT`) // Postgres would else take 15 s to note a new place to restart from.
		lag, err := r.Lag(t.Context())
		c.ok(err)
		return lag.Unconfirmed < nearZero && lag.Retained < nearZero
	})
}

func TestReplicaIdentityFull(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	// Dropping a column moves version, and the description is stored out of line, which an update does not send.
	c.exec(`ALTER TABLE products REPLICA IDENTITY FULL, DROP COLUMN category, ADD COLUMN category text NOT NULL DEFAULT ''`)
	c.exec(`UPDATE products SET description = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 1000) AS i)`)
	c.awaitRelayed()
	c.warm(1, 2)

	c.exec(`UPDATE products SET price_minor = 1 WHERE id = 1; DELETE FROM products WHERE id = 2`)
	c.awaitRelayed()
	c.wantPrice(1, 1)
	c.wantPrice(2, missing)
	c.warm(1) // A misread version would leave a floor that refuses the row.
	r.wantPurges()
}

func TestRelayGoesOnWhileRequestsHoldEveryConnection(t *testing.T) {
	t.Parallel()
	c := newCatalog(t, stacktest.Shared(t))
	busy := c.connect(c.url + "&pool_max_conns=1")
	conn, err := busy.Primary.Acquire(t.Context())
	c.ok(err)
	defer conn.Release()

	c.startRelayOn(busy, cdc.Streaming)
	c.warm(1)
	c.exec(`UPDATE products SET price_minor = 1`)
	c.awaitRelayed()
	c.wantPrice(1, 1)
}
