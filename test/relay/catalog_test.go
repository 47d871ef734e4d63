// Package relay_test runs the relay on a replication slot, with real servers on both sides.
package relay_test

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
	"example.com/shelflife/migrations"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// Tests that change a setting of the shared servers are not parallel, and so run alone.
func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const (
	oldPrice = 100
	missing  = -1 // the price of a product that is not found
)

// A catalog is products 1 to 3, and a cache of their prices in which nothing expires: only a relay can put it right.
type catalog struct {
	*testkit.World

	slot    string
	admin   *redis.Client
	cache   *cache.Cache
	options relay.Options // for its next relay
}

func newCatalog(w *testkit.World) *catalog {
	w.Helper()
	w.OK(migrations.Up(w.Context(), w.PrimaryURL))
	w.Exec(`INSERT INTO products (sku, name, price_minor, currency) SELECT i, 'mug', 100, 'USD' FROM generate_series(1, 3) AS i`)

	node := w.Redis.Nodes()[0]
	c := &catalog{World: w, slot: pg.SlotName(w.ID), admin: node.Client()}
	w.OK(c.admin.ACLSetUser(w.Context(), w.ID, "on", ">"+w.ID, "~*", "+@all").Err())
	client := redis.NewClient(&redis.Options{Addr: node.Addr(), Username: w.ID, Password: w.ID})
	w.Cleanup(func() { _ = client.Close() })
	var err error
	c.cache, err = cache.New(client, c.load, cache.Options{Prefix: w.ID, TTL: time.Hour, ShortTTL: time.Hour, RedisTimeout: time.Minute})
	w.OK(err)
	w.Cleanup(c.cache.Close)

	c.options = relay.Options{
		Plan:   relay.Plan{Name: w.ID, Tables: []relay.Table{product.ChangeTable()}},
		Source: product.ChangeSource(w.PrimaryURL), Sink: c.cache, Redis: client, Patience: 500 * time.Millisecond,
	}
	return c
}

// relayed returns a warm catalog on the shared servers, whose relay has made the purges of a first start.
func relayed(t *testing.T) (*catalog, *relay) {
	t.Helper()
	c := newCatalog(testkit.New(t))
	r := c.startRelay(relay.Streaming)
	r.wantPurges(relay.NewRedisMaster, relay.NewSlot)
	c.warm(1, 2, 3)
	return c, r
}

func (c *catalog) load(ctx context.Context, keys []string) ([]cache.Row, error) {
	conn, err := pgx.Connect(ctx, c.PrimaryURL+"&target_session_attrs=read-write")
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT id::text, version, price_minor::text FROM products WHERE id = ANY ($1::text[]::bigint[])`, keys)
	return pgx.CollectRows(rows, func(found pgx.CollectableRow) (row cache.Row, err error) {
		return row, found.Scan(&row.Key, &row.Version, &row.Data)
	})
}

func (c *catalog) price(id int) int {
	c.Helper()
	result, err := c.cache.Read(c.Context(), strconv.Itoa(id))
	c.OK(err)
	if !result.Found() {
		return missing
	}
	price, err := strconv.Atoi(string(result.Data))
	c.OK(err)
	return price
}

func (c *catalog) cached(id int) bool {
	c.Helper()
	entries, err := c.cache.Peek(c.Context(), []string{strconv.Itoa(id)})
	c.OK(err)
	return entries[0].Tier == cache.Redis
}

func (c *catalog) warm(ids ...int) {
	c.Helper()
	for _, id := range ids {
		if c.price(id); !c.cached(id) {
			c.Fatalf("a read of product %d did not cache it", id)
		}
	}
}

func (c *catalog) wantPrice(id, want int) {
	c.Helper()
	if got := c.price(id); got != want {
		c.Fatalf("stale read: product %d has the price %d, want %d", id, got, want)
	}
}

func (c *catalog) awaitPrice(id, want int) {
	c.Helper()
	stacktest.Eventually(c, "the price "+strconv.Itoa(want), func() bool { return c.price(id) == want })
}

// wantRelaying shows that a row's change gets through now.
func (c *catalog) wantRelaying(r *relay) {
	c.Helper()
	r.awaitState(relay.Streaming)
	c.AwaitRelayed()
	stacktest.Eventually(c, "product 3 to be cached", func() bool { c.price(3); return c.cached(3) })
	before := c.price(3)
	c.Exec(`UPDATE products SET price_minor = price_minor + 1 WHERE id = 3`)
	c.AwaitRelayed()
	c.wantPrice(3, before+1)
}

// slotHas is the SQL condition that the catalog's slot exists and meets this one.
func (c *catalog) slotHas(condition string) string {
	return "EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '" + c.slot + "' AND " + condition + ")"
}

// A relay remembers its log, and the error of its start.
type relay struct {
	*relay.Relay

	t        *testing.T
	startErr error
	log      rig.Log
	counted  map[relay.Cause]int
}

func (c *catalog) startRelay(state relay.State) *relay {
	c.Helper()
	return startRelay(c.T, c.options, state)
}

// startRelay returns once the relay is in this state.
func startRelay(t *testing.T, options relay.Options, state relay.State) *relay {
	t.Helper()
	r := &relay{t: t, counted: map[relay.Cause]int{}}
	options.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	if r.Relay, r.startErr = relay.Start(t.Context(), options); r.Relay == nil || state == relay.Streaming && r.startErr != nil {
		t.Fatal(r.startErr)
	}
	t.Cleanup(func() {
		r.Close()
		t.Log(r.log.String())
	})
	r.awaitState(state)
	return r
}

func (r *relay) logged(text string) int { return strings.Count(r.log.String(), text) }

func (r *relay) awaitState(state relay.State) {
	r.t.Helper()
	stacktest.Eventually(r.t, "the relay to be "+string(state), func() bool { return r.Status().State == state })
}

// awaitComplaint waits until the status and the log both give this cause.
func (r *relay) awaitComplaint(state relay.State, cause string) {
	r.t.Helper()
	quoted := strconv.Quote(cause)
	stacktest.Eventually(r.t, "the relay to be "+string(state)+" for "+cause, func() bool {
		status := r.Status()
		return status.State == state && !status.Healthy() && strings.Contains(status.Err.Error(), cause) && r.logged(quoted[1:len(quoted)-1]) > 0
	})
}

// wantPurges waits for the purges since its last call, which must be exactly these.
func (r *relay) wantPurges(want ...relay.Cause) {
	r.t.Helper()
	for _, cause := range want {
		r.counted[cause]++
		r.awaitPurges(cause, r.counted[cause])
	}
	got := r.Status().Purges
	maps.DeleteFunc(got, func(_ relay.Cause, n int) bool { return n == 0 })
	if !maps.Equal(got, r.counted) {
		r.t.Fatalf("the relay's purges are %v, want %v", got, r.counted)
	}
}

func (r *relay) awaitPurges(cause relay.Cause, n int) {
	r.t.Helper()
	stacktest.Eventually(r.t, "a purge for "+string(cause), func() bool { return r.Status().Purges[cause] >= n })
}
