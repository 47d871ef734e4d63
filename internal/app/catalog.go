package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product/productsql"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/pg"
)

// Catalog is the connections to one migrated catalog, and the names that it goes by.
type Catalog struct {
	DB    *postgres.DB
	Redis redis.UniversalClient
	Store *productsql.Store

	// Prefix starts its Redis keys.
	Prefix string
	// Strategy is the one that it last ran, and Generation counts the changes of strategy.
	Strategy   string
	Generation int
}

// OpenCatalog connects to the primary. It does not contact Redis. onFallback may be nil.
func OpenCatalog(ctx context.Context, servers Servers, onFallback func(pg.Reason)) (*Catalog, error) {
	if err := servers.Check(); err != nil {
		return nil, err
	}
	client, err := redisconn.Open(redisconn.Options{URL: servers.RedisURL, CAFile: servers.RedisCAFile, Timeout: servers.RedisTimeout})
	if err != nil {
		return nil, fmt.Errorf("check REDIS_URL: %w", err)
	}
	tracer, err := servers.traceClients(client)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	db, err := postgres.Open(ctx, postgres.Options{PrimaryURL: servers.DatabaseURL, ReplicaURL: servers.DatabaseReplicaURL, OnFallback: onFallback, Tracer: tracer})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("check DATABASE_URL and DATABASE_REPLICA_URL: %w", err), client.Close())
	}

	c := &Catalog{DB: db, Redis: client, Store: productsql.NewStore(db)}
	var id string
	var hasLog bool
	err = db.Primary.QueryRow(ctx, `SELECT id, strategy, generation, to_regclass('shelflife_log') IS NOT NULL FROM catalog`).
		Scan(&id, &c.Strategy, &c.Generation, &hasLog)
	if postgres.Code(err) == pgerrcode.UndefinedTable {
		err = errors.New("the database has no catalog yet: run `server migrate`")
	} else if err == nil && !hasLog {
		err = errors.New("the schema is an older release's: run `server migrate`")
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.Prefix = cmp.Or(servers.CachePrefix, "shelflife:"+id)
	return c, nil
}

// Close closes the connections.
func (c *Catalog) Close() {
	_ = c.Redis.Close() // Nothing is in flight, so there is nothing to lose.
	c.DB.Close()
}

// Slot names the relay's replication slot.
func (c *Catalog) Slot() string { return pg.SlotName(c.Prefix) }

// adopt takes up a strategy, and returns what records that once nothing can refuse the start. A change
// begins a new generation, as other strategies' writes have not been invalidating a classic one's entries.
func (c *Catalog) adopt(strategy string) (record func(context.Context) error) {
	if strategy == c.Strategy {
		return func(context.Context) error { return nil }
	}
	c.Strategy = strategy
	c.Generation++
	return func(ctx context.Context) error {
		var generation int
		err := c.DB.Primary.QueryRow(ctx, `
			UPDATE catalog SET strategy = $1, generation = generation + (strategy <> $1)::int
			RETURNING generation`, strategy).Scan(&generation)
		if err == nil && generation != c.Generation {
			err = errors.New("another instance has just started with another CACHE_STRATEGY: give all the same")
		}
		return err
	}
}

var errRedisDown = errors.New("cannot reach Redis")

// checkRedis tells an outage, errRedisDown, from a mistake that waiting will not mend.
func (c *Catalog) checkRedis(ctx context.Context) error {
	if err := c.Redis.Ping(ctx).Err(); redis.IsAuthError(err) {
		return fmt.Errorf("check the user and password in REDIS_URL: %w", err)
	} else if err != nil {
		return fmt.Errorf("%w: %w", errRedisDown, err)
	}
	return nil
}
