package blackbox_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
)

// writeThenRead sets a price on one instance, and wants it at once from both, by id, batch and list.
func (d *deployment) writeThenRead(t *testing.T, p product, price int, between func()) {
	t.Helper()
	member := fmt.Sprintf(`"price_minor":%d`, price)
	written := d.instance(price).Do(t, "PATCH", p.path(), "{"+member+"}").Want(200, member)
	between()
	for _, c := range []*apitest.Client{d.instance(price + 1), d.instance(price)} {
		for _, path := range []string{p.path(), fmt.Sprint("/products?ids=", p.ID), "/products?sku=" + p.SKU} {
			c.Get(t, path).Want(200, written.Body)
		}
	}
}

func (d *deployment) readAfterWrite(t *testing.T) {
	p := d.create(t)
	d.a.AwaitCacheStatus(t, "/products?sku="+p.SKU, "detail=replica") // so the replica has an old row to offer
	d.pauseReplay(t)

	// Other readers keep near copies warm and refills under way.
	busy, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for i := range 2 {
		readers.Go(func() {
			for busy.Err() == nil {
				d.instance(i).Get(t, p.path())
			}
		})
	}

	flush := func() { stacktest.OK(t, d.redis.FlushDB(t.Context()).Err()) }
	random := rand.New(rand.NewPCG(1, 1))
	for price := range 60 {
		d.writeThenRead(t, p, price, func() {
			if random.IntN(3) == 0 {
				flush()
			}
		})
	}
	d.a.Do(t, "DELETE", p.path(), "").Want(204)
	flush()
	d.b.Get(t, p.path()).Want(404)
	d.b.Get(t, "/products?sku="+p.SKU).Want(200, `"items":[]`).WantHeader("Cache-Status", "shelflife; fwd=bypass; detail=primary")

	var version int64
	stacktest.OK(t, d.replica.QueryRow(t.Context(), `SELECT version FROM products WHERE id = $1`, p.ID).Scan(&version))
	if version != 1 {
		t.Errorf("the replica moved on to version %d, so this shows nothing", version)
	}
}

func (d *deployment) wantBody(t *testing.T, path string, status int, text string) {
	t.Helper()
	d.a.Get(t, path).Want(status, text)
	d.b.Get(t, path).Want(status, text)
}

func (d *deployment) rawSQL(t *testing.T) {
	updated, deleted := d.create(t), d.create(t)
	d.b.AwaitCacheStatus(t, updated.path(), "hit")
	d.b.AwaitCacheStatus(t, deleted.path(), "hit")

	d.sql(t, fmt.Sprint("UPDATE products SET price_minor = 555 WHERE id = ", updated.ID))
	d.wantBody(t, updated.path(), 200, `"price_minor":555`)
	d.a.Get(t, updated.path()).WantHeader("ETag", `"2"`)

	d.sql(t, fmt.Sprint("DELETE FROM products WHERE id = ", deleted.ID))
	d.wantBody(t, deleted.path(), 404, "no product")

	next, sku := product{ID: d.create(t).ID + 1}, unique()
	d.b.AwaitCacheStatus(t, next.path(), "hit").Want(404)
	d.sql(t, `INSERT INTO products (sku, name, price_minor, currency) VALUES ('`+sku+`', 'By hand', 1, 'USD')`)
	d.wantBody(t, next.path(), 200, sku)
}

// outage stops a service, runs during, and waits until both instances are ready again.
func (d *deployment) outage(t *testing.T, service string, during func()) {
	t.Helper()
	stacktest.OK(t, d.stop(t.Context(), service))
	defer func() {
		stacktest.OK(t, d.start(t.Context(), service))
		d.awaitReadiness(t, `"status":"ready"`)
	}()
	during()
	d.awaitReadiness(t, `"`+service+`":"down"`)
	d.a.Get(t, "/readyz").Want(200, `"status":"degraded"`)
}

func (d *deployment) replicaOutage(t *testing.T) {
	p := d.create(t)
	d.outage(t, "replica", func() {
		for price := range 4 {
			d.writeThenRead(t, p, price, func() {})
		}
		d.a.Get(t, "/products").WantHeader("Cache-Status", "shelflife; fwd=bypass; detail=primary")
	})
	d.a.AwaitCacheStatus(t, "/products?sku="+p.SKU, "detail=replica").Want(200, `"price_minor":3,`)
	d.b.AwaitCacheStatus(t, "/products?sku="+p.SKU, "detail=replica").Want(200, `"price_minor":3,`)
}

func (d *deployment) redisOutage(t *testing.T) {
	p := d.create(t)
	d.b.AwaitCacheStatus(t, p.path(), "hit")
	d.outage(t, "redis", func() {
		for price := range 2 {
			d.writeThenRead(t, p, price, func() {})
		}
		d.b.AwaitCacheStatus(t, p.path(), "detail=near")
	})
	d.a.AwaitCacheStatus(t, p.path(), "hit").Want(200, `"price_minor":1,`)
	d.b.AwaitCacheStatus(t, p.path(), "hit").Want(200, `"price_minor":1,`)
	d.writeThenRead(t, p, 2, func() {})
}
