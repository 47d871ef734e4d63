// Cache-aside fixes racing writers, since two deletes agree in either order.
//
// It leaves open a reader that stores an old row after the delete, whether it
// was slow or its replica was; a writer that dies before its delete; and stampedes.

package pattern

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

func cacheAsidePattern() Pattern {
	return Pattern{
		Name:       "cache-aside",
		How:        "Readers fill the cache from the replica when they find it empty. Writers remove the key after their commit.",
		LeavesOpen: "A slow reader, a lagging replica or a lost delete leaves an old row cached until its TTL.",
		open:       func(env Env) (Strategy, error) { return cacheAside{newEntries(env)}, nil },
	}
}

// CacheAside returns the plain pattern over any loader. Of opts it uses Prefix, Format and TTL.
func CacheAside(client redis.UniversalClient, loader Loader, opts Options) Strategy {
	return cacheAside{entries{redis: client, replica: loader, opts: opts.withDefaults()}}
}

type cacheAside struct{ entries }

func (c cacheAside) Read(ctx context.Context, key string) (Result, error) {
	if hit, err := c.get(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	return c.rebuild(ctx, key)
}

func (c cacheAside) rebuild(ctx context.Context, key string) (Result, error) {
	loaded, err := c.load(ctx, c.replica, key)
	if err == nil && loaded.Found() {
		loaded.Stored = stored(c.set(ctx, c.redis, loaded.Row, c.opts.TTL))
	}
	return loaded, err
}

// Write deletes after an error too, since the commit may have happened all the same.
func (c cacheAside) Write(ctx context.Context, _ string, commit Commit) error {
	rows, err := commit(ctx)
	_ = c.delete(ctx, rows)
	return err
}
