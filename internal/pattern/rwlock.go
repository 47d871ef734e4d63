// A distributed read/write lock fixes the slow reader and racing writers, by
// letting no write overlap a rebuild or another write.
//
// It leaves open a holder that loses its lock, a writer that dies before its
// store, and raw SQL. The writer's store only hides a lagging replica: once that
// entry is gone, a reader caches the old row, under a lock. Writers also wait for the slowest reader.

package pattern

import (
	"context"
	"errors"
)

func rwLockPattern() Pattern {
	return Pattern{
		Name:       "rwlock",
		How:        "Like mutex, with a read lock around load and store. The writer commits and stores its row under the write lock.",
		LeavesOpen: "An expired lock, a miss while the replica lags, a dead writer or raw SQL leaves an old row cached for as long as it is read.",
		open:       func(env Env) (Strategy, error) { return newRWLock(env), nil },
	}
}

type rwLock struct {
	hotKeys
	locks redisLocks
}

func newRWLock(env Env) rwLock { return rwLock{newHotKeys(env), newRedisLocks(env)} }

func (r rwLock) Read(ctx context.Context, key string) (Result, error) {
	if hit, err := r.getAndRenew(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	unlockMutex := r.locks.mutex(ctx, key)
	defer unlockMutex()
	if hit, err := r.getAgain(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	unlockRead := r.locks.read(ctx, key)
	defer unlockRead()
	if hit, err := r.getAgain(ctx, key); !errors.Is(err, errMiss) { // A writer that we waited for has stored its row.
		return hit, err
	}
	return r.rebuild(ctx, key)
}

func (r rwLock) Write(ctx context.Context, key string, commit Commit) error {
	unlock := r.locks.write(ctx, key)
	defer unlock()
	rows, err := commit(ctx)
	if err != nil || len(rows) != 1 || rows[0].Key != key { // In doubt, or not the row that we locked.
		_ = r.delete(ctx, rows)
		return err
	}
	_ = r.overwrite(ctx, rows, r.jitteredTTL())
	return nil
}
