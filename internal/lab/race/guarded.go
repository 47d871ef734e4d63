package race

// Guarded is the server's own assembly, so the lab cannot wrap its loader or
// its commit. It takes hold of both through the library's Trace option instead.

import (
	"context"
	"log/slog"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

func (in *instance) openGuarded(db *postgres.DB, opts pattern.Options, lockWait time.Duration) error {
	store := product.NewStore(db)
	store.OnLoad = func(source pg.Source) { in.loadedFrom.Store(&source) }
	catalog := &app.Catalog{DB: db, Redis: in.redis, Store: store, Prefix: opts.Prefix}
	hub, caches, err := catalog.OpenHub(shelflife.Options{
		TTL: opts.TTL, ShortTTL: opts.ShortTTL, RebuildWait: opts.RebuildWait, LockWait: lockWait, RedisTimeout: opts.RedisTimeout,
		Trace: in.trace, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	if in.run.scenario.twoTables {
		caches.Products = in.run.defineWithFee(hub, store.Loader(db.Fresh))
	}
	in.service, in.stop = caches.Service(), hub.Close
	in.relay = func(ctx context.Context, change pattern.Row) error {
		return hub.Invalidate(ctx, caches.Products.Key(in.run.id).At(change.Version))
	}
	return nil
}

func (in *instance) trace(ctx context.Context, step shelflife.Step) (_ context.Context, end func()) {
	r, a := in.run, in.actorOf(ctx)
	if step == cache.StepCommit {
		r.beforeCommit(ctx, a)
	}
	outer := a.within.Swap(&step)
	return ctx, func() {
		defer a.within.Store(outer)
		switch step {
		case cache.StepCommit:
			r.afterCommit(ctx, a)
		case cache.StepLoad:
			if source := in.loadedFrom.Swap(nil); source != nil { // Else it failed.
				r.afterLoad(ctx, a, r.versionOn(*source), string(*source))
			}
		default:
		}
	}
}

// versionOn is what a load has just found on a server, since no other actor has moved meanwhile.
func (r *run) versionOn(source pg.Source) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.state.Primary.Holds == Nothing:
		return pattern.Absent
	case source == pg.Replica:
		return r.state.Replica.Version
	default:
		return r.state.Primary.Version
	}
}
