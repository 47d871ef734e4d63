package pattern

// The articles read one key at a time, and the API also reads many. A batch
// loads its misses together, takes no lock and waits for no lease.

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

func (c cacheAside) ReadMany(ctx context.Context, keys []string) ([]Result, error) {
	return c.readMany(ctx, keys, c.fillMany(c.replica, func(ctx context.Context, to sender, row Row) *redis.Cmd {
		if !row.Found() {
			return nil
		}
		return c.set(ctx, to, row, c.opts.TTL)
	}))
}

func (v versioned) ReadMany(ctx context.Context, keys []string) ([]Result, error) {
	return v.readMany(ctx, keys, v.fillMany(v.replica, func(ctx context.Context, to sender, row Row) *redis.Cmd {
		if !row.Found() {
			return nil
		}
		return v.setIfNewer(ctx, to, row)
	}))
}

// ReadMany loads every miss, and stores those whose lease it got.
func (l lease) ReadMany(ctx context.Context, keys []string) ([]Result, error) {
	return l.readMany(ctx, keys, func(ctx context.Context, keys []string) ([]Result, error) {
		token, pipe := l.newToken(), l.redis.Pipeline()
		for _, key := range keys {
			pipe.SetNX(ctx, l.name(key), token, l.opts.ShortTTL)
		}
		_, _ = pipe.Exec(ctx) // Without a lease, the store is refused.

		ctx = context.WithoutCancel(ctx)
		results, err := l.fillMany(l.source, func(ctx context.Context, to sender, row Row) *redis.Cmd {
			return l.redeem(ctx, to, token, row)
		})(ctx, keys)
		if err != nil {
			for _, key := range keys {
				l.redeem(ctx, pipe, token, Row{Key: key})
			}
			_, _ = pipe.Exec(ctx)
		}
		return results, err
	})
}

func (h hotKeys) ReadMany(ctx context.Context, keys []string) ([]Result, error) {
	results, err := h.readMany(ctx, keys, h.fillMany(h.replica, func(ctx context.Context, to sender, row Row) *redis.Cmd {
		return h.set(ctx, to, row, h.lifetime(row))
	}))
	h.renew(ctx, results...)
	return results, err
}

// ReadMany must not store without the lock.
func (r rwLock) ReadMany(ctx context.Context, keys []string) ([]Result, error) {
	results, err := r.readMany(ctx, keys, r.loadOnly)
	r.renew(ctx, results...)
	return results, err
}

// ReadMany must not store out of turn.
func (q queue) ReadMany(ctx context.Context, keys []string) ([]Result, error) {
	return q.readMany(ctx, keys, q.loadOnly)
}

// A missPath answers keys that were not in Redis, in order.
type missPath func(ctx context.Context, keys []string) ([]Result, error)

// readMany makes one round trip to Redis, and one call of miss.
func (e entries) readMany(ctx context.Context, keys []string, miss missPath) ([]Result, error) {
	pipe := e.redis.Pipeline()
	values := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		values[i] = pipe.Get(ctx, e.name(key))
	}
	if _, err := pipe.Exec(ctx); failed(err) {
		return e.bypass(ctx, keys)
	}

	results := make([]Result, len(keys))
	var missed []string
	var places []int
	for i, key := range keys {
		var hit bool
		if results[i], hit = decode(key, values[i].Val()); !hit {
			missed, places = append(missed, key), append(places, i)
		}
	}
	if missed == nil {
		return results, nil
	}
	loaded, err := miss(ctx, missed)
	for i, result := range loaded {
		results[places[i]] = result
	}
	return results, err
}

// fillMany loads the keys, and then sends what store queues for each row, which may be nothing.
func (e entries) fillMany(from Loader, store func(context.Context, sender, Row) *redis.Cmd) missPath {
	return func(ctx context.Context, keys []string) ([]Result, error) {
		results, err := loadMany(ctx, from, keys)
		pipe := e.redis.Pipeline()
		replies := make([]*redis.Cmd, len(results))
		for i, result := range results {
			replies[i] = store(ctx, pipe, result.Row)
		}
		_, _ = pipe.Exec(ctx)
		for i, reply := range replies {
			results[i].Stored = stored(reply)
		}
		return results, err
	}
}

func (e entries) loadOnly(ctx context.Context, keys []string) ([]Result, error) {
	return loadMany(ctx, e.replica, keys)
}

// bypass is the miss path while Redis fails.
func (e entries) bypass(ctx context.Context, keys []string) ([]Result, error) {
	results, err := e.loadOnly(ctx, keys)
	for i := range results {
		results[i].Tier = Bypass
	}
	return results, err
}

func loadMany(ctx context.Context, from Loader, keys []string) ([]Result, error) {
	rows, err := from(ctx, keys)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(keys))
	for i, key := range keys {
		results[i] = Result{Row: Row{Key: key, Version: Absent}, Tier: Miss}
		if at := slices.IndexFunc(rows, func(row Row) bool { return row.Key == key }); at >= 0 {
			results[i].Row = rows[at]
		}
	}
	return results, nil
}
