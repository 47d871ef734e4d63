// Double-delete fixes an old row that is stored within T of the write: a second
// delete removes it. A worker makes that delete, so the request never sleeps.
//
// It leaves open the stale reads until then, any pause or lag longer than T,
// and a writer that dies before it has queued anything.

package pattern

import (
	"context"

	"github.com/redis/go-redis/v9"
)

func doubleDeletePattern() Pattern {
	return Pattern{
		Name:       "double-delete",
		How:        "Cache-aside, and a worker deletes the key again after a delay T, from a queue in Redis.",
		LeavesOpen: "Reads can be stale until the second delete, and until the TTL after a longer pause or lag, or a lost delete.",
		UsesDelay:  true,
		open: func(env Env) (Strategy, error) {
			return doubleDelete{cacheAside{newEntries(env)}, startDelayedDeletes(newEntries(env))}, nil
		},
	}
}

type doubleDelete struct {
	cacheAside
	later *delayedDeletes
}

func (d doubleDelete) Write(ctx context.Context, _ string, commit Commit) error {
	rows, err := commit(ctx)
	_ = d.forEach(ctx, rows, func(pipe redis.Pipeliner, row Row) {
		pipe.Del(ctx, d.name(row.Key))
		d.later.deleteAfter(ctx, pipe, row.Key, d.opts.Delay)
	})
	return err
}

func (d doubleDelete) Close() { d.later.stop() }
