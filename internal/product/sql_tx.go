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

	// What the cache must hear of: what the transaction has changed if it
	// commits, and what its answer may reveal if it does not.
	wrote, saw []Change
}

// transact runs work in a transaction, and returns what the cache must hear of, also with an error.
// A client that hangs up does not cancel it, as that would leave the outcome unknown.
func (s *Store) transact(ctx context.Context, work func(context.Context, *tx) error) ([]Change, error) {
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
		case t.wrote != nil && (err == nil || errors.Is(err, pg.ErrOutcomeUnknown)):
			return t.wrote, refusal(err)
		default:
			return t.saw, refusal(err)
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

// see notes that the answer may reveal p, or that there is no product with this id. Without the invalidation
// that follows, a client could learn of a version from a refusal and then read an older one from the cache.
func (t *tx) see(id int64, p Product) {
	s := p.state()
	s.ID = id
	t.saw = append(t.saw, changedTo(s, p))
}

// seeSKU is see, for an answer that also reveals whose SKU this is.
func (t *tx) seeSKU(p Product) {
	nameless := p.state()
	nameless.SKU = ""
	t.saw = append(t.saw, changedTo(nameless, p))
}

// restate tells the cache of the products so far as of new ones, so that all that lists them is loaded again.
func (t *tx) restate() {
	for _, changes := range [][]Change{t.wrote, t.saw} {
		for i := range changes {
			changes[i].before = State{}
		}
	}
}
