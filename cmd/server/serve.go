package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"example.com/shelflife/internal/app"
)

type serveCmd struct {
	app.Config `embed:""`
}

func (c *serveCmd) Run(ctx context.Context, logs *slog.HandlerOptions) error {
	c.Logger = slog.New(slog.NewJSONHandler(os.Stderr, logs))
	flush, err := trace(ctx, &c.Config)
	if err != nil {
		return err
	}
	defer flush()
	instance, err := app.Start(ctx, c.Config)
	if err != nil {
		return err
	}
	return instance.Wait(ctx)
}

// healthCmd is the health check of an image that has no shell and no curl.
type healthCmd struct {
	ListenAddr string `env:"LISTEN_ADDR" default:"127.0.0.1:8080" help:"Where the instance listens."`
}

func (c *healthCmd) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.ListenAddr+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := new(http.Transport).RoundTrip(request) // A bare transport uses no proxy.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answered %s", response.Status)
	}
	return nil
}
