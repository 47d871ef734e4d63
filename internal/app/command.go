package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"example.com/shelflife/internal/metrics"
	"example.com/shelflife/internal/product"
)

// WithService lends a command the service as an instance has it, so that its writes keep the same promise.
// It changes neither the schema nor the strategy, which is the one last run.
func WithService(ctx context.Context, config Config, use func(*product.Service) error) error {
	if err := config.Settings.Check(); err != nil {
		return err
	}
	catalog, err := OpenCatalog(ctx, config.Servers, nil)
	if err != nil {
		return err
	}
	catalog.Close()
	config.CacheStrategy, config.Relay, config.Migrate, config.Seed = catalog.Strategy, needsRelay(catalog.Strategy), false, false

	a := &App{config: config, log: cmp.Or(config.Logger, slog.Default()), metrics: metrics.New(), failed: make(chan error, 1)}
	defer a.release()
	service, err := a.openService(ctx)
	if err != nil {
		return err
	}
	err = use(service)
	select {
	case evicted := <-a.failed:
		return errors.Join(err, evicted)
	default:
		return err
	}
}
