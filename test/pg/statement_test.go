package pg_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/statement"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

const schema = `
CREATE TYPE mood AS ENUM ('calm', 'wild');
CREATE DOMAIN code AS text;
CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE authors (id bigint PRIMARY KEY, name text);
CREATE TABLE books (id int PRIMARY KEY, author bigint, slug varchar(40) UNIQUE, title text, added timestamptz);
CREATE INDEX ON books (author);
CREATE TABLE kinds (u uuid, d date, b bool, m mood, c char(3), y bytea, o code);
CREATE TABLE parts (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF parts FOR VALUES FROM (10) TO (20);
CREATE TABLE logins (id int PRIMARY KEY, email text COLLATE ci);
CREATE VIEW shelf AS SELECT id AS book, title FROM books;
CREATE VIEW all_parts AS TABLE parts;
CREATE FUNCTION inner_fold(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower($1)';
CREATE FUNCTION fold(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT inner_fold($1)';
`

type database struct {
	*testkit.World
	conn *pgx.Conn
}

func newDatabase(t *testing.T, more string) database {
	t.Helper()
	w := testkit.New(t)
	w.Exec(schema + pg.Watch("authors", "books", "kinds(u, d, b, m, c, y, o)", "parts", "logins") + more)
	return database{w, w.Connect()}
}

func (d database) analyse(sql string) *statement.Analysis {
	d.Helper()
	a, err := statement.Analyse(d.Context(), d.conn, sql)
	d.OK(err)
	return a
}

// rows prints what a call depends on, with * for a whole table.
func rows(a *statement.Analysis, args ...any) string {
	var all []string
	for _, table := range a.Tables {
		for _, r := range table.Rows(args) {
			name := strings.TrimPrefix(table.Name, "public.")
			switch whole := changes.Table(table.Name); r.Dependency {
			case whole.Some():
				all = append(all, name+".*")
			case whole.Of(r.Column, r.Text):
				all = append(all, fmt.Sprintf("%s.%s=%s", name, r.Column, r.Text))
			}
		}
	}
	return strings.Join(all, " ") + a.Volatile + a.Uncached
}

