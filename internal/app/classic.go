package app

import (
	"context"
	"errors"
	"fmt"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
)

// CheckStrategy reports a name that is not a strategy, or not an allowed one.
func CheckStrategy(name string, allowMistakes bool) error {
	return Config{Settings: Settings{CacheStrategy: name, Relay: true}, AllowMistakes: allowMistakes}.checkStrategy()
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
	return errors.Join(
		require(c.AllowMistakes || !p.Mistake, "CACHE_STRATEGY "+p.Name+" exists to show a bug, so only `server dev` runs it. "+p.LeavesOpen),
		require(c.Relay || !p.NeedsRelay, "CACHE_STRATEGY "+p.Name+" leaves every invalidation to the relay: set RELAY=true"),
	)
}

// openClassic is openStrategy for the patterns that are there to be compared.
func (a *App) openClassic(ctx context.Context) (*product.Service, error) {
	p, err := pattern.Find(a.config.CacheStrategy)
	if err != nil {
		return nil, err
	}
	a.log.Warn("this strategy is weaker than the default, guarded", "strategy", p.Name, "leaves_open", p.LeavesOpen)

	strategy, err := p.Open(pattern.Env{
		Redis:     a.catalog.Redis,
		DB:        a.catalog.DB,
		Loader:    a.catalog.Store.Loader,
		FromEvent: product.FromEvent,
		Options: pattern.Options{
			Prefix:       a.catalog.Prefix,
			Format:       a.catalog.format(),
			TTL:          a.config.CacheTTL,
			RebuildWait:  a.config.RebuildWait,
			RedisTimeout: a.config.RedisTimeout,
		},
	})
	if err != nil {
		return nil, err
	}
	a.onClose(strategy.Close)
	service := product.NewService(a.catalog.Store, strategy)
	if sink, ok := strategy.(pattern.Sink); ok {
		return service, a.feedSink(ctx, sink)
	}
	return service, nil
}

// needsRelay reports whether a strategy's writers leave the cache to the relay.
func needsRelay(strategy string) bool {
	if strategy == Guarded {
		return false
	}
	p, err := pattern.Find(strategy)
	return err == nil && p.NeedsRelay
}
