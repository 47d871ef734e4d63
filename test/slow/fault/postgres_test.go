//go:build slow

package fault

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

const staleIfError = "Cache-Control: stale-if-error"

func (w *world) awaitReplicaInUse() {
	w.Helper()
	w.a.AwaitCacheStatus(w, "/products?limit=1", "detail=replica")
	w.b.AwaitCacheStatus(w, "/products?limit=1", "detail=replica")
}

// firstAnswer waits out 503s, so that the first real answer can be judged.
func (w *world) firstAnswer(in *instance, path string) (answer apitest.Response) {
	w.Helper()
	stacktest.Eventually(w, "an answer to "+path, func() bool {
		answer = in.Get(w, path)
		return answer.Status != 503
	})
	return answer
}

func TestReplica(t *testing.T) {
	parallel(t)
	for _, name := range []string{"killed", "frozen"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{})
			lose, mend := w.Replica.Kill, func() error { return w.Replica.Start(t.Context()) }
			if name == "frozen" {
				lose, mend = w.Replica.Freeze, w.Replica.Thaw
			}
			w.awaitReplicaInUse()
			w.rideOut(func(traffic *testkit.Traffic) {
				w.OK(lose())
				w.writeThrough(traffic)
				w.a.AwaitReadiness(`"replica":"down"`)
				w.OK(mend())
				w.awaitReplicaInUse()
			})
		})
	}
}

func TestPrimaryKilledThenBack(t *testing.T) {
	w := newWorld(t, stack.Options{})
	const uncached = products + 1
	w.AddProducts(uncached, uncached)
	w.AwaitReplica()
	traffic := w.startTraffic(w.a, w.b)
	w.OK(w.Primary.Kill())
	time.Sleep(lease)

	for _, path := range []string{productPath(1), productPath(uncached), fmt.Sprint("/products?ids=1,", uncached), "/products"} {
		if status := w.a.Get(t, path, staleIfError).Want(200).CacheStatus(); !strings.HasSuffix(status, "detail=unverified") {
			t.Errorf("%s came with %s", path, status)
		}
		w.a.Get(t, path).Want(503).WantHeader("Retry-After", "1")
	}
	w.patch(w.a, 1, 1).Want(503)
	w.a.Get(t, "/readyz").Want(503, `"primary":"down"`, `"lease":"none"`)
	w.a.Get(t, "/healthz").Want(200)

	w.OK(w.Primary.Start(t.Context()))
	start := time.Now()
	w.firstAnswer(w.a, productPath(1))
	w.firstAnswer(w.b, productPath(1))
	figure(t, "serving after the primary's return", time.Since(start))
	w.awaitReplicaInUse()
	w.finish(traffic, testkit.Unavailable, w.a, w.b)
	w.repriceBySQL(w.a, w.b)
}

func TestFailoverThatLosesCommits(t *testing.T) {
	parallel(t)
	for _, name := range []string{"primary killed", "primary frozen"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{})
			w.AwaitReplica()
			w.OK(w.Replica.CutStreaming(t.Context()))
			const deleted, created = products, products + 1
			w.reprice(w.a, w.b)
			w.a.Do(t, "POST", "/products", `{"sku":"lost","name":"cup","price_minor":200,"currency":"USD"}`).Want(201)
			w.a.Do(t, "DELETE", productPath(deleted), "").Want(204)
			w.warm(w.a, w.b)
			w.a.AwaitCacheStatus(t, productPath(created), "hit").Want(200)
			w.a.AwaitCacheStatus(t, productPath(deleted), "hit").Want(404)

			if strings.HasSuffix(name, "killed") {
				w.OK(w.Primary.Kill())
			} else {
				w.OK(w.Primary.Freeze())
			}
			w.OK(w.Replica.Promote(t.Context()))
			start := time.Now()
			time.Sleep(lease)
			w.price, w.PrimaryURL = firstPrice, w.ReplicaURL
			for _, in := range []*instance{w.a, w.b} {
				w.firstAnswer(in, productPath(created)).Want(404)
				w.firstAnswer(in, productPath(deleted)).Want(200)
				for _, path := range pathsTo(1) {
					w.firstAnswer(in, path).Want(200, priced(firstPrice))
				}
			}
			figure(t, "serving after the promotion", time.Since(start))
			w.rideOut(w.writeThrough)
		})
	}
}

