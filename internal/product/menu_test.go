package product_test

import (
	"fmt"
	"testing"

	"example.com/shelflife"
)

// addProducts adds one for each id that the query gives, in three spellings of two categories.
func addProducts(ids string) string {
	return fmt.Sprintf(`
		INSERT INTO products (id, sku, name, category, price_minor, currency) OVERRIDING SYSTEM VALUE
		SELECT id, id, 'a', (ARRAY['kitchen', E'kitchen\u200B', 'Éclairs', ''])[1 + abs(id %% 4)], 1, 'USD' FROM (%s) AS ids (id)`, ids)
}

// wantMenu checks the reader's menu against one pass over the catalog, and returns the loads that it took.
func (s *shop) wantMenu(after string) (loads int64) {
	s.Helper()
	want, err := s.truth().Categories(s.Context())
	s.OK(err)
	before := s.reader.loads.Load()
	for _, tier := range []shelflife.Tier{shelflife.Miss, shelflife.Near} {
		got, err := s.reader.Categories(s.Context())
		if s.OK(err); got.Value != want.Value || got.Tier != tier {
			s.Fatalf("after %s the menu is %s (%s), want %s (%s)", after, got.Value, got.Tier, want.Value, tier)
		}
	}
	return s.reader.loads.Load() - before
}

func TestAChangeHasOnlyItsOwnBlockCountedAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.execSynced(addProducts(`SELECT block * 8192 + edge FROM generate_series(-1, 40) AS block, generate_series(-2, 0) AS edge`))
	if loads := s.wantMenu("a load"); loads != 4 {
		t.Errorf("43 blocks took %d loads, want the menu's and three batches", loads)
	}
	for _, sql := range []string{
		`INSERT INTO products (sku, name, category, price_minor, currency) VALUES ('F', 'Fork', 'cutlery', 1, 'USD')`,
		addProducts(`VALUES (9000000000001)`),
		`UPDATE products SET category = 'attic' WHERE id = 8191`,
		`UPDATE products SET active = false WHERE id = 8192`,
		`DELETE FROM products WHERE id = -8192`,
	} {
		s.execSynced(sql)
		if loads := s.wantMenu(sql); loads != 2 {
			t.Errorf("after %s the menu took %d loads, want its own and one of a block", sql, loads)
		}
	}
}

func TestMenuOfManyBlocksIsRightAfterBulkSQL(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for _, sql := range []string{
		addProducts(`SELECT generate_series(100, 100000, 997)`),
		`UPDATE products SET active = id % 3 = 0`,
		`ALTER TABLE products ALTER category TYPE varchar(99) USING upper(category)`,
		`ALTER TABLE products DISABLE TRIGGER USER; UPDATE products SET active = true; ALTER TABLE products ENABLE TRIGGER USER;
			SELECT shelflife_watch('products', '{id}')`,
		`UPDATE products SET active = false`,
		`TRUNCATE products;` + addProducts(`VALUES (1), (10002)`),
		addProducts(`SELECT generate_series(10, 2020) * 8192 + 1`), // too scattered to count by the block
		`DELETE FROM products`,
	} {
		s.execSynced(sql)
		s.wantMenu(sql)
	}
}
