package shelflife

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/wait"
)

// Scan passes the keys that have an entry in Redis to visit, a page at a time.
// A key may come twice, and on a Cluster visit runs concurrently.
func (c *Cache[K, V]) Scan(ctx context.Context, visit func(keys []K) error) error {
	if c.hub.redis == nil {
		return nil
	}
	start, end, _ := strings.Cut(c.hub.redisKey(c.name+":\x00", c.format), "\x00")
	return cache.Scan(ctx, c.hub.redis.client, start, end, func(spellings []string) error {
		var keys []K
		for _, spelling := range spellings {
			var key K
			if c.parts.Unspell(reflect.ValueOf(&key).Elem(), spelling) {
				keys = append(keys, key)
			}
		}
		if keys == nil {
			return nil
		}
		return visit(keys)
	})
}

// Audit returns the keys for which memory or Redis holds a value that reads would be given, and that
// the primary no longer has. It changes nothing. A change that triggers report is never among them,
// even if it is in flight: such a key shows a wrong tag, or a write that did not touch it.
func (c *Cache[K, V]) Audit(ctx context.Context, keys []K) (stale []K, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	// A write that touches its keys does so just after its commit, so it gets a second look.
	if stale, err = c.differing(ctx, keys); err != nil || stale == nil {
		return nil, err
	}
	if !wait.For(ctx, DefaultNearTTL) {
		return nil, ctx.Err()
	}
	return c.differing(ctx, stale)
}

func (c *Cache[K, V]) differing(ctx context.Context, keys []K) (stale []K, err error) {
	h, shared := c.hub, make([]*entry[K, V], len(keys))
	if h.redis != nil {
		if shared, err = c.entriesIn(h.redis.store.Send(ctx, c.newLookup(ctx, keys)), keys); err != nil {
			return nil, fmt.Errorf("shelflife: audit %s: %w", c.name, err)
		}
	}
	held := make([][]*entry[K, V], len(keys))
	for i, key := range keys {
		held[i] = []*entry[K, V]{shared[i], c.inMemory(key)}
	}
	fresh, _, err := c.loadEntries(ctx, &miss[K]{}, &cache.Load{Began: h.judge.View()}, keys)
	if err != nil {
		return nil, err
	}
	// This poll tells of every commit that the load saw, so an entry that is still good must equal it.
	if _, err := h.poll(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoLease, err)
	}
	now := time.Now().UnixNano()
	for i, key := range keys {
		if slices.ContainsFunc(held[i], func(e *entry[K, V]) bool {
			return e != nil && now < e.Expires && h.judge.Good(&e.Entry) && (e.Found != fresh[i].Found || c.shape.Differ(e.value, fresh[i].value) != "")
		}) {
			stale = append(stale, key)
		}
	}
	return stale, nil
}
