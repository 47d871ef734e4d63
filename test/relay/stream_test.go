package relay_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/relay"
)

func TestCopyRollbackAndTruncate(t *testing.T) {
	t.Parallel()
	l := listenToProducts(t)
	_, err := l.Connect().PgConn().CopyFrom(t.Context(), strings.NewReader("5,jug,5\n"), `COPY products FROM STDIN (FORMAT csv)`)
	l.OK(err)
	l.want(`BEGIN; UPDATE products SET price = 3 WHERE id = 3; ROLLBACK`, "price:5")
	l.Exec(`TRUNCATE products`)
	l.wantPurges(relay.Truncate)
	l.want(`INSERT INTO products VALUES (4, 'cup', 4)`, "price:4")
	l.wantPurges()
}

func TestVersionsAndDeletes(t *testing.T) {
	t.Parallel()
	// Dropping a column moves version, and the note is stored out of line, which an update does not send.
	l := listen(t, `
		CREATE TABLE pages (id int PRIMARY KEY, gone int, note text, version int);
		ALTER TABLE pages REPLICA IDENTITY FULL, DROP COLUMN gone, ALTER note SET STORAGE EXTERNAL;
		INSERT INTO pages VALUES (1, repeat('x', 5000), 1), (2, '', 1)`,
		relay.Streaming, []relay.Table{{Name: "pages", Keyspace: "page", Columns: []string{"id"}, Version: "version"}})
	l.want(`UPDATE pages SET version = 7 WHERE id = 1; DELETE FROM pages WHERE id = 2`, "page:1@7", "page:2!")
}

func TestLargeTransactionsStayBounded(t *testing.T) {
	t.Parallel()
	l := listen(t, `CREATE TABLE seats (id int); ALTER TABLE seats REPLICA IDENTITY FULL`, relay.Streaming, from("seat", "seats", "id"))
	l.want(`INSERT INTO seats SELECT i % 2 FROM generate_series(1, 3000) AS i`, "seat:0", "seat:1")
	l.Exec(`INSERT INTO seats SELECT generate_series(1, 60000)`)
	l.wantPurges(relay.LargeTransaction)
	l.AwaitRelayed()
	if keys := l.sink.take(); len(keys) >= 50_000 || l.sink.largest > 1000 {
		t.Errorf("%d keys came, in batches of up to %d", len(keys), l.sink.largest)
	}
}

func TestASinkThatStaysDownGetsAPurgeAndCostsNoWAL(t *testing.T) {
	t.Parallel()
	l := listenToProducts(t)
	l.sink.down.Store(true)
	l.Exec(`UPDATE products SET price = 1 WHERE id = 1`)
	l.awaitState(relay.Connecting) // It has let go of the slot.
	l.sink.down.Store(false)
	l.wantPurges(relay.NewSlot)
	l.wantRelaying()
}

func TestRelayWaitsUntilTheCommitIsVisible(t *testing.T) {
	l := listenToProducts(t)

	// A commit that waits for an absent standby is in the WAL, and not yet visible.
	l.SetServer("synchronous_standby_names", "absent")
	const waiting = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = current_database()`
	release := func() { l.Exec(`SELECT pg_cancel_backend(pid)` + waiting) }
	writer := l.Connect()
	var committed chan error
	// Until the checkpointer has heard of the setting, commits go through.
	stacktest.Eventually(t, "a commit to wait for the standby", func() bool {
		if committed == nil {
			l.AwaitRelayed()
			l.sink.take()
			committed = make(chan error, 1)
			go func(done chan<- error) {
				_, err := writer.Exec(t.Context(), `UPDATE products SET price = price + 1 WHERE id = 1`)
				done <- err
			}(committed)
		}
		select {
		case err := <-committed:
			l.OK(err)
			committed = nil
			return false
		default:
			return testkit.Query[bool](l.World, `SELECT EXISTS (SELECT`+waiting+`)`)
		}
	})
	defer release()

	// The relay is sent the commit. A few reports later, it has done all that it will.
	sender := ` FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = '` + l.slot + `'`
	l.Await(`SELECT sent_lsn >= '` + testkit.Query[string](l.World, `SELECT pg_current_wal_flush_lsn()::text`) + `'` + sender)
	for range 4 {
		l.Await(`SELECT reply_time > '` + testkit.Query[string](l.World, `SELECT now()::text`) + `'` + sender)
	}
	early := l.sink.take()

	release()
	l.OK(<-committed)
	l.AwaitRelayed()
	if late := l.sink.take(); early != nil || !slices.Equal(late, []string{"price:1"}) {
		t.Errorf("%q came before the commit showed, and %q after", early, late)
	}
}

func TestWritesToAnotherTableLeaveNoLag(t *testing.T) {
	l := listenToProducts(t)
	const nearZero = 64 << 10
	l.want(`CREATE TABLE other AS SELECT repeat('x', 1000) FROM generate_series(1, 2000)`)
	stacktest.Eventually(t, "the slot to let go of the WAL", func() bool {
		l.Exec(`CHECKPOINT`) // Postgres would else take 15 s to note a new place to restart from.
		lag := l.relay.Status().Lag
		return lag != nil && lag.Unconfirmed < nearZero && lag.Retained < nearZero
	})
}
