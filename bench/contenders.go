package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/pattern"
)

const ttl = 10 * time.Minute

// A contender is one way to answer reads, by its name in --only. A lease may follow, as in guarded@1ms.
type contender string

const (
	limit         contender = "limit"
	postgresAlone contender = "postgres"
	cacheAside    contender = "cache-aside"
	goZero        contender = "go-zero"
	goRedisCache  contender = "go-redis-cache"
	rueidisAside  contender = "rueidisaside"
	guardedFar    contender = "guarded@0s"
	guarded       contender = "guarded"
)

var everyone = []contender{limit, postgresAlone, cacheAside, goZero, goRedisCache, rueidisAside, guardedFar, guarded}

func (c contender) check() error {
	if _, err := time.ParseDuration(c.lease()); slices.Contains(everyone, c) || c.isGuarded() && err == nil {
		return nil
	}
	return fmt.Errorf("there is no contender %q: choose from %q", c, everyone)
}

func (c contender) isGuarded() bool { return c == guarded || strings.HasPrefix(string(c), "guarded@") }

// lease is empty for the server's default.
func (c contender) lease() string {
	_, lease, _ := strings.Cut(string(c), "@")
	return lease
}

func (c contender) title() string {
	switch c {
	case limit:
		return "the limit"
	case postgresAlone:
		return "Postgres alone"
	case goRedisCache:
		return "go-redis/cache"
	case guardedFar:
		return "guarded, no near cache"
	default:
		return strings.Replace(string(c), "@", ", lease ", 1)
	}
}

// field returns who takes part: the baselines, and then the usual contenders or those that the flags choose.
func (b *bench) field(usual []contender, baselines ...contender) []contender {
	if len(b.Only) > 0 {
		usual = b.Only
	}
	field := slices.Clone(baselines)
	for _, c := range usual {
		switch {
		case c == guarded && len(b.Lease) > 0:
			for _, lease := range b.Lease {
				field = append(field, contender(fmt.Sprint("guarded@", lease)))
			}
		case !slices.Contains(field, c):
			field = append(field, c)
		}
	}
	return field
}

// open builds a contender other than guarded, for the life of the process. They
// take their misses from the replica, if there is one, without asking how far behind it is.
func (c contender) open(ctx context.Context, catalog *app.Catalog, redisURL string) (pattern.Cache, error) {
	load := catalog.Store.Loader(catalog.DB.OnReplica)
	switch c {
	case limit:
		rows, err := load(ctx, []string{"1"})
		if err != nil {
			return nil, err
		}
		return plain{read: func(context.Context, string) (pattern.Row, error) { return rows[0], nil }}, nil
	case postgresAlone:
		return plain{read: one(catalog.Store.Loader(catalog.DB.OnPrimary))}, nil
	case cacheAside:
		return pattern.CacheAside(catalog.Redis, load, pattern.Options{Prefix: catalog.Prefix, TTL: ttl}), nil
	case goZero:
		return openGoZero(redisURL, catalog.Prefix, one(load))
	case goRedisCache:
		return openGoRedisCache(catalog.Redis, catalog.Prefix, one(load)), nil
	case rueidisAside:
		return openRueidisAside(redisURL, catalog.Prefix, one(load))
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

// Read reports every answer as a hit, since the peers do not say.
func (p plain) Read(ctx context.Context, key string) (pattern.Result, error) {
	row, err := p.read(ctx, key)
	return pattern.Result{Row: row, Tier: pattern.InRedis}, err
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
