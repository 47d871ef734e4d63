package testkit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit/rig"
)

const (
	readers, writers = 4, 2
	longestTraffic   = 5 * time.Minute
)

// A Load says what traffic does to products that World.AddProducts has made.
type Load struct {
	// Products 1 to this are read: by id, by SKU, in batches and in lists.
	Products int
	// Products 1 to this are never written, so that no later write hides a lost invalidation.
	Quiet int
	// Pace is the pause between one client's requests.
	Pace time.Duration
}

// Traffic reads products and adds to their stock, and judges every answer.
type Traffic struct {
	world   *World
	load    Load
	judge   *rig.Judge
	stop    context.CancelFunc
	clients sync.WaitGroup

	routing   sync.RWMutex // read-held by each request
	instances []*rig.Client

	mu            sync.Mutex
	reads, writes int
	slowest       time.Duration
	stock, unsure []int // by id: what acknowledged writes have made it, and how many failed
	unavailable   int   // 503 with Retry-After, or 504 after a commit
	failures      []string
}

// StartTraffic returns once it is flowing.
func (w *World) StartTraffic(load Load, instances ...*rig.Client) *Traffic {
	w.Helper()
	ctx, stop := context.WithTimeout(w.Context(), longestTraffic)
	t := &Traffic{
		world: w, load: load, judge: rig.NewJudge(load.Products), stop: stop, instances: instances,
		stock: make([]int, load.Products+1), unsure: make([]int, load.Products+1),
	}
	copy(t.stock[1:], t.stocks())
	for client := range readers + writers {
		request := t.read
		if client < writers {
			request = t.write
		}
		t.clients.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(client))); ctx.Err() == nil; time.Sleep(load.Pace) {
				t.routing.RLock()
				request(random)
				t.routing.RUnlock()
			}
		})
	}
	w.Cleanup(t.clients.Wait)
	t.Flow()
	return t
}

func (t *Traffic) stocks() []int {
	t.world.Helper()
	return Query[[]int](t.world, `SELECT array_agg(stock ORDER BY id) FROM products WHERE id <= $1`, t.load.Products)
}

// Route moves the traffic to these instances, as a balancer would, once the requests in flight are answered.
func (t *Traffic) Route(instances ...*rig.Client) {
	t.routing.Lock()
	defer t.routing.Unlock()
	t.instances = instances
}

func (t *Traffic) read(random *rand.Rand) {
	id := 1 + random.IntN(t.load.Products)
	path := productPath(id)
	switch random.IntN(10) {
	case 0:
		path = fmt.Sprint("/products?sku=", id)
	case 1:
		path = fmt.Sprint("/products/by-sku/", id)
	case 2:
		path = fmt.Sprintf("/products?ids=%d,%d", id, t.load.Products+1-id)
	}
	t.judgeRead(t.instances[random.IntN(len(t.instances))], id, path)
}

func (t *Traffic) judgeRead(instance *rig.Client, id int, path string) {
	read := t.judge.Begin(id)
	if answer, ok := t.send(&t.reads, instance, http.MethodGet, path, ""); ok {
		read.Saw(firstVersion(answer), path+", "+answer.CacheStatus())
	}
}

// firstVersion is that of a product or, of a list or a batch, the first item. It is 0 if there is none.
func firstVersion(answer rig.Response) int64 {
	var page struct {
		Items []struct {
			Version int64 `json:"version"`
		} `json:"items"`
	}
	if version := answer.Version(); version != 0 || json.Unmarshal([]byte(answer.Body), &page) != nil || len(page.Items) == 0 {
		return version
	}
	return page.Items[0].Version
}

// write reads the product just before and after, on another instance if there is one: polls come
// so often that a read at random would seldom meet a stale copy.
func (t *Traffic) write(random *rand.Rand) {
	id := t.load.Quiet + 1 + random.IntN(t.load.Products-t.load.Quiet)
	turn := random.IntN(len(t.instances))
	writer, reader := t.instances[turn], t.instances[(turn+1)%len(t.instances)]
	t.judgeRead(reader, id, productPath(id))
	answer, ok := t.send(&t.writes, writer, http.MethodPost, productPath(id)+"/stock-adjustments", `{"delta":1}`)
	if ok {
		t.judge.Acknowledge(id, answer.Version())
		t.judgeRead(reader, id, productPath(id))
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if ok {
		t.stock[id]++
	} else {
		t.unsure[id]++
	}
}

func (t *Traffic) send(count *int, instance *rig.Client, method, path, body string) (answer rig.Response, ok bool) {
	start := time.Now()
	answer, err := instance.Do(t.world.lasting(), method, path, body)
	took := time.Since(start)

	t.mu.Lock()
	defer t.mu.Unlock()
	*count++
	t.slowest = max(t.slowest, took)
	switch {
	case err != nil:
		t.failures = append(t.failures, err.Error())
	case answer.Status == http.StatusServiceUnavailable && answer.Header.Get("Retry-After") != "",
		answer.Status == http.StatusGatewayTimeout && strings.Contains(answer.Body, `"committed":true`):
		t.unavailable++
	case answer.Status != http.StatusOK:
		t.failures = append(t.failures, fmt.Sprint(answer.Status, " ", answer.Body))
	}
	return answer, answer.Status == http.StatusOK
}

func productPath(id int) string { return fmt.Sprint("/products/", id) }

// Flow waits until more reads and writes have been answered.
func (t *Traffic) Flow() {
	t.world.Helper()
	count := func() (reads, writes int) {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.reads, t.writes
	}
	readsBefore, writesBefore := count()
	stacktest.Eventually(t.world.T, "traffic to flow", func() bool {
		reads, writes := count()
		return reads >= readsBefore+60 && writes >= writesBefore+8
	})
}

// Slowest returns the longest that a request has taken.
func (t *Traffic) Slowest() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.slowest
}

// An Excuse is what a fault may cost by design. None excuses a stale read.
type Excuse int

// The excuses.
const (
	NoExcuse    Excuse = iota
	Unavailable        // the primary was down
)

// Finish stops the traffic. It checks the answers, that no acknowledged write is lost, and that the
// instances come to serve the primary's versions from the cache.
func (t *Traffic) Finish(excused Excuse, instances ...*rig.Client) {
	w := t.world
	w.Helper()
	t.Flow()
	t.stop()
	t.clients.Wait()

	if len(t.failures) > 0 {
		w.Errorf("%d requests failed, the first with: %s", len(t.failures), t.failures[0])
	}
	if t.unavailable > 0 && excused != Unavailable {
		w.Errorf("%d requests got 503 or 504", t.unavailable)
	}
	if err := t.judge.Err(); err != nil {
		w.Error(err)
	}
	stocks := t.stocks()
	versions := Query[[]int64](w, `SELECT array_agg(version ORDER BY id) FROM products WHERE id <= $1`, t.load.Products)
	for id := 1; id <= t.load.Products; id++ {
		if stock := stocks[id-1]; stock < t.stock[id] || stock > t.stock[id]+t.unsure[id] {
			w.Errorf("product %d has the stock %d, want %d and up to %d more from failed writes", id, stock, t.stock[id], t.unsure[id])
		}
		for _, instance := range instances {
			stacktest.Eventually(w.T, "a hit on the last version of "+productPath(id), func() bool {
				answer, _ := instance.Do(w.Context(), http.MethodGet, productPath(id), "")
				return answer.Hit() && answer.Version() == versions[id-1]
			})
		}
	}
}
