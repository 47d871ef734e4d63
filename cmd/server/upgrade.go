package main

import (
	"context"
	"fmt"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/tenancy"
	"example.com/shelflife/migrations"
)

type upgradeCmd struct {
	app.Servers `embed:""`

	Status upgradeStatusCmd `cmd:"" default:"1" help:"Print the upgrade state. This is the default."`
	Finish upgradeFinishCmd `cmd:"" help:"Run at full speed, once no instance of the first release is left. Purges the cache."`
	Undo   upgradeUndoCmd   `cmd:"" help:"Make it safe to start the first release again."`
}

// change makes a change, and prints the state that results.
func (c *upgradeCmd) change(ctx context.Context, change func(*app.Catalog) error) error {
	return withCatalog(ctx, c.Servers, func(catalog *app.Catalog) error {
		if err := change(catalog); err != nil {
			return err
		}
		switch upgrading, err := tenancy.Upgrading(ctx, catalog.DB); {
		case err != nil:
			return err
		case upgrading:
			fmt.Println("upgrading: instances of the first release may run")
		default:
			fmt.Println("finished: no instance of the first release may run")
		}
		return nil
	})
}

type upgradeStatusCmd struct{}

func (upgradeStatusCmd) Run(ctx context.Context, parent *upgradeCmd) error {
	return parent.change(ctx, func(*app.Catalog) error { return nil })
}

type upgradeFinishCmd struct{}

func (upgradeFinishCmd) Run(ctx context.Context, parent *upgradeCmd) error {
	return parent.change(ctx, func(catalog *app.Catalog) error { return finishUpgrade(ctx, catalog) })
}

func finishUpgrade(ctx context.Context, catalog *app.Catalog) error {
	return tenancy.FinishUpgrade(ctx, catalog.DB, catalog.Redis, catalog.Prefix)
}

type upgradeUndoCmd struct{}

func (upgradeUndoCmd) Run(ctx context.Context, parent *upgradeCmd) error {
	return parent.change(ctx, func(catalog *app.Catalog) error {
		if err := tenancy.UndoUpgrade(ctx, catalog.DB); err != nil {
			return err
		}
		admitted, err := migrations.AdmitFirstRelease(ctx, parent.DirectURL())
		if err == nil && !admitted {
			fmt.Println("start the first release with MIGRATE=false, as schema_migrations is not this catalog's")
		}
		return err
	})
}
