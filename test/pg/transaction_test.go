package pg_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

func TestTransactionIsAllOrNothing(t *testing.T) {
	t.Parallel()
	w, ctx := testkit.New(t), t.Context()
	w.Exec(`CREATE TABLE notes (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)`)
	pool := openPool(w, w.PrimaryURL+"&pool_max_conns=1")
	const insert = `INSERT INTO notes VALUES (1)`

	for name, work := range map[string]func(*pg.Transaction) error{
		"an error of the work's own": func(tx *pg.Transaction) error {
			_, err := tx.Exec(ctx, insert)
			return errors.Join(err, errors.New("no"))
		},
		"a script": func(tx *pg.Transaction) error {
			_, err := tx.Exec(ctx, `SELECT 1; `+insert)
			return errors.Join(err, errors.New("no"))
		},
		"a copy": func(tx *pg.Transaction) error {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{"notes"}, []string{"n"}, pgx.CopyFromRows([][]any{{1}}))
			return errors.Join(err, errors.New("no"))
		},
		"an ignored error, before BEGIN was sent": func(tx *pg.Transaction) error {
			_, _ = tx.Exec(ctx, `SELEKT`)
			_, _ = tx.Exec(ctx, insert)
			return nil
		},
		"an ignored error, later": func(tx *pg.Transaction) error {
			_, _ = tx.Exec(ctx, insert)
			_, _ = tx.Exec(ctx, `SELECT 1/0`)
			return nil
		},
		"a constraint that is checked at the commit": func(tx *pg.Transaction) error {
			tx.Queue(insert)
			tx.Queue(insert)
			return nil
		},
	} {
		err := pg.Transact(ctx, pool, work)
		if rows := testkit.Query[int](w, `SELECT count(*) FROM notes`); err == nil || errors.Is(err, pg.ErrOutcomeUnknown) || rows != 0 {
			t.Fatalf("%s: got %v and %d rows, want a plain error and none", name, err, rows)
		}
	}

	w.OK(pg.Transact(ctx, pool, func(tx *pg.Transaction) error {
		tx.Queue(insert)
		if err := tx.QueryRow(ctx, `SELECT n FROM notes WHERE n = @n`, pgx.NamedArgs{"n": 2}).Scan(new(int)); !errors.Is(err, pgx.ErrNoRows) {
			t.Errorf("got %v, want no rows", err)
		}
		return nil
	}))
	if testkit.Query[int](w, `SELECT count(*) FROM notes`) != 1 || pool.Stat().NewConnsCount() != 1 {
		t.Error("the commit was lost, or a failure cost the pool its connection")
	}
}

func TestCommitIsFlushedWhateverThePoolSays(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	// A deferred trigger runs within the commit, and sees the setting that it obeys.
	w.Exec(`CREATE TABLE notes (setting text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN UPDATE notes SET setting = current_setting('synchronous_commit'); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER note AFTER INSERT ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`)
	for pools, want := range map[string]string{"off": "local", "remote_apply": "remote_apply"} {
		pool := openPool(w, w.PrimaryURL+"&pool_max_conns=1&synchronous_commit="+pools)
		w.OK(pg.Transact(t.Context(), pool, func(tx *pg.Transaction) error {
			tx.Queue(`INSERT INTO notes DEFAULT VALUES`)
			return nil
		}))
		var during, after string
		w.OK(pool.QueryRow(t.Context(), `SELECT setting, current_setting('synchronous_commit') FROM notes`).Scan(&during, &after))
		if during != want || after != pools {
			t.Errorf("with %s, the commit ran under %s and left %s", pools, during, after)
		}
	}
}
