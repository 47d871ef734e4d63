package torture

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/stack"
)

// ledgerSchema has Postgres note each commit. So the checks need not take the
// service's word for what happened, nor guess at a write that had no answer.
const ledgerSchema = `
	CREATE VIEW states AS
		SELECT id, version, price_minor AS price, stock, sku, category, active FROM products
		UNION ALL
		SELECT id, edits + cardinality(orders), (SELECT sum(m)::bigint FROM unnest(marks || orders) m), 0, '', '', false FROM profiles;
	CREATE TABLE ledger (LIKE states, mark bigint);

	CREATE FUNCTION note_product() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF TG_OP = 'DELETE' THEN
			INSERT INTO ledger VALUES (OLD.id, %d, 0, 0, '', '', false, 0);
		ELSE
			INSERT INTO ledger VALUES (NEW.id, NEW.version, NEW.price_minor, NEW.stock, NEW.sku, NEW.category, NEW.active,
				CASE WHEN NEW.price_minor = OLD.price_minor THEN OLD.stock - NEW.stock ELSE NEW.price_minor END);
		END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON products FOR EACH ROW EXECUTE FUNCTION note_product();

	CREATE FUNCTION note_profile() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock(NEW.user_id); -- Its writes commit in the order that is noted.
		INSERT INTO ledger SELECT *, NEW.mark FROM states WHERE id = NEW.user_id;
		RETURN NULL;
	END $$;
	CREATE TRIGGER note AFTER INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION note_profile();
	CREATE TRIGGER note AFTER INSERT OR UPDATE ON addresses FOR EACH ROW EXECUTE FUNCTION note_profile();
	CREATE TRIGGER note AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION note_profile()`

// onPrimary is for the run's own use: no link lies in between.
func (c *cluster) onPrimary(ctx context.Context, use func(*pgx.Conn) error) error {
	return c.Primary.Session(ctx, stack.Database, use)
}

func (c *cluster) exec(ctx context.Context, sql string) error {
	return c.onPrimary(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}

func (c *cluster) createProfiles(ctx context.Context) error { return c.exec(ctx, profilesSchema) }

func (c *cluster) openLedger(ctx context.Context) error {
	return c.exec(ctx, fmt.Sprintf(ledgerSchema, history.Absent))
}

func readLedger(ctx context.Context, conn *pgx.Conn) (commits []history.Commit, table history.Table, err error) {
	table = history.Table{}
	var batch pgx.Batch
	batch.Queue(`BEGIN`)
	batch.Queue(`LOCK products, users, addresses, orders IN SHARE MODE`) // waits for a commit whose instance has died
	batch.Queue(`TABLE ledger`).Query(func(rows pgx.Rows) (err error) {
		commits, err = pgx.CollectRows(rows, pgx.RowToStructByPos[history.Commit])
		return err
	})
	batch.Queue(`TABLE states`).Query(func(rows pgx.Rows) error {
		states, err := pgx.CollectRows(rows, pgx.RowToStructByPos[history.Row])
		for _, row := range states {
			table[row.ID] = row
		}
		return err
	})
	batch.Queue(`COMMIT`)
	err = conn.SendBatch(ctx, &batch).Close()
	return commits, table, err
}

// emptyTables keeps the menu of categories, and each round's cost, from growing with the run.
func emptyTables(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `DELETE FROM products; DELETE FROM users; DELETE FROM addresses; DELETE FROM orders; TRUNCATE ledger`)
	return err
}
