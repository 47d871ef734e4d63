package pg_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

func openInstance(w *testkit.World, client redis.UniversalClient, opts shelflife.Options) (*shelflife.Hub, *pg.DB) {
	w.Helper()
	db, err := pg.New(w.Context(), openPool(w, w.PrimaryURL), pg.Options{})
	w.OK(err)
	w.Cleanup(db.Close)
	opts.Prefix, opts.Log = w.ID, db
	hub, err := shelflife.New(client, opts)
	w.OK(err)
	w.Cleanup(func() { hub.Close() })
	return hub, db
}

const bookshop = `
CREATE TYPE cover AS ENUM ('soft', 'hard');
CREATE TABLE authors (id int PRIMARY KEY);
CREATE TABLE books (id int PRIMARY KEY, author int REFERENCES authors ON DELETE CASCADE, title text, subtitle text DEFAULT 'sub', cover cover DEFAULT 'soft');
CREATE INDEX ON books (author);
CREATE TABLE sales (author int, year int) PARTITION BY LIST (year);
CREATE TABLE sales1 PARTITION OF sales FOR VALUES IN (1);
CREATE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper($1)';
CREATE VIEW shelf AS SELECT author, title FROM books;
INSERT INTO authors VALUES (1), (2); INSERT INTO books VALUES (1, 1, 'one'), (2, 2, 'two'); INSERT INTO sales VALUES (1, 1);`

const (
	titlesSQL = `SELECT title FROM books WHERE author = @x`
	salesSQL  = `SELECT year FROM sales WHERE author = @x`
	retitle   = `UPDATE books SET title = 'new' WHERE id = 1;`
)

// A reader is an instance without a lease, so that each read follows a poll, and no test needs a stopwatch.
type reader struct {
	*testkit.World
	sql    string
	cache  *shelflife.Cache[int, string]
	direct *pgx.Conn
	stored *atomic.Bool // in Redis
}

func newReader(w *testkit.World, sql string) reader {
	w.Helper()
	return newReaderBeside(reader{World: w, sql: sql, direct: w.Connect()})
}

// newReaderBeside starts another instance for the same statement.
func newReaderBeside(r reader) reader {
	r.Helper()
	r.stored = new(atomic.Bool)
	hub, db := openInstance(r.World, r.DialRedis(), shelflife.Options{NearTTL: shelflife.Off, Observe: func(e shelflife.Event) {
		if e.Step == shelflife.StepStore && e.Err == nil || e.Tier == shelflife.Redis {
			r.stored.Store(true)
		}
	}})
	r.cache = shelflife.Define(hub, "answer", pg.One(db, func(ctx context.Context, q pg.Querier, key int) (string, error) {
		return answer(ctx, q, r.sql, key)
	}))
	return r
}

// read checks the answer against the database's.
func (r reader) read(when string) (value string, cached bool) {
	r.Helper()
	item, err := r.cache.Read(r.Context(), 1)
	r.OK(err)
	r.OK(r.direct.DeallocateAll(r.Context())) // A prepared statement would miss some changes of the schema.
	want, err := answer(r.Context(), r.direct, r.sql, 1)
	r.OK(err)
	if item.Value != want {
		r.Fatalf("%s: got %q from %v, want %q", when, item.Value, item.Tier, want)
	}
	return want, item.Tier == shelflife.Near || item.Tier == shelflife.Redis
}

func (r reader) warm(when string) (value string) {
	r.Helper()
	stacktest.Eventually(r.T, "a hit "+when, func() (cached bool) {
		value, cached = r.read(when)
		return cached
	})
	return value
}

// storeInRedis returns an instance that has the answer in memory, and has shared it.
func storeInRedis(w *testkit.World, sql string) (first reader, value string) {
	w.Helper()
	first = newReader(w, sql)
	value = first.warm("at first")
	stacktest.Eventually(w.T, "an entry in Redis", first.stored.Load)
	return first, value
}

