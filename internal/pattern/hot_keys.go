package pattern

import (
	"context"
	"math/rand/v2"
	"time"
)

// hotKeys is cache-aside with the three habits that are taught together with
// locks: it caches "not found" briefly, jitters the TTL, and renews the TTL on
// every hit. The last one keeps a stale entry for as long as it is popular.
type hotKeys struct{ cacheAside }

func newHotKeys(env Env) hotKeys { return hotKeys{cacheAside{newEntries(env)}} }

func (h hotKeys) getAndRenew(ctx context.Context, key string) (Result, error) {
	result, err := h.get(ctx, key)
	h.renew(ctx, result)
	return result, err
}

func (h hotKeys) rebuild(ctx context.Context, key string) (Result, error) {
	loaded, err := h.load(ctx, h.replica, key)
	if err == nil {
		loaded.Stored = stored(h.set(ctx, h.redis, loaded.Row, h.lifetime(loaded.Row)))
	}
	return loaded, err
}

func (h hotKeys) renew(ctx context.Context, results ...Result) {
	pipe := h.redis.Pipeline()
	for _, result := range results {
		if result.Tier == InRedis && result.Found() {
			pipe.PExpire(ctx, h.name(result.Key), h.lifetime(result.Row))
		}
	}
	_, _ = pipe.Exec(ctx) // If this fails, the entry only expires sooner.
}

func (h hotKeys) lifetime(row Row) time.Duration {
	if row.Found() {
		return h.jitteredTTL()
	}
	return min(h.opts.ShortTTL, h.opts.TTL)
}

func (h hotKeys) jitteredTTL() time.Duration {
	return max(h.opts.TTL-rand.N(h.opts.TTL/10), time.Millisecond)
}
