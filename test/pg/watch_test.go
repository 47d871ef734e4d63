package pg_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

// A logWriter writes on one connection, whose triggers keep their plans, and checks what they log.
type logWriter struct {
	*testkit.World
	conn *pgx.Conn
}

func newLogWriter(t *testing.T, schema string) logWriter {
	t.Helper()
	w := testkit.New(t)
	w.Exec(schema)
	return logWriter{w, w.Connect()}
}

func (w logWriter) logs(sql string, want ...changes.Dependency) {
	w.Helper()
	for _, sql := range []string{`DELETE FROM shelflife_log`, sql} {
		_, err := w.conn.Exec(w.Context(), sql)
		w.OK(err)
	}
	var logged []int64
	w.OK(w.conn.QueryRow(w.Context(), `SELECT ARRAY(SELECT unnest(dependencies) FROM shelflife_log)`).Scan(&logged))
	got := map[changes.Dependency]bool{}
	for _, d := range logged {
		got[changes.Dependency(d)] = true
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(maps.Keys(got)), want) {
		w.Errorf("%s\nlogged %x\n  want %x", sql, slices.Sorted(maps.Keys(got)), want)
	}
}

func TestWatchLogsOldAndNewValues(t *testing.T) {
	t.Parallel()
	w := newLogWriter(t, `CREATE TABLE books (id int PRIMARY KEY, isbn text UNIQUE, price numeric UNIQUE, title text);
		CREATE SCHEMA "a shop"; CREATE TABLE "a shop"."It's.Odd\" ("a,b" int, "$$%s" text); CREATE TABLE notes (id int PRIMARY KEY);`+
		pg.Watch("books", ` a shop."It's.Odd\" ( "a,b", $$%s ) `, "notes()"))
	books, odd := changes.Table("public.books"), changes.Table(`a shop.It's.Odd\`)

	w.logs(`INSERT INTO books VALUES (1, 'é', 5)`, books.Some(), books.Of("id", "1"), books.Of("isbn", "é"))
	w.logs(`UPDATE books SET isbn = 'b'`, books.Some(), books.Of("id", "1"), books.Of("isbn", "é"), books.Of("isbn", "b"))
	w.logs(`UPDATE books SET isbn = NULL`, books.Some(), books.Of("id", "1"), books.Of("isbn", "b"))
	w.logs(`BEGIN; DELETE FROM books; ROLLBACK`)
	w.logs(`SET LOCAL session_replication_role = replica; DELETE FROM books`, books.Some(), books.Of("id", "1"))
	w.logs(`INSERT INTO "a shop"."It's.Odd\" VALUES (-1, '')`, odd.Some(), odd.Of("a,b", "-1"), odd.Of("$$%s", ""))
	w.logs(`INSERT INTO notes VALUES (1)`, changes.Table("public.notes").Some())
}

func TestWatchAgainChangesNothing(t *testing.T) {
	t.Parallel()
	install := pg.Watch("books") + pg.Trigger{Table: "books", Keyspace: "parity", Key: []string{"(id % 2)"}}.SQL()
	w := newLogWriter(t, `CREATE TABLE books (id int PRIMARY KEY);`+install)
	const version = `SELECT xmin::text FROM pg_trigger WHERE tgrelid = 'books'::regclass`
	before := testkit.Query[string](w.World, version)
	w.logs(install)
	if testkit.Query[string](w.World, version) != before {
		t.Error("the trigger was replaced")
	}
	w.Exec(`ALTER TABLE books DISABLE TRIGGER ALL;` + install)
	books := changes.Table("public.books")
	w.logs(`INSERT INTO books VALUES (3)`, books.Some(), books.Of("id", "3"), changes.Keyspace("parity").Of("1"))
	w.Exec(`SELECT shelflife_unwatch('books')`)
	w.logs(`DELETE FROM books`)
}

func TestWatchLogsChildrenUnderTheirRoot(t *testing.T) {
	t.Parallel()
	w := newLogWriter(t, `CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
		CREATE TABLE parent (id int); CREATE TABLE child (extra text) INHERITS (parent);`+pg.Watch("low", "parent(id)")+
		`CREATE TABLE high PARTITION OF parts DEFAULT; SET session_replication_role = replica`)
	parts, parent := changes.Table("public.parts"), changes.Table("public.parent")
	w.logs(`INSERT INTO low VALUES (1)`, parts.Some(), parts.Of("id", "1"))
	w.logs(`SET LOCAL session_replication_role = replica; UPDATE parts SET id = 11`, parts.Some(), parts.Of("id", "1"), parts.Of("id", "11"))
	w.logs(`INSERT INTO child VALUES (2)`, parent.Some(), parent.Of("id", "2"))
	w.Exec(pg.Watch("parts()"))
	w.logs(`DELETE FROM high`, parts.Some())
}

func TestTriggerLogsKeysOnlyWhenTheyMatter(t *testing.T) {
	t.Parallel()
	listed := []string{"(CASE WHEN active THEN folded(category) END)"}
	w := newLogWriter(t, `CREATE TABLE items (category text, active bool, price int, extras json, stock int);
		CREATE FUNCTION folded(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower($1)';`+
		pg.Trigger{Table: "items", Keyspace: "members", Key: listed}.SQL()+
		pg.Trigger{Table: "items", Keyspace: "prices", Key: listed, Watch: []string{"price", "extras"}}.SQL()+
		pg.Trigger{Table: "public.items", Keyspace: `the "menu's" \ $$`}.SQL())
	some, menu := changes.Table("public.items").Some(), changes.Keyspace(`the "menu's" \ $$`).Of()
	members, prices := changes.Keyspace("members"), changes.Keyspace("prices")

	w.logs(`INSERT INTO items VALUES ('Tea', true, 1, '{}', 1)`, some, menu, members.Of("tea"), prices.Of("tea"))
	w.logs(`UPDATE items SET stock = 2, category = 'TEA'`, some)
	w.logs(`UPDATE items SET extras = '[]'`, some, prices.Of("tea"))
	w.logs(`UPDATE items SET category = 'Pots'`, some, members.Of("tea"), prices.Of("tea"), members.Of("pots"), prices.Of("pots"))
	w.logs(`UPDATE items SET active = false`, some, members.Of("pots"), prices.Of("pots"))
	w.logs(`UPDATE items SET price = 2`, some)
	w.logs(`DELETE FROM items`, some, menu)
}

func TestTriggerSpellsKeysAsGoDoes(t *testing.T) {
	t.Parallel()
	w := newLogWriter(t, `CREATE TABLE events (n bigint, b bool, u uuid, d date, ts timestamp, tz timestamptz);`+
		pg.Trigger{Table: "events", Keyspace: "event", Key: []string{"n", "b", "u", "d", "ts", "tz"}}.SQL())
	w.logs(`SET DateStyle = German; SET TimeZone = 'Asia/Tokyo';
		INSERT INTO events VALUES (-7, true, 'A0EEBC999C0B4EF8BB6D6BB9BD380A11', '2024-02-01', '2024-02-01 10:20:30', '2024-02-01 00:00:00.25'), (1, NULL, NULL, NULL, NULL, NULL)`,
		changes.Table("public.events").Some(), changes.Keyspace("event").Of(
			"-7", "true", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "2024-02-01T00:00:00Z", "2024-02-01T10:20:30Z", "2024-01-31T15:00:00.25Z"))
}

func TestLargeTransactionLogsTheWholeTableOnce(t *testing.T) {
	t.Parallel()
	w := newLogWriter(t, `CREATE TABLE books (id int);`+pg.Watch("books(id)")+pg.Trigger{Table: "books", Keyspace: "all"}.SQL())
	books, all := changes.Table("public.books"), changes.Keyspace("all")
	const many = `INSERT INTO books SELECT generate_series(1, 10001);`

	w.logs(many+`INSERT INTO books VALUES (0)`, books, all)
	if rows := testkit.Query[int](w.World, `SELECT count(*) FROM shelflife_log`); rows != 1 {
		t.Errorf("logged %d rows, want 1", rows)
	}
	w.logs(`BEGIN; SAVEPOINT s;`+many+`ROLLBACK TO s; INSERT INTO books VALUES (0); COMMIT`, books.Some(), books.Of("id", "0"), all.Of())
}

func TestTriggerNeverFailsAWrite(t *testing.T) {
	t.Parallel()
	w := newLogWriter(t, `CREATE TABLE books (id int);`+pg.Watch("books(id)"))
	books := changes.Table("public.books")
	w.Exec(`CREATE ROLE ` + w.ID + `; GRANT INSERT ON books TO ` + w.ID)

	w.logs(`SET LOCAL ROLE `+w.ID+`; SET LOCAL search_path = ''; INSERT INTO public.books VALUES (1)`, books.Some(), books.Of("id", "1"))
	w.logs(`ALTER TABLE books ALTER id TYPE numeric; INSERT INTO books VALUES (2)`, books)
	w.logs(`ALTER TABLE books RENAME id TO n; DELETE FROM books`, books)
	w.Exec(`DROP TABLE shelflife_log CASCADE`)
	_, err := w.conn.Exec(t.Context(), `INSERT INTO books VALUES (3)`)
	w.OK(err)
}

func TestRenamedTypeOfAKeyFailsNoWrite(t *testing.T) {
	t.Parallel()
	w := newLogWriter(t, `CREATE TYPE status AS ENUM ('new'); CREATE TABLE books (status status);`+
		pg.Trigger{Table: "books", Keyspace: "status", Key: []string{"status"}}.SQL())
	books, status := changes.Table("public.books"), changes.Keyspace("status")
	w.logs(`INSERT INTO books VALUES ('new')`, books.Some(), status.Of("new"))
	w.Exec(`ALTER TYPE status RENAME TO state`)
	w.conn = w.Connect() // which has yet to compile the trigger
	w.logs(`DELETE FROM books`, books, status)
}

func TestOnlyTheOwnerMayPutTheTriggerOnATable(t *testing.T) {
	t.Parallel()
	w := newLogWriter(t, `CREATE TABLE books (id int);`+pg.Watch("books"))
	w.Exec(`CREATE ROLE ` + w.ID)
	if testkit.Query[bool](w.World, `SELECT has_function_privilege($1::text, name || '()', 'EXECUTE') FROM shelflife_watched WHERE relation = 'books'::regclass`, w.ID) {
		t.Error("any role may run the trigger's function")
	}
}

func TestWatchNamesWhatItRefuses(t *testing.T) {
	t.Parallel()
	w := newLogWriter(t, `CREATE TABLE books (id int, price numeric); CREATE VIEW shelf AS TABLE books`)
	for want, sql := range map[string]string{
		`no table "boks"`:                       pg.Watch("boks"),
		`no table "books'); DROP TABLE books;"`: pg.Watch("books'); DROP TABLE books;"),
		"shelf is not an ordinary table":        pg.Watch("shelf"),
		"has no stored column isbn":             pg.Watch("books(isbn)"),
		"column price of books cannot":          pg.Watch("books(price)"),
		"has no stored column title":            pg.Trigger{Table: "books", Keyspace: "k", Watch: []string{"title"}}.SQL(),
		`column "author" does not exist`:        pg.Trigger{Table: "books", Keyspace: "k", Key: []string{"(lower(author))"}}.SQL(),
	} {
		if _, err := w.conn.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
