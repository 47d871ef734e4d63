// Package pg joins shelflife to Postgres, through pgx.
//
// A cache may store only what a load has read after the last acknowledged write, so a load must
// not use a replica that is behind. [DB.Fresh] uses one whenever that is safe. [Write] runs a
// transaction, and invalidates what it touched.
//
// The pools are the caller's, and are never changed. Nothing is left in a session, so they may lead
// through a pooler in transaction mode, and any isolation level or synchronous_commit will do.
package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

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
	// Timeout bounds a whole read, whose query is then cancelled on the server. Zero is 5 s.
	Timeout time.Duration
	// Patient reads wait up to 100 ms for a replica that has lately been catching up in that time.
	// Others do so only while they would have to queue for the primary.
	Patient bool
}

// DB reads from a primary and, perhaps, its replica.
type DB struct {
	*servers

	limits               Limits
	onPrimary, onReplica *Share
}

// servers is what the DBs of one New have in common.
type servers struct {
	primary    *pgxpool.Pool
	replica    *replica // nil without one
	onFallback func(Reason)

	gauge   *pgxpool.Pool // asks the primary for its position
	flushes flight.Group[Position]
}

// New checks that primary is one. To follow a replica it opens up to two connections of its own to
// each server, configured as the pools' are, so that a position is never asked from the back of a queue.
func New(ctx context.Context, primary *pgxpool.Pool, opts Options) (*DB, error) {
	if primary == nil {
		return nil, errors.New("pg: the primary's pool is nil")
	}
	if err := primary.AcquireFunc(ctx, refuseStandby); err != nil {
		return nil, fmt.Errorf("reach the primary: %w", err)
	}
	s := &servers{primary: primary, onFallback: opts.OnFallback}
	if s.onFallback == nil {
		s.onFallback = func(Reason) {}
	}
	var err error
	if s.gauge, err = pgxpool.NewWithConfig(ctx, gaugeConfig(primary)); err != nil {
		return nil, err
	}
	if opts.Replica != nil {
		if s.replica, err = watchReplica(ctx, opts.Replica, s.Flushed); err != nil {
			s.gauge.Close()
			return nil, err
		}
	}
	return (&DB{servers: s}).With(Limits{}), nil
}

// With returns a DB on the same servers, whose reads have limits and connections apart from db's.
func (db *DB) With(limits Limits) *DB {
	limits.Timeout = cmp.Or(limits.Timeout, defaultTimeout)
	share := func(pool *pgxpool.Pool) *Share {
		return NewShare(pool, cmp.Or(limits.Conns, int(pool.Stat().MaxConns())), cmp.Or(limits.Queue, limits.Timeout))
	}
	limited := &DB{servers: db.servers, limits: limits, onPrimary: share(db.primary)}
	if db.replica != nil {
		limited.onReplica = share(db.replica.pool)
	}
	return limited
}

// Close ends db and every DB that With made of it. It leaves the caller's pools open.
func (db *DB) Close() {
	if db.replica != nil {
		db.replica.close()
	}
	db.gauge.Close()
}

func gaugeConfig(pool *pgxpool.Pool) *pgxpool.Config {
	config := pool.Config()                                         // a copy
	config.MaxConns, config.MinConns, config.MinIdleConns = 2, 0, 0 // One is spare, for while a broken one closes.
	return config
}

// refuseStandby costs no query, as the server reports this parameter unasked.
func refuseStandby(conn *pgxpool.Conn) error {
	if conn.Conn().PgConn().ParameterStatus("in_hot_standby") == "on" {
		return errStandby
	}
	return nil
}