func TestInstanceCutOffFromThePrimary(t *testing.T) {
	w := emptyWorld(t, stack.Options{})
	link, url := testkit.Proxy(t, w.Primary.URL(stack.Database))
	w.open("DATABASE_URL=" + url)
	strict, lenient := w.b, w.serve("DATABASE_URL="+url, "STALE_IF_ERROR=1h")
	w.warm(lenient)
	traffic := w.startTraffic(w.a)

	link.Cut(rig.Requests)
	link.Sever()
	lenient.AwaitBody(t, "/readyz", "polls of the primary fail")
	time.Sleep(lease)
	for _, path := range append(pathsTo(1), "/categories") {
		lenient.Get(t, path).Want(200).WantHeader("Cache-Status", "shelflife; hit; detail=unverified")
		strict.Get(t, path, staleIfError).Want(200).WantHeader("Cache-Status", "shelflife; hit; detail=unverified")
	}
	w.reprice(w.a, w.a)
	// Redis may hand on newer entries, so an unverified answer may be old or new.
	for _, path := range append(pathsTo(1), "/categories") {
		for _, answer := range []apitest.Response{strict.Get(t, path, staleIfError), strict.Get(t, path, staleIfError+"=3600"), lenient.Get(t, path)} {
			if status := answer.Want(200).CacheStatus(); !strings.HasSuffix(status, "detail=unverified") {
				t.Errorf("%s came with %s", path, status)
			}
		}
		strict.Get(t, path).Want(503)
	}
	lenient.Get(t, productPath(1), staleIfError+"=0").Want(503)
	time.Sleep(time.Second)
	strict.Get(t, productPath(1), staleIfError+"=1").Want(503)
	strict.Get(t, "/products", staleIfError+"=1").Want(503)
	strict.Get(t, "/readyz").Want(503, `"lease":"none"`)

	link.Mend(rig.Requests)
	w.firstAnswer(strict, productPath(1)).Want(200, priced(w.price))
	lenient.AwaitCacheStatus(t, productPath(1), "detail=near").Want(200, priced(w.price))
	w.finish(traffic, testkit.NoExcuse, w.a)
}

func TestCopyOfTheDatabaseOnTheSameRedis(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	restore, err := w.Primary.Dump(t.Context(), stack.Database)
	w.OK(err)
	staging := &world{World: testkit.On(t, w.Stack), price: firstPrice}
	w.OK(restore(w.Primary, staging.ID))
	w.reprice(w.a, w.b)
	w.warm(w.a, w.b)

	// The copy has the same id, and so the same prefix.
	staging.a = staging.serve()
	staging.wantPrices(staging.a)
	staging.price = 500
	w.rideOut(func(*testkit.Traffic) {
		for range 2 {
			staging.reprice(staging.a, staging.a)
			w.wantPrices(w.a, w.b, w.serve())
			w.reprice(w.a, w.b)
			staging.wantPrices(staging.a, staging.serve())
		}
	})
}

func TestBulkUpdate(t *testing.T) {
	const rows = 30_000 // over what a transaction logs one by one
	w := newWorld(t, stack.Options{NoReplica: true})
	w.AddProducts(products+1, rows)
	time.Sleep(lease)
	for _, id := range []int{products + 1, rows} {
		w.a.AwaitCacheStatus(t, productPath(id), "hit").Want(200, priced(firstPrice))
	}
	w.Exec(`UPDATE products SET price_minor = 7 WHERE id > $1`, products)
	time.Sleep(lease)
	for _, id := range []int{products + 1, rows} {
		w.a.Get(t, productPath(id)).Want(200, priced(7))
	}
	w.Exec(`TRUNCATE products`)
	time.Sleep(lease)
	w.a.Get(t, productPath(rows)).Want(404)
	w.b.Get(t, "/categories").Want(200, `"items":[]`)
}
