// A distributed mutex with a double check fixes the stampede across instances.
//
// It leaves open every race of cache-aside, since writers do not take it.

package pattern

import (
	"context"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/lock"
)

func mutexPattern() Pattern {
	return Pattern{
		Name:       "mutex",
		How:        "A miss takes a mutex in Redis, looks again, and only then loads. Hits renew the TTL.",
		LeavesOpen: "A slow reader, a lagging replica or a lost delete leaves an old row cached for as long as it is read.",
		open:       func(env Env) (Strategy, error) { return newMutex(env), nil },
	}
}

type mutex struct {
	hotKeys
	mutex *lock.Mutex
}

func newMutex(env Env) mutex {
	return mutex{newHotKeys(env), lock.NewMutex(env.Redis, env.lockOptions())}
}

func (o Options) lockOptions() lock.Options {
	return lock.Options{Lease: o.LockLease, Timeout: o.RedisTimeout}
}

func (m mutex) Read(ctx context.Context, key string) (cache.Result, error) {
	return m.readRenewing(ctx, key, m.exclusively(m.rebuild))
}

// exclusively runs rebuild under the mutex, unless the double check finds the row.
func (m mutex) exclusively(rebuild missPath) missPath {
	return func(ctx context.Context, keys []string) ([]cache.Result, error) {
		defer m.take(ctx, m.mutex.Lock, m.name(keys[0])+":mutex")()
		return m.recheck(ctx, keys[0], rebuild)
	}
}

// take goes on without the lock if Redis fails or the wait runs out.
func (m mutex) take(ctx context.Context, acquire func(context.Context, string) (lock.Unlock, error), name string) lock.Unlock {
	ctx, cancel := context.WithTimeout(ctx, m.opts.RebuildWait)
	defer cancel()
	if unlock, err := acquire(ctx, name); err == nil {
		return unlock
	}
	return func() {}
}
