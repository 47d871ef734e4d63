package app_test

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// The tests that pause replay and flush Redis on the shared servers do not call t.Parallel.

func TestNoReadIsOlderThanAnAcknowledgedWrite(t *testing.T) {
	w, load := apptest.Migrate(testkit.New(t)), testkit.Load{Products: 3}
	w.AddProducts(1, load.Products)
	w.AwaitReplica()
	a, b := instanceOn(w), instanceOn(w)
	w.PauseReplay()

	traffic := w.StartTraffic(load, a.Client, b.Client)
	for range 15 {
		flushRedis(w)
		traffic.Flow()
	}
	traffic.Finish(testkit.NoExcuse, a.Client, b.Client)
}

func TestCaughtUpReplicaServesMissesAndLists(t *testing.T) {
	w := apptest.Migrate(testkit.New(t))
	w.AddProducts(1, 1)
	client := instanceOn(w)
	for _, path := range []string{"/products/1", "/products?ids=1", "/products?sku=1"} {
		stacktest.Eventually(t, "the replica to serve "+path, func() bool {
			flushRedis(w)
			return strings.HasSuffix(client.Get(t, path).Want(200, `"sku":"1"`).CacheStatus(), "detail=replica")
		})
	}
}

func instanceOn(w *testkit.World) *apitest.Client {
	w.Helper()
	return apitest.New(w, apptest.Start(w, apptest.ConfigOf(w)).URL, "")
}

func flushRedis(w *testkit.World) {
	w.Helper()
	w.OK(w.Redis.Nodes()[0].Client().FlushAll(w.Context()).Err())
}

func TestClassicStrategyAnswersAStorefrontFromTheDatabase(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.CacheStrategy = "cache-aside"
	_, client := serve(t, config)
	for _, category := range []string{"mugs", "jugs"} {
		put := client.Do(t, "PUT", "/products/by-sku/1", `{"name":"mug","category":"`+category+`","price_minor":1,"currency":"USD"}`).Want(200)
		for path, want := range map[string]string{
			"/products/by-sku/1": put.Body, "/categories/" + category + "/products": put.Body, "/categories": `[{"name":"` + category + `","products":1}]`,
		} {
			if status := client.Get(t, path).Want(200, want).CacheStatus(); !strings.Contains(status, "fwd=bypass") {
				t.Errorf("%s has the Cache-Status %s", path, status)
			}
		}
	}
}
