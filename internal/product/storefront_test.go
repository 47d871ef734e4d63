package product_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/catalogfile"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/importer"
	"example.com/shelflife/internal/stack/stacktest"
)

func (s *shop) parse(body string) product.Input {
	s.Helper()
	in, err := product.ParsePatch([]byte(body))
	s.OK(err)
	return in
}

func (s *shop) patch(id int64, body string) {
	s.Helper()
	s.wrote(s.writer.Patch(s.Context(), id, s.parse(body), nil))
}

func (s *shop) put(sku, body string) product.Written {
	s.Helper()
	return s.wrote(s.writer.Put(s.Context(), sku, s.parse(body), nil))
}

func (s *shop) importCSV(rows string) importer.Counts {
	s.Helper()
	file, err := catalogfile.Open(strings.NewReader("sku,name,category,price\n"+rows), catalogfile.Options{Currency: "USD"})
	s.OK(err)
	defer file.Close()
	counts, err := importer.Run(s.Context(), s.writer.Service, s.writer.store, file, importer.Options{})
	s.OK(err)
	return counts
}

const fork = `"name":"Fork","category":"kitchen","price_minor":150,"currency":"USD"`

func TestStorefrontIsRightAfterEachWrite(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	s.wantRight("at first")
	for _, step := range []struct {
		name  string
		write func()
	}{
		{"a create", func() { s.wrote(s.writer.Create(ctx, s.parse(`{"sku":"F",`+fork+`}`), "")) }},
		{"a change of price", func() { s.patch(1, `{"price_minor":50}`) }},
		{"a change of name", func() { s.patch(3, `{"name":"Amphora"}`) }},
		{"a move", func() { s.patch(2, `{"category":"garden"}`) }},
		{"a move to a new category", func() { s.patch(4, `{"category":"attic"}`) }},
		{"a move out of all categories", func() { s.patch(4, `{"category":null}`) }},
		{"active turned off", func() { s.patch(3, `{"active":false}`) }},
		{"active turned on", func() { s.patch(3, `{"active":true}`) }},
		{"a renamed SKU", func() { s.patch(1, `{"sku":"G"}`) }},
		{"a SKU that passes to another product", func() { s.patch(5, `{"sku":"A"}`) }},
		{"a replacement", func() { s.wrote(s.writer.Replace(ctx, 4, s.parse(`{"sku":"D",`+fork+`}`), nil)) }},
		{"a delete", func() { s.wrote(s.writer.Delete(ctx, 2, nil)) }},
		{"a create by SKU", func() { s.put("B", `{`+fork+`}`) }},
		{"a replacement by SKU", func() { s.put("A", `{`+fork+`}`) }},
		{"a basket", func() {
			s.wrote(s.writer.AdjustBasket(ctx, []product.Adjustment{{SKU: new("C"), Delta: -1}, {ID: new(int64(1)), Delta: -1}}, ""))
		}},
		{"an import that creates", func() { s.importCSV("E,Easel,attic,9.00\n") }},
		{"an import that moves and reprices", func() { s.importCSV("A,Fork,garden,1.50\nB,Fork,kitchen,0.01\n") }},
	} {
		step.write()
		s.wantRight("after " + step.name)
	}
}

func TestStorefrontIsRightAfterRawSQL(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.wantRight("at first")
	for _, sql := range []string{
		`INSERT INTO products (sku, name, category, price_minor, currency) VALUES (E'F\u200B', 'Fork', ' kitchen', 150, 'USD')`,
		`UPDATE products SET price_minor = 50 WHERE id = 1; UPDATE products SET name = 'Amphora' WHERE id = 3`,
		`UPDATE products SET category = 'attic' WHERE id = 2`,
		`SET session_replication_role = replica; UPDATE products SET active = false WHERE id = 3`,
		`UPDATE products SET sku = 'G' WHERE id = 1; UPDATE products SET sku = 'A' WHERE id = 5`,
		`BEGIN; SAVEPOINT s; DELETE FROM products WHERE id = 4; ROLLBACK TO s; DELETE FROM products WHERE id = 5; COMMIT`,
	} {
		s.execSynced(sql)
		s.wantRight("after " + sql)
	}

	s.execSynced(`UPDATE products SET stock = 1, description = 'By hand'`)
	s.wantOnlyProductsLoaded("raw SQL on the stock", 1, 2, 3, 4, 6)
}

