package app

import (
	"context"
	"time"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product/productsql"
	"example.com/shelflife/relay"
)

// relayHeadStart lets the purges of a first start finish before requests fill the cache.
const relayHeadStart = 2 * time.Second

// Relays reports whether the strategy's writers leave the cache to the relay, as those of the cdc strategies do.
func (s Settings) Relays() bool {
	p, err := pattern.Find(s.CacheStrategy)
	return err == nil && p.NeedsRelay
}

// startRelay carries the primary's changes to a cdc strategy. The service also runs while the
// relay cannot: that logs why, shows it in /readyz, and keeps trying.
func (a *App) startRelay(ctx context.Context, sink pattern.Sink) error {
	source, err := a.config.changeSource()
	if err != nil {
		return err
	}
	if waiting, ok := sink.(interface{ WithoutWait() pattern.Strategy }); ok && a.config.Source() == FromReplica {
		sink = waiting.WithoutWait().(pattern.Sink)
	}
	table := productsql.ChangeTable()
	_, table.WholeRow = sink.(interface{ WantsRows() })

	ctx, cancel := context.WithTimeout(ctx, relayHeadStart)
	defer cancel()
	a.relay, err = relay.Start(ctx, relay.Options{
		Plan: relay.Plan{Name: a.catalog.Prefix, Tables: []relay.Table{table}}, Source: source, Sink: pattern.Relayed(sink), Logger: a.log,
	})
	if a.relay == nil {
		return err
	}
	a.onClose(a.relay.Close)
	a.metrics.WatchRelay(a.relay)
	return nil
}
