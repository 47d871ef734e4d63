//go:build slow

// Package restore_test runs the service on databases that were copied, restored or failed over.
package restore_test

import (
	"fmt"
	"os"
	"testing"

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
