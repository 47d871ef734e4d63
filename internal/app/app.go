// Package app wires one instance of the service: servers, cache and HTTP.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"

	"example.com/shelflife"
	"example.com/shelflife/internal/metrics"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/migrations"
	"example.com/shelflife/relay"
)

// App is a running instance.
type App struct {
	// URL is where it listens.
	URL string
	// AdminURL is where it serves metrics and profiles, if ADMIN_ADDR is set.
	AdminURL string

	config  Config
	log     *slog.Logger
	metrics *metrics.Metrics
	catalog *Catalog
	hub     *shelflife.Hub
	relay   *relay.Relay // only under the cdc strategies
	server  *http.Server
	leaving atomic.Bool // it has been told to stop
	failed  chan error  // the listener's end
	closers []func()
}

// Start returns once the instance serves. Only the primary must be up. The
// context bounds the start; Close stops the instance.
func Start(ctx context.Context, config Config) (*App, error) {
	if err := errors.Join(config.Servers.Check(), config.Settings.Check(), config.checkStrategy(), config.checkSource()); err != nil {
		return nil, err
	}
	// First, so that a port in use is reported before anything is changed.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.ListenAddr)
	if err != nil {
		return nil, fmt.Errorf("choose another LISTEN_ADDR: %w", err)
	}
	a := &App{
		URL:     "http://" + listener.Addr().String(),
		config:  config,
		log:     cmp.Or(config.Logger, slog.Default()),
		metrics: metrics.New(),
		failed:  make(chan error, 1),
	}
	service, err := a.openService(ctx)
	if err == nil {
		err = a.serveAdmin(ctx)
	}
	if err != nil {
		a.release()
		return nil, errors.Join(err, listener.Close())
	}
	a.serve(listener, service)
	return a, nil
}

func (a *App) onClose(closer func()) { a.closers = append(a.closers, closer) }

func (a *App) release() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
	a.closers = nil
}

func (a *App) openService(ctx context.Context) (*product.Service, error) {
	if err := a.openCatalog(ctx); err != nil {
		return nil, err
	}
	a.onClose(a.watchForRewinds(ctx))
	record := a.catalog.adopt(a.config.CacheStrategy)
	service, err := a.openStrategy(ctx)
	if err != nil {
		return nil, err
	}
	if a.config.Seed {
		if _, err := service.Seed(ctx); err != nil {
			return nil, fmt.Errorf("add the sample products: %w", err)
		}
	}
	if err := record(ctx); err != nil {
		return nil, err
	}
	a.onClose(sweepIdempotencyKeys(context.WithoutCancel(ctx), a.catalog.Store, a.log))
	return service, nil
}

func (a *App) openCatalog(ctx context.Context) (err error) {
	if a.config.Migrate {
		if err := migrations.Up(ctx, a.config.DirectURL()); err != nil {
			return fmt.Errorf("migrate the database at DATABASE_URL: %w", err)
		}
	}
	if a.catalog, err = OpenCatalog(ctx, a.config.Servers, a.metrics.ReplicaFallback); err != nil {
		return err
	}
	a.onClose(a.catalog.Close)

	if err := a.catalog.checkRedis(ctx); errors.Is(err, errRedisDown) {
		a.log.Warn("starting without Redis: reads go to Postgres until it answers at REDIS_URL", "cause", err)
	} else if err != nil {
		return err
	}
	if a.config.DatabaseReplicaURL != "" {
		a.metrics.WatchReplica(a.catalog.DB.DB)
		if _, err := a.catalog.DB.ReplicaLag(ctx); err != nil {
			a.log.Warn("starting without the replica: reads go to the primary until one that follows it answers at DATABASE_REPLICA_URL", "cause", err)
		}
	}
	return nil
}
