//go:build slow

package fault

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// staff gives an empty world two instances with these settings, and the quiet products in its cache.
func (w *world) staff(settings ...string) {
	w.Helper()
	w.env = append(w.env, settings...)
	w.holder = w.run("serve").serving()
	w.holder.awaitReadiness(`"relay":"streaming"`)
	w.standby = w.run("serve").serving()
	w.insert(1, products)
	w.awaitRelayed()
	w.awaitQuiet(oldPrice, w.both()...)
}

func entryKey(id int) string { return fmt.Sprintf("%s:{%d}", prefix, id) }

func (w *world) hasEntry(node *stack.RedisNode, id int) bool {
	return node.Client().HExists(w.Context(), entryKey(id), "data").Val()
}

// isolate makes a replica miss all that comes, once it has all that came.
func (w *world) isolate(replica, master *stack.RedisNode) {
	w.Helper()
	offset := func(node *stack.RedisNode) int {
		n, _ := strconv.Atoi(node.Client().InfoMap(w.Context(), "replication").Item("Replication", "master_repl_offset"))
		return n
	}
	written := offset(master)
	stacktest.Eventually(w, "the replica to catch up", func() bool { return offset(replica) >= written })
	w.ok(replica.Client().ConfigSet(w.Context(), "masterauth", "cut off").Err())
	w.ok(replica.Client().ClientKillByFilter(w.Context(), "TYPE", "master").Err())
}

func (w *world) demote(node, master *stack.RedisNode) {
	w.Helper()
	host, port, err := net.SplitHostPort(master.Addr())
	w.ok(err)
	w.ok(node.Client().Do(w.Context(), "REPLICAOF", host, port).Err())
}

// addReplica comes before the instances start: a master's first replica changes its replication id, which would cause a purge.
func (w *world) addReplica(master *stack.RedisNode) *stack.RedisNode {
	w.Helper()
	replica, err := w.Redis.AddReplica(w.Context(), master)
	w.ok(err)
	return replica
}

func TestRedisAddressMovedToANewServer(t *testing.T) {
	for _, old := range []string{"still a master", "now a replica"} {
		t.Run(old, func(t *testing.T) {
			w := emptyWorld(t, stack.Options{NoReplica: true})
			address, url := testkit.Proxy(t, w.Redis.URL())
			w.staff("REDIS_URL=" + url)
			next, err := w.Redis.AddServer(t.Context())
			w.ok(err)
			w.rideOut(noExcuse, func(traffic *traffic) {
				address.PointAt(next.Addr())
				if node := w.Redis.Nodes()[0]; old == "now a replica" {
					w.ok(node.Client().ConfigSet(t.Context(), "masterauth", "cut off").Err()) // It keeps its entries.
					w.demote(node, next)
				}
				w.reprice()
				stacktest.Eventually(t, "the new server to be used", func() bool { return w.hasEntry(next, 1) })
				traffic.flow()
			})
		})
	}
}

func TestRedisAddressMovedToAReplicaThatMissedInvalidations(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true})
	old := w.Redis.Nodes()[0]
	next := w.addReplica(old)
	address, url := testkit.Proxy(t, w.Redis.URL())
	w.staff("REDIS_URL=" + url)
	w.isolate(next, old)
	w.rideOut(staleReads, func(*traffic) {
		w.reprice()
		w.awaitRelayed()
		w.wantOldEntry(next)
		w.ok(next.Client().Do(t.Context(), "REPLICAOF", "NO", "ONE").Err())
		address.PointAt(next.Addr())
		stacktest.Eventually(t, "the new server to be purged", func() bool {
			return !strings.Contains(next.Client().HGet(t.Context(), entryKey(1), "data").Val(), fmt.Sprintf(`"price_minor":%d,`, oldPrice))
		})
	})
}

func TestRedisURLNamesAReplica(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true})
	master := w.Redis.Nodes()[0]
	replica := w.addReplica(master)
	w.staff()
	w.isolate(replica, master)
	w.holder.want(200, w.holder.patch(1, newPrice))
	w.wantOldEntry(replica)

	w.env = append(w.env, "REDIS_URL="+strings.Replace(w.Redis.URL(), master.Addr(), replica.Addr(), 1))
	misled := w.run("serve").serving()
	if a := misled.want(200, misled.get(productPath(1))); a.hit() || a.Price != newPrice {
		t.Errorf("got the price %d, with %s", a.Price, a.header.Get("Cache-Status"))
	}
	if !misled.want(200, misled.patch(2, newPrice)).deferred() {
		t.Error("a write did not say that its invalidation was deferred")
	}
	misled.awaitReadiness(`"redis":"read_only"`)
	if !strings.Contains(misled.log(), "is a replica") {
		t.Error("the log does not name the cause")
	}
}

func TestRedisOverTLSClosesIdleConnections(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true, RedisTLS: true})
	redis := w.Redis.Nodes()[0].Client()
	// Nothing but a closed connection can fail a call.
	w.env = append(w.env, "RELAY=false", "REDIS_TIMEOUT=30s")
	instance := w.run("serve").serving()
	w.insert(1, products)
	w.awaitQuiet(oldPrice, instance)
	instance.want(200, instance.patch(quiet, newPrice))

	instance.signal(syscall.SIGSTOP) // Else its signature keeps one connection busy.
	w.ok(redis.ConfigSet(t.Context(), "timeout", "2").Err())
	stacktest.Eventually(t, "Redis to close every connection but the test's", func() bool {
		return redis.InfoMap(t.Context(), "clients").Item("Clients", "connected_clients") == "1"
	})
	instance.signal(syscall.SIGCONT)
	for id := 1; id < quiet; id++ {
		if instance.want(200, instance.patch(id, newPrice)).deferred() {
			t.Errorf("the invalidation of product %d was deferred", id)
		}
	}
	w.awaitQuiet(newPrice, instance)
}

