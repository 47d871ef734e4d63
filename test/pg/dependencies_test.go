package pg_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

// Every source of rows has the columns id, a, b, s and v, so that any can stand anywhere in a statement.
// Only b is not watched, and each write gives v a new value. The policy applies through the view's owner.
const randomSchema = `
CREATE SEQUENCE versions;
CREATE TABLE plain (id int PRIMARY KEY, a int, b int, s varchar(9), v bigint DEFAULT nextval('versions'));
CREATE INDEX ON plain (a); CREATE INDEX ON plain (s);
CREATE TABLE other (LIKE plain INCLUDING ALL); ALTER TABLE other ALTER a TYPE bigint, ALTER s TYPE text;
CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (4); CREATE TABLE high PARTITION OF parted DEFAULT;
CREATE TABLE parent (LIKE plain INCLUDING ALL); CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent);
CREATE TABLE guarded (LIKE plain INCLUDING ALL); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON guarded USING (a = 1 OR b IN (SELECT b FROM other WHERE a = 2));
CREATE VIEW allowed AS TABLE guarded;
CREATE VIEW swapped AS SELECT id, b AS a, a AS b, s, v FROM plain;
CREATE VIEW joined AS SELECT p.id, o.a, p.b, o.s, p.v + o.v AS v FROM plain p LEFT JOIN other o USING (id);
CREATE VIEW stacked AS TABLE other UNION ALL TABLE parted;
CREATE ROLE {role}; GRANT SELECT ON guarded, other TO {role}; ALTER VIEW allowed OWNER TO {role};`

var (
	randomTables  = []string{"plain", "other", "parted", "parent", "child", "guarded"}
	randomSources = slices.Concat(randomTables, []string{"plain", "other", "low", "ONLY parent", "allowed", "swapped", "joined", "stacked"})
)

const randomValues = 4 // few, so that writes often meet reads

type generator struct {
	*rand.Rand
	aliases int
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("t", g.aliases)
}

func (g *generator) source(alias string, depth int) string {
	switch n := g.IntN(12); {
	case n < 2 && depth > 0:
		return "(" + g.query(depth-1) + ") " + alias
	case n == 2:
		return g.pick("plain", "other") + " " + alias + " (id, b, a)"
	}
	return g.pick(randomSources...) + " " + alias
}

func (g *generator) condition(alias string, depth int) string {
	column := alias + "." + g.pick("id", "id", "a", "a", "a", "b")
	if depth == 0 || g.IntN(2) == 0 {
		return g.pick(column+" = @x", column+" = @x", "@y = "+column, column+" = ANY (@both)", column+" IN (@x, 2)", column+" = 1", alias+".s = @text",
			g.pick(column+" > @x", column+" IS NULL", column+" = @x + 1", column+" <> ALL (@both)", column+" IS NOT DISTINCT FROM @y", "upper("+alias+".s) = upper(@text)"))
	}
	left, right, inner := g.condition(alias, depth-1), g.condition(alias, depth-1), g.alias()
	from := " FROM " + g.source(inner, 0) + " WHERE " + g.condition(inner, 0)
	return "(" + g.pick(left+" AND "+right, left+" AND "+right, left+" OR "+right, left+" OR "+right, "NOT "+left,
		left+" AND "+g.pick("", "NOT ")+"EXISTS (SELECT"+from+" AND "+inner+".a = "+column+")",
		left+g.pick(" AND ", " OR ")+column+g.pick(" IN", " NOT IN")+" (SELECT a"+from+")",
		column+" = (SELECT max(b)"+from+")") + ")"
}

func (g *generator) query(depth int) string {
	l, r := g.alias(), g.alias()
	from, where := " FROM "+g.source(l, depth), " WHERE "+g.condition(l, 1)
	own := fmt.Sprintf("SELECT %[1]s.id, %[1]s.a, %[1]s.b, %[1]s.s, ", l)
	simple := own + l + ".v" + from + where
	on := l + "." + g.pick("id", "a") + " = " + r + "." + g.pick("id", "a")
	both := own + "coalesce(" + l + ".v, 0) + coalesce(" + r + ".v, 0) AS v" + from
	switch g.IntN(10) {
	case 0, 1, 2:
		return both + g.pick(" ", " LEFT ", " RIGHT ", " FULL ") + "JOIN " + g.source(r, depth) + " ON " + on +
			g.pick("", " AND "+g.condition(r, 0), " AND "+g.condition(l, 0)) + g.pick(where, where, where+" AND "+g.condition(r, 0))
	case 3:
		return both + " LEFT JOIN LATERAL (SELECT max(v) AS v FROM " + g.source(r, 0) + " WHERE " + on + ") " + r + " ON true" + where
	case 4:
		return own + l + ".v" + from + g.pick("", where) + " ORDER BY 5, 1, 2, 3, 4 LIMIT 2"
	case 5:
		return own + "sum(" + l + ".v) OVER (PARTITION BY " + l + ".a)::bigint AS v" + from + g.pick("", where)
	case 6:
		return "(" + simple + g.pick(") UNION (", ") UNION ALL (", ") EXCEPT (") + g.query(0) + ")"
	case 7:
		return "WITH " + r + " AS " + g.pick("", "MATERIALIZED ") + "(" + g.query(0) + ") SELECT * FROM " + r + " WHERE " + g.condition(r, 0)
	}
	return simple
}

