// Package postgres connects to a primary and an optional replica, and reads
// from the replica only when that cannot be stale.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/cache/flight"
)

const (
	// defaultPoolSize also caps concurrent loads. The URL's pool_max_conns overrides it.
	defaultPoolSize = 16
	controlPoolSize = 4
	// connectTimeout allows for a busy server that is opening a whole pool at once.
	connectTimeout = 5 * time.Second
	minVersion     = 15_00_00
)

// Options configures a DB.
type Options struct {
	PrimaryURL string
	ReplicaURL string // optional
	// OnFallback, if set, hears why a fresh read did not use the replica.
	OnFallback func(Reason)
}

// DB is a primary and, perhaps, its replica.
type DB struct {
	Primary *pgxpool.Pool
	// Control is a small pool of the primary for brief queries that must not
	// queue behind requests: an overload would else stall the relay and fail the probes.
	Control *pgxpool.Pool

	replica    *replica // nil without one
	samples    flight.Group[Position]
	onFallback func(Reason)
}

// Open connects to the primary. The replica may be down: it is used once it answers.
func Open(ctx context.Context, opts Options) (*DB, error) {
	config, err := primaryConfig(opts.PrimaryURL)
	if err != nil {
		return nil, err
	}
	db := &DB{onFallback: opts.OnFallback}
	if db.onFallback == nil {
		db.onFallback = func(Reason) {}
	}
	if db.Primary, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, fmt.Errorf("primary: %w", err)
	}
	if db.Control, err = sidePool(ctx, config, controlPoolSize); err != nil {
		db.Primary.Close()
		return nil, fmt.Errorf("primary: %w", err)
	}
	if err = db.checkVersion(ctx); err == nil && opts.ReplicaURL != "" {
		db.replica, err = openReplica(ctx, opts.ReplicaURL)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Close waits for the connections in use, and closes them all.
func (db *DB) Close() {
	if db.replica != nil {
		db.replica.close()
	}
	db.Control.Close()
	db.Primary.Close()
}

func (db *DB) checkVersion(ctx context.Context) error {
	var version int
	if err := db.Primary.QueryRow(ctx, `SELECT current_setting('server_version_num')::int`).Scan(&version); err != nil {
		return fmt.Errorf("reach the primary: %w", err)
	}
	if version < minVersion {
		return fmt.Errorf("the primary runs Postgres %d, and %d or later is needed", version/1_00_00, minVersion/1_00_00)
	}
	return nil
}

// primaryConfig accepts only a writable server, so a URL that lists several
// hosts follows a promotion.
func primaryConfig(url string) (*pgxpool.Config, error) {
	config, err := poolConfig(url)
	if err != nil {
		return nil, fmt.Errorf("primary: %w", err)
	}
	config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	return config, nil
}

func poolConfig(url string) (*pgxpool.Config, error) {
	url = strings.TrimSpace(url) // A secret from a file ends in a newline.
	config, err := pgxpool.ParseConfig(url)
	if err != nil || splitInPassword(config.ConnConfig) {
		// pgx's message quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("cannot parse the URL: write postgres://user:password@host:5432/database, with special characters percent-encoded, and check its parameters")
	}
	// Unlike the pool's parser, this one leaves the pool's parameters visible.
	if plain, err := pgconn.ParseConfig(url); err == nil && plain.RuntimeParams["pool_max_conns"] == "" {
		config.MaxConns = defaultPoolSize
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "shelflife")
	config.AfterConnect = pinSettings
	return config, nil
}

// splitInPassword spots the tail of an unescaped password, which connection errors would print.
func splitInPassword(conn *pgx.ConnConfig) bool {
	parts := conn.Host + conn.Database + strings.Join(slices.Collect(maps.Keys(conn.RuntimeParams)), "")
	return strings.Contains(parts, "@") && !strings.HasPrefix(conn.Host, "/")
}

// sidePool is a second pool to the same server, of its own size.
func sidePool(ctx context.Context, config *pgxpool.Config, size int32) (*pgxpool.Pool, error) {
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = size, 0, 0
	return pgxpool.NewWithConfig(ctx, config)
}

// pinSettings overrides two server defaults that would break fresh reads. Each
// statement must take its own snapshot, and an acknowledged commit must lie
// below the flush position.
func pinSettings(ctx context.Context, conn *pgx.Conn) error {
	// On its own, as a replica refuses any query under a default of serializable.
	if _, err := conn.Exec(ctx, `SET default_transaction_isolation = 'read committed'`); err != nil {
		return err
	}
	// Set even if it is right now, or a reload of the server's settings could turn it off.
	_, err := conn.Exec(ctx, `
		SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local'), false)`)
	return err
}
