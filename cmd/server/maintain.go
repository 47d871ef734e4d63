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

type purgeCmd struct {
	app.Servers `embed:""`
}

func (c *purgeCmd) Run(ctx context.Context) error {
	return withCatalog(ctx, c.Servers, func(catalog *app.Catalog) error {
		if err := cache.PurgePrefix(ctx, catalog.Redis, catalog.Prefix); err != nil {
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
	return withCatalog(ctx, c.Servers, func(catalog *app.Catalog) error {
		if err := pg.DropSlot(ctx, c.DirectURL(), catalog.Prefix); errors.Is(err, pg.ErrSlotInUse) {
			return fmt.Errorf("%w: restart every instance with RELAY=false first", err)
		} else if err != nil {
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
	return withCatalog(ctx, c.Servers, func(catalog *app.Catalog) error {
		if catalog.Strategy != "guarded" {
			return fmt.Errorf("audit reads the entries of the guarded strategy, and this catalog last ran %s", catalog.Strategy)
		}
		primary := catalog.Store.Loader(catalog.DB.OnPrimary)
		guarded, err := catalog.Guarded(primary, cache.Options{RedisTimeout: max(c.RedisTimeout, patience)})
		if err != nil {
			return err
		}
		defer guarded.Close()

		progress := rate.Sometimes{Interval: time.Second}
		auditor := audit.Auditor{
			Cache:   guarded,
			Primary: primary,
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
