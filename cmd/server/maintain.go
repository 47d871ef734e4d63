package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/time/rate"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/audit"
	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cdc"
)

// withCache opens the catalog and its cache for one command.
func withCache(ctx context.Context, servers app.Servers, use func(*app.Catalog, *cache.Cache) error) error {
	servers.DatabaseReplicaURL = ""
	servers.RedisTimeout = max(servers.RedisTimeout, 5*time.Second) // No customer is waiting.
	catalog, err := app.OpenCatalog(ctx, servers, nil)
	if err != nil {
		return err
	}
	defer catalog.Close()
	guarded, err := catalog.Guarded(catalog.Store.Loader(catalog.DB.OnPrimary), cache.Options{RedisTimeout: servers.RedisTimeout})
	if err != nil {
		return err
	}
	defer guarded.Close()
	return use(catalog, guarded)
}

type purgeCmd struct {
	app.Servers `embed:""`
}

func (c *purgeCmd) Run(ctx context.Context) error {
	return withCache(ctx, c.Servers, func(catalog *app.Catalog, guarded *cache.Cache) error {
		if err := guarded.Purge(ctx); err != nil {
			return err
		}
		fmt.Println("purged the cache with prefix", catalog.Prefix)
		return nil
	})
}

type dropSlotCmd struct {
	app.Servers `embed:""`
}

func (c *dropSlotCmd) Run(ctx context.Context) error {
	return withCache(ctx, c.Servers, func(catalog *app.Catalog, _ *cache.Cache) error {
		if err := cdc.Remove(ctx, catalog.DB, catalog.Slot()); err != nil {
			return err
		}
		fmt.Println("slot", catalog.Slot(), "and its publication are gone")
		return nil
	})
}

type auditCmd struct {
	app.Servers `embed:""`

	Repair bool          `help:"Invalidate the entries that differ."`
	Grace  time.Duration `default:"2s" help:"How long a difference must last to count as a mismatch, rather than a write in flight."`
}

func (c *auditCmd) Run(ctx context.Context) error {
	return withCache(ctx, c.Servers, func(catalog *app.Catalog, guarded *cache.Cache) error {
		if catalog.Strategy != "guarded" {
			return fmt.Errorf("audit reads the entries of the guarded strategy, and this catalog last ran %s", catalog.Strategy)
		}
		progress := rate.Sometimes{Interval: time.Second}
		auditor := audit.Auditor{
			Cache:   guarded,
			Primary: catalog.Store.Loader(catalog.DB.OnPrimary),
			Settle:  audit.Sleep(c.Grace),
			Progress: func(checked int) {
				progress.Do(func() { fmt.Fprintf(os.Stderr, "checked %d entries so far\n", checked) })
			},
		}
		report, err := auditor.Run(ctx)
		if err != nil {
			return err
		}
		for _, mismatch := range report.Mismatches {
			fmt.Println("product", mismatch)
		}
		fmt.Printf("checked: %d, writes in flight: %d, mismatches: %d\n", report.Checked, report.InFlight, len(report.Mismatches))

		switch {
		case len(report.Mismatches) == 0:
			return nil
		case !c.Repair:
			return errors.New("the cache differs from the primary: --repair invalidates those entries")
		}
		if err := auditor.Repair(ctx, report.Mismatches); err != nil {
			return fmt.Errorf("repair: %w", err)
		}
		fmt.Println("repaired:", len(report.Mismatches))
		return nil
	})
}
