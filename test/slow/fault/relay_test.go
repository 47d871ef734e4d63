//go:build slow

package fault

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestRawSQL(t *testing.T) {
	w := newWorld(t, stack.Options{})
	rounds := 10
	if *measuring {
		rounds = 250
	}
	w.insert(products+1, products+rounds)
	w.awaitRelayed()
	traffic := w.startTraffic(w.both()...)
	conn := w.connect()
	defer conn.Close(t.Context())

	// Each change is timed from before its statement, until the instance without the relay shows it.
	var delays []time.Duration
	change := func(id, from, to int, sql, input string) {
		w.standby.awaitHit(id, from)
		start := time.Now()
		if input == "" {
			w.ok(conn.PgConn().Exec(t.Context(), sql).Close())
		} else {
			_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(input), sql)
			w.ok(err)
		}
		w.standby.awaitPrice(id, to)
		delays = append(delays, time.Since(start))
	}
	for round := range rounds {
		old, inserted, copied := products+1+round, 1000+2*round, 1001+2*round
		change(old, oldPrice, newPrice, fmt.Sprintf(`UPDATE products SET price_minor = %d WHERE id = %d`, newPrice, old), "")
		change(old, newPrice, notFound, fmt.Sprintf(`DELETE FROM products WHERE id = %d`, old), "")
		change(inserted, notFound, newPrice, fmt.Sprintf(`INSERT INTO products (id, sku, name, price_minor, currency)
			OVERRIDING SYSTEM VALUE VALUES (%d, '%[1]d', 'cup', %d, 'USD')`, inserted, newPrice), "")
		change(copied, notFound, newPrice, `COPY products (id, sku, name, price_minor, currency) FROM STDIN (FORMAT csv)`,
			fmt.Sprintf("%d,%[1]d,jug,%d,USD\n", copied, newPrice))
	}
	slices.Sort(delays)
	timeFigure(t, fmt.Sprintf("one row, median of %d", len(delays)), delays[len(delays)/2])
	timeFigure(t, "one row, p99", delays[len(delays)*99/100])
	traffic.finish(noExcuse, w.both()...)

	delays = nil
	change(1, oldPrice, notFound, `TRUNCATE products`, "")
	timeFigure(t, "TRUNCATE", delays[0])
}

func TestWriterKilledAfterItsCommit(t *testing.T) {
	for _, name := range []string{"standby", "holder"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{})
			writer, survivor := w.standby, w.holder
			if name == "holder" {
				writer, survivor = survivor, writer
			}
			// The write stops inside its COMMIT, which Postgres finishes even if the client has died.
			w.exec(`
				CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
				CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON products INITIALLY DEFERRED
				FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION gate()`)
			traffic := w.startTraffic(survivor)
			release := w.lock(`SELECT pg_advisory_xact_lock(1)`)
			answered := make(chan answer, 1)
			go func() { answered <- writer.patch(1, newPrice) }()
			w.await(`EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)`)
			writer.signal(syscall.SIGKILL)
			writer.want(0, <-answered)
			survivor.awaitHit(1, oldPrice)

			start := time.Now()
			release()
			survivor.awaitPrice(1, newPrice)
			timeFigure(t, "right again", time.Since(start))
			traffic.finish(noExcuse, survivor)
		})
	}
}

func TestRelayInstance(t *testing.T) {
	for _, c := range []struct {
		name, walLimit string
		signal         syscall.Signal
	}{
		{"killed", "1GB", syscall.SIGKILL},
		{"frozen", "1GB", syscall.SIGSTOP},
		{"killed, temporary slot", "-1", syscall.SIGKILL},
		{"frozen, temporary slot", "-1", syscall.SIGSTOP},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, stack.Options{NoReplica: true, PostgresSettings: map[string]string{"max_slot_wal_keep_size": c.walLimit}})
			traffic := w.startTraffic(w.standby)
			start := time.Now()
			w.holder.signal(c.signal)
			w.repriceBySQL(1)
			w.awaitQuiet(newPrice, w.standby)
			timeFigure(t, "right again", time.Since(start))

			if c.signal == syscall.SIGSTOP {
				w.holder.signal(syscall.SIGCONT)
				w.holder.awaitReadiness(`"relay":"standby"`)
				w.awaitQuiet(newPrice, w.holder)
			}
			traffic.finish(noExcuse, w.standby)
		})
	}
}

