package relay_test

import (
	"errors"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/relay"
)

// Each damage hides the change of price that follows it, or changes the price without logging a row.
func TestRelayHeals(t *testing.T) {
	t.Parallel()
	const reprice = `; UPDATE products SET price_minor = 200 WHERE id = 1; `
	for name, damage := range map[string]string{
		"a rewrite":              `ALTER TABLE products ALTER price_minor TYPE bigint USING price_minor * 2`,
		"a column replaced":      `ALTER TABLE products RENAME price_minor TO cost; ALTER TABLE products ADD price_minor bigint DEFAULT 200`,
		"no publication":         `DROP PUBLICATION {}` + reprice,
		"a gap in it":            `DROP PUBLICATION {}` + reprice + `CREATE PUBLICATION {} FOR TABLE products`,
		"a table left out":       `ALTER PUBLICATION {} DROP TABLE products` + reprice,
		"only inserts":           `ALTER PUBLICATION {} SET (publish = 'insert')` + reprice,
		"only inserts for a bit": `ALTER PUBLICATION {} SET (publish = 'insert')` + reprice + `ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate')`,
		"a row filter":           `ALTER PUBLICATION {} SET TABLE products WHERE (id > 3)` + reprice,
		"a column list":          `ALTER PUBLICATION {} SET TABLE products (name), catalog; ALTER PUBLICATION {} SET (publish = 'insert')` + reprice,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, r := relayed(t)
			c.Exec(strings.ReplaceAll(damage, "{}", c.slot))
			c.awaitPrice(1, 200)
			c.wantRelaying(r)
		})
	}
}

func TestRelayMendsWhatWasDamagedWhileItWasAway(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	r.Close()
	c.Exec(`
		ALTER TABLE products ALTER price_minor TYPE bigint USING price_minor * 2;
		ALTER PUBLICATION ` + c.slot + ` DROP TABLE products;
		ALTER PUBLICATION ` + c.slot + ` ADD TABLE products`)
	c.startRelay(relay.Streaming).wantPurges(relay.SchemaChange, relay.NewSlot)
	c.wantPrice(1, 200)
}

// A purge at the moment of mending would come before this commit.
func TestMendingOutwaitsAWriterThatThePublicationMissed(t *testing.T) {
	c, r := relayed(t) // Not parallel: the open transaction would hold up every test's new slot.
	r.Close()
	c.Exec(`ALTER PUBLICATION ` + c.slot + ` SET (publish = 'insert')`)
	writer := c.Connect()
	_, err := writer.Exec(t.Context(), `BEGIN; UPDATE products SET price_minor = 200 WHERE id = 1`)
	c.OK(err)

	started := make(chan *relay.Relay)
	go func() {
		next, _ := relay.Start(t.Context(), c.options)
		started <- next
	}()
	c.Await(`EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')`)
	c.warm(1)
	_, err = writer.Exec(t.Context(), `COMMIT`)
	c.OK(err)
	t.Cleanup((<-started).Close)
	c.wantPrice(1, 200)
}

func TestTableSwappedByRename(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.Exec(`
		CREATE TABLE repriced (LIKE products INCLUDING ALL);
		INSERT INTO repriced OVERRIDING SYSTEM VALUE SELECT * FROM products;
		UPDATE repriced SET price_minor = 200;
		ALTER TABLE products RENAME TO retired;
		ALTER TABLE repriced RENAME TO products`)
	c.awaitPrice(1, 200)
	r.awaitPurges(relay.NewSlot, 2)
	r.awaitComplaint(relay.Blind, `products lacks the trigger "raise_version"`) // LIKE copies none.
	if got := testkit.Query[string](c.World, `SELECT string_agg(tablename, ',') FROM pg_publication_tables`); got != "products" {
		t.Errorf("the publication has %s, want only products", got)
	}
	c.warm(1)
	c.Exec(`UPDATE products SET price_minor = 300`)
	c.awaitPrice(1, 300)
}

// The relay must not alter a user's table. It says what to run, goes on with what it can, and recovers.
func TestRelaySaysWhatItCannotHeal(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ damage, complaint string }{
		"an identity without the key": {`REPLICA IDENTITY USING INDEX products_sku_key`, `the replica identity of products lacks "id"`},
		"no identity":                 {`REPLICA IDENTITY NOTHING`, "products has no replica identity"},
		"a disabled trigger":          {`DISABLE TRIGGER raise_version`, `"raise_version" on products does not fire in every session`},
		"a trigger enabled plainly":   {`ENABLE TRIGGER search_delete`, `"search_delete" on products does not fire in every session`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, holder := relayed(t)
			standby := c.startRelay(relay.Standby)
			c.Exec(`ALTER TABLE products ` + test.damage)
			holder.awaitComplaint(relay.Blind, test.complaint)
			standby.awaitComplaint(relay.Blind, test.complaint)
			flaw, _ := errors.AsType[*relay.SetupError](standby.Status().Err)
			standby.Close()

			// Postgres refuses writes to a published table that has no identity.
			c.Await(`(SELECT relreplident <> 'n' FROM pg_class WHERE relname = 'products') OR NOT EXISTS (SELECT FROM pg_publication_rel)`)
			c.price(1)
			c.Exec(`DELETE FROM products WHERE id = 1`)
			_, cure, _ := strings.Cut(flaw.Cure, "ALTER")
			c.Exec("ALTER" + cure)
			c.awaitPrice(1, missing)
			c.wantRelaying(holder)
		})
	}
}

func TestDeleteWithoutItsKeyPurges(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.Exec(`
		ALTER TABLE products REPLICA IDENTITY USING INDEX products_sku_key;
		DELETE FROM products WHERE id = 1;
		ALTER TABLE products REPLICA IDENTITY DEFAULT`)
	r.wantPurges(relay.Unreadable)
	c.wantPrice(1, missing)
}
