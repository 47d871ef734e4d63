package torture

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/stack"
)

func (c *cluster) eachMaster(do func(*redis.Client) error) (err error) {
	for _, s := range c.shards {
		err = errors.Join(err, do(s.master.Client()))
	}
	return err
}

func flush(ctx context.Context, a *attack) error {
	return a.every(50*time.Millisecond, func() error {
		return a.cluster.eachMaster(func(master *redis.Client) error {
			return errors.Join(master.FlushAll(ctx).Err(), master.ScriptFlush(ctx).Err())
		})
	})
}

// evict takes entries and locks alike.
func evict(ctx context.Context, a *attack) error {
	return a.every(5*time.Millisecond, func() error {
		return a.cluster.eachMaster(func(master *redis.Client) error {
			keys, err := master.Keys(ctx, "*").Result()
			pipe := master.Pipeline()
			for _, key := range keys {
				if oneIn(3) {
					pipe.Del(ctx, key)
				}
			}
			_, pipeErr := pipe.Exec(ctx)
			return errors.Join(err, pipeErr)
		})
	})
}

// dropSubscribers loses the messages of Sync, and the answers to them.
func dropSubscribers(ctx context.Context, a *attack) error {
	return a.every(lease, func() error {
		return a.cluster.eachMaster(func(master *redis.Client) error { return master.ClientKillByFilter(ctx, "TYPE", "pubsub").Err() })
	})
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

// rollBackRedis brings it back with a snapshot from the start of the fault.
func rollBackRedis(ctx context.Context, a *attack) error {
	node := a.shard().master
	config, err := node.Client().ConfigGet(ctx, "d*").Result()
	if err != nil {
		return err
	}
	return a.between(func() error { return node.Client().Save(ctx).Err() }, func() error {
		return errors.Join(node.Kill(), node.Start(ctx), os.Remove(filepath.Join(config["dir"], config["dbfilename"])))
	})
}

// splitRedis has one instance use another server than the rest, with whatever an earlier split left there.
func splitRedis(_ context.Context, a *attack) error {
	use := func(node *stack.RedisNode) func() error {
		return func() error {
			a.instance.links[redisServer].PointAt(node.Addr())
			a.instance.links[redisServer].Sever()
			return nil
		}
	}
	return a.between(use(a.shard().standby), use(a.shard().master))
}
