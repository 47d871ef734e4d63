package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/lab/web"
)

type serveCmd struct {
	Port uint16 `env:"LAB_PORT" default:"8090" help:"The port to listen on, on loopback only. 0 picks a free one."`
}

func (c *serveCmd) Run(ctx context.Context) error {
	// First, so that a port in use is reported before any server starts.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(c.Port)})
	if err != nil {
		return fmt.Errorf("choose another --port: %w", err)
	}
	defer listener.Close()

	err = withLab(ctx, func(lab *race.Lab) error {
		site := web.New(lab)
		server := &http.Server{Handler: site.Handler(), ReadHeaderTimeout: 5 * time.Second}
		fmt.Printf("open http://%s (Ctrl-C stops it)\n", listener.Addr())

		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return site.Measure(ctx) })
		group.Go(func() error { return server.Serve(listener) })
		<-ctx.Done()
		return errors.Join(server.Shutdown(context.WithoutCancel(ctx)), group.Wait())
	})
	if ctx.Err() != nil {
		return nil // Ctrl-C is how it is meant to end.
	}
	return err
}
