package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/golang-migrate/migrate/v4"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5/stdlib"
)

// Migrate brings the schema up to date. Instances that start together take
// turns, under an advisory lock.
func Migrate(ctx context.Context, url string, files fs.FS) error {
	return withMigrator(ctx, url, files, func(m *migrate.Migrate) error {
		err := m.Up()
		if dirty, ok := errors.AsType[migrate.ErrDirty](err); ok {
			return fmt.Errorf("migration %d did not finish: check the schema, then run `server migrate force N` with the last version that is fully applied", dirty.Version)
		}
		// A version with no file is a newer release's, as during a rolling deploy.
		if errors.Is(err, migrate.ErrNoChange) || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// SchemaVersion returns the last migration begun, 0 for none, and whether it failed to finish.
func SchemaVersion(ctx context.Context, url string, files fs.FS) (version uint, dirty bool, err error) {
	err = withMigrator(ctx, url, files, func(m *migrate.Migrate) error {
		if version, dirty, err = m.Version(); errors.Is(err, migrate.ErrNilVersion) {
			return nil
		}
		return err
	})
	return version, dirty, err
}

// ForceVersion records version, or 0 for none, as cleanly applied, and runs nothing.
func ForceVersion(ctx context.Context, url string, files fs.FS, version int) error {
	if version == 0 {
		version = -1 // golang-migrate's "none"
	} else if !hasVersion(files, uint(version)) { // It would pass for a newer release's, and stop all migrations.
		return fmt.Errorf("this release has no migration %d", version)
	}
	return withMigrator(ctx, url, files, func(m *migrate.Migrate) error { return m.Force(version) })
}

func hasVersion(files fs.FS, version uint) bool {
	entries, _ := fs.ReadDir(files, ".")
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		migration, err := source.Parse(entry.Name())
		return err == nil && migration.Version == version
	})
}

// withMigrator hands golang-migrate a connection, as it rejects pool parameters in a URL.
func withMigrator(ctx context.Context, url string, files fs.FS, use func(*migrate.Migrate) error) (err error) {
	config, err := primaryConfig(url)
	if err != nil {
		return err
	}
	conn := stdlib.OpenDB(*config.ConnConfig)
	defer func() { err = errors.Join(err, conn.Close()) }()
	if err := conn.PingContext(ctx); err != nil {
		return fmt.Errorf("reach the primary: %w", err)
	}

	embedded, err := iofs.New(files, ".")
	if err != nil {
		return err
	}
	driver, err := migratepgx.WithInstance(conn, &migratepgx.Config{})
	if err != nil {
		return fmt.Errorf("prepare to migrate: %w", err)
	}
	defer func() { err = errors.Join(err, driver.Close()) }()
	m, err := migrate.NewWithInstance("embedded", embedded, "postgres", driver)
	if err != nil {
		return err
	}
	m.LockTimeout = 10 * time.Minute // Another instance may be building an index.
	return use(m)
}
