//go:build slow

package fault

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

const (
	prefix = "shop"

	// Traffic reads products 1 to quiet, but only a scenario changes them, so no
	// later write hides a lost invalidation. It writes the others, up to products.
	quiet, products = 10, 30

	notFound, oldPrice, newPrice = 0, 100, 200
)

// A world is a stack of its own, and a catalog in it.
type world struct {
	*testing.T
	*stack.Stack

	databaseURL string // lists the replica too, to follow a promotion
	env         []string

	holder, standby *process // of the relay's slot, at first
}

func emptyWorld(t *testing.T, opts stack.Options) *world {
	t.Helper()
	parallel(t)
	w := &world{T: t, Stack: stacktest.New(t, opts)}
	w.databaseURL = w.Primary.URL(stack.Database)
	if w.Replica != nil {
		w.databaseURL = strings.Replace(w.databaseURL, w.Primary.Addr(), w.Primary.Addr()+","+w.Replica.Addr(), 1)
		w.env = append(w.env, "DATABASE_REPLICA_URL="+w.Replica.URL(stack.Database))
	}
	w.env = append(w.env, "DATABASE_URL="+w.databaseURL, "REDIS_URL="+w.Redis.URL(), "REDIS_CA_FILE="+w.Redis.CAFile(), "CACHE_PREFIX="+prefix)
	return w
}

// newWorld has two instances, and the quiet products in its cache.
func newWorld(t *testing.T, opts stack.Options) *world {
	t.Helper()
	w := emptyWorld(t, opts)
	w.holder = w.run("serve").serving()
	w.holder.awaitReadiness(`"relay":"streaming"`)
	w.standby = w.run("serve").serving()
	w.standby.awaitReadiness(`"relay":"standby"`)
	w.insert(1, products)
	w.awaitRelayed()
	w.awaitQuiet(oldPrice, w.both()...)
	return w
}

func (w *world) both() []*process { return []*process{w.holder, w.standby} }

func (w *world) run(args ...string) *process { return spawn(w.T, w.env, args...) }

func (w *world) ok(err error) {
	w.Helper()
	stacktest.OK(w.T, err)
}

// connect gives a new connection, as an old one may not have survived a fault.
func (w *world) connect() *pgx.Conn {
	w.Helper()
	conn, err := pgx.Connect(w.Context(), w.databaseURL+"&target_session_attrs=read-write&connect_timeout=5")
	w.ok(err)
	return conn
}

func (w *world) exec(sql string) {
	w.Helper()
	conn := w.connect()
	defer conn.Close(w.Context())
	_, err := conn.Exec(w.Context(), sql)
	w.ok(err)
}

func query[T bool | int | string | []int](w *world, sql string) (value T) {
	w.Helper()
	conn := w.connect()
	defer conn.Close(w.Context())
	w.ok(conn.QueryRow(w.Context(), sql).Scan(&value))
	return value
}

// await waits until an SQL condition holds.
func (w *world) await(condition string) {
	w.Helper()
	conn := w.connect()
	defer conn.Close(w.Context())
	stacktest.Eventually(w, condition, func() (holds bool) {
		w.ok(conn.QueryRow(w.Context(), "SELECT ("+condition+") IS TRUE").Scan(&holds))
		return holds
	})
}

// slot is the SQL for an expression on the relay's row of pg_replication_slots.
func slot(expression string) string {
	return "(SELECT " + expression + " FROM pg_replication_slots WHERE slot_name = '" + cdc.SlotName(prefix) + "')"
}

func (w *world) awaitRelayed() {
	w.Helper()
	w.await(slot("confirmed_flush_lsn") + " >= '" + query[string](w, "SELECT pg_current_wal_flush_lsn()::text") + "'")
}

// insert skips the triggers: the search index would take most of the time.
func (w *world) insert(first, last int) {
	w.Helper()
	w.exec(fmt.Sprintf(`
		SET session_replication_role = replica;
		INSERT INTO products (sku, name, price_minor, currency)
		SELECT i, 'Stoneware mug', %d, 'USD' FROM generate_series(%d, %d) AS i`, oldPrice, first, last))
}

// repriceBySQL gives the quiet products from first on the new price, and tells no instance.
func (w *world) repriceBySQL(first int) {
	w.Helper()
	w.exec(fmt.Sprintf(`UPDATE products SET price_minor = %d WHERE id BETWEEN %d AND %d`, newPrice, first, quiet))
}

// awaitQuiet returns how long it took until the instances served every quiet product from the cache, at this price.
func (w *world) awaitQuiet(price int, instances ...*process) time.Duration {
	w.Helper()
	start := time.Now()
	for id := 1; id <= quiet; id++ {
		for _, instance := range instances {
			instance.awaitHit(id, price)
		}
	}
	return time.Since(start)
}

// lock runs a statement that takes a lock, and holds it until release.
func (w *world) lock(sql string) (release func()) {
	w.Helper()
	conn := w.connect()
	_, err := conn.Exec(w.Context(), "BEGIN; "+sql)
	w.ok(err)
	return func() { w.ok(conn.Close(w.Context())) }
}
