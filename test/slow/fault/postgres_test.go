//go:build slow

package fault

import (
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

func (w *world) awaitReplicaInUse() {
	w.Helper()
	for _, instance := range w.both() {
		stacktest.Eventually(w, "a list from the replica", func() bool { return instance.get("/products?limit=1").from("replica") })
	}
}

func TestReplica(t *testing.T) {
	for _, name := range []string{"killed", "frozen"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{})
			lose, mend := w.Replica.Kill, func() error { return w.Replica.Start(t.Context()) }
			if name == "frozen" {
				lose, mend = w.Replica.Freeze, w.Replica.Thaw
			}
			traffic := w.startTraffic(w.both()...)
			w.awaitReplicaInUse()

			w.ok(lose())
			w.reprice()
			w.awaitQuiet(newPrice, w.both()...)
			w.holder.awaitReadiness(`"replica":"down"`)
			traffic.flow()

			w.ok(mend())
			w.awaitReplicaInUse()
			traffic.finish(noExcuse, w.both()...)
			timeFigure(t, "slowest request", traffic.slowest)
		})
	}
}

func TestPrimaryKilledThenBack(t *testing.T) {
	w := newWorld(t, stack.Options{})
	const uncached = products + 1
	w.insert(uncached, uncached)
	w.ok(w.CatchUp(t.Context()))
	traffic := w.startTraffic(w.both()...)
	w.ok(w.Primary.Kill())

	w.awaitQuiet(oldPrice, w.both()...)
	instance := w.standby
	for _, path := range []string{productPath(uncached), "/products?ids=1,31", "/products"} {
		stacktest.Eventually(t, path+" from the replica, unverified", func() bool {
			a := instance.do("GET", path, "", "stale-if-error")
			return a.status == 200 && a.from("unverified")
		})
		// After the unverified answer, to show that it was not cached.
		if instance.want(503, instance.get(path)).header.Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", path)
		}
	}
	instance.want(503, instance.patch(1, newPrice))
	instance.want(503, instance.get("/readyz"))
	instance.want(200, instance.get("/healthz"))
	traffic.flow()

	w.ok(w.Primary.Start(t.Context()))
	w.repriceBySQL(1)
	timeFigure(t, "right after the primary's return", w.awaitQuiet(newPrice, w.both()...))
	w.awaitReplicaInUse()
	traffic.finish(unavailable, w.both()...)
	timeFigure(t, "slowest request", traffic.slowest)
}

func TestReplicaPromotedWithWritesMissing(t *testing.T) {
	for _, name := range []string{"primary killed", "primary frozen"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{})
			w.ok(w.CatchUp(t.Context()))
			w.ok(w.Replica.CutStreaming(t.Context()))
			const deleted, created = products, products + 1
			w.reprice()
			w.holder.want(201, w.holder.do("POST", "/products", `{"sku":"lost","name":"cup","price_minor":200,"currency":"USD"}`, ""))
			w.holder.want(204, w.holder.do("DELETE", productPath(deleted), "", ""))
			w.awaitRelayed()
			w.awaitQuiet(newPrice, w.both()...)
			w.holder.awaitHit(created, newPrice)

			if strings.HasSuffix(name, "killed") {
				w.ok(w.Primary.Kill())
			} else {
				w.ok(w.Primary.Freeze())
			}
			w.ok(w.Replica.Promote(t.Context()))
			start := time.Now()
			for _, instance := range w.both() {
				instance.awaitPrice(created, notFound)
				instance.awaitPrice(deleted, oldPrice)
			}
			w.awaitQuiet(oldPrice, w.both()...)
			timeFigure(t, "right after the promotion", time.Since(start))

			// Writes and the relay have moved to the new primary.
			w.databaseURL = w.Replica.URL(stack.Database)
			w.awaitRelayed()
			w.repriceBySQL(1)
			w.awaitQuiet(newPrice, w.both()...)
			w.startTraffic(w.both()...).finish(unavailable, w.both()...)
		})
	}
}
