package product_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestSeedHappensOnce(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	samples, err := product.Samples()
	stacktest.OK(t, err)
	_, err = c.Get(t.Context(), 1) // caches "not found"
	wantCode(t, err, product.NotFound)

	var added atomic.Int64
	var instances sync.WaitGroup
	for range 4 {
		instances.Go(func() {
			n, err := c.Seed(t.Context())
			if err != nil {
				t.Error(err)
			}
			added.Add(int64(n))
		})
	}
	instances.Wait()
	if want := int64(len(samples)); added.Load() != want || c.number(t, `SELECT count(*) FROM products`) != want {
		t.Fatalf("added %d products, want %d", added.Load(), want)
	}
	if got := c.get(t, 1); got.SKU != *samples[0].SKU {
		t.Errorf("product 1 is %s, want the first sample", got.SKU)
	}

	c.exec(t, `TRUNCATE products`)
	if n, err := c.Seed(t.Context()); n != 0 || err != nil {
		t.Errorf("seeding an emptied catalog added %d products, error %v", n, err)
	}
}
