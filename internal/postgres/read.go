package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

const readTimeout = 5 * time.Second

// Querier runs a read's statements.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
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

// Fresh is the Route that sees every commit acknowledged before the call. It
// uses the replica if that has replayed as far as the primary has flushed, and
// otherwise the primary, without waiting.
func (db *DB) Fresh(ctx context.Context, read func(context.Context, Querier) error) (Source, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if db.replica == nil {
		return Primary, read(ctx, db.Primary)
	}

	target, err := db.Flushed(ctx)
	if Unavailable(err) {
		return Primary, err
	}
	if err == nil {
		err = db.replica.readAt(ctx, target, read)
	}
	if err == nil || ctx.Err() != nil {
		return Replica, err
	}

	reason := ReplicaFailed
	errors.As(err, &reason)
	db.onFallback(reason)
	return Primary, read(ctx, db.Primary)
}

// OnPrimary is the Route to the primary.
func (db *DB) OnPrimary(ctx context.Context, read func(context.Context, Querier) error) (Source, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return Primary, read(ctx, db.Primary)
}

// OnReplica is the Route to the replica however far behind it is, or to the
// primary if no replica is up.
func (db *DB) OnReplica(ctx context.Context, read func(context.Context, Querier) error) (Source, error) {
	if db.replica == nil || db.replica.life().Err() != nil {
		return db.OnPrimary(ctx, read)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return Unverified, read(ctx, db.replica.pool)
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
	flushed, err := db.Flushed(ctx)
	if err != nil {
		return 0, err
	}
	switch replayed, err := queryPosition(ctx, db.replica.pool, replayedSQL); {
	case err != nil:
		return 0, errors.Join(ReplicaFailed, err)
	case !replayed.sameHistory(flushed):
		return 0, ReplicaDiverged
	default:
		return max(flushed.LSN-replayed.LSN, 0), nil
	}
}
