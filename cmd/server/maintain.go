package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/time/rate"

	"example.com/shelflife"
	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product/productsql"
	"example.com/shelflife/pg"
)

// patience replaces the short Redis timeout, as no customer waits for these commands.
const patience = 5 * time.Second

func withCatalog(ctx context.Context, servers app.Servers, use func(*app.Catalog) error) error {
	servers.DatabaseReplicaURL = ""
	servers.RedisTimeout = max(servers.RedisTimeout, patience)
	catalog, err := app.OpenCatalog(ctx, servers, nil)
	if err != nil {
		return err
	}
	defer catalog.Close()
	return use(catalog)
}

// withHub is withCatalog, with the caches. They load from the primary, and hold no lease.
func withHub(ctx context.Context, servers app.Servers, use func(*app.Catalog, *shelflife.Hub, *productsql.Caches) error) error {
	return withCatalog(ctx, servers, func(catalog *app.Catalog) error {
		hub, caches, err := catalog.OpenHub(shelflife.Options{NearTTL: shelflife.Off, RedisTimeout: max(servers.RedisTimeout, patience)})
		if err != nil {
			return err
		}
		defer hub.Close()
		return use(catalog, hub, caches)
	})
}

type purgeCmd struct {
	app.Servers `embed:""`
}

func (c *purgeCmd) Run(ctx context.Context) error {
	return withHub(ctx, c.Servers, func(catalog *app.Catalog, hub *shelflife.Hub, _ *productsql.Caches) error {
		if err := hub.Purge(ctx); err != nil {
			return err
		}
		if catalog.Strategy != app.Guarded { // A classic strategy knows no eras, so its keys must go.
			if err := pattern.Purge(ctx, catalog.Redis, catalog.Prefix); err != nil {
				return err
			}
		}
		fmt.Println("purged the cache with prefix", catalog.Prefix)
		return nil
	})
}

type dropSlotCmd struct {
	app.Servers `embed:""`
}

func (c *dropSlotCmd) Run(ctx context.Context) error {
	return withCatalog(ctx, c.Servers, func(catalog *app.Catalog) error {
		if err := pg.DropSlot(ctx, c.DirectURL(), catalog.Prefix); errors.Is(err, pg.ErrSlotInUse) {
			return fmt.Errorf("%w: stop the instances that run a cdc strategy or an earlier release first", err)
		} else if err != nil {
			return err
		}
		fmt.Println("slot", catalog.Slot(), "and its publication are gone")
		return nil
	})
}

type auditCmd struct {
	app.Servers `embed:""`

	Repair bool `help:"Invalidate the entries that differ."`
}

func (c *auditCmd) Run(ctx context.Context) error {
	return withHub(ctx, c.Servers, func(catalog *app.Catalog, hub *shelflife.Hub, caches *productsql.Caches) error {
		if catalog.Strategy != app.Guarded {
			return fmt.Errorf("audit reads the entries of the guarded strategy, and this catalog last ran %s", catalog.Strategy)
		}
		if err := catalog.Redis.Ping(ctx).Err(); err != nil {
			return fmt.Errorf("reach Redis at REDIS_URL: %w", err)
		}
		progress := rate.Sometimes{Interval: time.Second}
		checked, stale, err := caches.Audit(ctx, func(checked int) {
			progress.Do(func() { fmt.Fprintf(os.Stderr, "checked %d entries so far\n", checked) })
		})
		if err != nil {
			return err
		}
		for _, key := range stale {
			fmt.Printf("%q differs from the primary\n", key.String())
		}
		fmt.Printf("checked: %d, mismatches: %d\n", checked, len(stale))

		switch {
		case len(stale) == 0:
			return nil
		case !c.Repair:
			return errors.New("the cache differs from the primary: --repair invalidates those entries")
		}
		if err := hub.Invalidate(ctx, stale...); err != nil {
			return fmt.Errorf("repair: %w", err)
		}
		fmt.Println("repaired:", len(stale))
		return nil
	})
}
