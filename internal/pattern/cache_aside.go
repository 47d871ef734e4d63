// Cache-aside fixes racing writers, since two deletes agree in either order.
//
// It leaves open a reader that stores an old row after the delete, whether it
// was slow or its replica was; a writer that dies before its delete; and stampedes.

package pattern

import (
	"context"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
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
func CacheAside(client redis.UniversalClient, loader cache.Loader, opts cache.Options) Strategy {
	return cacheAside{entries{redis: client, loader: loader, opts: Options{Options: opts}.withDefaults()}}
}

type cacheAside struct{ entries }

func (c cacheAside) Read(ctx context.Context, key string) (cache.Result, error) {
	return c.read(ctx, key, c.rebuild)
}

func (c cacheAside) ReadMany(ctx context.Context, keys []string) ([]cache.Result, error) {
	return c.readMany(ctx, keys, c.rebuild)
}

func (c cacheAside) rebuild(ctx context.Context, keys []string) ([]cache.Result, error) {
	return c.fill(ctx, keys, func(ctx context.Context, pipe redis.Pipeliner, row cache.Row) *redis.Cmd {
		if !row.Found() {
			return nil
		}
		return c.set(ctx, pipe, row, c.opts.TTL)
	})
}

func (c cacheAside) Write(ctx context.Context, _ string, commit cache.Commit) (bool, error) {
	return c.write(ctx, commit, c.remove)
}
