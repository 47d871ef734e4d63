// A distributed read/write lock fixes the slow reader and racing writers, by
// letting no write overlap a rebuild or another write. The writer stores its
// row, so a lagging replica is not asked.
//
// It leaves open a holder that loses its lock, a writer that dies before its
// store, and raw SQL. Writers also wait for the slowest reader.

package pattern

import (
	"context"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/lock"
)

func rwLockPattern() Pattern {
	return Pattern{
		Name:       "rwlock",
		How:        "Like mutex, with a read lock around load and store. The writer commits and stores its row under the write lock.",
		LeavesOpen: "An expired lock, a dead writer or raw SQL leaves an old row cached for as long as it is read.",
		open: func(env Env) (Strategy, error) {
			return rwLock{newMutex(env), lock.NewRWMutex(env.Redis, env.lockOptions())}, nil
		},
	}
}

type rwLock struct {
	mutex
	rw *lock.RWMutex
}

func (r rwLock) Read(ctx context.Context, key string) (cache.Result, error) {
	return r.readRenewing(ctx, key, r.exclusively(func(ctx context.Context, _ []string) ([]cache.Result, error) {
		defer r.take(ctx, r.rw.RLock, r.name(key)+":rw")()
		return r.recheck(ctx, key, r.rebuild) // The writer that we waited for has stored its row.
	}))
}

// ReadMany takes no lock, so it must not store.
func (r rwLock) ReadMany(ctx context.Context, keys []string) ([]cache.Result, error) {
	return r.readManyRenewing(ctx, keys, r.load)
}

func (r rwLock) Write(ctx context.Context, key string, commit cache.Commit) (bool, error) {
	if key != "" {
		defer r.take(ctx, r.rw.Lock, r.name(key)+":rw")()
	}
	return r.write(ctx, commit, func(ctx context.Context, pipe redis.Pipeliner, row cache.Row) {
		if row.Key == key && row.Data != nil {
			r.store(ctx, pipe, row)
		} else { // The row is gone, in doubt, or not the one that we locked.
			r.remove(ctx, pipe, row)
		}
	})
}
