// A distributed mutex with a double check fixes the stampede across instances.
//
// It leaves open every race of cache-aside, since writers do not take it.

package pattern

import (
	"context"
	"errors"
)

func mutexPattern() Pattern {
	return Pattern{
		Name:       "mutex",
		How:        "A miss takes a mutex in Redis, looks again, and only then loads. Hits renew the TTL.",
		LeavesOpen: "A slow reader, a lagging replica or a lost delete leaves an old row cached for as long as it is read.",
		open:       func(env Env) (Strategy, error) { return mutex{newHotKeys(env), newRedisLocks(env)}, nil },
	}
}

type mutex struct {
	hotKeys
	locks redisLocks
}

func (m mutex) Read(ctx context.Context, key string) (Result, error) {
	if hit, err := m.getAndRenew(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	unlock := m.locks.mutex(ctx, key)
	defer unlock()
	if hit, err := m.getAgain(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	return m.rebuild(ctx, key)
}
