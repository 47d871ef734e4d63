package lock

import (
	"context"
	"crypto/rand"

	"github.com/redis/go-redis/v9"
)

// A Bid is one try at a lock, for a caller that sends it in a pipeline of its
// own. A lock that is free then costs no round trip.
type Bid struct {
	// Take tries once. Release gives up the lock, or the place in line: send it whether or not the bid won.
	Take, Release *redis.Cmd

	opts  Options
	renew step
}

// Won reports whether Take got the lock.
func (b Bid) Won() bool {
	return b.Take.Err() == nil && b.Take.Val() != int64(0)
}

// Keep renews a lock that was won, until stop is called.
func (b Bid) Keep(ctx context.Context) (stop func()) {
	return b.opts.hold(ctx, b.renew, func(context.Context) (bool, error) { return false, nil })
}

const releaseMutex = `return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0`

// Bid prepares a try at the named lock.
func (m *Mutex) Bid(ctx context.Context, name string) Bid {
	owner := rand.Text()
	return Bid{
		Take:    redis.NewCmd(ctx, "set", name, owner, "px", m.opts.Lease.Milliseconds(), "nx"),
		Release: redis.NewCmd(ctx, "eval", releaseMutex, 1, name, owner),
		opts:    m.opts,
		renew:   func(ctx context.Context) (bool, error) { return extend(m.named(name, owner))(ctx) },
	}
}

// BidToRead prepares a try at the named lock, for reading. It fails with
// NOSCRIPT until a call of Lock or RLock has taught Redis the script.
func (rw *RWMutex) BidToRead(ctx context.Context, name string) Bid {
	owner := rand.Text()
	return Bid{
		Take:    redis.NewCmd(ctx, "evalsha", lineScript.Hash(), 1, name, owner, "read", rw.opts.Lease.Milliseconds(), true),
		Release: redis.NewCmd(ctx, "hdel", name, owner),
		opts:    rw.opts,
		renew:   rw.stand(name, owner, "read", false),
	}
}
