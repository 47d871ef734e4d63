package audit_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/audit"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/migrations"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// cached is more than one page: 450 products, and one id that is not found.
const cached = 451

type fixture struct {
	audit.Auditor

	t        *testing.T
	db       *postgres.DB
	hub      *shelflife.Hub
	caches   *product.Caches
	redis    *redis.Client
	prefix   string
	progress int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	servers := stacktest.Shared(t)
	url, _ := stacktest.Database(t, servers)
	f := &fixture{t: t, redis: servers.Redis.Nodes()[0].Client(), prefix: rand.Text()}
	err := migrations.Up(t.Context(), url)
	f.ok(err)
	f.db, err = postgres.Open(t.Context(), postgres.Options{PrimaryURL: url})
	f.ok(err)
	t.Cleanup(f.db.Close)
	f.exec(`INSERT INTO products (sku, name, price_minor, currency) SELECT i, 'mug', 100, 'USD' FROM generate_series(1, 450) AS i`)

	f.hub, err = shelflife.New(f.redis, shelflife.Options{Prefix: f.prefix, ShortTTL: time.Hour, RedisTimeout: time.Minute})
	f.ok(err)
	t.Cleanup(f.hub.Close)
	f.caches = product.Define(f.hub, product.NewStore(f.db), "1", nil)
	f.Subjects, f.Grace, f.Progress = audit.Catalog(f.caches), audit.Sleep(0), func(checked int) { f.progress = checked }
	f.readAll()
	return f
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	stacktest.OK(f.t, err)
}

func (f *fixture) exec(sql string) {
	f.t.Helper()
	_, err := f.db.Primary.Exec(f.t.Context(), sql)
	f.ok(err)
}

func (f *fixture) readAll() {
	f.t.Helper()
	var ids []int64
	for id := range int64(cached) {
		ids = append(ids, id+1)
	}
	_, err := f.caches.Products.ReadMany(f.t.Context(), ids)
	f.ok(err)
}

func (f *fixture) run() audit.Report {
	f.t.Helper()
	report, err := f.Run(f.t.Context())
	f.ok(err)
	return report
}

func TestAuditFindsAndRepairsPlantedMismatches(t *testing.T) {
	f := newFixture(t)
	if report := f.run(); report.Checked < cached || f.progress != report.Checked || report.InFlight+len(report.Mismatches) > 0 {
		t.Fatalf("a sound cache gave %+v, with progress up to %d", report, f.progress)
	}

	f.ok(f.redis.HSet(t.Context(), f.prefix+":{1}", "data", `{"price_minor":1}`).Err())
	f.ok(f.redis.HSet(t.Context(), f.prefix+":{2}", "version", 7).Err())
	f.exec(`UPDATE products SET price_minor = 1 WHERE id = 3; DELETE FROM products WHERE id = 4;
		INSERT INTO products (sku, name, price_minor, currency) VALUES ('new', 'cup', 1, 'USD')`)
	report := f.run()
	var got []string
	for _, mismatch := range report.Mismatches {
		got = append(got, mismatch.String())
	}
	if want := []string{
		`product "1": cache and primary both have version 1, but the bytes differ`,
		`product "2": the cache has version 7, and the primary version 1`,
		`product "3": the cache has version 1, and the primary version 2`,
		`product "4": the cache has version 1, and the primary no such row`,
		`product "451": the cache has no such row, and the primary version 1`,
	}; !slices.Equal(got, want) {
		t.Fatalf("the audit found:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}

	f.ok(f.hub.Invalidate(t.Context(), report.Keys()...))
	f.readAll()
	if report := f.run(); len(report.Mismatches) > 0 {
		t.Errorf("after the repair the audit found %v", report.Mismatches)
	}
}

func TestAuditCoversSKUsAndCategories(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.exec(`UPDATE products SET category = 'mugs' WHERE id <= 3`)
	read := func() {
		service := f.caches.Service()
		_, skuErr := service.GetBySKU(ctx, "1")
		_, menuErr := service.Categories(ctx)
		_, pageErr := service.CategoryPage(ctx, product.CategoryQuery{Category: "mugs"})
		f.ok(errors.Join(skuErr, menuErr, pageErr))
	}
	f.ok(f.hub.Purge(ctx))
	read()
	if report := f.run(); report.Checked < 6 || len(report.Mismatches) > 0 {
		t.Fatalf("a sound cache gave %+v", report)
	}

	f.exec(`DELETE FROM products WHERE id = 1; UPDATE products SET sku = '1' WHERE id = 9`)
	report := f.run()
	if got, want := fmt.Sprint(report.Mismatches), fmt.Sprint([]string{
		`product "1": the cache has version 2, and the primary no such row`,
		`category "listing:mugs:id:250": cache and primary both have products in it, but the bytes differ`,
		`categories "menu:": cache and primary both have counts, but the bytes differ`,
		`SKU "sku:1": the cache has product 1, and the primary product 9`,
	}); got != want {
		t.Fatalf("the audit found:\n%s\nwant:\n%s", got, want)
	}
	f.ok(f.hub.Invalidate(ctx, report.Keys()...))
	read()
	if report := f.run(); len(report.Mismatches) > 0 {
		t.Errorf("after the repair the audit found %v", report.Mismatches)
	}
}

func TestAuditTellsWritesInFlightFromAMismatch(t *testing.T) {
	f := newFixture(t)
	f.exec(`UPDATE products SET stock = 1 WHERE id <= 3`)
	// Between the two looks, the writes of 1 and 2 finish, and another write of 2 commits.
	f.Grace = func(ctx context.Context) error {
		f.ok(f.hub.Invalidate(ctx, f.caches.Products.Key(1).At(2), f.caches.Products.Key(2).At(2)))
		f.readAll()
		f.exec(`UPDATE products SET stock = 2 WHERE id = 2`)
		return nil
	}
	if report := f.run(); report.InFlight != 2 || len(report.Mismatches) != 1 || report.Mismatches[0].Cached.Key.String() != "3" {
		t.Fatalf("got %d in flight and the mismatches %v, want 2 and product 3", report.InFlight, report.Mismatches)
	}
}
