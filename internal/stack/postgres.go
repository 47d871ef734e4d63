package stack

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// adminDatabase is there from the start, on every server.
const adminDatabase = "postgres"

// Postgres is one Postgres server.
type Postgres struct {
	process

	port     int
	password string
	home     *postgresHome
	dir      string // of its data, in home
}

// Addr returns the server's host and port.
func (p *Postgres) Addr() string { return loopbackAddr(p.port) }

// URL returns the superuser's connection URL for a database.
func (p *Postgres) URL(database string) string {
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, p.password),
		Host: p.Addr(), Path: "/" + database, RawQuery: "sslmode=disable",
	}
	return u.String()
}

// CreateDatabase creates an empty database, unless there is one of that name.
func (p *Postgres) CreateDatabase(ctx context.Context, name string) error {
	const duplicateDatabase = "42P04"
	err := p.exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == duplicateDatabase {
		return nil
	}
	return err
}

// PauseReplay returns once the replica has stopped applying changes, in all its databases.
// It goes on receiving them.
func (p *Postgres) PauseReplay(ctx context.Context) error {
	if err := p.exec(ctx, "SELECT pg_wal_replay_pause()"); err != nil {
		return err
	}
	return p.await(ctx, "SELECT pg_get_wal_replay_pause_state() = 'paused'")
}

// ResumeReplay undoes PauseReplay.
func (p *Postgres) ResumeReplay(ctx context.Context) error {
	return p.exec(ctx, "SELECT pg_wal_replay_resume()")
}

// CutStreaming returns once the replica has stopped receiving changes, so that Promote loses every
// later write. Call it while replay is running.
func (p *Postgres) CutStreaming(ctx context.Context) error {
	if err := p.alterSystem(ctx, "SET primary_conninfo = ''"); err != nil {
		return err
	}
	return p.await(ctx, "SELECT current_setting('primary_conninfo') = '' AND NOT EXISTS (SELECT FROM pg_stat_wal_receiver)")
}

// Promote makes the replica a primary, on a new timeline, once it has replayed all that it received.
func (p *Postgres) Promote(ctx context.Context) error {
	if err := p.exec(ctx, "SELECT pg_promote(wait => false)"); err != nil {
		return err
	}
	return p.await(ctx, "SELECT NOT pg_is_in_recovery()")
}

func (p *Postgres) alterSystem(ctx context.Context, change string) error {
	if err := p.exec(ctx, "ALTER SYSTEM "+change); err != nil {
		return err
	}
	return p.exec(ctx, "SELECT pg_reload_conf()")
}

// Session lends out a new connection to a database, since a pooled one would not survive the faults.
func (p *Postgres) Session(ctx context.Context, database string, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, p.URL(database))
	if err == nil {
		defer conn.Close(ctx)
		err = use(conn)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	return nil
}

func (p *Postgres) exec(ctx context.Context, sql string) error {
	return p.Session(ctx, adminDatabase, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}

func (p *Postgres) flushLSN(ctx context.Context) (lsn string, err error) {
	err = p.Session(ctx, adminDatabase, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_current_wal_flush_lsn()::text").Scan(&lsn)
	})
	return lsn, err
}

// await repeats a query until it returns true.
func (p *Postgres) await(ctx context.Context, query string) error {
	return p.Session(ctx, adminDatabase, func(conn *pgx.Conn) error {
		return poll(ctx, query, func() (holds bool, err error) {
			err = conn.QueryRow(ctx, query).Scan(&holds)
			return holds, err
		})
	})
}
