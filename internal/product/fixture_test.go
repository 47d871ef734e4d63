package product_test

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/migrations"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// catalog is the service on a database of its own. Its lease is long, so that polls seldom hide a missing Sync.
type catalog struct {
	*product.Service

	store *product.Store
	db    *postgres.DB
	name  string // of the database, and of its owner
	url   string
}

// newCatalog sets up the least that the schema must work with: the C locale, and an owner who is no superuser.
func newCatalog(t *testing.T) *catalog {
	t.Helper()
	servers := stacktest.Shared(t)
	name := "c" + strings.ToLower(rand.Text())
	admin, err := pgx.Connect(t.Context(), servers.Primary.URL("postgres"))
	stacktest.OK(t, err)
	defer admin.Close(context.Background())
	_, err = admin.Exec(t.Context(), "CREATE ROLE "+name+" LOGIN PASSWORD '"+name+"'")
	stacktest.OK(t, err)
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name+" OWNER "+name+" TEMPLATE template0 LOCALE 'C' ENCODING 'UTF8'")
	stacktest.OK(t, err)
	asOwner := func(superuserURL string) string {
		u, err := url.Parse(superuserURL)
		stacktest.OK(t, err)
		u.User = url.UserPassword(name, name)
		return u.String()
	}

	c := &catalog{name: name, url: asOwner(servers.Primary.URL(name))}
	stacktest.OK(t, migrations.Up(t.Context(), c.url))
	stacktest.OK(t, servers.CatchUp(t.Context()))
	c.db, err = postgres.Open(t.Context(), postgres.Options{PrimaryURL: c.url, ReplicaURL: asOwner(servers.Replica.URL(name))})
	stacktest.OK(t, err)
	t.Cleanup(c.db.Close)

	c.store = product.NewStore(c.db)
	hub, err := shelflife.New(servers.Redis.Nodes()[0].Client(), shelflife.Options{Prefix: name, Log: c.db.DB, NearTTL: shelflife.MaxLease, RedisTimeout: 10 * time.Second})
	stacktest.OK(t, err)
	t.Cleanup(hub.Close)
	c.Service = product.Define(hub, c.store).Service()
	return c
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