// wantOnlyProductsLoaded reads these products again, after which all else must be cached and right.
func (s *shop) wantOnlyProductsLoaded(after string, ids ...int64) {
	s.Helper()
	_, err := s.reader.GetMany(s.Context(), ids)
	s.OK(err)
	s.wantWarm("after " + after)
	s.wantRight("after " + after)
}

func TestSaleLeavesTheListsCached(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.wantRight("at first")
	s.wrote(s.writer.AdjustStock(t.Context(), 1, -1, nil, ""))
	s.wrote(s.writer.AdjustBasket(t.Context(), []product.Adjustment{{ID: new(int64(2)), Delta: -1}}, ""))
	s.patch(3, `{"description":"Glazed"}`)
	s.wantOnlyProductsLoaded("sales and a new description", 1, 2, 3)

	s.patch(1, `{"price_minor":1}`)
	before := s.reader.loads.Load()
	for _, q := range []product.CategoryQuery{{Category: "kitchen"}, {Category: "kitchen", Sort: "name"}, {Category: "garden", Sort: "price"}} {
		s.walk(s.reader.Service, q)
	}
	if loads := s.reader.loads.Load() - before; loads != 1 {
		t.Errorf("after a change of price the other orders took %d loads, want only the product's", loads)
	}
}

// A move may commit between the read of a listing and that of its products. Here the log lacks the
// move, and only the product's entry is outdated.
func TestProductThatHasMovedIsNotServedInItsOldPlace(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	bySKU := func(service *product.Service) []sight { return s.look(service)[:5] }
	kitchenBy := func(sort string) func(*product.Service) []sight {
		return func(service *product.Service) []sight {
			return s.walk(service, product.CategoryQuery{Category: "kitchen", Sort: sort})
		}
	}
	for _, step := range []struct {
		id   int64
		sql  string
		read func(*product.Service) []sight
	}{
		{1, `UPDATE products SET sku = 'Z'`, bySKU},
		{1, `UPDATE products SET price_minor = 1`, kitchenBy("price")},
		{1, `UPDATE products SET name = 'Zester'`, kitchenBy("name")},
		{1, `UPDATE products SET category = 'garden'`, kitchenBy("id")},
		{2, `UPDATE products SET active = false`, kitchenBy("id")},
		{3, `DELETE FROM products`, kitchenBy("id")},
		{4, `DELETE FROM products`, bySKU},
	} {
		s.OK(s.writer.hub.Purge(t.Context()))
		s.wantRight("before " + step.sql)
		s.execUnlogged(fmt.Sprint(step.sql, ` WHERE id = `, step.id))
		s.OK(s.writer.hub.Invalidate(t.Context(), s.writer.caches.Products.Key(step.id)))
		s.wantSame("after "+step.sql, step.read(s.reader.Service), step.read(s.truth()))
	}
}

func TestRetrySyncsForAWriterThatDied(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	const create = `INSERT INTO products (sku, name, category, price_minor, currency) VALUES ($1, 'Fork', 'kitchen', 150, 'USD')`
	s.wantRight("at first")
	s.Exec(create, "F")
	if written := s.put("F", `{`+fork+`}`); written.Created || written.Version != 1 {
		t.Fatalf("a PUT that changes nothing gave %+v", written)
	}
	s.wantRight("after a PUT that was sent again")

	s.Exec(create, "G")
	s.Exec(`UPDATE products SET price_minor = 1 WHERE sku = 'A'`)
	const rows = "G,Fork,kitchen,1.50\nA,Apron,kitchen,0.01\n"
	if counts := s.importCSV(rows); counts.Unchanged != 2 {
		t.Fatalf("an import that changes nothing gave %s", counts)
	}
	s.wantRight("after an import that was run again")

	s.Exec(`UPDATE products SET active = false WHERE id = 2`)
	s.patch(2, `{"active":false}`)
	s.wantRight("after a deactivation that was sent again")

	s.Exec(`DELETE FROM products WHERE id = 3`)
	if _, err := s.writer.Delete(t.Context(), 3, nil); err == nil {
		t.Fatal("a product was deleted twice")
	}
	s.wantRight("after a delete that was sent again")

	s.importCSV(rows)
	s.put("F", `{`+fork+`}`)
	items, err := s.reader.GetMany(t.Context(), []int64{1, 6, 7})
	if s.OK(err); product.Costliest(items...).Tier == shelflife.Miss {
		t.Error("a write that changed nothing dropped an entry that was right")
	}
}

