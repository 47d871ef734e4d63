package main

import (
	"context"
	"fmt"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/migrations"
)

type migrateCmd struct {
	app.Database `embed:""`

	Up      migrateUpCmd      `cmd:"" default:"1" help:"Bring the schema up to date. This is the default."`
	Version migrateVersionCmd `cmd:"" help:"Print the schema's version."`
	Force   migrateForceCmd   `cmd:"" help:"Record a version as applied, after mending a failed migration by hand."`
}

func (c *migrateCmd) Validate() error { return c.Check() }

func (c *migrateCmd) printVersion(ctx context.Context) error {
	version, dirty, err := postgres.SchemaVersion(ctx, c.DatabaseURL, migrations.FS)
	if err != nil {
		return err
	}
	if dirty {
		return fmt.Errorf("schema version %d is dirty: its migration did not finish", version)
	}
	fmt.Println("schema version", version)
	return nil
}

type migrateUpCmd struct{}

func (migrateUpCmd) Run(ctx context.Context, parent *migrateCmd) error {
	if err := postgres.Migrate(ctx, parent.DatabaseURL, migrations.FS); err != nil {
		return err
	}
	return parent.printVersion(ctx)
}

type migrateVersionCmd struct{}

func (migrateVersionCmd) Run(ctx context.Context, parent *migrateCmd) error {
	return parent.printVersion(ctx)
}

type migrateForceCmd struct {
	Version uint16 `arg:"" help:"The last migration that is fully applied, or 0 for none."`
}

func (c migrateForceCmd) Run(ctx context.Context, parent *migrateCmd) error {
	if err := postgres.ForceVersion(ctx, parent.DatabaseURL, migrations.FS, int(c.Version)); err != nil {
		return err
	}
	return parent.printVersion(ctx)
}
