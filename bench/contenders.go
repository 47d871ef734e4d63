package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/pg"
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
	rueidisAside  contender = "rueidisaside"
	guarded       contender = "guarded"
)

// caching is everyone who has data to be right about. Each field of contenders ends with guarded.
var caching = []contender{postgresAlone, cacheAside, goZero, goRedisCache, rueidisAside, guarded}

// open builds a contender other than guarded, for the life of the process. A miss is one
// statement on a bare pool: of the replica if there is one, however far behind that is.
func (c contender) open(ctx context.Context, catalog *app.Catalog, servers app.Servers) (pattern.Cache, error) {
	url := cmp.Or(servers.DatabaseReplicaURL, servers.DatabaseURL)
	if c == postgresAlone {
		url = servers.DatabaseURL
	}
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns=16")
	if err != nil {
		return nil, err
	}
	load := catalog.Store.Loader(func(ctx context.Context, read func(context.Context, pg.Querier) error) (pg.Source, error) {
		return pg.Unverified, read(ctx, pool)
	})
	switch c {
	case limit:
		row, err := one(load)(ctx, "1")
		return plain{read: func(context.Context, string) (pattern.Row, error) { return row, nil }}, err
	case postgresAlone:
		return plain{read: one(load)}, nil
	case cacheAside:
		return pattern.CacheAside(catalog.Redis, load, pattern.Options{Prefix: catalog.Prefix, TTL: ttl}), nil
	case goZero:
		return openGoZero(servers.RedisURL, catalog.Prefix, one(load))
	case goRedisCache:
		return openGoRedisCache(catalog.Redis, catalog.Prefix, one(load)), nil
	case rueidisAside:
		return openRueidisAside(servers.RedisURL, catalog.Prefix, one(load))
	default:
		return nil, fmt.Errorf("%s is not a peer", c)
	}
}

type readOne func(ctx context.Context, key string) (pattern.Row, error)

func one(load pattern.Loader) readOne {
	return func(ctx context.Context, key string) (pattern.Row, error) {
		rows, err := load(ctx, []string{key})
		if err != nil {
			return pattern.Row{}, err
		}
		return rows[0], nil
	}
}

// plain makes a pattern.Cache of a read and, after each commit, an optional delete.
type plain struct {
	read   readOne
	remove func(ctx context.Context, key string) error
}

// Read reports every answer as a hit in memory, since the peers do not say.
func (p plain) Read(ctx context.Context, key string) (pattern.Result, error) {
	row, err := p.read(ctx, key)
	return pattern.Result{Row: row, Tier: pattern.Tier(shelflife.Near)}, err
}

func (p plain) ReadMany(ctx context.Context, keys []string) (results []pattern.Result, err error) {
	results = make([]pattern.Result, len(keys))
	for i, key := range keys {
		if results[i], err = p.Read(ctx, key); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (p plain) Write(ctx context.Context, _ string, commit pattern.Commit) error {
	rows, err := commit(ctx)
	for _, row := range rows {
		if p.remove != nil {
			_ = p.remove(ctx, row.Key)
		}
	}
	return err
}
