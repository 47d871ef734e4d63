package app

import (
	"context"
	"fmt"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/metrics"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/productsql"
)

// CheckStrategy reports a name that is not a strategy, or not an allowed one.
func CheckStrategy(name string, allowMistakes bool) error {
	return Config{Settings: Settings{CacheStrategy: name}, AllowMistakes: allowMistakes}.checkStrategy()
}

// checkStrategy comes before the strategy is recorded, so that a refused start changes nothing.
func (c Config) checkStrategy() error {
	if c.CacheStrategy == Guarded {
		return nil
	}
	p, err := pattern.Find(c.CacheStrategy)
	if err != nil {
		return fmt.Errorf("CACHE_STRATEGY: %w", err)
	}
	return require(c.AllowMistakes || !p.Mistake, "CACHE_STRATEGY "+p.Name+" exists to show a bug, so only `server dev` runs it. "+p.LeavesOpen)
}

func (c Config) classic() bool { return c.CacheStrategy != Guarded || c.OpenCache != nil }

// lease is 0 under a classic strategy, whose hub answers no read.
func (c Config) lease() time.Duration {
	if c.classic() {
		return 0
	}
	return c.NearCacheTTL
}

// openClassic is openStrategy for the patterns that are there to be compared.
func (a *App) openClassic(ctx context.Context) (*product.Service, error) {
	a.catalog.Store.OnLoad = a.metrics.Load
	if a.config.OpenCache != nil {
		peer, err := a.config.OpenCache(a.catalog)
		return product.NewService(a.catalog.Store, counted{peer, a.metrics}), err
	}
	p, err := pattern.Find(a.config.CacheStrategy)
	if err != nil {
		return nil, err
	}
	a.log.Warn("this strategy is weaker than the default, guarded", "strategy", p.Name, "leaves_open", p.LeavesOpen)

	strategy, err := p.Open(pattern.Env{
		Redis:     a.catalog.Redis,
		DB:        a.catalog.DB,
		Loader:    a.catalog.Store.Loader,
		FromEvent: productsql.FromEvent,
		Options: pattern.Options{
			Prefix:       a.catalog.Prefix,
			Format:       fmt.Sprintf("%d.%d", product.Format, a.catalog.Generation),
			TTL:          a.config.CacheTTL,
			RebuildWait:  a.config.RebuildWait,
			RedisTimeout: a.config.RedisTimeout,
		},
	})
	if err != nil {
		return nil, err
	}
	a.onClose(strategy.Close)
	service := product.NewService(a.catalog.Store, counted{strategy, a.metrics})
	if sink, ok := strategy.(pattern.Sink); ok {
		return service, a.startRelay(ctx, sink)
	}
	return service, nil
}

// counted reports a classic strategy's reads, as the hub does its own.
type counted struct {
	pattern.Cache

	metrics *metrics.Metrics
}

func (c counted) Read(ctx context.Context, key string) (pattern.Result, error) {
	result, err := c.Cache.Read(ctx, key)
	if err == nil {
		c.metrics.Read("product", shelflife.Tier(result.Tier))
	}
	return result, err
}

func (c counted) ReadMany(ctx context.Context, keys []string) ([]pattern.Result, error) {
	results, err := c.Cache.ReadMany(ctx, keys)
	for _, result := range results {
		c.metrics.Read("product", shelflife.Tier(result.Tier))
	}
	return results, err
}
