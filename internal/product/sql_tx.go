package product

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/pg"
)

const (
	// writeTimeout bounds a transaction, from the wait for a connection to the commit.
	writeTimeout = 10 * time.Second
	// maxRuns bounds the runs of a transaction whose failure may have been a race.
	maxRuns = 4
)

// tx is one transaction on the primary. Statements are queued, and travel together at the next flush.
type tx struct {
	pg     *pg.Transaction
	queued *pgx.Batch
	wrote  []Product
}

// transact runs work in a transaction, and returns the products that it has written, or may have.
// A client that hangs up does not cancel it, as that would leave the outcome unknown.
func (s *Store) transact(ctx context.Context, work func(context.Context, *tx) error) ([]Product, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	for run := 1; ; run++ {
		t := &tx{queued: &pgx.Batch{}}
		err := pg.Transact(ctx, s.db.Writes, func(transaction *pg.Transaction) error {
			t.begin(transaction)
			return work(ctx, t)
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

func (t *tx) begin(transaction *pg.Transaction) {
	t.pg = transaction
	t.pg.Queue(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED`)
	// A lock on the whole table stops every write alike, so there is nobody to make way for: wait for it here.
	t.pg.Queue(`LOCK products IN ROW EXCLUSIVE MODE`)
	t.pg.Queue(`SET LOCAL lock_timeout = '` + lockTimeout.String() + `'`)
}

func (t *tx) flush(ctx context.Context) error {
	batch := t.queued
	t.queued = &pgx.Batch{}
	return t.pg.SendBatch(ctx, batch).Close()
}
