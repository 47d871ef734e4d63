package cache_test

import (
	"testing"
	"time"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/stack/stacktest"
)

// nearlyExpired gives two instances, and key in the last tenth of its TTL.
func (w *world) nearlyExpired() (a, b *instance) {
	opts := cache.Options{TTL: 100 * time.Hour, RefreshAhead: true}
	a, b = w.start(opts), w.start(opts)
	a.read()
	b.read()
	stacktest.Eventually(w.T, "the mutex to be free", func() bool { return !w.exists(w.entry(key) + ":mutex") })
	w.OK(w.redis.Expire(w.Context(), w.entry(key), time.Hour).Err())
	return a, b
}

func TestBusyEntryIsLoadedAfreshOnceBeforeItExpires(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.nearlyExpired()
	w.commit(version(2)) // Nobody tells the cache, so a longer TTL would keep version 1.

	loading := a.holdBeforeLoad()
	a.read()
	loading.awaitArrival()
	for _, in := range []*instance{a, b, a, b} {
		if got := in.read(); got.Tier != cache.Redis {
			t.Fatalf("a read during the refresh was a %s", got.Tier)
		}
	}
	loading.open()
	stacktest.Eventually(t, "the refresh", func() bool { return a.count(cache.StepRefresh, cache.OK) == 1 })
	b.Close()

	w.want(a.read(), version(2))
	if w.wantLoads(2); w.ttl(key) < 89*time.Hour {
		t.Errorf("TTL = %v", w.ttl(key))
	}
}

func TestWriteCancelsARefresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.nearlyExpired()

	loaded := a.holdAfterLoad()
	a.read()
	loaded.awaitArrival()
	b.write(version(2))
	w.evict()
	loaded.open()
	stacktest.Eventually(t, "the refresh", func() bool { return a.count(cache.StepRefresh, cache.OK) == 1 })

	w.want(b.read(), version(2))
}

func TestNearCopyLeavesTimeForTheRefresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{TTL: 10 * time.Hour, RefreshAhead: true, NearTTL: shortLease, TrustJournal: true})
	a.read()
	w.OK(w.redis.Expire(t.Context(), w.entry(key), time.Hour+time.Second).Err())

	stacktest.Eventually(t, "the refresh", func() bool {
		if got := a.read(); got.Tier == cache.Miss {
			t.Fatal("a reader waited for a load")
		}
		return a.count(cache.StepRefresh, cache.OK) == 1
	})
}
