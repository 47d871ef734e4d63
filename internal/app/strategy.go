package app

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/product"
)

// CheckStrategy reports a name that is not a strategy, or not an allowed one.
func CheckStrategy(name string, _ bool) error {
	if name != "guarded" {
		return fmt.Errorf("CACHE_STRATEGY %q is unknown", name)
	}
	return nil
}

func (a *App) openStrategy(ctx context.Context) (product.Cache, error) {
	guarded, err := a.catalog.Guarded(a.metrics.Loader(a.catalog.Store.Loader(a.catalog.DB.Fresh)), cache.Options{
		TTL:          a.config.CacheTTL,
		NearTTL:      a.config.NearCacheTTL,
		WriteWait:    a.config.WriteWait,
		RebuildWait:  a.config.RebuildWait,
		RedisTimeout: a.config.RedisTimeout,
		MaxMisses:    a.config.MaxWaiting,
		Observe:      a.cacheObserver(),
	})
	if err != nil {
		return nil, err
	}
	a.onClose(guarded.Close)
	a.startRelay(ctx, guarded)
	return guarded, nil
}

// cacheObserver counts every event, and logs enough of the failures to name their cause.
func (a *App) cacheObserver() func(cache.Event) {
	sometimes := rate.Sometimes{Interval: 10 * time.Second}
	return func(e cache.Event) {
		a.metrics.CacheEvent(e)
		if e.Err != nil {
			sometimes.Do(func() { a.log.Warn("Redis is failing", "step", e.Step, "cause", e.Err) })
		}
	}
}
