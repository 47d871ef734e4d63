package main

import (
	"context"
	"fmt"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/migrations"
)

type migrateCmd struct {
	app.Database `embed:""`

	Up      migrateUpCmd      `cmd:"" default:"1" help:"Bring the schema up to date. This is the default."`
	Version migrateVersionCmd `cmd:"" help:"Print the schema's version."`
	Force   migrateForceCmd   `cmd:"" help:"Record a version as applied, after applying or undoing a migration by hand."`
}

func (c *migrateCmd) Validate() error { return c.Check() }

func (c *migrateCmd) printVersion(ctx context.Context) error {
	version, dirty, err := migrations.Version(ctx, c.DirectURL())
	if err != nil {
		return err
	}
	if dirty {
		return fmt.Errorf("schema version %d is dirty: its migration has not finished, and `server migrate` runs it again", version)
	}
	fmt.Println("schema version", version)
	return nil
}

type migrateUpCmd struct{}

func (migrateUpCmd) Run(ctx context.Context, parent *migrateCmd) error {
	if err := migrations.Up(ctx, parent.DirectURL()); err != nil {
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
	if err := migrations.Force(ctx, parent.DirectURL(), int(c.Version)); err != nil {
		return err
	}
	return parent.printVersion(ctx)
}
