// Package postgres opens the catalog's pools from URLs, keeps them on the primary when that moves,
// and divides them among the kinds of work.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"example.com/shelflife/pg"
)

const (
	controlPoolSize = 2
	// How long work waits for a connection of its share. Lists are the slowest, and the first to be shed.
	listQueue  = time.Second
	otherQueue = 2 * time.Second
)

// Options configures a DB.
type Options struct {
	PrimaryURL string
	ReplicaURL string // optional
	// OnFallback, if set, hears why a fresh read did not use the replica.
	OnFallback func(pg.Reason)
	// Tracer, if set, follows the statements on both servers.
	Tracer pgx.QueryTracer
}

// DB is a primary and, perhaps, its replica. The shares overlap, so that little of a pool lies
// idle, but neither misses nor writes can be left without connections by all the others together.
type DB struct {
	// DB is the share of the misses.
	*pg.DB

	Lists  *pg.DB
	Writes pg.Pool
	// Bulk is for exports, which hold a connection for long.
	Bulk pg.Pool

	// Primary is the pool that the shares divide.
	Primary *pgxpool.Pool
	// Control is a small pool of the primary for brief queries that must not
	// queue behind requests: an overload would else fail the probes.
	Control *pgxpool.Pool

	closers []func()
}

// Open connects to the primary. The replica may be down: it is used once it answers.
func Open(ctx context.Context, opts Options) (*DB, error) {
	db := &DB{}
	if err := db.open(ctx, opts); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (db *DB) open(ctx context.Context, opts Options) error {
	config, err := poolConfig(opts.PrimaryURL)
	if err != nil {
		return fmt.Errorf("primary: %w", err)
	}
	config.ConnConfig.Tracer = opts.Tracer
	primary, err := trackPrimary(ctx, config)
	if err != nil {
		return err
	}
	db.closers = append(db.closers, primary.close)
	if db.Primary, err = db.openPool(ctx, config); err != nil {
		return fmt.Errorf("primary: %w", err)
	}
	control := config.Copy()
	control.MaxConns, control.MinConns, control.MinIdleConns = controlPoolSize, 0, 0
	control.ConnConfig.Tracer = nil
	if db.Control, err = db.openPool(ctx, control); err != nil {
		return fmt.Errorf("primary: %w", err)
	}

	reads := pg.Options{OnFallback: opts.OnFallback}
	if opts.ReplicaURL != "" {
		config, err := poolConfig(opts.ReplicaURL)
		if err == nil {
			config.ConnConfig.Tracer = opts.Tracer
			reads.Replica, err = db.openPool(ctx, config)
		}
		if err != nil {
			return fmt.Errorf("replica: %w", err)
		}
	}
	whole, err := pg.New(ctx, db.Primary, reads)
	if err != nil {
		return err
	}
	db.closers = append(db.closers, whole.Close)

	eighths := func(n int) int { return max(int(config.MaxConns)*n/8, 1) }
	db.DB = whole.With(pg.Limits{Conns: eighths(4), Queue: otherQueue})
	db.Lists = whole.With(pg.Limits{Conns: eighths(2), Queue: listQueue, Patient: true})
	db.Writes = share{db.Primary, semaphore.NewWeighted(int64(eighths(3))), otherQueue}
	db.Bulk = share{db.Primary, semaphore.NewWeighted(int64(eighths(1))), listQueue}
	return nil
}

// A share lends some of a pool's connections. A caller who has waited for as long as queue gets pg.ErrBusy.
type share struct {
	pool  *pgxpool.Pool
	conns *semaphore.Weighted
	queue time.Duration
}

func (s share) AcquireFunc(ctx context.Context, use func(*pgxpool.Conn) error) error {
	waiting, cancel := context.WithTimeoutCause(ctx, s.queue, pg.ErrBusy)
	defer cancel()
	if s.conns.Acquire(waiting, 1) != nil {
		return context.Cause(waiting)
	}
	defer s.conns.Release(1)
	return s.pool.AcquireFunc(ctx, use)
}

func (db *DB) openPool(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	pool, err := pgxpool.NewWithConfig(ctx, allowForPooler(config))
	if err == nil {
		db.closers = append(db.closers, pool.Close)
	}
	return pool, err
}

// Close waits for the connections in use, and closes them all.
func (db *DB) Close() {
	for _, closer := range slices.Backward(db.closers) {
		closer()
	}
}

// Code returns the SQLSTATE of an error that the server sent, or "".
func Code(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
