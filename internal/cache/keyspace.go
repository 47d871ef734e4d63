package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/journal"
)

// Every Redis key of a cache starts with "prefix:{". The brace keeps the prefix
// "shop" from matching another application's "shop:sessions".
func (c *core) entryKey(key string) string {
	return c.opts.Prefix + ":{" + key + "}"
}

// Purge removes all of this cache's keys and no others. To the protocol that
// is an eviction, so it is safe at any time.
func (c *Cache) Purge(ctx context.Context) error { return c.purge(ctx) }

func (c *core) purge(ctx context.Context) error {
	err := PurgePrefix(ctx, c.client, c.opts.Prefix)
	c.reportErr(StepPurge, err)
	return err
}

// PurgePrefix is Purge for a caller that has no Cache.
func PurgePrefix(ctx context.Context, client redis.UniversalClient, prefix string) error {
	err := scan(ctx, client, prefix, func(names []string) error {
		// One command each, as a Cluster refuses keys from several slots in one.
		_, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, name := range names {
				pipe.Unlink(ctx, name)
			}
			return nil
		})
		return err
	})
	// Last, and after a failure too: until now, instances could copy entries that have since gone.
	return errors.Join(err, client.Unlink(context.WithoutCancel(ctx), journal.Name(prefix)).Err())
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
	var mu sync.Mutex
	var visited []*redis.Client
	var failures []error
	err := cluster.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
		err := visit(master)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			visited = append(visited, master)
		} else {
			failures = append(failures, err)
		}
		return nil
	})
	// Redis 7.0 goes on listing a dead master, with no slots, after its replica has taken over.
	if len(failures) > 0 && coverAllSlots(ctx, visited) {
		return err
	}
	return errors.Join(append(failures, err)...)
}

// coverAllSlots reports whether these masters together own the whole Cluster.
func coverAllSlots(ctx context.Context, masters []*redis.Client) bool {
	if len(masters) == 0 {
		return false
	}
	ranges, err := masters[0].ClusterSlots(ctx).Result() //nolint:staticcheck // go-redis finds its masters by the same call, so the addresses match.
	for _, r := range ranges {
		if !slices.ContainsFunc(masters, func(m *redis.Client) bool { return m.Options().Addr == r.Nodes[0].Addr }) {
			return false
		}
	}
	return err == nil
}
