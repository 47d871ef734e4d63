//go:build slow

package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestInstancesWithOtherSettings(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	other, err := w.Redis.AddServer(t.Context())
	w.OK(err)
	otherRedis := "REDIS_URL=" + strings.Replace(w.Redis.URL(), w.Redis.Nodes()[0].Addr(), other.Addr(), 1)

	for _, setting := range []string{"NEAR_CACHE_TTL=1s", "NEAR_CACHE_TTL=0", "CACHE_PREFIX=another", otherRedis} {
		odd := w.serve(setting)
		w.warm(w.a, odd)
		traffic := w.startTraffic(w.a, odd)
		w.reprice(w.a, odd, w.b)
		w.reprice(odd, w.a, w.b)
		w.finish(traffic, testkit.NoExcuse, w.a, odd)

		// The command is a writer too, and returns only once every instance would see its rows.
		w.warm(w.a, odd)
		w.price++
		rows := "sku,price_minor\n"
		for id := 1; id <= quiet; id++ {
			rows += fmt.Sprintf("%d,%d\n", id, w.price)
		}
		file := filepath.Join(t.TempDir(), "prices.csv")
		w.OK(os.WriteFile(file, []byte(rows), 0o600))
		apptest.Run(w.World, []string{"CACHE_PREFIX=importer", setting}, "import", file).WantExit(0, fmt.Sprint("updated: ", quiet))
		w.wantPrices(odd, w.a)
		odd.Stop()
	}
}

func TestWriterKilledAfterItsCommit(t *testing.T) {
	w := newWorld(t, stack.Options{})
	// The write stops inside its COMMIT, which Postgres finishes even if the client has died.
	w.Exec(`
		CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON products INITIALLY DEFERRED
		FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION gate()`)
	traffic := w.startTraffic(w.a)
	release := w.Lock(`SELECT pg_advisory_xact_lock(1)`)
	answered := make(chan error, 1)
	go func() {
		_, err := w.b.Process.Client.Do(t.Context(), "PATCH", productPath(1), `{"price_minor":200}`)
		answered <- err
	}()
	w.Await(`EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)`)
	w.b.Kill()
	if <-answered == nil {
		t.Fatal("the write was answered")
	}
	w.warm(w.a)

	release()
	w.Await(`(SELECT price_minor = 200 FROM products WHERE id = 1)`)
	time.Sleep(lease)
	w.price = 200
	w.wantPrice(1, w.a)
	w.finish(traffic, testkit.NoExcuse, w.a)
}

func TestInstanceStartsBesideOpenTransactions(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	testkit.On(t, w.Stack).Lock(`CREATE TABLE in_another_database ()`)
	late := w.Connect()
	_, err := late.Exec(t.Context(), `BEGIN; INSERT INTO products (sku, name, category, price_minor, currency) VALUES ('late', 'cup', 'cups', 1, 'USD')`)
	w.OK(err)

	w.a.Stop()
	w.a = w.serve()
	w.warm(w.a, w.b)
	w.rideOut(w.writeThrough)

	// It began before the instance did, and commits after many later ones.
	w.a.AwaitCacheStatus(t, "/products/by-sku/late", "hit").Want(404)
	_, err = late.Exec(t.Context(), `COMMIT`)
	w.OK(err)
	time.Sleep(lease)
	w.a.Get(t, "/products/by-sku/late").Want(200)
	w.a.Get(t, "/categories").Want(200, "cups")
}

func TestInstanceThatStopsAnsweringIsEvicted(t *testing.T) {
	parallel(t)
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{NoReplica: true})
			traffic := w.startTraffic(w.a)
			members := func(n float64) {
				t.Helper()
				stacktest.Eventually(t, fmt.Sprint(n, " members, none silent"), func() bool {
					return w.metric(w.a, "members") == n && w.metric(w.a, "silent_members") == 0
				})
			}
			members(2)
			start := time.Now()
			w.OK(w.b.Signal(signal))
			w.reprice(w.a, w.a)
			members(1)
			figure(t, "until it is evicted", time.Since(start))
			figure(t, "a write after that", w.reprice(w.a, w.a))

			if signal == syscall.SIGSTOP {
				// The read waits in the socket, so it is among the first things that the instance does.
				conn, err := w.b.Dial()
				w.OK(err)
				defer conn.Close()
				w.OK(conn.Ask("GET", productPath(1), ""))
				w.OK(w.b.Signal(syscall.SIGCONT))
				if answer, err := conn.Answer(); err != nil || !strings.Contains(answer.Body, priced(w.price)) {
					t.Errorf("the first answer after the freeze is %s (%v)", answer.Body, err)
				}
				w.wantPrices(w.b)
				members(2)
				w.warm(w.b)
				w.reprice(w.a, w.b)
			}
			w.finish(traffic, testkit.NoExcuse, w.a)
		})
	}
}
