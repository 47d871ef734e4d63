package product_test

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/migrations"
	"example.com/shelflife/pg"
)

func TestRawSQLKeepsVersionsIDsAndSearchRight(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	search := func(text string) []product.Product {
		found, _ := c.list(t, product.Query{Search: text})
		return found
	}

	c.exec(t, `INSERT INTO products (sku, name, price_minor, currency) VALUES ('A', 'apple', 1, 'USD')`)
	before := search("apple")[0]
	if before.Version != 1 || !before.Active || string(before.Attributes) != "{}" {
		t.Errorf("a plain INSERT gave %+v", before)
	}

	c.exec(t, `UPDATE products SET name = 'pear', version = 1, updated_at = '2001-01-01'`)
	if after := search("pear")[0]; after.Version != 2 || !after.UpdatedAt.After(before.UpdatedAt) || search("apple") != nil {
		t.Errorf("an UPDATE gave %+v", after)
	}

	conn, err := c.db.Primary.Acquire(t.Context())
	stacktest.OK(t, err)
	defer conn.Release()
	_, err = conn.Conn().PgConn().CopyFrom(t.Context(), strings.NewReader("2,B,plum,1,USD\n50,C,plum,1,USD\n"),
		`COPY products (id, sku, name, price_minor, currency) FROM STDIN CSV`)
	stacktest.OK(t, err)
	if id := c.create(t, "D", "plum"); id != 51 || len(search("plum")) != 3 {
		t.Errorf("after a COPY up to id 50, the next id is %d, and a search finds %v", id, ids(search("plum")))
	}

	c.exec(t, `DELETE FROM products WHERE id = 2`)
	if n := c.number(t, `SELECT count(*) FROM product_search`); n != 3 {
		t.Errorf("after a DELETE, %d products are searchable, want 3", n)
	}

	c.exec(t, `TRUNCATE products RESTART IDENTITY`)
	if id := c.create(t, "E", "fig"); id != 52 || c.number(t, `SELECT count(*) FROM product_search`) != 1 {
		t.Errorf("after a TRUNCATE, the next id is %d, want 52 and nothing else searchable", id)
	}
}

func TestRawSQLNeedsRightsOnProductsOnly(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	clerk := c.ID + "_clerk"
	c.Exec(`
		CREATE ROLE ` + clerk + `; GRANT ALL ON products TO ` + clerk + `; SET ROLE ` + clerk + `;
		CREATE TEMPORARY TABLE product_search (id bigint, name text, sku text); -- must not be mistaken for the real one
		TRUNCATE products;
		INSERT INTO products (sku, name, price_minor, currency) VALUES ('A', 'apple', 1, 'USD');
		UPDATE products SET name = 'pear'`)
	if found, _ := c.list(t, product.Query{Search: "pear"}); len(found) != 1 {
		t.Errorf("a search finds %d products, want 1", len(found))
	}
}

func TestConstraintsRefuseWhatTheAPICannotServe(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	c.create(t, "A", "a")
	for _, change := range []string{
		`sku = ''`, `sku = ' A'`, `name = ' '`, `name = repeat('x', 1001)`, `description = NULL`,
		`price_minor = -1`, `price_minor = 9007199254740992`, `currency = 'usd'`, `stock = -1`,
		`stock = -1, stock_policy = 'uncounted'`, `stock_policy = ''`, `compare_at_minor = -1`, `images = array_fill('a'::text, ARRAY[251])`,
		`images = '{NULL}'`, `attributes = '[]'`, `attributes = 'null'`, `created_at = 'infinity'`, `id = DEFAULT`,
	} {
		if _, err := c.db.Primary.Exec(t.Context(), `UPDATE products SET `+change); !strings.HasPrefix(postgres.Code(err), "23") {
			t.Errorf("SET %s: got %v, want a constraint violation", change, err)
		}
	}
}

func TestOddAttributesFromRawSQLAreServedAndPatched(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	id := c.create(t, "A", "a")
	c.exec(t, `UPDATE products SET attributes = ' { "a": 1, "a": 2, "b": "\ud800" }'`)
	if got, want := string(c.get(t, id).Attributes), `{"a":1,"a":2,"b":"\ud800"}`; got != want {
		t.Errorf("read %s, want %s", got, want)
	}
	_, err := c.Patch(t.Context(), id, product.Input{Attributes: jsontext.Value(`{"a":null}`)}, nil)
	stacktest.OK(t, err)
	if got, want := string(c.get(t, id).Attributes), `{"b":"\ud800"}`; got != want {
		t.Errorf("patched to %s, want %s", got, want)
	}
}

func TestEverySourceGivesTheSameBytes(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	in := input("A", "<b>Salt & pepper</b> \u2028 x")
	in.Images = &[]string{`a "b", {c}`, "NULL"}
	in.Attributes = jsontext.Value(`{"z":9007199254740993,"a":[1.0,1e2,1e999999,-0],"<":"\u00e9&"}`)
	written, err := c.Create(t.Context(), in, "")
	stacktest.OK(t, err)
	if !bytes.Contains(written.Data, in.Attributes) || !bytes.Contains(written.Data, []byte(*in.Name)) {
		t.Errorf("not as sent: %s", written.Data)
	}

	stacktest.OK(t, stacktest.Shared(t).CatchUp(t.Context()))
	for source, route := range map[pg.Source]pg.Route{pg.Primary: c.db.OnPrimary, pg.Unverified: c.db.OnReplica} {
		stacktest.Eventually(t, "an answer from "+string(source), func() bool {
			rows, err := c.store.Loader(route)(t.Context(), []string{"404", product.Key(written.ID)})
			stacktest.OK(t, err)
			if rows[0].Found() || !bytes.Equal(rows[1].Data, written.Data) {
				t.Fatalf("%s gave %+v, want no product and then %s", source, rows, written.Data)
			}
			return rows[0].Source == string(source) && rows[1].Source == string(source)
		})
	}
}

func TestMigrationsGoDownAndUpAgain(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	downs, err := fs.Glob(migrations.FS, "*.down.sql")
	stacktest.OK(t, err)
	for _, name := range slices.Backward(downs) {
		sql, err := fs.ReadFile(migrations.FS, name)
		stacktest.OK(t, err)
		c.exec(t, string(sql))
	}
	stacktest.OK(t, migrations.Force(t.Context(), c.AsOwner(c.PrimaryURL), 0))
	stacktest.OK(t, migrations.Up(t.Context(), c.AsOwner(c.PrimaryURL)))
	c.create(t, "A", "a")
}