func TestWriteBySKUIsSeenByThatSKU(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.wantRight("at first")
	s.Exec(`UPDATE products SET sku = 'F' WHERE id = 1`)
	s.wrote(s.writer.AdjustBasket(t.Context(), []product.Adjustment{{SKU: new("F"), Delta: -1}}, ""))
	if _, err := s.reader.GetBySKU(t.Context(), "F"); err != nil {
		t.Errorf("wrong read after a sale by that SKU: %v", err)
	}
}

func TestEachUpdateTakesTheWriteLockOfItsProducts(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	s.execSynced(`UPDATE products SET sku = E'D\u200B' WHERE id = 5`)
	s.writer = s.open(shelflife.Options{LockWait: 20 * time.Millisecond})
	basket := []product.Adjustment{{ID: new(int64(2)), Delta: -1}, {SKU: new("C"), Delta: -1}}
	for _, c := range []struct {
		name  string
		id    int64
		write func()
	}{
		{"a patch", 1, func() { s.patch(1, `{"stock":1}`) }},
		{"a sale", 1, func() { s.wrote(s.writer.AdjustStock(ctx, 1, -1, nil, "")) }},
		{"a PUT by SKU", 1, func() { s.put("A", `{`+fork+`}`) }},
		{"a PUT by a twin SKU", 5, func() { s.put("D\u200b", `{`+fork+`}`) }},
		{"a basket, by id", 2, func() { s.wrote(s.writer.AdjustBasket(ctx, basket, "")) }},
		{"a basket, by SKU", 3, func() { s.wrote(s.writer.AdjustBasket(ctx, basket, "")) }},
		{"a delete", 1, func() { s.wrote(s.writer.Delete(ctx, 1, nil)) }},
	} {
		unlock, err := s.reader.hub.Lock(ctx, s.reader.caches.Products.Key(c.id))
		s.OK(err)
		before := s.writer.locksMissed.Load()
		c.write()
		if s.writer.locksMissed.Load() == before {
			t.Errorf("%s did not wait for the lock of product %d", c.name, c.id)
		}
		unlock()
	}
}

func TestAuditFindsEachKindOfStaleEntry(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.wantRight("at first")
	audit := func() (stale []shelflife.Key) {
		checked, stale, err := s.writer.caches.Audit(t.Context(), func(int) {})
		if s.OK(err); checked < len(stale) {
			t.Fatalf("%d of %d entries are stale", len(stale), checked)
		}
		return stale
	}
	if stale := audit(); len(stale) > 0 {
		t.Fatalf("%v differ in a cache that is right", stale)
	}
	s.execUnlogged(`DELETE FROM products WHERE id = 4`)
	const want = 1 + 1 + 4 + 1 // the product, its SKU, four orders of its category, and the counts
	stacktest.Eventually(t, "the entries to be stored, and found stale", func() bool { return len(audit()) == want })
	s.OK(s.writer.hub.Invalidate(t.Context(), audit()...))
	s.wantRight("after the repair")
}

func TestTwinSKUsAreToldApartBySpelling(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.execSynced(`UPDATE products SET sku = E'B\u200B' WHERE id = 1`)
	for range 2 {
		for sku, want := range map[string]int64{"B": 2, "B\u200b": 1, "\ufeffB": 1, "C\u200b": 3} {
			if item, err := s.reader.GetBySKU(t.Context(), sku); err != nil || item.Value.ID() != want {
				t.Errorf("%q gave %s (%v), want product %d", sku, item.Value.JSON, err, want)
			}
		}
	}
}

