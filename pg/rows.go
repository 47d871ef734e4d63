package pg

import (
	"cmp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// batchRows are one statement's rows, whose end also ends what carried them.
type batchRows struct {
	pgx.Rows

	close func() error // nil once closed
	err   error
}

func (r *batchRows) Next() bool {
	if r.Rows.Next() {
		return true
	}
	r.Close()
	return false
}

func (r *batchRows) Close() {
	if r.close != nil {
		r.Rows.Close()
		r.close, r.err = nil, r.close()
	}
}

func (r *batchRows) Err() error { return cmp.Or(r.Rows.Err(), r.err) }

type firstRow struct{ rows pgx.Rows }

func (r firstRow) Scan(dest ...any) error {
	defer r.rows.Close()
	if !r.rows.Next() {
		return cmp.Or(r.rows.Err(), pgx.ErrNoRows)
	}
	if err := r.rows.Scan(dest...); err != nil {
		return err
	}
	r.rows.Close()
	return r.rows.Err()
}

// failedBatch stands for the results of statements that follow a failure.
type failedBatch struct{ err error }

func (b failedBatch) Exec() (pgconn.CommandTag, error) { return pgconn.CommandTag{}, b.err }
func (b failedBatch) Query() (pgx.Rows, error)         { return b.rows(), b.err }
func (b failedBatch) QueryRow() pgx.Row                { return firstRow{b.rows()} }
func (b failedBatch) Close() error                     { return b.err }
func (failedBatch) Tx() pgx.Tx                         { return nil }

func (b failedBatch) rows() pgx.Rows {
	rows := pgx.RowsFromResultReader(nil, nil)
	rows.Close()
	return &batchRows{Rows: rows, err: b.err}
}
