// A local lock with a double check fixes the stampede within one instance.
//
// It leaves open one rebuild for each instance, and every race of cache-aside.

package pattern

import (
	"context"
	"errors"

	"example.com/shelflife/internal/lock"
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
	locks    lock.Turnstile[string, struct{}]
	lockName func(key string) string
}

func (l *localDCL) Read(ctx context.Context, key string) (Result, error) {
	if hit, err := l.getAndRenew(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	gate := l.locks.Join(l.lockName(key))
	defer l.locks.Leave(gate)
	if !gate.Enter(ctx) {
		return Result{}, ctx.Err()
	}
	defer gate.Exit()
	if hit, err := l.getAgain(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	return l.rebuild(ctx, key)
}
