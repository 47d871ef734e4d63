package product_test

import (
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/productsql"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/migrations"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// catalog is a database of its own, which its owner has migrated, and an instance on it.
type catalog struct {
	*testkit.World
	*instance
}

type instance struct {
	*product.Service

	hub    *shelflife.Hub
	caches *productsql.Caches
	store  *productsql.Store
	db     *postgres.DB

	loads, locksMissed atomic.Int64
}

func newCatalog(t *testing.T) *catalog {
	t.Helper()
	c := migrated(t)
	c.AwaitReplica()
	c.instance = c.open(shelflife.Options{})
	return c
}

// migrated is newCatalog without the instance.
func migrated(t *testing.T) *catalog {
	t.Helper()
	c := &catalog{World: testkit.Plain(t)}
	c.OK(migrations.Up(t.Context(), c.AsOwner(c.PrimaryURL)))
	return c
}

// open starts an instance. Its lease is long, so that polls seldom hide a missing Sync.
func (c *catalog) open(opts shelflife.Options) *instance {
	c.Helper()
	servers := postgres.Options{PrimaryURL: c.AsOwner(c.PrimaryURL)}
	if c.ReplicaURL != "" {
		servers.ReplicaURL = c.AsOwner(c.ReplicaURL)
	}
	db, err := postgres.Open(c.Context(), servers)
	c.OK(err)
	c.Cleanup(db.Close)
	in := &instance{db: db, store: productsql.NewStore(db)}

	opts.Prefix, opts.Log, opts.NearTTL, opts.Logger = c.ID, db.DB, shelflife.MaxLease, slog.New(slog.NewTextHandler(c.Output(), nil))
	opts.ShortTTL, opts.RedisTimeout, opts.RebuildWait = time.Minute, time.Minute, time.Minute
	opts.Observe = func(e shelflife.Event) {
		if e.Step == shelflife.StepLoad {
			in.loads.Add(1)
		} else if e.Step == shelflife.StepWriteLock && e.Outcome != shelflife.OK {
			in.locksMissed.Add(1)
		}
	}
	in.hub, err = shelflife.New(c.DialRedis(), opts)
	c.OK(err)
	c.Cleanup(in.hub.Close)
	in.caches = productsql.Define(in.hub, in.store)
	in.Service = in.caches.Service()
	return in
}

func wantCode(t *testing.T, err error, want product.Code) {
	t.Helper()
	if got := product.CodeOf(err); got != want {
		t.Fatalf("got code %d (%v), want %d", got, err, want)
	}
}

func input(sku, name string) product.Input {
	return product.Input{SKU: &sku, Name: &name, PriceMinor: new(int64(100)), Currency: new("USD")}
}

func (c *catalog) create(t *testing.T, sku, name string) int64 {
	t.Helper()
	written, err := c.Create(t.Context(), input(sku, name), "")
	stacktest.OK(t, err)
	return written.ID
}

func (c *catalog) get(t *testing.T, id int64) product.Product {
	t.Helper()
	result, err := c.Get(t.Context(), id)
	stacktest.OK(t, err)
	p, err := product.Decode([]byte(result.Value.JSON))
	stacktest.OK(t, err)
	return p
}

func (c *catalog) exec(t *testing.T, sql string) {
	t.Helper()
	_, err := c.db.Primary.Exec(t.Context(), sql)
	stacktest.OK(t, err)
}

// number runs a query of one integer.
func (c *catalog) number(t *testing.T, sql string) (n int64) {
	t.Helper()
	stacktest.OK(t, c.db.Primary.QueryRow(t.Context(), sql).Scan(&n))
	return n
}

func (c *catalog) list(t *testing.T, q product.Query) (products []product.Product, next string) {
	t.Helper()
	page, err := c.List(t.Context(), q)
	stacktest.OK(t, err)
	for _, item := range page.Value.Items {
		p, err := product.Decode([]byte(item))
		stacktest.OK(t, err)
		products = append(products, p)
	}
	return products, page.Value.NextCursor
}
