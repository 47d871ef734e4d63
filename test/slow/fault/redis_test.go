//go:build slow

package fault

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// rideOut runs traffic across a fault. No read may be stale, and no request refused.
func (w *world) rideOut(fault func(*testkit.Traffic)) {
	w.Helper()
	traffic := w.startTraffic(w.a, w.b)
	fault(traffic)
	w.wantPrices(w.a, w.b)
	w.finish(traffic, testkit.NoExcuse, w.a, w.b)
}

// writeThrough changes the quiet products through each instance and by SQL, while a fault lasts.
func (w *world) writeThrough(traffic *testkit.Traffic) {
	w.Helper()
	w.reprice(w.a, w.b, w.a)
	figure(w.T, "a write", w.reprice(w.b, w.a, w.b))
	w.repriceBySQL(w.a, w.b)
	traffic.Flow()
}

// entryOf returns the key of a quiet product's entry on a server, if that has one with this price.
func (w *world) entryOf(node *stack.RedisNode, price int) string {
	client := node.Client()
	for _, key := range client.Keys(w.Context(), "*").Val() {
		for _, value := range append(client.HVals(w.Context(), key).Val(), client.Get(w.Context(), key).Val()) {
			if strings.Contains(value, `{"id":1,`) && strings.Contains(value, priced(price)) {
				return key
			}
		}
	}
	return ""
}

func (w *world) awaitEntry(node *stack.RedisNode, price int) (key string) {
	w.Helper()
	stacktest.Eventually(w, "Redis to hold product 1", func() bool {
		key = w.entryOf(node, price)
		return key != ""
	})
	return key
}

func TestRedisDown(t *testing.T) {
	parallel(t)
	for _, name := range []string{"killed", "frozen"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{})
			node := w.Redis.Nodes()[0]
			lose, mend := node.Kill, func() error { return node.Start(t.Context()) }
			if name == "frozen" {
				lose, mend = node.Freeze, node.Thaw
			}
			w.rideOut(func(traffic *testkit.Traffic) {
				w.OK(lose())
				w.a.AwaitBody(t, "/readyz", `"redis":"down"`).Want(200, `"status":"degraded"`, `"primary":"up"`)
				w.a.Get(t, productPath(1)).Want(200).WantHeader("Cache-Status", "shelflife; hit; detail=near")
				w.writeThrough(traffic)
				w.warm(w.a, w.b)
				w.OK(mend())
			})
			w.a.AwaitBody(t, "/readyz", `"status":"ready"`)
		})
	}
}

func TestOnlyTheWriterLosesRedis(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true})
	link, url := testkit.Proxy(t, w.Redis.URL())
	w.open("REDIS_URL=" + url)
	const doomed = products + 1
	w.b.Do(t, "PUT", "/products/by-sku/doomed", `{"name":"cup","price_minor":1,"currency":"USD"}`).Want(201)
	w.a.AwaitCacheStatus(t, productPath(doomed), "hit").Want(200)

	w.rideOut(func(traffic *testkit.Traffic) {
		link.Freeze()
		w.b.Do(t, "DELETE", productPath(doomed), "").Want(204)
		w.a.Get(t, productPath(doomed)).Want(404)
		w.writeThrough(traffic)
		w.a.AwaitBody(t, "/readyz", `"silent_members":"1"`).Want(200, `"status":"degraded"`)
		link.Thaw()
	})
}

func TestRedisRestartedFromAnOldSnapshot(t *testing.T) {
	w := newWorld(t, stack.Options{})
	node := w.Redis.Nodes()[0]
	w.awaitEntry(node, firstPrice)
	w.OK(node.Client().Save(t.Context()).Err())
	w.rideOut(func(traffic *testkit.Traffic) {
		w.reprice(w.a, w.b)
		w.OK(node.Kill())
		traffic.Flow()
		w.OK(node.Start(t.Context()))
		w.awaitEntry(node, firstPrice)
		w.wantPrices(w.serve()) // This one has no copy in memory, so it is offered the old entries.
		w.writeThrough(traffic)
	})
}

func TestSentinelFailsOverToALaggingReplica(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true, Redis: stack.Sentinel, RedisTLS: true})
	master, replica := w.Redis.Nodes()[0], w.Redis.Nodes()[1]
	w.awaitEntry(replica, firstPrice)
	w.rideOut(func(traffic *testkit.Traffic) {
		w.OK(replica.Client().ConfigSet(t.Context(), "masterauth", "cut off").Err())
		w.OK(replica.Client().ClientKillByFilter(t.Context(), "TYPE", "master").Err())
		w.reprice(w.a, w.b)
		w.OK(master.Kill())
		stacktest.Eventually(t, "the sentinels to promote the replica", func() bool {
			return strings.Contains(replica.Client().Info(t.Context(), "replication").Val(), "role:master")
		})
		w.awaitEntry(replica, firstPrice)
		newcomer := w.serve()
		newcomer.AwaitBody(t, "/readyz", `"redis":"up"`)
		w.wantPrices(newcomer)
		w.writeThrough(traffic)
	})
	w.a.AwaitBody(t, "/readyz", `"status":"ready"`)
}

func TestClusterMasterKilled(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true, Redis: stack.Cluster, RedisTLS: true})
	node := w.Redis.Nodes()[1]
	w.rideOut(func(traffic *testkit.Traffic) {
		w.OK(node.Kill())
		w.writeThrough(traffic)
		w.OK(node.Start(t.Context()))
	})
	w.a.AwaitBody(t, "/readyz", `"status":"ready"`)
}

func TestRedisAnswersButStoresNothing(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	client := w.Redis.Nodes()[0].Client()
	w.OK(client.ConfigSet(t.Context(), "maxmemory-policy", "noeviction").Err())
	for _, c := range []struct{ setting, state, cause string }{
		{"maxmemory", "refusing", "OOM"},
		{"min-replicas-to-write", "read_only", "NOREPLICAS"},
	} {
		w.rideOut(func(traffic *testkit.Traffic) {
			w.OK(client.ConfigSet(t.Context(), c.setting, "1").Err())
			w.a.AwaitBody(t, "/readyz", c.cause).Want(200, `"status":"degraded"`, `"redis":"`+c.state+`"`)
			w.writeThrough(traffic)
			w.OK(client.ConfigSet(t.Context(), c.setting, "0").Err())
		})
	}
	w.a.AwaitBody(t, "/readyz", `"status":"ready"`)
}
