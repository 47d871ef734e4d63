package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// commitGrace is how long a commit that has been sent may outlast its context.
const commitGrace = 2 * time.Second

// A Transaction is a Querier. Its BEGIN travels with the first statement, so one statement and
// the commit take two round trips.
type Transaction struct{ pipeline }

// Queue adds a statement whose result is not needed. It travels with the next one, or with the
// commit, and fails that if it fails.
func (t *Transaction) Queue(sql string, args ...any) { t.queued.Queue(sql, args...) }

// A commit that is acknowledged before it is flushed lies past the position that fresh reads wait
// for. Stronger settings stay.
const flushCommitSQL = `SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local'), true)`

// Transact runs work in a transaction at the pool's isolation level, and commits if it returns nil.
// After any error but ErrOutcomeUnknown, nothing was committed.
func Transact(ctx context.Context, pool Pool, work func(*Transaction) error) error {
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		t := &Transaction{pipeline{conn: conn.Conn()}}
		defer t.rollBack(ctx)
		t.Queue("BEGIN")
		if err := work(t); err != nil {
			return err
		}
		return t.commit(ctx)
	})
}

func (t *Transaction) commit(ctx context.Context) error {
	if err := cmp.Or(t.err, ctx.Err()); err != nil {
		return err
	}
	// A commit that is abandoned at once could land after the invalidation that follows it.
	lasting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(commitGrace, abandon) })()

	t.Queue(flushCommitSQL) // It also fails in an aborted transaction, whose COMMIT would not.
	t.Queue("COMMIT")
	return commitOutcome(t.flush(lasting))
}

// commitOutcome adds ErrOutcomeUnknown to the error of a commit that may have happened.
func commitOutcome(err error) error {
	pgErr, answered := errors.AsType[*pgconn.PgError](err)
	refused := answered && pgErr.SeverityUnlocalized == "ERROR" || errors.Is(err, pgx.ErrTxCommitRollback) || errors.Is(err, pgx.ErrTxClosed)
	if err == nil || pgconn.SafeToRetry(err) || refused {
		return err
	}
	return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
}
