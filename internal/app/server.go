package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"example.com/shelflife/internal/httpapi"
	"example.com/shelflife/internal/product"
)

// drainTimeout is how long the requests in flight get once the listener has closed.
const drainTimeout = 20 * time.Second

func (a *App) serve(listener net.Listener, service *product.Service) {
	service.TimeWaits(httpapi.TimeStep)
	api := httpapi.New(a.operated(httpapi.Options{
		Service:      service,
		Store:        a.catalog.Store,
		Token:        a.config.APIToken,
		MaxWaiting:   a.config.MaxWaiting,
		StaleIfError: a.config.StaleIfError,
		Polled:       func() time.Time { return a.hub.Status().Polled },
		Logger:       a.log,
		Observe:      a.metrics.Request,
		Ready:        a.unlessLeaving(a.readiness),
	}))
	a.server = &http.Server{
		Handler:           a.partWhenLeaving(api),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	go func() { a.failed <- a.server.Serve(listener) }()
	a.log.Info("listening", "url", a.URL, "strategy", a.config.CacheStrategy, "cache_prefix", a.catalog.Prefix)
}

// Wait serves until ctx ends or the listener fails, and then closes the instance. After ctx has
// ended it goes on serving for DrainDelay, unready, so that a balancer stops sending first.
func (a *App) Wait(ctx context.Context) (err error) {
	select {
	case err = <-a.failed:
	case <-ctx.Done():
		a.leaving.Store(true)
		a.log.Info("draining", "unready_for", a.config.DrainDelay.String())
		select {
		case err = <-a.failed:
		case <-time.After(a.config.DrainDelay):
		}
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil // Close was called, and reports for itself.
	}
	return errors.Join(err, a.Close())
}

// Close stops listening, lets the requests in flight finish, and then lets go of the servers.
func (a *App) Close() error {
	defer a.release()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if err := a.server.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("drain: %w", err), a.server.Close())
	}
	return nil
}

func (a *App) unlessLeaving(ready func(context.Context) httpapi.Readiness) func(context.Context) httpapi.Readiness {
	return func(ctx context.Context) httpapi.Readiness {
		if a.leaving.Load() {
			return httpapi.Readiness{Status: httpapi.Unready, Dependencies: map[string]string{"instance": "draining"}}
		}
		return ready(ctx)
	}
}

// partWhenLeaving ends each kept-alive connection with an answer that says so. To close one while it
// is idle, as SetKeepAlivesEnabled and Shutdown do, resets a request that is already on its way.
func (a *App) partWhenLeaving(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.leaving.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
