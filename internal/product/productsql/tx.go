package productsql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

const (
	// writeTimeout bounds a transaction, from the wait for a connection to the commit.
	writeTimeout = 10 * time.Second
	// commitGrace is how long a commit that has been sent may outlast that.
	commitGrace = 2 * time.Second
	// maxRuns bounds the runs of a transaction whose failure may have been a race.
	maxRuns = 4
)

// tx is a product.Tx. Statements are queued, and travel together at the next flush. BEGIN and
// COMMIT do so too, which saves the two round trips that a pgx.Tx spends on them.
type tx struct {
	conn   *pgx.Conn
	queued *pgx.Batch
	wrote  []product.Product
	err    error // of the first flush that failed, after which nothing is sent
}

// Transact implements product.Store.
func (s *Store) Transact(ctx context.Context, work func(context.Context, product.Tx) error) ([]product.Product, error) {
	return s.transact(ctx, func(ctx context.Context, t *tx) error { return work(ctx, t) })
}

func (s *Store) transact(ctx context.Context, work func(context.Context, *tx) error) ([]product.Product, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	for run := 1; ; run++ {
		t := &tx{queued: &pgx.Batch{}}
		err := s.db.Writes.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			t.begin(conn.Conn())
			defer t.rollBack(ctx)
			if err := work(ctx, t); err != nil {
				return err
			}
			return t.commit(ctx)
		})
		switch {
		case run < maxRuns && worthAnotherRun(err):
		case err == nil || errors.Is(err, pg.ErrOutcomeUnknown):
			return t.wrote, refusal(err)
		default:
			return nil, refusal(err)
		}
	}
}

func (t *tx) begin(conn *pgx.Conn) {
	t.conn = conn
	t.queued.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	// A lock on the whole table stops every write alike, so there is nobody to make way for: wait for it here.
	t.queued.Queue(`LOCK products IN ROW EXCLUSIVE MODE`)
	t.queued.Queue(`SET LOCAL lock_timeout = '` + product.LockTimeout.String() + `'`)
}

func (t *tx) flush(ctx context.Context) error {
	if batch := t.queued; t.err == nil {
		t.queued = &pgx.Batch{}
		t.err = t.conn.SendBatch(ctx, batch).Close()
	}
	return t.err
}

// A commit that is acknowledged before it is flushed lies past the position that fresh reads wait
// for. Stronger settings stay.
const flushCommitSQL = `SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local'), true)`

func (t *tx) commit(ctx context.Context) error {
	if err := cmp.Or(t.err, ctx.Err()); err != nil {
		return err
	}
	// A commit that is abandoned at once could land after the Sync that follows it.
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline.Add(commitGrace))
	defer cancel()

	t.queued.Queue(flushCommitSQL)
	t.queued.Queue(`COMMIT`)
	err := t.flush(ctx)
	pgErr, answered := errors.AsType[*pgconn.PgError](err)
	if err == nil || pgconn.SafeToRetry(err) || answered && pgErr.SeverityUnlocalized == "ERROR" {
		return err
	}
	return fmt.Errorf("%w: %w", pg.ErrOutcomeUnknown, err)
}

// rollBack ends a transaction that is still open. If it cannot, the pool closes the connection.
func (t *tx) rollBack(ctx context.Context) {
	if t.conn.PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = t.conn.Exec(ctx, `ROLLBACK`)
	}
}
