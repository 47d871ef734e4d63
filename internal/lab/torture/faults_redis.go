package torture

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/journal"
	"example.com/shelflife/internal/lab/torture/history"
)

// journals matches the key of each hub's journal.
var journals = journal.Name("*")

func (c *cluster) eachMaster(do func(*redis.Client) error) (err error) {
	for _, s := range c.shards {
		err = errors.Join(err, do(s.master.Client()))
	}
	return err
}

// A keyHarm queues what it does to one key.
type keyHarm func(ctx context.Context, pipe redis.Pipeliner, key string)

func deleteKey(ctx context.Context, pipe redis.Pipeliner, key string) { pipe.Del(ctx, key) }

func (c *cluster) eachKey(ctx context.Context, pattern string, harm keyHarm) error {
	return c.eachMaster(func(master *redis.Client) error {
		keys, err := master.Keys(ctx, pattern).Result()
		pipe := master.Pipeline()
		for _, key := range keys {
			harm(ctx, pipe, key)
		}
		_, pipeErr := pipe.Exec(ctx)
		return errors.Join(err, pipeErr)
	})
}

func (a *attack) harmKeys(ctx context.Context, pattern string, harm keyHarm) error {
	return a.every(time.Millisecond, func() error { return a.cluster.eachKey(ctx, pattern, harm) })
}

func flush(ctx context.Context, a *attack) error {
	return a.every(50*time.Millisecond, func() error {
		return a.cluster.eachMaster(func(master *redis.Client) error {
			return errors.Join(master.FlushAll(ctx).Err(), master.ScriptFlush(ctx).Err())
		})
	})
}

// evict takes any key but a lock: entries with their floors and tickets, tags, and journals.
func evict(ctx context.Context, a *attack) error {
	return a.harmKeys(ctx, "*", func(ctx context.Context, pipe redis.Pipeliner, key string) {
		if !isLock(key) && oneIn(10) {
			pipe.Del(ctx, key)
		}
	})
}

func dropLocks(ctx context.Context, a *attack) error {
	return a.harmKeys(ctx, "*", func(ctx context.Context, pipe redis.Pipeliner, key string) {
		if isLock(key) {
			pipe.Del(ctx, key)
		}
	})
}

func isLock(key string) bool {
	return strings.HasSuffix(key, ":mutex") || strings.HasSuffix(key, ":rw")
}

// dropJournal spares it most times, so that instances anchor on it and keep copies in between.
func dropJournal(ctx context.Context, a *attack) error {
	return a.harmKeys(ctx, journals, func(ctx context.Context, pipe redis.Pipeliner, key string) {
		if oneIn(5) {
			pipe.Del(ctx, key)
		}
	})
}

// trimJournal keeps only the newest entry, so that an instance loses its place at most writes.
func trimJournal(ctx context.Context, a *attack) error {
	return a.harmKeys(ctx, journals, func(ctx context.Context, pipe redis.Pipeliner, key string) { pipe.XTrimMaxLen(ctx, key, 1) })
}

// exhaustRedis makes it refuse whatever needs memory.
func exhaustRedis(ctx context.Context, a *attack) error {
	limit := func(bytes string) func() error {
		return func() error {
			return a.cluster.eachMaster(func(master *redis.Client) error { return master.ConfigSet(ctx, "maxmemory", bytes).Err() })
		}
	}
	return a.between(limit("1"), limit("0"))
}

func (a *attack) shard() *shard { return a.cluster.shards[a.victim%len(a.cluster.shards)] }

// restartRedis brings it back empty. To the protocol that is an eviction, so it is no excuse.
func restartRedis(ctx context.Context, a *attack) error {
	node := a.shard().master
	return a.between(node.Kill, func() error { return node.Start(ctx) })
}

// rollBackRedis brings it back with a snapshot from the start of the fault.
func rollBackRedis(ctx context.Context, a *attack) error {
	node := a.shard().master
	config, err := node.Client().ConfigGet(ctx, "d*").Result()
	if err != nil {
		return err
	}
	saved := a.now()
	return a.between(func() error { return node.Client().Save(ctx).Err() }, func() error {
		err := node.Kill()
		a.history.Rollback = &history.Rollback{Saved: saved, Killed: a.now()}
		return errors.Join(err, node.Start(ctx), os.Remove(filepath.Join(config["dir"], config["dbfilename"])))
	})
}

// moveRedis points the address at an empty server, while the old one runs on and keeps its connections.
// One instance loses them, and so finds the new server first. It is no excuse, as long as no instance starts meanwhile.
func moveRedis(ctx context.Context, a *attack) error {
	s := a.shard()
	if err := s.standby.Client().FlushAll(ctx).Err(); err != nil {
		return err
	}
	s.master, s.standby = s.standby, s.master
	a.cluster.pointLinks(redisServer, s.master.Addr())
	a.instance.links[redisServer].Sever()
	a.wait()
	return nil
}
