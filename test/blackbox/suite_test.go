// Package blackbox_test tries two running instances as their clients and operators would: through
// HTTP, SQL and the servers' off switches. By default it starts them on a private stack. With the
// tag compose it uses the ones that the BLACKBOX_ variables name.
package blackbox_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestDeployment(t *testing.T) {
	d := connect(t, deploy(t))

	// One at a time, since they pause and stop what they share. The catalog need not be empty.
	t.Run("lifecycle", d.lifecycle)
	t.Run("cache status", d.cacheStatus)
	t.Run("batch", d.batch)
	t.Run("list", d.list)
	t.Run("by SKU", d.bySKU)
	t.Run("PUT by SKU", d.putBySKU)
	t.Run("categories", d.categories)
	t.Run("replace", d.replace)
	t.Run("patch", d.patch)
	t.Run("duplicate SKU", d.duplicateSKU)
	t.Run("stock", d.stock)
	t.Run("basket", d.basket)
	t.Run("If-Match", d.ifMatch)
	t.Run("If-None-Match on writes", d.ifNoneMatchOnWrites)
	t.Run("idempotency", d.idempotency)
	t.Run("token", d.bearerToken)
	t.Run("routes", d.routes)

	t.Run("ordinary input", d.ordinaryInput)
	t.Run("values come back as sent", d.asSent)
	t.Run("largest product", d.largestProduct)
	t.Run("bad bodies", d.badBodies)
	t.Run("all field errors at once", d.allFieldErrors)
	t.Run("bad parameters", d.badParameters)

	t.Run("purchases", d.purchases)
	t.Run("overlapping baskets", d.overlappingBaskets)
	t.Run("concurrent patches", d.concurrentPatches)
	t.Run("stampede", d.stampede)
	t.Run("raw SQL", d.rawSQL)
	t.Run("raw SQL and the storefront", d.rawSQLReachesTheStorefront)
	t.Run("read after write", d.readAfterWrite)

	t.Run("replica outage", d.replicaOutage)
	t.Run("Redis outage", d.redisOutage)
}

// target says where a deployment is, and how to stop and start its "redis" and its "replica".
type target struct {
	urls                             []string
	token                            string
	primaryURL, replicaURL, redisURL string
	stop, start                      func(ctx context.Context, service string) error
}

type deployment struct {
	target

	a, b             *apitest.Client
	primary, replica *pgxpool.Pool
	redis            *redis.Client
}

func connect(t *testing.T, to target) *deployment {
	t.Helper()
	pool := func(url string) *pgxpool.Pool {
		pool, err := pgxpool.New(t.Context(), url)
		stacktest.OK(t, err)
		t.Cleanup(pool.Close)
		return pool
	}
	options, err := redis.ParseURL(to.redisURL)
	stacktest.OK(t, err)
	d := &deployment{
		target:  to,
		a:       apitest.New(t, to.urls[0], to.token),
		b:       apitest.New(t, to.urls[1], to.token),
		primary: pool(to.primaryURL),
		replica: pool(to.replicaURL),
		redis:   redis.NewClient(options),
	}
	t.Cleanup(func() { d.redis.Close() })
	d.awaitReadiness(t, `"status":"ready"`)
	return d
}

func (d *deployment) instance(i int) *apitest.Client {
	return []*apitest.Client{d.a, d.b}[i%2]
}

func (d *deployment) awaitReadiness(t *testing.T, text string) {
	t.Helper()
	stacktest.Eventually(t, "/readyz to say "+text, func() bool {
		return strings.Contains(d.a.Get(t, "/readyz").Want(http.StatusOK).Body, text) &&
			strings.Contains(d.b.Get(t, "/readyz").Want(http.StatusOK).Body, text)
	})
}

// lease is the default NEAR_CACHE_TTL.
const lease = 100 * time.Millisecond

// sql returns one lease after its commit, from when every read must see that.
func (d *deployment) sql(t *testing.T, statement string) {
	t.Helper()
	_, err := d.primary.Exec(t.Context(), statement)
	stacktest.OK(t, err)
	time.Sleep(lease)
}

// product is what the tests look at, spelled as a client would.
type product struct {
	ID         int64  `json:"id"`
	SKU        string `json:"sku"`
	Name       string `json:"name"`
	PriceMinor int64  `json:"price_minor"`
	Stock      int64  `json:"stock"`
	Version    int64  `json:"version"`
}

func (p product) path() string { return fmt.Sprint("/products/", p.ID) }

type page struct {
	Items      []product `json:"items"`
	NextCursor string    `json:"next_cursor"`
	Missing    []int64   `json:"missing"`
}

func unique() string { return "T-" + rand.Text() }

// body returns a product of this SKU, with more members if given.
func body(sku string, more ...string) string {
	return fmt.Sprintf(`{"sku":%q,%s}`, sku, strings.Join(append(more, `"name":"Mug","price_minor":100,"currency":"USD"`), ","))
}

func (d *deployment) post(t *testing.T, body string, headers ...string) apitest.Response {
	t.Helper()
	return d.a.Do(t, http.MethodPost, "/products", body, headers...)
}

func (d *deployment) create(t *testing.T, more ...string) product {
	t.Helper()
	return apitest.Decode[product](d.post(t, body(unique(), more...)).Want(http.StatusCreated))
}

// pauseReplay holds the replica back until the test ends.
func (d *deployment) pauseReplay(t *testing.T) {
	t.Helper()
	_, err := d.replica.Exec(t.Context(), `SELECT pg_wal_replay_pause()`)
	stacktest.OK(t, err)
	t.Cleanup(func() {
		_, err := d.replica.Exec(context.Background(), `SELECT pg_wal_replay_resume()`)
		stacktest.OK(t, err)
	})
	stacktest.Eventually(t, "replay to pause", func() (paused bool) {
		stacktest.OK(t, d.replica.QueryRow(t.Context(), `SELECT pg_get_wal_replay_pause_state() = 'paused'`).Scan(&paused))
		return paused
	})
}
