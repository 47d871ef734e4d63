package cache

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Every Redis key of a cache starts with "prefix:{". The brace keeps the prefix
// "shop" from matching another application's "shop:sessions".
func (c *Cache) entryKey(key string) string {
	return c.opts.Prefix + ":{" + key + "}"
}

// Purge removes all of this cache's keys and no others. To the protocol that
// is an eviction, so it is safe at any time.
func (c *Cache) Purge(ctx context.Context) error {
	err := PurgePrefix(ctx, c.client, c.opts.Prefix)
	c.reportErr(StepPurge, err)
	return err
}

// PurgePrefix is Purge for a caller that has no Cache.
func PurgePrefix(ctx context.Context, client redis.UniversalClient, prefix string) error {
	return scan(ctx, client, prefix, func(names []string) error {
		// One command each, as a Cluster refuses keys from several slots in one.
		_, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, name := range names {
				pipe.Unlink(ctx, name)
			}
			return nil
		})
		return err
	})
}

// Keys passes the keys that have an entry to visit, a page at a time. A key
// may come twice, and on a Cluster visit runs concurrently.
func (c *Cache) Keys(ctx context.Context, visit func(keys []string) error) error {
	return scan(ctx, c.client, c.opts.Prefix, func(names []string) error {
		var keys []string
		for _, name := range names {
			if key, isEntry := strings.CutSuffix(strings.TrimPrefix(name, c.opts.Prefix+":{"), "}"); isEntry {
				keys = append(keys, key)
			}
		}
		return visit(keys)
	})
}

func scan(ctx context.Context, client redis.UniversalClient, prefix string, visit func(names []string) error) error {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	pattern := literal.Replace(prefix) + ":{*"
	return EachMaster(ctx, client, func(master redis.Cmdable) error {
		for cursor := uint64(0); ; {
			names, next, err := master.Scan(ctx, cursor, pattern, 1000).Result()
			if err != nil && cursor != 0 { // One slow reply should not waste a long scan.
				names, next, err = master.Scan(ctx, cursor, pattern, 1000).Result()
			}
			if err != nil {
				return fmt.Errorf("scan Redis: %w", err)
			}
			if err := visit(names); err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	})
}

// EachMaster calls visit for every master of a Cluster, concurrently, or once for any other client.
func EachMaster(ctx context.Context, client redis.UniversalClient, visit func(master redis.Cmdable) error) error {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return visit(client)
	}
	return cluster.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error { return visit(master) })
}
