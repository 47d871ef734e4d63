package cdc_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/migrations"
)

// Tests that change a setting of the shared servers are not parallel, and so run alone.
func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const (
	oldPrice = 100
	missing  = -1 // the price of a product that is not found
)

// A catalog is products 1 to 3, and a cache in which nothing expires: only a relay can put it right.
type catalog struct {
	*testing.T

	url    string
	name   string // of its slot, its key prefix and its Redis user
	db     *postgres.DB
	admin  *redis.Client
	client *redis.Client
	cache  *cache.Cache
}

func newCatalog(t *testing.T, servers *stack.Stack) *catalog {
	t.Helper()
	url, _ := stacktest.Database(t, servers)
	return openCatalog(t, servers, url)
}

func openCatalog(t *testing.T, servers *stack.Stack, url string) *catalog {
	t.Helper()
	node := servers.Redis.Nodes()[0]
	c := &catalog{T: t, url: url, name: cdc.SlotName(rand.Text()), admin: node.Client()}
	c.ok(migrations.Up(t.Context(), url))
	c.db = c.connect(url)
	t.Cleanup(func() { _ = cdc.Remove(context.Background(), c.db, c.name) }) // Slots are few.

	c.ok(c.admin.ACLSetUser(t.Context(), c.name, "on", ">"+c.name, "~*", "+@all").Err())
	c.client = redis.NewClient(&redis.Options{Addr: node.Addr(), Username: c.name, Password: c.name})
	t.Cleanup(func() { _ = c.client.Close() })
	var err error
	c.cache, err = cache.New(c.client, product.NewStore(c.db).Loader(c.db.OnPrimary),
		cache.Options{Prefix: c.name, TTL: time.Hour, ShortTTL: time.Hour, RedisTimeout: time.Minute})
	c.ok(err)
	t.Cleanup(c.cache.Close)

	c.exec(`INSERT INTO products (sku, name, price_minor, currency) SELECT i, 'mug', 100, 'USD' FROM generate_series(1, 3) AS i`)
	return c
}

func (c *catalog) ok(err error) {
	c.Helper()
	stacktest.OK(c, err)
}

func (c *catalog) connect(url string) *postgres.DB {
	c.Helper()
	db, err := postgres.Open(c.Context(), postgres.Options{PrimaryURL: url})
	c.ok(err)
	c.Cleanup(db.Close)
	return db
}

func (c *catalog) exec(sql string) {
	c.Helper()
	_, err := c.db.Primary.Exec(c.Context(), sql)
	c.ok(err)
}

func query[T bool | string](c *catalog, sql string) (value T) {
	c.Helper()
	c.ok(c.db.Primary.QueryRow(c.Context(), sql).Scan(&value))
	return value
}

// await waits until an SQL condition holds.
func (c *catalog) await(condition string) {
	c.Helper()
	stacktest.Eventually(c, condition, func() bool { return query[bool](c, "SELECT "+condition) })
}

// slotHas is the SQL condition that the catalog's slot exists and meets this one.
func (c *catalog) slotHas(condition string) string {
	return "EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '" + c.name + "' AND " + condition + ")"
}

// awaitRelayed waits until the relay has confirmed every commit so far.
func (c *catalog) awaitRelayed() {
	c.Helper()
	c.await(c.slotHas("confirmed_flush_lsn >= '" + query[string](c, "SELECT pg_current_wal_flush_lsn()::text") + "'"))
}

// setServer changes a setting of the whole server until the test ends.
func (c *catalog) setServer(name, value string) {
	c.Helper()
	change := func(how string) {
		for _, sql := range []string{"ALTER SYSTEM " + how, "SELECT pg_reload_conf()"} {
			_, err := c.db.Primary.Exec(context.Background(), sql)
			c.ok(err)
		}
	}
	change("SET " + name + " = '" + value + "'")
	c.Cleanup(func() { change("RESET " + name) })
	c.await("current_setting('" + name + "') = '" + value + "'")
}

func (c *catalog) price(id int64) int64 {
	c.Helper()
	result, err := c.cache.Read(c.Context(), product.Key(id))
	c.ok(err)
	if !result.Found() {
		return missing
	}
	p, err := product.Decode(result.Data)
	c.ok(err)
	return p.PriceMinor
}

func (c *catalog) cached(id int64) bool {
	c.Helper()
	entries, err := c.cache.Peek(c.Context(), []string{product.Key(id)})
	c.ok(err)
	return entries[0].Tier == cache.Redis
}

func (c *catalog) warm(ids ...int64) {
	c.Helper()
	for _, id := range ids {
		if c.price(id); !c.cached(id) {
			c.Fatalf("a read of product %d did not cache it", id)
		}
	}
}

func (c *catalog) wantPrice(id, want int64) {
	c.Helper()
	if got := c.price(id); got != want {
		c.Fatalf("stale read: product %d has the price %d, want %d", id, got, want)
	}
}

// A relay remembers its purges and its log.
type relay struct {
	*cdc.Relay

	t      *testing.T
	mu     sync.Mutex
	purges []cdc.Cause
	log    strings.Builder
}

// startRelay returns once the relay is in this state.
func (c *catalog) startRelay(state cdc.State) *relay {
	c.Helper()
	return c.startRelayOn(c.db, state)
}

func (c *catalog) startRelayOn(db *postgres.DB, state cdc.State) *relay {
	c.Helper()
	r := &relay{t: c.T}
	r.Relay = cdc.Start(db, c.client, c.cache, cdc.Options{
		Slot: c.name, Table: "products", Patience: 500 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug})),
		OnPurge: func(cause cdc.Cause) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.purges = append(r.purges, cause)
		},
	})
	c.Cleanup(r.Close)
	r.awaitState(state)
	return r
}

// relayed returns a warm catalog on the shared servers, whose relay has made the purges of a first start.
func relayed(t *testing.T) (*catalog, *relay) {
	t.Helper()
	c := newCatalog(t, stacktest.Shared(t))
	r := c.startRelay(cdc.Streaming)
	r.wantPurges(cdc.NewRedisMaster, cdc.NewSlot)
	c.warm(1, 2, 3)
	return c, r
}

func (r *relay) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.t.Output().Write(line)
	return r.log.Write(line)
}

func (r *relay) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), text)
}

func (r *relay) awaitState(state cdc.State) {
	r.t.Helper()
	stacktest.Eventually(r.t, "the relay to be "+string(state), func() bool { return r.State() == state })
}

// wantPurges waits for the purges since its last call, which must be exactly these.
func (r *relay) wantPurges(want ...cdc.Cause) {
	r.t.Helper()
	var got []cdc.Cause
	stacktest.Eventually(r.t, "the relay to purge", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		got, r.purges = append(got, r.purges...), nil
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		r.t.Fatalf("the relay purged for %q, want %q", got, want)
	}
}
