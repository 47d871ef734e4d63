package app

import (
	"cmp"
	"context"
	"fmt"

	"example.com/shelflife"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/productsql"
)

// Guarded is the default strategy: package shelflife, as any service would use it.
const Guarded = "guarded"

// openStrategy returns the service on its caches. Every strategy has a hub, since triggers
// fill the log whichever runs, and the hub prunes it.
func (a *App) openStrategy(ctx context.Context) (*product.Service, error) {
	hub, caches, err := a.catalog.OpenHub(shelflife.Options{
		TTL:          a.config.CacheTTL,
		NearTTL:      cmp.Or(a.config.lease(), shelflife.Off),
		NearBytes:    a.config.NearCacheBytes,
		RebuildWait:  a.config.RebuildWait,
		RedisTimeout: a.config.RedisTimeout,
		MaxMisses:    a.config.MaxWaiting,
		Logger:       a.log,
		Observe:      a.metrics.CacheEvent,
		Trace:        a.config.traceStep(),
	})
	if err != nil {
		return nil, err
	}
	a.hub = hub
	a.onClose(hub.Close)
	a.metrics.WatchHub(hub, a.catalog.DB.DB)
	if a.config.classic() {
		return a.openClassic(ctx)
	}
	return caches.Service(), nil
}

// OpenHub returns a hub on the catalog's log and prefix, with the catalog's caches on it. Close it before the catalog.
func (c *Catalog) OpenHub(opts shelflife.Options) (*shelflife.Hub, *productsql.Caches, error) {
	if opts.Prefix = c.Prefix; opts.Log == nil {
		opts.Log = c.DB.DB
	}
	hub, err := shelflife.New(c.Redis, opts)
	if err != nil {
		return nil, nil, fmt.Errorf("start the cache: %w", err)
	}
	return hub, productsql.Define(hub, c.Store), nil
}
