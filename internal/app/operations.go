package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"example.com/shelflife/internal/httpapi"
)

// Operations are the settings that fit an instance to its callers and its monitoring.
type Operations struct {
	APITokens   string        `env:"API_TOKENS" name:"api-tokens" placeholder:"TOKEN,..." help:"Further accepted tokens, so that API_TOKEN can be changed without an outage."`
	CORSOrigins string        `env:"CORS_ORIGINS" name:"cors-origins" placeholder:"ORIGIN,..." help:"The origins whose pages may call the API, such as https://shop.example, or * for all."`
	AdminAddr   string        `env:"ADMIN_ADDR" placeholder:"HOST:PORT" help:"Serve /metrics here, and not on LISTEN_ADDR, along with profiles and the cache's report. It asks for no token."`
	SlowRequest time.Duration `env:"SLOW_REQUEST" default:"1s" help:"Log a request that takes longer as a warning, with its steps. 0 is off."`
}

// list splits a setting at its commas, and leaves out the space around them.
func list(setting string) (items []string) {
	for item := range strings.SplitSeq(setting, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (o Operations) origins() (origins []string, err error) {
	for _, item := range list(o.CORSOrigins) {
		origin, err := httpapi.ParseOrigin(item)
		if err != nil {
			return nil, fmt.Errorf("CORS_ORIGINS: %w", err)
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

func (o Operations) checkOperations() error {
	_, err := o.origins()
	return errors.Join(err, require(o.SlowRequest >= 0, "SLOW_REQUEST must not be negative: 0 turns it off"))
}

// operated completes the API's options by the Operations and the Tracer.
func (a *App) operated(opts httpapi.Options) httpapi.Options {
	opts.MoreTokens, opts.Slow = list(a.config.APITokens), a.config.SlowRequest
	opts.Origins, _ = a.config.origins() // Start has checked them.
	if a.config.AdminAddr == "" {
		opts.Metrics = a.metrics.Handler()
	}
	if a.config.Tracer != nil {
		opts.Trace = a.config.Tracer.HTTP
	}
	return opts
}

// serveAdmin serves metrics, the cache's report and profiles on ADMIN_ADDR, if that is set, until the instance has drained.
func (a *App) serveAdmin(ctx context.Context) error {
	if a.config.AdminAddr == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.config.AdminAddr)
	if err != nil {
		return fmt.Errorf("ADMIN_ADDR must be a free host:port, such as 127.0.0.1:9090: %w", err)
	}
	a.AdminURL = "http://" + listener.Addr().String()

	// There is no /debug/pprof/cmdline, as flags may hold passwords.
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", a.metrics.Handler())
	mux.HandleFunc("GET /debug/cache", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, a.hub.Report())
	})
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.log.Error("metrics and profiles are no longer served", "cause", err)
		}
	}()
	a.onClose(func() { _ = server.Close() }) // A scrape that is cut short is made again.
	a.log.Info("serving metrics and profiles", "url", a.AdminURL)
	return nil
}
