// Set-on-write is a mistake. It fixes the miss that follows each write.
//
// It leaves open all that cache-aside does, and adds a race: two writers can
// commit in one order and reach Redis in the other.

package pattern

import (
	"context"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

func setOnWritePattern() Pattern {
	return Pattern{
		Name:       "set-on-write",
		How:        "Cache-aside, but the writer stores its new row rather than delete the key.",
		LeavesOpen: "Two writers can reach Redis out of order, which leaves the older row cached until its TTL.",
		Mistake:    true,
		open:       func(env Env) (Strategy, error) { return setOnWrite{cacheAside{newEntries(env)}}, nil },
	}
}

type setOnWrite struct{ cacheAside }

func (s setOnWrite) Write(ctx context.Context, _ string, commit cache.Commit) (bool, error) {
	return s.write(ctx, commit, s.overwrite)
}

// overwrite stores the row, or deletes the key if there is nothing to store.
func (e entries) overwrite(ctx context.Context, pipe redis.Pipeliner, row cache.Row) {
	if row.Data == nil {
		e.remove(ctx, pipe, row)
	} else {
		e.set(ctx, pipe, row, e.opts.TTL)
	}
}
