package product_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/pg"
)

func sorts() []string {
	return []string{"id", "-id", "name", "-name", "price", "-price", "updated_at", "-updated_at"}
}

func ids(products []product.Product) []int64 {
	all := make([]int64, len(products))
	for i, p := range products {
		all[i] = p.ID
	}
	return all
}

func TestPagingReturnsEachProductOnce(t *testing.T) {
	// Flags given on the command line win.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "20", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			stacktest.OK(t, f.Value.Set(value))
		}
	}
	c := newCatalog(t)

	// In dictionary order, with few enough values that ties abound. The long ones differ only
	// past the part that is indexed, so they tie too.
	long := strings.Repeat("𠮷", 999)
	names := []string{"100%", "apple", "Apple", "Éclair", "fig", "Zebra", "яблоко", long + "a", long + "b"}
	rank := func(name string) int { return min(slices.Index(names, name), len(names)-2) }
	keys := map[string]func(product.Product) int64{
		"id":         func(p product.Product) int64 { return p.ID },
		"name":       func(p product.Product) int64 { return int64(rank(p.Name)) },
		"price":      func(p product.Product) int64 { return p.PriceMinor },
		"updated_at": func(p product.Product) int64 { return p.UpdatedAt.UnixMicro() },
	}

	rapid.Check(t, func(rt *rapid.T) {
		n := rapid.IntRange(0, 24).Draw(rt, "products")
		small := rapid.SliceOfN(rapid.Int64Range(0, 3), n, n)
		c.exec(t, `DELETE FROM products`)
		rows, err := c.db.Primary.Query(t.Context(), `
			INSERT INTO products (sku, name, price_minor, currency, updated_at)
			SELECT i, name, price, 'USD', timestamptz '2026-01-01Z' + age * interval '1 microsecond'
			FROM unnest($1::text[], $2::bigint[], $3::bigint[]) WITH ORDINALITY AS u(name, price, age, i)
			RETURNING id, name, price_minor, updated_at`,
			rapid.SliceOfN(rapid.SampledFrom(names), n, n).Draw(rt, "names"), small.Draw(rt, "prices"), small.Draw(rt, "ages"))
		stacktest.OK(t, err)
		want, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (p product.Product, err error) {
			err = row.Scan(&p.ID, &p.Name, &p.PriceMinor, &p.UpdatedAt)
			return p, err
		})
		stacktest.OK(t, err)
		limit, minPrice := rapid.Int64Range(1, 7).Draw(rt, "limit"), rapid.Int64Range(0, 1).Draw(rt, "min_price")
		want = slices.DeleteFunc(want, func(p product.Product) bool { return p.PriceMinor < minPrice })

		for _, sort := range sorts() {
			field, descending := strings.CutPrefix(sort, "-")
			slices.SortFunc(want, func(a, b product.Product) int {
				return cmp.Or(cmp.Compare(keys[field](a), keys[field](b)), cmp.Compare(a.ID, b.ID))
			})
			if descending {
				slices.Reverse(want)
			}

			var got []product.Product
			query := product.Query{Sort: sort, Limit: &limit, MinPrice: &minPrice}
			for more := true; more && len(got) <= n; more = query.Cursor != "" {
				page, next := c.list(t, query)
				if len(page) == 0 && query.Cursor != "" || next != "" && len(page) != int(limit) {
					rt.Fatalf("sort=%s: a page of %d, with the next cursor %q", sort, len(page), next)
				}
				got, query.Cursor = append(got, page...), next
			}
			if !slices.Equal(ids(got), ids(want)) {
				rt.Fatalf("sort=%s: got %v, want %v", sort, ids(got), ids(want))
			}
		}
	})
}

