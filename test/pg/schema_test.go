package pg_test

import (
	"net/url"
	"strconv"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

// newService returns a world whose instances connect as a plain role, which has a schema of its own name
// first in its search path, as by default. exec runs as the superuser, with that name for {role}.
func newService(t *testing.T, setup string) (service *testkit.World, exec func(sql string)) {
	t.Helper()
	w := newBookshop(t, `CREATE ROLE {role} LOGIN PASSWORD '{role}'; CREATE ROLE {role}_staff; CREATE ROLE {role}_owner;
		GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC`, setup)
	exec = func(sql string) { w.Exec(strings.ReplaceAll(sql, "{role}", w.ID)) }
	u, err := url.Parse(w.PrimaryURL)
	w.OK(err)
	u.User = url.UserPassword(w.ID, w.ID)
	service = new(*w)
	service.PrimaryURL = u.String()
	return service, exec
}

// Each commit leaves the catalog rows of all that the statement used as they were.
func TestNamesAndRightsShow(t *testing.T) {
	t.Parallel()
	const (
		ownSchema = `CREATE SCHEMA AUTHORIZATION {role};`
		copied    = `AS SELECT 1 AS author, 'copy' AS title;`
		watchCopy = `SELECT shelflife_watch('{role}.books', '{author}');`
		forStaff  = `ALTER TABLE books ENABLE ROW LEVEL SECURITY; CREATE POLICY staff ON books TO {role}_staff USING (true);`
		join      = `GRANT {role}_staff TO {role};`
		shoutSQL  = `SELECT shout(title::varchar) FROM books WHERE id = @x`
		whisper   = ` RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower($1)';`
	)
	for name, c := range map[string]struct{ setup, query, commit string }{
		"a table earlier in the path": {ownSchema, titlesSQL, `CREATE TABLE {role}.books ` + copied + watchCopy},
		"a schema that is new":        {"", titlesSQL, ownSchema + `CREATE TABLE {role}.books ` + copied + watchCopy},
		"a rename into the path":      {ownSchema + `CREATE VIEW {role}.next ` + copied, titlesSQL, `ALTER VIEW {role}.next RENAME TO books`},
		"a schema that becomes usable": {`CREATE SCHEMA {role}; CREATE VIEW {role}.books ` + copied, titlesSQL,
			`GRANT USAGE ON SCHEMA {role} TO {role}`},
		"a closer overload": {"", shoutSQL, `CREATE FUNCTION shout(varchar)` + whisper},
		"an overload of Postgres's own": {"", `SELECT upper(title::varchar) FROM books WHERE id = @x`,
			`CREATE FUNCTION upper(varchar)` + whisper},
		"schemas that swap names": {`CREATE SCHEMA blue; CREATE SCHEMA green; GRANT USAGE ON SCHEMA blue, green TO PUBLIC;
			ALTER FUNCTION shout SET SCHEMA blue; CREATE FUNCTION green.shout(text)` + whisper, `SELECT blue.shout(title) FROM books WHERE id = @x`,
			`ALTER SCHEMA blue RENAME TO old; ALTER SCHEMA green RENAME TO blue`},
		"a type earlier in the path": {ownSchema, `SELECT 'soft'::cover < 'hard' FROM books WHERE id = @x`, `CREATE TYPE {role}.cover AS ENUM ('hard', 'soft')`},
		"a new cast": {`CREATE FUNCTION label(cover) RETURNS text IMMUTABLE LANGUAGE sql AS $$SELECT 'paper'$$`,
			`SELECT cover::text FROM books WHERE id = @x`, `CREATE CAST (cover AS text) WITH FUNCTION label`},
		"a new operator": {`CREATE FUNCTION glue(varchar, varchar) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT $2'`,
			`SELECT title::varchar || subtitle::varchar FROM books WHERE id = @x`, `CREATE OPERATOR || (FUNCTION = glue, LEFTARG = varchar, RIGHTARG = varchar)`},

		"a membership granted": {forStaff, titlesSQL, join},
		"a membership revoked": {forStaff + join, titlesSQL, `REVOKE {role}_staff FROM {role}`},
		"a group's membership": {forStaff + `GRANT {role}_staff TO {role}_owner; GRANT {role}_owner TO {role}`, titlesSQL, `REVOKE {role}_staff FROM {role}_owner`},
		"BYPASSRLS granted":    {forStaff, titlesSQL, `ALTER ROLE {role} BYPASSRLS`},
		"BYPASSRLS revoked":    {forStaff + `ALTER ROLE {role} BYPASSRLS`, titlesSQL, `ALTER ROLE {role} NOBYPASSRLS`},
		"SUPERUSER revoked":    {forStaff + `ALTER ROLE {role} SUPERUSER`, titlesSQL, `ALTER ROLE {role} NOSUPERUSER`},
		"a view's owner's rights": {forStaff + `ALTER VIEW shelf OWNER TO {role}_owner`, `SELECT title FROM shelf WHERE author = @x`,
			`GRANT {role}_staff TO {role}_owner`},
		"a database's owner": {forStaff + `CREATE POLICY own ON books TO pg_database_owner USING (true)`, titlesSQL, `ALTER DATABASE {role} OWNER TO {role}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, exec := newService(t, c.setup)
			shows(w, c.query, func() { exec(c.commit) })
		})
	}
}

// Postgres does not parse a prepared statement again when a new table takes over its name. A load
// that used the old one would read one table, and depend on the other.
func TestLoadsFollowANameToItsNewTable(t *testing.T) {
	t.Parallel()
	w, exec := newService(t, `CREATE SCHEMA AUTHORIZATION {role}`)
	r := newReader(w, titlesSQL)
	r.warm("at first")
	exec(`CREATE TABLE {role}.books AS TABLE books;` + pg.Watch(w.ID+".books(author)"))
	r.warm("with a copy in front")
	exec(`UPDATE {role}.books SET title = 'copy'`)
	r.warm("after a write to the copy")
	exec(`DROP TABLE {role}.books;` + retitle)
	r.warm("with the copy gone")
}

func TestOtherSchemaChangesOutdateNothing(t *testing.T) {
	t.Parallel()
	w, exec := newService(t, "")
	r := newReader(w, `SELECT shout(title) FROM books WHERE author = @x`)
	r.warm("at first")
	exec(`CREATE SCHEMA tenant; CREATE TABLE tenant.books (); CREATE TABLE notes (); CREATE TEMP TABLE books (); CREATE ROLE {role}_guest IN ROLE {role};
		CREATE FUNCTION tenant.shout(text) RETURNS text LANGUAGE sql AS 'SELECT $1'; ALTER TABLE authors ADD name text; ANALYZE public.books`)
	if _, cached := r.read("after changes to other things"); !cached {
		t.Error("the entry was outdated")
	}
}

func TestInstancesShareOnlyWhatTheyWouldLoadAlike(t *testing.T) {
	t.Parallel()
	w, _ := newService(t, `CREATE SCHEMA tenant; GRANT USAGE ON SCHEMA tenant TO PUBLIC; CREATE VIEW tenant.authors AS SELECT 1 AS id, 'tenant' AS name;
		ALTER TABLE books ENABLE ROW LEVEL SECURITY; CREATE POLICY staff ON books TO {role}_staff USING (true); GRANT {role}_staff, {role}_owner TO {role}`)
	for i, c := range []struct {
		setting, query string
		shared         bool
	}{
		{"role=" + w.ID + "_owner", salesSQL, true},
		{"role=" + w.ID + "_owner", titlesSQL, false},
		{"search_path=tenant,public", `SELECT * FROM authors WHERE id = @x`, false},
		{"timezone=Asia/Tokyo", `SELECT to_timestamp(id)::text FROM authors WHERE id = @x`, false},
	} {
		usual := *w
		usual.ID += strconv.Itoa(i) // a prefix of its own
		other := usual
		other.PrimaryURL += "&" + c.setting
		storeInRedis(&usual, c.query)
		r := newReader(&other, c.query)
		if _, cached := r.read("with " + c.setting); cached != c.shared {
			t.Errorf("with %s, a hit of %s is %v", c.setting, c.query, cached)
		}
		r.warm("with " + c.setting)
	}
}

// Some teams switch row-level security on for every table. A poll that saw an empty log would outdate nothing.
func TestALogThatAPolicyHidesIsAnError(t *testing.T) {
	t.Parallel()
	w, exec := newService(t, "")
	r := newReader(w, titlesSQL)
	r.warm("at first")
	exec(`ALTER TABLE shelflife_log ENABLE ROW LEVEL SECURITY;` + retitle)
	if got, err := r.cache.Get(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "affected by row-level security") {
		t.Errorf("got %q and %v, want an error that names the cause", got, err)
	}
}
