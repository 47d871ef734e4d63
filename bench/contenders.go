package main

import (
	"context"
	"log/slog"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
)

const ttl = 10 * time.Minute

// A contender is one way to answer reads.
type contender string

const (
	limit         contender = "the limit"
	postgresAlone contender = "Postgres alone"
	cacheAside    contender = "cache-aside"
	goZero        contender = "go-zero"
	goRedisCache  contender = "go-redis/cache"
	guardedFar    contender = "guarded, no near cache"
	guarded       contender = "guarded"
)

func contenders() []contender {
	return []contender{limit, postgresAlone, cacheAside, goZero, goRedisCache, guardedFar, guarded}
}

// open builds the contender for the life of the process. All but guarded take
// their misses from the replica, if there is one, without asking how far behind it is.
func (c contender) open(ctx context.Context, catalog *app.Catalog, redisURL string, observe func(cache.Event)) (product.Cache, error) {
	load := catalog.Store.Loader(catalog.DB.OnReplica)
	switch c {
	case limit:
		rows, err := load(ctx, []string{"1"})
		if err != nil {
			return nil, err
		}
		return plain{read: func(context.Context, string) (cache.Row, error) { return rows[0], nil }}, nil
	case postgresAlone:
		return plain{read: one(catalog.Store.Loader(catalog.DB.OnPrimary))}, nil
	case cacheAside:
		return pattern.CacheAside(catalog.Redis, load, cache.Options{Prefix: catalog.Prefix, TTL: ttl}), nil
	case goZero:
		return openGoZero(redisURL, catalog.Prefix, one(load))
	case goRedisCache:
		return openGoRedisCache(catalog.Redis, catalog.Prefix, one(load)), nil
	case guardedFar:
		return openGuarded(catalog, cache.Options{TTL: ttl, Observe: observe})
	default:
		return openGuarded(catalog, cache.Options{TTL: ttl, NearTTL: nearTTL, Observe: observe})
	}
}

const nearTTL = 10 * time.Millisecond

// openGuarded runs the relay too, as the server does.
func openGuarded(catalog *app.Catalog, opts cache.Options) (product.Cache, error) {
	c, err := catalog.Guarded(catalog.Store.Loader(catalog.DB.Fresh), opts)
	if err != nil {
		return nil, err
	}
	<-cdc.Start(catalog.DB, catalog.Redis, c, cdc.Options{Slot: catalog.Slot(), Table: "products", Logger: slog.Default()}).Started()
	return c, nil
}

type readOne func(ctx context.Context, key string) (cache.Row, error)

func one(load cache.Loader) readOne {
	return func(ctx context.Context, key string) (cache.Row, error) {
		rows, err := load(ctx, []string{key})
		if err != nil {
			return cache.Row{}, err
		}
		return rows[0], nil
	}
}

// plain makes a product.Cache of a read and, after each commit, an optional delete.
type plain struct {
	read   readOne
	remove func(ctx context.Context, key string) error
}

// Read reports every answer as a hit, since the peers do not say.
func (p plain) Read(ctx context.Context, key string) (cache.Result, error) {
	row, err := p.read(ctx, key)
	return cache.Result{Row: row, Tier: cache.Redis}, err
}

func (p plain) ReadMany(ctx context.Context, keys []string) (results []cache.Result, err error) {
	results = make([]cache.Result, len(keys))
	for i, key := range keys {
		if results[i], err = p.Read(ctx, key); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (p plain) Write(ctx context.Context, _ string, commit cache.Commit) (deferred bool, err error) {
	rows, err := commit(ctx)
	for _, row := range rows {
		if p.remove != nil && p.remove(ctx, row.Key) != nil {
			deferred = true
		}
	}
	return deferred, err
}
