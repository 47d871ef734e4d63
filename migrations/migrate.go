package migrations

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"example.com/shelflife/internal/postgres"
)

// Up brings the schema up to date. Instances that start together take turns.
func Up(ctx context.Context, url string) error { return up(ctx, url, FS) }

func up(ctx context.Context, url string, files fs.FS) error {
	// With nothing to do, an instance does not wait while a newer release builds an index.
	if version, dirty, err := Version(ctx, url); err != nil || applied(version, dirty) >= latest(files) {
		return err
	}
	return withMigrator(ctx, url, files, func(m *migrate.Migrate) error {
		// A version with no file is a newer release's, as during a rolling deploy.
		if err := m.Up(); !errors.Is(err, migrate.ErrNoChange) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// Version returns the last migration begun, 0 for none, and whether it has yet to finish.
func Version(ctx context.Context, url string) (version int, dirty bool, err error) {
	conn, err := postgres.Connect(ctx, url)
	if err != nil {
		return 0, false, err
	}
	defer conn.Close(ctx)
	return readHistory(ctx, conn)
}

// Force records version, or 0 for none, as cleanly applied, and runs nothing.
func Force(ctx context.Context, url string, version int) error {
	if version > Latest() { // It would pass for a newer release's, and stop all migrations.
		return fmt.Errorf("this release has no migration %d", version)
	}
	if version == 0 {
		version = database.NilVersion
	}
	return withMigrator(ctx, url, FS, func(m *migrate.Migrate) error { return m.Force(version) })
}

// Latest is the version that this release needs.
func Latest() int { return latest(FS) }

func latest(files fs.FS) int {
	names, _ := fs.Glob(files, "*.up.sql") // fails only on a malformed pattern
	var version int
	for _, name := range names {
		number, _, _ := strings.Cut(name, "_")
		n, _ := strconv.Atoi(number) // golang-migrate ignores a file without a number too.
		version = max(version, n)
	}
	return version
}

func applied(version int, dirty bool) int {
	if dirty {
		return version - 1
	}
	return version
}

// withMigrator does everything in one session, so that the turn lasts for as long as the server
// works on a statement, even if this process dies.
func withMigrator(ctx context.Context, url string, files fs.FS, use func(*migrate.Migrate) error) (err error) {
	config, err := postgres.SessionConfig(ctx, url)
	if err != nil {
		return err
	}
	run := &runner{ctx: ctx}
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
		run.conn = conn
		if err := awaitTurn(ctx, conn); err != nil {
			return errors.Join(err, conn.Close(ctx))
		}
		return startHistory(ctx, conn)
	}))
	defer func() { err = errors.Join(err, db.Close()) }()
	db.SetMaxOpenConns(1)

	if run.Driver, err = migratepgx.WithInstance(db, &migratepgx.Config{MigrationsTable: historyTable}); err != nil {
		return fmt.Errorf("prepare to migrate: %w", err)
	}
	defer run.Close()
	source, err := iofs.New(files, ".")
	if err != nil {
		return err
	}
	m, err := migrate.NewWithInstance("embedded", source, "postgres", run)
	if err != nil {
		return err
	}
	return use(m)
}

// awaitTurn polls. A session that waited in pg_advisory_lock would hold a snapshot, for which
// the lock's holder waits in CREATE INDEX CONCURRENTLY: a deadlock.
func awaitTurn(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, `SET statement_timeout = 0; SET lock_timeout = 0; SET default_transaction_isolation = 'read committed'`); err != nil {
		return err
	}
	for {
		var ours bool
		err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock(hashtext($1), hashtext(coalesce(current_schema(), '')))`, historyTable).Scan(&ours)
		if err != nil || ours {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