func TestLongCategoryIsCachedAsDeepAsItsListings(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.execSynced(`ALTER TABLE products DISABLE TRIGGER search_insert;
		INSERT INTO products (sku, name, category, price_minor, currency) SELECT i, 'Nail', 'shed', i % 7, 'USD' FROM generate_series(1, 5100) AS i;
		INSERT INTO products (sku, name, category, price_minor, currency) SELECT -i, repeat('é"', 128) || i, 'loft', 1, 'USD' FROM generate_series(1, 250) AS i`)
	for q, cached := range map[product.CategoryQuery]int{
		{Category: "shed", Sort: "-price", Limit: new(int64(100))}: 49,
		{Category: "loft", Sort: "name", Limit: new(int64(50))}:    5,
	} {
		got := s.walk(s.reader.Service, q)
		s.wantSame("of a long category", got, s.walk(s.truth(), q))
		if n := len(slices.DeleteFunc(got, func(page sight) bool { return page.tier == shelflife.Bypass })); n != cached {
			t.Errorf("%d pages of %s went through the cache, want %d", n, q.Category, cached)
		}
	}
}

func TestMadeUpRequestsLeaveLittleInRedis(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	redis := s.DialRedis()
	s.wantRight("at first")
	loads := s.reader.loads.Load()

	for i := range int64(50) {
		cursor := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"s":"price","i":%d,"p":%d}`, i%5, i*10))
		q := product.CategoryQuery{Category: "kitchen" + strings.Repeat("\u200b", int(i)), Sort: "price", Cursor: cursor, Limit: new(i + 1)}
		s.wantSame("at a made-up cursor", s.walk(s.reader.Service, q), s.walk(s.truth(), q))
	}
	if more := s.reader.loads.Load() - loads; more != 0 {
		t.Errorf("made-up cursors, limits and spellings made %d new entries", more)
	}
	const madeUp = 20
	for i := range madeUp {
		_, err := s.reader.GetBySKU(ctx, fmt.Sprint("madeup", i))
		wantCode(t, err, product.NotFound)
		s.walk(s.reader.Service, product.CategoryQuery{Category: fmt.Sprint("madeup", i)})
	}
	var keys []string
	stacktest.Eventually(t, "the entries to be stored, and their locks released", func() bool {
		keys = redis.Keys(ctx, s.ID+":*madeup*").Val()
		return len(keys) == 2*madeUp && !slices.ContainsFunc(keys, func(key string) bool { return strings.HasSuffix(key, ":mutex") })
	})
	for _, key := range keys {
		if ttl := redis.TTL(ctx, key).Val(); ttl > time.Minute {
			t.Errorf(`%s outlives "not found": it has %v left`, key, ttl)
		}
	}
}

func TestStampedeOnTheMenuReadsTheDatabaseOnce(t *testing.T) {
	t.Parallel()
	const readers = 500
	s := newShop(t)
	type readerKey struct{}
	var missed atomic.Int64
	trace := func(ctx context.Context, step shelflife.Step) (context.Context, func()) {
		return ctx, func() {
			if first, ok := ctx.Value(readerKey{}).(*sync.Once); ok && step == "lookup" {
				first.Do(func() { missed.Add(1) })
			}
		}
	}
	instances := []*instance{s.open(shelflife.Options{Trace: trace}), s.open(shelflife.Options{Trace: trace})}

	release := s.Lock("LOCK products")
	var all sync.WaitGroup
	for i := range readers {
		all.Go(func() {
			menu, err := instances[i%2].Categories(context.WithValue(t.Context(), readerKey{}, new(sync.Once)))
			if want := `{"items":[{"name":"garden","products":2},{"name":"kitchen","products":3}]}`; err != nil || menu.Value != want {
				t.Errorf("got %s (%v), want %s", menu.Value, err, want)
			}
		})
	}
	stacktest.Eventually(t, "all to miss, and a load to wait", func() bool { return missed.Load() == readers && s.Blocked() > 0 })
	release()
	all.Wait()
	if loads := instances[0].loads.Load() + instances[1].loads.Load(); loads != 1 {
		t.Errorf("the database was read %d times", loads)
	}
}

func TestSessionWritesOnAfterAColumnIsRetyped(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.execSynced(`UPDATE products SET price_minor = 1;
		ALTER TABLE products ALTER price_minor TYPE numeric(12, 2), ALTER category TYPE varchar(99);
		UPDATE products SET price_minor = 10 - id`)
	s.wantRight("with other types")
}
