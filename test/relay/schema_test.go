package relay_test

import (
	"errors"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/relay"
)

// Each damage hides the change of price that follows it, or changes prices without writing their rows to the WAL.
func TestWhatTheWALDoesNotShowBringsAPurge(t *testing.T) {
	t.Parallel()
	const reprice = `; UPDATE products SET price = 200 WHERE id = 1; `
	for name, damage := range map[string]string{
		"a rewrite":              `ALTER TABLE products ALTER price TYPE int USING price * 2`,
		"a column replaced":      `ALTER TABLE products RENAME price TO cost; ALTER TABLE products ADD price int DEFAULT 200`,
		"a table swapped":        `CREATE TABLE next (LIKE products INCLUDING ALL); INSERT INTO next SELECT id, sku, 200 FROM products; ALTER TABLE products RENAME TO old; ALTER TABLE next RENAME TO products`,
		"no publication":         `DROP PUBLICATION {}` + reprice,
		"a gap in it":            `DROP PUBLICATION {}` + reprice + `CREATE PUBLICATION {} FOR TABLE products`,
		"a table left out":       `ALTER PUBLICATION {} DROP TABLE products` + reprice,
		"only inserts for a bit": `ALTER PUBLICATION {} SET (publish = 'insert')` + reprice + `ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate')`,
		"a row filter":           `ALTER PUBLICATION {} SET TABLE products WHERE (id > 3)` + reprice,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := listenToProducts(t)
			l.Exec(strings.ReplaceAll(damage, "{}", l.slot))
			l.wantPurges(relay.NewSlot)
			l.wantRelaying()
		})
	}
}

// The relay must not alter a user's table. It says what to run, and recovers.
func TestALostReplicaIdentityIsReportedAndStopsNoWrites(t *testing.T) {
	t.Parallel()
	for damage, complaint := range map[string]string{
		`REPLICA IDENTITY USING INDEX products_sku_key`: `the replica identity of products lacks "id"`,
		`REPLICA IDENTITY NOTHING`:                      "products has no replica identity",
	} {
		t.Run(damage, func(t *testing.T) {
			t.Parallel()
			l := listenToProducts(t)
			l.Exec(`ALTER TABLE products ` + damage)
			l.awaitComplaint(relay.Refused, complaint)
			flaw, _ := errors.AsType[*relay.SetupError](l.relay.Status().Err)

			// Postgres refuses writes to a published table that has no identity.
			l.Await(`NOT EXISTS (SELECT FROM pg_publication)`)
			l.Exec(`DELETE FROM products WHERE id = 1`)
			_, cure, _ := strings.Cut(flaw.Cure, "ALTER")
			l.Exec("ALTER" + cure)
			l.wantPurges(relay.NewSlot)
			l.wantRelaying()
		})
	}
}

func TestDeleteWithoutItsKeyPurges(t *testing.T) {
	t.Parallel()
	l := listenToProducts(t)
	l.Exec(`
		ALTER TABLE products REPLICA IDENTITY USING INDEX products_sku_key;
		DELETE FROM products WHERE id = 1;
		ALTER TABLE products REPLICA IDENTITY DEFAULT`)
	l.wantPurges(relay.Unreadable)
}

// A purge at the moment of publishing would come before this commit.
func TestTheFirstPurgeOutwaitsAWriterThatThePublicationMissed(t *testing.T) {
	l := newListener(testkit.New(t), products, byID)
	writer := l.Connect()
	_, err := writer.Exec(t.Context(), `BEGIN; UPDATE products SET price = 200 WHERE id = 1`)
	l.OK(err)

	started := make(chan *relay.Relay, 1)
	go func() {
		r, _ := relay.Start(t.Context(), l.options)
		started <- r
	}()
	l.Await(`EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')`)
	if len(started) > 0 {
		t.Error("the relay has started before the writer's commit")
	}
	_, err = writer.Exec(t.Context(), `COMMIT`)
	l.OK(err)
	r := <-started
	defer r.Close()
	if n := r.Status().Purges[relay.NewSlot]; n != 1 {
		t.Errorf("the start made %d purges for its slot, want 1", n)
	}
}
