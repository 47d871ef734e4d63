package product_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"example.com/shelflife"
	"example.com/shelflife/internal/product"
)

// shop is a catalog with two shelves, and a reader and a writer that share only the servers.
type shop struct {
	*catalog

	reader, writer *instance
}

func newShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{catalog: migrated(t)}
	s.ReplicaURL = "" // Loads are counted, and one from a replica may have to run again.
	s.Exec(`INSERT INTO products (sku, name, category, price_minor, stock, currency) VALUES
		('A', 'Apron', 'kitchen', 300, 9, 'USD'), ('B', 'Bowl', 'kitchen', 100, 9, 'USD'), ('C', 'Cup', 'kitchen', 200, 9, 'USD'),
		('D', 'Dibber', 'garden', 500, 9, 'USD'), ('E', 'Edger', 'garden', 400, 9, 'USD')`)
	s.reader, s.writer = s.open(shelflife.Options{}), s.open(shelflife.Options{})
	return s
}

// execSynced runs raw SQL, and returns once no instance can miss it.
func (s *shop) execSynced(sql string) {
	s.Helper()
	s.Exec(sql)
	s.OK(s.writer.hub.Sync(s.Context()))
}

// execUnlogged runs raw SQL, and keeps it out of the log.
func (s *shop) execUnlogged(sql string) {
	s.Helper()
	s.Exec(sql + `; DELETE FROM shelflife_log WHERE xmin = pg_current_xact_id()::xid`)
}

func (s *shop) wrote(written product.Written, err error) product.Written {
	s.Helper()
	s.OK(err)
	return written
}

// A sight is one answer of a storefront's read.
type sight struct {
	what, body string
	tier       shelflife.Tier
}

// look reads every SKU, the menu, and every page of two in every order.
func (s *shop) look(service *product.Service) (sights []sight) {
	s.Helper()
	for _, sku := range []string{"A", "B", "C", "D", "E", "F", "G"} {
		item, err := service.GetBySKU(s.Context(), sku)
		if product.CodeOf(err) != product.NotFound {
			s.OK(err)
		}
		sights = append(sights, sight{"the SKU " + sku, item.Value.JSON, item.Tier})
	}
	menu, err := service.Categories(s.Context())
	s.OK(err)
	sights = append(sights, sight{"the menu", menu.Value, menu.Tier})
	for _, category := range []string{"kitchen", "garden", "attic"} {
		for _, sort := range []string{"id", "name", "-name", "price"} {
			sights = append(sights, s.walk(service, product.CategoryQuery{Category: category, Sort: sort, Limit: new(int64(2))})...)
		}
	}
	return sights
}

func (s *shop) walk(service *product.Service, q product.CategoryQuery) (pages []sight) {
	s.Helper()
	for more := true; more; more = q.Cursor != "" {
		page, err := service.CategoryPage(s.Context(), q)
		s.OK(err)
		pages = append(pages, sight{fmt.Sprintf("page %d of %s by %s", len(pages)+1, q.Category, cmp.Or(q.Sort, "id")), fmt.Sprint(page.Value), page.Tier})
		q.Cursor = page.Value.NextCursor
	}
	return pages
}

// truth is the service with no cache for a storefront's reads.
func (s *shop) truth() *product.Service { return product.NewService(s.reader.store, nil) }

func (s *shop) wantSame(when string, got, want []sight) {
	s.Helper()
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) {
			s.Fatalf("wrong read %s: %d answers, want %d", when, len(got), len(want))
		} else if got[i].body != want[i].body {
			s.Fatalf("wrong read %s: %s is\n%.2000s\nwant\n%.2000s", when, got[i].what, got[i].body, want[i].body)
		}
	}
}

// wantRight checks the reader's answers. None may owe its truth to the check for a mismatch, which
// would hide a missing tag. It then warms the reader's memory for the next change.
func (s *shop) wantRight(when string) {
	s.Helper()
	got := s.look(s.reader.Service)
	s.wantSame(when, got, s.look(s.truth()))
	if i := slices.IndexFunc(got, func(got sight) bool { return got.tier == shelflife.Bypass }); i >= 0 {
		s.Fatalf("wrong read %s: the entry of %s was left stale", when, got[i].what)
	}
	s.wantWarm(when)
}

func (s *shop) wantWarm(when string) {
	s.Helper()
	for _, got := range s.look(s.reader.Service) {
		if got.tier != shelflife.Near && got.tier != shelflife.Redis {
			s.Fatalf("%s, %s is not cached: %s", when, got.what, got.tier)
		}
	}
}
