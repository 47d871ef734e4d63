package product

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/cache"
)

// writeTimeout bounds a transaction, from the wait for a connection to the commit.
const writeTimeout = 10 * time.Second

// tx is one transaction on the primary. A statement whose result nobody needs waits to travel
// with the next one, so a stock adjustment takes two round trips and locks its row for one.
type tx struct {
	conn   *pgxpool.Conn
	queued *pgx.Batch

	// What the cache must hear of: the rows as the transaction leaves them if it
	// commits, and the rows as they are if it does not.
	wrote, saw []cache.Row
}

// transact runs work in a transaction and returns what a cache.Commit returns. A client that
// hangs up does not cancel it, as that would leave the outcome unknown.
func (s *Store) transact(ctx context.Context, work func(context.Context, *tx) error) ([]cache.Row, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	conn, err := s.db.Primary.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to the primary: %w", err)
	}
	defer func() {
		if conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, "ROLLBACK") // if this fails, Release closes the connection
		}
		conn.Release()
	}()

	t := &tx{conn: conn, queued: &pgx.Batch{}}
	t.queued.Queue("BEGIN")
	if err := work(ctx, t); err != nil {
		return t.saw, refusal(err)
	}

	t.queued.Queue("COMMIT")
	err = t.flush(ctx)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.SeverityUnlocalized == "ERROR" {
		return t.saw, refusal(err)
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

// one runs a statement that yields at most one product, and returns nil if it yields none.
func (t *tx) one(ctx context.Context, sql string, args params) (*Product, error) {
	var products []Product
	t.queued.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		products, err = pgx.CollectRows(rows, scanProduct)
		return err
	})
	if err := t.flush(ctx); err != nil || len(products) == 0 {
		return nil, err
	}
	return &products[0], nil
}

// write runs a statement that changes at most one product. If it changes none, the result is zero.
func (t *tx) write(ctx context.Context, sql string, args params) (Written, error) {
	p, err := t.one(ctx, sql+" RETURNING "+columns, args)
	if p == nil {
		return Written{}, err
	}
	row, err := p.row()
	t.wrote = append(t.wrote, row)
	return Written{ID: p.ID, Version: p.Version, Data: row.Data}, err
}

// see notes that the answer may reveal p. Without the invalidation that follows, a client
// could learn of a version from a refusal and then read an older one from the cache.
func (t *tx) see(p *Product) error {
	row, err := p.row()
	t.saw = append(t.saw, row)
	return err
}

// lock returns the product with this id, which nobody else can change until the transaction ends.
func (t *tx) lock(ctx context.Context, id int64) (*Product, error) {
	p, err := t.one(ctx, selectByID+" FOR NO KEY UPDATE", params{id})
	if err != nil {
		return nil, err
	}
	if p == nil {
		t.saw = append(t.saw, absent(id))
		return nil, notFound(id)
	}
	return p, t.see(p)
}

// refusal explains the errors with which Postgres turns down a sound statement.
func refusal(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return err
	case strings.HasPrefix(pgErr.Code, "40"): // a deadlock, as when two products swap SKUs
		return &Error{Code: Unavailable, Message: "the write collided with another and was not made", cause: err}
	case strings.HasPrefix(pgErr.Code, "23"), pgErr.Code == "P0001": // the owner's own foreign key or trigger
		rule := "a rule"
		if pgErr.ConstraintName != "" {
			rule = "the rule " + pgErr.ConstraintName
		}
		return &Error{Code: Conflict, Message: rule + " in the database refused the write", cause: err}
	default:
		return err
	}
}
