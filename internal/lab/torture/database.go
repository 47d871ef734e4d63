package torture

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/wait"
)

// ledgerSchema has Postgres note each commit. So the checks need not take the
// service's word for what happened, nor guess at a write that had no answer.
const ledgerSchema = `
	CREATE TABLE ledger (id bigint, version bigint, price bigint, stock bigint, sku text, category text, active boolean, mark bigint);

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
		INSERT INTO ledger SELECT id, version, price, 0, '', club, true, NEW.mark FROM profiles WHERE id = NEW.user_id;
		RETURN NULL;
	END $$;
	CREATE TRIGGER note AFTER INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION note_profile();
	CREATE TRIGGER note AFTER INSERT OR UPDATE ON addresses FOR EACH ROW EXECUTE FUNCTION note_profile();
	CREATE TRIGGER note AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION note_profile()`

// emptyTables keeps the menu of categories, and each round's cost, from growing with the run.
const emptyTables = `DELETE FROM products; DELETE FROM users; DELETE FROM addresses; DELETE FROM orders; TRUNCATE ledger`

// ledgerPause is how often the ledger is read. A commit that nobody confirmed is dated up to this much too late.
const ledgerPause = 15 * time.Millisecond

// eitherServer returns a URL that leads to whichever server is the primary.
func eitherServer(s *stack.Stack) string {
	url := s.Primary.URL(stack.Database) + "&target_session_attrs=primary"
	if s.Replica == nil {
		return url
	}
	return strings.Replace(url, s.Primary.Addr(), s.Primary.Addr()+","+s.Replica.Addr(), 1)
}

// onPrimary is for the run's own use: no link or pooler lies in between.
func (c *cluster) onPrimary(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, c.primaryURL)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	return use(conn)
}

func (c *cluster) exec(ctx context.Context, sql string) error {
	return c.onPrimary(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}

func (c *cluster) openLedger(ctx context.Context) error {
	return c.exec(ctx, fmt.Sprintf(ledgerSchema, history.Absent))
}

// A ledger is the commits that a round has seen on any primary.
type ledger struct {
	mu      sync.Mutex
	commits []history.Commit
	index   map[ledgerRow]int
}

// A ledgerRow is unique, unless a write was applied twice, and then its version differs.
type ledgerRow struct {
	history.Row
	Mark int64
}

// readLedger notes the commits that are new, and returns all that this server has.
func (r *round) readLedger(ctx context.Context, conn *pgx.Conn) ([]ledgerRow, error) {
	rows, _ := conn.Query(ctx, `TABLE ledger`)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[ledgerRow])
	seen, l := r.now(), &r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, row := range all {
		if _, known := l.index[row]; !known {
			l.index[row] = len(l.commits)
			l.commits = append(l.commits, history.Commit{Row: row.Row, Mark: row.Mark, Seen: seen})
		}
	}
	return all, err
}

// watchLedger dates each commit, through any fault, until ctx ends.
func (r *round) watchLedger(ctx context.Context) {
	_ = insist(ctx, func() error { // It fails only as ctx ends.
		return r.cluster.onPrimary(ctx, func(conn *pgx.Conn) (err error) {
			for err == nil && wait.For(ctx, ledgerPause) {
				_, err = r.readLedger(ctx, conn)
			}
			return err
		})
	})
}

// withWholeLedger waits for the commits that are under way, and lets no other begin until use returns.
func (r *round) withWholeLedger(ctx context.Context, use func([]ledgerRow) error) error {
	return r.cluster.onPrimary(ctx, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, `BEGIN; LOCK products, users, addresses, orders IN SHARE MODE`); err != nil {
			return err
		}
		all, err := r.readLedger(ctx, conn)
		if err != nil {
			return err
		}
		return use(all)
	})
}

// closeLedger gives the history every commit. Those that the primary no longer has were lost.
func (r *round) closeLedger(ctx context.Context) error {
	return r.withWholeLedger(ctx, func(kept []ledgerRow) error {
		r.history.Commits = r.ledger.commits
		for row, i := range r.ledger.index {
			r.history.Commits[i].Lost = !slices.Contains(kept, row)
		}
		return nil
	})
}
