package pattern

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/relay"
)

// A Sink is a strategy whose writers leave the cache to the relay.
type Sink interface {
	Invalidate(ctx context.Context, rows ...Row) error
	Purge(ctx context.Context) error
}

// Relayed lets a relay feed sink from one table, whose key is one column.
func Relayed(sink Sink) relay.Sink { return relayed{sink} }

type relayed struct{ Sink }

func (r relayed) Invalidate(ctx context.Context, changed ...relay.Change) error {
	rows := make([]Row, len(changed))
	for i, change := range changed {
		rows[i] = Row{Key: change.Key[0], Version: change.Version, Data: change.Row}
		if change.Deleted {
			rows[i].Version = Absent
		}
	}
	return r.Sink.Invalidate(ctx, rows...)
}

// Purge deletes every key that a pattern keeps under prefix.
func Purge(ctx context.Context, client redis.UniversalClient, prefix string) error {
	// The brace keeps the prefix "shop" from matching another application's "shop:sessions".
	match := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(prefix) + ":{*"
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return unlinkAll(ctx, master, match) })
	}
	return unlinkAll(ctx, client, match)
}

func unlinkAll(ctx context.Context, server redis.Cmdable, match string) error {
	for cursor := uint64(0); ; {
		names, next, err := server.Scan(ctx, cursor, match, 1000).Result()
		if err != nil {
			return fmt.Errorf("scan Redis: %w", err)
		}
		pipe := server.Pipeline()
		for _, name := range names { // One command each, as a Cluster refuses keys from several slots in one.
			pipe.Unlink(ctx, name)
		}
		if _, err := pipe.Exec(ctx); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}