func TestRedisRefusesWritesButServesReads(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	node := w.Redis.Nodes()[0]
	w.rideOut(noExcuse, func(traffic *traffic) {
		w.ok(node.Client().ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
		if !w.standby.want(200, w.standby.patch(1, newPrice)).deferred() {
			t.Error("a write did not say that its invalidation was deferred")
		}
		if a := w.standby.get(productPath(1)); a.Price != newPrice {
			t.Errorf("the instance that wrote serves the price %d", a.Price)
		}
		w.repriceWithoutRedis(traffic)
		w.holder.awaitPrice(1, newPrice)
		w.holder.awaitReadiness(`"redis":"read_only"`)
		w.ok(node.Client().ConfigSet(t.Context(), "min-replicas-to-write", "0").Err())
	})
	w.holder.awaitReadiness(`"redis":"up"`)
}

// masterOf returns the master of a Cluster whose slots hold a product's entry.
func (w *world) masterOf(id int) *stack.RedisNode {
	w.Helper()
	for _, node := range w.Redis.Nodes() {
		if node.Client().Exists(w.Context(), entryKey(id)).Err() == nil {
			return node
		}
	}
	w.Fatalf("no master has product %d", id)
	return nil
}

func TestRedisClusterFailedOverToAReplicaThatMissedInvalidations(t *testing.T) {
	for _, name := range []string{"killed", "frozen"} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t, stack.Options{NoReplica: true, Redis: stack.Cluster, RedisTLS: true, RedisByName: true})
			master := w.masterOf(1)
			replica := w.addReplica(master)
			w.staff()
			w.ok(replica.Client().ConfigSet(t.Context(), "cluster-replica-validity-factor", "0").Err())
			w.isolate(replica, master)
			w.rideOut(staleReads, func(*traffic) {
				w.reprice()
				w.awaitRelayed()
				w.awaitQuiet(newPrice, w.both()...) // No invalidation is left to retry.
				reader := replica.Client().Conn()
				defer reader.Close()
				w.ok(reader.ReadOnly(t.Context()).Err())
				if data := reader.HGet(t.Context(), entryKey(1), "data").Val(); !strings.Contains(data, fmt.Sprintf(`"price_minor":%d,`, oldPrice)) {
					t.Fatalf("the replica has the entry %q, want the old price", data)
				}
				if name == "frozen" {
					w.ok(master.Freeze())
				} else {
					w.ok(master.Kill())
				}
				stacktest.Eventually(t, "the replica to take over, and be filled again", func() bool {
					return strings.Contains(replica.Client().HGet(t.Context(), entryKey(1), "data").Val(), fmt.Sprintf(`"price_minor":%d,`, newPrice))
				})
			})
			w.holder.awaitReadiness(`"redis":"up"`)
		})
	}
}

// Calls to the frozen master wait for longer than the test does, so whatever queued behind one would fail it.
func TestAFrozenRedisMasterStallsOnlyItsOwnKeys(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true, Redis: stack.Cluster})
	w.env = append(w.env, "RELAY=false", "NEAR_CACHE_TTL=0", "REDIS_TIMEOUT=10m")
	instance := w.run("serve").serving()
	w.insert(1, products)
	w.awaitQuiet(oldPrice, instance)

	frozen := w.masterOf(1)
	var stalled, spared []int
	for id := 1; id <= quiet; id++ {
		if w.hasEntry(frozen, id) {
			stalled = append(stalled, id)
		} else {
			spared = append(spared, id)
		}
	}
	witness := w.masterOf(spared[0])
	w.ok(frozen.Freeze())
	answers := make(chan answer, len(stalled))
	for _, id := range stalled {
		go func() { answers <- instance.get(productPath(id)) }()
	}
	// The others find it failed two seconds on, by when those reads are waiting, and the lease has been renewed without it.
	stacktest.Eventually(t, "the Cluster to notice", func() bool {
		return strings.Contains(witness.Client().ClusterNodes(t.Context()).Val(), "fail")
	})
	for _, id := range spared {
		if a := instance.want(200, instance.get(productPath(id))); !a.hit() {
			t.Errorf("product %d came with %s", id, a.header.Get("Cache-Status"))
		}
	}
	w.ok(frozen.Thaw())
	for range stalled {
		instance.want(200, <-answers)
	}
}

func TestASilentSentinelOrSeedCostsNothing(t *testing.T) {
	for name, topology := range map[string]stack.Topology{"sentinel": stack.Sentinel, "cluster": stack.Cluster} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t, stack.Options{NoReplica: true, Redis: topology})
			silent, err := w.Redis.AddServer(t.Context())
			w.ok(err)
			w.ok(silent.Freeze())
			w.staff("REDIS_URL="+w.Redis.URL()+strings.Repeat("&addr="+silent.Addr(), 6), "REDIS_TIMEOUT=10m")
			if deferred := w.reprice(); deferred > 0 {
				t.Errorf("%d invalidations were deferred", deferred)
			}
			w.awaitQuiet(newPrice, w.both()...)
		})
	}
}
