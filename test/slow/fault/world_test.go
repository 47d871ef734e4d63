//go:build slow

package fault

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

const (
	// Only a scenario changes products 1 to quiet, so no later write hides a stale entry. They make up
	// the category mugs. Traffic writes the others, up to products.
	quiet, products = 4, 16

	firstPrice = 100
	// lease is the default. To sleep for it times nothing: a read that begins later must see a commit from before.
	lease = 100 * time.Millisecond
)

// A world is a stack of its own, with Postgres's stock wal_level, and a catalog in it.
type world struct {
	*testkit.World

	a, b  *instance
	price int // of the quiet products
}

type instance = apptest.Process

func emptyWorld(t *testing.T, opts stack.Options) *world {
	t.Helper()
	parallel(t)
	if opts.PostgresSettings == nil {
		opts.PostgresSettings = map[string]string{"wal_level": "replica"}
	}
	w := &world{World: testkit.Private(t, opts), price: firstPrice}
	if w.Replica != nil { // so that instances follow a promotion
		w.PrimaryURL = strings.Replace(w.PrimaryURL, w.Primary.Addr(), w.Primary.Addr()+","+w.Replica.Addr(), 1)
	}
	return w
}

// newWorld has two instances, and the quiet products in their caches.
func newWorld(t *testing.T, opts stack.Options) *world {
	t.Helper()
	w := emptyWorld(t, opts)
	w.open()
	return w
}

// open starts the instances, b with these settings.
func (w *world) open(settings ...string) {
	w.Helper()
	w.a, w.b = w.serve(), w.serve(settings...)
	w.AddProducts(1, products)
	w.Exec(`UPDATE products SET category = 'mugs' WHERE id <= $1`, quiet)
	time.Sleep(time.Second) // the longest lease that b may have
	w.warm(w.a, w.b)
}

func (w *world) run(args ...string) *testkit.Process {
	w.Helper()
	return apptest.Run(w.World, nil, args...)
}

func (w *world) serve(settings ...string) *instance {
	w.Helper()
	return apptest.Serving(w.T, apptest.Run(w.World, settings, "serve"))
}

func (w *world) startTraffic(instances ...*instance) *testkit.Traffic {
	w.Helper()
	return w.StartTraffic(testkit.Load{Products: products, Quiet: quiet, Pace: 10 * time.Millisecond}, clients(instances)...)
}

func (w *world) finish(traffic *testkit.Traffic, excused testkit.Excuse, instances ...*instance) {
	w.Helper()
	traffic.Finish(excused, clients(instances)...)
	figure(w.T, "slowest request", traffic.Slowest())
}

func clients(instances []*instance) (all []*rig.Client) {
	for _, in := range instances {
		all = append(all, in.Process.Client)
	}
	return all
}

func productPath(id int) string { return fmt.Sprint("/products/", id) }
func priced(price int) string   { return fmt.Sprintf(`"price_minor":%d,`, price) }

// pathsTo are the cached reads that show a quiet product.
func pathsTo(id int) []string {
	return []string{productPath(id), fmt.Sprint("/products/by-sku/", id), fmt.Sprint("/products?ids=", id), "/categories/mugs/products?sort=price"}
}

// warm waits until the instances answer from their caches. Each answer on the way must be right.
func (w *world) warm(instances ...*instance) {
	w.Helper()
	for _, in := range instances {
		for id := 1; id <= quiet; id++ {
			for _, path := range append(pathsTo(id), "/categories") {
				stacktest.Eventually(w, "a hit on "+path, func() bool {
					answer := in.Get(w, path).Want(200)
					if path != "/categories" {
						answer.Want(200, priced(w.price))
					}
					return answer.Hit()
				})
			}
		}
	}
}

func (w *world) patch(writer *instance, id, price int) apitest.Response {
	w.Helper()
	return writer.Do(w, "PATCH", productPath(id), fmt.Sprintf(`{"price_minor":%d}`, price))
}

// wantPrice reads once, so a stale answer gets no second chance.
func (w *world) wantPrice(id int, readers ...*instance) {
	w.Helper()
	for _, path := range pathsTo(id) {
		for _, reader := range readers {
			reader.Get(w, path).Want(200, priced(w.price))
		}
	}
}

func (w *world) wantPrices(readers ...*instance) {
	w.Helper()
	for id := 1; id <= quiet; id++ {
		w.wantPrice(id, readers...)
	}
}

// reprice raises each quiet product's price through the API, and reads it at once. It returns how long a write took.
func (w *world) reprice(writer *instance, readers ...*instance) time.Duration {
	w.Helper()
	w.price++
	var took []time.Duration
	for id := 1; id <= quiet; id++ {
		start := time.Now()
		w.patch(writer, id, w.price).Want(200)
		took = append(took, time.Since(start))
		w.wantPrice(id, readers...)
	}
	slices.Sort(took)
	return took[len(took)/2]
}

// repriceBySQL raises the prices as psql would, and reads them one lease later.
func (w *world) repriceBySQL(readers ...*instance) {
	w.Helper()
	w.price++
	w.Exec(`UPDATE products SET price_minor = $1 WHERE id <= $2`, w.price, quiet)
	time.Sleep(lease)
	w.wantPrices(readers...)
}

func (w *world) metric(in *instance, series string) float64 {
	w.Helper()
	value, err := in.Metric(w.Context(), "shelflife_"+series)
	w.OK(err)
	return value
}
