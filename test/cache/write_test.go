package cache_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestWriteOnOneInstanceShowsAtOnceOnAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	opts := cache.Options{NearTTL: 5 * time.Millisecond}
	a, b := w.start(opts), w.start(opts)

	for v := int64(2); v < 100; v++ {
		a.write(version(v))
		for range 3 { // a miss, a hit, and a near copy for the next write to outwait
			w.want(b.read(), version(v))
		}
	}
}

func TestCreateShowsAfterNotFoundWasCached(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})
	w.commit(version(cache.Absent))
	w.want(b.read(), version(cache.Absent))

	a.write(version(1))

	w.want(b.read(), version(1))
}

func TestDeleteOutlivesItsTombstone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{ShortTTL: 10 * time.Millisecond})

	loaded := a.holdAfterLoad()
	paused := a.beginRead(t.Context())
	loaded.awaitArrival()
	b.write(version(cache.Absent))
	stacktest.Eventually(t, "the tombstone to expire", func() bool { return !w.exists(w.entry(key)) })
	loaded.open()
	paused.wait()

	w.want(a.read(), version(cache.Absent))
}

func TestCommitOfUnknownOutcome(t *testing.T) {
	t.Parallel()
	for name, landed := range map[string]bool{"it landed": true, "it failed": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a := w.start(cache.Options{})
			a.read()

			actual, lost := version(1), errors.New("connection lost")
			_, err := a.Write(t.Context(), key, func(context.Context) ([]cache.Row, error) {
				if landed {
					actual = version(2)
					w.commit(actual)
				}
				return []cache.Row{version(2)}, lost
			})
			if !errors.Is(err, lost) {
				t.Fatalf("Write returned %v", err)
			}
			w.want(a.read(), actual)

			next := version(actual.Version + 1)
			a.write(next)
			w.want(a.read(), next)
		})
	}
}

func TestClientHangingUpAfterTheCommitStillInvalidates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{})
	a.read()

	ctx, hangUp := context.WithCancel(t.Context())
	deferred, err := a.Write(ctx, key, func(context.Context) ([]cache.Row, error) {
		w.commit(version(2))
		hangUp()
		return []cache.Row{version(2)}, nil
	})
	if deferred || err != nil {
		t.Fatalf("Write returned %v, %v", deferred, err)
	}
	w.want(a.read(), version(2))
}

// cutOff fails every command of the instance, and counts the lookups among them.
func (in *instance) cutOff() (lookups *atomic.Int64) {
	lookups = new(atomic.Int64)
	in.intercept(func(cmds []redis.Cmder, _ func() error) error {
		err := errors.New("cut off")
		for _, cmd := range cmds {
			cmd.SetErr(err)
			if cmd.Name() == "hmget" {
				lookups.Add(1)
			}
		}
		return err
	})
	return lookups
}

func TestDeferredInvalidationIsRetried(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})
	b.read()

	a.cutOff()
	if !a.write(version(2)) {
		t.Fatal("the write does not admit that Redis never heard of it")
	}
	stacktest.Eventually(t, "a retry to fail", func() bool { return a.count(cache.StepRetry, cache.Failed) > 0 })
	w.want(b.read(), version(1)) // This is the staleness that deferred warns of.
	a.intercept(nil)

	stacktest.Eventually(t, "the retry", func() bool { return b.read().Version == 2 })
}

func TestOverflowingBacklogBecomesAPurge(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})
	b.read()

	a.cutOff()
	_, err := a.Write(t.Context(), "", func(ctx context.Context) ([]cache.Row, error) {
		rows := []cache.Row{version(2)}
		for i := range 20_000 {
			rows = append(rows, cache.Row{Key: strconv.Itoa(i)})
		}
		return rows, w.store(ctx, version(2))
	})
	w.OK(err)
	stacktest.Eventually(t, "a purge to fail", func() bool { return a.count(cache.StepPurge, cache.Failed) > 0 })
	a.intercept(nil)

	stacktest.Eventually(t, "the purge", func() bool { return a.count(cache.StepPurge, cache.OK) > 0 })
	w.want(b.read(), version(2))
}

func TestBreakerSparesReadsAFailingRedis(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{})

	lookups := a.cutOff()
	var reads int64
	stacktest.Eventually(t, "the breaker to open", func() bool {
		got := a.read()
		w.want(got, version(1))
		if reads++; got.Tier != cache.Bypass {
			t.Fatalf("tier = %s", got.Tier)
		}
		return a.count(cache.StepLookup, cache.BreakerOpen) > 0
	})
	if lookups.Load() >= reads {
		t.Errorf("all %d reads tried Redis", reads)
	}

	a.intercept(nil)
	stacktest.Eventually(t, "hits to return", func() bool { return a.read().Tier == cache.Redis })
}
