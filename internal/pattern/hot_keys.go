package pattern

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

// hotKeys is cache-aside with the three habits that are taught together with
// locks: it caches "not found" briefly, jitters the TTL, and renews the TTL on
// every hit. The last one keeps a stale entry for as long as it is popular.
type hotKeys struct{ cacheAside }

func newHotKeys(env Env) hotKeys { return hotKeys{cacheAside{newEntries(env)}} }

func (h hotKeys) readRenewing(ctx context.Context, key string, miss missPath) (cache.Result, error) {
	result, err := h.read(ctx, key, miss)
	h.renew(ctx, result)
	return result, err
}

func (h hotKeys) readManyRenewing(ctx context.Context, keys []string, miss missPath) ([]cache.Result, error) {
	results, err := h.readMany(ctx, keys, miss)
	h.renew(ctx, results...)
	return results, err
}

// ReadMany takes no lock, so concurrent batches may each load the same row.
func (h hotKeys) ReadMany(ctx context.Context, keys []string) ([]cache.Result, error) {
	return h.readManyRenewing(ctx, keys, h.rebuild)
}

func (h hotKeys) rebuild(ctx context.Context, keys []string) ([]cache.Result, error) {
	return h.fill(ctx, keys, h.store)
}

func (h hotKeys) store(ctx context.Context, pipe redis.Pipeliner, row cache.Row) *redis.Cmd {
	return h.set(ctx, pipe, row, h.lifetime(row))
}

func (h hotKeys) renew(ctx context.Context, results ...cache.Result) {
	pipe := h.redis.Pipeline()
	for _, result := range results {
		if result.Tier == cache.Redis && result.Found() {
			pipe.PExpire(ctx, h.name(result.Key), h.lifetime(result.Row))
		}
	}
	_, _ = pipe.Exec(ctx) // If this fails, the entry only expires sooner.
}

func (h hotKeys) lifetime(row cache.Row) time.Duration {
	if row.Found() {
		return max(h.opts.TTL-rand.N(h.opts.TTL/10), time.Millisecond)
	}
	return min(h.opts.ShortTTL, h.opts.TTL)
}