func TestPagingSurvivesChangesBetweenPages(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	b, d, f := c.create(t, "B", "b"), c.create(t, "D", "d"), c.create(t, "F", "f")
	query := product.Query{Sort: "name", Limit: new(int64(2))}
	first, next := c.list(t, query)

	_, err := c.Delete(t.Context(), d, nil) // the very product that the cursor stands on
	stacktest.OK(t, err)
	c.create(t, "A", "a")
	query.Cursor = next
	second, _ := c.list(t, query)
	if got, want := ids(append(first, second...)), []int64{b, d, f}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSearch(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	for sku, name := range map[string]string{
		"RU": "Гречишный Мёд", "GR": "ΚΑΦΕΣ ΟΔΟΣΤΡΩΜΑ", "DE": "Große Straße", "TR": "İstanbul ılık çay",
		"ZH": "西湖龙井茶", "JA": "ﾃｨｰﾎﾟｯﾄ", "FR": "Cafe\u0301 crème", "PC": "100% linen", "US": "snake_case",
		"BS": `back\slash`, "X-42b": "1000 snakes, cased", "QU": "Robert'); DROP TABLE products;--",
	} {
		c.create(t, sku, name)
	}
	for text, want := range map[string]string{
		"гречишный мёд": "RU", "МЁД": "RU", "ё": "RU",
		"καφες": "GR", "καφεσ": "GR", "οδος": "GR", "ΟΔΟΣ": "GR",
		"STRASSE": "DE", "große": "DE", "GROẞE": "DE",
		"istanbul": "TR", "İSTANBUL": "TR", "ILIK ÇAY": "TR",
		"龙井茶": "ZH", "龙井": "ZH", "茶": "ZH", "ティーポット": "JA", "CAFÉ": "FR",
		"%": "PC", "100%": "PC", "１００％": "PC", "_": "US", "e_c": "US", `\`: "BS", `k\s`: "BS",
		"x-42B": "X-42b", "  linen ": "PC", "'); drop": "QU",
		"linen 100%": "PC", "PC linen": "PC", "CASED\u00a0 1000": "X-42b", "茶 西湖": "ZH", "e % l": "PC",
		"1 0 s n a k e c d x 4 snakes, cased": "X-42b", "1 0 s n a k e c d x 4 snakes, boxed": "",
		"linen snake": "", "snake%case": "", "茶井龙": "",
	} {
		found, _ := c.list(t, product.Query{Search: text})
		var skus []string
		for _, p := range found {
			skus = append(skus, p.SKU)
		}
		if got := strings.Join(skus, " "); got != want {
			t.Errorf("q=%q found %q, want %q", text, got, want)
		}
	}
}

// The index is asked differently for each length of text.
func TestSearchFindsEverySubstring(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	name := []rune("Чайник-2л/茶壶#7")
	c.create(t, "A", string(name))
	for start := range name {
		for end := start + 1; end <= len(name); end++ {
			text := string(name[start:end])
			if found, _ := c.list(t, product.Query{Search: text}); len(found) != 1 {
				t.Errorf("q=%q found %d products", text, len(found))
			}
		}
	}
}

// explaining is a Querier that keeps the plan of its last query.
type explaining struct {
	pg.Querier

	plan *string
}

func (e explaining) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := e.QueryRow(ctx, "EXPLAIN (FORMAT YAML) "+sql, args...).Scan(e.plan); err != nil {
		return nil, err
	}
	return e.Querier.Query(ctx, sql, args...)
}

func TestListsUseTheirIndexes(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	c.exec(t, `
		INSERT INTO products (sku, name, price_minor, currency)
		SELECT i, translate(left(md5(i::text), 8), '0123456789abcdef', 'абвгдежзиклмнопр'), i % 100, 'USD'
		FROM generate_series(1, 5000) AS i;
		SELECT gin_clean_pending_list('product_search_by_gram');
		ANALYZE products, product_search`)
	var plan string
	list := func(q product.Query) product.Page {
		page, _, err := c.store.List(t.Context(), func(ctx context.Context, read func(context.Context, pg.Querier) error) (pg.Source, error) {
			return pg.Primary, read(ctx, explaining{Querier: c.db.Primary, plan: &plan})
		}, q)
		stacktest.OK(t, err)
		return page
	}

	for _, sort := range sorts() {
		list(product.Query{Sort: sort, Cursor: list(product.Query{Sort: sort}).NextCursor})
		if !strings.Contains(plan, "Index Cond") || strings.Contains(plan, "Sort") || strings.Contains(plan, "Filter") {
			t.Errorf("sort=%s does not seek its page in an index:\n%s", sort, plan)
		}
	}
	text := fmt.Sprintf("%.3s", c.get(t, 77).Name)
	if page := list(product.Query{Search: text}); len(page.Items) == 0 ||
		!strings.Contains(plan, "product_search_by_gram") || strings.Contains(plan, "Seq Scan") {
		t.Errorf("q=%s found %d products with this plan:\n%s", text, len(page.Items), plan)
	}
}
