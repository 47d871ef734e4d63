package app

import (
	"context"
	"time"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/relay"
)

// relayHeadStart lets the purges of a first start finish before requests fill the cache.
const relayHeadStart = 2 * time.Second

// A follower starts a relay, as Hub.Follow does.
type follower func(context.Context, relay.Source, ...relay.Table) (*relay.Relay, error)

// startRelay carries the primary's changes to the cache, unless the relay is turned off. The service
// also runs while the relay cannot: that logs why, shows it in /readyz, and keeps trying.
func (a *App) startRelay(ctx context.Context, follow follower, table relay.Table) (err error) {
	if !a.config.Relay {
		return nil
	}
	source, err := a.config.changeSource()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, relayHeadStart)
	defer cancel()
	if a.relay, err = follow(ctx, source, table); a.relay == nil {
		return err
	}
	a.onClose(a.relay.Close)
	a.metrics.WatchRelay(a.relay)
	return nil
}

// feedSink starts the relay for a strategy that keeps its own entries, and so has no hub.
func (a *App) feedSink(ctx context.Context, sink pattern.Sink) error {
	if waiting, ok := sink.(interface{ WithoutWait() pattern.Strategy }); ok && a.config.Source() == FromReplica {
		sink = waiting.WithoutWait().(pattern.Sink)
	}
	return a.startRelay(ctx, func(ctx context.Context, source relay.Source, tables ...relay.Table) (*relay.Relay, error) {
		_, tables[0].WholeRow = sink.(interface{ WantsRows() })
		return relay.Start(ctx, relay.Options{
			Plan: relay.Plan{Name: a.catalog.Prefix, Tables: tables}, Source: source, Sink: pattern.Relayed(sink), Logger: a.log,
		})
	}, product.ChangeTable())
}
