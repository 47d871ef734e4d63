package product

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// writeTimeout bounds a transaction, from the wait for a connection to the commit.
	writeTimeout = 10 * time.Second
	// maxRuns bounds the runs of a transaction whose failure may have been a race.
	maxRuns = 4
)

// tx is one transaction on the primary. Statements are queued, and travel together at the next flush.
type tx struct {
	conn   *pgxpool.Conn
	queued *pgx.Batch

	// What the cache must hear of: what the transaction has changed if it
	// commits, and what its answer may reveal if it does not.
	wrote, saw []Change
}

// transact runs work in a transaction, and returns what the cache must hear of, also with an error.
// A client that hangs up does not cancel it, as that would leave the outcome unknown.
func (s *Store) transact(ctx context.Context, work func(context.Context, *tx) error) ([]Change, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	conn, err := s.db.Primary.Acquire(ctx)
	if err != nil {
		return nil, explain(fmt.Errorf("connect to the primary: %w", err))
	}
	defer conn.Release()
	for run := 1; ; run++ {
		t := &tx{conn: conn, queued: &pgx.Batch{}}
		changes, err := t.run(ctx, work)
		if run == maxRuns || !worthAnotherRun(err) {
			return changes, refusal(err)
		}
	}
}

func (t *tx) run(ctx context.Context, work func(context.Context, *tx) error) ([]Change, error) {
	defer func() {
		if t.conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = t.conn.Exec(ctx, "ROLLBACK") // if this fails, Release closes the connection
		}
	}()
	t.queued.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	// A lock on the whole table stops every write alike, so there is nobody to make way for: wait for it here.
	t.queued.Queue("LOCK products IN ROW EXCLUSIVE MODE")
	t.queued.Queue(`SELECT set_config('lock_timeout', $1, true),
		set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local'), true)`, lockTimeout.String())
	if err := work(ctx, t); err != nil {
		return t.saw, err
	}

	t.queued.Queue("COMMIT")
	err := t.flush(ctx)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.SeverityUnlocalized == "ERROR" {
		return t.saw, err
	}
	if err != nil {
		err = &Error{Code: Unavailable, cause: err,
			Message: "the database did not answer the commit, so the write may or may not have happened"}
	}
	if t.wrote == nil {
		return t.saw, err
	}
	return t.wrote, err
}

func (t *tx) flush(ctx context.Context) error {
	batch := t.queued
	t.queued = &pgx.Batch{}
	return t.conn.SendBatch(ctx, batch).Close()
}

// see notes that the answer may reveal p, or that there is no product with this id. Without the invalidation
// that follows, a client could learn of a version from a refusal and then read an older one from the cache.
func (t *tx) see(id int64, p Product) {
	s := p.state()
	s.ID = id
	t.saw = append(t.saw, Changed(s, s))
}

// seeSKU is see, for an answer that also reveals whose SKU this is.
func (t *tx) seeSKU(p Product) {
	nameless := p.state()
	nameless.SKU = ""
	t.saw = append(t.saw, Changed(nameless, p.state()))
}

// restate tells the cache of the products so far as of new ones, so that all that lists them is loaded again.
func (t *tx) restate() {
	for _, changes := range [][]Change{t.wrote, t.saw} {
		for i := range changes {
			changes[i].before = State{}
		}
	}
}
