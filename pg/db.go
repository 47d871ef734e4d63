// Package pg joins shelflife to Postgres, through pgx.
//
// [Watch] gives the SQL that makes tables report their changes to the log. A [DB] reads that log
// for a hub. [One] and [Loader] make loaders that find their own dependencies, and use a replica
// wherever it has all that a value depends on.
//
// The pools are the caller's, and are never changed. Nothing is left in a session, so they may lead
// through a pooler in transaction mode, and any isolation level or synchronous_commit will do.
package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/cache/flight"
)

const defaultTimeout = 5 * time.Second

// Options configures a DB. The zero value reads the primary alone.
type Options struct {
	// Replica is a streaming replica of the primary, or a balancer over several. It may be down.
	Replica *pgxpool.Pool
	// OnFallback, if set, hears why a fresh read did not use the replica.
	OnFallback func(Reason)
}

// Limits keeps one kind of read from crowding out the others.
type Limits struct {
	// Conns is how many connections the reads may hold on each server. Zero is the whole pool.
	Conns int
	// Queue is how long a read waits for one of them, before it fails with ErrBusy. Zero is Timeout.
	Queue time.Duration
	// Timeout bounds a whole read, whose query is then cancelled on the server. Zero is 5 s, and for a
	// cache's load the hub's LoadTimeout.
	Timeout time.Duration
	// Patient reads wait up to 100 ms for a replica that has lately been catching up in that time.
	// Others do so only while they would have to queue for the primary.
	Patient bool
}

// DB reads from a primary and, perhaps, its replica. It is also the log of a hub: see shelflife.Options.Log.
type DB struct {
	*servers

	limits               Limits
	onPrimary, onReplica *share
}

// servers is what the DBs of one New have in common.
type servers struct {
	primary    *pgxpool.Pool
	replica    *replica // nil without one
	onFallback func(Reason)

	// These have connections of their own, so that they never wait at the back of the caller's queue.
	polls *pgxpool.Pool
	gauge *pgxpool.Pool // for positions, and for changes to the log and the members

	// hasPositions is false without a replica, and where the server withholds its WAL position, as Aurora does.
	hasPositions bool
	flushes      flight.Group[position]
	era          atomic.Pointer[era] // of the last poll
	unaltered    atomic.Pointer[schemaSeen]
	analyses     analyses
}

// New checks that primary is one. It opens up to four connections of its own to the primary,
// and two to the replica, configured as the pools' are.
func New(ctx context.Context, primary *pgxpool.Pool, opts Options) (_ *DB, err error) {
	if primary == nil {
		return nil, errors.New("pg: the primary's pool is nil")
	}
	if err := refuseStandby(primary.QueryRow(ctx, standbySQL)); err != nil {
		return nil, fmt.Errorf("reach the primary: %w", err)
	}
	s := &servers{primary: primary, onFallback: opts.OnFallback}
	if s.onFallback == nil {
		s.onFallback = func(Reason) {}
	}
	if s.polls, err = pgxpool.NewWithConfig(ctx, gaugeConfig(primary)); err != nil {
		return nil, err
	}
	if s.gauge, err = pgxpool.NewWithConfig(ctx, gaugeConfig(primary)); err != nil {
		s.polls.Close()
		return nil, err
	}
	db := &DB{servers: s}
	if opts.Replica != nil {
		_, err = s.gauge.Exec(ctx, flushedSQL+`, pg_current_wal_insert_lsn() AS inserted`)
		if s.hasPositions = err == nil; !Unavailable(err) {
			s.replica, err = watchReplica(ctx, opts.Replica, s.flushed)
		}
		if err != nil {
			db.Close()
			return nil, err
		}
	}
	return db.With(Limits{}), nil
}

// With returns a DB on the same servers, whose reads have limits and connections apart from db's.
func (db *DB) With(limits Limits) *DB {
	shareOf := func(pool *pgxpool.Pool) *share {
		conns := max(cmp.Or(limits.Conns, int(pool.Stat().MaxConns())), 1)
		return &share{pool: pool, taken: make(chan struct{}, conns), queue: cmp.Or(limits.Queue, limits.Timeout, time.Hour)}
	}
	limited := &DB{servers: db.servers, limits: limits, onPrimary: shareOf(db.primary)}
	if db.replica != nil {
		limited.onReplica = shareOf(db.replica.pool)
	}
	return limited
}

// Close ends db and every DB that With made of it. It leaves the caller's pools open.
func (db *DB) Close() {
	if db.replica != nil {
		db.replica.close()
	}
	db.polls.Close()
	db.gauge.Close()
}

func gaugeConfig(pool *pgxpool.Pool) *pgxpool.Config {
	config := pool.Config()                                         // a copy
	config.MaxConns, config.MinConns, config.MinIdleConns = 2, 0, 0 // One is spare, for while a broken one closes.
	return config
}

// standbySQL asks the server itself. Behind a pooler, the parameter in_hot_standby may be another server's.
const standbySQL = `SELECT pg_is_in_recovery()`

func refuseStandby(row pgx.Row) error {
	var standby bool
	if err := row.Scan(&standby); err != nil || !standby {
		return err
	}
	return errStandby
}
