package pattern

import (
	"context"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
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
	start := prefix + ":{"
	return cache.Scan(ctx, client, start, "", func(rests []string) error {
		pipe := client.Pipeline()
		for _, rest := range rests { // One command each, as a Cluster refuses keys from several slots in one.
			pipe.Unlink(ctx, start+rest)
		}
		_, err := pipe.Exec(ctx)
		return err
	})
}
