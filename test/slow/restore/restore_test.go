//go:build slow

// Package restore_test runs the service on databases that were copied, restored or failed over.
// The relay is off, so that none of this rests on its purges.
package restore_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A shop is an instance, and a client of it.
type shop struct {
	*apitest.Client

	w        *testkit.World
	instance *app.App
}

func start(w *testkit.World, config app.Config) shop {
	w.Helper()
	instance := apptest.Start(w, config)
	return shop{apitest.New(w, instance.URL, ""), w, instance}
}

// open starts a catalog whose product 1 costs 100.
func open(w *testkit.World, config app.Config) shop {
	w.Helper()
	s := start(w, config)
	s.create("first")
	return s
}

func (s shop) create(sku string) (path string) {
	s.w.Helper()
	return s.Do(s.w, "POST", "/products", `{"sku":"`+sku+`","name":"mug","price_minor":100,"currency":"USD"}`).Want(201).Header.Get("Location")
}

// reprice waits out an outage, caches the product, and returns its ETag.
func (s shop) reprice(price int) (etag string) {
	s.w.Helper()
	stacktest.Eventually(s.w, "a write", func() bool {
		return s.Do(s.w, "PATCH", "/products/1", fmt.Sprintf(`{"price_minor":%d}`, price)).Status == 200
	})
	return s.AwaitCacheStatus(s.w, "/products/1", "hit").Want(200, priced(price)).Header.Get("ETag")
}

func priced(price int) string { return fmt.Sprintf(`"price_minor":%d,`, price) }

func at(config app.Config, url string) app.Config {
	config.DatabaseURL, config.DatabaseReplicaURL = url, ""
	return config
}

// copies are the ways to copy a world's database. Each returns the copy's URL.
var copies = map[string]func(*testkit.World) string{
	"dump": func(w *testkit.World) string {
		restore, err := w.Primary.Dump(w.Context(), w.ID)
		w.OK(err)
		staging := testkit.On(w.T, w.Stack)
		w.OK(restore(w.Primary, staging.ID))
		return staging.PrimaryURL
	},
	"snapshot": func(w *testkit.World) string {
		server, err := w.Snapshot(w.Context())
		w.OK(err)
		return server.URL(w.ID)
	},
	"cold snapshot": func(w *testkit.World) string {
		server, err := w.ColdSnapshot(w.Context())
		w.OK(err)
		return server.URL(w.ID)
	},
}

func eachCopy(t *testing.T, test func(w *testkit.World, clone func() string)) {
	t.Parallel()
	for name, clone := range copies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.On(t, stacktest.New(t, stack.Options{NoReplica: true}))
			test(w, func() string { return clone(w) })
		})
	}
}

func TestStagingCopyGetsKeysOfItsOwn(t *testing.T) {
	eachCopy(t, func(w *testkit.World, clone func() string) {
		config := apptest.ConfigOf(w)
		production := open(w, config)
		id := testkit.Query[string](w, `SELECT id FROM catalog`)
		url := clone()
		production.reprice(200)

		staging := start(w, at(config, url))
		staging.Get(w, "/products/1").Want(200, priced(100))
		staging.reprice(1)
		production.Get(w, "/products/1").Want(200, priced(200))
		start(w, at(config, url)).Get(w, "/products/1").Want(200, priced(1)).WantHeader("Cache-Status", "shelflife; hit; detail=redis")
		if testkit.Query[string](w, `SELECT id FROM catalog`) != id {
			w.Error("production's keys have changed")
		}
	})
}

func TestCopyWithProductionsPrefixIsRefused(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	config.CachePrefix = w.ID
	production := open(w, config)
	production.reprice(200)
	_, err := app.Start(t.Context(), at(config, copies["dump"](w)))
	if err == nil || !strings.Contains(err.Error(), "CACHE_PREFIX") {
		t.Fatalf("got %v, want the advice to set CACHE_PREFIX", err)
	}
	production.Get(t, "/products/1").Want(200, priced(200))
}

func TestCopyThatStartedUnnoticedGivesWay(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	link, url := testkit.Proxy(t, w.PrimaryURL)
	production := open(w, at(config, url))
	copyURL := copies["dump"](w)

	link.Freeze() // Production cannot sign while its primary is silent.
	staging := start(w, at(config, copyURL))
	link.Thaw()
	staging.reprice(1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := staging.instance.Wait(ctx); err == nil || !strings.Contains(err.Error(), "is a copy") {
		t.Fatalf("the copy ended with %v", err)
	}
	production.Get(t, "/products/1").Want(200, priced(100))
}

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
		backup := clone()
		s.reprice(100)
		restore, err := w.Primary.Dump(w.Context(), w.ID)
		w.OK(err)
		lost := loseWrites(s)
		time.Sleep(2 * time.Second) // for the instance to poll: nothing else tells a cold snapshot from a restart

		if host := strings.Split(strings.Split(backup, "@")[1], "/")[0]; host != w.Primary.Addr() {
			address.PointAt(host)
		} else {
			w.OK(restore(w.Primary, w.ID))
		}
		lost.mustNotComeBack(s)
	})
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
	file := testkit.Query[int](w, `SELECT pg_relation_filenode('products')::int`)
	w.Exec(`CREATE ROLE clerk; GRANT ALL ON products TO clerk; SET ROLE clerk;
		INSERT INTO products (sku, name, price_minor, currency) VALUES ('by hand', 'cup', 1, 'USD');
		UPDATE products SET stock = 5 WHERE id = 1`)
	s = start(w, apptest.ConfigOf(w))
	s.Get(t, "/products/1", "If-None-Match: "+lost.etag).Want(200, `"stock":5`)
	lost.mustNotComeBack(s)
	if testkit.Query[int](w, `SELECT pg_relation_filenode('products')::int`) != file {
		t.Error("the table was rewritten")
	}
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
