package pattern

import (
	"context"
	"hash/crc32"

	"example.com/shelflife/internal/lock"
)

// queues share out the keys by hash. A channel serves its waiting senders in order, so none needs a worker.
type queues []chan struct{}

func newQueues() queues {
	all := make(queues, 64)
	for i := range all {
		all[i] = make(chan struct{}, 1)
	}
	return all
}

func (q queues) awaitTurn(ctx context.Context, key string) (done func(), err error) {
	if key == "" { // A create has no key yet.
		return func() {}, nil
	}
	turn := q[crc32.ChecksumIEEE([]byte(key))%uint32(len(q))]
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// redisLocks are each key's locks across instances. A caller goes on without
// its lock if Redis fails or the wait runs out.
type redisLocks struct {
	entries entries
	mutexes *lock.Mutex
	rw      *lock.RWMutex
}

func newRedisLocks(env Env) redisLocks {
	opts := lock.Options{Lease: env.LockLease, Timeout: env.RedisTimeout}
	return redisLocks{newEntries(env), lock.NewMutex(env.Redis, opts), lock.NewRWMutex(env.Redis, opts)}
}

func (l redisLocks) mutex(ctx context.Context, key string) lock.Unlock {
	return l.take(ctx, l.mutexes.Lock, key, ":mutex")
}

func (l redisLocks) read(ctx context.Context, key string) lock.Unlock {
	return l.take(ctx, l.rw.RLock, key, ":rw")
}

func (l redisLocks) write(ctx context.Context, key string) lock.Unlock {
	return l.take(ctx, l.rw.Lock, key, ":rw")
}

func (l redisLocks) take(ctx context.Context, acquire func(context.Context, string) (lock.Unlock, error), key, suffix string) lock.Unlock {
	if key == "" { // A create has no key yet.
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, l.entries.opts.RebuildWait)
	defer cancel()
	if unlock, err := acquire(ctx, l.entries.name(key)+suffix); err == nil {
		return unlock
	}
	return func() {}
}
