package productsql

import (
	"context"
	"sync"

	"example.com/shelflife"
)

// Audit compares each entry in Redis that would be served with what the primary holds, and returns
// the keys of those that differ. progress hears how many it has checked so far.
func (c *Caches) Audit(ctx context.Context, progress func(checked int)) (checked int, stale []shelflife.Key, err error) {
	note := func(n int, differing []shelflife.Key) {
		checked, stale = checked+n, append(stale, differing...)
		progress(checked)
	}
	for _, audit := range []auditor{auditorOf(c.Products), auditorOf(c.SKUs), auditorOf(c.Listings), auditorOf(c.blocks), auditorOf(c.Menu)} {
		if err = audit(ctx, note); err != nil {
			break
		}
	}
	return checked, stale, err
}

// An auditor goes through one cache, and notes the outcome of each page of keys.
type auditor func(ctx context.Context, note func(checked int, stale []shelflife.Key)) error

func auditorOf[K comparable, V any](cache *shelflife.Cache[K, V]) auditor {
	return func(ctx context.Context, note func(int, []shelflife.Key)) error {
		var mu sync.Mutex // The masters of a Cluster are scanned at once.
		return cache.Scan(ctx, func(page []K) error {
			mu.Lock()
			defer mu.Unlock()
			stale, err := cache.Audit(ctx, page)
			keys := make([]shelflife.Key, len(stale))
			for i, key := range stale {
				keys[i] = cache.Key(key)
			}
			note(len(page), keys)
			return err
		})
	}
}