func (g *generator) write() string {
	table, id := g.pick(randomTables...), g.IntN(2*randomValues)
	value := func() string { return g.pick("0", "1", "2", "3", "0", "1", "2", "NULL") }
	where := fmt.Sprintf(" WHERE id = %d", id)
	switch g.IntN(8) {
	case 0:
		return "DELETE FROM " + table + where
	case 1, 2:
		return fmt.Sprintf("INSERT INTO %s VALUES (%d, %s, %s, 's' || %s) ON CONFLICT DO NOTHING", table, id, value(), value(), value())
	case 3:
		return fmt.Sprintf("UPDATE %s SET v = DEFAULT, id = %d%s AND NOT EXISTS (SELECT FROM %[1]s WHERE id = %[2]d) AND tableoid <> 'child'::regclass",
			table, g.IntN(2*randomValues), where)
	case 4:
		where = " WHERE b = " + value()
	}
	return "UPDATE " + table + " SET v = DEFAULT, " + g.pick("a = ", "b = ", "s = 's' || ") + value() + where
}

// answer returns a statement's rows in one order.
func answer(ctx context.Context, q pg.Querier, sql string, key int) (string, error) {
	y := (key + 1) % randomValues
	rows, _ := q.Query(ctx, sql, pgx.NamedArgs{"x": key, "y": y, "both": []int{key, y}, "text": fmt.Sprint("s", key)})
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		return fmt.Sprint(values), err
	})
	slices.Sort(lines)
	return strings.Join(lines, ""), err
}

func TestRandomStatementsAreNeverStale(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			checkRandomStatements(t, &generator{Rand: rand.New(rand.NewPCG(seed, 0))})
		})
	}
}

func checkRandomStatements(t *testing.T, g *generator) {
	w, ctx := testkit.New(t), t.Context()
	w.Exec(strings.ReplaceAll(randomSchema, "{role}", w.ID) + pg.Watch(randomTables...))
	for _, table := range randomTables {
		w.Exec("INSERT INTO " + table + " SELECT i, i % 4, i % 3, 's' || i / 2 FROM generate_series(0, 5) i")
	}
	hub, db := openInstance(w, nil, shelflife.Options{})
	conn := w.Connect()

	// Since v changes with each write, one of these has to load only when its answer changes.
	exact := []string{
		"SELECT * FROM plain WHERE id = @x", "SELECT * FROM other WHERE a = ANY (@both)", "SELECT * FROM parted WHERE a = @x OR s = @text",
		"SELECT * FROM parent WHERE s = @text", "SELECT * FROM swapped WHERE b = @x",
	}
	statements := slices.Clone(exact)
	for range 40 {
		statements = append(statements, g.query(1))
	}
	var loads atomic.Int64
	caches := make([]*shelflife.Cache[int, string], len(statements))
	for i, sql := range statements {
		caches[i] = shelflife.Define(hub, fmt.Sprint("statement", i), pg.One(db, func(ctx context.Context, q pg.Querier, key int) (string, error) {
			loads.Add(1)
			return answer(ctx, q, sql, key)
		}))
	}

	previous := map[[2]int]string{}
	var reads, changed, needless int64
	for round := range 40 {
		write := g.write()
		_, err := conn.Exec(ctx, write)
		w.OK(err)
		w.OK(hub.Sync(ctx))
		for i, sql := range statements {
			for key := range randomValues - 1 {
				before := loads.Load()
				got, err := caches[i].Get(ctx, key)
				w.OK(err)
				want, err := answer(ctx, conn, sql, key)
				w.OK(err)
				if got != want {
					t.Fatalf("%s\nwith key %d, after %s\n got %s\nwant %s", sql, key, write, got, want)
				}
				switch {
				case round < 2: // The first analyses tell the polls of new views, which may outdate entries.
				case want != previous[[2]int{i, key}]:
					changed++
				case i < len(exact):
					needless += loads.Load() - before
				}
				previous[[2]int{i, key}] = want
				reads++
			}
		}
	}
	t.Logf("%d reads, %d loads, %d changed answers", reads, loads.Load(), changed)
	if needless > 0 || loads.Load() > reads/3 || changed < 50 {
		t.Errorf("%d needless loads of plain equalities; want none, a load for at most a third of the reads, and 50 changed answers\n%s", needless, hub.Report())
	}
}
