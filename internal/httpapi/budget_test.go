package httpapi_test

import (
	"bufio"
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// batch is the path of 100 products.
func batch(first int) string {
	path := "/products?ids="
	for id := range 100 {
		path += fmt.Sprint(first+id, ",")
	}
	return path
}

// Reserving the most that each batch could weigh would let five that wait for Postgres stop all others.
func TestCachedBatchGoesOnWhileOthersWaitForPostgres(t *testing.T) {
	t.Parallel()
	const fit = 5 // batches of products that the instance has never sent
	w := apptest.Migrate(testkit.New(t))
	w.AddProducts(1, 100)
	config := apptest.ConfigOf(w)
	config.DatabaseReplicaURL = ""
	c := apptest.Serve(t, config)
	c.AwaitCacheStatus(t, batch(1), "hit")

	release := w.Lock(`LOCK products`)
	var misses sync.WaitGroup
	defer misses.Wait()
	defer release()
	for i := 1; i <= fit; i++ {
		misses.Go(func() { c.Get(t, batch(i*1000)) })
	}
	stacktest.Eventually(t, "the misses to wait", func() bool { return w.Blocked() == fit })
	if !c.Get(t, batch(1)).Want(http.StatusOK).Hit() || w.Blocked() != fit {
		t.Error("the cached batch was answered only once the others had given up")
	}
}

// Not parallel, as it weighs the process.
func TestStalledReadersHoldABoundedMemoryAndSmallReadsGoOn(t *testing.T) {
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	config.NearCacheTTL = 0 // Responses would share its bytes.
	c := apptest.Serve(t, config)
	w.Exec(`INSERT INTO products (sku, name, description, price_minor, currency)
		SELECT i, 'mug', repeat('x', (i <= 100)::int * 100000), 1, 'USD' FROM generate_series(1, 200) AS i`)
	large := []string{batch(1), "/products?limit=100"}

	// Each reads the head of its 10 MB, and no more.
	before := liveBytes()
	var conns []*rig.Conn
	for i := range 150 {
		conn, err := c.Dial()
		w.OK(err)
		defer conn.Close()
		w.OK(conn.Ask("GET", large[i%2], ""))
		conns = append(conns, conn)
	}
	statuses := map[int]int{}
	for _, conn := range conns {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		w.OK(err)
		statuses[response.StatusCode]++
	}
	if len(statuses) != 2 || statuses[http.StatusOK] == 0 || statuses[http.StatusOK] > 6 || statuses[http.StatusServiceUnavailable] == 0 {
		t.Errorf("got the statuses %v, want 200 for as many as fit in 64 MiB, and 503 for the rest", statuses)
	}
	if held := liveBytes() - before; held > 150<<20 {
		t.Errorf("they hold %d MiB", held>>20)
	}
	// Taking room only once a response is loaded would have spent 10 MB on each of the 75 batches.
	read, err := c.Metric(t.Context(), "shelflife_cache_reads_total")
	if w.OK(err); read > 20*100 {
		t.Errorf("%v batches were loaded, most of them only to be refused", read/100)
	}
	for _, path := range []string{"/products/1", "/products/101", "/products?ids=1,2,3", batch(101), "/products?sort=-id&limit=100"} {
		c.Get(t, path).Want(http.StatusOK)
	}

	for _, conn := range conns {
		w.OK(conn.Close())
	}
	for _, path := range large {
		answer, err := c.Client.Do(t.Context(), "GET", path, "") // too long to check against the specification
		if err != nil || answer.Status != http.StatusOK || len(answer.Body) < 10e6 {
			t.Errorf("once they have left, %.20s gives %d with %d bytes, %v", path, answer.Status, len(answer.Body), err)
		}
	}
}
