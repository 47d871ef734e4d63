package product_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/migrations"
)

// spellings are groups of texts, of which each must find all the others.
func spellings() [][]string {
	return [][]string{
		{"men's", "Men’s", "MEN‘S", "menʼs", "men`s", "men´s", "men＇s", "men′s"},
		{`27" screen`, "27” screen", "27″ screen", "27'' screen"},
		{`"alpine"`, "“Alpine”", "„Alpine“", "«Alpine»"},
		{"t-shirt", "T‐shirt", "T‑shirt", "T–shirt", "T—shirt", "T−shirt"},
		{"tea pot", "tea\u00a0pot", "tea  pot", "tea\u202fpot", "tea\u3000pot", "tea\tpot", "tea \u200b pot", "\u200b tea pot\u00a0"},
		{"raincoat", "rain\u00adcoat", "rain\u200bcoat", "\ufeffraincoat", "\u202araincoat\u202c", "rain\u2060coat"},
		{"café", "cafe\u0301", "cafe\u200b\u0301"},
		{"کتابها", "کتاب\u200cها"},
		{"❤ u", "❤\ufe0f u"},
	}
}

func TestSearchFindsTextHoweverItWasTyped(t *testing.T) {
	t.Parallel()
	for _, stored := range []string{"today", "by the first release"} {
		t.Run(stored, func(t *testing.T) {
			t.Parallel()
			c := newCatalog(t)
			if stored != "today" {
				c.exec(t, `CREATE OR REPLACE FUNCTION search_fold(t text) RETURNS text RETURN upper(normalize(t, NFKC) COLLATE "und-x-icu")`)
			}
			groups := spellings()
			want := make([][]int64, len(groups))
			for i, group := range groups {
				for j, name := range group {
					want[i] = append(want[i], c.create(t, string(rune('A'+i))+string(rune('A'+j)), "A "+name+" b"))
				}
			}
			if stored != "today" {
				names, err := fs.Glob(migrations.FS, "*_text_as_typed.up.sql")
				stacktest.OK(t, err)
				sql, err := fs.ReadFile(migrations.FS, names[0])
				stacktest.OK(t, err)
				for step := range strings.SplitSeq(string(sql), "-- step\n") {
					c.exec(t, step)
				}
			}

			for i, group := range groups {
				for _, text := range group {
					if found, _ := c.list(t, product.Query{Search: text}); !slices.Equal(ids(found), want[i]) {
						t.Errorf("q=%+q found %v, want %v", text, ids(found), want[i])
					}
				}
				// The first release asks in this way, and may be serving beside us.
				rows, _ := c.db.Primary.Query(t.Context(), `SELECT id FROM product_search s WHERE strpos(s.name, search_fold($1)) > 0
					AND search_grams(s.name || ' ' || s.sku) @> search_probes(search_fold($1)) ORDER BY id`, group[1])
				if found, err := pgx.CollectRows(rows, pgx.RowTo[int64]); err != nil || !slices.Equal(found, want[i]) {
					t.Errorf("the first release's q=%+q found %v, %v; want %v", group[1], found, err, want[i])
				}
			}
		})
	}
}

func TestGoAndSQLGiveTextTheSameKey(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	texts := slices.Concat(spellings()...)
	for r := rune(1); r <= 0xE1000; r++ {
		text := "e" + string(r) + "z" + string(r)
		if product.TextKey(text) != text && !unicode.Is(unicode.Mn, r) || unicode.In(r, unicode.Cf, unicode.Z, unicode.Pd, unicode.Variation_Selector) {
			texts = append(texts, text)
		}
	}
	var keys []string
	stacktest.OK(t, c.db.Primary.QueryRow(t.Context(), `SELECT ARRAY(SELECT text_key(t) FROM unnest($1::text[]) AS t)`, texts).Scan(&keys))
	for i, text := range texts {
		if key := product.TextKey(text); key != keys[i] {
			t.Errorf("%+q has the key %+q in Go, and %+q in SQL", text, key, keys[i])
		}
	}
}

