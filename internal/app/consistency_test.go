package app_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
)

// These tests pause replay and flush Redis on the shared servers, so they do not call t.Parallel.

func TestNoReadIsOlderThanAnAcknowledgedWrite(t *testing.T) {
	shop := newShop(t)
	var acknowledged [products + 1]atomic.Int64
	replica := stacktest.Shared(t).Replica
	stacktest.OK(t, replica.PauseReplay(t.Context()))
	t.Cleanup(func() { stacktest.OK(t, replica.ResumeReplay(context.Background())) })

	var writers, others sync.WaitGroup
	var done atomic.Bool
	for id := 1; id <= products; id++ {
		writers.Go(func() {
			for price := range 40 {
				written, _ := shop.call(price, http.MethodPatch, fmt.Sprint("/products/", id), fmt.Sprintf(`{"price_minor": %d}`, price))
				acknowledged[id].Store(written.Version)
			}
		})
	}
	var reads [len(ways)]atomic.Int64
	for seed := range uint64(6) {
		others.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for !done.Load() && !t.Failed() {
				if random.IntN(30) == 0 {
					shop.flushRedis()
				}
				id, way := 1+random.IntN(products), random.IntN(len(ways))
				floor, path := acknowledged[id].Load(), fmt.Sprintf(ways[way], id)
				if got, status := shop.call(random.Int(), http.MethodGet, path, ""); got.Version < floor {
					t.Errorf("GET %s gave version %d after %d was acknowledged (%s)", path, got.Version, floor, status)
				}
				reads[way].Add(1)
			}
		})
	}
	writers.Wait()
	done.Store(true)
	others.Wait()

	for way, path := range ways {
		if reads[way].Load() == 0 {
			t.Errorf("%s was never read", path)
		}
	}
}

func TestCaughtUpReplicaServesMissesAndLists(t *testing.T) {
	shop := newShop(t)
	for _, way := range ways {
		stacktest.Eventually(t, "the replica to serve "+way, func() bool {
			shop.flushRedis()
			got, status := shop.call(0, http.MethodGet, fmt.Sprintf(way, 1), "")
			return got.Version == 1 && strings.HasSuffix(status, "detail=replica")
		})
	}
}

const products = 3

// ways read one product by id, in a batch and in a list.
var ways = [...]string{"/products/%d", "/products?ids=%d", "/products?sku=P%d"}

// A shop is two instances of the whole service, with a few products.
type shop struct {
	t         *testing.T
	instances [2]*apitest.Client
}

func newShop(t *testing.T) *shop {
	config := apptest.Config(t, stacktest.Shared(t))
	s := &shop{t: t}
	for i := range s.instances {
		s.instances[i] = apitest.New(t, apptest.Start(t, config).URL, "")
	}
	for id := 1; id <= products; id++ {
		s.call(id, http.MethodPost, "/products", fmt.Sprintf(`{"sku": "P%d", "name": "Mug", "price_minor": 1, "currency": "USD"}`, id))
	}
	stacktest.OK(t, stacktest.Shared(t).CatchUp(t.Context()))
	return s
}

func (s *shop) flushRedis() {
	if err := stacktest.Shared(s.t).Redis.Nodes()[0].Client().FlushAll(s.t.Context()).Err(); err != nil {
		s.t.Error(err)
	}
}

// An answer is a product, or a page of one.
type answer struct {
	Version int64
	Items   []answer
}

// call asks one of the instances, and returns the product and its Cache-Status.
func (s *shop) call(instance int, method, path, body string) (got answer, status string) {
	response := s.instances[instance%2].Do(s.t, method, path, body)
	if err := json.Unmarshal([]byte(response.Body), &got); err != nil || response.Status >= 300 {
		s.t.Errorf("%s %s: %d, %v", method, path, response.Status, err)
	}
	if len(got.Items) == 1 {
		got = got.Items[0]
	}
	return got, response.CacheStatus()
}
