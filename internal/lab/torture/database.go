package torture

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/stack"
)

// A database is the primary, for the run's own use: no link lies in between.
type database struct{ primary *stack.Postgres }

// openLedger has Postgres note each commit. So the checks need not take the
// service's word for what happened, nor guess at a write that had no answer.
func (d database) openLedger(ctx context.Context) error {
	return d.primary.Session(ctx, stack.Database, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf(`
			CREATE TABLE ledger (id bigint, version bigint, price bigint);
			CREATE FUNCTION note_in_ledger() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN
				INSERT INTO ledger VALUES (coalesce(NEW.id, OLD.id), coalesce(NEW.version, %d), coalesce(NEW.price_minor, 0));
				RETURN NULL;
			END $$;
			CREATE TRIGGER note_in_ledger AFTER INSERT OR UPDATE OR DELETE ON products
				FOR EACH ROW EXECUTE FUNCTION note_in_ledger()`, history.Absent))
		return err
	})
}

// takeLedger empties the ledger, and returns it with the rows of one category.
func (d database) takeLedger(ctx context.Context, category string) (commits, rows []history.Row, err error) {
	into := func(target *[]history.Row) func(pgx.Rows) error {
		return func(result pgx.Rows) (err error) {
			*target, err = pgx.CollectRows(result, pgx.RowToStructByPos[history.Row])
			return err
		}
	}
	var batch pgx.Batch
	batch.Queue(`BEGIN`)
	batch.Queue(`LOCK products IN SHARE MODE`) // waits for a commit whose instance has died
	batch.Queue(`DELETE FROM ledger RETURNING id, version, price`).Query(into(&commits))
	batch.Queue(`SELECT id, version, price_minor FROM products WHERE category = $1`, category).Query(into(&rows))
	batch.Queue(`COMMIT`)
	err = d.primary.Session(ctx, stack.Database, func(conn *pgx.Conn) error { return conn.SendBatch(ctx, &batch).Close() })
	return commits, rows, err
}

// reprice changes a product behind the service's back. It returns pgx.ErrNoRows if there is none.
func (d database) reprice(ctx context.Context, id, price int64) (version int64, err error) {
	err = d.primary.Session(ctx, stack.Database, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `UPDATE products SET price_minor = $2, name = $3 WHERE id = $1 RETURNING version`,
			id, price, nameAt(price)).Scan(&version)
	})
	return version, err
}
