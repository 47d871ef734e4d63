package pg

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A pipeline is a Querier on which statements whose results the caller does not need, such as
// BEGIN, travel with the caller's next one, and so cost no round trip.
type pipeline struct {
	conn   *pgx.Conn
	queued pgx.Batch
	// err is the failure of a queued statement. Nothing may run after it.
	err error
	// begin, if set, queues the start of a transaction for each statement that finds none open.
	begin func()
}

// SendBatch sends the batch after what is queued.
func (p *pipeline) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	if p.began() {
		batch = &pgx.Batch{QueuedQueries: slices.Clone(batch.QueuedQueries)}
		batch.Queue("COMMIT")
	}
	return p.send(ctx, batch)
}

// Exec is like pgx's.
func (p *pipeline) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if !batchable(sql, args) {
		if err := p.clearWay(ctx); err != nil {
			return pgconn.CommandTag{}, err
		}
		return p.conn.Exec(ctx, sql, args...)
	}
	results := p.SendBatch(ctx, batchOf(sql, args))
	tag, _ := results.Exec() // Close repeats the error.
	return tag, results.Close()
}

// Query is like pgx's.
func (p *pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if !batchable(sql, args) && p.clearWay(ctx) == nil {
		return p.conn.Query(ctx, sql, args...)
	}
	results := p.SendBatch(ctx, batchOf(sql, args))
	rows, err := results.Query()
	if err != nil {
		_ = results.Close() // It would repeat err.
		return rows, err
	}
	return &batchRows{Rows: rows, close: results.Close}, nil
}

// QueryRow is like pgx's.
func (p *pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := p.Query(ctx, sql, args...) // Scan reports the error.
	return firstRow{rows}
}

// CopyFrom is like pgx's.
func (p *pipeline) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	if err := p.clearWay(ctx); err != nil {
		return 0, err
	}
	return p.conn.CopyFrom(ctx, table, columns, rows)
}

func (p *pipeline) idle() bool { return p.conn.PgConn().TxStatus() == 'I' }

func (p *pipeline) began() bool {
	if p.begin == nil || p.err != nil || !p.idle() {
		return false
	}
	p.begin()
	return true
}

// clearWay comes before a statement that must travel alone.
func (p *pipeline) clearWay(ctx context.Context) error {
	p.began()
	return p.flush(ctx)
}

func (p *pipeline) flush(ctx context.Context) error {
	if p.queued.Len() == 0 {
		return p.err
	}
	return p.send(ctx, &pgx.Batch{}).Close()
}

func (p *pipeline) send(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	ahead := p.queued.QueuedQueries
	p.queued = pgx.Batch{}
	if p.err != nil {
		return failedBatch{err: p.err}
	}
	results := p.conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: slices.Concat(ahead, batch.QueuedQueries)})
	for _, statement := range ahead {
		if statement.Fn != nil {
			p.err = statement.Fn(results)
		} else {
			_, p.err = results.Exec()
		}
		if p.err != nil {
			for _, skipped := range batch.QueuedQueries { // Their callbacks must not see what came back.
				defer func(callback func(pgx.BatchResults) error) { skipped.Fn = callback }(skipped.Fn)
				skipped.Fn = nil
			}
			_ = results.Close() // The first error is the cause.
			return failedBatch{err: p.err}
		}
	}
	return results
}

// rollBack ends a transaction that is still open. If it cannot, the pool closes the connection.
func (p *pipeline) rollBack(ctx context.Context) {
	if !p.idle() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = p.conn.Exec(ctx, "ROLLBACK")
	}
}

func batchOf(sql string, args []any) *pgx.Batch {
	return &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{{SQL: sql, Arguments: args}}}
}

// batchable is false for what a batch cannot carry: a script, or options of pgx among the arguments.
func batchable(sql string, args []any) bool {
	if len(args) == 0 {
		return !strings.Contains(sql, ";")
	}
	switch args[0].(type) {
	case pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
		return false
	default:
		return true
	}
}