func TestSlot(t *testing.T) {
	for _, c := range []struct {
		name    string
		destroy func(*world)
	}{
		{"dropped", func(w *world) { w.exec("SELECT " + slot("pg_drop_replication_slot(slot_name)")) }},
		{"lost", func(w *world) {
			stacktest.Eventually(w, "the slot to pass max_slot_wal_keep_size", func() bool {
				w.exec(`SELECT pg_logical_emit_message(false, '', ''); SELECT pg_switch_wal(); CHECKPOINT`)
				return query[bool](w, "SELECT "+slot("wal_status = 'lost'"))
			})
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, stack.Options{NoReplica: true, PostgresSettings: map[string]string{"max_slot_wal_keep_size": "32MB"}})
			// With both instances frozen, the change goes down with the slot.
			for _, instance := range w.both() {
				instance.signal(syscall.SIGSTOP)
			}
			w.exec("SELECT pg_terminate_backend(" + slot("active_pid") + ")")
			w.await(slot("NOT active"))
			w.repriceBySQL(1)
			c.destroy(w)
			for _, instance := range w.both() {
				instance.signal(syscall.SIGCONT)
			}
			timeFigure(t, "right again", w.awaitQuiet(newPrice, w.both()...))
			w.startTraffic(w.both()...).finish(noExcuse, w.both()...)
			w.awaitRelayed()
		})
	}
}

func TestBulkUpdate(t *testing.T) {
	const memoryLimit = 150e6
	rows, cached := 100_000, 2000 // twice what the relay takes one by one
	if *measuring {
		rows, cached = 500_000, 100_000
	}
	w := newWorld(t, stack.Options{NoReplica: true})
	w.exec(`ALTER TABLE products SET (autovacuum_enabled = false)`)
	w.insert(products+1, rows+products)
	w.awaitRelayed()

	// Rows from all over the table are cached, so that the purge has work to do.
	var batches []string
	for first := 0; first < cached; first += 100 {
		var ids []string
		for i := range 100 {
			ids = append(ids, fmt.Sprint(rows+products-(first+i)*(rows/cached)))
		}
		batches = append(batches, "/products?ids="+strings.Join(ids, ","))
		w.standby.want(200, w.standby.get(batches[len(batches)-1]))
	}
	w.standby.awaitHit(rows+products, oldPrice)
	traffic := w.startTraffic(w.both()...)

	w.exec(fmt.Sprintf(`UPDATE products SET price_minor = %d WHERE id > %d`, newPrice, products))
	committed, end := time.Now(), query[string](w, "SELECT pg_current_wal_flush_lsn()::text")
	var resident float64
	var purged time.Duration
	const purges = `shelflife_relay_purges_total{cause="large_transaction"}`
	stacktest.Eventually(t, "the relay to get past the update", func() bool {
		time.Sleep(50 * time.Millisecond)
		resident = max(resident, w.holder.metric("process_resident_memory_bytes"))
		if purged == 0 && w.holder.metric(purges) == 2 { // The first was for the insert.
			purged = time.Since(committed)
		}
		return purged > 0 && query[bool](w, "SELECT "+slot("confirmed_flush_lsn >= '"+end+"'"))
	})
	timeFigure(t, "right after the commit", purged)
	timeFigure(t, "relay caught up", time.Since(committed))
	figure(t, "relay's peak RSS", fmt.Sprintf("%.0f MB", resident/1e6))

	for _, batch := range batches {
		if n := strings.Count(w.standby.get(batch).body, fmt.Sprintf(`"price_minor":%d,`, newPrice)); n != 100 {
			t.Fatalf("%d of a batch of 100 products have the new price", n)
		}
	}
	// Unlike the resident size, this never falls, and leaves out the race detector's own memory.
	if taken := w.holder.metric("go_memstats_sys_bytes"); taken > memoryLimit {
		t.Errorf("the relay's instance took %.0f MB", taken/1e6)
	}
	traffic.finish(noExcuse, w.both()...)
}
