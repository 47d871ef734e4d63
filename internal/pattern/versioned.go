// Versions fix the slow reader and the lagging replica as far as the cache goes:
// the writer leaves a tombstone with the new version, and nothing older gets past it.
//
// They leave open the stale answer that a lagging replica gives that one reader,
// a tombstone that expires or is evicted too soon, and a writer that dies first.

package pattern

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// storeIfNewer writes over an older version, or over the same one if that
// has no data. A tombstone is a version with no data.
const storeIfNewer = `
	local version, value, ttl = tonumber(ARGV[1]), ARGV[2], ARGV[3]
	local stored, space = string.match(redis.call('GET', KEYS[1]) or '', '^(%d+)( ?)')
	stored = tonumber(stored) or 0
	if version > stored or version == stored and space == '' then
		return redis.call('SET', KEYS[1], value, 'PX', ttl)
	end
	return 'refused'`

func versionedPattern() Pattern {
	return Pattern{
		Name:       "versioned",
		How:        "A script compares versions, and refuses a row older than the entry. For a few seconds after a write, a tombstone holds the new version.",
		LeavesOpen: "A lagging replica gives stale reads, and an evicted tombstone or a lost invalidation leaves an old row cached until its TTL.",
		open:       func(env Env) (Strategy, error) { return versioned{newEntries(env)}, nil },
	}
}

type versioned struct{ entries }

func (v versioned) Read(ctx context.Context, key string) (Result, error) {
	if hit, err := v.get(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	loaded, err := v.load(ctx, v.replica, key)
	if err == nil && loaded.Found() {
		loaded.Stored = stored(v.setIfNewer(ctx, v.redis, loaded.Row))
	}
	return loaded, err
}

func (v versioned) Write(ctx context.Context, _ string, commit Commit) error {
	rows, err := commit(ctx)
	_ = v.leaveTombstones(ctx, rows)
	return err
}

func (v versioned) setIfNewer(ctx context.Context, to sender, row Row) *redis.Cmd {
	return to.Eval(ctx, storeIfNewer, []string{v.name(row.Key)}, row.Version, encode(row), v.opts.TTL.Milliseconds())
}

func (v versioned) leaveTombstones(ctx context.Context, rows []Row) error {
	return v.forEach(ctx, rows, func(pipe redis.Pipeliner, row Row) {
		pipe.Eval(ctx, storeIfNewer, []string{v.name(row.Key)}, row.Version, row.Version, v.opts.ShortTTL.Milliseconds())
	})
}
