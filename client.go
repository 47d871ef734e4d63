package shelflife

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

// vet refuses a client that would void the promise, and returns the one to use.
func vet(client redis.UniversalClient, opts cache.Options) (redis.UniversalClient, error) {
	switch c := client.(type) {
	case nil:
		return nil, errors.New("the Redis client is nil")
	case *redis.Ring:
		return nil, errors.New("a Ring moves keys to another shard and back, which brings back old values: use one server, Sentinel or a Cluster")
	case *redis.ClusterClient:
		if o := c.Options(); o.ReadOnly || o.RouteByLatency || o.RouteRandomly {
			return nil, errors.New("the client reads from Redis replicas, which can be stale: pass one without ReadOnly, RouteByLatency and RouteRandomly")
		}
	case *redis.Client:
		if !c.Options().ContextTimeoutEnabled { // A view of the same connections: the caller's keeps its timeouts.
			client = c.WithTimeout(opts.RedisTimeout)
		}
	}

	// The options do not show ReplicaOnly, nor what an address stands for.
	ctx, cancel := context.WithTimeout(context.Background(), min(opts.RedisTimeout, time.Second))
	defer cancel()
	if err := client.Del(ctx, opts.Prefix+":{}:probe").Err(); redis.IsReadOnlyError(err) {
		return nil, fmt.Errorf("the client is connected to a Redis replica, which can be stale: give it the master's address, without ReplicaOnly: %w", err)
	}
	return client, nil
}
