package pg

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Querier runs statements, one at a time. It is the DBTX that sqlc generates for pgx.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
	CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error)
}

// Source names the server that answered a read.
type Source string

// The sources.
const (
	Primary    Source = "primary"
	Replica    Source = "replica"
	Unverified Source = "unverified" // the replica, which may be behind
)

// A Route chooses a server and runs read on it. If the replica fails, read
// runs again on the primary, so it must start its results afresh.
type Route func(ctx context.Context, read func(context.Context, Querier) error) (Source, error)

// Fresh is the Route that sees every commit acknowledged before the call. It uses the replica if
// that has replayed as far as the primary has flushed, and otherwise the primary. A read that is
// too slow for the replica is not repeated on the primary.
func (db *DB) Fresh(ctx context.Context, read func(context.Context, Querier) error) (Source, error) {
	if db.replica == nil {
		return db.OnPrimary(ctx, read)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(db.limits.Timeout, defaultTimeout))
	defer cancel()

	err := db.readReplicaIfFresh(ctx, read)
	reason, fallBack := errors.AsType[Reason](err)
	if !fallBack {
		return Replica, err
	}
	db.onFallback(reason)
	return db.OnPrimary(ctx, read)
}

// readReplicaIfFresh fails with a Reason if the primary should be asked instead.
func (db *DB) readReplicaIfFresh(ctx context.Context, read func(context.Context, Querier) error) error {
	if db.replica.life().Err() != nil {
		return ReplicaDown
	}
	if !db.hasPositions {
		return ReplicaFailed
	}
	target, err := db.flushed(ctx)
	if err != nil {
		return err
	}
	// Most reads are short, and the replica current: then the check can travel with the read.
	return db.tryReplica(ctx, target, db.replica.lag() > 0, func(ctx context.Context) error { return db.readReplica(ctx, target, read) })
}

// tryReplica runs a read that needs the replica at target, and checks that itself. With
// askFirst, it is not tried on a replica that is behind. It fails with a Reason if the replica is at fault.
func (db *DB) tryReplica(ctx context.Context, target position, askFirst bool, read func(context.Context) error) error {
	life := db.replica.life()
	if life.Err() != nil {
		return ReplicaDown
	}
	if patient := db.limits.Patient || db.onPrimary.full(); patient || askFirst {
		if err := db.replica.await(ctx, target, patient); err != nil {
			return err
		}
	}

	readCtx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer context.AfterFunc(life, func() { giveUp(ReplicaDown) })()
	// A replica that is behind can hold a table's lock, and then the check's answer is stuck too.
	defer time.AfterFunc(stuckAfter, func() {
		if reason := db.replica.lastSeen().shortOf(target); reason != nil {
			giveUp(reason)
		}
	}).Stop()

	switch err := read(readCtx); {
	case err == nil || ctx.Err() != nil || errors.Is(err, ErrBusy) || errors.As(err, new(Reason)):
		return err
	case readCtx.Err() != nil:
		return context.Cause(readCtx)
	case replicaAtFault(err):
		return ReplicaFailed
	default:
		return err
	}
}

// replicaAtFault is false for the read's own errors, such as pgx.ErrNoRows, and for a query that
// ran into the server's statement_timeout. Others may be for a table that is not replayed yet.
func replicaAtFault(err error) bool {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code != pgerrcode.QueryCanceled
	}
	return Unavailable(err)
}

// readReplica sends each statement in a transaction with a check of the replica's position, since
// the next one may reach another replica through a pooler. The check is a statement of its own,
// under READ COMMITTED, because a snapshot is taken before the position is evaluated.
func (db *DB) readReplica(ctx context.Context, target position, read func(context.Context, Querier) error) error {
	return db.onReplica.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		p := &pipeline{conn: conn.Conn()}
		defer p.rollBack(ctx)
		p.begin = func() {
			p.queued.Queue(beginRead)
			if db.replica.serializable.Load() {
				_ = p.flush(ctx) // Else not even a statement's preparation is allowed. p keeps the error.
			}
			p.queued.Queue(replayedSQL).QueryRow(func(row pgx.Row) error {
				var at position
				if err := row.Scan(&at.System, &at.Timeline, &at.LSN); err != nil {
					return err
				}
				return at.shortOf(target)
			})
		}
		if err := read(ctx, p); p.err == nil {
			return err
		}
		return p.err // also if read has swallowed it
	})
}

// OnPrimary is the Route to the primary.
func (db *DB) OnPrimary(ctx context.Context, read func(context.Context, Querier) error) (Source, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(db.limits.Timeout, defaultTimeout))
	defer cancel()
	return Primary, db.onPrimary.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		p := &pipeline{conn: conn.Conn()}
		defer p.rollBack(ctx)
		p.begin = func() {
			p.queued.Queue(beginRead)
			p.queued.Queue(standbySQL).QueryRow(refuseStandby)
		}
		err := read(ctx, p)
		if errors.Is(p.err, errStandby) {
			_ = conn.Conn().Close(ctx) // The pool's next one may find the new primary.
		}
		return cmp.Or(p.err, err)
	})
}

// OnReplica is the Route to the replica however far behind it is, or to the primary if no replica
// is up. What it reads must not be cached.
func (db *DB) OnReplica(ctx context.Context, read func(context.Context, Querier) error) (Source, error) {
	if db.replica == nil || db.replica.life().Err() != nil {
		return db.OnPrimary(ctx, read)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(db.limits.Timeout, defaultTimeout))
	defer cancel()
	return Unverified, db.onReplica.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		p := &pipeline{conn: conn.Conn()}
		defer p.rollBack(ctx)
		p.queued.Queue(beginRead) // whatever the default level
		if err := p.flush(ctx); err != nil {
			return err
		}
		return read(ctx, p)
	})
}

// ReplicaLag returns how many bytes of the primary's log the replica has yet
// to replay. The error is a Reason if the replica is at fault.
func (db *DB) ReplicaLag(ctx context.Context) (int64, error) {
	if db.replica == nil {
		return 0, nil
	}
	if db.replica.life().Err() != nil {
		return 0, ReplicaDown
	}
	flushed, err := db.flushed(ctx)
	if err != nil {
		return 0, err
	}
	switch replayed, err := db.replica.poll(ctx); {
	case err != nil:
		return 0, err
	case !replayed.sameHistory(flushed):
		return 0, ReplicaDiverged
	default:
		return max(flushed.LSN-replayed.LSN, 0), nil
	}
}
