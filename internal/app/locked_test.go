package app_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/testkit"
)

// serveStocked returns an instance with a small pool, and products from 1 to last that have this stock.
func serveStocked(t *testing.T, last, stock int) (*testkit.World, *apitest.Client) {
	t.Helper()
	w := apptest.Migrate(testkit.New(t))
	w.AddProducts(1, last)
	w.Exec(`UPDATE products SET stock = $1`, stock)
	config := apptest.ConfigOf(w)
	config.DatabaseURL += "&pool_max_conns=8"
	return w, apptest.Serve(t, config)
}

func TestLockedRowsHurtOnlyTheirOwnWriters(t *testing.T) {
	t.Parallel()
	const locked = 10 // more than the pool has connections
	w, client := serveStocked(t, 1+locked, 1000)
	release := w.Lock(`SELECT FROM products WHERE id > 1 FOR UPDATE`)

	answers := make(chan apitest.Response, 4*locked)
	for id := 2; id <= 1+locked; id++ {
		path := fmt.Sprint("/products/", id)
		for _, p := range []probe{
			{"PATCH", path, `{"stock":1}`}, {"DELETE", path, ""}, {"POST", path + "/stock-adjustments", `{"delta":-1}`},
			{"POST", "/stock-adjustments", fmt.Sprintf(`{"items":[{"id":1,"delta":-1},{"id":%d,"delta":-1}]}`, id)},
		} {
			go func() { answers <- client.Do(t, p.method, p.path, p.body) }()
		}
	}
	w.Await(`EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`)
	client.Do(t, "POST", "/products/1/stock-adjustments", `{"delta":-1}`).Want(200, `"stock":999,`)
	if len(answers) == cap(answers) {
		t.Error("a free product was written only when the writers of the locked ones had given up")
	}
	for range cap(answers) {
		answer := (<-answers).Want(503, "is locked by another transaction").WantHeader("Retry-After", "1")
		if strings.Contains(answer.Body, "product 1 ") {
			t.Errorf("a basket blames its free product: %s", answer.Body)
		}
	}

	release()
	client.Do(t, "POST", "/products/2/stock-adjustments", `{"delta":-1}`).Want(200, `"stock":999,`)
	client.Get(t, "/products/1").Want(200, `"stock":999,`)
}

func TestWriterOutwaitsABriefLock(t *testing.T) {
	t.Parallel()
	w, client := serveStocked(t, 1, 1)
	release := w.Lock(`SELECT FROM products FOR UPDATE`)
	answer := make(chan apitest.Response)
	go func() {
		answer <- client.Do(t, probeAdjust.method, probeAdjust.path, probeAdjust.body, "Idempotency-Key: k")
	}()
	const waits = `EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`
	w.Await(waits)
	w.Await(`NOT ` + waits)
	release()
	(<-answer).Want(200, `"stock":0,`).WantHeader("Idempotent-Replayed", "")
}

func TestBurstOnOneProductTakesOneConnectionAndAllSucceed(t *testing.T) {
	t.Parallel()
	const buyers = 80 // ten times the pool
	w, client := serveStocked(t, 1, buyers)
	w.Exec(`CREATE TABLE rivals (n int);` + ownersTrigger("BEFORE UPDATE", `INSERT INTO rivals
		SELECT count(*) FROM pg_locks WHERE relation = 'products'::regclass AND mode = 'RowExclusiveLock'
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database()); RETURN NEW`))
	var all sync.WaitGroup
	for i := range buyers {
		p := []probe{probeAdjust, {"POST", "/stock-adjustments", `{"items":[{"id":1,"delta":-1}]}`}}[i%2]
		all.Go(func() {
			if answer := client.Do(t, p.method, p.path, p.body); answer.Status != 200 {
				t.Errorf("a purchase got %d: %s", answer.Status, answer.Body)
			}
		})
	}
	all.Wait()
	client.Get(t, "/products/1").Want(200, `"stock":0,`)
	if n := testkit.Query[int](w, `SELECT max(n) FROM rivals`); n != 1 {
		t.Errorf("%d writers of one product were in the database at once", n)
	}
}
