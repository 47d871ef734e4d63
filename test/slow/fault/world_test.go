//go:build slow

package fault

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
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
	*testkit.World

	databaseURL string // lists the replica too, to follow a promotion
	env         []string

	holder, standby *process // of the relay's slot, at first
}

func emptyWorld(t *testing.T, opts stack.Options) *world {
	t.Helper()
	parallel(t)
	w := &world{World: testkit.Private(t, opts)}
	if w.Replica != nil {
		w.PrimaryURL = strings.Replace(w.PrimaryURL, w.Primary.Addr(), w.Primary.Addr()+","+w.Replica.Addr(), 1)
	}
	w.databaseURL, w.env = w.PrimaryURL, append(w.Env(), "CACHE_PREFIX="+prefix)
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

func (w *world) primary() *testkit.World {
	w.PrimaryURL = w.databaseURL
	return w.World
}

func (w *world) ok(err error)                     { w.Helper(); w.OK(err) }
func (w *world) connect() *pgx.Conn               { w.Helper(); return w.primary().Connect() }
func (w *world) exec(sql string)                  { w.Helper(); w.primary().Exec(sql) }
func (w *world) await(condition string)           { w.Helper(); w.primary().Await(condition) }
func (w *world) insert(first, last int)           { w.Helper(); w.primary().AddProducts(first, last) }
func (w *world) lock(sql string) (release func()) { w.Helper(); return w.primary().Lock(sql) }
func query[T any](w *world, sql string) T         { w.Helper(); return testkit.Query[T](w.primary(), sql) }

// slot is the SQL for an expression on the relay's row of pg_replication_slots.
func slot(expression string) string {
	return "(SELECT " + expression + " FROM pg_replication_slots WHERE slot_name = '" + pg.SlotName(prefix) + "')"
}

func (w *world) awaitRelayed() {
	w.Helper()
	w.await(slot("confirmed_flush_lsn") + " >= '" + query[string](w, "SELECT pg_current_wal_flush_lsn()::text") + "'")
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