// shows checks that a commit reaches an instance that has the old answer in memory, and one that starts
// later and finds it in Redis. The new answer must then be cached.
func shows(w *testkit.World, sql string, commit func()) {
	w.Helper()
	first, before := storeInRedis(w, sql)
	commit()
	if after, _ := newReaderBeside(first).read("on an instance that started later"); after == before {
		w.Fatal("the commit did not change the answer")
	}
	first.warm("after the commit")
}

func newBookshop(t *testing.T, more ...string) *testkit.World {
	t.Helper()
	w := testkit.New(t)
	w.Exec(bookshop + pg.Watch("authors", "books", "sales(author)") + strings.ReplaceAll(strings.Join(more, ";"), "{role}", w.ID))
	return w
}

func TestAnyCommitShows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setup, query, commit string }{
		"TRUNCATE":                {"", titlesSQL, `TRUNCATE authors CASCADE`},
		"TRUNCATE of a partition": {"", salesSQL, `TRUNCATE sales1`},
		"a cascade":               {"", titlesSQL, `DELETE FROM authors WHERE id = 1`},
		"MERGE":                   {"", titlesSQL, `MERGE INTO books USING authors a ON a.id = author WHEN MATCHED THEN DELETE`},
		"many rows":               {"", salesSQL, `INSERT INTO sales SELECT i, 1 FROM generate_series(11000, 1, -1) i`},
		"a savepoint":             {"", titlesSQL, `BEGIN; SAVEPOINT a; DELETE FROM books; ROLLBACK TO a; SAVEPOINT b;` + retitle + `RELEASE b; COMMIT`},
		"a role with few rights":  {`CREATE ROLE {role}; GRANT SELECT, UPDATE ON books TO {role}`, titlesSQL, `SET ROLE {role};` + retitle},
		"a restore's session":     {"", titlesSQL, `SET session_replication_role = replica;` + retitle},
		"a rewrite":               {"", titlesSQL, `DROP VIEW shelf; ALTER TABLE books ALTER title TYPE text USING upper(title)`},
		"triggers off and on":     {"", titlesSQL, `ALTER TABLE books DISABLE TRIGGER USER;` + retitle + `SELECT shelflife_generate('books')`},
		"a replaced view":         {"", `SELECT title FROM shelf WHERE author = @x`, `CREATE OR REPLACE VIEW shelf AS SELECT author, subtitle AS title FROM books`},
		"a replaced function":     {"", `SELECT shout(title) FROM books WHERE id = @x`, `CREATE OR REPLACE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT $1'`},
		"renamed columns":         {"", titlesSQL, `ALTER TABLE books RENAME title TO old; ALTER TABLE books RENAME subtitle TO title`},
		"a watched column gone":   {`ALTER TABLE books DROP author CASCADE`, `SELECT title FROM books WHERE id = @x`, retitle},
		"a renamed label":         {"", `SELECT cover FROM books WHERE id = @x`, `ALTER TYPE cover RENAME VALUE 'soft' TO 'paper'`},
		"a new partition":         {`CREATE TABLE sales2 AS SELECT 1 AS author, 2 AS year`, salesSQL, `ALTER TABLE sales ATTACH PARTITION sales2 FOR VALUES IN (2)`},
		"a dropped partition":     {"", salesSQL, `DROP TABLE sales1`},
		"a new child":             {"", titlesSQL, `CREATE TABLE drafts () INHERITS (books); INSERT INTO drafts VALUES (3, 1, 'draft'); SELECT shelflife_generate('books')`},
		"a swap by rename": {`CREATE TABLE fresh AS SELECT 1 AS author, 'fresh' AS title;` + pg.Watch("fresh(author)"), titlesSQL,
			`ALTER TABLE books RENAME TO old; ALTER TABLE fresh RENAME TO books`},
		"a table made anew":     {"", salesSQL, `DROP TABLE sales; CREATE TABLE sales AS SELECT 1 AS author, 7 AS year;` + pg.Watch("sales(author)")},
		"other columns watched": {"", titlesSQL, pg.Watch("books(id)") + retitle},
		"a changed policy": {`CREATE ROLE {role}; GRANT SELECT ON books TO {role}; ALTER VIEW shelf OWNER TO {role};
			ALTER TABLE books ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON books USING (true)`, `SELECT title FROM shelf WHERE author = @x`, `ALTER POLICY few ON books USING (id > 1)`},
		"a lost unique index": {`CREATE UNIQUE INDEX one_each ON books (title)`, `SELECT a.id FROM books a LEFT JOIN books b USING (title) WHERE a.id = @x`,
			`DROP INDEX one_each; UPDATE books SET title = 'one' WHERE id = 2`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newBookshop(t, c.setup)
			shows(w, c.query, func() { w.Exec(strings.ReplaceAll(c.commit, "{role}", w.ID)) })
		})
	}
}

