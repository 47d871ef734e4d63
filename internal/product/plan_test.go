package product_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/importer"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

// A node is a step of a plan that has run.
type node struct {
	Table   string  `json:"Relation Name"`
	Rows    float64 `json:"Actual Rows"`
	Dropped float64 `json:"Rows Removed by Filter"`
	Loops   float64 `json:"Actual Loops"`
	Workers int     `json:"Workers Launched"`
	Plans   []node
}

func (n node) parallel() bool { return n.Workers > 0 || slices.ContainsFunc(n.Plans, node.parallel) }

func (n node) rowsRead(table string) (rows int) {
	if n.Table == table {
		rows = int((n.Rows + n.Dropped) * n.Loops)
	}
	for _, child := range n.Plans {
		rows += child.rowsRead(table)
	}
	return rows
}

// analyzing is a Querier that keeps what its last query did.
type analyzing struct {
	pg.Querier

	runs *[]struct{ Plan node }
}

func (a analyzing) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	*a.runs = nil
	if err := a.QueryRow(ctx, "EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) "+sql, args...).Scan(a.runs); err != nil {
		return nil, err
	}
	return a.Querier.Query(ctx, sql, args...)
}

// explain lists products, and says how Postgres found them.
func (c *catalog) explain(t *testing.T, q product.Query) (skus []string, next string, plan node) {
	t.Helper()
	var runs []struct{ Plan node }
	page, _, err := c.store.List(t.Context(), func(ctx context.Context, read func(context.Context, pg.Querier) error) (pg.Source, error) {
		return pg.Primary, read(ctx, analyzing{Querier: c.db.Primary, runs: &runs})
	}, q)
	stacktest.OK(t, err)
	for _, item := range page.Items {
		p, err := product.Decode([]byte(item))
		stacktest.OK(t, err)
		skus = append(skus, p.SKU)
	}
	return skus, page.NextCursor, runs[0].Plan
}

// The catalog is the one that misleads a planner: each category, and each word, has its own stretch of every order.
func TestListsReadLittleOfACatalogWhoseOrdersGoTogether(t *testing.T) {
	t.Parallel()
	const size, walk = 8000, 50 * (product.DefaultLimit + 1)
	c := newCatalog(t)
	c.exec(t, `
		INSERT INTO products (sku, name, category, price_minor, currency, updated_at)
		SELECT i, (ARRAY['amber', 'blue', 'coral', 'dun', 'ecru', 'fawn', 'grey', 'white'])[1 + i / 1000] || '!',
			'aisle ' || i / 2000, i, 'USD', timestamptz '2026-01-01Z' + i * interval '1 second'
		FROM generate_series(0, 7999) AS i;
		SELECT gin_clean_pending_list('product_search_by_gram');
		ANALYZE products, product_search`)

	for _, sort := range sorts() {
		for _, category := range []string{"aisle 0", "aisle 3"} {
			q := product.Query{Category: &category, Sort: sort}
			for range 2 {
				skus, next, plan := c.explain(t, q)
				if read := plan.rowsRead("products"); len(skus) != product.DefaultLimit || read > 2*product.DefaultLimit {
					t.Errorf("category=%s&sort=%s read %d products for %d", category, sort, read, len(skus))
				}
				q.Cursor = next
			}
		}

		for text, most := range map[string]struct{ products, searched int }{
			"zq":      {0, size},                  // no match and no index: one pass
			"7777":    {1, 50},                    // one match
			"7777 wh": {1, 50},                    // one of the words has an index
			"!":       {100, 400},                 // all match: a short walk
			"white":   {walk + 1000, walk + 1000}, // many match, at one end of the order
			"wh":      {walk + 1000, walk + size}, // the same with no index
		} {
			_, _, plan := c.explain(t, product.Query{Search: text, Sort: sort})
			if products, searched := plan.rowsRead("products"), plan.rowsRead("product_search"); products > most.products || searched > most.searched {
				t.Errorf("q=%s&sort=%s read %d products and %d rows of the search table, want at most %v", text, sort, products, searched, most)
			}
		}

		// The search table sorts these two, so few products are read beyond the walk.
		if field := strings.TrimPrefix(sort, "-"); field == "name" || field == "id" {
			for _, text := range []string{"amber", "white"} {
				_, _, plan := c.explain(t, product.Query{Search: text, Sort: sort, Active: new(true)})
				if read := plan.rowsRead("products"); read > walk+50 {
					t.Errorf("q=%s&sort=%s read %d products", text, sort, read)
				}
			}
		}

		// Either way to the matches gives the page that a filter gives.
		for text, same := range map[string]product.Query{
			"white": {MinPrice: new(int64(7000))},
			"amber": {MaxPrice: new(int64(999))},
			"!":     {MinPrice: new(int64(7990))},
		} {
			same.Sort = sort
			search := product.Query{Search: text, Sort: sort}
			if text == "!" {
				search.MinPrice = same.MinPrice
			}
			for range 2 {
				got, next, _ := c.explain(t, search)
				want, wantNext, _ := c.explain(t, same)
				if !slices.Equal(got, want) || next != wantNext {
					t.Errorf("q=%s&sort=%s found %s, want %s", text, sort, strings.Join(got, " "), strings.Join(want, " "))
				}
				search.Cursor, same.Cursor = next, next
			}
		}
	}
}