func TestWhatNarrows(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, "")
	for sql, want := range map[string]string{
		`SELECT 1`: "",
		`/* $9 /* ' */ */ SELECT '$3', $a$ $4 $a$, E'\'' FROM books WHERE id = $1; -- '`:   "books.id=1",
		`SELECT * FROM books WHERE $1 = slug`:                                              "books.slug=1",
		`SELECT * FROM books WHERE author = $1 AND id = $2`:                                "books.id=2",
		`SELECT * FROM books WHERE id = $1 OR author = $2`:                                 "books.author=2 books.id=1",
		`SELECT * FROM books WHERE slug IN ($1, $2, 'it''s')`:                              "books.slug=1 books.slug=2 books.slug=it's",
		`SELECT * FROM books WHERE id IN (-5, 6) OR id = 7`:                                "books.id=-5 books.id=6 books.id=7",
		`SELECT * FROM books WHERE id::bigint = $1::int`:                                   "books.id=1",
		`SELECT max(id) FROM books WHERE author = $1`:                                      "books.author=1",
		`SELECT * FROM books WHERE slug = $1 ORDER BY title COLLATE "und-x-icu" LIMIT 3`:   "books.slug=1",
		`SELECT * FROM shelf WHERE book = $1`:                                              "books.id=1",
		`SELECT * FROM kinds WHERE m = 'calm' OR o = $1`:                                   "kinds.m=calm kinds.o=1",
		`SELECT to_char(added, 'YYYY'), json_agg(b) FROM books b WHERE id = $1 GROUP BY 1`: "books.id=1",
		`SELECT * FROM parts WHERE id = $1`:                                                "parts.id=1",
		`SELECT * FROM low WHERE id = $1`:                                                  "parts.id=1",
		`SELECT * FROM books b JOIN authors a ON a.id = b.author WHERE a.id = $1`:          "authors.id=1 books.author=1",
		`SELECT * FROM books b JOIN authors a ON a.id = b.author WHERE b.id = $1`:          "authors.* books.id=1",

		`SELECT * FROM books WHERE id = $1 OR title = $2`:                                                        "books.*",
		`SELECT * FROM books WHERE NOT id = $1`:                                                                  "books.*",
		`SELECT * FROM books WHERE (id = $1) IS NOT TRUE`:                                                        "books.*",
		`SELECT * FROM books WHERE id = $1 + 1`:                                                                  "books.*",
		`SELECT * FROM books WHERE id = ALL (ARRAY[$1::int])`:                                                    "books.*",
		`SELECT * FROM books WHERE id::text = $1`:                                                                "books.*",
		`SELECT * FROM books WHERE id = $1::numeric`:                                                             "books.*",
		`SELECT * FROM books WHERE slug = $1::varchar(3)`:                                                        "books.*",
		`SELECT * FROM books WHERE slug = $1::bpchar`:                                                            "books.*",
		`SELECT * FROM books WHERE slug = $1 COLLATE ci`:                                                         "books.*",
		`SELECT * FROM books, logins WHERE slug = email AND email = $1`:                                          "books.* logins.*",
		`SELECT * FROM books b (author, id) WHERE id = $1`:                                                       "books.*",
		`SELECT * FROM parts p (n, id) WHERE id = $1`:                                                            "parts.*",
		`SELECT * FROM all_parts WHERE id = $1`:                                                                  "parts.*",
		`SELECT * FROM (SELECT * FROM books LIMIT 5) b WHERE id = $1`:                                            "books.*",
		`SELECT * FROM books a, books b WHERE a.id = $1`:                                                         "books.*",
		`SELECT n FROM low WHERE id = $1 UNION SELECT n FROM parts WHERE id > $2`:                                "parts.*",
		`SELECT (SELECT $1::int + 1), title FROM books WHERE id = (SELECT $1::int + 2)`:                          "books.*",
		`SELECT (SELECT 1 FROM authors WHERE b.id = $1) FROM books b`:                                            "authors.* books.*",
		`SELECT * FROM (VALUES (1), ((SELECT count(*) FROM books))) v, books WHERE id = $1`:                      "books.*",
		`SELECT * FROM books a, LATERAL (VALUES (1), ((SELECT 1 FROM books WHERE id > a.id))) v WHERE a.id = $1`: "books.*",
	} {
		if got := rows(d.analyse(sql), "1", "2"); got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

type (
	bookID int
	slug   string
	level  int
)

func (level) String() string { return "high" }

func TestArgumentsAreReadAsPostgresReadsThem(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, "")
	const id = "0a000000-0000-0000-0000-000000000000"
	berlin := time.FixedZone("Berlin", 3600)
	for from, calls := range map[string]map[string][]any{
		"books WHERE id = $1": {
			"books.id=7": {7, int64(7), uint8(7), new(7), bookID(7), level(7), " +07 ", pgtype.Int4{Int32: 7, Valid: true}, sql.NullInt64{Int64: 7, Valid: true}},
			"":           {nil, (*int)(nil), pgtype.Int4{}},
			"books.*":    {"seven", struct{}{}},
		},
		"books WHERE id = ANY ($1)": {
			"books.id=7 books.id=8": {[]int{8, 7}, []bookID{7, 8, 7}, []*int{new(7), nil, new(8)}, []string{"7", "08"}, "{7, 8}", []any{7, 8}},
			"":                      {[]int{}, []int(nil)},
			"books.*":               {"[1:2]={7,8}"},
		},
		"books WHERE slug = $1":       {"books.slug= é": {" é", slug(" é"), new(" é"), pgtype.Text{String: " é", Valid: true}}, "books.slug=": {""}},
		"books WHERE slug = ANY ($1)": {`books.slug= books.slug= a,"\ books.slug=NULL books.slug=b c`: {[]string{"", ` a,"\`, "NULL", "b c"}, `{"", " a,\"\\", "NULL" , null, b c }`}},
		"kinds WHERE u = $1":          {"kinds.u=" + id: {id, "{0A000000000000000000000000000000}", [16]byte{10}, pgtype.UUID{Bytes: [16]byte{10}, Valid: true}}},
		"kinds WHERE u = ANY ($1)":    {"kinds.u=" + id: {[]string{id}, [][16]byte{{10}}, []pgtype.UUID{{Bytes: [16]byte{10}, Valid: true}}}},
		"kinds WHERE d = $1": {
			"kinds.d=2024-02-01T00:00:00Z":                              {"2024-02-01", time.Date(2024, 2, 1, 9, 0, 0, 0, berlin)},
			"kinds.d=2024-01-31T00:00:00Z kinds.d=2024-02-01T00:00:00Z": {time.Date(2024, 2, 1, 0, 0, 0, 0, berlin)},
			"kinds.*": {"1/2/2024", "2024-02-01 BC", "infinity"},
		},
		"kinds WHERE b = $1":       {"kinds.b=true": {true, "t"}},
		"kinds WHERE m = $1":       {"kinds.m=calm": {"calm", slug("calm")}},
		"kinds WHERE m = ANY ($1)": {"kinds.m=calm": {[]slug{"calm"}}},
		"kinds WHERE c = $1":       {"kinds.c=a": {"a", "a  "}},
		"kinds WHERE y = $1":       {"kinds.y=61": {[]byte("a"), "a"}},
	} {
		a := d.analyse("SELECT * FROM " + from)
		for want, args := range calls {
			for _, arg := range args {
				if got := rows(a, arg); got != want {
					t.Errorf("%s with %#v: got %q, want %q", from, arg, got, want)
				}
			}
		}
	}

	d.Exec(`INSERT INTO kinds VALUES ($1, '2024-02-01', true, 'calm', 'a', 'a', 'x')`, id)
	for column, arg := range map[string]string{"u": id, "d": "2024-02-01", "b": "t", "m": "calm", "c": "a ", "y": "a", "o": "x"} {
		found := d.analyse("SELECT * FROM kinds WHERE " + column + " = $1").Tables[0].Rows([]any{arg})[0]
		if found.Column != column || !testkit.Query[bool](d.World, `SELECT EXISTS (SELECT FROM shelflife_log WHERE $1 = ANY (dependencies))`, int64(found.Dependency)) {
			t.Errorf("the trigger did not log %+v", found)
		}
	}
}

func TestWhatIsVolatile(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, `
		CREATE SEQUENCE serials;
		CREATE FOREIGN DATA WRAPPER nothing;
		CREATE VIEW recent AS SELECT * FROM books LIMIT extract(second FROM now());
		CREATE FUNCTION sold(books) RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
		CREATE FUNCTION lucky(int, int) RETURNS int LANGUAGE sql AS 'SELECT 4';
		CREATE FUNCTION since(t timestamptz DEFAULT now()) RETURNS timestamptz IMMUTABLE LANGUAGE sql AS 'SELECT t';
		CREATE OPERATOR <#> (FUNCTION = lucky, LEFTARG = int, RIGHTARG = int);
		CREATE AGGREGATE luck(int) (SFUNC = lucky, STYPE = int);
		ALTER TABLE authors ENABLE ROW LEVEL SECURITY;
		CREATE POLICY own ON authors USING (name = current_setting('app.name'));`)
	d.Exec(`CREATE ROLE ` + d.ID + `; GRANT SELECT ON authors TO ` + d.ID)
	for sql, want := range map[string]string{
		`SELECT * FROM books WHERE added > NOW()`:              "now()",
		`SELECT * FROM books WHERE added > 'Today'::timestamp`: "'Today'",
		`SELECT * FROM books LIMIT random() * 9`:               "random()",
		`VALUES (1), (pg_catalog."random" ())`:                 "random()",
		`SELECT current_user`:                                  "current_user",
		`SELECT CURRENT_DATE`:                                  "current_date",
		`SELECT * FROM books TABLESAMPLE SYSTEM (5)`:           "tablesample",
		`SELECT xmax FROM books`:                               "xmax",
		`SELECT last_value FROM serials`:                       "sequence public.serials",
		`SELECT relname FROM pg_class`:                         "pg_catalog.pg_class",
		`SELECT * FROM recent`:                                 "now()",
		`SELECT b.sold FROM books b`:                           "sold()",
		`SELECT 1 <#> 2`:                                       "lucky()",
		`SELECT luck(id) FROM books`:                           "lucky()",
		`SELECT since()`:                                       "since()",
	} {
		if a := d.analyse(sql); !strings.Contains(a.Volatile, want) || a.Uncached != "" {
			t.Errorf("%s: got %+v, want it volatile for %s", sql, a, want)
		}
	}

	if a := d.analyse(`SELECT * FROM books WHERE added > $1 AND title = $2`); a.VolatileWith([]any{"now", ""}) == "" || a.VolatileWith([]any{time.Now(), "now"}) != "" {
		t.Error(`only the argument "now" for a time is volatile`)
	}
	if a := d.analyse(`TABLE authors`); a.Volatile != "" {
		t.Errorf("the owner is under no policy, but got %s", a.Volatile)
	}
	_, err := d.conn.Exec(t.Context(), `SET app.name = ann; SET ROLE `+d.ID)
	d.OK(err)
	if a := d.analyse(`TABLE authors`); !strings.Contains(a.Volatile, "current_setting") || !a.RoleBound || a.Uncached != "" {
		t.Errorf("under a policy, got %+v", a)
	}
}

func TestWhatIsUncached(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, `CREATE TABLE "New one" (id int); CREATE MATERIALIZED VIEW frozen AS TABLE books;
		CREATE TABLE guests () INHERITS (logins); ALTER TABLE kinds ENABLE TRIGGER ALL; ALTER TABLE high DISABLE TRIGGER ALL`)
	for sql, want := range map[string]string{
		``:                               "not a SELECT",
		`SET search_path = ''`:           "not a SELECT",
		`DELETE FROM books RETURNING id`: "not a SELECT",
		`SELECT 1; DROP TABLE books`:     "multiple commands",
		`SELECT * FROM boks`:             "does not exist",
		`SELECT 1/0`:                     "division by zero",
		`SELECT * INTO copy FROM books`:  "writes",
		`SELECT * FROM books FOR SHARE`:  "locks",
		`WITH gone AS (DELETE FROM books RETURNING id) TABLE gone`: "writes",
		`TABLE frozen`:    "materialized view",
		`TABLE "New one"`: `pg.Watch("public.\"New one\"")`,
		`TABLE logins`:    "public.guests is missing",
		`TABLE kinds`:     "public.kinds is missing",
		`TABLE parts`:     "public.high is missing",
	} {
		a := d.analyse(sql)
		if !strings.Contains(a.Uncached, want) {
			t.Errorf("%s: got %q, want %s", sql, a.Uncached, want)
		}
		if _, cure, ok := strings.Cut(a.Uncached, " SELECT shelflife_"); ok {
			d.Exec("SELECT shelflife_" + cure)
			if a := d.analyse(sql); a.Uncached != "" {
				t.Errorf("%s: after its cure, got %s", sql, a.Uncached)
			}
		}
	}
	var left int
	d.OK(d.conn.QueryRow(t.Context(), `SELECT count(*) FROM pg_prepared_statements WHERE from_sql`).Scan(&left))
	if left != 0 || d.conn.PgConn().TxStatus() != 'I' {
		t.Errorf("left %d statements in the session, or a transaction", left)
	}
}

func TestObjectsAreAllThatCanBeAltered(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, pg.Trigger{Table: "books", Keyspace: "shelf"}.SQL())
	a := d.analyse(`SELECT fold('A'), 'calm'::mood::text, title FROM shelf, low`)
	var got []string
	for _, o := range a.Objects {
		if o.OID == 0 {
			got = append(got, o.Schema+"/"+o.Name)
			continue
		}
		name := testkit.Query[string](d.World, `SELECT max((pg_identify_object(catalog, $1, 0)).identity) FROM unnest('{pg_class,pg_proc,pg_type,pg_authid}'::regclass[]) catalog`, o.OID)
		got = append(got, strings.TrimPrefix(name, "public."))
		if isPart := slices.Contains([]string{"public.parts", "public.low", "public.high"}, name); isPart != (o.Whole == changes.Table("public.parts")) {
			t.Errorf("%s has the wrong Whole", name)
		}
	}
	role := testkit.Query[string](d.World, `SELECT current_user::text`)
	want := []string{"books", "fold(pg_catalog.text)", "high", "inner_fold(pg_catalog.text)", "low", "mood", "parts", "shelf", role}
	for _, name := range []string{"books", "fold", "inner_fold", "low", "lower", "mood", "shelf"} {
		want = append(want, role+"/"+name, "public/"+name)
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if feeds := a.Tables[0].Feeds; !slices.Equal(feeds, []changes.Dependency{changes.Keyspace("shelf")}) {
		t.Errorf("books feeds %x", feeds)
	}
}

func TestALockedTableIsAnErrorAndNoVerdict(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, "")
	_, err := d.Connect().Exec(t.Context(), `BEGIN; LOCK books`)
	d.OK(err)
	_, err = d.conn.Exec(t.Context(), `SET lock_timeout = 1`)
	d.OK(err)
	if a, err := statement.Analyse(t.Context(), d.conn, `TABLE books`); err == nil || d.conn.PgConn().TxStatus() != 'I' {
		t.Errorf("got %+v and %v, want an error and an idle connection", a, err)
	}
}
