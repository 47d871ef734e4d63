// Leases fix the slow reader and the stampede. A miss leaves a token under the
// key, and may store only while that token is there, so a delete cancels the
// store. They come from "Scaling Memcache at Facebook" (NSDI 2013).
//
// They leave open a lagging replica, which gives an old row to a valid lease,
// and a writer that dies before its delete.

package pattern

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

const leaseRetry = 10 * time.Millisecond

// redeemLease swaps the lease for a value, or with no value just gives it up.
const redeemLease = `
	local lease, value, ttl = unpack(ARGV)
	if redis.call('GET', KEYS[1]) ~= lease then return 'refused' end
	if value then return redis.call('SET', KEYS[1], value, 'PX', ttl) end
	return redis.call('DEL', KEYS[1])`

func leasePattern() Pattern {
	return Pattern{
		Name:       "lease",
		How:        "The first reader to miss gets a unique token, and needs it to store. Any delete revokes the token. Later readers poll until the row is there.",
		LeavesOpen: "A lagging replica or a lost delete leaves an old row cached until its TTL.",
		open:       func(env Env) (Strategy, error) { return newLease(env), nil },
	}
}

type lease struct {
	cacheAside // for its Write
	token      func() string
}

func newLease(env Env) lease { return lease{cacheAside{newEntries(env)}, rand.Text} }

func (l lease) Read(ctx context.Context, key string) (cache.Result, error) {
	return l.read(ctx, key, l.rebuildOrWait)
}

// ReadMany does not wait: it loads every miss, and stores those whose lease it got.
func (l lease) ReadMany(ctx context.Context, keys []string) ([]cache.Result, error) {
	return l.readMany(ctx, keys, func(ctx context.Context, keys []string) ([]cache.Result, error) {
		mine, pipe := "lease:"+l.token(), l.redis.Pipeline()
		for _, key := range keys {
			pipe.SetNX(ctx, l.name(key), mine, l.opts.ShortTTL)
		}
		_, _ = pipe.Exec(ctx) // Without a lease, the store is refused.
		return l.rebuild(ctx, keys, mine)
	})
}

func (l lease) rebuildOrWait(ctx context.Context, keys []string) ([]cache.Result, error) {
	mine := "lease:" + l.token()
	for range l.opts.RebuildWait/leaseRetry + 1 {
		found, err := l.redis.SetArgs(ctx, l.name(keys[0]), mine, redis.SetArgs{Mode: "NX", Get: true, TTL: l.opts.ShortTTL}).Result()
		if errors.Is(err, redis.Nil) {
			return l.rebuild(ctx, keys, mine)
		} else if err != nil {
			return l.bypass(ctx, keys)
		}
		if hit, ok := decode(keys[0], found); ok {
			return []cache.Result{collapsed(hit)}, nil
		}
		if err := l.opts.Clock.Sleep(ctx, leaseRetry); err != nil {
			return nil, err
		}
	}
	return l.load(ctx, keys)
}

// rebuild ends its leases whatever happens, or other readers would wait for them to expire.
func (l lease) rebuild(ctx context.Context, keys []string, mine string) ([]cache.Result, error) {
	ctx = context.WithoutCancel(ctx)
	results, err := l.fill(ctx, keys, func(ctx context.Context, pipe redis.Pipeliner, row cache.Row) *redis.Cmd {
		if !row.Found() {
			return pipe.Eval(ctx, redeemLease, []string{l.name(row.Key)}, mine)
		}
		return pipe.Eval(ctx, redeemLease, []string{l.name(row.Key)}, mine, encode(row), l.opts.TTL.Milliseconds())
	})
	if err != nil {
		pipe := l.redis.Pipeline()
		for _, key := range keys {
			pipe.Eval(ctx, redeemLease, []string{l.name(key)}, mine)
		}
		_, _ = pipe.Exec(ctx)
	}
	return results, err
}
