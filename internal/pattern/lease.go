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
	source     Loader
	newToken   func() string
}

func newLease(env Env) lease {
	return lease{cacheAside{newEntries(env)}, env.replicaLoader(), func() string { return "lease:" + rand.Text() }}
}

func (l lease) Read(ctx context.Context, key string) (Result, error) {
	if hit, err := l.get(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	token := l.newToken()
	if theirs, err := l.takeLease(ctx, key, token); !errors.Is(err, errMiss) {
		return theirs, err
	}
	ctx = context.WithoutCancel(ctx) // Others would wait for a lease that is left behind.
	loaded, err := l.load(ctx, l.source, key)
	loaded.Key = key
	loaded.Stored = stored(l.redeem(ctx, l.redis, token, loaded.Row))
	return loaded, err
}

// takeLease waits while another reader has the lease, and returns the row that it
// stores. With errMiss the caller must load: it has the lease, or has waited too long.
func (l lease) takeLease(ctx context.Context, key, token string) (Result, error) {
	for range l.opts.RebuildWait/leaseRetry + 1 {
		found, err := l.redis.SetArgs(ctx, l.name(key), token, redis.SetArgs{Mode: "NX", Get: true, TTL: l.opts.ShortTTL}).Result()
		if err != nil { // Nothing was there, or Redis fails and will refuse the store too.
			break
		}
		if hit, ok := decode(key, found); ok {
			return collapsed(hit), nil
		}
		if err := l.opts.Clock.Sleep(ctx, leaseRetry); err != nil {
			return Result{}, err
		}
	}
	return Result{}, errMiss
}

// redeem stores the row if the token still stands. For a row without data it only gives the lease up.
func (l lease) redeem(ctx context.Context, to sender, token string, row Row) *redis.Cmd {
	if len(row.Data) == 0 {
		return to.Eval(ctx, redeemLease, []string{l.name(row.Key)}, token)
	}
	return to.Eval(ctx, redeemLease, []string{l.name(row.Key)}, token, encode(row), l.opts.TTL.Milliseconds())
}
