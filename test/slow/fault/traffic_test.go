//go:build slow

package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"example.com/shelflife/internal/stack/stacktest"
)

const (
	readers, writers = 4, 2
	pace             = 10 * time.Millisecond // between one client's requests
	longestTraffic   = 5 * time.Minute
)

// Traffic reads and writes through a fault, and judges every answer.
type traffic struct {
	*world

	stop    context.CancelFunc
	clients sync.WaitGroup

	mu            sync.Mutex
	reads, writes int
	slowest       time.Duration
	added, unsure [products + 1]int   // stock, by acknowledged and by failed writes
	floor         [products + 1]int64 // the last version whose acknowledgement promised read-after-write
	stale         int
	unavailable   int // 503 with Retry-After
	failures      []string
}

// startTraffic returns once it is flowing.
func (w *world) startTraffic(instances ...*process) *traffic {
	ctx, stop := context.WithTimeout(w.Context(), longestTraffic)
	t := &traffic{world: w, stop: stop}
	for client := range readers + writers {
		request := t.read
		if client < writers {
			request = t.write
		}
		t.clients.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(client))); ctx.Err() == nil; time.Sleep(pace) {
				request(instances[random.IntN(len(instances))], random)
			}
		})
	}
	w.Cleanup(t.clients.Wait)
	t.flow()
	return t
}

func (t *traffic) read(instance *process, random *rand.Rand) {
	id := 1 + random.IntN(products)
	t.mu.Lock()
	floor := t.floor[id]
	t.mu.Unlock()

	path := productPath(id)
	switch random.IntN(10) {
	case 0:
		path = fmt.Sprint("/products?sku=", id)
	case 1:
		path = fmt.Sprintf("/products?ids=%d,%d", id, products+1-id)
	}
	start := time.Now()
	a := instance.get(path)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.reads++
	if t.succeeded(a, start) && a.product().Version < floor {
		t.stale++
	}
}

func (t *traffic) write(instance *process, random *rand.Rand) {
	id := quiet + 1 + random.IntN(products-quiet)
	start := time.Now()
	a := instance.do("POST", productPath(id)+"/stock-adjustments", `{"delta":1}`, "")

	t.mu.Lock()
	defer t.mu.Unlock()
	t.writes++
	if !t.succeeded(a, start) {
		t.unsure[id]++
		return
	}
	t.added[id]++
	if !a.deferred() {
		t.floor[id] = max(t.floor[id], a.Version)
	}
}

func (t *traffic) succeeded(a answer, start time.Time) bool {
	t.slowest = max(t.slowest, time.Since(start))
	if a.status == http.StatusServiceUnavailable && a.header.Get("Retry-After") != "" {
		t.unavailable++
	} else if a.status != http.StatusOK {
		t.failures = append(t.failures, fmt.Sprint(a.status, " ", a.body))
	}
	return a.status == http.StatusOK
}

// flow waits until more reads and writes have been answered.
func (t *traffic) flow() {
	t.Helper()
	count := func() (reads, writes int) {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.reads, t.writes
	}
	readsBefore, writesBefore := count()
	stacktest.Eventually(t, "traffic to flow", func() bool {
		reads, writes := count()
		return reads >= readsBefore+60 && writes >= writesBefore+8
	})
}

// An excuse is what a fault may cost by design.
type excuse int

const (
	noExcuse    excuse = iota
	staleReads         // Redis lost invalidations that it had acknowledged
	unavailable        // the primary was down
)

// finish checks the answers so far, that no acknowledged write is lost, and that the instances converge on the primary.
func (t *traffic) finish(excused excuse, instances ...*process) {
	t.Helper()
	t.flow()
	t.stop()
	t.clients.Wait()

	if len(t.failures) > 0 {
		t.Errorf("%d requests failed, the first with: %s", len(t.failures), t.failures[0])
	}
	if t.unavailable > 0 && excused != unavailable {
		t.Errorf("%d requests got 503", t.unavailable)
	}
	if t.stale > 0 && excused != staleReads {
		t.Errorf("%d reads were older than an acknowledged write", t.stale)
	}
	stocks := query[[]int](t.world, fmt.Sprintf(`SELECT array_agg(stock ORDER BY id) FROM products WHERE id <= %d`, products))
	versions := query[[]int](t.world, fmt.Sprintf(`SELECT array_agg(version ORDER BY id) FROM products WHERE id <= %d`, products))
	for id := 1; id <= products; id++ {
		if stock := stocks[id-1]; stock < t.added[id] || stock > t.added[id]+t.unsure[id] {
			t.Errorf("product %d has the stock %d, after %d acknowledged and %d failed writes", id, stock, t.added[id], t.unsure[id])
		}
		for _, instance := range instances {
			stacktest.Eventually(t, "a hit on the last version of "+productPath(id), func() bool {
				a := instance.get(productPath(id))
				return a.hit() && a.Version == int64(versions[id-1])
			})
		}
	}
}
