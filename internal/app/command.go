package app

import (
	"cmp"
	"context"
	"log/slog"

	"example.com/shelflife/internal/metrics"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/productsql"
)

// WithService lends a command the service as an instance has it, so that its writes keep the same promise.
// It changes neither the schema nor the strategy, which is the one last run.
func WithService(ctx context.Context, config Config, use func(*product.Service, *productsql.Store) error) error {
	if err := config.Settings.Check(); err != nil {
		return err
	}
	catalog, err := OpenCatalog(ctx, config.Servers, nil)
	if err != nil {
		return err
	}
	catalog.Close()
	config.CacheStrategy, config.Migrate, config.Seed = catalog.Strategy, false, false
	config.NearCacheTTL = 0 // Without a lease it is no member, so no instance's write waits for it.

	a := &App{config: config, log: cmp.Or(config.Logger, slog.Default()), metrics: metrics.New()}
	defer a.release()
	service, err := a.openService(ctx)
	if err != nil {
		return err
	}
	return use(service, a.catalog.Store)
}
