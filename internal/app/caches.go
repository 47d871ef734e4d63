package app

import (
	"cmp"
	"context"
	"fmt"

	"example.com/shelflife"
	"example.com/shelflife/internal/product"
)

// Guarded is the default strategy: package shelflife, as any service would use it.
const Guarded = "guarded"

// openStrategy returns the service on its caches, with their relay running.
func (a *App) openStrategy(ctx context.Context) (*product.Service, error) {
	switch {
	case a.config.OpenCache != nil:
		peer, err := a.config.OpenCache(a.catalog)
		return product.NewService(a.catalog.Store, peer), err
	case a.config.CacheStrategy != Guarded:
		return a.openClassic(ctx)
	}

	hub, caches, err := a.catalog.OpenHub(shelflife.Options{
		TTL:          a.config.CacheTTL,
		NearTTL:      cmp.Or(a.config.NearCacheTTL, shelflife.Off),
		NearBytes:    a.config.NearCacheBytes,
		WriteWait:    a.config.WriteWait,
		RebuildWait:  a.config.RebuildWait,
		RedisTimeout: a.config.RedisTimeout,
		MaxMisses:    a.config.MaxWaiting,
		Upgrading:    a.tenant.Upgrading,
		Logger:       a.log,
		Observe:      a.metrics.CacheEvent,
		Trace:        a.config.traceStep(),
	})
	if err != nil {
		return nil, err
	}
	a.onClose(hub.Close)
	return caches.Service(), a.startRelay(ctx, hub.Follow, caches.Table())
}

// OpenHub returns a hub under the catalog's prefix, with the catalog's caches on it. Close it before the catalog.
func (c *Catalog) OpenHub(opts shelflife.Options) (*shelflife.Hub, *product.Caches, error) {
	opts.Prefix = c.Prefix
	hub, err := shelflife.New(c.Redis, opts)
	if err != nil {
		return nil, nil, fmt.Errorf("check REDIS_URL: %w", err)
	}
	return hub, product.Define(hub, c.Store, c.format(), opts.Upgrading), nil
}

// format holds the generation, so that no strategy serves what an earlier run left in Redis.
func (c *Catalog) format() string {
	return fmt.Sprintf("%d.%d", product.Format, c.Generation)
}
