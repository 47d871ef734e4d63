//go:build slow

package fault

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

// reprice changes half of the quiet products through the API, and half by SQL.
// It returns how many of the writes said that their invalidation was deferred.
func (w *world) reprice() (deferred int) {
	w.Helper()
	for id := 1; id <= quiet/2; id++ {
		if w.standby.want(200, w.standby.patch(id, newPrice)).deferred() {
			deferred++
		}
	}
	w.repriceBySQL(quiet/2 + 1)
	return deferred
}

// rideOut runs traffic across an outage, which returns once Redis is back with the quiet products repriced.
func (w *world) rideOut(excused excuse, outage func(*traffic)) {
	w.Helper()
	traffic := w.startTraffic(w.both()...)
	outage(traffic)
	timeFigure(w.T, "right after Redis's return", w.awaitQuiet(newPrice, w.both()...))
	traffic.finish(excused, w.both()...)
	timeFigure(w.T, "slowest request", traffic.slowest)
}

// repriceWithoutRedis checks that writes own up to it, and that reads are right all the same.
func (w *world) repriceWithoutRedis(traffic *traffic) {
	w.Helper()
	if deferred := w.reprice(); deferred != quiet/2 {
		w.Errorf("%d of %d writes said that their invalidation was deferred", deferred, quiet/2)
	}
	traffic.flow()
	for _, instance := range w.both() {
		instance.awaitPrice(quiet, newPrice)
		instance.awaitReadiness(`"status":"degraded"`)
	}
}

// wantOldEntry shows that the fault did leave a stale entry.
func (w *world) wantOldEntry(node *stack.RedisNode) {
	w.Helper()
	if data := node.Client().HGet(w.Context(), prefix+":{1}", "data").Val(); !strings.Contains(data, fmt.Sprintf(`"price_minor":%d,`, oldPrice)) {
		w.Fatalf("Redis has the entry %q, want the old price", data)
	}
}

func TestRedisKilled(t *testing.T) {
	w := newWorld(t, stack.Options{})
	node := w.Redis.Nodes()[0]
	w.rideOut(noExcuse, func(traffic *traffic) {
		w.ok(node.Kill())
		w.repriceWithoutRedis(traffic)
		w.ok(node.Start(t.Context()))
	})
}

func TestRedisFrozen(t *testing.T) {
	w := newWorld(t, stack.Options{})
	node := w.Redis.Nodes()[0]
	w.rideOut(noExcuse, func(traffic *traffic) {
		w.ok(node.Freeze())
		w.repriceWithoutRedis(traffic)
		w.ok(node.Thaw())
	})
}

// The relay's patience is longer than its wal_sender_timeout.
func TestRedisFrozenPastTheRelaysPatience(t *testing.T) {
	w := newWorld(t, stack.Options{})
	node := w.Redis.Nodes()[0]
	w.rideOut(noExcuse, func(traffic *traffic) {
		w.ok(node.Freeze())
		w.await(`EXISTS (SELECT FROM relay_state WHERE purge_owed = 'redis_unreachable')`)
		w.repriceWithoutRedis(traffic)
		w.awaitRelayed() // The slot holds no WAL for Redis's sake.
		w.ok(node.Thaw())
	})
}

func TestRedisFull(t *testing.T) {
	for _, c := range []struct{ policy, section, proof string }{
		{"noeviction", "errorstats", "errorstat_OOM:"},
		{"allkeys-random", "stats", "evicted_keys:"},
	} {
		t.Run(c.policy, func(t *testing.T) {
			w := newWorld(t, stack.Options{})
			redis := w.Redis.Nodes()[0].Client()
			w.rideOut(noExcuse, func(traffic *traffic) {
				w.ok(redis.Do(t.Context(), "DEBUG", "POPULATE", 20_000, "ballast", 500).Err())
				w.ok(redis.Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", c.policy, "maxmemory", "4mb").Err())
				w.reprice()
				for id := 1; id <= quiet; id++ { // Invalidations get through, full or not.
					w.holder.awaitPrice(id, newPrice)
				}
				traffic.flow()
				if info := redis.Info(t.Context(), c.section).Val(); !strings.Contains(info, c.proof) || strings.Contains(info, c.proof+"0") {
					t.Errorf("Redis was not full:\n%s", info)
				}
				w.ok(redis.ConfigSet(t.Context(), "maxmemory", "0").Err())
			})
		})
	}
}

func TestRedisRestartedFromAnOldSnapshot(t *testing.T) {
	w := newWorld(t, stack.Options{})
	node := w.Redis.Nodes()[0]
	const foreign = prefix + ":sessions"
	w.ok(node.Client().Set(t.Context(), foreign, "another application's", 0).Err())
	w.wantOldEntry(node)
	w.ok(node.Client().Save(t.Context()).Err())
	w.rideOut(staleReads, func(traffic *traffic) {
		w.reprice()
		w.awaitRelayed()
		w.awaitQuiet(newPrice, w.both()...) // No invalidation is left to retry.
		w.ok(node.Kill())
		traffic.flow()
		w.ok(node.Start(t.Context()))
	})
	if node.Client().Exists(t.Context(), foreign).Val() != 1 {
		t.Error("the snapshot was not loaded, or the purge took another application's key")
	}
}

func TestRedisFailedOverToALaggingReplica(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true, Redis: stack.Sentinel, RedisTLS: true})
	master, replica := w.Redis.Nodes()[0], w.Redis.Nodes()[1]
	stacktest.Eventually(t, "the replica to have the entries", func() bool {
		return replica.Client().HExists(t.Context(), fmt.Sprintf("%s:{%d}", prefix, quiet), "data").Val()
	})
	w.rideOut(staleReads, func(*traffic) {
		w.ok(replica.Client().ConfigSet(t.Context(), "masterauth", "cut off").Err())
		w.ok(replica.Client().ClientKillByFilter(t.Context(), "TYPE", "master").Err())
		w.reprice()
		w.awaitRelayed()
		w.wantOldEntry(replica)
		w.ok(master.Kill())
		stacktest.Eventually(t, "the sentinels to promote the replica", func() bool {
			return strings.Contains(replica.Client().Info(t.Context(), "replication").Val(), "role:master")
		})
	})
}

func TestRedisClusterMaster(t *testing.T) {
	for _, name := range []string{"killed", "frozen"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.Options{NoReplica: true, Redis: stack.Cluster, RedisTLS: true})
			node := w.Redis.Nodes()[1]
			lose, mend := node.Kill, func() error { return node.Start(t.Context()) }
			if name == "frozen" {
				lose, mend = node.Freeze, node.Thaw
			}
			w.rideOut(noExcuse, func(traffic *traffic) {
				w.ok(lose())
				w.reprice()
				start := time.Now()
				for id := 1; id <= quiet; id++ {
					w.standby.awaitPrice(id, newPrice)
				}
				timeFigure(t, "right on the other masters", time.Since(start))
				traffic.flow()
				w.ok(mend())
			})
		})
	}
}