// The matches lie in the middle of each order, out of a walk's reach. Their names differ
// in ways that the search ignores and the order does not.
func TestSearchSortsItsMatchesAsAListDoes(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	c.exec(t, `
		INSERT INTO products (sku, name, price_minor, currency, active)
		SELECT i, CASE i / 600 WHEN 0 THEN 'a' WHEN 2 THEN 'z'
			ELSE (ARRAY['Mug', 'mug', 'MUG  ', 'mug é', 'mug "', 'ｍｕｇ'])[1 + i % 6] || i % 7 END, i, 'USD', i % 40 = 0
		FROM generate_series(0, 1799) AS i;
		UPDATE products SET name = lower(name) WHERE id % 5 = 0;
		UPDATE product_search SET title = NULL WHERE id % 11 = 0`)
	for _, sort := range []string{"name", "-name", "id", "-id"} {
		for _, active := range []*bool{nil, new(true), new(false)} {
			search := product.Query{Search: "mug", Sort: sort, Active: active, Limit: new(int64(9))}
			same := search
			same.Search, same.MinPrice, same.MaxPrice = "", new(int64(600)), new(int64(1199))
			for page := 0; page == 0 || page < 15 && search.Cursor != ""; page++ {
				got, next := c.list(t, search)
				want, wantNext := c.list(t, same)
				if len(want) == 0 || !slices.Equal(ids(got), ids(want)) || next != wantNext {
					t.Fatalf("page %d by %s has %v, want %v", page, sort, ids(got), ids(want))
				}
				search.Cursor, same.Cursor = next, next
			}
		}
	}
}

func TestASearchStartsNoWorkers(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	// With these costs the planner takes the catalog for a large one.
	c.exec(t, `
		INSERT INTO products (sku, name, price_minor, currency) SELECT i, 'a', 1, 'USD' FROM generate_series(1, 2000) AS i;
		ANALYZE products, product_search;
		ALTER ROLE CURRENT_USER SET parallel_setup_cost = 0;
		ALTER ROLE CURRENT_USER SET parallel_tuple_cost = 0;
		ALTER ROLE CURRENT_USER SET min_parallel_table_scan_size = 0;
		ALTER ROLE CURRENT_USER SET min_parallel_index_scan_size = 0`)
	c.db.Primary.Reset()
	if skus, _, plan := c.explain(t, product.Query{Search: "1777"}); len(skus) != 1 || plan.parallel() {
		t.Errorf("found %v by the plan %+v", skus, plan)
	}
}

// The planner takes one product in 200 for a twin of each SKU. It would compile the lookup of a batch,
// which takes thirty times as long as running it.
func TestAnImportCompilesNoQuery(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	c.exec(t, `INSERT INTO products (sku, name, price_minor, currency) SELECT i, 'a', 1, 'USD' FROM generate_series(1, 15000) AS i; ANALYZE products`)
	c.Exec("ALTER ROLE " + c.ID + " SET jit_dump_bitcode = on")
	c.db.Primary.Reset()

	feed := "sku,stock\n"
	for sku := range 1000 {
		feed += fmt.Sprint(sku+1, ",7\n")
	}
	file, err := catalogfile.Open(strings.NewReader(feed), catalogfile.Options{})
	stacktest.OK(t, err)
	defer file.Close()
	counts, err := importer.Run(t.Context(), c.Service, c.store, file, importer.Options{DryRun: true})
	stacktest.OK(t, err)

	compiled := testkit.Query[int](c.World, `SELECT count(*) FROM pg_ls_dir('.') AS file WHERE file LIKE '%.bc'`)
	if counts.Updated != 1000 || compiled > 0 {
		t.Errorf("%v, and Postgres left %d files of compiled code", counts, compiled)
	}
}