func TestAnyDriversCommitShows(t *testing.T) {
	t.Parallel()
	w, ctx := newBookshop(t), t.Context()
	shows(w, titlesSQL, func() {
		_, err := w.Connect().CopyFrom(ctx, pgx.Identifier{"books"}, []string{"id", "author", "title"}, pgx.CopyFromRows([][]any{{3, 1, "copied"}}))
		w.OK(err)
	})
	shows(w, titlesSQL, func() {
		w.OK(pgx.BeginFunc(ctx, w.Connect(), func(outer pgx.Tx) error {
			return pgx.BeginFunc(ctx, outer, func(nested pgx.Tx) error {
				_, err := nested.Exec(ctx, retitle)
				return err
			})
		}))
	})
	shows(w, titlesSQL, func() {
		db, err := sql.Open("pgx", w.PrimaryURL)
		w.OK(err)
		_, err = db.ExecContext(ctx, `DELETE FROM books WHERE id = $1`, 3)
		w.OK(errors.Join(err, db.Close()))
	})
}

func TestNothingIsCachedWhileATriggerIsOff(t *testing.T) {
	t.Parallel()
	w := newBookshop(t)
	r := newReader(w, titlesSQL)
	r.warm("at first")
	w.Exec(`ALTER TABLE books DISABLE TRIGGER ALL`)
	for i := range 3 {
		w.Exec(`UPDATE books SET title = $1`, fmt.Sprint(i))
		r.read("with the trigger off")
		newReaderBeside(r).read("on a new instance")
	}
	w.Exec(`ALTER TABLE books ENABLE TRIGGER ALL`) // which a restore's session still skips
	r.read("with the trigger on for most sessions")
	w.Exec(`SET session_replication_role = replica;` + retitle)
	r.read("after a write that fired no trigger")
	w.Exec(pg.Watch("books"))
	r.warm("with the trigger on")
}

func TestWritesShowAfterTheLogsSchemaIsRenamed(t *testing.T) {
	t.Parallel()
	w := newBookshop(t, `ALTER DATABASE {role} SET search_path = public, shop`)
	r := newReader(w, titlesSQL)
	r.warm("at first")
	w.Exec(`ALTER SCHEMA public RENAME TO shop`)
	for i := range 3 {
		w.Exec(`UPDATE shop.books SET title = $1`, fmt.Sprint(i))
		r.read("after the schema was renamed")
	}
	w.Exec(`SET search_path = shop;` + pg.Watch("books"))
	r.warm("once the trigger is made anew")
}

func TestPreparedAndReplicatedCommitsShow(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{NoReplica: true, PostgresSettings: map[string]string{"max_prepared_transactions": "1"}})
	w.Exec(bookshop + pg.Watch("books"))
	w.Exec(`BEGIN;` + retitle + `PREPARE TRANSACTION 'later'`)
	shows(w, titlesSQL, func() { w.Exec(`COMMIT PREPARED 'later'`) })

	source := testkit.On(t, w.Stack)
	source.Exec(bookshop + `CREATE PUBLICATION shop FOR TABLE books`)
	source.Exec(`SELECT pg_create_logical_replication_slot('shop', 'pgoutput')`)
	w.Exec(`CREATE SUBSCRIPTION shop CONNECTION '` + source.PrimaryURL + `' PUBLICATION shop WITH (create_slot = false, copy_data = false)`)
	shows(w, titlesSQL, func() {
		source.Exec(`UPDATE books SET title = 'replicated'`)
		w.Await(`SELECT bool_and(title = 'replicated') FROM books`)
	})
}
