package cdc_test

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestTruncatePurgesAndTheRelayGoesOn(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.exec(`TRUNCATE products`)
	r.wantPurges(cdc.Truncate)
	c.wantPrice(1, missing)

	c.warm(4)
	c.exec(`INSERT INTO products (sku, name, price_minor, currency) VALUES ('4', 'cup', 4, 'USD')`)
	c.awaitRelayed()
	c.wantPrice(4, 4)
	r.wantPurges()
}

func TestLargeTransactionPurgesOnce(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	// Product 1 comes after the point at which the relay stops counting rows.
	c.exec(`
		SET LOCAL session_replication_role = replica; -- spares the search index
		INSERT INTO products (sku, name, price_minor, currency) SELECT i, 'a', 1, 'USD' FROM generate_series(4, 51000) AS i;
		UPDATE products SET price_minor = 1, version = 2 WHERE id = 1`)
	c.awaitRelayed()
	r.wantPurges(cdc.LargeTransaction)
	c.wantPrice(1, 1)
}

func TestOwedPurgeOutlivesItsRelay(t *testing.T) {
	t.Parallel()
	c, first := relayed(t)
	c.ok(c.admin.ACLSetUser(t.Context(), c.name, "-@scripting", "-scan").Err())
	c.exec(`UPDATE products SET price_minor = 1 WHERE id = 1`)
	c.awaitRelayed() // It has given up on Redis, rather than hold WAL.
	first.Close()
	c.wantPrice(1, oldPrice)

	c.ok(c.admin.ACLSetUser(t.Context(), c.name, "+@all").Err())
	c.startRelay(cdc.Streaming).wantPurges(cdc.RedisUnreachable)
	c.wantPrice(1, 1)
}

func TestNewRedisMasterPurges(t *testing.T) {
	c, r := relayed(t)
	becomeNewMaster := func() { c.ok(c.admin.Do(t.Context(), "DEBUG", "CHANGE-REPL-ID").Err()) }
	becomeNewMaster()
	r.wantPurges(cdc.NewRedisMaster)
	if c.cached(1) {
		t.Error("the purge left an entry")
	}

	r.Close()
	becomeNewMaster() // while no relay watches
	c.startRelay(cdc.Streaming).wantPurges(cdc.NewRedisMaster)
}

// Without logical replication there is no slot, whose loss would purge as well.
func TestNewTimelinePurgesEvenWithoutASlot(t *testing.T) {
	t.Parallel()
	servers := stacktest.New(t, stack.Options{PostgresSettings: map[string]string{"wal_level": "replica"}})
	primary := servers.Primary.Addr()
	c := openCatalog(t, servers, strings.Replace(servers.Primary.URL(stack.Database), primary, primary+","+servers.Replica.Addr(), 1))
	r := c.startRelay(cdc.Refused)
	r.wantPurges(cdc.NewRedisMaster)
	r.wantOneWarning("wal_level is not logical")

	c.ok(servers.CatchUp(t.Context()))
	c.ok(servers.Replica.CutStreaming(t.Context()))
	c.exec(`UPDATE products SET price_minor = 1 WHERE id = 1`)
	c.warm(1)
	c.ok(servers.Primary.Kill())
	c.ok(servers.Replica.Promote(t.Context()))

	r.wantPurges(cdc.NewTimeline)
	c.db.Primary.Reset()
	c.wantPrice(1, oldPrice)
}
