package cdc_test

import (
	"net/url"
	"strings"
	"testing"

	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestTakeoverOfAPermanentSlotNeedsNoPurge(t *testing.T) {
	t.Parallel()
	c, holder := relayed(t)
	standby := c.startRelay(cdc.Standby)
	holder.Close()
	standby.awaitState(cdc.Streaming)
	standby.Close()
	standby.wantPurges()

	c.exec(`UPDATE products SET price_minor = 1 WHERE id = 1`) // while nobody holds the slot
	next := c.startRelay(cdc.Streaming)
	c.awaitRelayed()
	c.wantPrice(1, 1)
	next.wantPurges()
}

func TestSlotIsTemporaryWhereItsWALIsUnbounded(t *testing.T) {
	c, r := relayed(t)
	r.Close()
	c.setServer("max_slot_wal_keep_size", "-1")

	r = c.startRelay(cdc.Streaming)
	r.wantPurges(cdc.NewSlot)
	c.await(c.slotHas("temporary"))
	c.warm(1)
	r.Close()
	c.await("NOT " + c.slotHas("true"))

	c.exec(`UPDATE products SET price_minor = 1`)
	c.startRelay(cdc.Streaming).wantPurges(cdc.NewSlot)
	c.wantPrice(1, 1)
}

func TestRemovedSlotComesBackWithAPurge(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	if err := cdc.Remove(t.Context(), c.db, c.name); err == nil || !strings.Contains(err.Error(), "RELAY=false") {
		t.Fatalf("removing a slot in use gave %v, want the advice to turn the relay off", err)
	}
	r.Close()
	c.exec(`UPDATE products SET price_minor = 1`)
	c.await(c.slotHas("NOT active"))

	for range 2 {
		c.ok(cdc.Remove(t.Context(), c.db, c.name))
	}
	if query[bool](c, `SELECT `+c.slotHas("true")+` OR EXISTS (SELECT FROM pg_publication)`) {
		t.Fatal("the slot or its publication is still there")
	}
	c.wantPrice(1, oldPrice)

	c.startRelay(cdc.Streaming).wantPurges(cdc.NewSlot)
	c.wantPrice(1, 1)
}

func TestRelayMendsItsPublication(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]string{
		"dropped":               `DROP PUBLICATION {}`,
		"dropped and recreated": `DROP PUBLICATION {}; UPDATE products SET stock = 1; CREATE PUBLICATION {} FOR TABLE products`,
		"without the table":     `ALTER PUBLICATION {} DROP TABLE products`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, r := relayed(t)
			c.exec(strings.ReplaceAll(damage, "{}", c.name) + `; UPDATE products SET price_minor = 1`)
			stacktest.Eventually(t, "the new price", func() bool { return c.price(1) == 1 })

			r.awaitState(cdc.Streaming)
			c.awaitRelayed()
			c.warm(1)
			c.exec(`UPDATE products SET price_minor = 2`)
			c.awaitRelayed()
			c.wantPrice(1, 2)
		})
	}
}

// wantOneWarning lets the relay be refused again and again.
func (r *relay) wantOneWarning(cause string) {
	r.t.Helper()
	stacktest.Eventually(r.t, "more bids", func() bool { return r.logged("still refused") >= 2 })
	if n := r.logged("level=WARN"); n != 1 || r.logged("fix=") != 1 || r.logged(cause) == 0 {
		r.t.Fatalf("the relay warned %d times, want once, with a fix and the cause %q", n, cause)
	}
}

func TestRelayWaitsForItsRights(t *testing.T) {
	t.Parallel()
	c := newCatalog(t, stacktest.Shared(t))
	u, err := url.Parse(c.url)
	c.ok(err)
	u.User = url.UserPassword(c.name, c.name)
	c.exec(strings.NewReplacer("{role}", c.name, "{db}", u.Path[1:]).Replace(`
		CREATE ROLE {role} LOGIN PASSWORD '{role}';
		GRANT CREATE ON DATABASE {db} TO {role};
		GRANT ALL ON relay_state TO {role};
		ALTER TABLE products OWNER TO {role}`))

	r := c.startRelayOn(c.connect(u.String()), cdc.Refused)
	r.wantOneWarning("42501")

	c.exec(`ALTER ROLE ` + c.name + ` REPLICATION`)
	r.awaitState(cdc.Streaming)
	c.warm(1)
	c.exec(`UPDATE products SET price_minor = 1`)
	c.awaitRelayed()
	c.wantPrice(1, 1)
}

func TestRelayRefusesToBeASynchronousStandby(t *testing.T) {
	c, r := relayed(t)
	c.setServer("synchronous_standby_names", "FIRST 1 (*)")
	r.awaitState(cdc.Refused)
	c.await(c.slotHas("NOT active"))
	stacktest.Eventually(t, "the cause in the log", func() bool { return r.logged("list the standbys by name") > 0 })
}

func TestRelayLeavesAnotherDatabaseItsSlot(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	r.Close()
	clone := newCatalog(t, stacktest.Shared(t))
	r = c.startRelayOn(clone.db, cdc.Refused)
	r.wantOneWarning("CACHE_PREFIX")

	c.ok(cdc.Remove(t.Context(), clone.db, c.name))
	if !query[bool](c, "SELECT "+c.slotHas("database = current_database()")) {
		t.Error("the clone took or dropped the original's slot")
	}
}
