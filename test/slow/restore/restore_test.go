//go:build slow

package restore_test

import (
	"fmt"
	neturl "net/url"
	"testing"
	"time"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// lostWrites is what clients were told of a history that is then lost.
type lostWrites struct{ etag, path string }

func loseWrites(s shop) lostWrites {
	s.w.Helper()
	for range 50 { // so that the lost history is the longer one
		s.w.Exec(`SELECT pg_current_xact_id()`)
	}
	return lostWrites{s.reprice(200), s.create("lost")}
}

func (lost lostWrites) mustNotComeBack(s shop) {
	w := s.w
	w.Helper()
	s.AwaitBody(w, "/products/1", priced(100))
	etag := s.reprice(300)
	s.Get(w, "/products/1", "If-None-Match: "+lost.etag).Want(200, priced(300))
	s.Do(w, "PATCH", "/products/1", `{"stock":1}`, "If-Match: "+lost.etag).Want(412)
	s.Do(w, "PATCH", "/products/1", `{"stock":1}`, "If-Match: "+etag).Want(200)
	s.create("found")
	s.Get(w, lost.path).Want(404)
}

func TestRunningInstanceFollowsARestore(t *testing.T) {
	eachCopy(t, func(w *testkit.World, clone func() string) {
		address, url := testkit.Proxy(w, w.PrimaryURL)
		s := open(w, at(apptest.ConfigOf(w), url))
		backup, err := neturl.Parse(clone())
		w.OK(err)
		restore := func() { address.PointAt(backup.Host) }
		if backup.Host == w.Primary.Addr() { // A dump goes back in place.
			load, err := w.Primary.Dump(w.Context(), w.ID)
			w.OK(err)
			restore = func() { w.OK(load(w.Primary, w.ID)) }
		}
		lost := loseWrites(s)
		// Only the instance's count of transactions tells a cold snapshot from a restart.
		redis, key := w.DialRedis(), "shelflife:"+testkit.Query[string](w, `SELECT id::text FROM catalog`)+":transactions"
		awaitCount := func() {
			var started, count int64
			wantStarted := testkit.Query[time.Time](w, `SELECT pg_postmaster_start_time()`).UnixMicro()
			wantCount := testkit.Query[int64](w, `SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint`)
			stacktest.Eventually(w, "the instance to count the transactions", func() bool {
				_, err := fmt.Sscan(redis.Get(w.Context(), key).Val(), &started, &count)
				return err == nil && started == wantStarted && count >= wantCount
			})
		}
		awaitCount()
		restore()
		w.PrimaryURL = url
		awaitCount()
		lost.mustNotComeBack(s)
	})
}

// The old primary stays up, so no connection to it breaks.
func TestInstancesFollowASwitchover(t *testing.T) {
	t.Parallel()
	for fate, readOnly := range map[string]bool{"turns read-only": true, "still takes writes": false} {
		t.Run("the old primary "+fate, func(t *testing.T) {
			t.Parallel()
			w := testkit.Private(t, stack.Options{})
			address, url := testkit.Proxy(t, w.PrimaryURL)
			config := at(apptest.ConfigOf(w), url)
			a, b := open(w, config), start(w, config)
			w.AwaitReplica()
			w.OK(w.Replica.CutStreaming(t.Context()))
			lost := loseWrites(a)

			w.OK(w.Replica.Promote(t.Context()))
			address.PointAt(w.Replica.Addr())
			if readOnly {
				w.Exec(`ALTER SYSTEM SET default_transaction_read_only = on`)
				w.Exec(`SELECT pg_reload_conf()`)
			}
			w.PrimaryURL = w.ReplicaURL
			newcomer := start(w, config)
			for _, s := range []shop{a, b} {
				s.AwaitBody(t, "/products?sku=first", priced(100))
			}
			lost.mustNotComeBack(a)

			w.Exec(`UPDATE products SET price_minor = 7 WHERE id = 1`)
			for _, s := range []shop{a, b, newcomer} {
				s.AwaitBody(t, "/products/1", priced(7))
				s.AwaitBody(t, "/readyz", `"status":"ready"`)
			}
		})
	}
}

func TestInstanceStartsOnARestore(t *testing.T) {
	eachCopy(t, func(w *testkit.World, clone func() string) {
		config := apptest.ConfigOf(w)
		w.OK(open(w, config).instance.Close())
		backup := clone()
		s := start(w, config)
		lost := loseWrites(s)
		w.OK(s.instance.Close())

		s = start(w, at(config, backup))
		s.Get(w, "/products/1").Want(200, priced(100))
		lost.mustNotComeBack(s)
	})
}

func TestFirstWriteAfterAFailoverJumpsAhead(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{})
	s := open(w, apptest.ConfigOf(w))
	w.AwaitReplica()
	w.OK(w.Replica.CutStreaming(t.Context()))
	lost := loseWrites(s)
	w.OK(s.instance.Close())
	w.OK(w.Primary.Kill())
	w.OK(w.Replica.Promote(t.Context()))

	// No instance runs, and the writer has rights on products alone.
	w.PrimaryURL, w.ReplicaURL = w.ReplicaURL, ""
	w.Exec(`CREATE ROLE clerk; GRANT ALL ON products TO clerk; SET ROLE clerk;
		INSERT INTO products (sku, name, price_minor, currency) VALUES ('by hand', 'cup', 1, 'USD');
		UPDATE products SET stock = 5 WHERE id = 1`)
	s = start(w, apptest.ConfigOf(w))
	s.Get(t, "/products/1", "If-None-Match: "+lost.etag).Want(200, `"stock":5`)
	lost.mustNotComeBack(s)
}

func TestCleanRestartChangesNothing(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{NoReplica: true})
	s := open(w, apptest.ConfigOf(w))
	w.Exec(`VACUUM FULL FREEZE catalog_unbroken`)
	w.OK(w.Primary.Stop())
	w.OK(w.Primary.Start(t.Context()))
	if etag, path := s.reprice(200), s.create("second"); etag != `"2"` || path != "/products/2" {
		t.Errorf("the next version is %s, and the next product %s", etag, path)
	}
}
