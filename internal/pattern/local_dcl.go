// A local lock with a double check fixes the stampede within one instance.
//
// It leaves open one rebuild for each instance, and every race of cache-aside.

package pattern

import (
	"context"
	"errors"
)

func localDCLPattern() Pattern {
	return Pattern{
		Name:       "local-dcl",
		How:        "A miss takes a lock in its own process, looks again, and only then loads. Hits renew the TTL.",
		LeavesOpen: "A slow reader, a lagging replica or a lost delete leaves an old row cached for as long as it is read.",
		open: func(env Env) (Strategy, error) {
			return &localDCL{hotKeys: newHotKeys(env), lockName: func(key string) string { return key }}, nil
		},
	}
}

type localDCL struct {
	hotKeys
	locks    localLocks
	lockName func(key string) string
}

func (l *localDCL) Read(ctx context.Context, key string) (Result, error) {
	if hit, err := l.getAndRenew(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	unlock, err := l.locks.lock(ctx, l.lockName(key))
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	if hit, err := l.getAgain(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	return l.rebuild(ctx, key)
}