func TestSKUsAndCategoriesHaveNoLookAlikes(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	const clean = "Café-1 x"
	untidy := []string{"Café-1 x\u200b", "\ufeff Café-1 x", "Cafe\u0301-1 x", "Café\u20111\u00a0x", "Ca\u00adfé-1 x\u200d", "Café-1 x\ufe0f"}

	in := input(untidy[0], "mug")
	in.Category = &untidy[2]
	written, err := c.Create(t.Context(), in, "")
	stacktest.OK(t, err)
	if p := c.get(t, written.ID); p.SKU != clean || p.Category != clean {
		t.Errorf("stored the SKU %+q and the category %+q", p.SKU, p.Category)
	}
	other := c.create(t, "other", "mug")
	for _, text := range append(untidy, clean) {
		_, err := c.Create(t.Context(), input(text, "twin"), "")
		wantCode(t, err, product.Conflict)
		_, err = c.Patch(t.Context(), other, product.Input{SKU: &text}, nil)
		wantCode(t, err, product.Conflict)
		for _, q := range []product.Query{{SKU: &text}, {Category: &text}} {
			if found, _ := c.list(t, q); !slices.Equal(ids(found), []int64{written.ID}) {
				t.Errorf("%+q found %v", text, ids(found))
			}
		}
	}
	_, err = c.Create(t.Context(), input("\u200b", "nothing"), "")
	wantCode(t, err, product.Invalid)
	_, err = c.Patch(t.Context(), other, product.Input{SKU: new("\u200b")}, nil)
	wantCode(t, err, product.Invalid)

	// Joiners and selectors that change how text looks are kept, and yet make no second product.
	for _, sku := range []string{"کتاب\u200cها", "👩\u200d🍳", "❤\ufe0f\u200d🔥"} {
		if got := c.get(t, c.create(t, sku, "mug")).SKU; got != sku {
			t.Errorf("%+q was stored as %+q", sku, got)
		}
		_, err := c.Create(t.Context(), input(product.TextKey(sku), "twin"), "")
		wantCode(t, err, product.Conflict)
	}
}

func TestRowsStoredUntidyAreFoundAndUpdate(t *testing.T) {
	t.Parallel()
	c := newCatalog(t)
	c.exec(t, `INSERT INTO products (sku, name, category, price_minor, currency) VALUES
		('A', 'mug', 'tea', 1, 'USD'), (E'A\u200B', 'its twin', E'tea\u200B', 1, 'USD'), (E'B\u200B', 'alone', E'\uFEFFtea', 1, 'USD')`)
	for sku, want := range map[string]int64{"A": 1, "A\u200b": 2, "A\u2060": 1, "B": 3, "B\u200b": 3} {
		if found, _ := c.list(t, product.Query{SKU: &sku}); !slices.Equal(ids(found), []int64{want}) {
			t.Errorf("sku=%+q found %v, want %d", sku, ids(found), want)
		}
	}
	if found, _ := c.list(t, product.Query{Category: new("tea"), Sort: "-price"}); !slices.Equal(ids(found), []int64{3, 2, 1}) {
		t.Errorf("category=tea found %v", ids(found))
	}

	_, err := c.Replace(t.Context(), 2, input("A\u200b", "written back"), nil)
	stacktest.OK(t, err)
	if p := c.get(t, 2); p.SKU != "A\u200b" || p.Name != "written back" {
		t.Errorf("a replacement gave %+v", p)
	}
	if _, err = c.Create(t.Context(), input("B", "twin"), ""); err == nil || !strings.Contains(err.Error(), "product 3") {
		t.Errorf("a twin of the untidy SKU got %v", err)
	}
	_, err = c.Patch(t.Context(), 1, product.Input{SKU: new("B")}, nil)
	wantCode(t, err, product.Conflict)
	_, err = c.Patch(t.Context(), 3, product.Input{SKU: new("B")}, nil)
	stacktest.OK(t, err)
	if got := c.get(t, 3).SKU; got != "B" {
		t.Errorf("the SKU was mended to %+q", got)
	}
}
